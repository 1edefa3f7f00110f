//! Each agent's ordered rules, as our model or OpenCode resolves them from the files.

use std::collections::BTreeMap;
use std::sync::Arc;

use mcp_triage::base::env::Env;
use mcp_triage::opencode::{Config, Major, View, discover, glob};

use super::Sandbox;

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
}

impl Sandbox {
    /// The config as our model reads it.
    pub fn model(&self) -> Config {
        self.model_on(Major::V1)
    }

    pub fn model_on(&self, major: Major) -> Config {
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
