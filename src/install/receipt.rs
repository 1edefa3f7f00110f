//! The contents of one lock file.

use std::collections::{BTreeMap, BTreeSet};

use super::{Choices, FileRecord};
use crate::opencode::{Leaf, Purpose};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Version {
    /// Version 1, which the npm plugin opencode-mcp-triage wrote.
    NpmPlugin,
    /// Version 2.
    FirstRelease,
    #[default]
    Current,
}

/// Its paths are relative to the scope.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Receipt {
    pub version: Version,
    pub enabled: bool,
    /// A run is under way or was cut short, so the files may hold the old edits or the new.
    pub pending: bool,
    pub choices: Choices,
    pub files: BTreeMap<String, FileRecord>,
    /// The files that we wrote whole, each with the fingerprints that it may have.
    pub owned_files: BTreeMap<String, BTreeSet<String>>,
    /// The folders that were there before us, and stay even if they end up empty.
    pub kept_folders: BTreeSet<String>,
    /// The subagents that the npm plugin made, while its entries are still in the config.
    pub npm_subagents: Option<Vec<String>>,
}

impl Receipt {
    pub fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.files.values().flat_map(|record| &record.leaves)
    }

    pub fn has(&self, purpose: Purpose) -> bool {
        self.leaves().any(|leaf| leaf.purpose() == purpose)
    }

    /// A receipt that covers the files both before and after they change from `self` to `next`.
    #[must_use]
    pub fn bridge_to(&self, next: &Self) -> Self {
        let npm_subagents = self.npm_subagents.clone();
        let mut both = Self { pending: true, npm_subagents, ..next.clone() };
        for (file, old) in &self.files {
            both.files.entry(file.clone()).or_default().include(old);
        }
        for (file, old) in &self.owned_files {
            both.owned_files.entry(file.clone()).or_default().extend(old.iter().cloned());
        }
        both.kept_folders.extend(self.kept_folders.iter().cloned());
        both
    }
}
