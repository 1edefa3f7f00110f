//! What changes in a file, in a form that is safe to show.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::base::maps::{HashMap, IndexMap};
use crate::document::{KeyPath, Node, Value, prefix_of};
use crate::opencode::spelling::RULE_LIST;
use crate::opencode::{Change, Leaf, Source, glob};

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
        let (before, after) = (before.map(Into::into), after.map(Into::into));
        Self { path, before, after, hunks: IndexMap::default() }
    }

    pub(super) fn between<'a>(
        old: &Source,
        new: &Source,
        ours: impl Iterator<Item = &'a Leaf>,
    ) -> Self {
        let [before, after] = [old, new].map(|source| {
            let leaves = source.outline().map(Node::leaves).unwrap_or_default();
            leaves.into_iter().flat_map(by_rule).collect::<IndexMap<KeyPath, &Node>>()
        });
        let mut written: HashMap<&[String], Vec<&Change>> = HashMap::default();
        ours.for_each(|leaf| written.entry(&leaf.path).or_default().push(&leaf.change));
        let mut hunks: IndexMap<String, Vec<String>> = IndexMap::default();
        for (sign, side, other) in [('-', &before, &after), ('+', &after, &before)] {
            for (path, node) in side.iter().filter(|(path, node)| {
                (node.as_map().is_none() || written.contains_key(&path[..]))
                    && !other.get(*path).is_some_and(|twin| same(node, twin, false))
            }) {
                let Some((key, parent)) = path.split_last() else { continue };
                let is_ours = written.contains_key(&path[..]);
                if key.starts_with('{') && parent.last().is_some_and(|list| list == RULE_LIST) {
                    let rule = if is_ours { key } else { "…" };
                    hunks.entry(parent.join(".")).or_default().push(format!("{sign} {rule}"));
                    continue;
                }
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
        Self {
            path: old.path.clone(),
            before: old.text().cloned(),
            after: new.text().cloned(),
            hunks,
        }
    }
}

/// A list of rules counts item by item, as a map of rules does.
fn by_rule((path, node): (KeyPath, &Node)) -> Vec<(KeyPath, &Node)> {
    match node.as_list().filter(|_| path.last().is_some_and(|key| key == RULE_LIST)) {
        Some(items) => {
            let keyed = items
                .iter()
                .map(|item| ([&path[..], &[item.to_json().to_string()]].concat(), item));
            keyed.collect()
        }
        None => vec![(path, node)],
    }
}

fn shown(node: &Node, written: &[&Change]) -> String {
    let ours = written.iter().find_map(|change| match change {
        Change::Add(value) | Change::Replace { now: value, .. } => {
            node.equals(value).then(|| value.to_string())
        }
        Change::AddProse(prose) => {
            let text = prose.text.as_deref().filter(|text| node.as_str() == Some(text));
            text.map(|text| Json::from(text).to_string())
        }
        Change::Append(_) => None,
        Change::Prefix(items) => prefix_of(node, items).map(|_| {
            let words: String =
                items.iter().map(|item| format!("{},", Json::from(&**item))).collect();
            format!("[{words}…]")
        }),
    });
    ours.unwrap_or_else(|| match &node.value {
        Value::Bool(flag) => flag.to_string(),
        Value::Text(word) if matches!(word.as_str(), "allow" | "ask" | "deny") => {
            format!("\"{word}\"")
        }
        Value::List(_) => "[…]".to_owned(),
        _ => "…".to_owned(),
    })
}

/// Whether two versions of a file differ only in layout, or in an order that decides nothing.
pub(super) fn means_the_same(old: &Source, new: &Source) -> bool {
    old.text() == new.text()
        || old.outline().zip(new.outline()).is_some_and(|(old, new)| same(old, new, false))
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
    let are_rivals = |a: &str, b: &str| !same(old[a], old[b], true) && glob::overlap(a, b);
    !old.keys().eq(new.keys())
        && old.keys().enumerate().any(|(index, first)| {
            old.keys().skip(index + 1).any(|second| {
                new.get_index_of(first) > new.get_index_of(second) && are_rivals(first, second)
            })
        })
}
