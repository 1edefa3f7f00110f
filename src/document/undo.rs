//! Takes back edits that are on record, in JSONC or YAML. Only what is still as it was written goes.

use std::borrow::Cow;

use serde_json::Value as Json;

use super::layout::{Layout, Splice, spliced};
use super::{Document, Fault, KeyPath, Map, Member, Node, Tree};
use crate::base::maps::HashMap;

/// One change that was made, with what it takes to undo it.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub at: KeyPath,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Members added to the map at the path.
    Add {
        members: Tree,
        /// The white space between the braces, if the map was empty.
        gap: Option<String>,
    },
    /// The value at the path, exchanged for another. `was` is its exact text.
    Replace { was: String, now: Json },
    /// Strings put in front of the list at the path.
    Prefix { items: Vec<String> },
    /// Values put at the end of the list at the path.
    Append { items: Vec<Json> },
}

impl Document {
    /// Undoes `edits`. What has changed since stays, and so does a map that now holds something else.
    /// `root` is the document's outline.
    pub fn undo(&mut self, root: &Node, edits: &[Edit]) -> Result<(), Fault> {
        let mut waiting: Vec<&Edit> = edits.iter().rev().collect();
        let mut root = Cow::Borrowed(root);
        while !waiting.is_empty() {
            let is_blocked = |edit: &&Edit| {
                waiting
                    .iter()
                    .any(|other| !std::ptr::eq(*edit, *other) && must_precede(other, edit))
            };
            let (later, batch): (Vec<&Edit>, Vec<&Edit>) =
                waiting.iter().copied().partition(is_blocked);
            let layout = Layout::of(&self.text, &root);
            let mut splices = Vec::new();
            batch
                .iter()
                .for_each(|edit| Remover { layout: &layout }.revert(&root, edit, &mut splices));
            self.text = spliced(&self.text, splices);
            waiting = later;
            if !waiting.is_empty() {
                root = Cow::Owned(self.outline()?);
            }
        }
        Ok(())
    }

    /// Takes out the members of the map at `path` that `doomed` picks, whatever they hold.
    /// Returns whether that emptied the map.
    pub fn remove_members(
        &mut self,
        path: &[impl AsRef<str>],
        doomed: impl Fn(&Member) -> bool,
    ) -> Result<bool, Fault> {
        self.revise(|layout, root, splices| {
            let node = root.at(path);
            node.and_then(|node| Some(remove(layout, node, node.as_map()?, doomed, splices)))
                == Some(true)
        })
    }

    /// Likewise for the items of a list.
    pub fn remove_items(
        &mut self,
        path: &[&str],
        doomed: impl Fn(&Node) -> bool,
    ) -> Result<bool, Fault> {
        self.revise(|layout, root, splices| {
            let found = root.at(path).and_then(|node| Some((node, layout.as_members(node)?)));
            let Some((node, list)) = found else { return false };
            remove(layout, node, &list, |member| doomed(&member.node), splices)
        })
    }

    /// Whether the root holds nothing but these keys, and the text no comment.
    pub fn holds_only(&self, keys: &[&str]) -> bool {
        self.outline().is_ok_and(|root| {
            let layout = Layout::of(&self.text, &root);
            let outside = [
                &self.text[super::bom_length(&self.text)..root.range.start],
                &self.text[root.range.end..],
            ];
            let expected =
                |member: &Member| keys.contains(&member.key.as_str()) && layout.is_plain(member);
            root.as_map().is_some_and(|map| map.members.iter().all(expected))
                && layout.has_plain_gaps(&root)
                && outside.iter().all(|text| text.trim().is_empty())
        })
    }
}

/// Whether `inner` edits something that `outer` wrote. Other edits touch separate text.
fn must_precede(inner: &Edit, outer: &Edit) -> bool {
    let Some(below) = inner.at.strip_prefix(&outer.at[..]) else { return false };
    match (&outer.change, below.first()) {
        (Change::Add { members, .. }, Some(key)) => members.contains_key(key),
        (Change::Add { .. }, None) => false,
        (_, first) => first.is_some() || matches!(inner.change, Change::Add { .. }),
    }
}

fn remove(
    layout: &Layout,
    node: &Node,
    map: &Map,
    doomed: impl Fn(&Member) -> bool,
    splices: &mut Vec<Splice>,
) -> bool {
    let indexes: Vec<usize> =
        (0..map.members.len()).filter(|index| doomed(&map.members[*index])).collect();
    layout.removal(map, &indexes, splices);
    !indexes.is_empty() && indexes.len() == map.members.len() && layout.has_plain_gaps(node)
}

struct Remover<'a> {
    layout: &'a Layout<'a>,
}

impl Remover<'_> {
    fn revert(&self, root: &Node, Edit { at, change }: &Edit, splices: &mut Vec<Splice>) {
        let Some(node) = root.at(at) else { return };
        match change {
            Change::Add { members, gap } => {
                let mut inner = Vec::new();
                let emptied = self.strip(node, &mut at.clone(), members, &mut inner);
                match gap {
                    Some(gap)
                        if emptied && self.layout.text[node.range.clone()].starts_with('{') =>
                    {
                        splices.push((node.range.start + 1..node.range.end - 1, gap.clone()));
                    }
                    _ => splices.append(&mut inner),
                }
            }
            Change::Replace { was, now } => {
                if node.equals(now) && self.layout.has_plain_gaps(node) {
                    // An indented map begins right after the colon, so it also takes the space back.
                    let indented = node.as_map().is_some_and(|map| map.indented);
                    splices.push((
                        node.range.clone(),
                        if indented { was } else { was.trim_start() }.to_owned(),
                    ));
                }
            }
            Change::Append { items } => self.layout.take_back(node, items, splices),
            Change::Prefix { items } => {
                for item in prefix_of(node, items).unwrap_or_default() {
                    let Some(comma) = self.layout.comma_after(item) else { continue };
                    let next = self.layout.text.len()
                        - self.layout.text[comma + 1..].trim_ascii_start().len();
                    splices.extend([
                        (item.range.clone(), String::new()),
                        (comma..next, String::new()),
                    ]);
                }
            }
        }
    }

    /// Removes `written` from the map at `node`. Returns whether nothing at all is left in it.
    fn strip(
        &self,
        node: &Node,
        path: &mut Vec<String>,
        written: &Tree,
        splices: &mut Vec<Splice>,
    ) -> bool {
        let Some(map) = node.as_map() else {
            return node.as_list().is_some_and(<[_]>::is_empty) && written.is_empty();
        };
        let positions: HashMap<&str, usize> = map
            .members
            .iter()
            .enumerate()
            .map(|(index, member)| (member.key.as_str(), index))
            .collect();
        let mut doomed = Vec::new();
        for (key, value) in written {
            let Some(&index) = positions.get(key.as_str()) else { continue };
            let member = &map.members[index];
            path.push(key.clone());
            let mut inner = Vec::new();
            let untouched = match value {
                Json::Object(members) => self.strip(&member.node, path, members, &mut inner),
                leaf => member.node.equals(leaf),
            };
            path.pop();
            if untouched && self.layout.is_plain(member) {
                doomed.push(index);
            } else {
                splices.append(&mut inner);
            }
        }
        doomed.sort_unstable();
        self.layout.removal(map, &doomed, splices);
        let emptied = doomed.len() == map.members.len();
        if emptied && map.indented && !path.is_empty() {
            // Without its lines, a YAML key would hold null rather than an empty map.
            splices.push((node.range.start..node.range.start, " {}".to_owned()));
        }
        emptied && self.layout.has_plain_gaps(node)
    }
}

/// The items of `list` that are `prefix`, if it starts with them and goes on.
pub fn prefix_of<'a>(list: &'a Node, prefix: &[String]) -> Option<&'a [Node]> {
    let (head, tail) = list.as_list()?.split_at_checked(prefix.len())?;
    let same = head.iter().zip(prefix).all(|(item, text)| item.as_str() == Some(text));
    (same && !tail.is_empty()).then_some(head)
}

impl Layout<'_> {
    /// A list as a map whose members have no keys, so that both are edited alike.
    fn as_members(&self, list: &Node) -> Option<Map> {
        let keyless = |item: &Node| Member {
            key: String::new(),
            key_range: item.range.start..item.range.start,
            node: item.clone(),
        };
        let indented = !self.text[list.range.clone()].starts_with('[');
        Some(Map { members: list.as_list()?.iter().map(keyless).collect(), indented })
    }

    /// Takes out the last item that equals each of `items`.
    fn take_back(&self, list: &Node, items: &[Json], splices: &mut Vec<Splice>) {
        let Some(all) = self.as_members(list) else { return };
        let position =
            |item: &Json| all.members.iter().rposition(|member| member.node.equals(item));
        let mut doomed: Vec<usize> = items.iter().filter_map(position).collect();
        doomed.sort_unstable();
        doomed.dedup();
        self.removal(&all, &doomed, splices);
        if all.indented && doomed.len() == all.members.len() {
            // Without its lines, a YAML key would hold null rather than an empty list.
            splices.push((list.range.start..list.range.start, " []".to_owned()));
        }
    }
}
