//! Version 3. It has one line for each intent, shared by all agents for which it wrote the same.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Flaw, is_default};
use crate::base::maps::HashMap;
use crate::document::{KeyPath, Tree, branch, walk};
use crate::install::{Choices, FileRecord, Mode, Origin, Receipt, ServerChoices, Version};
use crate::opencode::{Change, IntentId, Label, Leaf, Prose, Purpose};

pub const VERSION: u64 = 3;

/// A short lock file can stand for very many leaves. No config within its size limit has more.
const MOST_LEAVES: usize = 1_000_000;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lock {
    version: u64,
    enabled: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pending: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    personal: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    no_plugin: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    mode: Option<Mode>,
    #[serde(default, skip_serializing_if = "is_default")]
    servers: BTreeMap<String, Server>,
    #[serde(default, skip_serializing_if = "is_default")]
    omitted: BTreeMap<String, BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    npm_subagents: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    kept_folders: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    owned_files: BTreeMap<String, BTreeSet<String>>,
    files: BTreeMap<String, File>,
}

#[derive(Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Server {
    #[serde(skip_serializing_if = "is_default")]
    mode: Option<Mode>,
    #[serde(skip_serializing_if = "is_default")]
    idle_timeout: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    no_resources: bool,
    #[serde(skip_serializing_if = "is_default")]
    deleted: bool,
    #[serde(skip_serializing_if = "is_default")]
    description: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    signs_in: bool,
    #[serde(skip_serializing_if = "is_default")]
    pins: BTreeMap<String, bool>,
    #[serde(skip_serializing_if = "is_default")]
    group: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    tools: Vec<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct File {
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<FileOrigin>,
    #[serde(skip_serializing_if = "is_default")]
    created: BTreeSet<KeyPath>,
    #[serde(skip_serializing_if = "is_default")]
    gaps: Vec<(KeyPath, String)>,
    #[serde(skip_serializing_if = "is_default")]
    lookalikes: BTreeSet<KeyPath>,
    intents: Vec<Line>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum FileOrigin {
    Created,
    Bare,
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "Purpose", rename_all = "kebab-case")]
enum PurposeName {
    Router,
    Wrap,
    SwitchOff,
    SwitchOn,
    Proxy,
    Unproxy,
    Pin,
    Unpin,
    Subagent,
    Extend,
    Confine,
    Hide,
    Unhide,
    Bar,
    Retire,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    #[serde(with = "PurposeName")]
    intent: Purpose,
    #[serde(default, rename = "for", skip_serializing_if = "is_default")]
    subject: String,
    #[serde(default, skip_serializing_if = "is_default")]
    agents: Vec<String>,
    /// Stands for the file's other subagents, so that the line does not grow with their number.
    #[serde(default, skip_serializing_if = "is_default")]
    subagents_but: Option<Vec<String>>,
    #[serde(flatten)]
    place: Place,
    #[serde(default, skip_serializing_if = "is_default")]
    added: Tree,
    /// The fingerprints of added texts.
    #[serde(default, skip_serializing_if = "is_default")]
    texts: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    replaced: Option<(KeyPath, String, Json)>,
    #[serde(default, skip_serializing_if = "is_default")]
    prefixed: Option<(KeyPath, Vec<String>)>,
    /// The items added to each list.
    #[serde(default, skip_serializing_if = "is_default")]
    appended: BTreeMap<String, Vec<Json>>,
}

#[derive(Clone, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
enum Place {
    /// The entry itself.
    At(KeyPath),
    /// The map that has an entry for each agent.
    In(String),
}

impl Lock {
    pub fn of(receipt: &Receipt) -> Self {
        let Choices { mode, personal, no_plugin, model, servers, omitted } =
            receipt.choices.clone();
        let files = receipt.files.iter().filter(|(_, record)| !record.is_empty());
        Self {
            version: VERSION,
            enabled: receipt.enabled,
            pending: receipt.pending,
            personal,
            no_plugin,
            model,
            mode,
            servers: servers.into_iter().map(|(name, server)| (name, server.into())).collect(),
            omitted,
            npm_subagents: receipt.npm_subagents.clone(),
            kept_folders: receipt.kept_folders.clone(),
            owned_files: receipt.owned_files.clone(),
            files: files.map(|(name, record)| (name.clone(), File::of(record))).collect(),
        }
    }

    pub(super) fn into_receipt(self) -> Result<Receipt, Flaw> {
        let servers = self.servers.into_iter().map(|(name, server)| (name, server.into()));
        let (mut files, mut room) = (BTreeMap::new(), MOST_LEAVES);
        for (name, file) in self.files {
            let record = file.into_record(&mut room).ok_or_else(|| Flaw::never_made(&name))?;
            files.insert(name, record);
        }
        Ok(Receipt {
            version: Version::Current,
            enabled: self.enabled,
            pending: self.pending,
            choices: Choices {
                mode: self.mode,
                personal: self.personal,
                no_plugin: self.no_plugin,
                model: self.model,
                servers: servers.collect(),
                omitted: self.omitted,
            },
            files,
            owned_files: self.owned_files,
            kept_folders: self.kept_folders,
            npm_subagents: self.npm_subagents,
        })
    }
}

impl From<ServerChoices> for Server {
    fn from(choices: ServerChoices) -> Self {
        let ServerChoices {
            mode,
            idle_timeout,
            no_resources,
            deleted,
            description,
            pins,
            group,
            tools,
            signs_in,
        } = choices;
        Self {
            mode,
            idle_timeout,
            no_resources,
            deleted,
            description,
            pins,
            group,
            signs_in,
            tools,
        }
    }
}

impl From<Server> for ServerChoices {
    fn from(server: Server) -> Self {
        let Server {
            mode,
            idle_timeout,
            no_resources,
            deleted,
            description,
            pins,
            group,
            signs_in,
            tools,
        } = server;
        Self {
            mode,
            idle_timeout,
            no_resources,
            deleted,
            description,
            pins,
            group,
            tools,
            signs_in,
        }
    }
}

impl File {
    fn of(record: &FileRecord) -> Self {
        let own = record.leaves.iter().filter(|leaf| leaf.purpose().writes_whole_entry());
        let own: BTreeSet<&KeyPath> = own.map(|leaf| &leaf.label.entry).collect();
        let is_implied = |map: &&KeyPath| own.iter().any(|entry| map.starts_with(entry));
        Self {
            origin: match record.origin {
                Origin::Existing => None,
                Origin::Created => Some(FileOrigin::Created),
                Origin::Bare => Some(FileOrigin::Bare),
            },
            created: record.created.iter().filter(|map| !is_implied(map)).cloned().collect(),
            gaps: record.gaps.clone().into_iter().collect(),
            lookalikes: record.lookalikes.clone(),
            intents: lines(&record.leaves),
        }
    }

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
                let (purpose, subject) = (line.intent, line.subject.clone());
                let label = Label::new(IntentId { purpose, subject, agent: agent.cloned() }, entry);
                leaves.extend(
                    changes.iter().map(|(keys, change)| Leaf::new(&label, keys, change.clone())),
                );
            }
        }
        Some(FileRecord {
            origin: match self.origin {
                None => Origin::Existing,
                Some(FileOrigin::Created) => Origin::Created,
                Some(FileOrigin::Bare) => Origin::Bare,
            },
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
            changes.push((vec![key], Change::AddProse(Prose { fingerprint, text: None })));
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

    /// Whether there was room. A pending lock file may have two values for one key.
    fn take(&mut self, keys: &[String], change: &Change) -> bool {
        let Some((key, maps)) = keys.split_last() else { return true };
        match change {
            Change::Add(value) => branch(&mut self.added, maps)
                .filter(|map| !map.contains_key(key))
                .map(|map| map.insert(key.clone(), value.clone()))
                .is_some(),
            Change::AddProse(prose) => {
                *self.texts.entry(key.clone()).or_insert(prose.fingerprint.clone())
                    == prose.fingerprint
            }
            Change::Replace { was, now } => {
                let replaced = (keys.to_vec(), was.clone(), now.clone());
                *self.replaced.get_or_insert(replaced.clone()) == replaced
            }
            Change::Append(item) => {
                self.appended.entry(keys[0].clone()).or_default().push(item.clone());
                true
            }
            Change::Prefix(items) => {
                let prefixed = (keys.to_vec(), items.clone());
                *self.prefixed.get_or_insert(prefixed.clone()) == prefixed
            }
        }
    }
}

/// Groups leaves into lines, in an order that does not depend on theirs.
fn lines(leaves: &[Leaf]) -> Vec<Line> {
    type Shared<'a> = Vec<(&'a Change, BTreeSet<&'a String>)>;
    let mut by_key: HashMap<(Purpose, &str, Place, &[String]), Shared> = HashMap::default();
    let mut subagents = BTreeSet::new();
    for leaf in leaves {
        let IntentId { purpose, subject, agent } = leaf.intent();
        let place = match &leaf.label.entry[..] {
            [map, name] if Some(name) == agent.as_ref() => Place::In(map.clone()),
            entry => Place::At(entry.to_vec()),
        };
        let shared = by_key.entry((*purpose, subject, place, leaf.keys())).or_default();
        match shared.iter_mut().find(|(change, _)| **change == leaf.change) {
            Some((_, agents)) => agents.extend(agent),
            None => shared.push((&leaf.change, agent.iter().collect())),
        }
        subagents.extend(
            agent.iter().filter(|_| matches!(purpose, Purpose::Subagent | Purpose::Extend)),
        );
    }
    let mut by_agents: BTreeMap<_, Vec<(&[String], &Change)>> = BTreeMap::new();
    for ((purpose, subject, place, keys), shared) in by_key {
        for (change, agents) in shared {
            let but: Vec<String> = subagents.difference(&agents).map(ToString::to_string).collect();
            let is_most = purpose == Purpose::Confine
                && but.len() <= agents.len()
                && agents.is_subset(&subagents);
            let agents: Vec<String> = agents.into_iter().filter(|_| !is_most).cloned().collect();
            let group = (purpose, subject, agents, is_most.then_some(but), place.clone());
            by_agents.entry(group).or_default().push((keys, change));
        }
    }
    let mut lines = Vec::new();
    for ((intent, subject, agents, subagents_but, place), mut changes) in by_agents {
        changes.sort_by_key(|(keys, _)| *keys);
        while !changes.is_empty() {
            let mut line = Line {
                intent,
                subject: subject.to_owned(),
                agents: agents.clone(),
                subagents_but: subagents_but.clone(),
                place: place.clone(),
                added: Tree::new(),
                texts: BTreeMap::new(),
                replaced: None,
                prefixed: None,
                appended: BTreeMap::new(),
            };
            changes.retain(|(keys, change)| !line.take(keys, change));
            lines.push(line);
        }
    }
    lines
}
