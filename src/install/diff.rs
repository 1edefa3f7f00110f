//! What changes in a file, in a form that is safe to show.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value as Json;

use super::entries::Entries;
use crate::base::maps::IndexMap;
use crate::document::{KeyPath, Node, Value, prefix_of};
use crate::opencode::Source;

#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: PathBuf,
    /// `None` where the file does not exist.
    pub before: Option<Arc<str>>,
    pub after: Option<Arc<str>>,
    /// The members that go and come, as `-` and `+` lines under the path of their map.
    /// Only values that we wrote are spelled out, since a line of the user's may hold a secret.
    pub hunks: IndexMap<String, Vec<String>>,
}

impl FileChange {
    /// A change of a whole file, which has no hunks.
    pub fn whole(path: PathBuf, before: Option<&str>, after: Option<&str>) -> Self {
        let before = before.map(Into::into);
        let after = after.map(Into::into);
        Self { path, before, after, hunks: IndexMap::default() }
    }

    /// `ours` is what `new` holds of ours.
    pub(super) fn between(old: &Source, new: &Source, ours: Option<&Entries>) -> Self {
        let [before, after] = [old, new].map(|source| {
            let leaves = source.outline().map(Node::leaves).unwrap_or_default();
            IndexMap::<KeyPath, &Node>::from_iter(leaves)
        });
        let mut hunks: IndexMap<String, Vec<String>> = IndexMap::default();
        for (sign, side, other) in [('-', &before, &after), ('+', &after, &before)] {
            for (path, node) in side {
                let Some((key, parent)) = path.split_last() else { continue };
                let is_unchanged =
                    other.get(path).is_some_and(|twin| twin.to_json() == node.to_json());
                if is_unchanged || node.as_map().is_some() {
                    continue;
                }
                let value = ours.and_then(|ours| as_written(node, path, ours));
                let value = value.unwrap_or_else(|| without_secrets(node));
                let place =
                    if parent.is_empty() { "top level".to_owned() } else { parent.join(".") };
                let key = Json::from(key.as_str());
                hunks.entry(place).or_default().push(format!("{sign} {key}: {value}"));
            }
        }
        Self {
            path: old.path.clone(),
            before: old.text().cloned(),
            after: new.text().cloned(),
            hunks,
        }
    }
}

fn as_written(node: &Node, path: &KeyPath, ours: &Entries) -> Option<String> {
    if let Some(words) = ours.wrappers.get(path).filter(|words| prefix_of(node, words).is_some()) {
        let words: String = words.iter().map(|word| format!("{},", Json::from(&**word))).collect();
        return Some(format!("[{words}…]"));
    }
    ours.values.get(path).filter(|value| node.equals(value)).map(ToString::to_string)
}

fn without_secrets(node: &Node) -> String {
    match &node.value {
        Value::Bool(flag) => flag.to_string(),
        Value::Text(word) if matches!(word.as_str(), "allow" | "ask" | "deny") => {
            format!("\"{word}\"")
        }
        Value::List(_) => "[…]".to_owned(),
        _ => "…".to_owned(),
    }
}
