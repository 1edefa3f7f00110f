//! Adds to a JSONC text, in the layout that it has.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::layout::{Layout, Reach, Splice};
use super::render::{ONE_LINE_DEPTH, quoted};
use super::{Document, Fault, Map, Member, Node};
use crate::base::maps::{HashMap, HashSet};

/// Nested members. Each map in it is a container; anything else is a leaf.
pub type Tree = serde_json::Map<String, Json>;

/// The keys that lead from the root of a document to a value.
pub type KeyPath = Vec<String>;

/// The maps that were empty before they got members, each with the white space between its braces.
pub type EmptyMaps = BTreeMap<KeyPath, String>;

/// What a document should have.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    members: Tree,
    prefixes: Vec<(KeyPath, Vec<String>)>,
    /// Maps whose new members go first, so that the members already there come later.
    leading: HashSet<KeyPath>,
}

pub fn key_path(keys: &[impl AsRef<str>]) -> KeyPath {
    keys.iter().map(|key| key.as_ref().to_owned()).collect()
}

/// The map at `path`, which is made if it is missing. `None` if a leaf is in the way.
pub fn branch<'a>(tree: &'a mut Tree, path: &[impl AsRef<str>]) -> Option<&'a mut Tree> {
    path.iter().try_fold(tree, |map, key| {
        if !map.contains_key(key.as_ref()) {
            map.insert(key.as_ref().to_owned(), Tree::new().into());
        }
        map.get_mut(key.as_ref())?.as_object_mut()
    })
}

/// Visits each member of a tree with its path, a map before what it holds.
pub fn walk(path: &mut KeyPath, members: &Tree, visit: &mut impl FnMut(&[String], &Json)) {
    for (key, value) in members {
        path.push(key.clone());
        visit(path, value);
        if let Json::Object(inner) = value {
            walk(path, inner, visit);
        }
        path.pop();
    }
}

impl Patch {
    /// Gives the leaf at `path` this value, and adds any map above it that is missing.
    ///
    /// Leaves keep the order in which they are set: after setting `a`, `b` and `c` in a map that
    /// has `a` and `c`, the new `b` stands between them.
    pub fn set(&mut self, path: &[impl AsRef<str>], value: impl Into<Json>) {
        if let Some((key, parent)) = path.split_last()
            && let Some(map) = branch(&mut self.members, parent)
        {
            map.insert(key.as_ref().to_owned(), value.into());
        }
    }

    pub fn add_in_front_of(&mut self, map: &[impl AsRef<str>]) {
        self.leading.insert(key_path(map));
    }

    /// Puts `items` in front of the list at `path`.
    pub fn prefix(&mut self, path: &[impl AsRef<str>], items: Vec<String>) {
        self.prefixes.push((key_path(path), items));
    }
}

impl Document {
    /// Makes the changes that are not there yet. Returns the empty maps that it filled.
    pub fn apply(&mut self, patch: &Patch) -> Result<EmptyMaps, Fault> {
        let mut filled = EmptyMaps::new();
        self.revise(|layout, root, splices| {
            for (path, items) in &patch.prefixes {
                if let Some([first, ..]) = root.at(path).and_then(Node::as_list) {
                    splices.push(layout.items_before(first, items));
                }
            }
            let mut adder = Adder { layout, patch, splices, filled: &mut filled };
            adder.merge(root, &mut Vec::new(), &patch.members)
        })??;
        Ok(filled)
    }
}

struct Adder<'a> {
    layout: &'a Layout<'a>,
    patch: &'a Patch,
    splices: &'a mut Vec<Splice>,
    filled: &'a mut EmptyMaps,
}

impl Adder<'_> {
    fn merge(&mut self, node: &Node, path: &mut KeyPath, wanted: &Tree) -> Result<(), Fault> {
        let map = node.as_map().ok_or_else(|| {
            Fault::new(node.range.start, format!("`{}` must be an object", path.join(".")))
        })?;
        // Of repeated keys, the last counts.
        let positions: HashMap<&str, usize> =
            map.members.iter().enumerate().map(|(at, member)| (&*member.key, at)).collect();
        let is_root = path.is_empty();
        let mut missing = Tree::new();
        let mut previous: Option<usize> = None;
        for (key, value) in wanted {
            let Some(&position) = positions.get(key.as_str()) else {
                missing.insert(key.clone(), value.clone());
                continue;
            };
            if !is_root {
                let after = previous.or(position.checked_sub(1));
                self.insert(node, map, path, after, &std::mem::take(&mut missing));
                previous = Some(position);
            }
            let present = &map.members[position].node;
            if let Json::Object(inner) = value {
                path.push(key.clone());
                self.merge(present, path, inner)?;
                path.pop();
            } else if !present.equals(value) {
                self.splices.push((present.range.clone(), self.layout.inline(value)));
            }
        }
        if previous.is_none() && !self.patch.leading.contains(path) {
            previous = map.members.len().checked_sub(1);
        }
        self.insert(node, map, path, previous, &missing);
        Ok(())
    }

    /// `after` is the position of the member that the new ones follow. Without one they go first.
    fn insert(
        &mut self,
        node: &Node,
        map: &Map,
        path: &[String],
        after: Option<usize>,
        members: &Tree,
    ) {
        if members.is_empty() {
            return;
        }
        let layout = self.layout;
        let inside = node.range.start + 1..node.range.end - 1;
        let gap = &layout.text[inside.clone()];
        if !gap.trim_ascii().is_empty() {
            let after = after.map(|position| &map.members[position]);
            return layout.extend(node, map, after, members, path.len() + 1, self.splices);
        }
        let text = if gap.contains('\n') || (!layout.one_line && path.len() < ONE_LINE_DEPTH) {
            layout.spread(members, layout.indent_at(node.range.start), path.len())
        } else {
            let inline = layout.inline(&members.clone().into());
            inline[1..inline.len() - 1].to_owned()
        };
        self.splices.push((inside, text));
        self.filled.insert(path.to_vec(), gap.to_owned());
    }
}

impl Layout<'_> {
    fn items_before(&self, first: &Node, items: &[String]) -> Splice {
        let start = first.range.start;
        let starts_its_line = self.text[..start].trim_end_matches([' ', '\t']).ends_with('\n');
        let space = if starts_its_line {
            format!("{}{}", self.eol, self.indent_at(start))
        } else {
            self.space.to_owned()
        };
        (start..start, items.iter().map(|item| format!("{},{space}", quoted(item))).collect())
    }

    /// Adds members to a map that has members or comments. The new text always follows a token
    /// directly, so removing each member with the space before it restores the bytes.
    fn extend(
        &self,
        node: &Node,
        map: &Map,
        after: Option<&Member>,
        members: &Tree,
        depth: usize,
        splices: &mut Vec<Splice>,
    ) {
        let comma = after.and_then(|member| self.comma_after(&member.node));
        let (anchor, after_line_comment) = match after {
            Some(member) => self
                .past_comments(comma.map_or(member.node.range.end, |at| at + 1), Reach::SameLine),
            None if map.members.is_empty() => {
                self.past_comments(node.range.start + 1, Reach::AnyLine)
            }
            None => self.past_comments(node.range.start + 1, Reach::SameLine),
        };
        let mut indent = self.indent_of(map).map(str::to_owned);
        if indent.is_none() && after_line_comment {
            indent = Some(format!("{}{}", self.indent_at(node.range.start), self.step));
        }
        // A line break here would stay behind, since the member that follows would need it.
        let is_last =
            after.map(|member| &member.key_range) == map.members.last().map(|last| &last.key_range);
        let rest_of_line = self.text[anchor..].trim_start_matches([' ', '\t']);
        if !is_last && !rest_of_line.starts_with(['\r', '\n']) {
            indent = None;
        }
        let lead = match &indent {
            Some(indent) => format!("{}{indent}", self.eol),
            None => self.space.to_owned(),
        };
        let written = members.iter().map(|(key, value)| {
            format!("{lead}{}", self.braced_member(key, value, indent.as_deref(), depth))
        });
        let mut text = written.collect::<Vec<_>>().join(",");
        if let (Some(last), None) = (after, comma) {
            splices.push((last.node.range.end..last.node.range.end, ",".to_owned()));
        } else if !map.members.is_empty() {
            text.push(',');
        }
        splices.push((anchor..anchor, text));
    }
}
