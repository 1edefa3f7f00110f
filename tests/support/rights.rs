//! The promise, checked on rule lists alone.

use mcp_triage::opencode::names;

pub use super::VERBS;
use super::rules::{Agent, Agents};

const OTHER_PERMISSIONS: [&str; 7] =
    ["bash", "edit", "read", "grep", "webfetch", "external_directory", "doom_loop"];

impl Agent {
    fn strength(&self, tool: &str) -> usize {
        strength(self.action(tool, "*"))
    }
}

fn strength(action: &str) -> usize {
    ["deny", "ask", "allow"].iter().position(|word| *word == action).unwrap()
}

/// Panics unless every agent can do just what it could before, by itself or by delegating.
#[track_caller]
pub fn assert_same_rights(before: &Agents, after: &Agents, servers: &[&str], context: &str) {
    compare(before, after, servers, context, false);
}

#[track_caller]
pub fn assert_no_gains(before: &Agents, after: &Agents, servers: &[&str], context: &str) {
    compare(before, after, servers, context, true);
}

#[track_caller]
fn compare(before: &Agents, after: &Agents, servers: &[&str], context: &str, all_may_lose: bool) {
    let tools: Vec<String> = servers
        .iter()
        .flat_map(|server| VERBS.map(|verb| names::tool_name(server, verb)))
        .collect();
    for (name, new) in
        after.iter().filter(|(name, agent)| !before.contains_key(*name) && agent.mode != "primary")
    {
        let changes_files = ["bash", "edit"].iter().any(|tool| new.action(tool, "*") != "deny");
        assert!(new.mode == "subagent" && !changes_files, "{context}: {name} is too free");
    }
    for (name, old) in before
        .iter()
        .filter(|(name, _)| !["title", "summary", "compaction"].contains(&name.as_str()))
    {
        let new = &after[name];
        assert_eq!(new.mode, old.mode, "{context}: {name}");
        for permission in OTHER_PERMISSIONS {
            assert_eq!(
                new.action(permission, "*"),
                old.action(permission, "*"),
                "{context}: {name} {permission}"
            );
        }
        for tool in &tools {
            let callable = after.iter().filter(|(other, agent)| {
                old.mode != "subagent"
                    && agent.mode != "primary"
                    && new.action("task", other) != "deny"
            });
            let (theirs, ours): (Vec<_>, Vec<_>) =
                callable.partition(|(other, _)| before.contains_key(*other));
            // A call that needs an approved delegation is no longer simply allowed.
            let best = |agents: &[(&String, &Agent)], is_capped: bool| {
                agents
                    .iter()
                    .map(|(other, agent)| {
                        agent.strength(tool).min(if is_capped {
                            strength(new.action("task", other))
                        } else {
                            2
                        })
                    })
                    .fold(new.strength(tool), usize::max)
            };
            assert!(best(&ours, false) <= old.strength(tool), "{context}: {name} gains {tool}");
            let may_lose = all_may_lose
                || (old.mode == "subagent" && ["general", "explore"].contains(&name.as_str()));
            let named: Vec<_> = theirs
                .into_iter()
                .filter(|(other, _)| *other != "general" && *other != "explore")
                .collect();
            assert!(
                may_lose || best(&ours, true).max(best(&named, true)) >= old.strength(tool),
                "{context}: {name} loses {tool}"
            );
        }
    }
}
