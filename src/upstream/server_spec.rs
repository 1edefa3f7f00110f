//! A server to connect to.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use url::Url;

use super::account::{Account, login_command};
use super::cache;
use super::secrets::Secrets;
use crate::base::env::Env;
use crate::opencode::{CALL_TIMEOUT, Endpoint, Server};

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
    pub(super) account: Account,
    /// Who was signed in when `key` was made.
    account_id: Option<String>,
    pub(super) opencodes_token: Option<String>,
    /// Tried before the entry's own URL, where OpenCode would do so.
    pub(super) plain_tools_url: Option<Url>,
    /// Held until the server's processes are gone.
    pub(super) _slot: Option<Arc<OwnedSemaphorePermit>>,
    /// It comes from OpenCode's config, and is started the way OpenCode would start it.
    /// Otherwise we stand in for it towards some client, and its stderr is passed on.
    pub(super) configured: bool,
}

impl ServerSpec {
    pub fn configured(server: &Server, env: &Env) -> Self {
        let mut spec = Self::named(&server.name, server.endpoint.clone(), env);
        spec.start_timeout = server.timeout.unwrap_or(START_TIMEOUT);
        spec.call_timeout = server.timeout.unwrap_or(CALL_TIMEOUT);
        spec.secrets.learn(server.oauth.client_secret.as_deref().unwrap_or_default());
        if server.uses_code_mode { spec.in_code_mode(env) } else { spec }
    }

    /// An entry of which only the name and the endpoint are known.
    pub fn named(name: &str, endpoint: Endpoint, env: &Env) -> Self {
        let account = Account::of_entry(name, &endpoint, env);
        Self { name: name.to_owned(), configured: true, ..Self::new(endpoint, account, env) }
    }

    pub fn wrapped(endpoint: Endpoint, env: &Env) -> Self {
        let account = Account::of_wrapped(&endpoint, env);
        Self::new(endpoint, account, env)
    }

    fn new(endpoint: Endpoint, account: Account, env: &Env) -> Self {
        let secrets = Secrets::of(&endpoint, env);
        let opencodes_token = account.opencodes_token(env);
        secrets.learn(opencodes_token.as_deref().unwrap_or_default());
        if let Some(login) = &account.login {
            login.add_secrets_to(&secrets);
        }
        let account_id = account.id(env);
        Self {
            name: endpoint.location(),
            key: cache::key_of(&endpoint, None, account_id.as_deref(), env),
            endpoint,
            secrets,
            start_timeout: START_TIMEOUT,
            call_timeout: CALL_TIMEOUT,
            idle_timeout: None,
            exit_grace: EXIT_GRACE,
            account,
            account_id,
            opencodes_token,
            plain_tools_url: None,
            _slot: None,
            configured: false,
        }
    }

    /// The same server as OpenCode 2 reaches it for its code mode.
    #[must_use]
    pub fn in_code_mode(mut self, env: &Env) -> Self {
        self.plain_tools_url = self.endpoint.plain_tools_url();
        if let Some(url) = &self.plain_tools_url {
            self.key = cache::key_of(&self.endpoint, Some(url), self.account_id.as_deref(), env);
        }
        self
    }

    /// For a listing, which has nothing to save and is waited for.
    pub(super) fn hurried(&self, exit_grace: Duration, slot: Option<OwnedSemaphorePermit>) -> Self {
        Self { exit_grace, _slot: slot.map(Arc::new), ..self.clone() }
    }

    /// False after a `login` or a `logout`. What the server lists then is not for `key`.
    pub(super) fn has_same_account(&self, env: &Env) -> bool {
        self.account.id(env) == self.account_id
    }

    /// Whether a connection made for `self` will do for `other`.
    pub fn is_like(&self, other: &Self) -> bool {
        self.endpoint == other.endpoint
            && self.key == other.key
            && self.idle_timeout == other.idle_timeout
            && self.start_timeout == other.start_timeout
            && self.opencodes_token == other.opencodes_token
    }

    /// What the user runs to sign in to this server.
    pub(super) fn login_command(&self) -> String {
        if self.configured {
            login_command(&self.name)
        } else {
            "mcp-triage login --url URL".into()
        }
    }
}
