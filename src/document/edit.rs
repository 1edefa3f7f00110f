//! Edits as data, and how they are made.

use serde_json::Value as Json;

use super::layout::{Layout, Splice};
use super::render::{ONE_LINE_DEPTH, quoted};
use super::{Document, Fault, Map, Node};
use crate::base::maps::{HashSet, IndexMap};

/// Nested members. Each map in it is a container; anything else is a leaf.
pub type Tree = serde_json::Map<String, Json>;

/// The keys that lead from the root of a document to a value.
pub type KeyPath = Vec<String>;

/// One change, with what it takes to undo it.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub at: Vec<String>,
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

/// What a document should gain.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    additions: Tree,
    replacements: Vec<(Vec<String>, Json)>,
    prefixes: Vec<(Vec<String>, Vec<String>)>,
    appendices: IndexMap<KeyPath, Vec<Json>>,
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
    /// Adds a leaf, and any map above it that is missing. A key that exists is left alone.
    pub fn add(&mut self, parent: &[impl AsRef<str>], key: &str, value: impl Into<Json>) {
        if let Some(map) = branch(&mut self.additions, parent) {
            map.insert(key.to_owned(), value.into());
        }
    }

    pub fn add_in_front_of(&mut self, path: &[impl AsRef<str>]) {
        self.leading.insert(key_path(path));
    }

    pub fn replace(&mut self, path: &[impl AsRef<str>], now: Json) {
        let replacement = (key_path(path), now);
        if !self.replacements.contains(&replacement) {
            self.replacements.push(replacement);
        }
    }

    /// Adds an item to a list, which is made if it is missing.
    pub fn append(&mut self, path: &[String], item: Json) {
        if let Some((key, parent)) = path.split_last() {
            self.add(parent, key, Vec::<Json>::new());
        }
        self.appendices.entry(path.to_vec()).or_default().push(item);
    }

    pub fn prefix(&mut self, path: &[impl AsRef<str>], items: Vec<String>) {
        self.prefixes.push((key_path(path), items));
    }
}

impl Document {
    /// Makes the changes, and returns those that were not there yet.
    pub fn apply(&mut self, patch: &Patch) -> Result<Vec<Edit>, Fault> {
        let mut edits = Vec::new();
        if !patch.replacements.is_empty() || !patch.prefixes.is_empty() {
            self.revise(|layout, root, splices| rewrite(layout, root, patch, splices, &mut edits))?;
        }
        self.revise(|layout, root, splices| {
            let mut adder = Adder { layout, patch, splices, edits: &mut edits };
            adder.merge(root, &mut Vec::new(), &patch.additions)
        })??;
        if !patch.appendices.is_empty() {
            self.revise(|layout, root, splices| {
                for (at, items) in &patch.appendices {
                    if root.at(at).is_some_and(|list| layout.append(list, items, splices)) {
                        edits.push(Edit {
                            at: at.clone(),
                            change: Change::Append { items: items.clone() },
                        });
                    }
                }
            })?;
        }
        Ok(edits)
    }
}

fn rewrite(
    layout: &Layout,
    root: &Node,
    patch: &Patch,
    splices: &mut Vec<Splice>,
    edits: &mut Vec<Edit>,
) {
    for (at, now) in &patch.replacements {
        let Some(node) = root.at(at) else { continue };
        let (range, text) = match now.as_object().filter(|_| layout.is_yaml && at.len() == 1) {
            Some(members) => {
                let after_colon =
                    layout.text[..node.range.start].trim_end_matches([' ', '\t']).len();
                (after_colon..node.range.end, layout.indented_members(members, layout.step))
            }
            None => (node.range.clone(), layout.inline(now)),
        };
        let was = layout.text[range.clone()].to_owned();
        // Only a bare word is safe to keep in a receipt: longer text could be a secret.
        if was.trim_ascii().trim_matches(['"', '\'']).bytes().all(|byte| byte.is_ascii_lowercase())
        {
            splices.push((range, text));
            edits.push(Edit { at: at.clone(), change: Change::Replace { was, now: now.clone() } });
        }
    }
    for (at, items) in &patch.prefixes {
        let Some([first, ..]) = root.at(at).and_then(Node::as_list) else { continue };
        let start = first.range.start;
        let indent = layout.indent_at(start);
        let own_line = layout.text[..start].trim_end_matches([' ', '\t']).ends_with('\n');
        let space =
            if own_line { format!("{}{indent}", layout.eol) } else { layout.space.to_owned() };
        splices.push((
            start..start,
            items.iter().map(|item| format!("{},{space}", quoted(item))).collect(),
        ));
        edits.push(Edit { at: at.clone(), change: Change::Prefix { items: items.clone() } });
    }
}

struct Adder<'a> {
    layout: &'a Layout<'a>,
    patch: &'a Patch,
    splices: &'a mut Vec<Splice>,
    edits: &'a mut Vec<Edit>,
}

impl Adder<'_> {
    fn merge(&mut self, node: &Node, path: &mut Vec<String>, wanted: &Tree) -> Result<(), Fault> {
        let map = node.as_map().ok_or_else(|| {
            Fault::new(node.range.start, format!("`{}` must be an object", path.join(".")))
        })?;
        let present = map.entries();
        let mut missing = Tree::new();
        for (key, value) in wanted {
            match (present.get(key.as_str()), value) {
                (None, _) => drop(missing.insert(key.clone(), value.clone())),
                (Some(child), Json::Object(inner)) => {
                    path.push(key.clone());
                    self.merge(child, path, inner)?;
                    path.pop();
                }
                (Some(_), _) => {}
            }
        }
        if !missing.is_empty() {
            let gap = self.insert(node, map, path, &missing);
            self.edits
                .push(Edit { at: path.clone(), change: Change::Add { members: missing, gap } });
        }
        Ok(())
    }

    /// Returns the white space that an empty map held.
    fn insert(
        &mut self,
        node: &Node,
        map: &Map,
        path: &[String],
        members: &Tree,
    ) -> Option<String> {
        let layout = self.layout;
        if map.indented {
            let end = if path.is_empty() {
                node.range.end
            } else {
                layout.past_comments(node.range.end, true).0
            };
            let lines = layout.indented_members(members, layout.indent_of(map).unwrap_or_default());
            self.splices.push((end..end, lines));
            return None;
        }
        let inside = node.range.start + 1..node.range.end - 1;
        let gap = &layout.text[inside.clone()];
        if !gap.trim_ascii().is_empty() {
            let write = |indent: Option<&str>| {
                let member = |(key, value): (&String, _)| {
                    layout.braced_member(key, value, indent, path.len() + 1)
                };
                members.iter().map(member).collect()
            };
            layout.extend(node, map, self.patch.leading.contains(path), write, self.splices);
            return None;
        }
        let filled = if gap.contains('\n') || (!layout.one_line && self.has_room(path)) {
            layout.spread(members, layout.indent_at(node.range.start), path.len())
        } else {
            let inline = layout.inline(&members.clone().into());
            inline[1..inline.len() - 1].to_owned()
        };
        self.splices.push((inside, filled));
        Some(gap.to_owned())
    }

    /// Whether an empty map at `path` may open up over several lines. In YAML it may not.
    fn has_room(&self, path: &[String]) -> bool {
        path.len() < ONE_LINE_DEPTH && !self.layout.is_yaml
    }
}

impl Layout<'_> {
    /// Adds to a braced map or list what `write` gives for an indentation. The new text always
    /// follows a token directly, so removing each member with the space before it restores the bytes.
    pub(super) fn extend(
        &self,
        node: &Node,
        map: &Map,
        in_front: bool,
        write: impl FnOnce(Option<&str>) -> Vec<String>,
        splices: &mut Vec<Splice>,
    ) {
        let last = map.members.last().filter(|_| !in_front);
        let comma = last.and_then(|last| self.comma_after(&last.node));
        let (anchor, after_line_comment) = match last {
            Some(last) => self.past_comments(comma.map_or(last.node.range.end, |at| at + 1), true),
            None => self.past_comments(node.range.start + 1, !map.members.is_empty()),
        };
        let deeper = || format!("{}{}", self.indent_at(node.range.start), self.step);
        let indent =
            self.indent_of(map).map(str::to_owned).or_else(|| after_line_comment.then(deeper));
        let lead =
            indent.as_ref().map_or(self.space.to_owned(), |indent| format!("{}{indent}", self.eol));
        let written = write(indent.as_deref()).into_iter().map(|member| format!("{lead}{member}"));
        let mut text = written.collect::<Vec<_>>().join(",");
        match last {
            Some(last) if comma.is_none() => {
                splices.push((last.node.range.end..last.node.range.end, ",".to_owned()));
            }
            _ if !map.members.is_empty() => text.push(','),
            _ if self.text[anchor..].starts_with(']') && indent.is_none() => {
                text = text.trim_start().to_owned();
            }
            _ => {}
        }
        splices.push((anchor..anchor, text));
    }
}
