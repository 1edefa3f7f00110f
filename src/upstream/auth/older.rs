//! The logins of release 0.1, which kept one for each URL, whichever entry had signed in.
//! Such a file lies where the login of `--url` does now, and its form tells it apart.

use std::io;
use std::sync::Arc;

use serde::Deserialize;

use super::Challenge;
use super::Login;
use super::grant::{AuthMethod, Client, Grant, Recipient, Tokens};
use crate::base::env::Env;
use crate::opencode::Server;
use crate::upstream::ServerSpec;
use crate::upstream::cache::{self, Cache};

#[derive(Deserialize)]
struct OlderGrant {
    credentials: Credentials,
    client_secret: Option<String>,
    metadata: Metadata,
    resource: String,
    challenge: Option<String>,
}

#[derive(Deserialize)]
struct Credentials {
    client_id: String,
    token_response: TokenResponse,
    #[serde(default)]
    granted_scopes: Vec<String>,
    token_received_at: Option<u64>,
}

#[derive(Deserialize)]
struct TokenResponse {
    access_token: String,
    refresh_token: Option<String>,
    expires_in: Option<u64>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: Option<String>,
    token_endpoint: String,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

pub fn read(bytes: &[u8]) -> Option<Grant> {
    let OlderGrant { credentials, client_secret, metadata, resource, challenge } =
        serde_json::from_slice(bytes).ok()?;
    let methods = metadata.token_endpoint_auth_methods_supported.unwrap_or_default();
    let client = Client {
        id: credentials.client_id,
        secret: client_secret,
        method: AuthMethod::for_secret(&methods),
    };
    Some(Grant {
        id: "0.1".to_owned(),
        issuer: metadata.issuer.unwrap_or_default(),
        recipient: Recipient { client, token_endpoint: metadata.token_endpoint, resource },
        tokens: Tokens {
            access: credentials.token_response.access_token,
            refresh: credentials.token_response.refresh_token,
            issued_at: credentials.token_received_at.unwrap_or_default(),
            expires_in: credentials.token_response.expires_in,
        },
        scopes: credentials.granted_scopes,
        demanded_scopes: Challenge::parse(&challenge.unwrap_or_default()).scopes,
    })
}

pub fn has_older_login(env: &Env, server: &Server) -> bool {
    let bytes = server.endpoint.url().and_then(|url| Login::of_url(env, url).bytes());
    bytes.is_some_and(|bytes| read(&bytes).is_some())
}

/// Gives each older login to the one entry that has its URL. Where several have it, nobody can say
/// whose account it is, so it is left to `--url` for good, and the entries ask for new ones.
/// `servers` are all that a project has.
pub fn carry_over(env: &Env, servers: &[&Server]) {
    for server in servers.iter().filter(|server| has_older_login(env, server)) {
        let Some(url) = server.endpoint.url() else { continue };
        let sharers: Vec<&Server> =
            servers.iter().copied().filter(|other| other.endpoint.url() == Some(url)).collect();
        if let Err(cause) = settle(env, url, &sharers) {
            tracing::debug!(server = ?server.name, %cause, "cannot carry a login over");
        }
    }
}

fn settle(env: &Env, url: &str, sharers: &[&Server]) -> io::Result<()> {
    let older = Login::of_url(env, url);
    let _lock = older.lock()?;
    // Another process may have been first.
    let Some(grant) = older.bytes().and_then(|bytes| read(&bytes)) else { return Ok(()) };
    let cache = Cache::new(env);
    if let [only] = sharers
        && let login = Login::of_entry(env, &only.name, url)
        && !login.is_signed_in()
    {
        // Moved and not copied, since a refresh token may work only once.
        std::fs::rename(&older.file, &login.file)?;
        move_catalog(env, &cache, only);
    } else {
        older.save(&grant)?;
    }
    // The release cached the account's tools under a key that now stands for no account.
    for server in sharers {
        cache.forget(&cache::key_without_account(&server.endpoint, env));
    }
    Ok(())
}

fn move_catalog(env: &Env, cache: &Cache, server: &Server) {
    if let Some(entry) = cache.get(&cache::key_without_account(&server.endpoint, env)) {
        let spec = ServerSpec::configured(server, env);
        cache.store(&spec.key, Arc::clone(&entry.catalog), entry.sizes.clone(), &spec.secrets);
    }
}
