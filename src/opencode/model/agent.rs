//! An agent with its effective rules.

use crate::opencode::Action::{self, Deny};
use crate::opencode::{Place, Rules, glob};

/// In the order in which OpenCode looks for a default agent.
pub const BUILT_IN_AGENTS: [&str; 7] =
    ["build", "plan", "general", "explore", "compaction", "title", "summary"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AgentMode {
    Primary,
    Subagent,
    All,
}

impl AgentMode {
    pub fn word(self) -> &'static str {
        match self {
            Self::Primary => "primary",
            Self::Subagent => "subagent",
            Self::All => "all",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    /// Its key in the config, by which it is called.
    pub key: String,
    /// The name that OpenCode shows. It is the key unless a `name` overrides it.
    pub name: String,
    pub mode: AgentMode,
    pub hidden: bool,
    pub description: Option<String>,
    /// The defaults, the built-in's own rules, the top-level block and then `own`.
    pub rules: Rules,
    /// What the config sets on this agent.
    pub entry_rules: Rules,
    /// Every entry for it, weakest first.
    pub places: Vec<Place>,
    /// `task` or `subagent`.
    pub delegation_tool: &'static str,
    /// It has that tool even when it runs as a subagent.
    pub nests: bool,
}

impl Agent {
    pub fn new(key: &str, mode: AgentMode, rules: Rules, delegation_tool: &'static str) -> Self {
        Self {
            key: key.to_owned(),
            name: key.to_owned(),
            mode,
            hidden: false,
            description: None,
            rules,
            entry_rules: Rules::default(),
            places: Vec::new(),
            delegation_tool,
            nests: false,
        }
    }

    pub fn is_built_in(&self) -> bool {
        BUILT_IN_AGENTS.contains(&self.key.as_str())
    }

    /// The agents that write titles and summaries are sent no tools.
    pub fn uses_tools(&self) -> bool {
        !is_housekeeper(&self.key)
    }

    /// What happens when it calls `subagent`.
    pub fn delegation(&self, subagent: &str) -> Action {
        let has_tool = (self.mode != AgentMode::Subagent || self.nests)
            && self.rules.sends(self.delegation_tool);
        if has_tool { self.rules.action(self.delegation_tool, subagent) } else { Deny }
    }

    pub fn may_delegate_to(&self, subagent: &str) -> bool {
        self.delegation(subagent) != Deny
    }

    /// Whether its own rules allow some tool of a server by name, as `github_get` and `github*`
    /// do and `*` does not.
    pub fn opts_into(&self, prefix: &str) -> bool {
        let stem = prefix.trim_end_matches('_');
        let names_it = |glob: &str| glob.starts_with(prefix) || glob::is_all_of(glob, stem);
        self.entry_rules.0.iter().any(|rule| names_it(&rule.permission) && rule.action != Deny)
    }
}

pub fn is_housekeeper(key: &str) -> bool {
    matches!(key, "compaction" | "title" | "summary")
}
