//! Our own OAuth logins: one private file for each entry, shared by all our processes.
//! OpenCode's tokens are never refreshed or written.
//!
//! Signing in goes `challenge`, `discovery`, `registration`, `callback`, `token`, led by `sign_in`.
//! From then on `bearer` puts a live token on each request.

mod bearer;
mod callback;
mod challenge;
mod discovery;
mod grant;
mod older;
mod registration;
mod service;
mod sign_in;
mod token;

use std::fs::File;
use std::io;
use std::path::PathBuf;

pub(super) use bearer::Bearer;
pub(super) use challenge::Challenge;
use grant::Grant;
pub use older::{carry_over, has_older_login};
pub(super) use service::Service;
pub use sign_in::{BrowserAnswer, SignIn};

use super::secrets::Secrets;
use crate::base::env::Env;
use crate::base::fs;
use crate::base::text::fingerprint;

/// The place where one login is kept, whether or not there is one.
#[derive(Clone)]
pub struct Login {
    file: PathBuf,
}

impl Login {
    /// As in OpenCode, `work` and `home` are two logins even if they have one URL.
    pub fn of_entry(env: &Env, name: &str, url: &str) -> Self {
        Self::keyed_by(env, &format!("{name}\0{url}"))
    }

    /// That of `login --url` and `wrap --url`.
    pub fn of_url(env: &Env, url: &str) -> Self {
        Self::keyed_by(env, url)
    }

    fn keyed_by(env: &Env, key: &str) -> Self {
        let folder = env.data_home().join("mcp-triage").join("logins");
        Self { file: folder.join(format!("{}.json", fingerprint(key))) }
    }

    fn bytes(&self) -> Option<Vec<u8>> {
        fs::read_bytes(&self.file, fs::MAX_FILE_BYTES).ok()?
    }

    /// A damaged file means that nobody is signed in.
    fn grant(&self) -> Option<Grant> {
        let bytes = self.bytes()?;
        serde_json::from_slice(&bytes).ok().or_else(|| older::read(&bytes))
    }

    /// The caller holds the lock.
    fn save(&self, grant: &Grant) -> io::Result<()> {
        fs::write_privately(&self.file, &serde_json::to_vec(grant)?)
    }

    pub fn is_signed_in(&self) -> bool {
        self.grant().is_some()
    }

    /// What tells one sign-in from the next. A refresh keeps it.
    pub(super) fn account(&self) -> Option<String> {
        self.grant().map(|grant| grant.id)
    }

    pub(super) fn add_secrets_to(&self, secrets: &Secrets) {
        if let Some(grant) = self.grant() {
            grant.add_secrets_to(secrets);
        }
    }

    /// Returns whether there was one.
    pub fn forget(&self) -> io::Result<bool> {
        if !self.file.exists() {
            return Ok(false);
        }
        let _lock = self.lock()?;
        std::fs::remove_file(&self.file).map(|()| true)
    }

    fn lock_file(&self) -> io::Result<File> {
        let mut folder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(self.file.parent().unwrap_or(&self.file))?;
        File::create(self.file.with_extension("lock"))
    }

    /// Waits for any other process that is changing this login.
    fn lock(&self) -> io::Result<File> {
        let lock = self.lock_file()?;
        lock.lock().map(|()| lock)
    }

    /// Keeps the scopes that the server has demanded, for the next `login` to ask for.
    pub(super) fn note_demand(&self, scopes: &[String]) {
        if !self.is_signed_in() {
            return;
        }
        // Whoever has the lock is renewing the grant, and must not be overwritten.
        let Some(_lock) = self.lock_file().ok().filter(|lock| lock.try_lock().is_ok()) else {
            return;
        };
        let Some(mut grant) = self.grant() else { return };
        grant.demanded_scopes.extend_from_slice(scopes);
        grant.demanded_scopes.sort_unstable();
        grant.demanded_scopes.dedup();
        let _ = self.save(&grant);
    }
}
