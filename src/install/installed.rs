//! One scope's install as it stands: its lock files, and our entries in its configs.

use super::doubt::Doubt;
use super::edit::edit;
use super::entries::{self, Entries, MANAGED, MARKER};
use super::find::{Found, FoundSubagent, Known, server_names};
use super::from_npm::{self, NpmPlugin};
use super::lock::Locks;
use super::older::{self, Upgrade};
use super::receipt::{ConfigRecord, Origin, Receipt};
use super::recover::Evidence;
use crate::base::error::{Error, Result};
use crate::base::maps::IndexSet;
use crate::document::{Fault, Node, key_path};
use crate::opencode::{Format, Level, Scope, Source, Sources};

/// How many entries a message names before it gives only their number.
const MOST_NAMED: usize = 200;

pub struct Install {
    pub scope: Scope,
    pub locks: Locks,
    /// A plugin of ours for today's entries is in its folder.
    pub has_plugin: bool,
    /// The sources, with what the npm plugin or an older release wrote here in today's shape.
    pub(super) sources: Sources,
    pub(super) configs: Vec<Found>,
    pub(super) older: Upgrade,
    pub(super) npm_plugin: NpmPlugin,
    /// A change here takes out the set-up of the npm plugin.
    pub(super) takes_over: bool,
    doubts: Vec<Doubt>,
}

/// What is on disk around a scope's configs.
#[derive(Default)]
pub struct Surroundings {
    pub npm_plugin: NpmPlugin,
    /// The scope has a plugin of any of our releases at the usual path.
    pub has_plugin_file: bool,
    pub has_personal_plugin_file: bool,
    pub has_global_lock: bool,
}

impl Install {
    /// It needs no more than the scope's own files, and those need not make a valid config.
    pub fn read(
        disk: &Sources,
        scope: Scope,
        mut locks: Locks,
        surroundings: Surroundings,
    ) -> Result<Self> {
        let npm_plugin = surroundings.npm_plugin;
        let mut sources = disk.clone();
        from_npm::take_over(&mut sources, &scope, &mut locks.shared)?;
        let takes_over =
            locks.shared.npm_subagents.is_some() || (!locks.exist() && npm_plugin.is_loaded());
        if takes_over {
            npm_plugin.unload(&mut sources, &scope)?;
        }
        let is_as_npm_left_it = |index| npm_plugin.has_entries(disk, index, &locks.shared);
        let mut older = older::upgrade(&mut sources, &scope, &locks, is_as_npm_left_it)?;

        let receipts: Vec<&Receipt> = locks.receipts().chain([&older.receipt]).collect();
        let mut configs = find_all(&sources, &scope, &receipts)?;
        for config in &mut configs {
            config.is_unlisted |= older.unlisted.contains(&config.source);
        }
        if locks.exist() || configs.iter().any(|config| config.is_unlisted) {
            Evidence::of(&sources, &configs, &older).add_to(&mut locks);
        }
        let mut doubts = std::mem::take(&mut older.doubts);
        if locks.exist()
            || surroundings.has_plugin_file
            || configs.iter().any(|config| config.is_unlisted)
        {
            doubts.extend(doubtful_disables(&sources, &scope, &locks, &configs));
        }
        if !scope.global
            && !surroundings.has_global_lock
            && locks.existing().any(|lock| lock.receipt.choices.no_plugin)
        {
            unwrap_moved_servers(&mut sources)?;
        }
        let mut install = Self {
            scope,
            locks,
            has_plugin: surroundings.has_personal_plugin_file,
            sources,
            configs,
            older,
            npm_plugin,
            takes_over,
            doubts,
        };
        // The plugin of an older release cannot lift today's disables.
        install.has_plugin |= surroundings.has_plugin_file && !install.is_older();
        Ok(install)
    }

    /// Whether there is any sign that triage was enabled here.
    pub fn exists(&self) -> bool {
        self.locks.exist() || !self.older.files.is_empty() || self.edited_configs().next().is_some()
    }

    /// Whether a release that denied servers to each agent wrote it.
    pub fn is_older(&self) -> bool {
        self.locks.existing().any(|lock| lock.is_older()) || !self.older.files.is_empty()
    }

    fn edited_configs(&self) -> impl Iterator<Item = &Found> {
        self.configs.iter().filter(|config| !config.ours.is_empty())
    }

    /// The positions of the files that hold entries of ours on disk.
    pub fn edited_sources(&self) -> impl Iterator<Item = usize> {
        self.edited_configs().map(|config| config.source).chain(self.older.files.iter().copied())
    }

    /// The positions of the configs that we made.
    pub fn created_sources(&self) -> impl Iterator<Item = usize> {
        let is_created = |config: &&Found| {
            config.record.as_ref().is_some_and(|record| record.origin == Origin::Created)
        };
        self.configs.iter().filter(is_created).map(|config| config.source)
    }

    /// The program that our server's entry names.
    pub fn launcher(&self) -> Option<&str> {
        self.configs.iter().rev().find_map(Found::launcher)
    }

    /// The names under which it has our server's entry.
    pub fn router_names(&self) -> impl Iterator<Item = &String> {
        self.configs.iter().filter_map(|config| Some(&config.router.as_ref()?.name))
    }

    pub(super) fn subagents(&self) -> impl Iterator<Item = &FoundSubagent> {
        self.configs.iter().flat_map(|config| &config.subagents)
    }

    pub fn has_doubts(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// Refuses to go on past the entries that may be ours and may be the user's, as far as
    /// `is_in_the_way` picks them.
    pub(super) fn check_doubts(&self, is_in_the_way: impl Fn(&Doubt) -> bool) -> Result<()> {
        let doubts: Vec<&Doubt> = self.doubts.iter().filter(|doubt| is_in_the_way(doubt)).collect();
        if doubts.is_empty() {
            return Ok(());
        }
        let line = |Doubt { source, path, .. }: &&Doubt| {
            let source = &self.sources.list[*source];
            let node = source.outline().and_then(|root| root.at(path));
            let file = self.scope.relative(&source.path).unwrap_or_default();
            let line = source.line_at(node.map_or(0, |node| node.range.start));
            format!("\n  {file}:{line}: {}", path.join("."))
        };
        let mut lines: IndexSet<String> = doubts.iter().take(MOST_NAMED).map(line).collect();
        if doubts.len() > MOST_NAMED {
            lines.insert(format!("\n  and {} more", doubts.len() - MOST_NAMED));
        }
        let lines: String = lines.into_iter().collect();
        let message = format!(
            "these entries look like those of mcp-triage, but no lock file lists them:{lines}"
        );
        Err(Error::new(message).hint(
            "nothing was changed; restore the lock file that goes with them, or take them out by hand. \
             To keep a deny of your own, write it with one star, as \"SERVER_*\"",
        ))
    }
}

fn find_all(sources: &Sources, scope: &Scope, receipts: &[&Receipt]) -> Result<Vec<Found>> {
    let known = Known::of(sources, receipts);
    let records = || receipts.iter().flat_map(|receipt| &receipt.configs);
    let is_gone =
        |name: &str| !sources.files_of(scope).any(|(_, file)| file.path == scope.root.join(name));
    let mut configs: Vec<Found> = Vec::new();
    for (index, file) in sources.files_of(scope).filter(|(_, file)| file.format == Format::Json) {
        // A link may lead to another of this scope's configs, or to the global one.
        let is_found = configs.iter().any(|config| sources.list[config.source].real == file.real);
        let is_global = |other: &Source| other.real == file.real && other.level == Level::User;
        if is_found || (file.level == Level::Project && sources.list.iter().any(is_global)) {
            continue;
        }
        let name = scope.relative(&file.path).unwrap_or_default();
        let mut record = merged(records().filter(|(listed, _)| **listed == name));
        // A config that was renamed takes its record along.
        if record.is_none() && shows_us(file) {
            record = merged(records().filter(|(listed, _)| is_gone(listed)).take(1));
        }
        // Beside a broken config that has nothing of ours, `uninstall` still works.
        let root =
            if record.is_some() || shows_us(file) { file.try_outline()? } else { file.outline() };
        if let Some(root) = root {
            check_our_blocks_are_maps(file, root)?;
            configs.push(Found::in_config(index, (file, root), record, &known));
        }
    }
    Ok(configs)
}

/// Otherwise our entries in them would not be found, and `uninstall` would leave them behind.
fn check_our_blocks_are_maps(file: &Source, root: &Node) -> Result<()> {
    let text = file.text().map_or("", |text| text);
    for (block, sign) in [("agent", MARKER), ("mcp", MANAGED), ("tools", "_**\"")] {
        let Some(node) = root.get(block).filter(|node| node.as_map().is_none()) else { continue };
        if text.get(node.range.clone()).is_some_and(|written| written.contains(sign)) {
            let fault = Fault::new(node.range.start, format!("`{block}` must be an object"));
            return Err(file.error(&fault).hint("correct it, then run the command again"));
        }
    }
    Ok(())
}

/// After a crash there may be several records of one config.
fn merged<'a>(
    records: impl Iterator<Item = (&'a String, &'a ConfigRecord)>,
) -> Option<ConfigRecord> {
    records.map(|(_, record)| record.clone()).reduce(|mut all, next| {
        all.empty_maps.extend(next.empty_maps);
        all
    })
}

fn shows_us(file: &Source) -> bool {
    file.text().is_some_and(|text| text.contains(MANAGED) || text.contains(MARKER))
}

/// The keys in our spelling that no lock file lists, in the configs where ours could be. The lock
/// file may be out of step, as after a merge, so `uninstall` must not leave one behind unasked.
fn doubtful_disables(
    sources: &Sources,
    scope: &Scope,
    locks: &Locks,
    configs: &[Found],
) -> Vec<Doubt> {
    let servers = server_names(sources);
    let mut doubts = Vec::new();
    for config in configs {
        let file = &sources.list[config.source];
        let may_be_personal =
            locks.personal.text.is_none() && scope.folder_configs().contains(&file.path);
        if config.record.is_none() && config.ours.is_empty() && locks.exist() && !may_be_personal {
            continue;
        }
        for (key, value) in file.outline().iter().flat_map(|root| root.entries_of("tools")) {
            let path = key_path(&["tools", key]);
            let Some(stem) = entries::disabled_stem(key) else { continue };
            let may_be_ours = value.as_bool() == Some(false)
                && (servers.contains_key(stem) || config.is_unlisted);
            if may_be_ours && !config.ours.values.contains_key(&path) {
                doubts.push(Doubt { source: config.source, path, stops_enable: false });
            }
        }
    }
    doubts
}

/// Without a global install, a wrapper of ours in the global config came with an entry that the
/// user moved there from a project.
fn unwrap_moved_servers(sources: &mut Sources) -> Result<()> {
    let global = sources.global_scope();
    for mut config in find_all(sources, &global, &[])? {
        if config.ours.values.is_empty() && !config.ours.wrappers.is_empty() {
            config.is_unlisted = false;
            let (file, _) = edit(&sources.list[config.source], Some(&config), &Entries::default())?;
            sources.set(config.source, &file);
        }
    }
    Ok(())
}
