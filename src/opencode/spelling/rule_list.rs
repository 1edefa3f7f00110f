//! Rules as items of a native `permissions` list.

use serde_json::{Value as Json, json};

use super::signs;
use crate::document::Node;
use crate::opencode::Action;

pub const KEY: &str = "permissions";

pub fn item(key: &str, pattern: &str, action: Action) -> Json {
    json!({ "action": key, "resource": pattern, "effect": action.word() })
}

/// A rule of a list, as the keys and the value that the old shape would have for it.
pub struct Listed<'a> {
    pub keys: Vec<&'a str>,
    pub effect: &'a Node,
    pub item: &'a Node,
}

pub fn rules_of(entry: &Node) -> impl Iterator<Item = Listed<'_>> {
    entry.get(KEY).and_then(Node::as_list).unwrap_or_default().iter().filter_map(|item| {
        let (key, pattern) = (item.get("action")?.as_str()?, item.get("resource")?.as_str()?);
        let keys = match pattern {
            "*" => vec!["permission", key],
            _ if signs::is_bar(key) => vec!["permission", key, pattern],
            _ => return None,
        };
        Some(Listed { keys, effect: item.get("effect")?, item })
    })
}
