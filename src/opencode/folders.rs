//! The folders in which OpenCode looks for a project's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use crate::base::env::Env;

pub(super) const CONFIG_FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

/// The folders that OpenCode searches, from the working folder up to the git root.
/// Outside git the walk goes on to the top of the disk.
pub fn project_folders(env: &Env) -> Vec<&Path> {
    if env.flag("OPENCODE_DISABLE_PROJECT_CONFIG") {
        return Vec::new();
    }
    let mut folders: Vec<&Path> = env.cwd.ancestors().collect();
    let Some(root) = folders.iter().position(|folder| folder.join(".git").exists()) else {
        return folders;
    };
    // `~/.opencode` is loaded either way.
    let has_files = |folder: &&Path| {
        CONFIG_FILES.iter().any(|name| folder.join(name).exists())
            || (**folder != env.home && folder.join(".opencode").exists())
    };
    if !folders[root + 1..].iter().any(has_files) || is_accepted_by_git(folders[root]) {
        folders.truncate(root + 1);
    }
    folders
}

/// OpenCode takes a repository that git refuses, as for its owner, for no repository.
fn is_accepted_by_git(top: &Path) -> bool {
    static ANSWERS: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());
    let ask = || {
        let mut git = Command::new("git");
        git.args(["rev-parse", "--git-common-dir"]).current_dir(top).stdin(Stdio::null());
        git.output().is_ok_and(|output| output.status.success())
    };
    *ANSWERS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(top.to_owned())
        .or_insert_with(ask)
}
