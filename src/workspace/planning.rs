//! Gathers what a plan needs from the disk and from git.

use std::path::PathBuf;
use std::sync::Arc;

use super::git::Repository;
use super::team_files::{check_can_be_committed, file_facts, opencodes_files};
use super::{CachedCatalogs, Workspace, catalogs, exclude, installs, npm_wait, view_of};
use crate::apply::{self, launcher};
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::fs;
use crate::base::maps::HashMap;
use crate::base::watch::Watch;
use crate::install::{self, Files, Inputs, Install, Lock, Plan, Removal, Request, Setup, Sharing};
use crate::opencode::{self, PROGRAM, Scope, Sources};
use crate::upstream::cache::Cache;

#[derive(Clone, Copy, PartialEq)]
pub enum Launcher {
    /// Look at the `PATH`.
    Choose,
    /// Keep the one in the config. Under OpenCode, the `PATH` may not be the user's.
    Keep,
}

impl Workspace {
    pub fn plan(
        &self,
        scope: &Scope,
        request: &Request,
        cached: &CachedCatalogs,
        cache: &Cache,
        launcher: &str,
    ) -> Result<Plan> {
        let unlisted;
        let install = match self.install(scope) {
            Some(install) => install,
            None => {
                unlisted = installs::read_install(&self.sources, scope, &mut Watch::default())?;
                &unlisted
            }
        };
        let was_personal = || !install.locks.exist() && exclude::shows_personal_install(scope);
        let personal = request.personal.or_else(|| was_personal().then_some(true));
        let request = &Request { personal, ..request.clone() };
        let inputs = Inputs {
            files: files(&self.sources, install, request.personal == Some(true))?,
            major: self.running.major(),
            baseline: &self.users_files.sources,
            everything: &self.baseline,
            users_disables: &self.users_files.users_disables(),
            others: self.installs.iter().filter(|install| install.scope != *scope).collect(),
            catalogs: &catalogs(cached),
            signed_in: &|name| {
                let server = self.baseline.servers.get(name);
                server.is_some_and(|server| self.needs_opencodes_login(server, cache))
            },
            launcher: launcher.to_owned(),
        };
        let mut plan = install::enable(&inputs, request)?;
        if !plan.is_pointless && (!plan.awaits_enable || !install.is_older()) {
            finish(&mut plan, &inputs.files)?;
        }
        Ok(plan)
    }

    /// The plan of a command, which also ends OpenCode's wait for npm. A sync at a start does not,
    /// since OpenCode may be installing at that very moment.
    pub fn plan_command(&self, scope: &Scope, request: &Request, cache: &Cache) -> Result<Plan> {
        let launcher = self.launcher(Launcher::Choose);
        let mut plan = self.plan(scope, request, &self.cached_catalogs(cache), cache, &launcher)?;
        check_can_be_committed(&plan)?;
        let waiting = self.folders_that_wait(scope);
        if plan.has_plugin && !plan.is_pointless && !waiting.is_empty() {
            npm_wait::end_wait(&mut plan, waiting, &self.env);
            plan.exclude = exclude::changes_for(&plan)?;
        }
        Ok(plan)
    }

    /// What the installs amount to once `plan` is carried out. `None` if it changes nothing.
    pub fn setup_after(&self, plan: &Plan) -> Result<Option<Setup>> {
        if plan.is_empty() {
            return Ok(None);
        }
        let scope = &plan.scope;
        let lock_after = |path: PathBuf, before: Option<&Lock>| {
            let change = plan.locks.iter().find(|change| change.path == path);
            let before = before.and_then(|lock| lock.text.clone());
            match change.map_or(before, |change| change.after.clone()) {
                Some(text) => Lock::parse(path, text, scope),
                None => Ok(Lock::absent(path)),
            }
        };
        let before = self.install(scope).map(|install| &install.locks);
        let locks = install::Locks {
            shared: lock_after(scope.lock_file(), before.map(|locks| &locks.shared))?,
            personal: lock_after(scope.personal_lock_file(), before.map(|locks| &locks.personal))?,
        };
        let mut after = Install::read(&plan.sources, scope.clone(), locks, Default::default())?;
        after.has_plugin = plan.has_plugin;
        let others = self.installs.iter().filter(|install| install.scope != *scope);
        let installs: Vec<&Install> = others.chain([&after]).collect();
        Ok(Some(Setup::of(&self.users_files, &self.baseline, &installs)))
    }

    /// A config whose entries are in git, or staged, without the plugin that they need.
    pub fn committed_without_plugin(&self, plan: &Plan) -> Option<PathBuf> {
        let needs_it = |config: &&PathBuf| {
            let staged = Repository::around(config).and_then(|git| git.staged_text(config));
            staged.is_some_and(|text| install::needs_the_plugin(&text))
        };
        plan.tracked_without_plugin.iter().find(needs_it).cloned()
    }

    /// The program that a config should name to start us.
    pub fn launcher(&self, launcher: Launcher) -> String {
        let written = self.installs.iter().rev().find_map(Install::launcher);
        let is_usable =
            |program: &&str| *program == PROGRAM || PathBuf::from(program).is_absolute();
        match written.filter(is_usable) {
            Some(program) if launcher == Launcher::Keep => program.to_owned(),
            _ => launcher::choose(&self.env),
        }
    }
}

/// A scope's install and files, read without asking what the config means.
pub struct ScopeFiles {
    env: Arc<Env>,
    pub sources: Sources,
    pub install: Install,
}

impl ScopeFiles {
    pub fn load(env: &Arc<Env>, scope: &Scope) -> Result<Self> {
        let watch = &mut Watch::default();
        let sources = opencode::discover(env, view_of(scope), watch);
        let install = installs::read_install(&sources, scope, watch)?;
        Ok(Self { env: Arc::clone(env), sources, install })
    }

    pub fn plan(&self, removal: Removal) -> Result<Plan> {
        let wants_personal = false;
        let files = files(&self.sources, &self.install, wants_personal)?;
        let mut plan = install::remove(&files, removal)?;
        if removal == Removal::Uninstall && !plan.stays_installed {
            npm_wait::remove_files(&mut plan, &self.env);
        }
        finish(&mut plan, &files)?;
        Ok(plan)
    }
}

fn files<'a>(
    sources: &'a Sources,
    install: &'a Install,
    wants_personal: bool,
) -> Result<Files<'a>> {
    let scope = &install.scope;
    let mut owned_texts = HashMap::default();
    for path in scope.owned_files() {
        // A file that is not UTF-8 is not as we wrote it, and so stays.
        owned_texts.extend(fs::read_lossy(&path)?.map(|(text, _)| (path, text)));
    }
    let mut created: Vec<PathBuf> =
        install.created_sources().map(|source| sources.list[source].path.clone()).collect();
    let npmrc = npm_wait::npmrc_in(&scope.config_folder());
    if npm_wait::is_ours(&npmrc) {
        created.push(npmrc);
    }
    let sharing = Sharing::new(scope, sources, file_facts(sources, install, wants_personal)?);
    Ok(Files {
        sources,
        install,
        sharing,
        owned_texts,
        bare_folders: apply::bare_folders(scope, created),
    })
}

fn finish(plan: &mut Plan, files: &Files) -> Result<()> {
    let scope = &files.install.scope;
    if opencodes_files(scope).iter().any(|path| files.sharing.is_tracked(path)) {
        plan.kept_folders.extend(scope.relative(&scope.config_folder()));
    }
    plan.exclude = exclude::changes_for(plan)?;
    Ok(())
}
