//! Version 2, which release 0.1 wrote. It lists edits by path, and not what they were for.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value as Json;

use super::Flaw;
use crate::document::{KeyPath, Tree, walk};
use crate::install::{Choices, FileRecord, Mode, Origin, Receipt, ServerChoices, Version};
use crate::opencode::spelling::first_release::Listing;
use crate::opencode::{Change, Scope};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lock {
    enabled: bool,
    #[serde(default)]
    pending: bool,
    mode: Option<Mode>,
    #[serde(default)]
    servers: BTreeMap<String, Server>,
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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Server {
    mode: Option<Mode>,
    idle_timeout: Option<u64>,
    no_resources: bool,
    deleted: bool,
    description: Option<String>,
    tools: Vec<String>,
}

#[derive(Deserialize)]
struct Subagent {
    server: String,
    #[serde(default)]
    omit: BTreeSet<String>,
}

#[derive(Deserialize)]
struct File {
    origin: Option<FileOrigin>,
    original: Option<String>,
    edits: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum FileOrigin {
    Created,
    Bare,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Edit {
    Add { at: KeyPath, members: Tree, gap: Option<String> },
    Replace { at: KeyPath, was: String, now: Json },
    Prefix { at: KeyPath, items: Vec<String> },
}

impl Lock {
    pub(super) fn into_receipt(self, scope: &Scope) -> Result<Receipt, Flaw> {
        let folders: Vec<String> =
            scope.folders().iter().filter_map(|folder| scope.relative(folder)).collect();
        if let Some(foreign) = self.folders.iter().find(|folder| !folders.contains(folder)) {
            return Err(Flaw::foreign(foreign));
        }
        let servers_of =
            self.subagents.iter().map(|(name, own)| (name.clone(), own.server.clone()));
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
        let servers = self.servers.into_iter().map(|(name, server)| (name, server.into_choices()));
        let command = scope.relative(&scope.command_file()).filter(|_| !self.command.is_empty());
        let written = [scope.config_folder(), scope.config_folder().join("commands")];
        let written = written.iter().filter_map(|folder| scope.relative(folder));
        Ok(Receipt {
            version: Version::FirstRelease,
            enabled: self.enabled,
            pending: self.pending,
            choices: Choices {
                mode: self.mode,
                servers: servers.collect(),
                omitted: self.subagents.into_iter().map(|(name, own)| (name, own.omit)).collect(),
                ..Choices::default()
            },
            files,
            owned_files: command.map(|file| (file, self.command)).into_iter().collect(),
            kept_folders: written.filter(|folder| !self.folders.contains(folder)).collect(),
            npm_subagents: self.plugin,
        })
    }
}

/// The agent that a Markdown file defines, going by its path.
fn agent_of(file: &str) -> Option<&str> {
    let inner = file.strip_prefix(".opencode/").unwrap_or(file);
    inner.split_once('/')?.1.strip_suffix(".md")
}

impl Server {
    fn into_choices(self) -> ServerChoices {
        let Self { mode, idle_timeout, no_resources, deleted, description, tools } = self;
        ServerChoices {
            mode,
            idle_timeout,
            no_resources,
            deleted,
            description,
            tools,
            ..ServerChoices::default()
        }
    }
}

impl File {
    fn into_record(self, listing: &Listing) -> Option<FileRecord> {
        let origin = match self.origin {
            None => Origin::Existing,
            Some(FileOrigin::Created) => Origin::Created,
            Some(FileOrigin::Bare) => Origin::Bare,
        };
        let mut record = FileRecord { origin, original: self.original, ..FileRecord::default() };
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
