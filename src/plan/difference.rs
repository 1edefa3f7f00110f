//! What changes in a file, in a form that is safe to show.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value as Json;

use crate::document::{Document, Node, Value};
use crate::opencode::{Source, glob};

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

type Leaves<'a> = IndexMap<Vec<String>, &'a Node>;

impl FileChange {
    pub(super) fn between(old: &Source, new: &Source, ours: &[(Vec<String>, Json)]) -> Self {
        let outlines = [old, new].map(|source| source.document().outline().ok());
        let [before, after] = outlines.each_ref().map(|root| {
            let mut found = Leaves::new();
            root.iter().for_each(|root| collect(root, &mut Vec::new(), &mut found));
            found
        });
        let mut written: HashMap<&[String], Vec<&Json>> = HashMap::new();
        ours.iter().for_each(|(path, value)| written.entry(path).or_default().push(value));
        let mut hunks: IndexMap<String, Vec<String>> = IndexMap::new();
        for (sign, side, other) in [('-', &before, &after), ('+', &after, &before)] {
            for (path, node) in side.iter().filter(|(path, node)| {
                !other.get(*path).is_some_and(|twin| same(node, twin, false))
            }) {
                let Some((key, parent)) = path.split_last() else { continue };
                let value =
                    shown(node, written.get(&path[..]).map(Vec::as_slice).unwrap_or_default());
                let place =
                    if parent.is_empty() { "top level".to_owned() } else { parent.join(".") };
                hunks
                    .entry(place)
                    .or_default()
                    .push(format!("{sign} {}: {value}", Json::from(key.as_str())));
            }
        }
        Self { path: old.path.clone(), before: old.text.clone(), after: new.text.clone(), hunks }
    }
}

fn collect<'a>(node: &'a Node, path: &mut Vec<String>, found: &mut Leaves<'a>) {
    let Some(map) = node.as_map() else {
        found.insert(path.clone(), node);
        return;
    };
    for (key, child) in map.entries() {
        path.push(key.to_owned());
        collect(child, path, found);
        path.pop();
    }
}

fn shown(node: &Node, written: &[&Json]) -> String {
    if let Some(value) = written.iter().find(|value| node.equals(value)) {
        return value.to_string();
    }
    match &node.value {
        Value::Bool(flag) => flag.to_string(),
        Value::Text(word) if matches!(word.as_str(), "allow" | "ask" | "deny") => {
            format!("\"{word}\"")
        }
        Value::List(items) => {
            let prefixes = written.iter().filter_map(|value| value.as_array());
            let mut ours = prefixes
                .filter(|prefix| prefix.iter().zip(items).all(|(ours, item)| item.equals(ours)));
            format!(
                "[{}…]",
                ours.next()
                    .into_iter()
                    .flatten()
                    .map(|item| format!("{item},"))
                    .collect::<String>()
            )
        }
        _ => "…".to_owned(),
    }
}

/// Whether two versions of a file differ only in layout, or in an order that decides nothing.
pub(super) fn means_the_same(old: &Document, new: &Document) -> bool {
    matches!((old.outline(), new.outline()), (Ok(old), Ok(new)) if same(&old, &new, false))
}

/// `ordered` says that these are rules, of which the last match wins.
fn same(old: &Node, new: &Node, ordered: bool) -> bool {
    match (&old.value, &new.value) {
        (Value::Map(old), Value::Map(new)) => {
            let (old, new) = (old.entries(), new.entries());
            let same_member = |(key, node): (&&str, &&Node)| {
                new.get(key).is_some_and(|twin| {
                    same(node, twin, ordered || matches!(*key, "tools" | "permission"))
                })
            };
            old.len() == new.len()
                && old.iter().all(same_member)
                && !(ordered && reorders_rivals(&old, &new))
        }
        (Value::List(old), Value::List(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(a, b)| same(a, b, false))
        }
        (Value::Text(old), Value::Text(new)) => old == new,
        (Value::Number(old), Value::Number(new)) => old == new,
        (Value::Bool(old), Value::Bool(new)) => old == new,
        (Value::Null, Value::Null) => true,
        _ => false,
    }
}

/// Whether two rules that can match the same name, and say different things, swap places.
fn reorders_rivals(old: &IndexMap<&str, &Node>, new: &IndexMap<&str, &Node>) -> bool {
    let are_rivals =
        |a: &str, b: &str| !same(old[a], old[b], true) && glob::common_example(a, b).is_some();
    !old.keys().eq(new.keys())
        && old.keys().enumerate().any(|(index, first)| {
            old.keys().skip(index + 1).any(|second| {
                new.get_index_of(first) > new.get_index_of(second) && are_rivals(first, second)
            })
        })
}
