//! The lock file's folder, which comes and goes with the lock file in one step.
//! Otherwise a crash between the two would leave a folder that no receipt lists.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::Deserialize;

use super::Steps;
use crate::error::Result;
use crate::fs::{self, Draft};
use crate::opencode::{Scope, Sources};

/// What OpenCode puts in every config folder that it finds, and lists in a `.gitignore` there.
const OPENCODE_DROPPINGS: [&str; 5] =
    ["node_modules", "package.json", "package-lock.json", "bun.lock", ".gitignore"];

pub fn save_lock(scope: &Scope, text: &str) -> io::Result<()> {
    let (folder, lock) = (scope.config_folder(), scope.lock_file());
    if folder.exists() {
        return Draft::write(&lock, text.as_bytes())?.commit();
    }
    let draft = fs::draft_path(&folder);
    std::fs::create_dir_all(&draft)
        .and_then(|()| {
            Draft::write(&draft.join(lock.file_name().unwrap_or_default()), text.as_bytes())?
                .commit()
        })
        .and_then(|()| std::fs::rename(&draft, &folder))
        .inspect_err(|_| drop(std::fs::remove_dir_all(&draft)))
}

/// Removes the lock file, and those of the `created` folders that hold nothing of the user's.
pub fn remove_lock(scope: &Scope, created: &[String], steps: &mut Steps) -> Result<()> {
    let (folder, lock) = (scope.config_folder(), scope.lock_file());
    let is_ours = |path: &Path| {
        !path.is_symlink() && scope.relative(path).is_some_and(|name| created.contains(&name))
    };
    if let Some(commands) = scope.command_file().parent().filter(|commands| is_ours(commands)) {
        let _ = std::fs::remove_dir(commands);
    }
    if !is_ours(&folder) || !holds_nothing_of_the_users(&folder, &lock) {
        return steps.take(&lock, || std::fs::remove_file(&lock));
    }
    let doomed = fs::draft_path(&folder);
    steps.take(&folder, || std::fs::rename(&folder, &doomed))?;
    steps.take(&doomed, || std::fs::remove_dir_all(&doomed))
}

fn holds_nothing_of_the_users(folder: &Path, lock: &Path) -> bool {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Package {
        dependencies: BTreeMap<String, String>,
    }
    let is_stock = |path: &Path| match path.file_name().and_then(|name| name.to_str()) {
        Some(".gitignore") => std::fs::read_to_string(path)
            .is_ok_and(|text| text.lines().all(|line| OPENCODE_DROPPINGS.contains(&line))),
        Some("package.json") => std::fs::read(path).is_ok_and(|bytes| {
            serde_json::from_slice::<Package>(&bytes)
                .is_ok_and(|package| package.dependencies.keys().eq(["@opencode-ai/plugin"]))
        }),
        name => name.is_some_and(|name| OPENCODE_DROPPINGS.contains(&name)),
    };
    folder.read_dir().is_ok_and(|mut entries| {
        entries
            .all(|entry| entry.is_ok_and(|entry| entry.path() == lock || is_stock(&entry.path())))
    })
}

/// Clears away the drafts of a run that was killed.
pub fn sweep(scope: &Scope, sources: &Sources, _turn: &super::state::Turn) {
    let configs = sources
        .list
        .iter()
        .filter(|source| scope.owns(&source.path) || sources.global_scope().owns(&source.path))
        .map(|source| source.real.clone());
    for path in
        configs.chain([scope.lock_file(), scope.command_file()].map(|path| fs::real_path(&path)))
    {
        let _ = std::fs::remove_file(fs::draft_path(&path));
    }
    let _ = std::fs::remove_dir_all(fs::draft_path(&scope.config_folder()));
}
