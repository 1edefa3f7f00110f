//! The lock file on disk. Every released version is read, and version 4 is written.
//! `docs/lock-file.md` describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::choices::is_default;
use super::choices::{Choices, Mode, ScopeChoices, ServerChoices};
use super::flaw::Flaw;
use super::older::{OlderLock, v2, v3};
use super::receipt::{ConfigRecord, Receipt, ServerRecord};
use super::teams::Part;
use crate::base::error::{Error, Result};
use crate::base::maps::IndexMap;
use crate::base::text::line_at;
use crate::document::BOM;
use crate::opencode::Scope;

pub const VERSION: u64 = 4;
/// The npm plugin opencode-mcp-triage wrote this one.
const NPM_VERSION: u64 = 1;

/// Version 2 lists each subagent's rules in full, so it may outgrow a config.
pub const MAX_LOCK_BYTES: u64 = 64 << 20;

#[derive(Clone, Default)]
pub struct Lock {
    pub path: PathBuf,
    /// `None` if there is no such file. The receipt then has only what the configs show.
    pub text: Option<String>,
    pub version: u64,
    pub receipt: Receipt,
    /// A run is under way or was cut short, so each file may be as it was or as it was to be.
    pub is_pending: bool,
    /// While it is pending, the receipts from before that run.
    pub(super) earlier: Vec<Receipt>,
    /// What versions 2 and 3 say of their edits.
    pub(super) older: Vec<OlderLock>,
    /// The subagents that the npm plugin made, while its entries may still be in the config.
    pub(super) npm_subagents: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Locks {
    pub shared: Lock,
    pub personal: Lock,
}

impl Locks {
    pub(super) fn of(&self, part: Part) -> &Lock {
        match part {
            Part::Shared => &self.shared,
            Part::Personal => &self.personal,
        }
    }

    /// The personal one comes last.
    pub fn existing(&self) -> impl DoubleEndedIterator<Item = &Lock> {
        [&self.shared, &self.personal].into_iter().filter(|lock| lock.text.is_some())
    }

    /// Every receipt that may describe the files as they are.
    pub(super) fn receipts(&self) -> impl Iterator<Item = &Receipt> {
        self.existing().flat_map(|lock| [&lock.receipt].into_iter().chain(&lock.earlier))
    }

    pub fn exist(&self) -> bool {
        self.existing().next().is_some()
    }

    /// `enable --personal` was run beside an install that the team has committed.
    pub fn has_opted_out(&self) -> bool {
        self.personal.receipt.choices.personal && self.shared.text.is_some()
    }

    pub fn are_enabled(&self) -> bool {
        self.shared.receipt.enabled || self.personal.receipt.enabled
    }

    pub(super) fn choices(&self, scope: &Scope) -> ScopeChoices<'_> {
        ScopeChoices {
            is_global: scope.global,
            shared: self.shared.enabled_choices(),
            personal: self.personal.enabled_choices(),
        }
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Version4 {
    version: u64,
    enabled: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    personal: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    no_plugin: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    mode: Option<Mode>,
    #[serde(default, skip_serializing_if = "is_default")]
    model: Option<String>,
    servers: IndexMap<String, ServerLine>,
    configs: BTreeMap<String, ConfigRecord>,
    #[serde(default, skip_serializing_if = "is_default")]
    owned_files: BTreeMap<String, BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    kept_folders: BTreeSet<String>,
    /// The lock files from before the run that is under way, each whole and in its own version.
    #[serde(default, skip_serializing_if = "is_default")]
    pending: Option<Vec<Json>>,
}

#[derive(Default, Deserialize, Serialize)]
struct ServerLine {
    #[serde(flatten)]
    written: ServerRecord,
    #[serde(flatten)]
    choices: ServerChoices,
}

impl Lock {
    pub fn absent(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    pub fn parse(path: PathBuf, text: String, scope: &Scope) -> Result<Self> {
        let lock = Self::parse_any_version(&path, text.strip_prefix(BOM).unwrap_or(&text), scope)?;
        Ok(Self { path, text: Some(text), ..lock })
    }

    fn parse_any_version(path: &Path, text: &str, scope: &Scope) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct NpmLock {
            auto_created: Vec<String>,
        }
        let line_of = |piece: &str| text.find(piece).map_or(1, |at| line_at(text, at));
        let flawed = |Flaw { key, cause }| damaged(path, line_of(&format!("\"{key}\"")), cause);
        let unreadable = |fault: serde_json::Error| {
            let cause = if text.contains("\n<<<<<<<") {
                "a merge conflict in it is not resolved"
            } else if fault.is_data() {
                "a field is missing or has the wrong type"
            } else {
                "it is not valid JSON"
            };
            damaged(path, fault.line().max(1), cause)
        };
        let version = serde_json::from_str::<Header>(text).map_err(unreadable)?.version;
        let mut lock = Self { version, ..Self::default() };
        match version {
            0 => return Err(damaged(path, line_of("\"version\""), "there is no version 0")),
            NPM_VERSION => {
                let npm: NpmLock = serde_json::from_str(text).map_err(unreadable)?;
                lock.npm_subagents = Some(npm.auto_created);
            }
            2 | 3 => {
                let read = if version == 2 {
                    serde_json::from_str::<v2::Lock>(text).map_err(unreadable)?.read(scope)
                } else {
                    serde_json::from_str::<v3::Lock>(text).map_err(unreadable)?.read()
                };
                let (receipt, older) = read.map_err(flawed)?;
                older.check_trust(scope).map_err(flawed)?;
                lock.receipt = receipt;
                lock.is_pending = older.is_pending;
                lock.npm_subagents = older.npm_subagents.clone();
                lock.older.push(older);
            }
            VERSION => {
                let mut current: Version4 = serde_json::from_str(text).map_err(unreadable)?;
                lock.is_pending = current.pending.is_some();
                for before in current.pending.take().unwrap_or_default() {
                    let before = Self::parse_any_version(path, &before.to_string(), scope)?;
                    lock.earlier.push(before.receipt);
                    lock.older.extend(before.older);
                    lock.npm_subagents = lock.npm_subagents.or(before.npm_subagents);
                }
                lock.receipt = current.into_receipt();
            }
            newer => {
                let cause = format!(
                    "the lock file has version {newer}, from a newer release of mcp-triage"
                );
                let error = Error::at(path, line_of("\"version\""), cause);
                return Err(error.hint("upgrade mcp-triage"));
            }
        }
        lock.receipt.choices.tidy();
        check_trust(&lock.receipt, scope).map_err(flawed)?;
        Ok(lock)
    }

    fn enabled_choices(&self) -> Option<&Choices> {
        self.receipt.enabled.then_some(&self.receipt.choices)
    }

    pub fn is_from_npm_plugin(&self) -> bool {
        self.version == NPM_VERSION
    }

    /// Every file that it names, relative to the scope.
    pub fn listed_files(&self) -> impl Iterator<Item = &String> {
        let receipts = [&self.receipt].into_iter().chain(&self.earlier);
        let current =
            receipts.flat_map(|receipt| receipt.configs.keys().chain(receipt.owned_files.keys()));
        current.chain(self.older.iter().flat_map(OlderLock::listed_files))
    }

    /// Whether the npm plugin's entries may still be in the config.
    pub fn is_taking_over(&self) -> bool {
        self.npm_subagents.is_some()
    }

    /// Whether a release of mcp-triage before this format wrote it.
    pub fn is_older(&self) -> bool {
        matches!(self.version, 2 | 3)
    }

    /// Whether some server is reached through a proxy tool, going by this file alone.
    pub fn may_need_proxy(&self) -> bool {
        let Receipt { enabled, choices, servers, .. } = &self.receipt;
        let has_plugin = self.version == VERSION && !choices.no_plugin;
        *enabled && (has_plugin || servers.values().any(|server| server.disable))
    }

    /// Whether an older release left servers switched off, which only `serve` can then run.
    pub fn has_servers_switched_off(&self) -> bool {
        self.older.iter().any(OlderLock::switches_servers_off)
    }

    /// Whether it says just what `receipt` does. git may have changed its line ends, and a
    /// formatter its layout.
    pub(super) fn holds(&self, receipt: &Receipt) -> bool {
        self.version == VERSION && !self.is_pending && to_text(&self.receipt) == to_text(receipt)
    }

    /// The text that stands in for it while the files change to those of `next`. It has both
    /// states, so that a crash leaves no entry unlisted.
    pub(super) fn pending_text(&self, next: &Receipt) -> String {
        let text = self.text.as_deref().unwrap_or_default();
        let mut before = Vec::new();
        if let Ok(Json::Object(mut whole)) = serde_json::from_str(text.trim_start_matches(BOM)) {
            if self.version == VERSION
                && let Some(Json::Array(earlier)) = whole.shift_remove("pending")
            {
                before = earlier;
            }
            let whole = Json::Object(whole);
            if !before.contains(&whole) {
                before.push(whole);
            }
        }
        Version4 { pending: Some(before), ..Version4::of(next) }.laid_out()
    }
}

pub fn to_text(receipt: &Receipt) -> String {
    Version4::of(receipt).laid_out()
}

impl Version4 {
    fn of(receipt: &Receipt) -> Self {
        let Receipt { enabled, choices, servers, configs, owned_files, kept_folders } =
            receipt.clone();
        let mut lines: IndexMap<String, ServerLine> = IndexMap::default();
        for (name, written) in servers {
            lines.entry(name).or_default().written = written;
        }
        for (name, chosen) in choices.servers {
            lines.entry(name).or_default().choices = chosen;
        }
        Self {
            version: VERSION,
            enabled,
            personal: choices.personal,
            no_plugin: choices.no_plugin,
            mode: choices.mode,
            model: choices.model,
            servers: lines,
            configs,
            owned_files,
            kept_folders,
            pending: None,
        }
    }

    fn into_receipt(self) -> Receipt {
        let Self { enabled, personal, no_plugin, mode, model, .. } = self;
        let mut receipt = Receipt {
            enabled,
            choices: Choices { mode, personal, no_plugin, model, ..Choices::default() },
            configs: self.configs,
            owned_files: self.owned_files,
            kept_folders: self.kept_folders,
            ..Receipt::default()
        };
        for (name, line) in self.servers {
            receipt.servers.insert(name.clone(), line.written);
            receipt.choices.servers.insert(name, line.choices);
        }
        receipt
    }

    /// One line for each server and each file, so that git merges it as it does the `mcp` block.
    fn laid_out(&self) -> String {
        let member = |key: &str, value: String| format!("{}: {value}", Json::from(key));
        let mut lines = Vec::new();
        let whole = serde_json::to_value(self).unwrap_or_default();
        for (key, value) in whole.as_object().into_iter().flatten() {
            let text = match value.as_object().filter(|map| !map.is_empty()) {
                Some(map) => {
                    let inner: Vec<String> =
                        map.iter().map(|(key, value)| member(key, value.to_string())).collect();
                    format!("{{\n    {}\n  }}", inner.join(",\n    "))
                }
                None => value.to_string(),
            };
            lines.push(member(key, text));
        }
        format!("{{\n  {}\n}}\n", lines.join(",\n  "))
    }
}

/// A lock file can arrive with a cloned repository. So it must not reach outside its scope, and
/// the only text that it can put back into a config is white space.
fn check_trust(receipt: &Receipt, scope: &Scope) -> Result<(), Flaw> {
    for (file, record) in &receipt.configs {
        if !scope.owns(&scope.root.join(file)) {
            return Err(Flaw::foreign(file));
        }
        if record.empty_maps.iter().any(|(_, gap)| !gap.trim_ascii().is_empty()) {
            return Err(Flaw::never_made(file));
        }
    }
    let owned = scope.owned_files();
    let foreign = receipt.owned_files.keys().find(|file| !owned.contains(&scope.root.join(file)));
    foreign.map_or(Ok(()), |file| Err(Flaw::foreign(file)))
}

fn damaged(path: &Path, line: usize, cause: &str) -> Error {
    Error::at(path, line, format!("the lock file is damaged: {cause}"))
        .hint("mend it or restore it from version control; or delete it, and run the command again")
}
