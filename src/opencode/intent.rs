//! What the planner wants of a config, in words that name no config key.

use std::time::Duration;

use super::Action;
use crate::base::maps::IndexMap;

#[derive(Clone, Debug)]
pub enum Intent {
    /// Have OpenCode start `launcher serve`, and wait `timeout` for its calls.
    AddRouter {
        name: String,
        launcher: String,
        timeout: Option<Duration>,
    },
    /// Put `words` in front of a server's command.
    Wrap {
        server: String,
        words: Vec<String>,
    },
    Switch {
        server: String,
        on: bool,
    },
    /// Say that the plugin is to proxy a server, or take back another install's word on that.
    MarkForProxy {
        server: String,
        on: bool,
    },
    /// Say that the plugin is to keep a tool in sight, or take back another install's word on that.
    Pin {
        tool: String,
        on: bool,
    },
    /// Take a server's tools out of an agent's requests.
    Hide {
        agent: String,
        server: String,
        tools: Selection,
    },
    /// Cancel the rules with these keys, by which another install hides the server.
    Unhide {
        agent: String,
        server: String,
        keys: Vec<String>,
        /// The agent's own rights on the server, for where a rule cannot be cancelled.
        rights: Vec<(String, Action)>,
    },
    /// Keep an agent from calling a subagent.
    Bar {
        agent: String,
        subagent: String,
    },
    AddSubagent(Subagent),
    /// Add rules to a subagent of another install. They must be safe even if that one goes.
    ExtendSubagent(Subagent),
    /// Switch off a subagent of another install.
    RetireSubagent {
        name: String,
    },
}

/// Which names stand for a server's tools in a rule.
#[derive(Clone, Debug, PartialEq)]
pub enum Selection {
    /// Every name with its prefix.
    All,
    /// These full names, since the prefix would match other things too.
    Named(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Subagent {
    pub name: String,
    pub server: String,
    /// The other servers of its group.
    pub grouped: Vec<String>,
    pub model: Option<String>,
    pub description: String,
    /// Globs for what it must not use, apart from the built-in working tools.
    pub denied: Vec<String>,
    /// Rules that come after those denies.
    pub rules: IndexMap<String, Action>,
    /// The settings that the user took out of it.
    pub omitted: Vec<String>,
    /// The source where it has to stay, because the user has edited it there.
    pub edited_in: Option<usize>,
}

/// The kind of intent that an edit serves.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Purpose {
    Router,
    Wrap,
    SwitchOff,
    SwitchOn,
    Proxy,
    Unproxy,
    Pin,
    Unpin,
    Subagent,
    Extend,
    /// The rules of a subagent that we add or extend.
    Confine,
    Hide,
    Unhide,
    Bar,
    Retire,
}

impl Purpose {
    /// Whether the entry that it edits is ours from top to bottom.
    pub fn writes_whole_entry(self) -> bool {
        match self {
            Self::Router | Self::Subagent | Self::Extend | Self::Confine => true,
            Self::Wrap | Self::SwitchOff | Self::SwitchOn | Self::Proxy | Self::Unproxy => false,
            Self::Hide | Self::Unhide | Self::Bar | Self::Retire | Self::Pin | Self::Unpin => false,
        }
    }
}

/// Tells one intent from another, in a plan and in the lock file.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct IntentId {
    pub purpose: Purpose,
    /// The server as [`super::names::stem`] spells it, or the subagent of a bar.
    pub subject: String,
    /// The agent whose entry is edited.
    pub agent: Option<String>,
}

impl IntentId {
    pub fn new(purpose: Purpose, subject: &str, agent: Option<&str>) -> Self {
        let subject = match purpose {
            Purpose::Bar => subject.to_owned(),
            _ => super::names::stem(subject),
        };
        Self { purpose, subject, agent: agent.map(str::to_owned) }
    }
}

impl Intent {
    pub fn id(&self) -> IntentId {
        let (purpose, subject, agent) = match self {
            Self::AddRouter { name, .. } => (Purpose::Router, &**name, None),
            Self::Wrap { server, .. } => (Purpose::Wrap, &**server, None),
            Self::Switch { server, on: false } => (Purpose::SwitchOff, &**server, None),
            Self::Switch { server, on: true } => (Purpose::SwitchOn, &**server, None),
            Self::MarkForProxy { server, on: true } => (Purpose::Proxy, &**server, None),
            Self::MarkForProxy { server, on: false } => (Purpose::Unproxy, &**server, None),
            Self::Pin { tool, on: true } => (Purpose::Pin, &**tool, None),
            Self::Pin { tool, on: false } => (Purpose::Unpin, &**tool, None),
            Self::Hide { agent, server, .. } => (Purpose::Hide, &**server, Some(agent)),
            Self::Unhide { agent, server, .. } => (Purpose::Unhide, &**server, Some(agent)),
            Self::Bar { agent, subagent } => (Purpose::Bar, &**subagent, Some(agent)),
            Self::AddSubagent(own) => (Purpose::Subagent, &*own.server, Some(&own.name)),
            Self::ExtendSubagent(own) => (Purpose::Extend, &*own.server, Some(&own.name)),
            Self::RetireSubagent { name } => (Purpose::Retire, "", Some(name)),
        };
        IntentId::new(purpose, subject, agent.map(String::as_str))
    }
}
