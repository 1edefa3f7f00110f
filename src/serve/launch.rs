//! The config as it was when OpenCode read it.

use crate::base::maps::HashSet;
use crate::install::ServerSetup;
use crate::opencode::Action;
use crate::workspace::Workspace;
use serde::{Deserialize, Serialize};

/// Version 1 reads its config only at start, so this is what it still goes by.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Launch {
    /// This OpenCode follows its files, so nothing of the launch still counts.
    pub is_current: bool,
    /// Those of ours that it has loaded.
    subagents: HashSet<String>,
    /// OpenCode has these out of reach, so we serve them even if their mode has changed since.
    pub proxied: HashSet<String>,
    /// The agents that have the proxy tool.
    pub callers: HashSet<String>,
}

impl Launch {
    pub fn of(workspace: &Workspace) -> Self {
        if workspace.dialect().reloads_config() {
            return Self { is_current: true, ..Self::default() };
        }
        let setup = &workspace.setup;
        let proxy_tool = workspace.setup.router.proxy_tool();
        let agents = workspace.baseline.tool_users();
        let callers = agents.filter(|agent| agent.rules.call(&proxy_tool) != Action::Deny);
        let is_out_of_reach =
            |state: &ServerSetup| state.is_switched_off || (state.is_disabled && !setup.has_plugin);
        let proxied = setup.servers.iter().filter(|(_, state)| is_out_of_reach(state));
        Self {
            is_current: false,
            subagents: setup.subagents.keys().cloned().collect(),
            proxied: proxied.map(|(name, _)| name.clone()).collect(),
            callers: callers.map(|agent| agent.key.clone()).collect(),
        }
    }

    pub fn has_subagent(&self, name: &str) -> bool {
        self.is_current || self.subagents.contains(name)
    }
}
