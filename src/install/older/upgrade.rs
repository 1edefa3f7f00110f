//! Turns an older install into today's shape, in memory.

use std::collections::BTreeSet;

use super::OlderLock;
use super::file_record::FileRecord;
use super::leaf::{Change, Leaf, Purpose};
use super::recognise::recognise;
use super::records::{self, Records};
use super::scope_file::Recorded;
use super::signs;
use crate::base::error::Result;
use crate::base::maps::{HashSet, IndexMap, IndexSet};
use crate::document::{KeyPath, Node, Patch};
use crate::install::choices::Mode;
use crate::install::doubt::Doubt;
use crate::install::entries::{self, MANAGED, PROMPT, WORKING_TOOLS};
use crate::install::lock::Locks;
use crate::install::receipt::{ConfigRecord, Receipt, ServerRecord};
use crate::opencode::{Format, Scope, Source, Sources};
use crate::route::is_plain_description;

/// What an older install still does on disk, and what must carry over from it. Servers are
/// spelled as in tool names.
#[derive(Default)]
pub struct Upgrade {
    /// The positions of the files that hold its entries.
    pub files: BTreeSet<usize>,
    /// Those among them that no lock file listed in full.
    pub unlisted: HashSet<usize>,
    /// What a lock file of today would say of the upgraded files. Its choices are those that only
    /// the entries show.
    pub receipt: Receipt,
    /// The pins that its entries show, by the tool's full name.
    pub pins: Vec<(String, bool)>,
    /// Each agent with a server that it is denied.
    pub denied: Vec<(String, String)>,
    /// The servers that OpenCode does not start, and that the proxy of `serve` runs.
    pub switched_off: HashSet<String>,
    /// Those of them whose entries are no longer where it switched them off.
    pub lost_switches: IndexSet<String>,
    /// Each subagent with a built-in tool whose deny the user took out of it.
    pub given_tools: IndexSet<(String, String)>,
    pub doubts: Vec<Doubt>,
}

/// Gives the scope's files in `sources` their upgraded text. `is_as_npm_left_it` picks the files
/// that an older takeover listed, and never came to write.
pub fn upgrade(
    sources: &mut Sources,
    scope: &Scope,
    locks: &Locks,
    is_as_npm_left_it: impl Fn(usize) -> bool,
) -> Result<Upgrade> {
    let older: Vec<&OlderLock> = locks.existing().flat_map(|lock| &lock.older).collect();
    let mut upgrade = Upgrade::default();
    if older.is_empty() && !may_have_older_entries(sources, scope, locks) {
        return Ok(upgrade);
    }
    let mut records = records::listed(sources, scope, &older);
    records.retain(|index, _| !is_as_npm_left_it(*index));
    upgrade.add_unlisted(sources, scope, locks, &mut records);
    records::follow_wrappers(sources, scope, &mut records);
    for (subagent, settings) in older.iter().flat_map(|lock| &lock.omitted) {
        for tool in settings.iter().filter_map(|setting| setting.strip_prefix("tools.")) {
            upgrade.note_given_tool(subagent, tool);
        }
    }
    // Release 0.1 took a server's words as they came, addresses and all.
    let distrusts_descriptions = older.iter().any(|lock| lock.version == 2);
    for (index, mut record) in records {
        let source = sources.list[index].clone();
        let Some(root) = source.try_outline()? else { continue };
        upgrade.note_subagents(&record);
        records::drop_absent_subagents(root, &mut record);
        upgrade.note_effects(index, root, &record);
        let is_spared = |leaf: &Leaf| stays(leaf, root, distrusts_descriptions);
        let undone = record.undo(&source, is_spared)?;
        sources.set(index, &with_todays_keys(&undone, root, &record)?);
        if source.format == Format::Json {
            let name = scope.relative(&source.path).unwrap_or_default();
            upgrade.receipt.configs.insert(name, config_record(&record));
        }
    }
    Ok(upgrade)
}

/// Release 0.1 left no sign, so any scope without a sign of a later one may have its entries.
fn may_have_older_entries(sources: &Sources, scope: &Scope, locks: &Locks) -> bool {
    let texts = || sources.files_of(scope).filter_map(|(_, source)| source.text());
    let is_later = |text: &str| text.contains(MANAGED) || text.contains(entries::MARKER);
    texts().any(|text| signs::are_in(text))
        || !(locks.exist() || texts().any(|text| is_later(text)))
}

/// Our server stays as it is, and a subagent keeps what today's would have too.
fn stays(leaf: &Leaf, root: &Node, distrusts_descriptions: bool) -> bool {
    let is_plain = || {
        let text = root.at(&leaf.path).and_then(Node::as_str);
        text.is_some_and(|text| is_plain_description(text, &leaf.intent().subject))
    };
    match leaf.purpose() {
        Purpose::Router => true,
        Purpose::Subagent if leaf.keys() == ["description"] => {
            !distrusts_descriptions || is_plain()
        }
        Purpose::Subagent => leaf.keys() == ["mode"] || leaf.keys() == ["model"],
        _ => false,
    }
}

/// The servers that each subagent is for, by the path of its entry.
fn subagents(record: &FileRecord) -> IndexMap<&KeyPath, IndexSet<&str>> {
    let mut found: IndexMap<&KeyPath, IndexSet<&str>> = IndexMap::default();
    for leaf in record.leaves.iter().filter(|leaf| leaf.purpose() == Purpose::Subagent) {
        let stems = found.entry(&leaf.label.entry).or_default();
        stems.insert(&leaf.intent().subject);
        stems.extend(leaf.keys().last().and_then(|key| entries::marked_stem(key)));
    }
    found
}

/// Closes the subagents that `undone` still has, and signs our server. `before` is the file's
/// outline with the older entries.
fn with_todays_keys(undone: &Source, before: &Node, record: &FileRecord) -> Result<Source> {
    let Some(root) = undone.outline().filter(|_| undone.format == Format::Json) else {
        return Ok(undone.clone());
    };
    let below = |entry: &[String], keys: &[&str]| -> KeyPath {
        entry.iter().cloned().chain(keys.iter().map(ToString::to_string)).collect()
    };
    let mut patch = Patch::default();
    for (entry, stems) in subagents(record) {
        let Some(subagent) = root.at(entry) else { continue };
        let had_prompt = before.at(entry).is_some_and(|old| old.get("prompt").is_some());
        if had_prompt && subagent.get("prompt").is_none() {
            patch.set(&below(entry, &["prompt"]), PROMPT);
        }
        patch.add_in_front_of(&below(entry, &["tools"]));
        if subagent.at(&["tools", "*"]).is_none() {
            patch.set(&below(entry, &["tools", "*"]), false);
        }
        for stem in stems {
            patch.set(&below(entry, &["tools", &entries::marker(stem)]), false);
        }
    }
    let router = record.leaves.iter().find(|leaf| leaf.purpose() == Purpose::Router);
    if let Some(leaf) = router.filter(|leaf| root.at(&leaf.label.entry).is_some()) {
        patch.set(&below(&leaf.label.entry, &["environment", MANAGED]), "1");
    }
    let mut document = undone.document();
    document.apply(&patch).map_err(|fault| undone.error(&fault))?;
    Ok(undone.with_text(Some(&document.text)))
}

fn config_record(record: &FileRecord) -> ConfigRecord {
    let timeout = record.leaves.iter().find_map(|leaf| match &leaf.change {
        Change::Add(value) if leaf.purpose() == Purpose::Router => value.as_u64(),
        _ => None,
    });
    ConfigRecord {
        origin: record.origin,
        empty_maps: record.gaps.clone().into_iter().collect(),
        timeout,
    }
}

impl Upgrade {
    fn add_unlisted(&mut self, sources: &Sources, scope: &Scope, locks: &Locks, all: &mut Records) {
        let lookalikes = all
            .iter()
            .flat_map(|(source, record)| record.lookalikes.iter().map(|path| (*source, &path[..])));
        let recorded = Recorded {
            leaves: all.iter().map(|(source, record)| (*source, &record.leaves[..])).collect(),
            lookalikes: lookalikes.collect(),
            is_marked: locks.existing().any(|lock| lock.version >= 3),
            has_lock: locks.exist(),
        };
        let mut found = recognise(sources, scope, &recorded);
        self.unlisted = records::add_recognised(sources, all, &mut found);
        self.doubts = found.doubts;
    }

    fn note_given_tool(&mut self, subagent: &str, tool: &str) {
        if WORKING_TOOLS.contains(&tool) {
            self.given_tools.insert((subagent.to_owned(), tool.to_owned()));
        }
    }

    /// Also those that the user has deleted since, so that they stay deleted.
    fn note_subagents(&mut self, record: &FileRecord) {
        for (entry, stems) in subagents(record) {
            let mut written =
                ServerRecord { subagent: entry.last().cloned(), ..Default::default() };
            for leaf in record.leaves.iter().filter(|leaf| leaf.label.entry == *entry) {
                match &leaf.change {
                    Change::AddProse(print) if leaf.keys() == ["description"] => {
                        written.wording = Some(print.clone());
                    }
                    Change::Add(model) if leaf.keys() == ["model"] => {
                        written.model = model.as_str().map(str::to_owned);
                    }
                    _ => {}
                }
            }
            for stem in stems {
                self.receipt.servers.insert(stem.to_owned(), written.clone());
            }
        }
    }

    fn note_effects(&mut self, index: usize, root: &Node, record: &FileRecord) {
        for leaf in &record.leaves {
            let subject = &leaf.intent().subject;
            let agent = &leaf.intent().agent;
            if !leaf.is_intact(root) {
                if leaf.purpose() == Purpose::SwitchOff && root.at(&leaf.label.entry).is_none() {
                    self.lost_switches.insert(subject.clone());
                }
                if let (Purpose::Confine, Some(subagent), [_, tool]) =
                    (leaf.purpose(), agent, leaf.keys())
                    && root.at(&leaf.path).is_none()
                {
                    self.note_given_tool(subagent, tool);
                }
                continue;
            }
            self.files.insert(index);
            match (leaf.purpose(), &leaf.change, agent) {
                (Purpose::Hide, _, Some(agent)) => {
                    self.denied.push((agent.clone(), subject.clone()));
                }
                (Purpose::Wrap, Change::Prefix(words), _) => {
                    let choices = self.receipt.choices.server_mut(subject);
                    choices.mode = Some(Mode::Lazy);
                    choices.idle_timeout = entries::idle_timeout_in(words);
                }
                (Purpose::Proxy, ..) => {
                    self.receipt.choices.server_mut(subject).mode = Some(Mode::Proxy);
                }
                (Purpose::SwitchOff, ..) => {
                    self.receipt.choices.server_mut(subject).mode = Some(Mode::Proxy);
                    self.switched_off.insert(subject.clone());
                }
                (Purpose::Pin, ..) => self.pins.push((subject.clone(), true)),
                (Purpose::Unpin, ..) => self.pins.push((subject.clone(), false)),
                _ => {}
            }
        }
    }
}
