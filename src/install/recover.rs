//! The choices that show only in the files: a subagent that the user deleted, and what a lost lock
//! file had recorded.

use super::choices::{Choices, Mode};
use super::entries;
use super::find::{Found, server_names};
use super::lock::{Lock, Locks};
use super::older::Upgrade;
use crate::base::maps::{HashMap, HashSet};
use crate::opencode::{Sources, names};

pub struct Evidence<'a> {
    configs: &'a [Found],
    older: &'a Upgrade,
    /// Each server's name in the configs, by its spelling in tool names.
    names: HashMap<String, &'a str>,
}

impl<'a> Evidence<'a> {
    pub fn of(sources: &'a Sources, configs: &'a [Found], older: &'a Upgrade) -> Self {
        Self { configs, older, names: server_names(sources) }
    }

    pub fn add_to(&self, locks: &mut Locks) {
        // After a crash, a missing entry may simply not have been written yet.
        if !locks.existing().any(|lock| lock.is_pending) {
            self.note_deleted_subagents(&mut locks.shared);
            self.note_deleted_subagents(&mut locks.personal);
        }
        self.follow_renamed_groups(&mut locks.shared.receipt.choices);
        self.follow_renamed_groups(&mut locks.personal.receipt.choices);
        let unlisted: Vec<&Found> = self.configs.iter().filter(|found| found.is_unlisted).collect();
        if unlisted.is_empty() || locks.shared.npm_subagents.is_some() {
            return;
        }
        let is_personal = locks.shared.text.is_some() && locks.personal.text.is_none();
        let lock = if is_personal { &mut locks.personal } else { &mut locks.shared };
        self.note_modes(&unlisted, &mut lock.receipt.choices);
        if lock.text.is_none() {
            self.note_lost_choices(&unlisted, &mut lock.receipt.choices);
            let hides = |found: &&Found| !found.disables.is_empty() || !found.subagents.is_empty();
            lock.receipt.enabled = unlisted.iter().any(hides);
        }
    }

    /// Where a server's disable has gone too, the whole file was put back, as by a branch switch.
    fn note_deleted_subagents(&self, lock: &mut Lock) {
        if !lock.receipt.enabled {
            return;
        }
        let subagents = self.configs.iter().flat_map(|found| &found.subagents);
        let served: HashSet<&String> = subagents.flat_map(|agent| &agent.servers).collect();
        let on_agents = self.configs.iter().flat_map(|found| &found.agent_disables);
        let disabled: HashSet<&String> =
            (on_agents.chain(&self.older.denied).map(|(_, stem)| stem))
                .chain(self.configs.iter().flat_map(|found| &found.disables))
                .collect();
        let has_entries = self.configs.iter().any(|found| !found.ours.is_empty());
        let is_older = lock.is_older();
        let records = if is_older { &self.older.receipt.servers } else { &lock.receipt.servers };
        for (server, record) in records.iter().filter(|(_, record)| record.subagent.is_some()) {
            let stem = names::stem(server);
            let had_no_disable = !record.disable && !is_older && !lock.receipt.choices.no_plugin;
            if !served.contains(&stem)
                && (disabled.contains(&stem) || (had_no_disable && has_entries))
                && let Some(name) = self.names.get(&stem)
            {
                lock.receipt.choices.server_mut(name).deleted = true;
            }
        }
    }

    fn follow_renamed_groups(&self, choices: &mut Choices) {
        let subagents = || self.configs.iter().flat_map(|found| &found.subagents);
        for renamed in subagents().filter(|subagent| !subagent.is_on_record()) {
            let former = renamed.record.as_ref().and_then(|record| record.subagent.as_ref());
            if former.is_none() || subagents().any(|other| Some(&other.entry.name) == former) {
                continue;
            }
            for server in
                choices.servers.values_mut().filter(|server| server.group.as_ref() == former)
            {
                server.group = Some(renamed.entry.name.clone());
            }
        }
    }

    fn note_modes(&self, unlisted: &[&Found], choices: &mut Choices) {
        let mut choose = |stem: &str, mode, idle_timeout| {
            if let Some(name) = self.names.get(stem).filter(|name| choices.mode_of(name).is_none())
            {
                let server = choices.server_mut(name);
                server.mode = Some(mode);
                server.idle_timeout = idle_timeout;
            }
        };
        for (stem, shown) in &self.older.receipt.choices.servers {
            choose(stem, shown.mode.unwrap_or_default(), shown.idle_timeout);
        }
        for found in unlisted {
            let served: HashSet<&String> =
                found.subagents.iter().flat_map(|subagent| &subagent.servers).collect();
            for (command, words) in &found.ours.wrappers {
                let stem = names::stem(&command[command.len() - 2]);
                let mode = if found.disables.contains(&stem) { Mode::Proxy } else { Mode::Lazy };
                choose(&stem, mode, entries::idle_timeout_in(words));
            }
            for stem in found.disables.iter().filter(|stem| !served.contains(stem)) {
                choose(stem, Mode::Proxy, None);
            }
        }
    }

    fn note_lost_choices(&self, unlisted: &[&Found], choices: &mut Choices) {
        for (tool, is_pinned) in &self.older.pins {
            let owners =
                self.names.iter().filter(|(stem, _)| tool.starts_with(&format!("{stem}_")));
            if let Some((_, name)) = owners.max_by_key(|(stem, _)| stem.len()) {
                choices.server_mut(name).pins.insert(tool.clone(), *is_pinned);
            }
        }
        for found in unlisted {
            choices.no_plugin |=
                !found.agent_disables.is_empty() || !found.ours.wrappers.is_empty();
            for subagent in &found.subagents {
                if choices.model.is_none() && !subagent.entry.is_users(&["model"]) {
                    choices.model.clone_from(&subagent.model);
                }
                if subagent.servers.len() > 1 {
                    for name in subagent.servers.iter().filter_map(|stem| self.names.get(stem)) {
                        choices.server_mut(name).group = Some(subagent.entry.name.clone());
                    }
                }
            }
        }
    }
}
