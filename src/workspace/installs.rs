//! Finds and reads the installs that apply in the working folder.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::fs;
use crate::base::watch::Watch;
use crate::install::from_npm::{NpmPlugin, PACKAGE};
use crate::install::{Install, Lock, Locks, MAX_LOCK_BYTES, PLUGIN_HEADER, Surroundings};
use crate::opencode::{Scope, Source, Sources, View, project_folders};

/// Every scope whose files OpenCode reads here, the outermost first.
pub fn scopes(env: &Env, view: View) -> Vec<Scope> {
    let mut folders = if view == View::Project { project_folders(env) } else { Vec::new() };
    // OpenCode reads `~/.opencode` wherever it runs.
    if !folders.contains(&env.home.as_path()) {
        folders.push(&env.home);
    }
    [Scope::global(env)].into_iter().chain(folders.into_iter().rev().map(Scope::project)).collect()
}

pub fn read_locks(scope: &Scope, watch: &mut Watch) -> Result<Locks> {
    let mut read = |path: PathBuf| -> Result<Lock> {
        watch.note(&path);
        match fs::read_text(&path, MAX_LOCK_BYTES)? {
            Some(text) => Lock::parse(path, text, scope),
            None => Ok(Lock::absent(path)),
        }
    };
    Ok(Locks { shared: read(scope.lock_file())?, personal: read(scope.personal_lock_file())? })
}

pub fn read_install(sources: &Sources, scope: &Scope, watch: &mut Watch) -> Result<Install> {
    let locks = read_locks(scope, watch)?;
    let ran_here = locks.shared.is_taking_over();
    let npm_plugin = NpmPlugin::find(sources, |source, path| is_npm_plugin(source, path, ran_here));
    let mut is_there = |path: PathBuf| watch.note(&path) && starts_like_our_plugin(&path);
    let surroundings = Surroundings {
        npm_plugin,
        has_plugin_file: is_there(scope.plugin_file()),
        has_personal_plugin_file: is_there(scope.personal_plugin_file()),
        has_global_lock: sources.global_scope().lock_file().exists(),
    };
    Install::read(sources, scope.clone(), locks, surroundings)
}

fn starts_like_our_plugin(path: &Path) -> bool {
    let mut start = [0; PLUGIN_HEADER.len()];
    let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == PLUGIN_HEADER.as_bytes()
}

/// The nearest `package.json` says whose code a path is. Without one, the folder's name counts only
/// where the plugin has left its lock file.
fn is_npm_plugin(source: &Source, path: &str, ran_here: bool) -> bool {
    #[derive(Deserialize)]
    struct Package {
        name: String,
    }
    let name_in = |folder: &Path| {
        let bytes = fs::read_bytes(&folder.join("package.json"), fs::MAX_FILE_BYTES).ok()??;
        serde_json::from_slice::<Package>(&bytes).ok().map(|package| package.name)
    };
    let target = source.path.with_file_name(path);
    let named_folders = Path::new(path).iter().filter(|part| *part != "..").count();
    match target.ancestors().take(named_folders).find_map(name_in) {
        Some(name) => name == PACKAGE,
        None => ran_here && Path::new(path).iter().any(|part| part == PACKAGE),
    }
}
