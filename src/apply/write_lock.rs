//! Makes runs that write take turns.

use std::fs::File;

use crate::base::env::Env;
use crate::base::error::{Error, Result};

/// The sole right to edit configs. One lock covers every scope, since a project's plan
/// depends on the global files too. It ends when dropped, or with the process.
pub struct WriteLock {
    _lock: File,
}

impl WriteLock {
    /// Waits for any other run to finish.
    pub fn take(env: &Env) -> Result<Self> {
        let path = env.state_folder().join("lock");
        let open = || File::options().create(true).append(true).read(true).open(&path);
        let locked = std::fs::create_dir_all(env.state_folder())
            .and_then(|()| open())
            .and_then(|file| file.lock().map(|()| file));
        locked.map(|file| Self { _lock: file }).map_err(|cause| Error::io("lock", &path, &cause))
    }
}
