//! What an older release wrote into one file, and the edits that take it out again.

use std::collections::{BTreeMap, BTreeSet};

use super::leaf::{Change, Leaf, Purpose};
use crate::base::error::Result;
use crate::base::maps::{HashMap, HashSet};
use crate::document::{self, Edit, KeyPath, Node, Tree, branch};
use crate::install::edit::without_scaffold;
use crate::install::receipt::Origin;
use crate::opencode::Source;

#[derive(Clone, Debug, Default)]
pub struct FileRecord {
    pub origin: Origin,
    pub leaves: Vec<Leaf>,
    /// The maps and lists that we made to hold them. Each goes when it is empty again.
    pub created: BTreeSet<KeyPath>,
    /// The white space between the braces of maps that were empty.
    pub gaps: BTreeMap<KeyPath, String>,
    /// Entries of the user's that are spelled like ours.
    pub lookalikes: BTreeSet<KeyPath>,
    /// The fingerprint by which version 2 knows a Markdown agent after a rename.
    pub original: Option<String>,
}

impl FileRecord {
    /// Adds what `other` has and this lacks.
    pub fn include(&mut self, other: &Self) {
        self.add_leaves(other.leaves.iter().cloned());
        self.created.extend(other.created.iter().cloned());
        self.lookalikes.extend(other.lookalikes.iter().cloned());
        for (path, gap) in &other.gaps {
            self.gaps.entry(path.clone()).or_insert_with(|| gap.clone());
        }
        if self.origin == Origin::Existing {
            self.origin = other.origin;
        }
    }

    pub fn add_leaves(&mut self, leaves: impl IntoIterator<Item = Leaf>) {
        let mut known: HashMap<&[String], Vec<&Change>> = HashMap::default();
        self.leaves.iter().for_each(|leaf| known.entry(&leaf.path).or_default().push(&leaf.change));
        let is_new = |leaf: &Leaf| {
            !known.get(&leaf.path[..]).is_some_and(|same| same.contains(&&leaf.change))
        };
        let new: Vec<Leaf> = leaves.into_iter().filter(is_new).collect();
        self.leaves.extend(new);
    }

    /// The entries that only make sense whole. Half of one would be an unrestricted agent, or a
    /// config that OpenCode rejects. All the maps in them are ours.
    fn whole_entries(&self) -> HashSet<&[String]> {
        let is_whole = |leaf: &&Leaf| {
            let is_switch = matches!(leaf.purpose(), Purpose::SwitchOff | Purpose::SwitchOn);
            !leaf.label.entry.is_empty()
                && (leaf.purpose().writes_whole_entry()
                    || (is_switch && self.created.contains(&leaf.label.entry)))
        };
        self.leaves.iter().filter(is_whole).map(|leaf| &leaf.label.entry[..]).collect()
    }

    /// The edits to undo, for the leaves that are still intact in `root` and are not spared.
    fn edits(&self, root: &Node, is_spared: impl Fn(&Leaf) -> bool) -> Vec<Edit> {
        let whole = self.whole_entries();
        // How many keys lead to the innermost map above `path` that was there before us.
        let depth_of = |path: &[String], entry: &[String]| {
            let mut depth = if whole.contains(entry) { entry.len() - 1 } else { path.len() - 1 };
            while depth > 0 && self.created.contains(&path[..depth]) {
                depth -= 1;
            }
            depth
        };
        let (mut added, mut edits) = (BTreeMap::<&[String], Tree>::new(), Vec::new());
        let mut appended = BTreeMap::<&[String], Vec<_>>::new();
        for map in self.created.iter().filter(|map| !map.is_empty()) {
            let (at, below) = map.split_at(depth_of(map, &[]));
            branch(added.entry(at).or_default(), below);
        }
        for leaf in self.leaves.iter().filter(|leaf| leaf.is_intact(root) && !is_spared(leaf)) {
            let change = match &leaf.change {
                Change::Replace { was, now } => {
                    document::Change::Replace { was: was.clone(), now: now.clone() }
                }
                Change::Prefix(items) => document::Change::Prefix { items: items.clone() },
                Change::Append(item) => {
                    appended
                        .entry(&leaf.path[..leaf.path.len() - 1])
                        .or_default()
                        .push(item.clone());
                    continue;
                }
                Change::Add(_) | Change::AddProse(_) => {
                    let (at, below) = leaf.path.split_at(depth_of(&leaf.path, &leaf.label.entry));
                    if let Some(((key, maps), node)) = below.split_last().zip(root.at(&leaf.path))
                        && let Some(map) = branch(added.entry(at).or_default(), maps)
                    {
                        map.insert(key.clone(), node.to_json());
                    }
                    continue;
                }
            };
            // After a crash, two leaves may fit one value.
            if !edits.iter().any(|edit: &Edit| *edit.at == *leaf.path) {
                edits.push(Edit { at: leaf.path.to_vec(), change });
            }
        }
        edits.extend(appended.into_iter().map(|(at, items)| Edit {
            at: at.to_vec(),
            change: document::Change::Append { items },
        }));
        edits.extend(added.into_iter().map(|(at, members)| Edit {
            at: at.to_vec(),
            change: document::Change::Add { members, gap: self.gaps.get(at).cloned() },
        }));
        edits
    }

    /// The file without those of the leaves that are intact and not spared.
    pub fn undo(&self, source: &Source, is_spared: impl Fn(&Leaf) -> bool) -> Result<Source> {
        let Some(root) = source.try_outline()? else { return Ok(source.clone()) };
        let mut document = source.document();
        document.undo(root, &self.edits(root, is_spared)).map_err(|fault| source.error(&fault))?;
        Ok(source.with_text(without_scaffold(document, self.origin).as_deref()))
    }
}
