//! The remarks of `enable` and `status`. One fact gets one note, however many share it.

use crate::base::maps::{IndexMap, IndexSet};
use crate::base::text::listed;
use crate::install::{Obstacle, ServerSetup, Setup, no_plugin};
use crate::opencode::{Action, Server, names};
use crate::upstream::cache::Cache;
use crate::workspace::{CachedCatalogs, Workspace};

/// Each fact, with all the servers or tools that share it.
type Groups = IndexMap<String, IndexSet<String>>;

/// The servers that did not get their mode, and why.
pub fn obstacle_notes<'a>(obstacles: impl Iterator<Item = &'a Obstacle>) -> Vec<String> {
    let mut groups = Groups::default();
    for Obstacle { server, mode, why, stays } in obstacles {
        let fact = if *stays {
            format!("cannot move without the plugin: {why}")
        } else {
            format!("cannot be in {} mode: {why}", mode.word())
        };
        groups.entry(fact).or_default().insert(server.clone());
    }
    groups.iter().map(|(fact, servers)| format!("{} {fact}.", listed(servers))).collect()
}

/// Where something of the user's has a name or a spelling that is also ours. That happens to a
/// teammate, whose own files `enable` did not see.
pub fn clash_notes(workspace: &Workspace, setup: &Setup) -> Vec<String> {
    let config = &workspace.baseline;
    let mut notes = Vec::new();
    let file_of = |source: usize| workspace.env.show(&workspace.sources.list[source].path);
    for agent in config.agents.values() {
        let Some((ours, place)) = setup.subagents.get(&agent.key).zip(agent.places.last()) else {
            continue;
        };
        notes.push(format!(
            "Your agent {} in {} has the name of our subagent for {}, and OpenCode merges the two. \
             Rename yours, or rename ours with `mcp-triage group NEW-NAME {}`.",
            agent.key,
            file_of(place.source),
            listed(&ours.servers),
            ours.servers.join(" ")
        ));
    }
    for rule in &workspace.users_files.users_disables() {
        let is_ours_too = |(name, state): (&String, &ServerSetup)| {
            state.is_disabled && rule.key.strip_suffix("**") == Some(&names::prefix(name))
        };
        if setup.servers.iter().any(is_ours_too) {
            notes.push(format!(
                "{}:{}: your rule `{}` is spelled like ours, so the plugin leaves both in place. \
                 Write yours with one star.",
                file_of(rule.source),
                rule.line,
                rule.key
            ));
        }
    }
    for name in workspace.installs.iter().flat_map(|install| install.router_names()) {
        if let Some(server) = config.servers.get(name).filter(|_| setup.servers.contains_key(name))
        {
            notes.push(format!(
                "Your server {name} in {} has the name of our own entry, which replaces it. Rename yours.",
                workspace.file_of(server)
            ));
        }
    }
    notes
}

/// The subagents of `--no-plugin` through which an agent would get round its rules.
pub fn danger_notes(workspace: &Workspace, setup: &Setup) -> Vec<String> {
    let dangers = no_plugin::unsafe_subagents(&workspace.baseline, setup);
    let note = |(name, danger)| {
        format!(
            "@{name} is not safe without the plugin: {danger}. Run `mcp-triage enable --plugin`."
        )
    };
    dangers.into_iter().map(note).collect()
}

/// Which tools are pinned, and which of those pins do nothing.
pub fn pin_notes(workspace: &Workspace, setup: &Setup, cached: &CachedCatalogs) -> Vec<String> {
    let may_exist = |tool: &str| {
        let mut owners =
            workspace.servers().filter(|server| tool.starts_with(&names::prefix(&server.name)));
        owners.any(|Server { name, .. }| {
            cached.get(name).is_none_or(|entry| {
                entry
                    .catalog
                    .tools
                    .iter()
                    .any(|offered| names::tool_name(name, &offered.name) == tool)
            })
        })
    };
    let mut groups = Groups::default();
    for tool in &setup.pins {
        let fact = if !may_exist(tool) {
            "Pinned, but no longer offered (`mcp-triage unpin` takes a pin out)"
        } else if workspace.baseline.main_agent().rules.call(tool) == Action::Deny {
            "Pinned, but denied by your rules"
        } else if !setup.has_plugin {
            "Pinned, but a pin needs the plugin"
        } else {
            "In the main prompt by a pin"
        };
        groups.entry(fact.to_owned()).or_default().insert(tool.clone());
    }
    groups.iter().map(|(fact, tools)| format!("{fact}: {}.", listed(tools))).collect()
}

pub fn failure_notes<'a>(
    workspace: &Workspace,
    servers: impl Iterator<Item = &'a Server>,
    cache: &Cache,
) -> Vec<String> {
    let mut failures = Groups::default();
    for server in servers {
        if let Some(failure) = workspace.failure_of(server, cache) {
            failures.entry(failure.reason).or_default().insert(server.name.clone());
        }
    }
    failures
        .iter()
        .map(|(reason, servers)| format!("{} failed when last tried: {reason}.", listed(servers)))
        .collect()
}
