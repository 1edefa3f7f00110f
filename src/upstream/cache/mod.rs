//! One catalog for each server definition and account, in the user's cache folder. All of it is disposable.

mod key;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

pub use key::key;
pub(super) use key::{key_of, key_without_account};
use serde::{Deserialize, Serialize};

use crate::base::env::Env;
use crate::base::fs::{self, Stamp};
use crate::base::maps::HashMap;
use crate::base::text::fingerprint;
use crate::mcp::catalog::{Catalog, Tool};
use crate::opencode::Server;
use crate::opencode::cost::Sizes;
use crate::upstream::account::login_command;
use crate::upstream::secrets::Secrets;
use crate::upstream::{Cause, Failure};

const MAX_ENTRY_BYTES: u64 = 128 << 20;

#[derive(Clone, Deserialize, Serialize)]
pub struct CachedCatalog {
    pub catalog: Arc<Catalog>,
    /// Absent where the catalog was listed by a process that does not load the tokenizer.
    pub sizes: Option<Sizes>,
    /// A secret was taken out, so the catalog is not quite what the server says.
    pub redacted: bool,
    listed_at: SystemTime,
}

/// The first line of an entry's file. The tools' definitions follow it end to end, so that reading
/// the file need not parse them.
#[derive(Deserialize, Serialize)]
struct Header {
    /// Without its tools.
    entry: CachedCatalog,
    /// Each tool's name, and the length of its definition.
    tools: Vec<(String, usize)>,
}

impl CachedCatalog {
    fn to_text(&self) -> String {
        let mut entry = self.clone();
        let tools = &self.catalog.tools;
        Arc::make_mut(&mut entry.catalog).tools.clear();
        let lengths = tools.iter().map(|tool| (tool.name.clone(), tool.definition().len()));
        let mut text =
            serde_json::to_string(&Header { entry, tools: lengths.collect() }).unwrap_or_default();
        text.push('\n');
        text.extend(tools.iter().map(Tool::definition));
        text
    }

    fn from_text(text: &Arc<String>) -> Option<Self> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        let Header { mut entry, tools } = values.next()?.ok()?;
        let mut end = values.byte_offset() + 1;
        let catalog = Arc::make_mut(&mut entry.catalog);
        for (name, length) in tools {
            let start = end;
            end = start.checked_add(length)?;
            catalog.tools.push(Tool::stored_in(name, text, start..end)?);
        }
        (end == text.len()).then_some(entry)
    }

    fn masked(catalog: Arc<Catalog>, sizes: Option<Sizes>, secrets: &Secrets) -> Self {
        let scrubbed = secrets.scrub_catalog(&catalog);
        let redacted = scrubbed.is_some();
        let catalog =
            scrubbed.map_or(catalog, |json| serde_json::from_str(&json).unwrap_or_default());
        Self { catalog, sizes, redacted, listed_at: SystemTime::now() }
    }

    pub fn age(&self) -> Duration {
        self.listed_at.elapsed().unwrap_or_default()
    }
}

#[derive(Clone, Deserialize, Serialize)]
pub struct NotedFailure {
    pub reason: String,
    pub needs_login: bool,
}

/// An entry, and the state of its file when it was read.
type Remembered = (Option<Stamp>, Arc<CachedCatalog>);

pub struct Cache {
    root: PathBuf,
    /// CachedCatalogs already read, and those that could not be written.
    memory: Mutex<HashMap<String, Remembered>>,
    /// The failures of a dry run, which are not written.
    failures: Mutex<HashMap<String, NotedFailure>>,
    stores: AtomicU64,
    /// What is stored lasts only as long as this process.
    is_read_only: bool,
}

impl Cache {
    pub fn new(env: &Env) -> Self {
        Self {
            root: env.cache_folder(),
            memory: Mutex::default(),
            failures: Mutex::default(),
            stores: AtomicU64::new(0),
            is_read_only: env.is_dry_run,
        }
    }

    fn save(&self, path: &Path, bytes: &[u8]) {
        if !self.is_read_only
            && let Err(cause) = fs::write_privately(path, bytes)
        {
            tracing::debug!(?path, %cause, "cannot write to the cache");
        }
    }

    /// The folder whose time changes when another process stores a catalog.
    pub fn catalog_folder(&self) -> PathBuf {
        self.root.join("catalogs-2")
    }

    /// A number that changes when this process stores one.
    pub fn revision(&self) -> u64 {
        self.stores.load(Ordering::Relaxed)
    }

    fn memory(&self) -> MutexGuard<'_, HashMap<String, Remembered>> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn path(&self, key: &str) -> PathBuf {
        self.catalog_folder().join(key)
    }

    pub fn get(&self, key: &str) -> Option<Arc<CachedCatalog>> {
        let stamp = Stamp::of(&self.path(key));
        if let Some((_, entry)) =
            self.memory().get(key).filter(|(seen, _)| *seen == stamp || stamp.is_none())
        {
            return Some(Arc::clone(entry));
        }
        let text = Arc::new(fs::read_text(&self.path(key), MAX_ENTRY_BYTES).ok()??);
        let entry = Arc::new(CachedCatalog::from_text(&text)?);
        self.memory().insert(key.to_owned(), (stamp, Arc::clone(&entry)));
        Some(entry)
    }

    /// A cache that cannot be written only costs a later listing, so that is no error.
    pub fn store(&self, key: &str, catalog: Arc<Catalog>, sizes: Option<Sizes>, secrets: &Secrets) {
        if !self.is_read_only {
            // Release 0.1 masked less, so its catalogs may hold passwords.
            let _ = std::fs::remove_dir_all(self.root.join("catalogs"));
        }
        self.forget_failure(key);
        let entry = CachedCatalog::masked(catalog, sizes, secrets);
        self.save(&self.path(key), entry.to_text().as_bytes());
        self.hold(key, entry);
    }

    /// Keeps why a server could not be listed, until it can.
    pub fn note_failure(&self, key: &str, failure: &Failure) {
        let noted = NotedFailure {
            reason: failure.reason.clone(),
            needs_login: failure.cause == Cause::NeedsLogin,
        };
        self.save(&self.failure_path(key), &serde_json::to_vec(&noted).unwrap_or_default());
        if self.is_read_only {
            let mut unsaved = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
            unsaved.insert(key.to_owned(), noted);
        }
    }

    /// Why a server could not be listed when that was last tried.
    pub fn failure_of(&self, server: &Server, env: &Env) -> Option<NotedFailure> {
        let mut noted = self.failure(&key(server, env))?;
        // Until they are signed in, `work` and `home` with one URL have one key, and one note.
        let command = login_command(&server.name);
        if noted.needs_login && !noted.reason.contains(&format!("`{command}`")) {
            noted.reason = Failure::needs_login(&command).reason;
        }
        Some(noted)
    }

    fn failure(&self, key: &str) -> Option<NotedFailure> {
        let unsaved =
            self.failures.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned();
        unsaved.or_else(|| {
            serde_json::from_slice(&fs::read_bytes(&self.failure_path(key), 1 << 16).ok()??).ok()
        })
    }

    /// Deletes a catalog, as when its account has signed out.
    pub fn forget(&self, key: &str) {
        self.forget_failure(key);
        self.memory().remove(key);
        if !self.is_read_only {
            let _ = std::fs::remove_file(self.path(key));
        }
    }

    fn forget_failure(&self, key: &str) {
        if !self.is_read_only {
            let _ = std::fs::remove_file(self.failure_path(key));
        }
    }

    fn failure_path(&self, key: &str) -> PathBuf {
        self.root.join("failures").join(key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.path(key).exists() || self.memory().contains_key(key)
    }

    fn hold(&self, key: &str, entry: CachedCatalog) {
        self.memory().insert(key.to_owned(), (Stamp::of(&self.path(key)), Arc::new(entry)));
        self.stores.fetch_add(1, Ordering::Relaxed);
    }

    /// The token count of a text that was counted before. It spares `status` the tokenizer.
    pub fn recall_tokens(&self, text: &str) -> Option<usize> {
        fs::read_text(&self.count_path(text), 32).ok()??.parse().ok()
    }

    pub fn remember_tokens(&self, text: &str, tokens: usize) {
        self.save(&self.count_path(text), tokens.to_string().as_bytes());
    }

    fn count_path(&self, text: &str) -> PathBuf {
        self.root.join("counts").join(fingerprint(text))
    }
}
