//! A file that an older release may have edited, and what the lock files list for it.

use super::leaf::Leaf;
use crate::base::maps::HashSet;
use crate::document::{KeyPath, Node};
use crate::install::entries::{self};
use std::collections::BTreeMap;

/// What a scope's lock files list, by the position of the source.
pub struct Recorded<'a> {
    pub leaves: BTreeMap<usize, &'a [Leaf]>,
    /// What is spelled like ours, and was there before us.
    pub lookalikes: HashSet<(usize, &'a [String])>,
    /// Whether a lock file is from a release that marks its entries.
    pub is_marked: bool,
    pub has_lock: bool,
}

/// One file of the scope.
pub struct File<'a> {
    pub source: usize,
    pub root: &'a Node,
    pub agents: Vec<(&'a str, KeyPath, &'a Node)>,
    /// What the lock files list for it.
    pub listed: &'a [Leaf],
}

impl<'a> File<'a> {
    pub fn lists(&self, path: &[String]) -> bool {
        self.listed.iter().any(|leaf| *leaf.path == *path && leaf.is_intact(self.root))
    }

    pub fn servers(&self) -> impl Iterator<Item = (&'a str, KeyPath, &'a Node)> {
        entries::servers_in(self.root)
    }
}

pub fn tool_keys(entry: &Node) -> impl Iterator<Item = &str> {
    let members = entry.get("tools").and_then(Node::as_map).map(|map| &map.members[..]);
    members.unwrap_or_default().iter().map(|member| member.key.as_str())
}

pub fn marked_server(entry: &Node) -> Option<&str> {
    tool_keys(entry).find_map(entries::marked_stem)
}
