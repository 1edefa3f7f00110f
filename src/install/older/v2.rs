//! Version 2, which release 0.1 wrote. It lists edits by path, and not what they were for.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value as Json;

use super::OlderLock;
use super::file_record::FileRecord;
use super::first_release::Listing;
use super::leaf::Change;
use crate::base::maps::IndexMap;
use crate::document::{KeyPath, Tree, walk};
use crate::install::choices::{Choices, Mode, ServerChoices};
use crate::install::flaw::Flaw;
use crate::install::receipt::{Origin, Receipt};
use crate::opencode::Scope;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lock {
    enabled: bool,
    #[serde(default)]
    pending: bool,
    mode: Option<Mode>,
    #[serde(default)]
    servers: IndexMap<String, ServerChoices>,
    own_server: Option<String>,
    #[serde(default)]
    subagents: BTreeMap<String, Subagent>,
    #[serde(default)]
    command: BTreeSet<String>,
    /// The folders that it created.
    #[serde(default)]
    folders: Vec<String>,
    plugin: Option<Vec<String>>,
    files: BTreeMap<String, File>,
}

#[derive(Deserialize)]
struct Subagent {
    server: String,
    #[serde(default)]
    omit: BTreeSet<String>,
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    origin: Origin,
    original: Option<String>,
    edits: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Edit {
    Add { at: KeyPath, members: Tree, gap: Option<String> },
    Replace { at: KeyPath, was: String, now: Json },
    Prefix { at: KeyPath, items: Vec<String> },
}

impl Lock {
    pub fn read(self, scope: &Scope) -> Result<(Receipt, OlderLock), Flaw> {
        let folders: Vec<String> =
            scope.folders().iter().filter_map(|folder| scope.relative(folder)).collect();
        if let Some(foreign) = self.folders.iter().find(|folder| !folders.contains(folder)) {
            return Err(Flaw::foreign(foreign));
        }
        let servers_of =
            self.subagents.iter().map(|(name, subagent)| (name.clone(), subagent.server.clone()));
        let subagents = servers_of.collect();
        let mut files = BTreeMap::new();
        for (name, file) in self.files {
            if !scope.owns(&scope.root.join(&name)) {
                return Err(Flaw::foreign(&name));
            }
            let listing = Listing {
                router: self.own_server.as_deref(),
                subagents: &subagents,
                agent: agent_of(&name),
            };
            let record = file.into_record(&listing).ok_or_else(|| Flaw::never_made(&name))?;
            files.insert(name, record);
        }
        let command = scope.relative(&scope.command_file()).filter(|_| !self.command.is_empty());
        let written = [scope.config_folder(), scope.config_folder().join("commands")];
        let written = written.iter().filter_map(|folder| scope.relative(folder));
        let receipt = Receipt {
            enabled: self.enabled,
            choices: Choices { mode: self.mode, servers: self.servers, ..Choices::default() },
            owned_files: command.map(|file| (file, self.command)).into_iter().collect(),
            kept_folders: written.filter(|folder| !self.folders.contains(folder)).collect(),
            ..Receipt::default()
        };
        let omitted = self.subagents.into_iter().map(|(name, subagent)| (name, subagent.omit));
        let older = OlderLock {
            version: 2,
            is_pending: self.pending,
            files,
            omitted: omitted.collect(),
            npm_subagents: self.plugin,
        };
        Ok((receipt, older))
    }
}

/// The agent that a Markdown file defines, going by its path.
fn agent_of(file: &str) -> Option<&str> {
    let inner = file.strip_prefix(".opencode/").unwrap_or(file);
    inner.split_once('/')?.1.strip_suffix(".md")
}

impl File {
    fn into_record(self, listing: &Listing) -> Option<FileRecord> {
        let mut record =
            FileRecord { origin: self.origin, original: self.original, ..FileRecord::default() };
        let mut changes = Vec::new();
        for edit in self.edits {
            match edit {
                Edit::Add { mut at, members, gap } => {
                    record.gaps.extend(gap.map(|gap| (at.clone(), gap)));
                    walk(&mut at, &members, &mut |path, value| match value {
                        Json::Object(_) => drop(record.created.insert(path.to_vec())),
                        _ => changes.push((path.to_vec(), Change::Add(value.clone()))),
                    });
                }
                Edit::Replace { at, was, now } => changes.push((at, Change::Replace { was, now })),
                Edit::Prefix { at, items } => changes.push((at, Change::Prefix(items))),
            }
        }
        let leaves = changes.into_iter().map(|(path, change)| listing.label(&path, change));
        record.leaves = leaves.collect::<Option<_>>()?;
        Some(record)
    }
}
