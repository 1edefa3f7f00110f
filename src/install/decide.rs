//! Decides which entries one part of an install has: the team's, or the personal one.

use super::choices::{Mode, ServerChoices};
use super::decider::{Decider, Decision, Inherited, Needs, Prefixes};
use super::entries::{self, Entries, MANAGED};
use super::find::FoundEntry;
use super::inputs::Inputs;
use super::no_plugin::WithoutPlugin;
use super::plan::Files;
use super::receipt::ServerRecord;
use super::router::Router;
use super::subagents::{self, Namer, Wanted};
use super::teams::Part;
use crate::base::error::{Error, Result};
use crate::base::maps::{HashSet, IndexMap};
use crate::document::{Node, key_path};
use crate::opencode::{Endpoint, Format, Level, PROGRAM, Server, Source, glob, names, placeholder};

impl<'a> Decider<'a> {
    pub fn decide(&self) -> Result<Decision> {
        let found_routers = self.found.iter().filter_map(|found| found.router.as_ref());
        let written = self.covered.router.iter().map(|(name, _)| name);
        let written = written.chain(found_routers.map(|router| &router.name));
        let router = Router::of(self.config, self.inputs.everything, written);
        let prefixes = Prefixes::of(self.config);
        let without_plugin = if self.scopes[0].uses_plugin() {
            None
        } else {
            Some(WithoutPlugin::new(self, &router, &prefixes)?)
        };

        let mut decision = Decision::default();
        let mut needs = Needs::default();
        let mut namer = Namer::new(self);
        let variable_rules = self.variable_rules();
        for server in router.others(self.config) {
            decision.servers.insert(server.name.clone(), ServerRecord::default());
            self.check_our_files_lack_spelling(server)?;
            let prefix = names::prefix(&server.name);
            let is_denied = self.config.inherited.deny_all_of(&prefix)
                && !variable_rules.iter().any(|key| glob::may_start_with(key, &prefix));
            if !server.enabled || is_denied {
                continue;
            }
            let mut choices = self.in_force(server);
            if choices.mode == Some(Mode::Lazy)
                && matches!(server.endpoint, Endpoint::Remote { .. })
            {
                needs.refuse(server, Mode::Lazy, "it is remote, so there is no process to delay");
                choices.mode = Some(Mode::Subagent);
            }
            if choices.mode == Some(Mode::Direct) {
                continue;
            }
            match &without_plugin {
                Some(without_plugin) => {
                    without_plugin.place(server, &choices, &mut namer, &mut needs)
                }
                None => self.place(server, &choices, &prefixes, &mut namer, &mut needs),
            }
        }
        decision.notes.append(&mut namer.notes);

        let timeout_ms = without_plugin.as_ref().and_then(|_| WithoutPlugin::call_timeout(&needs));
        self.add_router(&router, timeout_ms, &mut decision)?;
        self.add_disables(&needs.disables, &mut decision)?;
        if let Some(without_plugin) = &without_plugin {
            without_plugin.add_entries(&needs, &mut decision)?;
        }
        self.add_subagents(&needs, without_plugin.as_ref(), &mut decision)?;
        decision.obstacles = needs.obstacles;
        Ok(decision)
    }

    /// The keys of the top-level rules that take their value from a placeholder. They may read
    /// otherwise in the next run or for a teammate, so no entry may depend on them.
    fn variable_rules(&self) -> Vec<String> {
        let mut keys = Vec::new();
        let Inputs { baseline, files, .. } = self.inputs;
        for source in baseline.list.iter().filter(|source| files.sharing.sees(self.part, source)) {
            let (Some(root), Some(text)) = (source.outline(), source.text()) else { continue };
            let is_variable = |node: &Node| {
                text.get(node.range.clone()).is_some_and(|raw| !placeholder::spans(raw).is_empty())
            };
            let blocks = ["tools", "permission", "permissions"].map(|name| root.get(name));
            for block in blocks.into_iter().flatten().filter(|_| source.format == Format::Json) {
                match block.as_map() {
                    Some(rules) => {
                        let variable =
                            rules.entries().into_iter().filter(|(_, node)| is_variable(node));
                        keys.extend(variable.map(|(key, _)| key.to_owned()));
                    }
                    None if is_variable(block) => keys.push("*".to_owned()),
                    None => {}
                }
            }
        }
        keys
    }

    /// With the plugin, which hides a server whether or not it has these entries.
    fn place(
        &self,
        server: &'a Server,
        choices: &ServerChoices,
        prefixes: &Prefixes,
        namer: &mut Namer,
        needs: &mut Needs<'a>,
    ) {
        let stem = names::stem(&server.name);
        let inherited = self.covered.subagents.get(&stem);
        // A top-level deny would take the tools from an open subagent, which inherits them.
        let has_open_subagent = inherited.is_some_and(|subagent| !subagent.is_closed);
        if !has_open_subagent
            && !self.covered.disables.contains(&stem)
            && self.can_single_out(server, prefixes)
        {
            needs.disables.push(server);
        }
        if !choices.mode.unwrap_or_default().has_subagent() || choices.deleted {
            return;
        }
        let name = match (namer.group_of(server), inherited) {
            (Some(group), _) => group,
            (None, None) => namer.name_for(server),
            // An entry of the same name merges with the other install's, and gives it our model.
            (None, Some(subagent)) if subagent.is_closed && self.has_other_model(subagent) => {
                subagent.name.clone()
            }
            (None, Some(_)) => return,
        };
        needs.subagents.entry(name).or_default().push(server);
    }

    fn has_other_model(&self, subagent: &Inherited) -> bool {
        !self.is_for_team()
            && self.model.is_some_and(|model| subagent.model.as_ref() != Some(model))
    }

    /// An entry that the user has edited stays where it is.
    fn config_for(&self, found: Option<(usize, &FoundEntry)>) -> Result<usize> {
        match found {
            Some((source, entry)) if entry.is_edited => Ok(source),
            _ => self.target(),
        }
    }

    fn add_router(
        &self,
        router: &Router,
        timeout_ms: Option<u64>,
        decision: &mut Decision,
    ) -> Result<()> {
        // The team's entry cannot name a path on this machine, so a personal one may replace it.
        let launcher = if self.is_for_team() { PROGRAM } else { &self.inputs.launcher };
        let is_covered = self.covered.router.as_ref().is_some_and(|(name, program)| {
            *name == router.name && (program != PROGRAM || launcher == PROGRAM)
        });
        let is_needed = self.part == Part::Shared || !is_covered || timeout_ms.is_some();
        let mut found = Vec::from_iter(
            self.found.iter().filter_map(|found| Some((found.source, found.router.as_ref()?))),
        );
        if is_needed && !router.by_user {
            let position = found.iter().rposition(|(_, entry)| entry.name == router.name);
            let current = position.map(|position| found.remove(position));
            let path =
                current.map_or(key_path(&["mcp", &router.name]), |(_, old)| old.path.clone());
            let mut wanted = Entries::router(&path, launcher, timeout_ms);
            if let Some((_, entry)) = current {
                wanted.values.retain(|path, _| !entry.users_values.contains(path));
            }
            decision.entries.entry(self.config_for(current)?).or_default().append(wanted);
            decision.router = Some((router.name.clone(), launcher.to_owned()));
        }
        for (source, entry) in found.into_iter().filter(|(_, entry)| entry.is_edited) {
            decision.entries.entry(source).or_default().append(given_to_user(entry));
        }
        Ok(())
    }

    fn add_disables(&self, servers: &[&Server], decision: &mut Decision) -> Result<()> {
        let written: HashSet<&String> =
            self.found.iter().flat_map(|found| &found.disables).collect();
        for server in servers {
            let key = entries::disable_key(&server.name);
            if !written.contains(&names::stem(&server.name)) {
                self.check_spelling_is_free(&key, |source| source.level != Level::Environment)?;
            }
            decision.entries.entry(self.target()?).or_default().set(&[], &["tools", &key], false);
            decision.servers[&server.name].disable = true;
        }
        Ok(())
    }

    /// Beside our entries, such a key would pass for ours once the lock file is lost.
    fn check_our_files_lack_spelling(&self, server: &Server) -> Result<()> {
        if self.inputs.users_disables.is_empty() {
            return Ok(());
        }
        let Files { install, sharing, .. } = &self.inputs.files;
        self.check_spelling_is_free(&entries::disable_key(&server.name), |source| {
            install.scope.owns(&source.path) && sharing.part_of(source) == self.part
        })
    }

    /// The plugin could not tell such a rule from ours, and on version 1 the two would merge.
    fn check_spelling_is_free(&self, key: &str, counts: impl Fn(&Source) -> bool) -> Result<()> {
        let sources = &self.inputs.files.sources.list;
        let mut rules = self.inputs.users_disables.iter();
        match rules.find(|rule| rule.key == key && counts(&sources[rule.source])) {
            None => Ok(()),
            Some(rule) => {
                let cause =
                    format!("`{key}` is how mcp-triage spells its own rule for this server");
                let hint = format!(
                    "nothing was written; if the rule is yours, write it as `{}`, which means the same, and otherwise delete it",
                    &key[..key.len() - 1]
                );
                Err(Error::at(&sources[rule.source].path, rule.line, cause).hint(hint))
            }
        }
    }

    fn add_subagents(
        &self,
        needs: &Needs,
        without_plugin: Option<&WithoutPlugin>,
        decision: &mut Decision,
    ) -> Result<()> {
        let mut found = IndexMap::default();
        for config in &self.found {
            let named = config.subagents.iter().map(|subagent| (&subagent.entry.name, subagent));
            found.extend(named.map(|(name, subagent)| (name, (config.source, subagent))));
        }
        for (name, servers) in &needs.subagents {
            let current = found.swap_remove(name);
            let deny_list = without_plugin.map(|without| without.deny_list(name, servers));
            let wanted = Wanted { name, servers, deny_list };
            let (entries, record) = wanted.spell(self, current.map(|(_, subagent)| subagent));
            let source = self.config_for(current.map(|(source, old)| (source, &old.entry)))?;
            decision.entries.entry(source).or_default().append(entries);
            for server in servers {
                let ServerRecord { disable, denied_to, .. } =
                    decision.servers[&server.name].clone();
                decision.servers[&server.name] =
                    ServerRecord { disable, denied_to, ..record.clone() };
            }
            decision.notes.extend(wanted.note_on_given_tools(self));
        }
        for (source, subagent) in found.into_values().filter(|(_, old)| old.entry.is_edited) {
            // The user's copy of a subagent, ours or another install's, goes on working beside it.
            let is_a_copy = without_plugin.is_none()
                && subagent.is_closed
                && subagent.servers.iter().all(|stem| {
                    has_subagent(needs, stem) || self.covered.subagents.contains_key(stem)
                });
            let entries = if is_a_copy {
                subagent.entry.ours.clone()
            } else {
                let file = self.inputs.files.name_of(source);
                decision.notes.push(subagents::note_on_kept(subagent, &file));
                subagents::keep_record(subagent, &mut decision.servers);
                subagents::switched_off(subagent)
            };
            decision.entries.entry(source).or_default().append(entries);
        }
        Ok(())
    }
}

fn has_subagent(needs: &Needs, stem: &str) -> bool {
    needs.subagents.values().flatten().any(|server| names::stem(&server.name) == stem)
}

/// An edited entry of our server stays whole, since half of one is a config that OpenCode rejects.
/// Without our sign it is the user's from now on.
pub fn given_to_user(router: &FoundEntry) -> Entries {
    let mut kept = router.ours.clone();
    kept.values.retain(|path, _| path.last().is_none_or(|key| key != MANAGED));
    kept
}
