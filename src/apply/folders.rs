//! The lock file's folder, which comes and goes with the lock file in one step.
//! Otherwise a crash between the two would leave a folder that passes for the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Steps;
use crate::base::error::Result;
use crate::base::fs::{self, StagedFile};
use crate::base::in_use;
use crate::opencode::{Scope, Sources};

/// What OpenCode puts in every config folder that it finds, and lists in a `.gitignore` there.
const OPENCODES_FILES: [&str; 5] =
    ["node_modules", "package.json", "package-lock.json", "bun.lock", ".gitignore"];

pub fn save_lock(scope: &Scope, lock: &Path, text: &str) -> io::Result<()> {
    let folder = scope.config_folder();
    if folder.exists() {
        return StagedFile::write(lock, text.as_bytes())?.commit();
    }
    let draft = fs::draft_path(&folder);
    std::fs::create_dir_all(&draft)
        .and_then(|()| {
            StagedFile::write(&draft.join(lock.file_name().unwrap_or_default()), text.as_bytes())?
                .commit()
        })
        .and_then(|()| in_use::rename(&draft, &folder))
        .inspect_err(|_| drop(std::fs::remove_dir_all(&draft)))
}

fn files_we_write(scope: &Scope) -> Vec<PathBuf> {
    [scope.lock_file(), scope.personal_lock_file()].into_iter().chain(scope.owned_files()).collect()
}

/// Removes these lock files, and the folders that are not `kept` and hold nothing of the user's.
pub fn remove_locks(
    scope: &Scope,
    locks: &[PathBuf],
    kept: &BTreeSet<String>,
    steps: &mut Steps,
) -> Result<()> {
    let is_ours = |folder: &Path| {
        !folder.is_symlink() && scope.relative(folder).is_some_and(|name| !kept.contains(&name))
    };
    let outer = scope.config_folder();
    for inner in scope.folders().iter().filter(|folder| **folder != outer && is_ours(folder)) {
        let _ = std::fs::remove_dir(inner);
    }
    if !is_ours(&outer) || !holds_only(&outer, locks) {
        for lock in locks {
            steps.take(lock, || in_use::retry(|| std::fs::remove_file(lock)))?;
        }
        return Ok(());
    }
    let doomed = fs::draft_path(&outer);
    steps.take(&outer, || in_use::rename(&outer, &doomed))?;
    steps.take(&doomed, || in_use::retry(|| std::fs::remove_dir_all(&doomed)))
}

/// The folders of a scope that exist and hold nothing of the user's. `created` are the other files that
/// we made.
pub fn bare_folders(scope: &Scope, created: Vec<PathBuf>) -> BTreeSet<String> {
    let mut ours = [files_we_write(scope), created].concat();
    let mut bare = BTreeSet::new();
    for folder in scope.folders() {
        if holds_only(&folder, &ours) {
            bare.extend(scope.relative(&folder));
            ours.push(folder);
        }
    }
    bare
}

pub fn is_opencodes_gitignore(path: &Path) -> bool {
    std::fs::read_to_string(path).is_ok_and(|text| {
        text.contains(".gitignore") && text.lines().all(|line| OPENCODES_FILES.contains(&line))
    })
}

/// Whether a folder has nothing but `ours` and what OpenCode puts there.
fn holds_only(folder: &Path, ours: &[PathBuf]) -> bool {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Package {
        dependencies: BTreeMap<String, String>,
    }
    let is_opencodes = |path: &Path| match path.file_name().and_then(|name| name.to_str()) {
        Some(".gitignore") => is_opencodes_gitignore(path),
        Some("package.json") => std::fs::read(path).is_ok_and(|bytes| {
            serde_json::from_slice::<Package>(&bytes)
                .is_ok_and(|package| package.dependencies.keys().eq(["@opencode-ai/plugin"]))
        }),
        name => name.is_some_and(|name| OPENCODES_FILES.contains(&name)),
    };
    folder.read_dir().is_ok_and(|mut entries| {
        entries.all(|entry| {
            entry.is_ok_and(|entry| ours.contains(&entry.path()) || is_opencodes(&entry.path()))
        })
    })
}

/// Clears away the drafts of a run that was killed.
pub fn sweep(scope: &Scope, sources: &Sources, _lock: &super::WriteLock) {
    let configs = sources
        .list
        .iter()
        .filter(|source| scope.owns(&source.path) || sources.global_scope().owns(&source.path))
        .map(|source| source.real.clone());
    for path in configs.chain(files_we_write(scope).iter().map(|path| fs::real_path(path))) {
        let _ = std::fs::remove_file(fs::draft_path(&path));
    }
    let _ = std::fs::remove_dir_all(fs::draft_path(&scope.config_folder()));
}
