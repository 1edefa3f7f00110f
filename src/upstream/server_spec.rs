//! A server to connect to.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use crate::base::env::Env;
use crate::opencode::{CALL_TIMEOUT, Endpoint, Server, auth};
use crate::upstream::secrets::Secrets;

/// OpenCode's own limits, where a server's entry sets none.
const START_TIMEOUT: Duration = Duration::from_secs(30);
const EXIT_GRACE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct ServerSpec {
    pub name: String,
    pub endpoint: Endpoint,
    /// The catalog's key in the cache.
    pub key: String,
    pub secrets: Secrets,
    pub start_timeout: Duration,
    pub call_timeout: Duration,
    /// Stop the server after this long without a call.
    pub idle_timeout: Option<Duration>,
    /// How long it has to exit by itself once its stdin closes, before SIGTERM.
    pub(super) exit_grace: Duration,
    /// The one that OpenCode has stored.
    pub(super) token: Option<String>,
    /// Held until the server's processes are gone.
    pub(super) _slot: Option<Arc<OwnedSemaphorePermit>>,
    /// It comes from OpenCode's config, and is started the way OpenCode would start it.
    /// Otherwise we stand in for it towards some client, and its stderr is passed on.
    pub(super) configured: bool,
}

impl ServerSpec {
    pub fn configured(server: &Server, env: &Env) -> Self {
        let token = auth::access_token(env, server);
        Self {
            name: server.name.clone(),
            secrets: Secrets::of(&server.endpoint, token.as_deref(), env),
            start_timeout: server.timeout.unwrap_or(START_TIMEOUT),
            call_timeout: server.timeout.unwrap_or(CALL_TIMEOUT),
            token,
            configured: true,
            ..Self::wrapped(server.endpoint.clone(), env)
        }
    }

    pub fn wrapped(endpoint: Endpoint, env: &Env) -> Self {
        Self {
            name: endpoint.location(),
            key: crate::upstream::cache::key(&endpoint, env),
            secrets: Secrets::of(&endpoint, None, env),
            endpoint,
            start_timeout: START_TIMEOUT,
            call_timeout: CALL_TIMEOUT,
            idle_timeout: None,
            exit_grace: EXIT_GRACE,
            token: None,
            _slot: None,
            configured: false,
        }
    }

    /// Whether a connection made for `self` will do for `other`.
    pub fn is_like(&self, other: &Self) -> bool {
        self.endpoint == other.endpoint
            && (self.idle_timeout, self.start_timeout, &self.token)
                == (other.idle_timeout, other.start_timeout, &other.token)
    }
}
