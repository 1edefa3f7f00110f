//! Where the user has enabled triage on this machine. A cloned lock file is not consent.

use std::path::{Path, PathBuf};

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fs::{self, real_path};
use crate::base::text::fingerprint;
use crate::opencode::Scope;

/// One scope's record. It lists the folders in which the scope was last seen.
pub struct Consent {
    file: PathBuf,
    /// The record that release 0.1 made, which goes by the path alone.
    by_path: PathBuf,
    root: PathBuf,
}

fn folder(env: &Env) -> PathBuf {
    env.state_folder().join("enabled")
}

fn folders_in(file: &Path) -> Vec<PathBuf> {
    let text = fs::read_text(file, fs::MAX_FILE_BYTES).ok().flatten().unwrap_or_default();
    text.lines().map(PathBuf::from).collect()
}

impl Consent {
    /// `identity` stays the same when a project is renamed, and is shared by its worktrees.
    pub fn of(env: &Env, scope: &Scope, identity: Option<String>) -> Self {
        let root = real_path(&scope.root);
        let by_path = folder(env).join(fingerprint(&root.to_string_lossy()));
        let file = match identity {
            Some(identity) => folder(env).join(fingerprint(&identity)),
            None => by_path.clone(),
        };
        Self { file, by_path, root }
    }

    pub fn is_given(&self) -> bool {
        self.file.exists() || self.by_path.exists()
    }

    pub fn give(&self) -> Result<()> {
        let mut known = folders_in(&self.file);
        if known.contains(&self.root) {
            return Ok(());
        }
        known.retain(|folder| folder.exists());
        known.push(self.root.clone());
        let lines: String = known.iter().map(|folder| format!("{}\n", folder.display())).collect();
        self.revoke()?;
        std::fs::create_dir_all(self.file.parent().unwrap_or(&self.file))
            .and_then(|()| std::fs::write(&self.file, lines))
            .map_err(|cause| Error::io("write", &self.file, &cause))
    }

    pub fn revoke(&self) -> Result<()> {
        [&self.file, &self.by_path].into_iter().try_for_each(|file| {
            match std::fs::remove_file(file) {
                Err(cause) if !fs::is_missing(&cause) => Err(Error::io("remove", file, &cause)),
                _ => Ok(()),
            }
        })
    }

    /// Every folder that was enabled, as far as it is still there.
    pub fn known_folders(env: &Env) -> Vec<PathBuf> {
        let files = folder(env).read_dir().into_iter().flatten().flatten();
        let mut known: Vec<PathBuf> = files.flat_map(|file| folders_in(&file.path())).collect();
        known.retain(|folder| folder.is_dir());
        known.sort();
        known
    }
}
