//! Version 3. It has one line for each intent, shared by all agents for which it wrote the same.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value as Json;

use super::OlderLock;
use super::file_record::FileRecord;
use super::leaf::{Change, IntentId, Label, Leaf, Purpose};
use crate::base::maps::IndexMap;
use crate::document::{KeyPath, Tree, walk};
use crate::install::choices::{Choices, Mode, ServerChoices};
use crate::install::flaw::Flaw;
use crate::install::receipt::{Origin, Receipt};

/// A short lock file can stand for very many leaves. No config within its size limit has more.
const MOST_LEAVES: usize = 1_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lock {
    enabled: bool,
    #[serde(default)]
    pending: bool,
    #[serde(default)]
    personal: bool,
    #[serde(default)]
    no_plugin: bool,
    model: Option<String>,
    mode: Option<Mode>,
    #[serde(default)]
    servers: IndexMap<String, ServerChoices>,
    #[serde(default)]
    omitted: BTreeMap<String, BTreeSet<String>>,
    npm_subagents: Option<Vec<String>>,
    #[serde(default)]
    kept_folders: BTreeSet<String>,
    #[serde(default)]
    owned_files: BTreeMap<String, BTreeSet<String>>,
    files: BTreeMap<String, File>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    origin: Origin,
    created: BTreeSet<KeyPath>,
    gaps: Vec<(KeyPath, String)>,
    lookalikes: BTreeSet<KeyPath>,
    intents: Vec<Line>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    intent: Purpose,
    #[serde(default, rename = "for")]
    subject: String,
    #[serde(default)]
    agents: Vec<String>,
    /// Stands for the file's other subagents.
    subagents_but: Option<Vec<String>>,
    #[serde(flatten)]
    place: Place,
    #[serde(default)]
    added: Tree,
    /// The fingerprints of added texts.
    #[serde(default)]
    texts: BTreeMap<String, String>,
    replaced: Option<(KeyPath, String, Json)>,
    prefixed: Option<(KeyPath, Vec<String>)>,
    /// The items added to each list.
    #[serde(default)]
    appended: BTreeMap<String, Vec<Json>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Place {
    /// The entry itself.
    At(KeyPath),
    /// The map that has an entry for each agent.
    In(String),
}

impl Lock {
    pub fn read(self) -> Result<(Receipt, OlderLock), Flaw> {
        let mut files = BTreeMap::new();
        let mut room = MOST_LEAVES;
        for (name, file) in self.files {
            let record = file.into_record(&mut room).ok_or_else(|| Flaw::never_made(&name))?;
            files.insert(name, record);
        }
        let receipt = Receipt {
            enabled: self.enabled,
            choices: Choices {
                mode: self.mode,
                personal: self.personal,
                no_plugin: self.no_plugin,
                model: self.model,
                servers: self.servers,
            },
            owned_files: self.owned_files,
            kept_folders: self.kept_folders,
            ..Receipt::default()
        };
        let older = OlderLock {
            version: 3,
            is_pending: self.pending,
            files,
            omitted: self.omitted,
            npm_subagents: self.npm_subagents,
        };
        Ok((receipt, older))
    }
}

impl File {
    /// `room` is the number of leaves that may still be made.
    fn into_record(self, room: &mut usize) -> Option<FileRecord> {
        let is_subagent = |line: &&Line| matches!(line.intent, Purpose::Subagent | Purpose::Extend);
        let subagents: BTreeSet<&String> =
            self.intents.iter().filter(is_subagent).flat_map(|line| &line.agents).collect();
        let mut leaves = Vec::new();
        for line in &self.intents {
            let mut agents: Vec<Option<&String>> = line.agents.iter().map(Some).collect();
            match &line.subagents_but {
                Some(but) => agents
                    .extend(subagents.iter().copied().filter(|name| !but.contains(name)).map(Some)),
                None if agents.is_empty() => agents.push(None),
                None => {}
            }
            let changes = line.changes();
            *room = room.checked_sub(agents.len().max(subagents.len()) * changes.len().max(1))?;
            for agent in agents {
                let entry = match &line.place {
                    Place::At(entry) => entry.clone(),
                    Place::In(map) => vec![map.clone(), agent?.clone()],
                };
                let purpose = line.intent;
                let subject = line.subject.clone();
                let label = Label::new(IntentId { purpose, subject, agent: agent.cloned() }, entry);
                leaves.extend(
                    changes.iter().map(|(keys, change)| Leaf::new(&label, keys, change.clone())),
                );
            }
        }
        Some(FileRecord {
            origin: self.origin,
            leaves,
            created: self.created,
            gaps: self.gaps.into_iter().collect(),
            lookalikes: self.lookalikes,
            original: None,
        })
    }
}

impl Line {
    fn changes(&self) -> Vec<(KeyPath, Change)> {
        let mut changes = Vec::new();
        walk(&mut Vec::new(), &self.added, &mut |keys, value| {
            if value.as_object().is_none_or(Tree::is_empty) {
                changes.push((keys.to_vec(), Change::Add(value.clone())));
            }
        });
        for (key, fingerprint) in self.texts.clone() {
            changes.push((vec![key], Change::AddProse(fingerprint)));
        }
        changes.extend(
            self.replaced.clone().map(|(keys, was, now)| (keys, Change::Replace { was, now })),
        );
        changes.extend(self.prefixed.clone().map(|(keys, items)| (keys, Change::Prefix(items))));
        for (list, items) in &self.appended {
            let change =
                |item: &Json| (vec![list.clone(), item.to_string()], Change::Append(item.clone()));
            changes.extend(items.iter().map(change));
        }
        changes
    }
}
