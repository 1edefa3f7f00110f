//! How the default agent reaches each server, in the config as it is now.

use super::sight::{Proxy, Sight};
use super::{OfferedTools, ServerTools};
use crate::base::maps::{HashMap, IndexMap};
use crate::base::text::one_line;
use crate::install::{Subagent, no_plugin, profile_of};
use crate::opencode::{Action, Agent, AgentMode, Config, Server, names};
use crate::route::describe;
use crate::workspace::{CachedCatalogs, Workspace};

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
    /// For each server, its subagents if it has any, and otherwise its one other way.
    pub destinations: Vec<Destination>,
    /// Our subagents that are not among those, since the default agent has no use for them.
    other_subagents: Vec<Destination>,
    /// By server, its positions in `destinations`.
    positions: HashMap<String, Vec<usize>>,
}

impl Routes {
    pub fn of(workspace: &Workspace, cached: &CachedCatalogs) -> Self {
        Self::among(workspace, cached, |_| true)
    }

    /// `is_loaded` picks those of our subagents that the running OpenCode has.
    pub fn among(
        workspace: &Workspace,
        cached: &CachedCatalogs,
        is_loaded: impl Fn(&str) -> bool,
    ) -> Self {
        let config = &workspace.baseline;
        let setup = &workspace.setup;
        let dangers = no_plugin::unsafe_subagents(config, setup);
        let description_of = |server: &Server, given: Option<&String>| match given {
            Some(text) => one_line(text, 200),
            None => {
                let catalog = cached.get(&server.name).map(|entry| &*entry.catalog);
                let profile = profile_of(server, catalog);
                describe(&server.name, server.description.as_deref(), profile, catalog)
            }
        };
        let mut destinations: IndexMap<(bool, &str), Destination> = IndexMap::default();
        let mut positions: HashMap<String, Vec<usize>> = HashMap::default();
        for server in workspace.servers() {
            let sight = Sight::of(workspace, setup, server);
            let ours = sight.subagent.filter(|subagent| is_loaded(&subagent.name));
            let mut ways: Vec<(Way, &String, Option<&String>)> = Vec::new();
            if sight.is_denied {
                let theirs = users_subagents(config, &names::prefix(&server.name));
                ways.extend(
                    theirs.map(|agent| (Way::Subagent, &agent.key, agent.description.as_ref())),
                );
            } else if !sight.is_hidden {
                ways.push((Way::Direct, &server.name, None));
            } else if let Some(Subagent { name, description, .. }) = ours {
                ways.push((Way::Subagent, name, description.as_ref()));
            } else if sight.proxy.is_some() {
                ways.push((Way::Proxy, &server.name, None));
            }
            for (way, name, description) in ways {
                let slot = destinations.entry((way == Way::Subagent, name));
                positions.entry(server.name.clone()).or_default().push(slot.index());
                let destination = slot.or_insert_with(|| Destination {
                    way,
                    name: name.clone(),
                    servers: Vec::new(),
                    description: description_of(server, description),
                    danger: dangers.get(name).filter(|_| way == Way::Subagent).cloned(),
                });
                destination.servers.push(server.name.clone());
            }
        }
        let usable = setup.subagents.values().filter(|ours| setup.has_plugin || !ours.is_closed);
        let others = usable.filter(|ours| !destinations.contains_key(&(true, ours.name.as_str())));
        let other_subagents = others.map(|ours| Destination {
            way: Way::Subagent,
            name: ours.name.clone(),
            servers: ours.servers.clone(),
            description: description_of(
                &config.servers[&ours.servers[0]],
                ours.description.as_ref(),
            ),
            danger: dangers.get(&ours.name).cloned(),
        });
        let other_subagents = other_subagents.collect();
        Self { destinations: destinations.into_values().collect(), other_subagents, positions }
    }

    /// The tools that can be called by these routes.
    pub fn offered_tools(&self, workspace: &Workspace, cached: &CachedCatalogs) -> OfferedTools {
        let config = &workspace.baseline;
        let policy = workspace.proxy_policy(|_| false);
        let tools_of = |server: &Server| {
            self.ways_to(&server.name).next()?;
            let sight = Sight::of(workspace, &workspace.setup, server);
            let callers: Vec<&Agent> = if sight.is_denied {
                self.ways_to(&server.name).filter_map(|to| config.agents.get(&to.name)).collect()
            } else {
                vec![config.main_agent()]
            };
            let prefix = names::prefix(&server.name);
            let rules: Vec<_> = callers.iter().map(|agent| agent.rules.within(&prefix)).collect();
            let entry = cached.get(&server.name).map(AsRef::as_ref);
            Some(ServerTools::new(server, entry, |tool| {
                if sight.proxy == Some(Proxy::Serve) {
                    return policy.tool(tool) == Action::Allow;
                }
                !config.policies.deny_tool(tool)
                    && rules.iter().all(|rules| rules.call(tool) != Action::Deny)
            }))
        };
        OfferedTools::new(workspace.servers().filter_map(tools_of).collect())
    }

    /// Ours, and those of the user's that are the way to a server.
    pub fn subagents(&self) -> impl Iterator<Item = &Destination> {
        let routed = self.destinations.iter().filter(|to| to.way == Way::Subagent);
        routed.chain(&self.other_subagents)
    }

    pub fn ways_to(&self, server: &str) -> impl Iterator<Item = &Destination> + use<'_> {
        self.positions.get(server).into_iter().flatten().map(|at| &self.destinations[*at])
    }
}

/// The user's subagents that allow a server by name, and that the default agent may call.
fn users_subagents<'a>(
    config: &'a Config,
    prefix: &str,
) -> impl Iterator<Item = &'a Agent> + use<'a> {
    let prefix = prefix.to_owned();
    config.tool_users().filter(move |agent| {
        agent.mode != AgentMode::Primary
            && !agent.hidden
            && agent.opts_into(&prefix)
            && !agent.rules.deny_all_of(&prefix)
            && config.main_agent().may_delegate_to(&agent.key)
    })
}
