//! The tools and agents that OpenCode 2 ships with.

use crate::opencode::Action::{self, Allow, Ask, Deny};
use crate::opencode::model::agent::is_housekeeper;
use crate::opencode::{Agent, AgentMode, Rules};

/// The tools by which a model manages OpenCode itself. They look like those of a server `opencode`.
pub const OWN_TOOLS: [&str; 8] = [
    "opencode_list_mcp_resources",
    "opencode_models",
    "opencode_read_mcp_resource",
    "opencode_session_move",
    "opencode_session_rename",
    "opencode_worktree_create",
    "opencode_worktree_list",
    "opencode_worktree_remove",
];

/// The rules that follow every agent's own.
pub const LAST: &[(&str, &str, Action)] = &[("browser", "*", Deny), ("skill", "browser", Deny)];

const READING: &[(&str, &str, Action)] =
    &[("read", "*.env", Ask), ("read", "*.env.*", Ask), ("read", "*.env.example", Allow)];

/// An agent before the config has its say. Rules on paths that only OpenCode knows are left out.
pub fn agent(key: &str, top_level: &Rules) -> Agent {
    let (mode, agent_rules): (_, &[_]) = match key {
        "build" => (AgentMode::Primary, &[("question", "*", Allow)]),
        "plan" => (AgentMode::Primary, &[("question", "*", Allow), ("edit", "*", Deny)]),
        "general" => (AgentMode::Subagent, &[("question", "*", Deny), ("subagent", "*", Deny)]),
        "explore" => (
            AgentMode::Subagent,
            &[
                ("*", "*", Deny),
                ("shell", "*", Allow),
                ("grep", "*", Allow),
                ("glob", "*", Allow),
                ("webfetch", "*", Allow),
                ("websearch", "*", Allow),
                ("read", "*", Allow),
                READING[0],
                READING[1],
                READING[2],
                ("subagent", "*", Deny),
                ("external_directory", "*", Allow),
            ],
        ),
        "title" | "summary" => (AgentMode::Primary, &[("*", "*", Deny)]),
        _ => (AgentMode::Primary, &[]),
    };
    let mut rules = Rules::of(&[&[("*", "*", Allow)], READING, agent_rules].concat());
    rules.0.extend(top_level.0.iter().cloned());
    Agent { hidden: is_housekeeper(key), ..Agent::new(key, mode, rules, "subagent") }
}
