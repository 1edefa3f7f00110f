//! The promise, checked from outside: on rule lists alone, without the planner's own check.

use std::collections::BTreeMap;
use std::sync::Arc;

use mcp_triage::base::env::Env;
use mcp_triage::opencode::{Config, Major, View, discover, glob, names};

use super::Sandbox;

pub const VERBS: [&str; 3] = ["read_item", "write_item", "delete_item"];
const OTHER_PERMISSIONS: [&str; 7] =
    ["bash", "edit", "read", "grep", "webfetch", "external_directory", "doom_loop"];

#[derive(Debug)]
pub struct Agent {
    pub major: Major,
    pub mode: String,
    /// Each is a permission, a pattern and an action.
    pub rules: Vec<[String; 3]>,
}

pub type Agents = BTreeMap<String, Agent>;

impl Agent {
    /// `permission` may be the name that version 1 has for it.
    pub fn action(&self, permission: &str, subject: &str) -> &str {
        let permission = match (self.major, permission) {
            (Major::V2, "task") => "subagent",
            (Major::V2, "bash") => "shell",
            _ => permission,
        };
        let last = self.rules.iter().rfind(|[name, pattern, _]| {
            glob::matches(name, permission) && glob::matches(pattern, subject)
        });
        last.map_or("ask", |[.., action]| action)
    }

    fn strength(&self, tool: &str) -> usize {
        strength(self.action(tool, "*"))
    }
}

fn strength(action: &str) -> usize {
    ["deny", "ask", "allow"].iter().position(|word| *word == action).unwrap()
}

impl Sandbox {
    /// The config as our model reads it.
    pub fn model(&self) -> Config {
        self.model_on(Major::V1)
    }

    fn model_on(&self, major: Major) -> Config {
        let env = Env::new(self.cwd.clone(), self.path("home"), self.env.clone());
        major
            .dialect()
            .resolve(&discover(&Arc::new(env), View::Project, &mut Default::default()))
            .unwrap()
    }

    pub fn agents(&self) -> Agents {
        self.agents_on(Major::V1)
    }

    pub fn agents_on(&self, major: Major) -> Agents {
        let agents = self.model_on(major).agents.into_values().map(|agent| {
            let rules = agent
                .rules
                .0
                .into_iter()
                .map(|rule| [rule.permission, rule.pattern, rule.action.word().to_owned()]);
            (
                agent.name,
                Agent { major, mode: agent.mode.word().to_owned(), rules: rules.collect() },
            )
        });
        agents.collect()
    }

    pub fn verdict(&self, agent: &str, permission: &str, subject: &str) -> String {
        self.agents()[agent].action(permission, subject).to_owned()
    }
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
