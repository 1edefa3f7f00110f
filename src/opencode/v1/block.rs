//! A `tools` or `permission` map, and how two of them merge.

use crate::base::maps::IndexMap;
use crate::opencode::expect::{Checked, Field, action};
use crate::opencode::{Action, Rule, Rules};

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
    pub fn read_permission(field: &Field) -> Checked<Self> {
        if field.node.as_str().is_some() {
            return Ok(Self(IndexMap::from_iter([(
                "*".to_owned(),
                Setting::Plain(action(field)?),
            )])));
        }
        let settings = field.map_of(|field| {
            if field.node.as_map().is_some() && !PLAIN_ONLY.contains(&field.key) {
                field.map_of(action).map(Setting::ByPattern)
            } else {
                action(field).map(Setting::Plain)
            }
        });
        settings.map(Self)
    }

    pub fn from_tools(tools: &IndexMap<String, bool>) -> Self {
        let setting = |(name, on): (&String, &bool)| {
            let name = if matches!(name.as_str(), "write" | "patch") { "edit" } else { name };
            (name.to_owned(), Setting::Plain(if *on { Action::Allow } else { Action::Deny }))
        };
        Self(tools.iter().map(setting).collect())
    }

    /// Lays `later` over this block. A key that exists keeps its place and takes the new value.
    pub fn merge(&mut self, later: &Self) {
        for (key, setting) in &later.0 {
            match (self.0.get_mut(key), setting) {
                (Some(Setting::ByPattern(old)), Setting::ByPattern(new)) => old.extend(new.clone()),
                _ => drop(self.0.insert(key.clone(), setting.clone())),
            }
        }
    }

    /// Like [`Self::merge`], but a map of patterns is replaced whole.
    pub fn assign(&mut self, later: Self) {
        self.0.extend(later.0);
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
