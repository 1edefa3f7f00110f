//! Joins the sources as OpenCode 2 does: rules are appended, and a server's entry is replaced whole.

use std::time::Duration;

use super::layer::Layer;
use super::{built_in, policies};
use crate::base::error::Result;
use crate::base::maps::{IndexMap, IndexSet};
use crate::opencode::model::config::no_primary_agent;
use crate::opencode::{
    Agent, AgentMode, BUILT_IN_AGENTS, Config, Major, Place, Policies, Rules, Server, Skip, Sources,
};

type Layers<'a> = [(usize, &'a Layer)];

pub fn resolve(sources: &Sources) -> Result<Config> {
    let mut order: Vec<usize> = (0..sources.list.len())
        .filter(|index| sources.list[*index].is_read_by(Major::V2))
        .collect();
    order.sort_by_key(|index| sources.list[*index].v2_rank);
    let layers = order.into_iter().map(|index| Ok((index, super::read::layer(sources, index)?)));
    let layers: Vec<(usize, &Layer)> = layers.collect::<Result<_>>()?;
    let each = || layers.iter().map(|(_, layer)| *layer);

    let top_level = Rules(each().flat_map(|layer| layer.rules.0.clone()).collect());
    let depth = each().rev().find_map(|layer| layer.subagent_depth).unwrap_or(1);
    let finish = |mut agent: Agent| {
        agent
            .rules
            .0
            .extend(agent.entry_rules.0.iter().cloned().chain(Rules::of(built_in::LAST).0));
        Agent { nests: depth > 1, ..agent }
    };
    let agents: IndexMap<String, Agent> =
        agents(&layers, &top_level).into_iter().map(|(key, agent)| (key, finish(agent))).collect();
    let mentioned = each().flat_map(|layer| layer.agents.keys().cloned());
    let agent_names: IndexSet<String> =
        BUILT_IN_AGENTS.map(str::to_owned).into_iter().chain(mentioned).collect();

    let named = each().rev().find_map(|layer| layer.default_agent.as_ref());
    let undefined = named.filter(|name| !name.is_empty() && !agent_names.contains(*name));
    let plugin_default = undefined.map(|name| finish(built_in::agent(name, &top_level)));
    let preferred = named.and_then(|name| agents.get(name));
    let default_agent = (preferred.into_iter().chain(agents.values()).chain(&plugin_default))
        .find(|agent| agent.mode != AgentMode::Subagent && !agent.hidden)
        .ok_or_else(no_primary_agent)?;
    let policies = each().filter(|layer| !layer.policies.0.is_empty());
    let policies = Policies(policies.map(|layer| layer.policies.clone()).collect());
    Ok(Config {
        servers: servers(sources, &layers, &policies),
        default_agent: default_agent.clone(),
        plugin_default,
        agent_names: agent_names.into_iter().collect(),
        inherited: built_in::agent("", &top_level).rules,
        custom_tools: sources.custom_tools(),
        primary_only: if depth == 0 { vec!["*".to_owned()] } else { Vec::new() },
        top_level,
        skipped: skipped(sources, &layers),
        policies,
        agents,
    })
}

/// An agent that is disabled in one file and mentioned in a later one comes back without its past.
fn agents(layers: &Layers, top_level: &Rules) -> IndexMap<String, Agent> {
    let built_in = BUILT_IN_AGENTS.map(|key| (key.to_owned(), built_in::agent(key, top_level)));
    let mut agents = IndexMap::from_iter(built_in);
    for (source, layer) in layers {
        for (key, entry) in &layer.agents {
            let later = &entry.common;
            if later.disable == Some(true) {
                agents.shift_remove(key);
                continue;
            }
            let agent = agents.entry(key.clone()).or_insert_with(|| Agent {
                key: key.clone(),
                name: key.clone(),
                ..built_in::agent("", top_level)
            });
            agent.mode = later.mode.unwrap_or(agent.mode);
            agent.hidden = later.hidden.unwrap_or(agent.hidden);
            agent.description = later.description.clone().or(agent.description.take());
            agent.entry_rules.0.extend(entry.rules.0.iter().cloned());
            agent.places.push(Place { source: *source, path: later.path.clone() });
        }
    }
    agents
}

fn servers(sources: &Sources, layers: &Layers, policies: &Policies) -> IndexMap<String, Server> {
    let fallback_timeout = layers.iter().rev().find_map(|(_, layer)| layer.call_timeout_ms);
    let mut servers = IndexMap::default();
    for (source, layer) in layers {
        for (name, entry) in &layer.servers {
            let place = Place { source: *source, path: entry.common.path.clone() };
            let server = entry.common.clone().into_server(name, &sources.env, place);
            servers.extend(server.map(|server| {
                let server = Server {
                    enabled: server.enabled && !policies.deny(policies::MCP_USE, name),
                    timeout: server.timeout.or(fallback_timeout.map(Duration::from_millis)),
                    uses_code_mode: entry.uses_code_mode,
                    ..server
                };
                (name.clone(), server)
            }));
        }
    }
    servers
}

fn skipped(sources: &Sources, layers: &Layers) -> Vec<Skip> {
    let all = layers
        .iter()
        .flat_map(|(source, layer)| layer.skipped.iter().map(move |skipped| (*source, skipped)));
    all.map(|(source, skipped)| Skip {
        source,
        line: sources.list[source].line_at(skipped.fault.offset),
        cause: format!("OpenCode 2 skips {}: {}", skipped.what, skipped.fault.cause),
        holds_rules: skipped.holds_rules,
    })
    .collect()
}
