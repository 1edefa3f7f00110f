//! Reads what releases with lock versions 2 and 3 wrote, and takes it out.
//!
//! Those releases denied each server to each agent. [`upgrade`] undoes that in memory and puts
//! their subagents in today's shape, so that no code outside this folder sees the older one.

mod file_record;
mod first_release;
mod leaf;
mod recognise;
mod records;
mod scope_file;
mod signs;
mod upgrade;
pub mod v2;
pub mod v3;

use std::collections::{BTreeMap, BTreeSet};

use file_record::FileRecord;
use leaf::{Change, Leaf, Purpose};
pub use upgrade::{Upgrade, upgrade};

use super::flaw::Flaw;
use crate::opencode::Scope;

/// What an older lock file says beyond the user's choices.
#[derive(Clone)]
pub struct OlderLock {
    pub version: u64,
    pub is_pending: bool,
    files: BTreeMap<String, FileRecord>,
    /// By subagent, the settings that the user took out of it, such as `tools.bash`.
    omitted: BTreeMap<String, BTreeSet<String>>,
    /// The npm plugin's subagents, if a takeover was cut short.
    pub npm_subagents: Option<Vec<String>>,
}

impl OlderLock {
    pub fn listed_files(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    /// Whether it left servers switched off, for the proxy of `serve` to run.
    pub fn switches_servers_off(&self) -> bool {
        let mut leaves = self.files.values().flat_map(|record| &record.leaves);
        leaves.any(|leaf| leaf.purpose() == Purpose::SwitchOff)
    }

    /// A lock file can arrive with a cloned repository. So it must not reach outside its scope,
    /// and its text must not be able to get into a config.
    pub fn check_trust(&self, scope: &Scope) -> Result<(), Flaw> {
        for (file, record) in &self.files {
            if !scope.owns(&scope.root.join(file)) {
                return Err(Flaw::foreign(file));
            }
            let is_blank = |gap: &String| gap.trim_ascii().is_empty();
            if !record.leaves.iter().all(is_one_of_ours) || !record.gaps.values().all(is_blank) {
                return Err(Flaw::never_made(file));
            }
        }
        Ok(())
    }
}

fn is_one_of_ours(leaf: &Leaf) -> bool {
    if leaf.keys().is_empty()
        || (leaf.label.entry.is_empty() && leaf.purpose().writes_whole_entry())
    {
        return false;
    }
    match &leaf.change {
        Change::Add(_) | Change::AddProse(_) => true,
        Change::Append(_) => leaf.keys().len() == 2,
        Change::Replace { was, .. } => {
            let was = was.trim_start_matches([' ', '\t']);
            let word = was.trim_matches(['"', '\'']);
            was.len() <= word.len() + 2
                && matches!(word, "true" | "false" | "allow" | "ask" | "deny")
        }
        Change::Prefix(items) => items.get(1).is_some_and(|word| word == "wrap"),
    }
}
