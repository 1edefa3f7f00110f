//! What the user has done to our entries since we wrote them.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value as Json;

use super::Situation;
use super::subagent::is_optional_key;
use crate::document::{Map, Node, leaves};
use crate::error::Result;
use crate::opencode::{Place, names};
use crate::receipt::Receipt;

#[derive(Default)]
pub struct Survey {
    /// Our subagents that the user changed, each with the position of its file.
    pub edited: BTreeMap<String, usize>,
    /// Those of them that the user switched off.
    pub switched_off: HashSet<String>,
    /// The rule keys by which the user lets one of them use something, each with its name.
    pub allows: Vec<(String, String)>,
    /// Our entries under `mcp` that the user changed.
    pub edited_servers: HashSet<(usize, String)>,
    /// The leaves to which the user gave another value.
    pub overridden: Vec<Place>,
    /// The description that we last gave each server's subagent.
    pub descriptions: BTreeMap<String, String>,
}

impl Survey {
    /// Also notes in `choices` which subagents were deleted, and which of their keys.
    pub fn of(situation: &Situation, choices: &mut Receipt) -> Result<Self> {
        let mut survey = Self::default();
        // After a crash, a missing entry may simply not have been written yet.
        let settled = !choices.pending;
        let (mut present, mut intact_rules) = (HashSet::new(), Vec::new());
        for (index, file, record) in situation.install.records(situation.sources) {
            let source = &situation.sources.list[index];
            let mut document = source.document();
            if document.lacks_root() {
                continue;
            }
            let fault = |fault| source.error(&fault);
            let root = document.outline().map_err(fault)?;
            let wholes = situation.install.wholes(file, record, &root);
            document.undo(&record.edits, &|_| false).map_err(fault)?;
            let residue = document.outline().map_err(fault)?;
            for whole @ [block, name] in &wholes {
                let is_agent = block == "agent";
                present.extend(is_agent.then(|| name.clone()));
                match residue.at(whole) {
                    Some(entry) if is_agent => survey.note_edited(name, index, entry),
                    Some(_) => drop(survey.edited_servers.insert((index, name.clone()))),
                    None => {}
                }
            }
            for (path, value) in leaves(&record.edits) {
                let found = root.at(&path);
                let subagent = match &path[..] {
                    [block, name, rest @ ..] if block == "agent" => {
                        choices.subagents.get_mut(name).map(|record| (name, record, rest.join(".")))
                    }
                    _ => None,
                };
                match (subagent, found) {
                    (Some((name, record, key)), _) => {
                        if let ("description", Json::String(text)) = (key.as_str(), &value) {
                            survey.descriptions.insert(record.server.clone(), text.clone());
                        }
                        if found.is_none()
                            && settled
                            && present.contains(name)
                            && is_optional_key(&key)
                        {
                            record.omit.push(key);
                        }
                    }
                    (None, Some(node)) if node.equals(&value) => {
                        intact_rules.extend(path.last().cloned())
                    }
                    (None, Some(_)) => survey.overridden.push(Place { source: index, path }),
                    (None, None) => {}
                }
            }
        }
        survey.add_plugin_subagents(situation, choices);
        present.extend(survey.edited.keys().cloned());
        for (_, subagent) in choices.subagents.extract_if(.., |name, _| !present.contains(name)) {
            let prefix = names::prefix(&subagent.server);
            if settled && choices.enabled && intact_rules.iter().any(|key| key.starts_with(&prefix))
            {
                choices.servers.entry(subagent.server).or_default().deleted = true;
            }
        }
        Ok(survey)
    }

    fn note_edited(&mut self, name: &str, source: usize, entry: &Node) {
        self.edited.insert(name.to_owned(), source);
        if entry.get("disable").and_then(Node::as_bool) == Some(true) {
            self.switched_off.insert(name.to_owned());
            return;
        }
        let rules = ["tools", "permission"]
            .into_iter()
            .filter_map(|block| entry.get(block)?.as_map())
            .flat_map(Map::entries);
        let allows = rules.filter(|(_, rule)| {
            rule.as_bool() == Some(true) || matches!(rule.as_str(), Some("allow" | "ask"))
        });
        self.allows.extend(allows.map(|(key, _)| (name.to_owned(), key.to_owned())));
    }

    /// A subagent of the npm plugin's that the user has added to carries on as an edited one of ours.
    fn add_plugin_subagents(&mut self, situation: &Situation, choices: &Receipt) {
        for name in choices.plugin.iter().flatten() {
            let found =
                super::takeover::find_subagent(situation.sources, &situation.install.scope, name);
            if let Some(found) =
                found.filter(|found| found.customised && situation.install.receipt.version == 1)
            {
                self.note_edited(name, found.source, &found.entry);
            } else if let Some(source) =
                super::takeover::unfinished(situation.sources, situation.install, name)
            {
                self.edited.insert(name.clone(), source);
            }
        }
    }
}
