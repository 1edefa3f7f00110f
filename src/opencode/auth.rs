//! The OAuth tokens that OpenCode has stored. They are read, and never refreshed or written.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Endpoint, Major, Server};
use crate::base::env::Env;
use crate::base::fs;
use crate::base::maps::HashMap;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredLogin {
    server_url: String,
    tokens: Tokens,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    access_token: String,
    expires_at: Option<f64>,
}

/// The tokens of the entry that has this name, if they were issued for this very URL.
fn stored(env: &Env, name: &str, url: &str) -> Option<Tokens> {
    let store = fs::read_bytes(&env.data_home().join("opencode/mcp-auth.json"), fs::MAX_FILE_BYTES)
        .ok()??;
    let entries: HashMap<String, &RawValue> = serde_json::from_slice(&store).ok()?;
    let entry: StoredLogin = serde_json::from_str(entries.get(name)?.get()).ok()?;
    (entry.server_url == url).then_some(entry.tokens)
}

pub fn has_tokens(env: &Env, name: &str, url: &str) -> bool {
    stored(env, name, url).is_some()
}

/// The stored access token, unless it has expired.
pub fn access_token(env: &Env, name: &str, url: &str) -> Option<String> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let tokens =
        stored(env, name, url).filter(|tokens| tokens.expires_at.is_none_or(|expiry| expiry > now));
    tokens.map(|tokens| tokens.access_token)
}

/// Version 2 keeps its tokens in a database, which we do not read. There, any remote server that
/// we could not list may need one.
pub fn may_be_signed_in(env: &Env, major: Major, server: &Server, is_listed: bool) -> bool {
    match &server.endpoint {
        Endpoint::Remote { oauth: Some(true), .. } => true,
        Endpoint::Remote { url, oauth: None, .. } => {
            has_tokens(env, &server.name, url) || (major == Major::V2 && !is_listed)
        }
        _ => false,
    }
}
