//! The server's lists: taken from the cache, fetched again, and stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::IgnoredAny;
use tokio::time::Instant;

use super::LazyServer;
use crate::base::text::{fingerprint, listed};
use crate::mcp::catalog::{Catalog, Verbatim};
use crate::upstream::{Failure, List, Session, listing, opencode_hello};

impl LazyServer {
    /// The last lists that we saw, live or cached.
    pub fn catalog(&self) -> Option<Arc<Catalog>> {
        self.state().catalog.clone()
    }

    /// Uses these `initialize` parameters from now on, and takes up the cached catalog.
    pub fn greet_with(&self, hello: Verbatim) {
        let cache_key = self.cache_key_for(&hello);
        let copies =
            [&cache_key, &self.spec.key].into_iter().filter_map(|key| self.gateway.cache.get(key));
        // A wrapper's client must see the server's very words, not `[hidden]` in place of some.
        let newest = copies
            .filter(|entry| self.spec.configured || !entry.redacted)
            .min_by_key(|entry| entry.age());
        let mut state = self.state();
        // A running server has been told what the last client could do, so it must start anew.
        if kind_of_client(&state.hello) != kind_of_client(&hello) {
            state.session = None;
        }
        state.hello = hello;
        state.cache_key = cache_key;
        state.catalog = newest.map(|entry| Arc::clone(&entry.catalog));
    }

    /// A server may offer some tools only to a client with, say, `sampling`. So a wrapper whose
    /// client is unlike OpenCode caches a copy of its own.
    fn cache_key_for(&self, hello: &Verbatim) -> String {
        let kind = kind_of_client(hello);
        if self.spec.configured || kind == kind_of_client(&opencode_hello()) {
            self.spec.key.clone()
        } else {
            fingerprint(&format!("{}{kind}", self.spec.key))
        }
    }

    /// Starts the server if need be, and fetches `lists` again.
    pub async fn refresh(self: &Arc<Self>, lists: &[List]) -> Result<Arc<Catalog>, Failure> {
        let session = self.connect().await?;
        match self.relist(&session, lists).await {
            // Unlike a call, a listing can safely be repeated.
            Err(_) if !session.is_open() => self.relist(&*self.connect().await?, lists).await,
            outcome => outcome,
        }
    }

    pub(super) async fn relist(
        &self,
        session: &Session,
        lists: &[List],
    ) -> Result<Arc<Catalog>, Failure> {
        let _only_lister = self.listing.lock().await;
        let (lists, known) = match self.catalog() {
            Some(known) => (lists, Catalog::clone(&known)),
            None => (&List::ALL[..], Catalog::default()),
        };
        let deadline = Instant::now() + self.spec.start_timeout;
        let fresh = self.store(listing::fetch(session, lists, known, deadline).await?);
        self.state().catalog = Some(Arc::clone(&fresh));
        Ok(fresh)
    }

    /// Gives the cache's copy if that is the same, so that only one is in memory.
    fn store(&self, fresh: Catalog) -> Arc<Catalog> {
        let cache = &self.gateway.cache;
        let key = self.state().cache_key.clone();
        if let Some(entry) = cache.get(&key)
            && *entry.catalog == fresh
        {
            return Arc::clone(&entry.catalog);
        }
        let fresh = Arc::new(fresh);
        if self.spec.has_same_account(&self.gateway.env) {
            cache.store(&key, Arc::clone(&fresh), None, &self.spec.secrets);
        }
        fresh
    }
}

/// Its protocol version and the names of its capabilities, as in `"2025-11-25", roots, sampling`.
fn kind_of_client(hello: &Verbatim) -> String {
    let capabilities: Option<BTreeMap<String, IgnoredAny>> =
        hello.member("capabilities").and_then(|all| all.parse());
    let version = hello.member("protocolVersion").map(|version| version.text().to_owned());
    listed(version.into_iter().chain(capabilities.unwrap_or_default().into_keys()))
}
