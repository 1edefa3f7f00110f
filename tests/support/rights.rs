//! What the files allow by themselves, as when no plugin loads. `tests/opencode` has what runs.

use mcp_triage::opencode::names;

use super::VERBS;
use super::rules::{Agent, Agents};

const OTHER_PERMISSIONS: [&str; 7] =
    ["bash", "edit", "read", "grep", "webfetch", "external_directory", "doom_loop"];
const AGENTS_WITHOUT_TOOLS: [&str; 3] = ["title", "summary", "compaction"];

fn strength(agent: &Agent, permission: &str, subject: &str) -> usize {
    let action = agent.action(permission, subject);
    ["deny", "ask", "allow"].iter().position(|word| *word == action).unwrap()
}

/// Each agent from before that has tools, with each tool of these servers.
fn pairs<'a>(before: &'a Agents, servers: &[&str]) -> Vec<(&'a String, String)> {
    let mut pairs = Vec::new();
    for agent in before.keys().filter(|name| !AGENTS_WITHOUT_TOOLS.contains(&name.as_str())) {
        for server in servers {
            pairs.extend(VERBS.map(|verb| (agent, names::tool_name(server, verb))));
        }
    }
    pairs
}

/// The agents that are new in `after`, and that `caller` may start.
fn new_subagents<'a>(
    caller: &Agent,
    before: &Agents,
    after: &'a Agents,
) -> Vec<(&'a String, &'a Agent)> {
    if caller.mode == "subagent" {
        return Vec::new();
    }
    let new = after.iter().filter(|(name, _)| !before.contains_key(*name));
    new.filter(|(name, _)| caller.action("task", name) != "deny").collect()
}

/// Panics if an agent can do more than before, by itself or by delegating.
#[track_caller]
pub fn assert_no_gains(before: &Agents, after: &Agents, servers: &[&str], context: &str) {
    for (name, agent) in after {
        let Some(old) = before.get(name) else {
            let changes_files =
                ["bash", "edit"].iter().any(|tool| agent.action(tool, "*") != "deny");
            assert!(agent.mode == "subagent" && !changes_files, "{context}: {name} is too free");
            continue;
        };
        assert_eq!(agent.mode, old.mode, "{context}: {name}");
        for permission in OTHER_PERMISSIONS {
            let (now, then) = (agent.action(permission, "*"), old.action(permission, "*"));
            assert_eq!(now, then, "{context}: {name} {permission}");
        }
    }
    for (name, tool) in pairs(before, servers) {
        let had = strength(&before[name], &tool, "*");
        assert!(strength(&after[name], &tool, "*") <= had, "{context}: {name} gains {tool}");
        for (other, subagent) in new_subagents(&after[name], before, after) {
            let has = strength(subagent, &tool, "*");
            assert!(has <= had, "{context}: {name} gains {tool} through {other}");
        }
    }
}

/// Panics unless every agent can do just what it could before, by itself or by delegating.
#[track_caller]
pub fn assert_same_rights(before: &Agents, after: &Agents, servers: &[&str], context: &str) {
    assert_no_gains(before, after, servers, context);
    for (name, tool) in pairs(before, servers) {
        let agent = &after[name];
        let mut best = strength(agent, &tool, "*");
        for (other, subagent) in new_subagents(agent, before, after) {
            // A call that needs an approved delegation is no longer simply allowed.
            best = best.max(strength(subagent, &tool, "*").min(strength(agent, "task", other)));
        }
        assert_eq!(best, strength(&before[name], &tool, "*"), "{context}: {name} loses {tool}");
    }
}
