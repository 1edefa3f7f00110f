//! Permission rules: one ordered list, in which the last match wins.

use serde::{Deserialize, Serialize};

use super::glob;

/// Ordered from the strictest to the loosest.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Deny,
    Ask,
    Allow,
}

impl Action {
    pub fn word(self) -> &'static str {
        match self {
            Self::Deny => "deny",
            Self::Ask => "ask",
            Self::Allow => "allow",
        }
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Rule {
    /// A glob over tool names and other permissions.
    pub permission: String,
    /// A glob over what the tool acts on, such as a path or a subagent.
    pub pattern: String,
    pub action: Action,
}

impl Rule {
    /// Whether it takes a tool out of the request, and does not just refuse some calls.
    pub fn hides(&self) -> bool {
        self.action == Action::Deny && self.pattern == "*"
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
pub struct Rules(pub Vec<Rule>);

impl Rules {
    pub fn of(rules: &[(&str, &str, Action)]) -> Self {
        let rule = |&(permission, pattern, action): &(&str, &str, Action)| Rule {
            permission: permission.to_owned(),
            pattern: pattern.to_owned(),
            action,
        };
        Self(rules.iter().map(rule).collect())
    }

    pub fn action(&self, permission: &str, subject: &str) -> Action {
        self.ruling(permission, subject).unwrap_or(Action::Ask)
    }

    /// The action of the last rule that applies, if any does.
    pub fn ruling(&self, permission: &str, subject: &str) -> Option<Action> {
        let applies = |rule: &&Rule| {
            glob::matches(&rule.permission, permission) && glob::matches(&rule.pattern, subject)
        };
        self.0.iter().rfind(applies).map(|rule| rule.action)
    }

    /// What happens when the model calls an MCP tool.
    pub fn call(&self, tool: &str) -> Action {
        self.action(tool, "*")
    }

    /// Whether a tool's definition goes into each request. It may still be refused when called.
    pub fn sends(&self, tool: &str) -> bool {
        let last = self.0.iter().rfind(|rule| glob::matches(&rule.permission, tool));
        !last.is_some_and(Rule::hides)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.0.iter().any(|rule| rule.permission == key)
    }

    /// Whether no tool with this prefix may run, whatever its name.
    pub fn deny_all_of(&self, prefix: &str) -> bool {
        let relevant = self.0.iter().filter(|rule| glob::may_start_with(&rule.permission, prefix));
        for rule in relevant.rev() {
            if rule.action != Action::Deny {
                return false;
            }
            if rule.hides() && glob::matches_all_with(&rule.permission, prefix) {
                return true;
            }
        }
        false
    }

    /// The rules that can match a name with this prefix.
    #[must_use]
    pub fn within(&self, prefix: &str) -> Self {
        let relevant = self.0.iter().filter(|rule| glob::may_start_with(&rule.permission, prefix));
        Self(relevant.cloned().collect())
    }
}

/// The `policies` of each file. Within a file the last match wins, and any file's deny stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policies(pub Vec<Rules>);

impl Policies {
    pub fn deny(&self, action: &str, resource: &str) -> bool {
        self.0.iter().any(|file| file.ruling(action, resource) == Some(Action::Deny))
    }

    pub fn deny_tool(&self, name: &str) -> bool {
        self.deny("tool.use", &format!("{name}:*"))
    }
}
