//! Where the record of each project is kept.

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::env::Env;
use crate::base::fs;
use crate::base::text::fingerprint;
use crate::opencode::Scope;

const HISTORY_EXTENSION: &str = "days.json";
/// One for all projects.
pub(super) const LOCK: &str = "lock";

fn folder(env: &Env) -> PathBuf {
    env.state_folder().join("calls")
}

fn of_folder(env: &Env, project: &Path) -> PathBuf {
    let id = fingerprint(&fs::real_path(project).to_string_lossy());
    folder(env).join(format!("{id}.json"))
}

pub(super) fn of_project(env: &Env) -> PathBuf {
    of_folder(env, &Scope::nearest(env).root)
}

pub(super) fn history_beside(file: &Path) -> PathBuf {
    file.with_extension(HISTORY_EXTENSION)
}

fn all(env: &Env) -> impl Iterator<Item = PathBuf> + use<> {
    folder(env).read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Without their histories.
pub(super) fn of_all_projects(env: &Env) -> impl Iterator<Item = PathBuf> {
    all(env).filter(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".json") && !name.ends_with(HISTORY_EXTENSION)
    })
}

/// A damaged file counts as an empty one.
pub(super) fn read<T: Default + DeserializeOwned>(file: &Path) -> T {
    let bytes = fs::read_bytes(file, fs::MAX_FILE_BYTES).ok().flatten().unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

pub(super) fn write(file: &Path, value: &impl Serialize) -> io::Result<()> {
    fs::write_privately(file, &serde_json::to_vec(value)?)
}

pub fn forget(env: &Env) {
    let file = of_project(env);
    for file in [history_beside(&file), file] {
        let _ = std::fs::remove_file(file);
    }
    remove_folder_if_unused(env);
}

fn remove_folder_if_unused(env: &Env) {
    if all(env).all(|file| file.ends_with(LOCK)) {
        let _ = std::fs::remove_file(folder(env).join(LOCK));
        let _ = std::fs::remove_dir(folder(env));
    }
}

/// Forgets the record of every project that is not in one of these folders.
pub fn forget_all_but(env: &Env, folders: &[PathBuf]) {
    let kept = folders.iter().map(|folder| of_folder(env, folder));
    let kept: Vec<PathBuf> = kept.flat_map(|file| [history_beside(&file), file]).collect();
    for file in all(env).filter(|file| !kept.contains(file) && !file.ends_with(LOCK)) {
        let _ = std::fs::remove_file(file);
    }
    remove_folder_if_unused(env);
}
