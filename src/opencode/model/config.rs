//! The merged config.

use crate::base::error::Error;
use crate::base::maps::IndexMap;
use crate::opencode::v2::built_in::OWN_TOOLS;
use crate::opencode::{Agent, Policies, Rules, Server};

/// The permissions that do not belong to an MCP tool.
#[derive(Debug, PartialEq)]
pub struct BuiltIns {
    /// The tools that a generated subagent goes without.
    pub working: &'static [&'static str],
    /// What it needs to open a long result that was saved to a file.
    pub reading: &'static [&'static str],
    /// What OpenCode needs to run any call.
    pub plumbing: &'static [&'static str],
    pub other: &'static [&'static str],
}

impl BuiltIns {
    /// With those that the next version adds, so that no rule of ours hits them after an upgrade.
    pub fn all(&self) -> impl Iterator<Item = &'static str> {
        [self.working, self.reading, self.plumbing, self.other]
            .into_iter()
            .flatten()
            .copied()
            .chain(OWN_TOOLS)
    }
}

/// An entry in a source: the source's position, and the keys that lead to the entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub source: usize,
    pub path: Vec<String>,
}

/// A slash command.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub template: String,
    pub agent: Option<String>,
    pub subtask: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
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
    pub built_ins: &'static BuiltIns,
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

    pub fn tool_users(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values().filter(|agent| agent.uses_tools())
    }
}

pub fn no_primary_agent() -> Error {
    Error::new("the config leaves OpenCode no primary agent")
        .hint("enable `build`, or define an agent of mode `primary`")
}
