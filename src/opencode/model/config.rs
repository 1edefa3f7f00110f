//! The merged config.

use crate::base::error::Error;
use crate::base::maps::IndexMap;
use crate::opencode::v2::built_in::OWN_TOOLS;
use crate::opencode::{Agent, Policies, Rules, Server};

/// An entry in a source: the source's position, and the keys that lead to the entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub source: usize,
    pub path: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub servers: IndexMap<String, Server>,
    /// Without those that are disabled.
    pub agents: IndexMap<String, Agent>,
    /// Every key and name that an agent has, disabled or not.
    pub agent_names: Vec<String>,
    /// The user's rules outside any agent.
    pub top_level: Rules,
    /// What a subagent with no rules of its own may do.
    pub inherited: Rules,
    pub custom_tools: Vec<String>,
    /// Globs for the tools that no subagent gets, whatever its rules say.
    pub primary_only: Vec<String>,
    /// The agent that a session starts with, or, if `plugin_default` is set, the first in the files that could.
    pub default_agent: Agent,
    /// A `default_agent` that no file defines. A plugin may.
    pub plugin_default: Option<Agent>,
    pub policies: Policies,
    pub skipped: Vec<Skip>,
}

/// Something that OpenCode passes over without a word.
#[derive(Clone, Debug, PartialEq)]
pub struct Skip {
    pub source: usize,
    pub line: usize,
    pub cause: String,
    /// Rules are lost with it, so its file is no safe place for ours.
    pub holds_rules: bool,
}

impl Config {
    /// The agent that a session starts with, as far as the files tell.
    pub fn main_agent(&self) -> &Agent {
        self.plugin_default.as_ref().unwrap_or(&self.default_agent)
    }

    pub fn enabled_servers(&self) -> impl Iterator<Item = &Server> {
        self.servers.values().filter(|server| server.enabled)
    }

    /// Whether OpenCode starts a server of this name.
    pub fn starts(&self, server: &str) -> bool {
        self.servers.get(server).is_some_and(|server| server.enabled)
    }

    /// Whether `prefix*` would hit one of OpenCode's own permissions, on either version, or a
    /// custom tool. For a server named `external` it hits `external_directory`.
    pub fn has_other_tool_with(&self, prefix: &str) -> bool {
        let mut built_in =
            ["external_directory", "doom_loop", "plan_enter", "plan_exit"].iter().chain(&OWN_TOOLS);
        // The script `deploy.js` defines the tool `deploy`, or tools such as `deploy_site`.
        let may_define_one = |script: &String| {
            script.starts_with(prefix) || prefix.starts_with(&format!("{script}_"))
        };
        built_in.any(|name| name.starts_with(prefix))
            || self.custom_tools.iter().any(may_define_one)
    }

    pub fn tool_users(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values().filter(|agent| agent.uses_tools())
    }
}

pub fn no_primary_agent() -> Error {
    Error::new("the config leaves OpenCode no primary agent")
        .hint("enable `build`, or define an agent of mode `primary`")
}
