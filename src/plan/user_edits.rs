//! What the user has done to our entries since we wrote them.

use std::collections::BTreeMap;

use super::install::{Install, InstalledFile};
use super::{Files, Part};
use crate::base::maps::HashSet;
use crate::install::{Choices, Mode, Version};
use crate::opencode::{
    Action, Agent, Change, Config, IntentId, Leaf, NameSet, Purpose, Rights, glob, names, spelling,
};
use crate::route::is_plain_description;

pub struct EditedSubagent {
    pub source: usize,
    /// As tool names spell it.
    pub server: String,
}

#[derive(Default)]
pub struct UserEdits {
    /// The subagents of this part that the user changed.
    pub edited: BTreeMap<String, EditedSubagent>,
    /// The same for the other installs and parts.
    pub edited_elsewhere: BTreeMap<String, EditedSubagent>,
    /// The disables that the user gave another value.
    pub flipped: HashSet<IntentId>,
    /// The disables after which the user has put a rule that lets some tools back in.
    pub outranked: HashSet<IntentId>,
    /// The description that each server's subagent has from us. A group's is under `maps+trains`.
    pub descriptions: BTreeMap<String, String>,
}

impl UserEdits {
    /// `config` is what the sources that `part` sees amount to now.
    pub fn of(files: &Files, others: &[&Install], part: Part, config: &Config) -> Self {
        let mut edits = Self::default();
        for install in others.iter().copied().chain([files.install]) {
            let is_here = install.scope == files.install.scope;
            for file in install.files.iter().filter(|file| files.sharing.sees(part, &file.now)) {
                let is_own = is_here && files.sharing.part_of(&file.now) == part;
                edits.note_subagents(file, is_own);
                let flipped = file.changed_leaves().into_iter().map(Leaf::intent);
                edits.flipped.extend(flipped.cloned());
                if is_own {
                    edits.note_descriptions(files, file, config);
                }
            }
        }
        edits.note_outranked(files, others, part, config);
        edits
    }

    fn note_subagents(&mut self, file: &InstalledFile, is_own: bool) {
        for label in file.edited.iter().filter(|label| label.intent.purpose == Purpose::Subagent) {
            let subagent =
                EditedSubagent { source: file.source, server: label.intent.subject.clone() };
            let known = if is_own { &mut self.edited } else { &mut self.edited_elsewhere };
            known.extend(label.intent.agent.clone().map(|name| (name, subagent)));
        }
    }

    fn note_descriptions(&mut self, files: &Files, file: &InstalledFile, config: &Config) {
        // Release 0.1 took a server's words as they came, addresses and all.
        let is_old = files.install.locks.shared.receipt.version == Version::FirstRelease;
        for leaf in file.record.leaves.iter().filter(|leaf| leaf.purpose() == Purpose::Subagent) {
            let server = &leaf.intent().subject;
            let text = spelling::description(&file.now, leaf);
            let text = text.filter(|text| !is_old || is_plain_description(text, server));
            let agent = leaf.intent().agent.as_ref().and_then(|name| config.agents.get(name));
            let stems: Vec<&str> = agent.into_iter().flat_map(Agent::marked_servers).collect();
            let key = if stems.len() > 1 { stems.join("+") } else { server.clone() };
            self.descriptions.extend(text.map(|text| (key, text.to_owned())));
        }
    }

    /// Each disable won when it was written, so a rule that beats the last of them came later.
    fn note_outranked(&mut self, files: &Files, others: &[&Install], part: Part, config: &Config) {
        let mut disables: BTreeMap<&IntentId, (Vec<&str>, bool)> = BTreeMap::new();
        let mut restored = HashSet::default();
        for install in others.iter().copied().chain([files.install]) {
            let seen = install.files.iter().filter(|file| files.sharing.sees(part, &file.now));
            let hides = seen.flat_map(|file| &file.record.leaves);
            for leaf in hides.filter(|leaf| leaf.keys().len() > 1) {
                if leaf.purpose() == Purpose::Unhide {
                    restored.insert(IntentId { purpose: Purpose::Hide, ..leaf.intent().clone() });
                }
                if leaf.purpose() != Purpose::Hide {
                    continue;
                }
                let (keys, is_here) = disables.entry(leaf.intent()).or_default();
                keys.extend(spelling::rule_key(leaf));
                *is_here |= install.scope == files.install.scope;
            }
        }
        // What comes after those is a rule of ours.
        disables.retain(|intent, _| !restored.contains(*intent));
        for (intent, (keys, is_here)) in disables {
            let agent = intent.agent.as_ref().and_then(|agent| config.agents.get(agent));
            let prefix = names::prefix(&intent.subject);
            // Another scope's disable may have come later than a rule for the whole server.
            let is_meant = |key: &str| is_here || !glob::is_all_of(key, &prefix);
            let nested = config.servers.keys().map(|other| names::prefix(other));
            let nested = nested.filter(|other| other.starts_with(&prefix) && *other != prefix);
            let except = nested.map(|other| other + "*").collect();
            let names = NameSet { prefix: prefix.clone(), except, also: Vec::new() };
            let lets_in = |agent: &Agent| {
                let sent = Rights::sent(&agent.rules, &prefix);
                let mut exact = keys.iter().filter(|key| !key.ends_with('*')).peekable();
                match exact.peek() {
                    Some(_) => exact.any(|key| agent.rules.sends(&key.replace('?', "_"))),
                    None => sent.allow_any(&names),
                }
            };
            if agent
                .is_some_and(|agent| later_exceptions(agent, &keys).any(is_meant) && lets_in(agent))
            {
                self.outranked.insert(intent.clone());
            }
        }
    }

    pub fn edited_subagent_of(&self, server: &str) -> Option<&String> {
        let stem = names::stem(server);
        self.edited.iter().find(|(_, subagent)| subagent.server == stem).map(|(name, _)| name)
    }
}

/// The agent's own rules that come after all of `keys`, and let back in something that those deny.
/// A bare `*` is no word on any server, so a sync puts our keys behind it.
fn later_exceptions<'a>(agent: &'a Agent, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let last = agent.own.0.iter().rposition(|rule| keys.contains(&&*rule.permission));
    let later = agent.own.0.iter().skip(last.map_or(usize::MAX, |at| at + 1));
    later.filter(|rule| rule.action != Action::Deny).map(|rule| &*rule.permission).filter(|later| {
        !glob::is_all_of(later, "") && keys.iter().any(|key| glob::overlap(key, later))
    })
}

/// Adds to a part's choices those that show only in its files.
pub fn note_choices(files: &Files, part: Part, servers: &[&String], choices: &mut Choices) {
    note_deletions(files, part, servers, choices);
    note_unlisted_modes(files, part, servers, choices);
    if files.install.locks.of(part).text.is_none() {
        note_lost_choices(files, part, servers, choices);
    }
}

/// Without a lock file, our entries still show the pins, the groups and the model.
fn note_lost_choices(files: &Files, part: Part, servers: &[&String], choices: &mut Choices) {
    let own = files.install.files.iter().filter(|file| files.sharing.part_of(&file.now) == part);
    let mut members: BTreeMap<&String, Vec<&String>> = BTreeMap::new();
    for leaf in own.flat_map(|file| &file.record.leaves) {
        let IntentId { purpose, subject, agent } = leaf.intent();
        if matches!(purpose, Purpose::Pin | Purpose::Unpin) {
            let owners =
                servers.iter().filter(|server| subject.starts_with(&names::prefix(server)));
            if let Some(server) = owners.max_by_key(|server| server.len()) {
                choices.server_mut(server).pins.insert(subject.clone(), *purpose == Purpose::Pin);
            }
        }
        choices.model = choices.model.take().or_else(|| spelling::model(leaf));
        let server = spelling::marked_server(leaf)
            .and_then(|stem| servers.iter().find(|own| names::stem(own) == stem));
        if let Some((agent, server)) = agent.as_ref().zip(server) {
            members.entry(agent).or_default().push(server);
        }
    }
    for (group, servers) in members.into_iter().filter(|(_, servers)| servers.len() > 1) {
        servers
            .into_iter()
            .for_each(|server| choices.server_mut(server).group = Some(group.clone()));
    }
}

/// Which subagents the user deleted, and which of their settings.
fn note_deletions(files: &Files, part: Part, servers: &[&String], choices: &mut Choices) {
    let Files { install, sharing, .. } = files;
    // After a crash, a missing entry may simply not have been written yet.
    if install.locks.receipts().any(|receipt| receipt.pending) {
        return;
    }
    let own = || install.files.iter().filter(|file| sharing.part_of(&file.now) == part);
    let intact = |file: &'_ InstalledFile, is_wanted: &dyn Fn(&Leaf) -> bool| {
        let leaves = &file.record.leaves;
        file.now
            .outline()
            .is_some_and(|root| leaves.iter().any(|leaf| is_wanted(leaf) && leaf.is_intact(root)))
    };
    for file in own() {
        // Where the disables have gone too, the whole file was put back, as by a branch switch.
        for label in
            file.missing.iter().filter(|_| install.locks.are_enabled() && intact(file, &|_| true))
        {
            let stem = &label.intent.subject;
            let hides_it =
                |leaf: &Leaf| leaf.purpose() == Purpose::Hide && leaf.intent().subject == *stem;
            let is_replaced = install.subagents().iter().any(|(_, server)| server == stem);
            if !is_replaced && own().any(|file| intact(file, &hides_it)) {
                let named = servers.iter().filter(|server| names::stem(server) == *stem);
                named.for_each(|server| choices.server_mut(server).deleted = true);
                let grouped = choices
                    .servers
                    .values_mut()
                    .filter(|own| own.group.is_some() && own.group == label.intent.agent);
                grouped.for_each(|own| own.deleted = true);
            }
        }
        let Some(root) = file.now.outline() else { continue };
        for leaf in file.record.leaves.iter().filter(|leaf| leaf.purpose().writes_whole_entry()) {
            if let Some(name) = &leaf.intent().agent
                && !leaf.is_present(root)
                && let Some(setting) = spelling::optional_setting(leaf)
            {
                choices.omitted.entry(name.clone()).or_default().insert(setting);
            }
        }
    }
}

/// Without a lock file, the edits in a server's entry show which mode was chosen for it.
fn note_unlisted_modes(files: &Files, part: Part, servers: &[&String], choices: &mut Choices) {
    let unlisted = files
        .install
        .files
        .iter()
        .filter(|file| file.has_unlisted && files.sharing.part_of(&file.now) == part);
    for (file, leaf) in
        unlisted.flat_map(|file| file.record.leaves.iter().map(move |leaf| (file, leaf)))
    {
        let (mode, words) = match (leaf.purpose(), &leaf.change) {
            (Purpose::Wrap, Change::Prefix(words)) => (Mode::Lazy, &words[..]),
            (Purpose::SwitchOff | Purpose::Proxy, _) => (Mode::Proxy, &[][..]),
            _ => continue,
        };
        let server = servers.iter().find(|server| names::stem(server) == leaf.intent().subject);
        if let Some(server) = server.filter(|server| choices.mode_of(server).is_none())
            && file.now.outline().is_some_and(|root| leaf.is_intact(root))
        {
            let own = choices.server_mut(server);
            own.mode = Some(mode);
            own.idle_timeout =
                words.iter().find_map(|word| word.strip_prefix("--idle-timeout=")?.parse().ok());
        }
    }
}
