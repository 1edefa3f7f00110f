//! The lock file on disk. Every released version is read, and the newest is written.

mod layout;
mod v2;
mod v3;

use std::path::Path;

use serde::Deserialize;

use super::{Receipt, Version};
use crate::base::error::{Error, Result};
use crate::base::text::line_at;
use crate::document::BOM;
use crate::opencode::{Change, Leaf, Scope};

/// Version 2 lists each subagent's rules in full, so it may outgrow a config.
pub const MAX_LOCK_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
struct Header {
    version: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NpmPluginLock {
    auto_created: Vec<String>,
}

const NEVER_MADE: &str = "it lists an edit that mcp-triage never makes";

pub fn parse(text: &str, path: &Path, scope: &Scope) -> Result<Receipt> {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    let unreadable = |fault: serde_json::Error| {
        let cause = if fault.is_data() {
            "a field is missing or has the wrong type"
        } else {
            "it is not valid JSON"
        };
        damaged(path, fault.line().max(1), cause)
    };
    let line_of = |key: &str| text.find(&format!("\"{key}\"")).map_or(1, |at| line_at(text, at));
    let receipt = match serde_json::from_str::<Header>(text).map_err(unreadable)?.version {
        0 => return Err(damaged(path, line_of("version"), "there is no version 0")),
        1 => {
            let lock: NpmPluginLock = serde_json::from_str(text).map_err(unreadable)?;
            let npm_subagents = Some(lock.auto_created);
            Ok(Receipt { version: Version::NpmPlugin, npm_subagents, ..Receipt::default() })
        }
        2 => serde_json::from_str::<v2::Lock>(text).map_err(unreadable)?.into_receipt(scope),
        v3::VERSION => serde_json::from_str::<v3::Lock>(text).map_err(unreadable)?.into_receipt(),
        newer => {
            let cause =
                format!("the lock file has version {newer}, from a newer release of mcp-triage");
            return Err(Error::at(path, line_of("version"), cause).hint("upgrade mcp-triage"));
        }
    };
    receipt
        .and_then(|receipt| check_trust(&receipt, scope).map(|()| receipt))
        .map_err(|Flaw { key, cause }| damaged(path, line_of(&key), cause))
}

pub fn to_text(receipt: &Receipt) -> String {
    layout::for_review(&serde_json::to_value(v3::Lock::of(receipt)).unwrap_or_default())
}

/// What is wrong with a lock file that parses, and the key to look under.
struct Flaw {
    key: String,
    cause: &'static str,
}

impl Flaw {
    fn never_made(file: &str) -> Self {
        Self { key: file.to_owned(), cause: NEVER_MADE }
    }

    fn foreign(path: &str) -> Self {
        let cause = "it names a path that is not one of OpenCode's files in its scope";
        Self { key: path.to_owned(), cause }
    }
}

/// A lock file can arrive with a cloned repository. So it must not reach outside its scope, and
/// its text must not be able to get into a config.
fn check_trust(receipt: &Receipt, scope: &Scope) -> Result<(), Flaw> {
    for (file, record) in &receipt.files {
        if !scope.owns(&scope.root.join(file)) {
            return Err(Flaw::foreign(file));
        }
        let is_blank = |gap: &String| gap.trim_ascii().is_empty();
        if !record.leaves.iter().all(is_one_of_ours) || !record.gaps.values().all(is_blank) {
            return Err(Flaw::never_made(file));
        }
    }
    let owned = scope.owned_files();
    let foreign = receipt.owned_files.keys().find(|file| !owned.contains(&scope.root.join(file)));
    foreign.map_or(Ok(()), |file| Err(Flaw::foreign(file)))
}

fn is_one_of_ours(leaf: &Leaf) -> bool {
    !leaf.keys().is_empty()
        && (!leaf.label.entry.is_empty() || !leaf.purpose().writes_whole_entry())
        && match &leaf.change {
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

fn damaged(path: &Path, line: usize, cause: &str) -> Error {
    Error::at(path, line, format!("the lock file is damaged: {cause}"))
        .hint("restore it from version control; or delete it, and run the command again")
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
