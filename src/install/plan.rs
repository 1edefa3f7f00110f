//! Gathers the new texts and receipts of a run into a [`Plan`].

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::baseline;
use super::choices::Mode;
use super::diff::FileChange;
use super::edit::edit;
use super::entries::Entries;
use super::find::Found;
use super::installed::Install;
use super::lock;
use super::receipt::{ConfigRecord, Receipt};
use super::teams::{Part, Sharing};
use crate::base::error::{Error, Result};
use crate::base::fs::MAX_FILE_BYTES;
use crate::base::maps::{HashMap, HashSet, IndexSet};
use crate::base::text::listed;
use crate::opencode::{Scope, Sources};

/// One scope's files. They are enough to undo its install.
pub struct Files<'a> {
    /// As they are on disk.
    pub sources: &'a Sources,
    /// It has no lock files if the scope was never enabled.
    pub install: &'a Install,
    pub sharing: Sharing,
    /// What the files that we write whole hold now.
    pub owned_texts: HashMap<PathBuf, String>,
    /// The folders that we would create, that exist, and that hold nothing of the user's.
    pub bare_folders: BTreeSet<String>,
}

impl Files<'_> {
    /// The path of the source at this position, as the lock file spells it.
    pub(super) fn name_of(&self, source: usize) -> String {
        self.install.scope.relative(&self.sources.list[source].path).unwrap_or_default()
    }

    pub(super) fn part_of(&self, source: usize) -> Part {
        self.sharing.part_of(&self.sources.list[source])
    }

    pub(super) fn configs_of(&self, part: Part) -> impl Iterator<Item = &Found> {
        self.install.configs.iter().filter(move |config| self.part_of(config.source) == part)
    }
}

pub struct Plan {
    pub scope: Scope,
    /// In the order in which to write them.
    pub changes: Vec<FileChange>,
    /// The lock files that the run saves or removes.
    pub locks: Vec<LockChange>,
    /// The sources as they will be.
    pub sources: Sources,
    /// Whether any lock file is left afterwards.
    pub stays_installed: bool,
    /// The plugin will be there afterwards.
    pub has_plugin: bool,
    /// The folders that stay even if they end up empty.
    pub kept_folders: BTreeSet<String>,
    /// Empty folders to make.
    pub new_folders: Vec<PathBuf>,
    /// Folders to remove, if they are empty.
    pub old_folders: Vec<PathBuf>,
    /// The personal files, which git must not see.
    pub excluded: Vec<PathBuf>,
    /// The changes that this makes to git's lists of excluded files.
    pub exclude: Vec<FileChange>,
    /// The team's files, if git does not track all of them yet. They belong in one commit.
    pub to_commit: Vec<PathBuf>,
    /// git ignores the plugin, so it takes `git add -f`.
    pub is_plugin_ignored: bool,
    /// The team's configs that git tracks while it does not track their plugin.
    pub tracked_without_plugin: Vec<PathBuf>,
    pub obstacles: Vec<Obstacle>,
    /// It would be the first install, and would move no server. So it writes nothing.
    pub is_pointless: bool,
    /// A tracked file is out of date, and only a command may change it.
    pub awaits_enable: bool,
    pub notes: Vec<String>,
}

pub struct LockChange {
    pub path: PathBuf,
    pub before: Option<String>,
    /// Saved before the first change, so that a crash leaves no edit unlisted.
    pub pending: String,
    /// Saved after the last change. `None` removes the lock file.
    pub after: Option<String>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.paths().next().is_none()
    }

    pub fn drop_changes(&mut self) {
        self.changes.clear();
        self.locks.clear();
        self.exclude.clear();
        self.new_folders.clear();
        self.to_commit.clear();
    }

    /// The command that stages the team's files, without those.
    pub fn git_add(&self) -> &'static str {
        if self.is_plugin_ignored { "git add -f" } else { "git add" }
    }

    /// Every file that the run writes or removes.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let changes = self.changes.iter().chain(&self.exclude).map(|change| change.path.as_path());
        changes.chain(self.locks.iter().map(|lock| lock.path.as_path()))
    }
}

/// A run's result so far.
pub(super) struct Draft<'a> {
    pub files: &'a Files<'a>,
    sources: Sources,
    /// What each edited config now holds of ours.
    entries: BTreeMap<usize, Entries>,
    /// The receipts to save. `None` removes the lock file.
    pub shared: Option<Receipt>,
    pub personal: Option<Receipt>,
    pub leaves_shared: bool,
    /// The changes to the files that we write whole.
    pub owned_changes: Vec<FileChange>,
    pub has_plugin: bool,
    pub notes: Vec<String>,
}

impl<'a> Draft<'a> {
    /// It starts from the files without the npm plugin's set-up.
    pub fn new(files: &'a Files<'a>) -> Self {
        let mut draft = Self::unchanged(files);
        if files.install.takes_over {
            draft.sources = files.install.sources.clone();
        }
        draft
    }

    pub fn unchanged(files: &'a Files<'a>) -> Self {
        Self {
            files,
            sources: files.sources.clone(),
            entries: BTreeMap::new(),
            shared: None,
            personal: None,
            leaves_shared: false,
            owned_changes: Vec::new(),
            has_plugin: false,
            notes: Vec::new(),
        }
    }

    /// Keeps the team's lock file and its entries as they are.
    pub fn leave_shared(&mut self) {
        let lock = &self.files.install.locks.shared;
        self.shared = lock.text.as_ref().map(|_| lock.receipt.clone());
        self.leaves_shared = true;
    }

    /// Leaves a part's files with just the `wanted` entries. Gives the records of those that have some.
    pub fn edit(
        &mut self,
        part: Part,
        mut wanted: BTreeMap<usize, Entries>,
    ) -> Result<BTreeMap<String, ConfigRecord>> {
        let files = self.files;
        for (index, upgraded) in files.install.sources.list.iter().enumerate() {
            if files.part_of(index) == part && upgraded.text() != files.sources.list[index].text() {
                self.sources.set(index, upgraded);
            }
        }
        for config in files.configs_of(part) {
            wanted.entry(config.source).or_default();
            if config.is_unlisted && !files.install.takes_over {
                let lock = files.install.scope.relative(&files.install.locks.of(part).path);
                self.notes.push(format!(
                    "{} did not list the entries of mcp-triage in {}, so they were found by their spelling.",
                    lock.unwrap_or_default(),
                    files.name_of(config.source)
                ));
            }
        }
        let mut records = BTreeMap::new();
        for (index, entries) in wanted {
            let found = files.install.configs.iter().find(|config| config.source == index);
            let (file, record) = edit(&self.sources.list[index], found, &entries)?;
            self.sources.set(index, &file);
            if !entries.is_empty() {
                records.insert(files.name_of(index), record);
            }
            self.entries.insert(index, entries);
        }
        Ok(records)
    }

    /// Whether the team's part, as planned so far, would change a file that git tracks.
    pub fn changes_tracked_file(&self) -> bool {
        let Files { sources, sharing, install, .. } = self.files;
        let mut pairs = sources.list.iter().zip(&self.sources.list);
        let lock = &install.locks.shared;
        let keeps_lock =
            self.leaves_shared || self.shared.as_ref().is_some_and(|receipt| lock.holds(receipt));
        pairs.any(|(old, new)| old.text() != new.text() && sharing.is_tracked(&old.path))
            || self.owned_changes.iter().any(|change| sharing.is_tracked(&change.path))
            || (!keeps_lock && sharing.is_tracked(&lock.path))
    }

    pub fn into_plan(mut self) -> Result<Plan> {
        let Files { install, sharing, .. } = self.files;
        let personal_lock = &install.locks.personal.path;
        let kept_folders = self.keep_folders();
        if sharing.is_tracked(personal_lock) && self.personal.is_some() {
            let message =
                format!("git tracks {}, which is for personal settings", personal_lock.display());
            return Err(Error::new(message)
                .hint("take it out with `git rm --cached`, then run the command again"));
        }
        let edits = self.config_changes()?;
        let mut locks = Vec::new();
        for (part, receipt) in [(Part::Personal, &self.personal), (Part::Shared, &self.shared)] {
            let edits_files = edits.iter().any(|(source, _)| self.files.part_of(*source) == part);
            if part == Part::Personal || !self.leaves_shared {
                locks.extend(self.lock_change(part, receipt.as_ref(), edits_files));
            }
        }
        let excluded = self.excluded();
        self.note_lock_files(&excluded);
        self.note_leftovers();
        let to_commit = self.to_commit();
        let plugin = install.scope.plugin_file();
        let mut tracked_without_plugin = Vec::new();
        if to_commit.contains(&plugin) && !sharing.is_tracked(&plugin) {
            let configs = to_commit.iter().filter(|path| install.scope.owns(path));
            tracked_without_plugin.extend(configs.filter(|path| sharing.is_tracked(path)).cloned());
        }

        // Our entries must never be there without the plugin, so it comes first and goes last.
        let (mut changes, removals): (Vec<_>, Vec<_>) =
            self.owned_changes.into_iter().partition(|change| change.after.is_some());
        changes.extend(edits.into_iter().map(|(_, change)| change));
        changes.extend(removals);
        Ok(Plan {
            scope: install.scope.clone(),
            changes,
            locks,
            sources: self.sources,
            stays_installed: self.shared.is_some() || self.personal.is_some(),
            has_plugin: self.has_plugin,
            kept_folders,
            new_folders: Vec::new(),
            old_folders: Vec::new(),
            excluded,
            exclude: Vec::new(),
            to_commit,
            is_plugin_ignored: sharing.ignores_plugin,
            tracked_without_plugin,
            obstacles: Vec::new(),
            is_pointless: false,
            awaits_enable: false,
            notes: IndexSet::from_iter(self.notes).into_iter().collect(),
        })
    }

    /// Each with the position of its source.
    fn config_changes(&self) -> Result<Vec<(usize, FileChange)>> {
        let mut changes = Vec::new();
        let mut written = Vec::new();
        let pairs = self.files.sources.list.iter().zip(&self.sources.list);
        for (index, (old, new)) in pairs.enumerate() {
            if old.text() == new.text() || written.contains(&&old.real) {
                continue;
            }
            if old.is_lossy {
                return Err(old.not_utf8());
            }
            if new.text().is_some_and(|text| text.len() as u64 > MAX_FILE_BYTES) {
                let file = old.path.display();
                let limit = MAX_FILE_BYTES >> 20;
                let message =
                    format!("the edits would make {file} larger than the limit of {limit} MiB");
                return Err(Error::new(message)
                    .hint("nothing was written; move long prompts into files of their own"));
            }
            written.push(&old.real);
            changes.push((index, FileChange::between(old, new, self.entries.get(&index))));
        }
        Ok(changes)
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
                let enabled = shared.enabled;
                let kept_folders = kept.clone();
                self.personal = Some(Receipt { enabled, kept_folders, ..Receipt::default() });
            }
            (_, None) => {}
        }
        kept
    }

    fn paths_in(&self, receipt: &Receipt) -> Vec<PathBuf> {
        let names = receipt.configs.keys().chain(receipt.owned_files.keys());
        names.map(|name| self.files.install.scope.root.join(name)).collect()
    }

    fn excluded(&self) -> Vec<PathBuf> {
        let Files { install, sharing, .. } = self.files;
        let Some(receipt) = self.personal.as_ref().filter(|_| sharing.has_team()) else {
            return Vec::new();
        };
        let mut excluded = self.paths_in(receipt);
        // A config outside our folder is personal only because git ignores it already.
        excluded.retain(|path| path.starts_with(install.scope.config_folder()));
        excluded.push(install.locks.personal.path.clone());
        excluded
    }

    fn to_commit(&self) -> Vec<PathBuf> {
        let Files { install, sharing, .. } = self.files;
        let Some(receipt) = self.shared.as_ref().filter(|receipt| receipt.enabled) else {
            return Vec::new();
        };
        let mut paths = self.paths_in(receipt);
        paths.push(install.locks.shared.path.clone());
        let is_missing = |path: &PathBuf| !sharing.is_tracked(path);
        if self.leaves_shared || !sharing.has_team() || !paths.iter().any(is_missing) {
            paths.clear();
        }
        paths
    }

    /// Once our subagent has gone, an entry that only adjusted it is an agent with every tool.
    fn note_leftovers(&mut self) {
        let install = self.files.install;
        let mut gone: HashSet<&str> =
            install.subagents().map(|subagent| &*subagent.entry.name).collect();
        let is_left = |config: &&Found| !self.entries.contains_key(&config.source);
        let left = install.configs.iter().filter(is_left).map(|config| &config.ours);
        for path in self.entries.values().chain(left).flat_map(|entries| entries.values.keys()) {
            if path[0] == "agent" {
                gone.remove(&*path[1]);
            }
        }
        for file in self.sources.list.iter().filter(|_| !gone.is_empty()) {
            for (path, _) in baseline::adjustments(file, &gone) {
                self.notes.push(format!(
                    "{} in {} adjusted a subagent that has now gone. Alone it defines an agent with every tool, so delete it.",
                    path.join("."),
                    self.sources.show(file)
                ));
            }
        }
        for server in install.older.lost_switches.iter().filter(|_| !self.entries.is_empty()) {
            self.notes.push(format!(
                "An older release had switched {server} off, and that entry is no longer there. If you renamed or moved it, switch it on again."
            ));
        }
    }

    fn note_lock_files(&mut self, excluded: &[PathBuf]) {
        let Files { install, sharing, .. } = self.files;
        let lock = &install.locks.shared;
        if lock.is_older()
            && self.shared.is_some()
            && !self.leaves_shared
            && sharing.is_tracked(&lock.path)
        {
            self.notes.push(format!(
                "The lock file now has version {}. Teammates must upgrade mcp-triage to use it.",
                lock::VERSION
            ));
        }
        let configs = self.personal.iter().flat_map(|receipt| receipt.configs.keys());
        let configs = listed(configs);
        if install.locks.personal.text.is_none() && !excluded.is_empty() && !configs.is_empty() {
            self.notes.push(format!("Your personal entries are in {configs}, which git ignores."));
        }
    }

    fn lock_change(
        &self,
        part: Part,
        receipt: Option<&Receipt>,
        edits_files: bool,
    ) -> Option<LockChange> {
        let lock = self.files.install.locks.of(part);
        let is_same = receipt.is_some_and(|receipt| lock.holds(receipt));
        if (is_same && !edits_files) || (lock.text.is_none() && receipt.is_none()) {
            return None;
        }
        Some(LockChange {
            path: lock.path.clone(),
            before: lock.text.clone(),
            pending: lock.pending_text(receipt.unwrap_or(&lock.receipt)),
            after: if is_same { lock.text.clone() } else { receipt.map(lock::to_text) },
        })
    }
}

/// Why a server does not get the mode that was chosen for it.
#[derive(Clone)]
pub struct Obstacle {
    pub server: String,
    pub mode: Mode,
    pub why: String,
    /// It has no other mode either, and stays in the main prompt.
    pub stays: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    /// Our server, the slash command and the choices stay.
    Disable,
    Uninstall,
}
