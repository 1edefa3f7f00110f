//! Lays every source over the weaker ones, as OpenCode 1 does.

use super::block::Block;
use super::built_in;
use super::layer::{AgentEntry, Layer};
use super::server_entry::ServerEntry;
use crate::base::error::Result;
use crate::base::maps::IndexMap;
use crate::document::Fault;
use crate::opencode::model::config::no_primary_agent;
use crate::opencode::{
    Agent, AgentMode, BUILT_IN_AGENTS, Config, Place, Policies, Rules, Server, Sources,
};

pub fn resolve(sources: &Sources) -> Result<Config> {
    let layers = (0..sources.list.len()).map(|index| super::read::layer(sources, index));
    Merger { sources, layers: layers.collect::<Result<_>>()? }.resolve()
}

struct Merger<'a> {
    sources: &'a Sources,
    layers: Vec<&'a Layer>,
}

impl Merger<'_> {
    fn layers(&self) -> impl DoubleEndedIterator<Item = (usize, &Layer)> {
        self.layers.iter().copied().enumerate()
    }

    fn resolve(&self) -> Result<Config> {
        let mut tools = IndexMap::default();
        let mut permission = Block::default();
        for (_, layer) in self.layers() {
            tools.extend(layer.tools.clone());
            permission.merge(&layer.permission);
        }
        let mut top_level = Block::from_tools(&tools);
        top_level.merge(&permission);
        let top_level = top_level.rules();

        let entries = self.agent_entries();
        let renames = entries.values().filter_map(|(entry, _)| entry.name.clone());
        let agent_names: Vec<String> = entries.keys().cloned().chain(renames).collect();
        let live = entries.into_iter().filter(|(_, (entry, _))| entry.disable != Some(true));
        let agents = live
            .map(|(key, (entry, places))| {
                (key.clone(), configured(&key, entry, places, &top_level))
            })
            .collect();
        let named = self.named_default();
        let undefined = named.filter(|(_, name, _)| !agent_names.contains(name));
        let plugin_default = undefined.map(|(_, name, _)| built_in::agent(name, &top_level));
        let lead = self.default_agent(&agents, named.filter(|_| undefined.is_none()));
        Ok(Config {
            servers: self.servers(),
            default_agent: lead.or_else(|fault| plugin_default.as_ref().ok_or(fault))?.clone(),
            plugin_default,
            agents,
            agent_names,
            inherited: built_in::agent("", &top_level).rules,
            custom_tools: self.sources.custom_tools(),
            primary_only: self.primary_only(),
            top_level,
            policies: Policies::default(),
            skipped: Vec::new(),
        })
    }

    fn primary_only(&self) -> Vec<String> {
        if self.layers().rev().find_map(|(_, layer)| layer.subagent_depth) == Some(0) {
            return vec!["*".to_owned()];
        }
        self.layers().rev().find_map(|(_, layer)| layer.primary_tools.clone()).unwrap_or_default()
    }

    fn agent_entries(&self) -> IndexMap<String, (AgentEntry, Vec<Place>)> {
        let mut merged: IndexMap<String, (AgentEntry, Vec<Place>)> =
            BUILT_IN_AGENTS.iter().map(|key| (key.to_string(), Default::default())).collect();
        let agents = self.layers().map(|(source, layer)| (source, &layer.agents, None));
        let modes =
            self.layers().map(|(source, layer)| (source, &layer.modes, Some(AgentMode::Primary)));
        for (source, block, forced_mode) in agents.chain(modes) {
            for (key, later) in block {
                let (entry, places) = merged.entry(key.clone()).or_default();
                entry.merge(later);
                entry.mode = forced_mode.or(entry.mode);
                places.push(Place { source, path: later.path.clone() });
            }
        }
        merged
    }

    /// `default_agent`, with its source and its offset there.
    fn named_default(&self) -> Option<(usize, &String, usize)> {
        let mut layers = self.layers().rev();
        let (source, (name, offset)) =
            layers.find_map(|(source, layer)| Some((source, layer.default_agent.as_ref()?)))?;
        (!name.is_empty()).then_some((source, name, *offset))
    }

    fn default_agent<'a>(
        &self,
        agents: &'a IndexMap<String, Agent>,
        named: Option<(usize, &String, usize)>,
    ) -> Result<&'a Agent> {
        let can_lead = |agent: &&Agent| agent.mode != AgentMode::Subagent && !agent.hidden;
        match named {
            Some((source, name, offset)) => agents.get(name).filter(can_lead).ok_or_else(|| {
                let fault = Fault::new(offset, "`default_agent` names no visible primary agent");
                self.sources.list[source]
                    .error(&fault)
                    .hint("OpenCode cannot start a session with it; name a primary agent")
            }),
            None => agents.values().find(can_lead).ok_or_else(no_primary_agent),
        }
    }

    fn servers(&self) -> IndexMap<String, Server> {
        let mut merged: IndexMap<&String, (ServerEntry, Option<Place>)> = IndexMap::default();
        for (source, layer) in self.layers() {
            for (name, later) in &layer.servers {
                let (entry, defined) = merged.entry(name).or_default();
                if later.command.is_some() || later.url.is_some() {
                    *defined = Some(Place { source, path: later.path.clone() });
                }
                entry.merge(later);
            }
        }
        let fallback_timeout = self.layers().rev().find_map(|(_, layer)| layer.mcp_timeout_ms);
        let server = |(name, (entry, defined)): (&String, (ServerEntry, Option<Place>))| {
            let entry = ServerEntry { timeout_ms: entry.timeout_ms.or(fallback_timeout), ..entry };
            Some((name.clone(), entry.into_server(name, &self.sources.env, defined?)?))
        };
        merged.into_iter().filter_map(server).collect()
    }
}

fn configured(key: &str, entry: AgentEntry, places: Vec<Place>, top_level: &Rules) -> Agent {
    let mut agent = built_in::agent(key, top_level);
    let entry_rules = entry.permission.rules();
    agent.rules.0.extend(entry_rules.0.iter().cloned());
    Agent {
        name: entry.name.unwrap_or(agent.name),
        mode: entry.mode.unwrap_or(agent.mode),
        hidden: entry.hidden.unwrap_or(agent.hidden),
        description: entry.description,
        // A glob such as `*` does not count.
        nests: agent.rules.has_key("task"),
        entry_rules,
        places,
        ..agent
    }
}
