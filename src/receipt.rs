//! The lock file: a receipt of what was written, and the user's choices.
//!
//! `docs/lock-file.md` describes the format. It holds no secret and no copy of the config.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::document::{BOM, Change, Edit};
use crate::error::{Error, Result};

pub const VERSION: u64 = 2;

/// Rules grow with the square of the number of servers, so the lock may outgrow a config.
pub const MAX_LOCK_BYTES: u64 = 64 << 20;

/// How a server is reached.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// In its own subagent; OpenCode starts it at launch
    #[default]
    Subagent,
    /// In its own subagent; it starts on its first call
    Lazy,
    /// Behind the one mcp_proxy tool; it starts on its first call
    Proxy,
    /// In the main prompt, as without triage
    Direct,
}

impl Mode {
    pub fn word(self) -> &'static str {
        match self {
            Self::Subagent => "subagent",
            Self::Lazy => "lazy",
            Self::Proxy => "proxy",
            Self::Direct => "direct",
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub version: u64,
    pub enabled: bool,
    /// A run is under way or was cut short, so the files may hold the old edits or the new.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending: bool,
    /// The mode of each server that has none of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Option<Mode>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub servers: BTreeMap<String, ServerRecord>,
    /// The name of our own entry under `mcp`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_server: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub subagents: BTreeMap<String, SubagentRecord>,
    /// Fingerprints of the slash command as we wrote it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub folders: Vec<String>,
    /// The subagents that the npm plugin made, while its entries are still in the config.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plugin: Option<Vec<String>>,
    pub files: BTreeMap<String, FileRecord>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerRecord {
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Option<Mode>,
    /// Seconds without a call after which we stop the server.
    #[serde(skip_serializing_if = "is_default")]
    pub idle_timeout: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub no_resources: bool,
    /// The user deleted its subagent.
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: bool,
    /// The user's words for its subagent, taken over from the npm plugin's.
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// It is behind the proxy now.
    #[serde(skip_serializing_if = "is_default")]
    pub proxied: bool,
    /// Its tools' names, where rules need them. They outlast the cache.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct SubagentRecord {
    pub server: String,
    pub file: String,
    /// Keys that the user took out of it, such as `tools.bash`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omit: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct FileRecord {
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Origin,
    /// The fingerprint of a Markdown agent without our edits, by which it is known after a rename.
    #[serde(default, skip_serializing_if = "is_default")]
    pub original: Option<String>,
    pub edits: Vec<Edit>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    #[default]
    Existing,
    /// We made the file.
    Created,
    /// It was empty, or was Markdown without front matter.
    Bare,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Deserialize)]
struct Header {
    version: u64,
}

/// Version 1, which the npm plugin wrote.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PluginLock {
    auto_created: Vec<String>,
}

impl Receipt {
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let text = text.strip_prefix(BOM).unwrap_or(text);
        let unreadable = |fault: serde_json::Error| {
            let cause = if fault.is_data() {
                "a field is missing or has the wrong type"
            } else {
                "it is not valid JSON"
            };
            damaged(path, fault.line().max(1), cause)
        };
        match serde_json::from_str::<Header>(text).map_err(unreadable)?.version {
            1 => {
                let lock: PluginLock = serde_json::from_str(text).map_err(unreadable)?;
                Ok(Self { version: 1, plugin: Some(lock.auto_created), ..Self::default() })
            }
            VERSION => {
                let receipt: Self = serde_json::from_str(text).map_err(unreadable)?;
                match receipt
                    .files
                    .iter()
                    .find(|(_, record)| !record.edits.iter().all(is_one_of_ours))
                {
                    Some((file, _)) => Err(damaged(
                        path,
                        line_of(text, file),
                        "it lists an edit that mcp-triage never makes",
                    )),
                    None => Ok(receipt),
                }
            }
            0 => Err(damaged(path, line_of(text, "version"), "there is no version 0")),
            newer => {
                let cause = format!(
                    "the lock file has version {newer}, from a newer release of mcp-triage"
                );
                Err(Error::at(path, line_of(text, "version"), cause).hint("upgrade mcp-triage"))
            }
        }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    pub fn server(&self, name: &str) -> ServerRecord {
        self.servers.get(name).cloned().unwrap_or_default()
    }

    pub fn mode_of(&self, server: &str) -> Option<Mode> {
        self.servers.get(server).and_then(|record| record.mode).or(self.mode)
    }

    /// A receipt that covers the files both before and after they change from `self` to `next`.
    #[must_use]
    pub fn bridge_to(&self, next: &Self) -> Self {
        let mut both = Self { pending: true, plugin: self.plugin.clone(), ..next.clone() };
        both.own_server = both.own_server.or_else(|| self.own_server.clone());
        for (name, subagent) in &self.subagents {
            both.subagents.entry(name.clone()).or_insert_with(|| subagent.clone());
        }
        for (file, old) in &self.files {
            let new = both.files.entry(file.clone()).or_insert_with(|| old.clone());
            new.edits = union(&old.edits, &new.edits);
        }
        both.command = union(&self.command, &next.command);
        both.folders = union(&self.folders, &next.folders);
        both
    }
}

fn union<T: Clone + PartialEq>(old: &[T], new: &[T]) -> Vec<T> {
    old.iter().filter(|item| !new.contains(item)).chain(new).cloned().collect()
}

/// A lock file can arrive with a cloned repository, so its text must not be able to reach a config.
fn is_one_of_ours(edit: &Edit) -> bool {
    match &edit.change {
        Change::Add { gap, .. } => gap.as_ref().is_none_or(|gap| gap.trim_ascii().is_empty()),
        Change::Replace { was, .. } => {
            let was = was.trim_start_matches([' ', '\t']);
            let word = was.trim_matches(['"', '\'']);
            was.len() <= word.len() + 2
                && matches!(word, "true" | "false" | "allow" | "ask" | "deny")
        }
        Change::Prefix { items } => items.get(1).is_some_and(|word| word == "wrap"),
    }
}

/// The first line that holds `key` in quotes.
pub fn line_of(text: &str, key: &str) -> usize {
    text.find(&format!("\"{key}\"")).map_or(1, |offset| crate::text::line_at(text, offset))
}

pub fn damaged(path: &Path, line: usize, cause: &str) -> Error {
    Error::at(path, line, format!("the lock file is damaged: {cause}"))
        .hint("restore it from version control; or delete it, and take the entries of mcp-triage out of the config by hand")
}
