//! What we keep in the user's state folder: whose turn it is to write, and where they said yes.

use std::fs::File;
use std::path::PathBuf;

use crate::env::Env;
use crate::error::{Error, Result};
use crate::fs::real_path;
use crate::opencode::Scope;
use crate::text::fingerprint;

fn folder(env: &Env) -> PathBuf {
    env.state_home().join("mcp-triage")
}

/// The sole right to edit configs. One lock covers every scope, since a project's plan
/// depends on the global files too. It ends when dropped, or with the process.
pub struct Turn {
    _lock: File,
}

impl Turn {
    /// Waits for any other run to finish.
    pub fn take(env: &Env) -> Result<Self> {
        let path = folder(env).join("lock");
        let open = || File::options().create(true).append(true).read(true).open(&path);
        let locked = std::fs::create_dir_all(folder(env))
            .and_then(|()| open())
            .and_then(|file| file.lock().map(|()| file));
        locked.map(|file| Self { _lock: file }).map_err(|cause| Error::io("lock", &path, &cause))
    }
}

fn consent_file(env: &Env, scope: &Scope) -> PathBuf {
    folder(env).join("enabled").join(fingerprint(&real_path(&scope.root).to_string_lossy()))
}

/// Whether the user enabled this scope on this machine. A cloned lock file is not consent.
pub fn has_consent(env: &Env, scope: &Scope) -> bool {
    consent_file(env, scope).exists()
}

pub fn any_consent(env: &Env) -> bool {
    folder(env).join("enabled").read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

pub fn record_consent(env: &Env, scope: &Scope, given: bool) -> Result<()> {
    let path = consent_file(env, scope);
    let recorded = match (given, path.exists()) {
        (true, false) => std::fs::create_dir_all(folder(env).join("enabled"))
            .and_then(|()| File::create(&path).map(drop)),
        (false, true) => std::fs::remove_file(&path),
        _ => Ok(()),
    };
    recorded.map_err(|cause| Error::io("write", &path, &cause))
}
