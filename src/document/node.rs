//! A parsed value that knows where it stands in its text.

use std::ops::Range;

use super::KeyPath;
use crate::base::maps::IndexMap;

/// Something wrong at a byte offset of a text.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub offset: usize,
    pub cause: String,
}

impl Fault {
    pub fn new(offset: usize, cause: impl Into<String>) -> Self {
        Self { offset, cause: cause.into() }
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub range: Range<usize>,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Node>),
    Map(Map),
}

#[derive(Clone, Debug)]
pub struct Map {
    /// As written, so a key may repeat.
    pub members: Vec<Member>,
    /// YAML's indented form, which has no braces or commas.
    pub indented: bool,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub key: String,
    pub key_range: Range<usize>,
    pub node: Node,
}

impl Map {
    /// The member that counts: of repeated keys, the last.
    pub fn member(&self, key: &str) -> Option<&Member> {
        self.members.iter().rfind(|member| member.key == key)
    }

    /// One entry a key, at its first position and with its last value.
    pub fn entries(&self) -> IndexMap<&str, &Node> {
        self.members.iter().map(|member| (member.key.as_str(), &member.node)).collect()
    }
}

impl Node {
    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = &self.value { Some(map) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        if let Value::List(items) = &self.value { Some(items) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(flag) = self.value { Some(flag) } else { None }
    }

    /// A map's member. The key of a list's item is its own JSON, so that it is found wherever it moves.
    pub fn get(&self, key: &str) -> Option<&Node> {
        if let Some(items) = self.as_list() {
            let wanted = serde_json::from_str(key).ok()?;
            return items.iter().rfind(|item| item.equals(&wanted));
        }
        Some(&self.as_map()?.member(key)?.node)
    }

    pub fn at(&self, path: &[impl AsRef<str>]) -> Option<&Node> {
        path.iter().try_fold(self, |node, key| node.get(key.as_ref()))
    }

    /// The members of the map at `key`. There are none if it is missing or is no map.
    pub fn entries_of(&self, key: &str) -> IndexMap<&str, &Node> {
        self.get(key).and_then(Node::as_map).map(Map::entries).unwrap_or_default()
    }

    /// Each value below this one that is not a map with members, with its path from here.
    pub fn leaves(&self) -> Vec<(KeyPath, &Node)> {
        fn collect<'a>(node: &'a Node, path: &mut KeyPath, found: &mut Vec<(KeyPath, &'a Node)>) {
            let Some(map) = node.as_map().filter(|map| !map.members.is_empty()) else {
                return found.push((path.clone(), node));
            };
            for (key, child) in map.entries() {
                path.push(key.to_owned());
                collect(child, path, found);
                path.pop();
            }
        }
        let mut found = Vec::new();
        collect(self, &mut Vec::new(), &mut found);
        found
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) if number.fract() == 0.0 => (*number as i64).into(),
            Value::Number(number) => (*number).into(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(map) => {
                map.entries().into_iter().map(|(key, node)| (key, node.to_json())).collect()
            }
        }
    }

    /// Whether this is `expected`, whatever its layout and key order.
    pub fn equals(&self, expected: &serde_json::Value) -> bool {
        use serde_json::Value as Json;
        match (&self.value, expected) {
            (Value::Null, Json::Null) => true,
            (Value::Bool(ours), Json::Bool(theirs)) => ours == theirs,
            (Value::Number(ours), Json::Number(theirs)) => Some(*ours) == theirs.as_f64(),
            (Value::Text(ours), Json::String(theirs)) => ours == theirs,
            (Value::List(ours), Json::Array(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.equals(b))
            }
            (Value::Map(ours), Json::Object(theirs)) => {
                let same =
                    |(key, value): (&String, _)| self.get(key).is_some_and(|n| n.equals(value));
                ours.members.len() == theirs.len() && theirs.iter().all(same)
            }
            _ => false,
        }
    }
}
