//! Matches what older lock files list to the files as they are now.

use std::collections::BTreeMap;

use super::OlderLock;
use super::file_record::FileRecord;
use super::leaf::{Change, Label, Leaf, Purpose};
use super::recognise::Recognised;
use crate::base::maps::HashSet;
use crate::base::text::fingerprint;
use crate::document::{KeyPath, Node};
use crate::install::entries::{self, has_our_prompt, wrap_words};
use crate::install::receipt::Origin;
use crate::opencode::{Format, Scope, Source, Sources};

/// By the position of the file that each is about now.
pub type Records = BTreeMap<usize, FileRecord>;

pub fn listed(sources: &Sources, scope: &Scope, locks: &[&OlderLock]) -> Records {
    let position = |file: &str| {
        sources.position(&scope.root.join(file)).filter(|index| sources.list[*index].exists())
    };
    let mut records = Records::new();
    let mut gone = Vec::new();
    for (file, record) in locks.iter().flat_map(|lock| &lock.files) {
        match position(file) {
            Some(index) => records.entry(index).or_default().include(record),
            None => gone.push(record),
        }
    }
    for record in gone {
        let mut unlisted =
            sources.files_of(scope).filter(|(index, _)| !records.contains_key(index));
        if let Some((index, _)) = unlisted.find(|(_, source)| is_renamed(source, record)) {
            records.insert(index, record.clone());
        }
    }
    records
}

/// Whether a file is the one that `record` was about, under a new name.
fn is_renamed(source: &Source, record: &FileRecord) -> bool {
    let Some(root) = source.outline() else { return false };
    let mut intact = record.leaves.iter().filter(|leaf| leaf.is_intact(root));
    match &record.original {
        // The disables of version 2 prove nothing, since users write the very same ones.
        Some(original) => {
            let undone = record.undo(source, |_| false);
            intact.next().is_some()
                && undone.is_ok_and(|undone| {
                    undone.text().is_some_and(|text| fingerprint(text) == *original)
                })
        }
        None if source.format == Format::Json => {
            intact.any(|leaf| leaf.purpose() == Purpose::Router && leaf.keys() != ["type"])
        }
        None => record.origin == Origin::Bare && intact.count() == record.leaves.len(),
    }
}

/// Adds what was recognised to the records, and gives the files that had unlisted entries.
pub fn add_recognised(
    sources: &Sources,
    records: &mut Records,
    found: &mut Recognised,
) -> HashSet<usize> {
    let mut by_source: BTreeMap<usize, Vec<Leaf>> = BTreeMap::new();
    found
        .leaves
        .drain(..)
        .for_each(|(source, leaf)| by_source.entry(source).or_default().push(leaf));
    let mut unlisted = HashSet::default();
    for (source, leaves) in by_source {
        let record = records.entry(source).or_default();
        let listed: HashSet<&Label> = record.leaves.iter().map(|leaf| &*leaf.label).collect();
        let listed: HashSet<&KeyPath> = (listed.iter())
            .filter(|label| label.intent.purpose.writes_whole_entry())
            .map(|label| &label.entry)
            .collect();
        // Nothing says which of the maps around these we made, so each goes if it ends up empty.
        let maps: HashSet<&[String]> =
            (leaves.iter().filter(|leaf| !listed.contains(&leaf.label.entry)))
                .flat_map(|leaf| (1..leaf.path.len()).map(|depth| &leaf.path[..depth]))
                .collect();
        if !maps.is_empty() {
            unlisted.insert(source);
        }
        // A server's entry is ours only if our switch is all that it holds.
        let is_users_server = |map: &[String]| {
            let entry = sources.list[source].outline().and_then(|root| root.at(map)?.as_map());
            let switch =
                |leaf: &Leaf| leaf.intent().agent.is_none() && !leaf.purpose().writes_whole_entry();
            leaves.iter().any(|leaf| leaf.label.entry == map && switch(leaf))
                && entry.is_some_and(|entry| entry.members.len() > 1)
        };
        let was_there = |map: &[String]| record.gaps.contains_key(map) || is_users_server(map);
        let maps: Vec<KeyPath> =
            maps.into_iter().filter(|map| !was_there(map)).map(<[_]>::to_vec).collect();
        record.created.extend(maps);
        let untouched = found.untouched.iter().filter(|(file, _)| *file == source);
        let untouched: HashSet<&KeyPath> = untouched.map(|(_, entry)| entry).collect();
        record.leaves.retain(|leaf| !untouched.contains(&leaf.label.entry));
        record.add_leaves(leaves);
    }
    unlisted
}

/// Finds the wrappers whose servers were renamed, or moved to another of the scope's files.
pub fn follow_wrappers(sources: &Sources, scope: &Scope, records: &mut Records) {
    let mut lost: Vec<Leaf> = Vec::new();
    for (index, record) in records.iter() {
        let root = sources.list[*index].outline();
        let wrappers = record.leaves.iter().filter(|leaf| matches!(leaf.change, Change::Prefix(_)));
        lost.extend(
            wrappers.filter(|leaf| !root.is_some_and(|root| leaf.is_intact(root))).cloned(),
        );
    }
    for (index, source) in sources.files_of(scope) {
        for (_, entry_path, entry) in source.outline().into_iter().flat_map(entries::servers_in) {
            let Some(change) = wrap_words(entry).map(Change::Prefix) else { continue };
            let is_listed = records.get(&index).is_some_and(|record| {
                let mut leaves = record.leaves.iter();
                leaves.any(|leaf| leaf.label.entry == entry_path && leaf.change == change)
            });
            if !is_listed && let Some(at) = lost.iter().position(|leaf| leaf.change == change) {
                let label = Label::new(lost.remove(at).intent().clone(), entry_path);
                let moved = Leaf::new(&label, &["command"], change);
                records.entry(index).or_default().leaves.push(moved);
            }
        }
    }
}

/// Drops the leaves of each subagent that is gone, or is in the new shape already. An agent that
/// keeps nothing of ours but the mode is the user's own, under the same name.
pub fn drop_absent_subagents(root: &Node, record: &mut FileRecord) {
    let is_in_subagent =
        |leaf: &Leaf| leaf.purpose().writes_whole_entry() && leaf.intent().agent.is_some();
    let mut present: HashSet<KeyPath> = HashSet::default();
    for leaf in record.leaves.iter().filter(|leaf| is_in_subagent(leaf)) {
        let entry = &leaf.label.entry;
        if !present.contains(entry)
            && leaf.keys() != ["mode"]
            && leaf.is_intact(root)
            && !root.at(entry).is_some_and(has_our_prompt)
        {
            present.insert(entry.clone());
        }
    }
    record.leaves.retain(|leaf| !is_in_subagent(leaf) || present.contains(&leaf.label.entry));
}
