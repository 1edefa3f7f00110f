//! The merged config: every source laid over the weaker ones.

use std::time::Duration;

use indexmap::IndexMap;

use super::layer::{AgentEntry, Layer};
use super::permission::Block;
use super::server_entry::ServerEntry;
use super::{Agent, AgentMode, BUILT_IN_AGENTS, Endpoint, Rules, Server, Sources, View};
use crate::document::Fault;
use crate::error::{Error, Result};

/// An entry in a source: the source's position, and the keys that lead to the entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub source: usize,
    pub path: Vec<String>,
}

impl Place {
    /// The keys that lead to something inside the entry.
    pub fn within<'a>(&'a self, keys: &[&'a str]) -> Vec<&'a str> {
        self.path.iter().map(String::as_str).chain(keys.iter().copied()).collect()
    }
}

/// A slash command.
#[derive(Clone, Debug)]
pub struct Command {
    pub template: String,
    pub agent: Option<String>,
    pub subtask: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub servers: IndexMap<String, Server>,
    /// Without those that are disabled.
    pub agents: IndexMap<String, Agent>,
    /// Every key and name that an agent has, disabled or not.
    pub agent_names: Vec<String>,
    pub commands: IndexMap<String, Command>,
    /// What a subagent with no rules of its own may do.
    pub inherited: Rules,
    pub custom_tools: Vec<String>,
    /// Globs for the tools that no subagent gets, whatever its rules say.
    pub primary_only: Vec<String>,
    default_agent: Agent,
}

impl Config {
    pub fn default_agent(&self) -> &Agent {
        &self.default_agent
    }

    pub fn enabled_servers(&self) -> impl Iterator<Item = &Server> {
        self.servers.values().filter(|server| server.enabled)
    }

    /// Whether OpenCode starts a server of this name.
    pub fn starts(&self, server: &str) -> bool {
        self.servers.get(server).is_some_and(|server| server.enabled)
    }

    pub fn tool_users(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values().filter(|agent| agent.uses_tools())
    }
}

impl Sources {
    fn layers(&self) -> impl DoubleEndedIterator<Item = (usize, &Layer)> {
        self.list.iter().map(|source| &*source.layer).enumerate()
    }

    pub fn resolve(&self) -> Result<Config> {
        let (mut tools, mut permission, mut commands) =
            (IndexMap::new(), Block::default(), IndexMap::new());
        for (_, layer) in self.layers() {
            tools.extend(layer.tools.clone());
            permission.merge(&layer.permission);
            for (name, later) in &layer.commands {
                let command = commands.entry(name.clone()).or_insert(Command {
                    template: String::new(),
                    agent: None,
                    subtask: None,
                });
                command.template.clone_from(&later.template);
                command.agent = later.agent.clone().or(command.agent.take());
                command.subtask = later.subtask.or(command.subtask);
            }
        }
        let mut top_level = Block::from_tools(&tools);
        top_level.merge(&permission);
        let top_level = top_level.rules();

        let entries = self.agent_entries();
        let renames = entries.values().filter_map(|(entry, _)| entry.name.clone());
        let agent_names = entries.keys().cloned().chain(renames).collect();
        let live = entries.into_iter().filter(|(_, (entry, _))| entry.disable != Some(true));
        let agents = live
            .map(|(key, (entry, places))| {
                (key.clone(), configured(&key, entry, places, &top_level))
            })
            .collect();
        Ok(Config {
            servers: self.servers(),
            default_agent: self.default_agent(&agents)?.clone(),
            agents,
            agent_names,
            commands,
            inherited: Agent::stock("", &top_level).rules,
            custom_tools: self.custom_tools.clone(),
            primary_only: self.primary_only(),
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

    fn default_agent<'a>(&self, agents: &'a IndexMap<String, Agent>) -> Result<&'a Agent> {
        let can_lead = |agent: &&Agent| agent.mode != AgentMode::Subagent && !agent.hidden;
        let chosen = self
            .layers()
            .rev()
            .find_map(|(source, layer)| Some((source, layer.default_agent.as_ref()?)));
        match chosen.filter(|(_, (name, _))| !name.is_empty()) {
            // The global config may name an agent that each project defines for itself.
            Some((source, (name, offset)))
                if self.view == View::Project || agents.contains_key(name) =>
            {
                agents.get(name).filter(can_lead).ok_or_else(|| {
                    let fault =
                        Fault::new(*offset, "`default_agent` names no visible primary agent");
                    self.list[source]
                        .error(&fault)
                        .hint("OpenCode cannot start a session with it; name a primary agent")
                })
            }
            _ => agents.values().find(can_lead).ok_or_else(|| {
                Error::new("the config leaves OpenCode no primary agent")
                    .hint("enable `build`, or define an agent of mode `primary`")
            }),
        }
    }

    fn servers(&self) -> IndexMap<String, Server> {
        let mut merged: IndexMap<&String, (ServerEntry, Option<Place>, Vec<Place>)> =
            IndexMap::new();
        for (source, layer) in self.layers() {
            for (name, later) in &layer.servers {
                let (entry, defined, places) = merged.entry(name).or_default();
                let place = Place { source, path: later.path.clone() };
                if later.command.is_some() || later.url.is_some() {
                    *defined = Some(place.clone());
                }
                entry.merge(later);
                places.push(place);
            }
        }
        let fallback_timeout = self.layers().rev().find_map(|(_, layer)| layer.mcp_timeout_ms);
        let server =
            |(name, (entry, defined, places)): (&String, (ServerEntry, Option<Place>, _))| {
                let endpoint = match (entry.command, entry.url) {
                    (Some(command), _) => {
                        let cwd = entry.cwd.map(|folder| self.env.cwd.join(folder));
                        Endpoint::Local { command, cwd, environment: entry.environment }
                    }
                    (None, url) => {
                        Endpoint::Remote { url: url?, headers: entry.headers, oauth: entry.oauth }
                    }
                };
                let server = Server {
                    name: name.clone(),
                    endpoint,
                    enabled: entry.enabled != Some(false),
                    timeout: entry.timeout_ms.or(fallback_timeout).map(Duration::from_millis),
                    description: entry.description,
                    defined: defined?,
                    places,
                };
                Some((name.clone(), server))
            };
        merged.into_iter().filter_map(server).collect()
    }
}

fn configured(key: &str, entry: AgentEntry, places: Vec<Place>, top_level: &Rules) -> Agent {
    let mut agent = Agent::stock(key, top_level);
    agent.rules.0.extend(entry.permission.rules().0);
    Agent {
        name: entry.name.unwrap_or(agent.name),
        mode: entry.mode.unwrap_or(agent.mode),
        hidden: entry.hidden.unwrap_or(agent.hidden),
        description: entry.description,
        own: entry.permission,
        places,
        ..agent
    }
}
