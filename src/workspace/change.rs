//! Gathers what a plan needs, and carries the plan out under the lock.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::{Entries, Workspace, catalogs, read_installs};
use crate::apply::state::{self, Turn};
use crate::apply::{self, launcher};
use crate::cache::Cache;
use crate::env::Env;
use crate::error::Result;
use crate::fs::{self, Watch};
use crate::opencode::{Scope, View, auth};
use crate::plan::{self, Goal, Install, Plan, Situation};

#[derive(Clone, Copy, PartialEq)]
pub enum Launcher {
    /// Look at the `PATH` and at where this binary is.
    Choose,
    /// Keep the one in the config. Under OpenCode, the `PATH` may not be the user's.
    Keep,
}

impl Workspace {
    pub fn plan(
        &self,
        scope: &Scope,
        goal: Goal,
        entries: &Entries,
        launcher: Launcher,
    ) -> Result<Plan> {
        let never_enabled = Install::fresh(scope.clone(), &self.sources);
        let command = scope.command_file();
        let folders = [Some(scope.config_folder()), command.parent().map(ToOwned::to_owned)];
        let situation = Situation {
            sources: &self.sources,
            baseline: &self.baseline_sources,
            install: self.install(scope).unwrap_or(&never_enabled),
            others: self.installs.iter().filter(|install| install.scope != *scope).collect(),
            catalogs: &catalogs(entries),
            oauth: self
                .servers()
                .filter(|server| auth::uses_oauth(&self.env, server))
                .map(|server| server.name.clone())
                .collect(),
            tracked: self.tracked(scope),
            launcher: self.launcher(launcher),
            command_text: fs::read_text(&command, fs::MAX_FILE_BYTES)?,
            missing_folders: folders
                .into_iter()
                .flatten()
                .filter(|folder| !folder.exists())
                .collect(),
        };
        plan::plan(&situation, goal)
    }

    fn launcher(&self, launcher: Launcher) -> String {
        let configured = self.config.servers.get(&self.own.name).and_then(|server| {
            match server.endpoint.command() {
                [program, subcommand, ..] if subcommand == "serve" => Some(program.clone()),
                _ => None,
            }
        });
        configured
            .filter(|_| launcher == Launcher::Keep)
            .unwrap_or_else(|| launcher::choose(&self.env))
    }

    /// Without git there are no teammates to think of, and dotfiles in git are still one person's.
    fn tracked(&self, scope: &Scope) -> HashSet<PathBuf> {
        let top = scope.root.ancestors().find(|folder| folder.join(".git").exists());
        let Some(top) = top.filter(|_| !scope.global).map(fs::real_path) else {
            return HashSet::new();
        };
        // git knows a file by its real path, whatever links lead to it.
        let files: Vec<_> = self
            .sources
            .list
            .iter()
            .filter(|source| scope.owns(&source.path) && source.real.starts_with(&top))
            .collect();
        let listing = Command::new("git")
            .args(["-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-z", "--"])
            .args(files.iter().map(|source| &source.real))
            .current_dir(&top)
            .stdin(Stdio::null())
            .output();
        let names = listing
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
            .unwrap_or_default();
        let known: HashSet<PathBuf> = names.split('\0').map(|name| top.join(name)).collect();
        files
            .into_iter()
            .filter(|source| known.contains(&source.real))
            .map(|source| source.path.clone())
            .collect()
    }
}

/// Waits its turn, then reads, plans and writes. `approve` may refuse the plan.
pub fn change(
    env: &Arc<Env>,
    cache: &Cache,
    scope: &Scope,
    goal: Goal,
    approve: impl FnOnce(&Plan) -> Result<()>,
) -> Result<Plan> {
    let turn = Turn::take(env)?;
    let workspace = Workspace::for_scope(env, scope)?;
    let plan = workspace.plan(scope, goal, &workspace.entries(cache), Launcher::Choose)?;
    approve(&plan)?;
    let enabling = matches!(goal, Goal::Enable(_));
    if enabling {
        launcher::provide(env, &plan.launcher)?;
    }
    commit(&workspace, &plan, &turn)?;
    state::record_consent(env, scope, enabling)?;
    if plan.receipt.is_none() && !state::any_consent(env) {
        launcher::discard_copy(env);
    }
    Ok(plan)
}

/// Brings up to date each install here that the user enabled on this machine.
pub fn sync(env: &Arc<Env>, cache: &Cache) -> Result<Vec<Plan>> {
    let consenting = || -> Result<Vec<Scope>> {
        let installs = read_installs(env, View::Project, &mut Watch::default())?.into_iter();
        Ok(installs
            .filter(|install| install.receipt.enabled && state::has_consent(env, &install.scope))
            .map(|install| install.scope)
            .collect())
    };
    if consenting()?.is_empty() {
        return Ok(Vec::new());
    }
    let turn = Turn::take(env)?;
    let sync_one = |scope: Scope| {
        let workspace = Workspace::for_scope(env, &scope)?;
        let plan = workspace.plan(
            &scope,
            Goal::Enable(&|_| {}),
            &workspace.entries(cache),
            Launcher::Keep,
        )?;
        commit(&workspace, &plan, &turn).map(|()| plan)
    };
    // An outer project is synced from its own folder: from here, its plan would take in inner files.
    let nearest = Scope::nearest(env);
    consenting()?
        .into_iter()
        .filter(|scope| scope.global || *scope == nearest)
        .map(sync_one)
        .collect()
}

fn commit(workspace: &Workspace, plan: &Plan, turn: &Turn) -> Result<()> {
    if !plan.is_empty() && workspace.sources.differ_from_disk() {
        return Err(apply::changed_meanwhile("a config file"));
    }
    apply::sweep(&plan.scope, &workspace.sources, turn);
    apply::apply(&workspace.env, plan, turn)
}

/// Clears away what a killed run may have left in a scope that has no lock file.
pub fn tidy(env: &Arc<Env>, scope: &Scope) -> Result<()> {
    let turn = Turn::take(env)?;
    let workspace = Workspace::for_scope(env, scope)?;
    if workspace.install(scope).is_none() {
        apply::sweep(scope, &workspace.sources, &turn);
        state::record_consent(env, scope, false)?;
    }
    Ok(())
}
