//! Gathers the new texts and receipts of a run into a [`Plan`].

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::install::InstalledFile;
use super::part::Progress;
use super::rewrite::Records;
use super::{FileChange, Files, Lock, Part, Placement};
use crate::base::error::{Error, Result};
use crate::base::fs::MAX_FILE_BYTES;
use crate::base::maps::IndexSet;
use crate::base::text::listed;
use crate::install::{Receipt, Version, format};
use crate::opencode::{Config, Scope, Sources};

pub struct Plan {
    pub scope: Scope,
    /// In the order in which to write them.
    pub changes: Vec<FileChange>,
    /// The lock files that the run saves or removes.
    pub locks: Vec<LockChange>,
    /// Whether any lock file is left afterwards.
    pub stays_installed: bool,
    /// The folders that stay even if they end up empty.
    pub kept_folders: BTreeSet<String>,
    /// The personal files, which git must not see.
    pub excluded: Vec<PathBuf>,
    /// The change that this makes to git's list of excluded files.
    pub exclude: Option<FileChange>,
    /// The config that results from `enable`.
    pub after: Option<Config>,
    pub placements: Vec<Placement>,
    /// The plugin will be there afterwards.
    pub has_plugin: bool,
    /// A tracked file is out of date, and only a command may change it.
    pub awaits_enable: bool,
    pub notes: Vec<String>,
}

pub struct LockChange {
    pub path: PathBuf,
    pub before: Option<String>,
    /// Saved before the first change, so that a crash leaves no edit unlisted.
    pub bridge: String,
    /// Saved after the last change. `None` removes the lock file.
    pub after: Option<String>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.paths().next().is_none()
    }

    /// Drops every change, as it is not for this run to make.
    pub fn postpone(&mut self) {
        (self.changes, self.locks, self.exclude) = (Vec::new(), Vec::new(), None);
        self.awaits_enable = true;
    }

    pub fn moves_a_server(&self) -> bool {
        self.placements.iter().any(|own| !matches!(own.holder, super::Holder::Nobody(_)))
    }

    /// Every file that the run writes or removes.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let changes = self.changes.iter().chain(&self.exclude).map(|change| change.path.as_path());
        changes.chain(self.locks.iter().map(|lock| lock.path.as_path()))
    }
}

/// A run's result so far.
pub(super) struct Outcome<'a> {
    pub files: &'a Files<'a>,
    pub progress: Progress,
    /// The receipts to save. `None` removes the lock file.
    pub shared: Option<Receipt>,
    pub personal: Option<Receipt>,
    pub leaves_shared: bool,
    /// The changes to the files that we write whole.
    pub owned_changes: Vec<FileChange>,
    pub notes: Vec<String>,
}

impl<'a> Outcome<'a> {
    /// It starts from the files without the npm plugin's set-up.
    pub fn new(files: &'a Files<'a>) -> Self {
        Self::starting_from(files, files.install.taken_over.as_ref().unwrap_or(files.sources))
    }

    pub fn starting_from(files: &'a Files<'a>, sources: &Sources) -> Self {
        Self {
            files,
            progress: Progress { sources: sources.clone(), records: Records::default() },
            shared: None,
            personal: None,
            leaves_shared: false,
            owned_changes: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Keeps the team's lock file and its entries as they are.
    pub fn leave_shared(&mut self) {
        let Files { install, sharing, .. } = self.files;
        let own = install.files.iter().filter(|file| sharing.part_of(&file.now) == Part::Shared);
        self.progress.records.extend(own.map(|file| (file.source, file.record.clone())));
        let lock = &install.locks.shared;
        (self.shared, self.leaves_shared) =
            (lock.text.as_ref().map(|_| lock.receipt.clone()), true);
    }

    /// A receipt that lists what a part has written.
    pub fn receipt(&self, part: Part) -> Receipt {
        let Files { sources, sharing, .. } = self.files;
        let is_own = |index: usize| sharing.part_of(&sources.list[index]) == part;
        let records = self
            .progress
            .records
            .iter()
            .filter(|(index, record)| is_own(**index) && !record.is_empty());
        let named = records
            .map(|(index, record)| (self.files.name_of(&sources.list[*index]), record.clone()));
        Receipt { files: named.collect(), ..Receipt::default() }
    }

    /// When `is_removal`, disables go before the subagents that they rely on.
    pub fn into_plan(mut self, is_removal: bool) -> Result<Plan> {
        let Files { install, sharing, .. } = self.files;
        let mut changes = self.config_changes(is_removal)?;
        changes.append(&mut self.owned_changes);
        self.keep_lookalikes();
        let kept_folders = self.keep_folders();
        self.note_lock_files(&changes);

        let mut locks = Vec::new();
        for (part, receipt) in [(Part::Personal, &self.personal), (Part::Shared, &self.shared)] {
            let is_its_own = |change: &FileChange| self.part_of(&change.path) == part;
            if part == Part::Personal || !self.leaves_shared {
                locks.extend(self.lock_change(
                    part,
                    receipt.as_ref(),
                    changes.iter().any(is_its_own),
                ));
            }
        }
        let personal = &install.locks.personal.path;
        if sharing.is_tracked(personal) && self.personal.is_some() {
            return Err(Error::new(format!(
                "git tracks {}, which is for personal settings",
                personal.display()
            ))
            .hint("take it out with `git rm --cached`, then run the command again"));
        }
        Ok(Plan {
            scope: install.scope.clone(),
            changes,
            locks,
            stays_installed: self.shared.is_some() || self.personal.is_some(),
            kept_folders,
            excluded: self.excluded(),
            exclude: None,
            after: None,
            placements: Vec::new(),
            has_plugin: false,
            awaits_enable: false,
            notes: self.notes.into_iter().collect::<IndexSet<_>>().into_iter().collect(),
        })
    }

    fn part_of(&self, path: &Path) -> Part {
        let Files { sources, sharing, .. } = self.files;
        sources.position(path).map_or(Part::Shared, |index| sharing.part_of(&sources.list[index]))
    }

    fn config_changes(&self, is_removal: bool) -> Result<Vec<FileChange>> {
        let (Files { sources, install, .. }, Progress { sources: new, records }) =
            (self.files, &self.progress);
        let old_record = |index: usize| install.files.iter().find(|file| file.source == index);
        let mut order: Vec<usize> = (0..sources.list.len()).collect();
        if is_removal {
            order.sort_by_key(|index| {
                old_record(*index).is_some_and(|file| !file.subagents().is_empty())
            });
        } else {
            order.sort_by_key(|index| records.get_index_of(index).unwrap_or(usize::MAX));
        }
        let (mut changes, mut written) = (Vec::new(), Vec::new());
        for (index, old, new) in
            order.into_iter().map(|index| (index, &sources.list[index], &new.list[index]))
        {
            if old.text() == new.text() || written.contains(&&old.real) {
                continue;
            }
            if old.is_lossy {
                return Err(old.not_utf8());
            }
            if new.text().is_some_and(|text| text.len() as u64 > MAX_FILE_BYTES) {
                let limit = MAX_FILE_BYTES >> 20;
                return Err(Error::new(format!(
                    "the edits would make {} larger than the limit of {limit} MiB",
                    old.path.display()
                ))
                .hint("nothing was written; move long prompts into files of their own"));
            }
            written.push(&old.real);
            let known =
                records.get(&index).into_iter().chain(old_record(index).map(|file| &file.record));
            changes.push(FileChange::between(old, new, known.flat_map(|record| &record.leaves)));
        }
        Ok(changes)
    }

    /// Without a shared lock file, only the personal one can say which rules in the team's files
    /// are the user's, though they are spelled like ours.
    fn keep_lookalikes(&mut self) {
        let (None, Some(receipt)) = (&self.shared, &mut self.personal) else { return };
        for InstalledFile { now, record, .. } in &self.files.install.files {
            if !record.lookalikes.is_empty() && self.files.sharing.part_of(now) == Part::Shared {
                let own = receipt.files.entry(self.files.name_of(now)).or_default();
                own.lookalikes.clone_from(&record.lookalikes);
            }
        }
    }

    /// An empty folder that was there before us is one person's business, so it is noted there.
    fn keep_folders(&mut self) -> BTreeSet<String> {
        let Files { install, sharing, bare_folders, .. } = self.files;
        let mut kept = bare_folders.clone();
        if install.exists() {
            kept.retain(|folder| {
                install.locks.receipts().any(|receipt| receipt.kept_folders.contains(folder))
            });
        }
        match (&mut self.shared, &mut self.personal) {
            (_, Some(receipt)) => receipt.kept_folders.clone_from(&kept),
            (Some(receipt), None) if !sharing.has_team() => receipt.kept_folders.clone_from(&kept),
            (Some(shared), None) if !kept.is_empty() => {
                let (enabled, kept_folders) = (shared.enabled, kept.clone());
                self.personal = Some(Receipt { enabled, kept_folders, ..Receipt::default() });
            }
            (_, None) => {}
        }
        kept
    }

    fn excluded(&self) -> Vec<PathBuf> {
        let Files { install, sharing, .. } = self.files;
        let Some(receipt) = self.personal.as_ref().filter(|_| sharing.has_team()) else {
            return Vec::new();
        };
        let paths = |names: &mut dyn Iterator<Item = &String>| -> Vec<PathBuf> {
            names.map(|name| install.scope.root.join(name)).collect()
        };
        let mut excluded = paths(&mut receipt.files.keys());
        excluded.retain(|path| install.scope.folder_configs().contains(path));
        excluded.push(install.locks.personal.path.clone());
        excluded.extend(paths(&mut receipt.owned_files.keys()));
        excluded
    }

    fn note_lock_files(&mut self, changes: &[FileChange]) {
        let Files { install, sharing, .. } = self.files;
        let is_taken = |file: &&InstalledFile| {
            file.has_unlisted
                && install.locks.shared.receipt.npm_subagents.is_none()
                && (!self.leaves_shared || sharing.part_of(&file.now) == Part::Personal)
        };
        let unlisted =
            listed(install.files.iter().filter(is_taken).map(|file| self.files.name_of(&file.now)));
        if !unlisted.is_empty() {
            self.notes.push(format!("Found entries of mcp-triage in {unlisted} that no lock file listed, and took them as its own."));
        }
        let lock = &install.locks.shared;
        if lock.receipt.version == Version::FirstRelease
            && self.shared.is_some()
            && !self.leaves_shared
            && sharing.is_tracked(&lock.path)
        {
            self.notes.push(
                "The lock file now has version 3. Teammates must upgrade mcp-triage to use it."
                    .to_owned(),
            );
        }
        let is_first = install.locks.personal.text.is_none();
        if is_first
            && !self.excluded().is_empty()
            && changes.iter().any(|change| self.part_of(&change.path) == Part::Personal)
        {
            self.notes.push(
                "Your personal settings are in files under .opencode that git now ignores."
                    .to_owned(),
            );
        }
    }

    fn lock_change(
        &self,
        part: Part,
        receipt: Option<&Receipt>,
        edits_files: bool,
    ) -> Option<LockChange> {
        let Lock { path, text: before, receipt: old } = self.files.install.locks.of(part);
        if !edits_files && before.is_some() && receipt == Some(old) {
            return None;
        }
        let after = receipt.map(format::to_text);
        // git may have changed the line ends, and a formatter the layout.
        let is_same = after == *before
            || (before.is_some()
                && old.version == Version::Current
                && after == Some(format::to_text(old)));
        if is_same && (!edits_files || after.is_none()) {
            return None;
        }
        // The bridge also lists what was recognised, or was listed by the other lock file.
        let mut found = Receipt { files: Default::default(), ..old.clone() };
        for file in self
            .files
            .install
            .files
            .iter()
            .filter(|file| self.files.sharing.part_of(&file.now) == part)
        {
            found.files.insert(self.files.name_of(&file.now), file.record.clone());
        }
        let bridge = old.bridge_to(&found.bridge_to(receipt.unwrap_or(&found)));
        Some(LockChange {
            path: path.clone(),
            before: before.clone(),
            bridge: format::to_text(&bridge),
            after: if is_same { before.clone() } else { after },
        })
    }
}
