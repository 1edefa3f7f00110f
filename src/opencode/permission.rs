//! Permission rules: one ordered list, in which the last match wins.

use indexmap::IndexMap;
use serde::Serialize;

use super::expect::{Checked, Field};
use super::glob;

/// Ordered from the strictest to the loosest.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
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

    fn read(field: &Field) -> Checked<Self> {
        let all = [Self::Deny, Self::Ask, Self::Allow];
        Ok(all[field.one_of(&all.map(Self::word))?])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// A glob over tool names and other permissions.
    pub permission: String,
    /// A glob over what the tool acts on, such as a path or a subagent.
    pub pattern: String,
    pub action: Action,
}

#[derive(Clone, Debug, Default)]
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
        !last.is_some_and(|rule| rule.action == Action::Deny && rule.pattern == "*")
    }

    /// The rules that can match a name with this prefix.
    #[must_use]
    pub fn within(&self, prefix: &str) -> Self {
        let relevant = self.0.iter().filter(|rule| glob::may_start_with(&rule.permission, prefix));
        Self(relevant.cloned().collect())
    }
}

#[derive(Clone, Debug)]
enum Setting {
    Plain(Action),
    ByPattern(IndexMap<String, Action>),
}

/// A `tools` or `permission` map, in the order that decides which rule wins.
#[derive(Clone, Debug, Default)]
pub struct Block(IndexMap<String, Setting>);

/// Permissions that take no patterns.
const PLAIN_ONLY: [&str; 5] = ["todowrite", "question", "webfetch", "websearch", "doom_loop"];

impl Block {
    pub(super) fn read_permission(field: &Field) -> Checked<Self> {
        if field.node.as_str().is_some() {
            return Ok(Self([("*".to_owned(), Setting::Plain(Action::read(field)?))].into()));
        }
        let settings = field.map_of(|field| {
            if field.node.as_map().is_some() && !PLAIN_ONLY.contains(&field.key) {
                field.map_of(Action::read).map(Setting::ByPattern)
            } else {
                Action::read(field).map(Setting::Plain)
            }
        });
        settings.map(Self)
    }

    pub(super) fn from_tools(tools: &IndexMap<String, bool>) -> Self {
        let setting = |(name, on): (&String, &bool)| {
            let name = if matches!(name.as_str(), "write" | "patch") { "edit" } else { name };
            (name.to_owned(), Setting::Plain(if *on { Action::Allow } else { Action::Deny }))
        };
        Self(tools.iter().map(setting).collect())
    }

    /// Lays `later` over this block. A key that exists keeps its place and takes the new value.
    pub(super) fn merge(&mut self, later: &Self) {
        for (key, setting) in &later.0 {
            match (self.0.get_mut(key), setting) {
                (Some(Setting::ByPattern(old)), Setting::ByPattern(new)) => old.extend(new.clone()),
                _ => drop(self.0.insert(key.clone(), setting.clone())),
            }
        }
    }

    /// Like [`Self::merge`], but a map of patterns is replaced whole.
    pub(super) fn assign(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn rules(&self) -> Rules {
        let mut rules = Vec::new();
        for (permission, setting) in javascript_order(&self.0) {
            let mut push = |pattern: &str, action| {
                rules.push(Rule {
                    permission: permission.clone(),
                    pattern: pattern.to_owned(),
                    action,
                });
            };
            match setting {
                Setting::Plain(action) => push("*", *action),
                Setting::ByPattern(patterns) => {
                    javascript_order(patterns).for_each(|(pattern, action)| push(pattern, *action));
                }
            }
        }
        Rules(rules)
    }
}

/// JavaScript lists keys that look like array indexes first, in rising order.
fn javascript_order<T>(map: &IndexMap<String, T>) -> impl Iterator<Item = (&String, &T)> {
    let index = |key: &str| key.parse::<u32>().ok().filter(|number| number.to_string() == key);
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_by_cached_key(|(key, _)| index(key).unwrap_or(u32::MAX));
    entries.into_iter()
}
