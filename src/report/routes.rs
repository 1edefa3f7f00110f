//! How the default agent reaches each server, in the config as it is now.

use super::{OfferedTools, ServerTools};
use crate::base::maps::IndexMap;
use crate::base::text::one_line;
use crate::install::Version;
use crate::opencode::{Action, Agent, AgentMode, Server, names};
use crate::plan::promise::{self, Breach, Kind};
use crate::plan::{Footprint, Footprints, Install, profile_of};
use crate::route::{describe, is_plain_description};
use crate::workspace::{Entries, Workspace};

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    Subagent,
    Proxy,
    /// The default agent carries the tools itself.
    Direct,
}

#[derive(Clone, Debug)]
pub struct Destination {
    pub way: Way,
    /// The subagent, or else the server.
    pub name: String,
    pub servers: Vec<String>,
    pub description: String,
    /// Why we must not route to it: calling it would give some agent a right.
    pub danger: Option<String>,
}

pub struct Routes {
    pub destinations: Vec<Destination>,
    pub footprints: Footprints,
    pub breaches: Vec<Breach>,
}

impl Routes {
    pub fn of(workspace: &Workspace, entries: &Entries) -> Self {
        let footprints = workspace.footprints(entries);
        let mut breaches = promise::breaches(&workspace.baseline, &workspace.config, &footprints);
        let restricted = workspace.installs.iter().flat_map(Install::restricted_subagents);
        breaches.retain(|breach| !breach.is_users_doing(&workspace.config, restricted.clone()));
        let lead = workspace.config.main_agent();
        let mut destinations: IndexMap<(bool, &str), Destination> = IndexMap::default();
        let generated: Vec<_> =
            workspace.installs.iter().rev().flat_map(Install::subagents).collect();
        // Release 0.1 took a server's words as they came, passwords and all.
        let is_first_release = workspace
            .installs
            .iter()
            .any(|own| own.locks.shared.receipt.version == Version::FirstRelease);
        for server in workspace.servers() {
            let (footprint, entry) =
                (&footprints[&server.name], entries.get(&server.name).map(AsRef::as_ref));
            let subagents = subagents_for(workspace, &generated, server, footprint);
            let has_lost_some = || {
                let had = footprint.rights(&workspace.baseline.main_agent().rules);
                let (has, now) = (footprint.rights(&lead.rules), &footprint.names);
                had.may_exceed(&[&has], now)
            };
            let (way, callers) = match () {
                () if workspace.is_proxied(&server.name) => (Way::Proxy, Vec::new()),
                () if footprint.is_sent(&lead.rules)
                    && (subagents.is_empty() || !has_lost_some()) =>
                {
                    (Way::Direct, vec![lead])
                }
                () if !subagents.is_empty() => (Way::Subagent, subagents),
                () => continue,
            };
            let catalog = entry.map(|entry| &*entry.catalog);
            let own_words = || {
                describe(
                    &server.name,
                    server.description.as_deref(),
                    profile_of(server, catalog),
                    catalog,
                )
            };
            let agents: Vec<Option<&Agent>> = if way == Way::Subagent {
                callers.into_iter().map(Some).collect()
            } else {
                vec![None]
            };
            for agent in agents {
                let name = agent.map_or(&server.name, |agent| &agent.key);
                let destination =
                    destinations.entry((agent.is_some(), name)).or_insert_with(|| Destination {
                        way,
                        name: name.clone(),
                        servers: Vec::new(),
                        description: agent
                            .and_then(|agent| agent.description.as_deref())
                            .filter(|text| {
                                !is_first_release || is_plain_description(text, &server.name)
                            })
                            .map_or_else(own_words, |text| one_line(text, 200)),
                        danger: agent.and_then(|agent| danger(agent, &breaches)),
                    });
                destination.servers.push(server.name.clone());
            }
        }
        Self { destinations: destinations.into_values().collect(), footprints, breaches }
    }

    /// The tools that can be called by these routes.
    pub fn offered_tools(&self, workspace: &Workspace, entries: &Entries) -> OfferedTools {
        let (config, policy) = (&workspace.config, workspace.proxy_policy(|_| false));
        let tools_of = |server: &Server| {
            let way = self.ways_to(&server.name).next()?.way;
            let callers = self.ways_to(&server.name).map(|to| match to.way {
                Way::Subagent => &config.agents[&to.name],
                Way::Proxy | Way::Direct => config.main_agent(),
            });
            let rules: Vec<_> =
                callers.map(|agent| agent.rules.within(&names::prefix(&server.name))).collect();
            let entry = entries.get(&server.name).map(AsRef::as_ref);
            Some(ServerTools::new(server, entry, |tool| match way {
                Way::Proxy if !config.starts(&server.name) => policy.tool(tool) == Action::Allow,
                _ => {
                    !config.policies.deny_tool(tool)
                        && rules.iter().all(|rules| rules.call(tool) != Action::Deny)
                }
            }))
        };
        OfferedTools::new(workspace.servers().filter_map(tools_of).collect())
    }

    pub fn subagents(&self) -> impl Iterator<Item = &Destination> {
        self.destinations.iter().filter(|destination| destination.way == Way::Subagent)
    }

    pub fn ways_to<'a>(&'a self, server: &'a str) -> impl Iterator<Item = &'a Destination> {
        self.destinations
            .iter()
            .filter(move |destination| destination.servers.iter().any(|name| name == server))
    }
}

/// Our subagent for a server, else those of the user's that allow it by name.
fn subagents_for<'a>(
    workspace: &'a Workspace,
    generated: &[(&str, &str)],
    server: &Server,
    footprint: &Footprint,
) -> Vec<&'a Agent> {
    let config = &workspace.config;
    let is_usable = |agent: &&Agent| {
        agent.mode != AgentMode::Primary
            && config.main_agent().may_delegate_to(&agent.key)
            && footprint.is_sent(&agent.rules)
    };
    let stem = names::stem(&server.name);

    let ours =
        generated.iter().filter(|(name, own)| *own == stem || config.is_marked_for(name, &stem));
    if let Some(agent) = ours.filter_map(|(name, _)| config.agents.get(*name)).find(is_usable) {
        return vec![agent];
    }
    // One that names a few tools is a way only to those, and only where the user left no other.
    let is_denied = !footprint.is_sent(&workspace.baseline.main_agent().rules);
    let names_it = |agent: &&Agent| {
        agent.right_on_all_of(footprint.prefix()) != Action::Deny
            || (is_denied && agent.opts_into(footprint.prefix()))
    };
    config.tool_users().filter(|agent| !agent.hidden).filter(names_it).filter(is_usable).collect()
}

fn danger(subagent: &Agent, breaches: &[Breach]) -> Option<String> {
    breaches.iter().find_map(|breach| match &breach.kind {
        Kind::Gains { server, via: Some(via) } if *via == subagent.key => Some(format!(
            "its subagent would give {} rights on {server} that your rules withhold",
            breach.agent
        )),
        _ => None,
    })
}
