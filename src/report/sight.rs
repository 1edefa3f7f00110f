//! Whether the default agent's requests carry a server, and by which ways it reaches the server.

use crate::install::{Mode, Setup, Subagent};
use crate::opencode::{Action, Config, Major, Server, glob, names};
use crate::workspace::Workspace;

/// The name under which the plugin offers its tool.
pub const PLUGIN_PROXY: &str = "triage_mcp_proxy";

pub struct Sight<'a> {
    /// The user's own rules keep all its tools from the agent.
    pub is_denied: bool,
    /// We take its tools out of the request, apart from pinned ones.
    pub is_hidden: bool,
    /// Our subagent, if the agent may call it and it has tools.
    pub subagent: Option<&'a Subagent>,
    pub proxy: Option<Proxy>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Proxy {
    /// OpenCode makes the call, with the rights of the agent that asks.
    Plugin,
    /// `serve` makes it, with the rights that all agents share.
    Serve,
}

impl<'a> Sight<'a> {
    pub fn of(workspace: &Workspace, setup: &'a Setup, server: &Server) -> Self {
        let config = &workspace.baseline;
        let state = &setup.servers[&server.name];
        let main = config.main_agent();
        let prefix = names::prefix(&server.name);
        let subagent = state.subagent.as_ref().and_then(|name| setup.subagents.get(name));
        let subagent = subagent.filter(|subagent| {
            main.may_delegate_to(&subagent.name)
                && (setup.has_plugin || !subagent.is_closed)
                && !config.primary_only.iter().any(|tools| glob::matches_all_with(tools, &prefix))
        });
        let mut sight = Self {
            is_denied: main.rules.deny_all_of(&prefix),
            is_hidden: false,
            subagent,
            proxy: None,
        };
        if state.is_switched_off || (state.is_disabled && !setup.has_plugin) {
            sight.proxy = Some(Proxy::Serve);
            sight.is_hidden = true;
        } else if !setup.has_plugin {
            sight.is_hidden = state.denied_to.contains(&main.key);
        } else if state.mode != Mode::Direct {
            let loses_nothing = |subagent: &Subagent| {
                main.delegation(&subagent.name) == Action::Allow
                    && !config.primary_only.iter().any(|tools| glob::may_start_with(tools, &prefix))
            };
            sight.proxy =
                has_plugin_proxy(config, workspace.running.major()).then_some(Proxy::Plugin);
            sight.is_hidden = sight.proxy.is_some() || subagent.is_some_and(loses_nothing);
        }
        sight
    }
}

/// The tool grants nothing, so the plugin gives it also to an agent whose `*` deny hits it.
/// On version 2 its calls run inside `execute`.
fn has_plugin_proxy(config: &Config, major: Major) -> bool {
    let rules = &config.main_agent().rules;
    let last = rules.0.iter().rfind(|rule| glob::matches(&rule.permission, PLUGIN_PROXY));
    let is_denied_by_name = last.is_some_and(|rule| rule.hides() && rule.permission != "*");
    !is_denied_by_name && (major == Major::V1 || rules.sends("execute"))
}
