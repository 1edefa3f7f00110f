//! Reads, plans and writes under the write lock.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::git::{self, Repository};
use super::planning::ScopeFiles;
use super::{Launcher, Workspace, installs, running, usage};
use crate::apply::{self, Consent, WriteLock, launcher};
use crate::base::env::{Env, VersionFlag};
use crate::base::error::Result;
use crate::base::fs;
use crate::base::watch::Watch;
use crate::install::{Plan, Removal, Request, Standing};
use crate::opencode::{Scope, Sources, View};
use crate::upstream::cache::Cache;

/// What a command did.
pub struct Changed {
    pub plan: Plan,
    /// A project's edits build on the global ones, so they follow a global change at once.
    pub followers: Vec<(Scope, Result<Plan>)>,
}

pub fn consent(env: &Env, scope: &Scope) -> Consent {
    let identity = match Repository::around(&scope.root) {
        _ if scope.global => None,
        Some(repository) => {
            let root = fs::real_path(&scope.root);
            let inner = root.strip_prefix(&repository.top).unwrap_or(&root);
            Some(format!("{} {}", fs::identity(&repository.common_folder()), inner.display()))
        }
        None => Some(fs::identity(&scope.root)),
    };
    Consent::of(env, scope, identity)
}

/// Also gives the workspace that the plan was made from.
pub fn enable(
    env: &Arc<Env>,
    cache: &Cache,
    scope: &Scope,
    request: &Request,
) -> Result<(Workspace, Changed)> {
    let lock = WriteLock::take(env)?;
    let workspace = Workspace::for_scope(env, scope)?;
    let plan = workspace.plan_command(scope, request, cache)?;
    if plan.is_pointless {
        return Ok((workspace, Changed { plan, followers: Vec::new() }));
    }
    if plan.stays_installed {
        launcher::provide(env, scope, &workspace.launcher(Launcher::Choose))?;
    }
    commit(env, &workspace.sources, &plan, &lock)?;
    super::npm_wait::clear_abandoned_locks(&plan, env);
    consent(env, scope).give()?;
    if let Some(flag) = env.opencode_flag {
        running::remember(env, scope, flag)?;
    }
    let followers = follow(env, cache, scope, &lock);
    Ok((workspace, Changed { plan, followers }))
}

/// Brings one scope up to date, without changing a tracked file.
fn sync_scope(
    env: &Arc<Env>,
    cache: &Cache,
    scope: &Scope,
    launcher: Launcher,
    lock: &WriteLock,
) -> Result<Plan> {
    let workspace = Workspace::for_scope(env, scope)?;
    let launcher = workspace.launcher(launcher);
    let cached = workspace.cached_catalogs(cache);
    let mut plan = workspace.plan(scope, &Request::automatic(), &cached, cache, &launcher)?;
    if reaches_tracked_file(&plan) {
        plan.drop_changes();
        plan.awaits_enable = true;
        return Ok(plan);
    }
    if plan.stays_installed && !plan.is_empty() {
        launcher::provide(env, scope, &launcher)?;
    }
    commit(env, &workspace.sources, &plan, lock)?;
    consent(env, scope).give()?;
    Ok(plan)
}

/// The planner knows the project's repository. A link or the global folder may lead into another.
fn reaches_tracked_file(plan: &Plan) -> bool {
    let project = Repository::around(&plan.scope.root).filter(|_| !plan.scope.global);
    let paths: Vec<_> = plan.paths().map(Path::to_owned).collect();
    let answers = git::standings(paths.iter(), |repository| Some(repository) != project.as_ref());
    answers.values().any(|answer| matches!(answer.standing, Standing::Tracked | Standing::Skipped))
}

/// `approve` may refuse the plan.
pub fn withdraw(
    env: &Arc<Env>,
    cache: &Cache,
    scope: &Scope,
    removal: Removal,
    approve: impl FnOnce(&Plan) -> Result<()>,
) -> Result<Changed> {
    let lock = WriteLock::take(env)?;
    let files = ScopeFiles::load(env, scope)?;
    let plan = files.plan(removal)?;
    approve(&plan)?;
    commit(env, &files.sources, &plan, &lock)?;
    // Another worktree may still have the install.
    if !is_installed_in_another_worktree(scope) {
        consent(env, scope).revoke()?;
    }
    let followers = follow(env, cache, scope, &lock);
    let copy = serde_json::Value::from(env.binary_copy().to_string_lossy()).to_string();
    let names_copy = plan
        .changes
        .iter()
        .any(|change| change.after.as_ref().is_some_and(|text| text.contains(&copy)));
    if removal == Removal::Uninstall {
        running::remember(env, scope, VersionFlag::Auto)?;
        if scope.global {
            usage::forget_all_but(env, &Consent::known_folders(env));
        } else {
            usage::forget(env);
        }
    }
    if removal == Removal::Uninstall && !names_copy {
        launcher::release(env, scope);
    }
    Ok(Changed { plan, followers })
}

fn is_installed_in_another_worktree(scope: &Scope) -> bool {
    let Some(repository) = Repository::around(&scope.root).filter(|_| !scope.global) else {
        return false;
    };
    let personal = git::real_path(&scope.personal_lock_file());
    let inner = personal.strip_prefix(&repository.top).unwrap_or(&personal);
    repository.other_worktrees().iter().any(|top| top.join(inner).exists())
}

/// Whether the user enabled a scope on this machine, and it still is.
pub fn may_sync(env: &Env, scope: &Scope) -> Result<bool> {
    Ok(installs::read_locks(scope, &mut Watch::default())?.are_enabled()
        && consent(env, scope).is_given())
}

/// Brings the global install and the working folder's project up to date, without changing a
/// tracked file. An outer project is synced from its own folder, where inner files do not count.
pub fn sync(env: &Arc<Env>, cache: &Cache) -> Result<Vec<Plan>> {
    let nearest = Scope::nearest(env);
    let mut plans = Vec::new();
    // A copied project was never enabled here, yet it may start us from our copy of the binary.
    if nearest.lock_file().exists() || nearest.personal_lock_file().exists() {
        launcher::note_use(env, &nearest);
    }
    for scope in installs::scopes(env, View::Project)
        .iter()
        .filter(|scope| scope.global || **scope == nearest)
    {
        if may_sync(env, scope)? {
            let lock = WriteLock::take(env)?;
            // Another run may have uninstalled while we waited.
            if may_sync(env, scope)? {
                plans.push(sync_scope(env, cache, scope, Launcher::Keep, &lock)?);
            }
        }
    }
    Ok(plans)
}

/// Syncs the projects that were enabled on this machine, after a change to the global install.
fn follow(
    env: &Env,
    cache: &Cache,
    changed: &Scope,
    lock: &WriteLock,
) -> Vec<(Scope, Result<Plan>)> {
    let mut folders = if changed.global { Consent::known_folders(env) } else { return Vec::new() };
    folders.extend(
        Some(fs::real_path(&Scope::nearest(env).root)).filter(|here| !folders.contains(here)),
    );
    let sync_one = |folder: PathBuf| {
        let scope = Scope::project(&folder);
        let there = Arc::new(env.in_folder(folder.clone()));
        let plan = may_sync(env, &scope)
            .is_ok_and(|may| may)
            .then(|| sync_scope(&there, cache, &scope, Launcher::Choose, lock))?;
        Some((scope, plan))
    };
    folders.into_iter().filter_map(sync_one).collect()
}

fn commit(env: &Env, sources: &Sources, plan: &Plan, lock: &WriteLock) -> Result<()> {
    if !plan.is_empty() && sources.differ_from_disk() {
        return Err(apply::changed_meanwhile("a config file"));
    }
    apply::sweep(&plan.scope, sources, lock);
    apply::apply(env, plan, lock)
}
