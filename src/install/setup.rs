//! What all the installs that apply in a folder amount to: each server's mode and subagent.

use std::collections::BTreeSet;

use super::baseline::Baseline;
use super::choices::{self, Mode, ScopeChoices, ServerChoices};
use super::find::FoundSubagent;
use super::installed::Install;
use super::router::Router;
use crate::base::maps::{HashMap, HashSet, IndexMap};
use crate::opencode::{Config, Endpoint, Level, names};

pub struct Setup {
    pub router: Router,
    /// OpenCode starts our server.
    pub has_router: bool,
    /// A plugin of ours is in one of the folders that OpenCode loads.
    pub has_plugin: bool,
    /// An install is enabled whose entries need that plugin.
    pub needs_plugin: bool,
    /// The mode of a server that no file names.
    pub default_mode: Mode,
    /// Every server but ours, on or off.
    pub servers: IndexMap<String, ServerSetup>,
    /// Our subagents that are switched on.
    pub subagents: IndexMap<String, Subagent>,
    /// The full names of the tools that stay in sight.
    pub pins: BTreeSet<String>,
    /// The top-level keys that are ours, less any that the user has written too.
    pub disables: Vec<String>,
}

pub struct ServerSetup {
    pub mode: Mode,
    /// An enabled install applies to it.
    pub is_covered: bool,
    pub choices: ServerChoices,
    pub subagent: Option<String>,
    /// It has a top-level disable of ours.
    pub is_disabled: bool,
    /// An older release has switched it off, for the proxy of `serve` to run.
    pub is_switched_off: bool,
    /// Its entry has our `wrap` in front.
    pub is_wrapped: bool,
    /// The agents whose entries deny it for us.
    pub denied_to: Vec<String>,
}

pub struct Subagent {
    pub name: String,
    pub servers: Vec<String>,
    pub description: Option<String>,
    /// It has no tool until the plugin opens it.
    pub is_closed: bool,
    /// It is from `--no-plugin`, and no plugin keeps it within its caller's rights.
    pub is_unguarded: bool,
    /// The keys of its deny list, if it is unguarded.
    pub denied: HashSet<String>,
}

/// What the installs' entries say, by the server as tool names spell it.
#[derive(Default)]
struct Facts<'a> {
    disabled: BTreeSet<&'a String>,
    switched_off: HashSet<&'a String>,
    wrapped: HashSet<String>,
    denied_to: HashMap<&'a String, Vec<String>>,
    subagent: HashMap<&'a String, (&'a Install, &'a FoundSubagent)>,
}

impl Setup {
    /// `config` is what `baseline` amounts to. The outermost install comes first.
    pub fn of(baseline: &Baseline, config: &Config, installs: &[&Install]) -> Self {
        let scopes: Vec<ScopeChoices> =
            installs.iter().rev().map(|install| install.locks.choices(&install.scope)).collect();
        let enabled = || scopes.iter().filter(|scope| scope.is_enabled());
        let written = || installs.iter().rev().flat_map(|install| install.router_names());
        let router = Router::of(config, config, written());
        let facts = Facts::of(installs, baseline);
        let users_keys: HashSet<String> =
            baseline.users_disables().into_iter().map(|rule| rule.key).collect();
        let keys = facts.disabled.iter().map(|stem| super::entries::disable_key(stem));
        let mut setup = Self {
            has_router: config.starts(&router.name) || written().next().is_some(),
            has_plugin: installs.iter().any(|install| install.has_plugin),
            needs_plugin: installs.iter().zip(scopes.iter().rev()).any(|(install, scope)| {
                scope.is_enabled() && scope.uses_plugin() && !install.is_older()
            }),
            default_mode: match enabled().next() {
                Some(_) => enabled().find_map(ScopeChoices::default_mode).unwrap_or_default(),
                None => Mode::Direct,
            },
            servers: IndexMap::default(),
            subagents: IndexMap::default(),
            pins: BTreeSet::new(),
            disables: keys.filter(|key| !users_keys.contains(key)).collect(),
            router,
        };
        let is_by_files_alone =
            !setup.has_plugin && !setup.needs_plugin && !installs.iter().any(|old| old.is_older());
        for server in setup.router.others(config) {
            let stem = names::stem(&server.name);
            let level = baseline.sources.list[server.defined.source].level;
            let choices = choices::in_force(&scopes, &server.name, level == Level::Project);
            let is_disabled = facts.disabled.contains(&stem);
            let is_wrapped = facts.wrapped.contains(&stem);
            let mut mode = choices.mode.unwrap_or(Mode::Direct);
            if mode == Mode::Lazy && matches!(server.endpoint, Endpoint::Remote { .. }) {
                mode = Mode::Subagent;
            }
            // Without the plugin, a server has a mode only if it has that mode's entries.
            if is_by_files_alone
                && ((mode == Mode::Proxy && !is_disabled) || (mode == Mode::Lazy && !is_wrapped))
            {
                mode = Mode::Subagent;
            }
            if server.enabled && mode != Mode::Direct {
                let pinned = choices.pins.iter().filter(|(_, is_pinned)| **is_pinned);
                setup.pins.extend(pinned.map(|(tool, _)| tool.clone()));
            }
            let found = facts.subagent.get(&stem).filter(|_| server.enabled);
            if let Some((install, found)) = found {
                setup.add_to_subagent(install, found, &server.name);
            }
            let server_setup = ServerSetup {
                mode,
                is_covered: choices.mode.is_some(),
                choices,
                subagent: found.map(|(_, found)| found.entry.name.clone()),
                is_disabled,
                is_switched_off: facts.switched_off.contains(&stem),
                is_wrapped,
                denied_to: facts.denied_to.get(&stem).cloned().unwrap_or_default(),
            };
            setup.servers.insert(server.name.clone(), server_setup);
        }
        setup
    }

    fn add_to_subagent(&mut self, install: &Install, found: &FoundSubagent, server: &str) {
        let is_unguarded = !found.is_closed && !self.has_plugin;
        let subagent = self.subagents.entry(found.entry.name.clone()).or_insert_with(|| {
            let paths = found.entry.ours.values.keys().filter(|_| is_unguarded);
            Subagent {
                name: found.entry.name.clone(),
                servers: Vec::new(),
                description: found.description.clone(),
                is_closed: found.is_closed && !install.is_older(),
                is_unguarded,
                denied: paths.filter_map(|path| path.last().cloned()).collect(),
            }
        });
        subagent.servers.push(server.to_owned());
    }

    /// Whether the proxy of `serve` offers a server. It is the only way to one that has a disable
    /// while the plugin does not run.
    pub fn is_behind_proxy(&self, server: &str) -> bool {
        self.servers.get(server).is_some_and(|server| {
            server.is_disabled
                || server.is_switched_off
                || (self.needs_plugin && server.mode != Mode::Direct)
        })
    }
}

impl<'a> Facts<'a> {
    fn of(installs: &[&'a Install], baseline: &Baseline) -> Self {
        let mut facts = Self::default();
        for install in installs {
            let older = &install.older;
            facts.switched_off.extend(&older.switched_off);
            let older_modes = older.receipt.choices.servers.iter();
            let lazy = older_modes.filter(|(_, shown)| shown.mode == Some(Mode::Lazy));
            facts.wrapped.extend(lazy.map(|(stem, _)| stem.clone()));
            let on_agents = install.configs.iter().flat_map(|config| &config.agent_disables);
            for (agent, stem) in on_agents.chain(&older.denied) {
                facts.denied_to.entry(stem).or_default().push(agent.clone());
            }
            for config in &install.configs {
                facts.disabled.extend(&config.disables);
                let commands = config.ours.wrappers.keys();
                facts.wrapped.extend(commands.map(|path| names::stem(&path[path.len() - 2])));
                // Of a subagent and the user's copy of it, the one on record is the way.
                let (on_record, others): (Vec<_>, Vec<_>) =
                    config.subagents.iter().partition(|subagent| subagent.is_on_record());
                for subagent in others.into_iter().chain(on_record) {
                    if !subagent.is_off && !baseline.switched_off.contains(&subagent.entry.name) {
                        let servers = subagent.servers.iter();
                        facts.subagent.extend(servers.map(|stem| (stem, (*install, subagent))));
                    }
                }
            }
        }
        facts
    }
}
