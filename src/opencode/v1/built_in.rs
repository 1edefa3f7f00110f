//! The agents that OpenCode 1 ships with.

use crate::opencode::Action::{self, Allow, Ask, Deny};
use crate::opencode::model::agent::is_housekeeper;
use crate::opencode::{Agent, AgentMode, Rules};

/// An agent before the config has its say. Rules on paths that only OpenCode knows are left out.
pub fn agent(key: &str, top_level: &Rules) -> Agent {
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
    let (mode, agent_rules): (_, &[_]) = match key {
        "build" => (AgentMode::Primary, &[("question", "*", Allow), ("plan_enter", "*", Allow)]),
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
    let rules =
        Rules([Rules::of(DEFAULTS).0, Rules::of(agent_rules).0, top_level.0.clone()].concat());
    Agent { hidden: is_housekeeper(key), ..Agent::new(key, mode, rules, "task") }
}
