//! Keeps OpenCode 1 from waiting for npm at each start.
//!
//! It installs a package of its own into each config folder, and with any plugin it waits for that:
//! about two minutes where npm is out of reach. An `.npmrc` without retries and an empty
//! `node_modules` end the wait. The real install still happens once npm is in reach.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Workspace, installs};
use crate::apply::{self, Consent};
use crate::base::env::Env;
use crate::base::fs;
use crate::base::text::listed;
use crate::install::{FileChange, Plan};
use crate::opencode::{Major, Scope, View};

const NPMRC: &str = "# Written by mcp-triage, so that OpenCode does not wait for npm at each start.\nfetch-retries=0\n";

pub fn npmrc_in(config_folder: &Path) -> PathBuf {
    config_folder.join(".npmrc")
}

pub fn is_ours(npmrc: &Path) -> bool {
    fs::read_text(npmrc, fs::MAX_FILE_BYTES).is_ok_and(|text| text.as_deref() == Some(NPMRC))
}

fn has_no_packages(config_folder: &Path) -> bool {
    let packages = config_folder.join("node_modules").read_dir();
    packages.map_or(true, |mut entries| entries.next().is_none())
}

fn has_no_retries(config_folder: &Path) -> bool {
    let text = fs::read_text(&npmrc_in(config_folder), fs::MAX_FILE_BYTES).ok().flatten();
    text.is_some_and(|text| text.lines().any(|line| line.replace(' ', "") == "fetch-retries=0"))
}

impl Workspace {
    /// The config folders in which a start with our plugin would wait. `scope` is about to get one.
    pub fn folders_that_wait(&self, scope: &Scope) -> Vec<PathBuf> {
        let env = &self.env;
        let is_told_not_to =
            env.flag("npm_config_offline") || env.var("npm_config_fetch_retries") == Some("0");
        // OpenCode writes this `.gitignore` just before it installs.
        let global = Scope::global(env).root;
        let has_failed =
            apply::is_opencodes_gitignore(&global.join(".gitignore")) && has_no_packages(&global);
        if self.running.major() != Major::V1 || is_told_not_to || !has_failed {
            return Vec::new();
        }
        let view = if scope.global { View::Global } else { View::Project };
        let loaded = installs::scopes(env, view).into_iter();
        let loaded = loaded.filter(|other| other == scope || other.config_folder().is_dir());
        let folders = loaded.map(|other| other.config_folder());
        folders.filter(|folder| has_no_packages(folder) && !has_no_retries(folder)).collect()
    }
}

pub fn end_wait(plan: &mut Plan, folders: Vec<PathBuf>, env: &Env) {
    let (with_users_npmrc, folders): (Vec<PathBuf>, Vec<PathBuf>) =
        folders.into_iter().partition(|folder| npmrc_in(folder).exists());
    for folder in with_users_npmrc {
        plan.notes.push(format!(
            "OpenCode 1 could not reach npm, and will wait for that at each start. To end the wait, \
             add fetch-retries=0 to {}, and make an empty node_modules beside it.",
            env.show(&npmrc_in(&folder))
        ));
    }
    if folders.is_empty() {
        return;
    }
    plan.notes.push(format!(
        "OpenCode 1 could not reach npm, and with a plugin it would wait for that at each start. \
         An .npmrc and an empty node_modules in {} end the wait. git ignores them.",
        listed(folders.iter().map(|folder| env.show(folder)))
    ));
    for folder in folders {
        plan.changes.push(FileChange::whole(npmrc_in(&folder), None, Some(NPMRC)));
        plan.new_folders.push(folder.join("node_modules"));
    }
}

/// An OpenCode that quits during its install leaves that folder's lock behind, and the next one waits
/// a minute before it breaks the lock. Only `/proc` tells us for sure that the owner has gone.
pub fn clear_abandoned_locks(plan: &Plan, env: &Env) {
    #[derive(Deserialize)]
    struct Owner {
        pid: u32,
        hostname: String,
    }
    let ends_the_wait = plan.changes.iter().any(|change| change.after.as_deref() == Some(NPMRC));
    let Ok(this_host) = std::fs::read_to_string("/proc/sys/kernel/hostname") else { return };
    let locks = env.state_folder().with_file_name("opencode").join("locks").read_dir();
    for lock in locks.into_iter().flatten().flatten().filter(|_| ends_the_wait) {
        let text = fs::read_text(&lock.path().join("meta.json"), fs::MAX_FILE_BYTES);
        let owner = text.ok().flatten().and_then(|text| serde_json::from_str::<Owner>(&text).ok());
        if let Some(Owner { pid, hostname }) = owner
            && hostname == this_host.trim()
            && !Path::new("/proc").join(pid.to_string()).exists()
        {
            let _ = std::fs::remove_dir_all(lock.path());
        }
    }
}

/// Takes them out of the scope's folder. Those in the folders that other projects load too go with
/// the last install on this machine.
pub fn remove_files(plan: &mut Plan, env: &Env) {
    let root = fs::real_path(&plan.scope.root);
    let is_last = Consent::known_folders(env).iter().all(|folder| *folder == root);
    for scope in installs::scopes(env, View::Project) {
        let folder = scope.config_folder();
        let goes = is_last || (scope == plan.scope && !scope.global);
        if goes && is_ours(&npmrc_in(&folder)) {
            plan.changes.push(FileChange::whole(npmrc_in(&folder), Some(NPMRC), None));
            plan.old_folders.push(folder.join("node_modules"));
        }
    }
}
