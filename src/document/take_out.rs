//! Takes members out of a JSONC text: the inverse of [`Document::apply`].

use std::ops::Range;

use super::layout::{Layout, Splice};
use super::{Document, EmptyMaps, Fault, KeyPath, Node};
use crate::base::maps::{HashMap, HashSet};

impl Document {
    /// Takes out the members at `paths`. A map that this empties goes too, unless it has a comment
    /// or is among `empty_maps`, which get their white space back.
    pub fn take_out(&mut self, paths: &[&KeyPath], empty_maps: &EmptyMaps) -> Result<(), Fault> {
        let doomed = Doomed::of(paths);
        self.revise(|layout, root, splices| {
            Remover { layout, doomed: &doomed, empty_maps }.clear(root, &mut Vec::new(), splices);
        })
    }

    /// The text with spaces in place of the members at `paths`, and of the list items in `items`.
    /// All else keeps its offset and its line. `root` is the document's outline.
    pub fn blanked(&self, root: &Node, paths: &[&KeyPath], items: &[&Node]) -> String {
        let layout = Layout::of(&self.text, root);
        let mut spans: Vec<(usize, &Node)> =
            items.iter().map(|item| (item.range.start, *item)).collect();
        Doomed::of(paths).find(root, &mut Vec::new(), &mut spans);
        let mut bytes = self.text.as_bytes().to_vec();
        let mut blank = |range: Range<usize>| {
            bytes[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        };
        for (start, node) in spans {
            blank(start..node.range.end);
            if let Some(comma) = layout.comma_after(node) {
                blank(comma..comma + 1);
            }
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

struct Doomed<'a> {
    members: HashSet<&'a [String]>,
    /// The maps that hold one of those, at any depth.
    maps: HashSet<&'a [String]>,
}

impl<'a> Doomed<'a> {
    fn of(paths: &[&'a KeyPath]) -> Self {
        Self {
            members: paths.iter().map(|path| &path[..]).collect(),
            maps: paths.iter().flat_map(|path| (1..path.len()).map(|end| &path[..end])).collect(),
        }
    }

    /// Collects each doomed member's value, with the offset of its key.
    fn find<'n>(&self, node: &'n Node, path: &mut KeyPath, found: &mut Vec<(usize, &'n Node)>) {
        for member in node.as_map().iter().flat_map(|map| &map.members) {
            path.push(member.key.clone());
            if self.members.contains(&path[..]) {
                found.push((member.key_range.start, &member.node));
            } else if self.maps.contains(&path[..]) {
                self.find(&member.node, path, found);
            }
            path.pop();
        }
    }
}

struct Remover<'a> {
    layout: &'a Layout<'a>,
    doomed: &'a Doomed<'a>,
    empty_maps: &'a EmptyMaps,
}

impl Remover<'_> {
    /// Returns whether the map at `node` should go as a whole.
    fn clear(&self, node: &Node, path: &mut KeyPath, splices: &mut Vec<Splice>) -> bool {
        let Some(map) = node.as_map() else { return false };
        let last_of: HashMap<&str, usize> =
            map.members.iter().enumerate().map(|(at, member)| (&*member.key, at)).collect();
        let mut going = Vec::new();
        for (position, member) in map.members.iter().enumerate() {
            // An earlier member with the same key is not the one that was written or edited.
            if last_of[&*member.key] != position {
                continue;
            }
            path.push(member.key.clone());
            if self.doomed.members.contains(&path[..]) {
                going.push(position);
            } else if self.doomed.maps.contains(&path[..]) {
                let mut inner = Vec::new();
                if self.clear(&member.node, path, &mut inner) && self.layout.is_plain(member) {
                    going.push(position);
                } else {
                    splices.append(&mut inner);
                }
            }
            path.pop();
        }
        let is_emptied = !going.is_empty()
            && going.len() == map.members.len()
            && self.layout.has_plain_gaps(node);
        if let Some(gap) = self.empty_maps.get(path).filter(|_| is_emptied) {
            splices.push((node.range.start + 1..node.range.end - 1, gap.clone()));
            return false;
        }
        self.layout.removal(map, &going, splices);
        is_emptied
    }
}
