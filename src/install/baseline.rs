//! The config as the user wrote it: the sources without our entries.

use super::entries;
use super::find::Found;
use super::installed::Install;
use crate::base::maps::HashSet;
use crate::document::{KeyPath, Node, key_path, prefix_of};
use crate::opencode::{Format, Source, Sources};

pub struct Baseline {
    /// Our entries are blanked out, so every line keeps its number.
    pub sources: Sources,
    /// Our subagents that the user has switched off from another file.
    pub switched_off: HashSet<String>,
}

/// A top-level rule of the user's that is spelled like our disables.
pub struct UsersDisable {
    pub key: String,
    pub source: usize,
    pub line: usize,
}

impl Baseline {
    pub fn of(disk: &Sources, installs: &[Install]) -> Self {
        let mut baseline = Self { sources: disk.clone(), switched_off: HashSet::default() };
        let mut subagents: HashSet<&str> = HashSet::default();
        for install in installs {
            for (index, file) in install.sources.list.iter().enumerate() {
                if install.scope.owns(&file.path) && file.text() != disk.list[index].text() {
                    baseline.sources.set(index, file);
                }
            }
            for config in install.configs.iter().filter(|config| !config.ours.is_empty()) {
                let file = &install.sources.list[config.source];
                baseline.sources.set(config.source, &without_ours(file, config));
            }
            subagents.extend(install.subagents().map(|subagent| &*subagent.entry.name));
            let records = install.locks.receipts().flat_map(|receipt| receipt.servers.values());
            subagents.extend(records.filter_map(|record| record.subagent.as_deref()));
        }
        if !subagents.is_empty() {
            baseline.take_out_adjustments(&subagents);
        }
        baseline
    }

    fn take_out_adjustments(&mut self, subagents: &HashSet<&str>) {
        for index in 0..self.sources.list.len() {
            let file = self.sources.list[index].clone();
            let found = adjustments(&file, subagents);
            let Some(root) = file.outline().filter(|_| !found.is_empty()) else { continue };
            for (path, entry) in &found {
                let switch = entry.get("disable").or(entry.get("disabled"));
                if switch.and_then(Node::as_bool) == Some(true) {
                    self.switched_off.insert(path[1].clone());
                }
            }
            let paths: Vec<&KeyPath> = found.iter().map(|(path, _)| path).collect();
            self.sources.set_text(index, Some(&file.document().blanked(root, &paths, &[])));
        }
    }

    pub fn users_disables(&self) -> Vec<UsersDisable> {
        let mut found = Vec::new();
        for (source, file) in self.sources.list.iter().enumerate() {
            let Some(root) = file.outline() else { continue };
            let mut rules: Vec<(&str, &Node)> = Vec::new();
            if file.format == Format::Permission {
                rules.extend(root.as_map().into_iter().flat_map(|map| map.entries()));
            } else if file.format == Format::Json {
                rules.extend(root.entries_of("tools"));
                rules.extend(root.entries_of("permission"));
                let listed = root.get("permissions").and_then(Node::as_list).unwrap_or_default();
                rules.extend(
                    listed.iter().filter_map(|rule| Some((rule.get("action")?.as_str()?, rule))),
                );
            }
            for (key, node) in rules {
                if entries::disabled_stem(key).is_some() {
                    let line = file.line_at(node.range.start);
                    found.push(UsersDisable { key: key.to_owned(), source, line });
                }
            }
        }
        found
    }
}

/// What the user has added to our server or to a subagent goes with it, as it means nothing alone.
fn without_ours(file: &Source, config: &Found) -> Source {
    let Some(root) = file.outline() else { return file.clone() };
    let whole = config.router.iter().chain(config.subagents.iter().map(|agent| &agent.entry));
    let is_disable = |path: &&KeyPath| path.last().is_some_and(|key| key.ends_with("_**"));
    let disables = config.ours.values.keys().filter(is_disable);
    let paths: Vec<&KeyPath> = whole.map(|entry| &entry.path).chain(disables).collect();
    let wrappers = config.ours.wrappers.iter();
    let words = wrappers.filter_map(|(path, words)| prefix_of(root.at(path)?, words));
    let words: Vec<&Node> = words.flatten().collect();
    file.with_text(Some(&file.document().blanked(root, &paths, &words)))
}

/// An entry such as `"github": { "model": "a/b" }` in another file only adjusts our subagent.
/// It is no agent of the user's, as one with a `mode` or a prompt is.
pub fn adjustments<'a>(file: &'a Source, subagents: &HashSet<&str>) -> Vec<(KeyPath, &'a Node)> {
    let Some(root) = file.outline().filter(|_| file.format == Format::Json) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for block in ["agent", "agents"] {
        for (name, entry) in root.entries_of(block) {
            let defines_it =
                ["mode", "prompt", "system"].iter().any(|key| entry.get(key).is_some());
            if subagents.contains(name) && !defines_it {
                found.push((key_path(&[block, name]), entry));
            }
        }
    }
    found
}
