//! An agent with its effective rules, and the agents that OpenCode ships with.

use super::Action::{Allow, Ask, Deny};
use super::permission::Block;
use super::{Action, Place, Rules};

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

#[derive(Clone, Debug)]
pub struct Agent {
    /// Its key in the config, which is what `task` takes.
    pub key: String,
    /// The name that OpenCode shows. It is the key unless a `name` overrides it.
    pub name: String,
    pub mode: AgentMode,
    pub hidden: bool,
    pub description: Option<String>,
    /// The defaults, the built-in's own rules, the top-level block and then `own`.
    pub rules: Rules,
    /// What the config sets on this agent.
    pub own: Block,
    /// Every entry for it, weakest first.
    pub places: Vec<Place>,
}

impl Agent {
    pub fn is_built_in(&self) -> bool {
        BUILT_IN_AGENTS.contains(&self.key.as_str())
    }

    /// `general` or `explore`: the two that give up MCP tools by design.
    pub fn is_stock_subagent(&self) -> bool {
        self.mode == AgentMode::Subagent && matches!(self.key.as_str(), "general" | "explore")
    }

    /// The agents that write titles and summaries are sent no tools.
    pub fn uses_tools(&self) -> bool {
        !is_housekeeper(&self.key)
    }

    /// Run as a subagent, it has the `task` tool only if a rule names that tool exactly.
    pub fn names_task(&self) -> bool {
        self.rules.0.iter().any(|rule| rule.permission == "task")
    }

    pub fn may_delegate_to(&self, subagent: &str) -> bool {
        (self.mode != AgentMode::Subagent || self.names_task())
            && self.rules.sends("task")
            && self.rules.action("task", subagent) != Deny
    }

    /// The most that its own rules give it on a server by name, as `github_*` does and `*` does not.
    pub fn named_right(&self, prefix: &str) -> Action {
        let named =
            self.own.rules().0.into_iter().filter(|rule| rule.permission.starts_with(prefix));
        named.map(|rule| rule.action).max().unwrap_or(Deny)
    }

    pub fn opts_into(&self, prefix: &str) -> bool {
        self.named_right(prefix) != Deny
    }

    /// The agent before the config has its say. Rules on paths that only OpenCode knows are left out.
    pub(super) fn stock(key: &str, top_level: &Rules) -> Self {
        const DEFAULTS: &[(&str, &str, Action)] = &[
            ("*", "*", Allow),
            ("doom_loop", "*", Ask),
            ("external_directory", "*", Ask),
            ("question", "*", Deny),
            ("plan_enter", "*", Deny),
            ("plan_exit", "*", Deny),
            ("read", "*", Allow),
            ("read", "*.env", Ask),
            ("read", "*.env.*", Ask),
            ("read", "*.env.example", Allow),
        ];
        let (mode, own): (_, &[_]) = match key {
            "build" => {
                (AgentMode::Primary, &[("question", "*", Allow), ("plan_enter", "*", Allow)])
            }
            "plan" => (
                AgentMode::Primary,
                &[
                    ("question", "*", Allow),
                    ("plan_exit", "*", Allow),
                    ("task", "general", Deny),
                    ("edit", "*", Deny),
                ],
            ),
            "general" => (AgentMode::Subagent, &[("todowrite", "*", Deny)]),
            "explore" => (
                AgentMode::Subagent,
                &[
                    ("*", "*", Deny),
                    ("grep", "*", Allow),
                    ("glob", "*", Allow),
                    ("list", "*", Allow),
                    ("bash", "*", Allow),
                    ("webfetch", "*", Allow),
                    ("websearch", "*", Allow),
                    ("read", "*", Allow),
                    ("external_directory", "*", Ask),
                ],
            ),
            _ if is_housekeeper(key) => (AgentMode::Primary, &[("*", "*", Deny)]),
            _ => (AgentMode::All, &[]),
        };
        Self {
            key: key.to_owned(),
            name: key.to_owned(),
            mode,
            hidden: is_housekeeper(key),
            description: None,
            rules: Rules([Rules::of(DEFAULTS).0, Rules::of(own).0, top_level.0.clone()].concat()),
            own: Block::default(),
            places: Vec::new(),
        }
    }
}

fn is_housekeeper(key: &str) -> bool {
    matches!(key, "compaction" | "title" | "summary")
}
