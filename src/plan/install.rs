//! One scope's install as it stands: its lock files, and our entries in its files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::npm_takeover::{self, NpmPlugin};
use super::{Part, rewrite};
use crate::base::error::{Error, Result};
use crate::base::maps::{HashSet, IndexSet};
use crate::base::text::fingerprint;
use crate::document::{KeyPath, Node};
use crate::install::{FileRecord, Origin, Receipt, Version};
use crate::opencode::{
    Doubt, Format, Label, Leaf, Purpose, Recognised, Recorded, Scope, Source, Sources, spelling,
};

/// How many entries a message names before it gives only their number.
const MOST_NAMED: usize = 200;

pub struct Lock {
    pub path: PathBuf,
    /// `None` if there is no such file. The receipt is then empty.
    pub text: Option<String>,
    pub receipt: Receipt,
}

pub struct Locks {
    pub shared: Lock,
    pub personal: Lock,
}

impl Locks {
    pub fn of(&self, part: Part) -> &Lock {
        match part {
            Part::Shared => &self.shared,
            Part::Personal => &self.personal,
        }
    }

    /// The receipts of those that exist, the personal one last.
    pub fn receipts(&self) -> impl DoubleEndedIterator<Item = &Receipt> {
        let existing =
            [&self.shared, &self.personal].into_iter().filter(|lock| lock.text.is_some());
        existing.map(|lock| &lock.receipt)
    }

    pub fn exist(&self) -> bool {
        self.receipts().next().is_some()
    }

    pub fn are_enabled(&self) -> bool {
        self.receipts().any(|receipt| receipt.enabled)
    }
}

pub struct Install {
    pub scope: Scope,
    pub locks: Locks,
    pub files: Vec<InstalledFile>,
    pub npm_plugin: NpmPlugin,
    /// The sources without the npm plugin's set-up, if a change here takes that out.
    pub taken_over: Option<Sources>,
    doubts: Vec<Doubt>,
}

/// A file that holds entries of ours, or did.
pub struct InstalledFile {
    pub source: usize,
    /// The file, less the npm plugin's entries.
    pub now: Source,
    /// What the lock files list, and what was recognised besides.
    pub record: FileRecord,
    /// Some of our entries in it are in no lock file.
    pub has_unlisted: bool,
    /// The file with our leaves undone. What the user added to our entries is still there.
    pub undone: Source,
    /// Our whole entries that the user has changed.
    pub edited: Vec<Arc<Label>>,
    /// Our subagents that the lock files list, and that are gone.
    pub missing: Vec<Arc<Label>>,
}

impl Install {
    /// It needs no more than the scope's own files, and those need not make a valid config.
    pub fn read(
        disk: &Sources,
        scope: Scope,
        mut locks: Locks,
        npm_plugin: NpmPlugin,
    ) -> Result<Self> {
        let mut sources = disk.clone();
        npm_takeover::take_over(&mut sources, &scope, &mut locks.shared.receipt)?;
        let takes_over = locks.shared.receipt.npm_subagents.is_some()
            || (!locks.exist() && npm_plugin.is_loaded());
        if takes_over {
            npm_plugin.unload(&mut sources, &scope)?;
        }
        let mut records = listed_records(&sources, disk, &scope, &locks, &npm_plugin);
        let recorded = Recorded {
            leaves: records.iter().map(|(source, record)| (*source, &record.leaves[..])).collect(),
            lookalikes: (records.iter())
                .flat_map(|(source, record)| {
                    record.lookalikes.iter().map(|path| (*source, &path[..]))
                })
                .collect(),
            is_marked: locks.receipts().any(|receipt| receipt.version == Version::Current),
            has_lock: locks.exist(),
        };
        let mut found = spelling::recognise(&sources, &scope, &recorded);
        let unlisted = merge_recognised(&sources, &mut records, &mut found);
        for (index, source) in sources.files_of(&scope) {
            if source.text() != disk.list[index].text() {
                records.entry(index).or_default();
            }
        }
        let files = records.into_iter().map(|(source, record)| {
            InstalledFile::of(source, &sources.list[source], record, unlisted.contains(&source))
        });
        Ok(Self {
            files: files.collect::<Result<_>>()?,
            scope,
            locks,
            npm_plugin,
            taken_over: takes_over.then_some(sources),
            doubts: found.doubts,
        })
    }

    /// Whether there is any sign that triage was enabled here.
    pub fn exists(&self) -> bool {
        self.locks.exist() || self.leaves().next().is_some()
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.files.iter().flat_map(|file| &file.record.leaves)
    }

    /// Each subagent, with its server as tool names spell it.
    pub fn subagents(&self) -> IndexSet<(&str, &str)> {
        self.files.iter().flat_map(InstalledFile::subagents).collect()
    }

    /// The subagents to which the user has added rules.
    pub fn restricted_subagents(&self) -> impl Iterator<Item = &String> + Clone {
        self.files.iter().flat_map(|file| {
            let with_rules =
                file.edited.iter().filter(|label| spelling::has_rules(&file.undone, &label.entry));
            with_rules.filter_map(|label| label.intent.agent.as_ref())
        })
    }

    /// The exact names of a server's tools, if a lock file has them.
    pub fn recorded_tools(&self, server: &str) -> Option<Vec<String>> {
        let mut lists =
            self.locks.receipts().rev().map(|receipt| receipt.choices.server(server).tools);
        lists.find(|tools| !tools.is_empty())
    }

    /// Whether it is a global install that still has the spellings of release 0.1.
    pub fn is_older_global(&self) -> bool {
        let receipt = &self.locks.shared.receipt;
        self.scope.global && receipt.enabled && receipt.version == Version::FirstRelease
    }

    /// Whether a change here takes out the set-up of the npm plugin.
    pub fn takes_over(&self) -> bool {
        self.taken_over.is_some()
    }

    pub fn has_doubts(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// Refuses to go on past entries that may be ours and may be the user's.
    pub fn check_doubts(&self, sources: &Sources, is_enabling: bool) -> Result<()> {
        let doubts = self.doubts.iter().filter(|doubt| doubt.stops_enable || !is_enabling);
        let line = |Doubt { source, path, .. }: &Doubt| {
            let source = &sources.list[*source];
            let node = source.outline().and_then(|root| root.at(path));
            let file = self.scope.relative(&source.path).unwrap_or_default();
            let line = source.line_at(node.map_or(0, |node| node.range.start));
            format!("\n  {file}:{line}: {}", path.join("."))
        };
        let count = doubts.clone().count();
        let mut lines: IndexSet<String> = doubts.take(MOST_NAMED).map(line).collect();
        lines.extend((count > MOST_NAMED).then(|| format!("\n  and {} more", count - MOST_NAMED)));
        if lines.is_empty() {
            return Ok(());
        }
        let lines: String = lines.into_iter().collect();
        let message = format!(
            "these entries look like those of mcp-triage, but no lock file lists them:{lines}"
        );
        Err(Error::new(message).hint(
            "nothing was changed; restore the lock file that goes with them, or take them out by hand. \
             To keep a deny of your own, write it as \"SERVER_*\": \"deny\" under `permission`",
        ))
    }
}

/// The records of both lock files, by the position of the file that each is about now.
fn listed_records(
    sources: &Sources,
    disk: &Sources,
    scope: &Scope,
    locks: &Locks,
    npm_plugin: &NpmPlugin,
) -> BTreeMap<usize, FileRecord> {
    let position = |file: &str| {
        sources.position(&scope.root.join(file)).filter(|index| sources.list[*index].exists())
    };
    let listed = locks.receipts().flat_map(|receipt| &receipt.files);
    let (present, gone): (Vec<_>, Vec<_>) = listed.partition(|(file, _)| position(file).is_some());
    let mut records: BTreeMap<usize, FileRecord> = BTreeMap::new();
    for (file, record) in present {
        // A takeover that was cut short lists entries that the plugin's own resemble.
        let is_written =
            |index: &usize| !npm_plugin.has_entries(disk, *index, &locks.shared.receipt);
        if let Some(index) = position(file).filter(is_written) {
            records.entry(index).or_default().include(record);
        }
    }
    for (_, record) in gone {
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
            let undone = rewrite::undo(source, record, |_| false);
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
fn merge_recognised(
    sources: &Sources,
    records: &mut BTreeMap<usize, FileRecord>,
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
        unlisted.extend((!maps.is_empty()).then_some(source));
        // A server's entry is ours only if our switch is all that it holds.
        let is_users_server = |map: &[String]| {
            let entry = sources.list[source].outline().and_then(|root| root.at(map)?.as_map());
            let switch =
                |leaf: &Leaf| leaf.intent().agent.is_none() && !leaf.purpose().writes_whole_entry();
            leaves.iter().any(|leaf| leaf.label.entry == map && switch(leaf))
                && entry.is_some_and(|own| own.members.len() > 1)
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
    for (source, path) in found.lookalikes.drain(..) {
        records.entry(source).or_default().lookalikes.insert(path);
    }
    unlisted
}

impl InstalledFile {
    fn of(source: usize, now: &Source, mut record: FileRecord, has_unlisted: bool) -> Result<Self> {
        let missing = match now.try_outline()? {
            Some(root) => {
                rewrite::check_shapes(now, root, &record)?;
                drop_missing_subagents(root, &mut record)
            }
            None => Vec::new(),
        };
        let mut undone = rewrite::undo(now, &record, |_| false)?;
        if has_unlisted && undone.text().is_some_and(|text| **text == *rewrite::NEW_CONFIG) {
            (record.origin, undone) = (Origin::Created, now.with_text(None));
        }
        let mut left = record.whole_entries();
        left.retain(|entry| undone.outline().is_some_and(|root| root.at(entry).is_some()));
        let mut labels: Vec<&Arc<Label>> = record.leaves.iter().map(|leaf| &leaf.label).collect();
        labels.retain(|label| left.contains(&label.entry[..]));
        labels.sort_by_key(|label| (&label.entry, label.intent.purpose));
        labels.dedup_by_key(|label| &label.entry);
        let edited = labels.into_iter().cloned().collect();
        Ok(Self { source, now: now.clone(), record, has_unlisted, undone, edited, missing })
    }

    pub fn subagents(&self) -> IndexSet<(&str, &str)> {
        let own = self.record.leaves.iter().filter(|leaf| leaf.purpose() == Purpose::Subagent);
        own.filter_map(|leaf| Some((leaf.intent().agent.as_deref()?, &*leaf.intent().subject)))
            .collect()
    }

    /// Our leaves to which the user has given another value.
    pub fn changed_leaves(&self) -> Vec<&Leaf> {
        let Some(root) = self.now.outline() else { return Vec::new() };
        let is_changed = |leaf: &&Leaf| {
            !leaf.purpose().writes_whole_entry()
                && leaf.is_present(root)
                && !leaf.is_intact(root)
                && !self
                    .record
                    .leaves
                    .iter()
                    .any(|twin| twin.path == leaf.path && twin.is_intact(root))
        };
        self.record.leaves.iter().filter(is_changed).collect()
    }
}

/// An agent that keeps nothing of ours but the mode is the user's own, under the same name.
fn drop_missing_subagents(root: &Node, record: &mut FileRecord) -> Vec<Arc<Label>> {
    let is_subagents =
        |leaf: &Leaf| leaf.purpose().writes_whole_entry() && leaf.intent().agent.is_some();
    let mut present: HashSet<KeyPath> = HashSet::default();
    for leaf in record.leaves.iter().filter(|leaf| is_subagents(leaf)) {
        if !present.contains(&leaf.label.entry)
            && leaf.is_intact(root)
            && spelling::optional_setting(leaf).as_deref() != Some("mode")
        {
            present.insert(leaf.label.entry.clone());
        }
    }
    let gone = record
        .leaves
        .extract_if(.., |leaf| is_subagents(leaf) && !present.contains(&leaf.label.entry));
    let labels = gone.filter(|leaf| leaf.purpose() == Purpose::Subagent).map(|leaf| leaf.label);
    labels.collect::<IndexSet<_>>().into_iter().collect()
}
