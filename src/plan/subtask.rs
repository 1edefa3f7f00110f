//! Finds the commands that need a server and run as a subtask, where they cannot delegate.

use super::Footprints;
use crate::opencode::{Agent, AgentMode, Config};

/// A command that `agent` runs as a subtask, and that names the server or one of its tools.
pub fn needing<'a>(
    baseline: &'a Config,
    footprints: &Footprints,
    server: &str,
    agent: &Agent,
) -> Option<&'a String> {
    let mut commands = baseline.commands.iter().filter(|(_, command)| match &command.agent {
        Some(named) => {
            *named == agent.key && command.subtask.unwrap_or(agent.mode == AgentMode::Subagent)
        }
        None => command.subtask == Some(true) && agent.mode != AgentMode::Subagent,
    });
    commands
        .find(|(_, command)| is_named_in(footprints, server, &command.template.to_lowercase()))
        .map(|(name, _)| name)
}

fn is_named_in(footprints: &Footprints, server: &str, text: &str) -> bool {
    let stands_alone = |name: &str| {
        text.match_indices(&name.to_lowercase()).any(|(at, found)| {
            // `maps_read_item` names the server `maps`, but not the `read_item` of other servers.
            !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_')
                && !text[at + found.len()..].starts_with(char::is_alphanumeric)
                && !footprints.keys().any(|other| {
                    other.len() > found.len() && text[at..].starts_with(&other.to_lowercase())
                })
        })
    };
    let prefix = footprints[server].prefix();
    // A one-word tool name such as `search` is too common to count as a mention.
    let tools = footprints[server].tools.iter().map(|tool| &tool[prefix.len()..]);
    let mut tools =
        tools.filter(|tool| tool.chars().skip(1).any(|c| matches!(c, '_' | '-' | 'A'..='Z')));
    stands_alone(server) || stands_alone(&prefix[..prefix.len() - 1]) || tools.any(stands_alone)
}
