//! Whose credentials our requests to a remote server carry, where its entry has none of its own.

use super::auth::Login;
use crate::base::env::Env;
use crate::opencode::{self, Endpoint};

/// The default is nobody's: the server is local, rules OAuth out, or has an `Authorization` header.
#[derive(Clone, Default)]
pub struct Account {
    pub login: Option<Login>,
    /// The entry's name and URL. OpenCode keeps its own tokens by these, and we use those while
    /// we have no login.
    entry: Option<(String, String)>,
}

impl Account {
    pub fn of_entry(name: &str, endpoint: &Endpoint, env: &Env) -> Self {
        let Some(url) = endpoint.sign_in_url() else { return Self::default() };
        Self {
            login: Some(Login::of_entry(env, name, url)),
            entry: Some((name.to_owned(), url.to_owned())),
        }
    }

    pub fn of_wrapped(endpoint: &Endpoint, env: &Env) -> Self {
        Self { login: endpoint.sign_in_url().map(|url| Login::of_url(env, url)), entry: None }
    }

    pub fn opencodes_token(&self, env: &Env) -> Option<String> {
        let (name, url) = self.entry.as_ref()?;
        opencode::auth::access_token(env, name, url)
    }

    /// What tells the account that is signed in now from any other. `None` if there is none.
    pub fn id(&self, env: &Env) -> Option<String> {
        let sign_in = self.login.as_ref()?.account();
        let Some((name, url)) = &self.entry else { return sign_in };
        match sign_in {
            Some(sign_in) => Some(format!("{sign_in} {name}")),
            None => opencode::auth::has_tokens(env, name, url).then(|| format!("opencode {name}")),
        }
    }
}

/// What the user runs to sign in to an entry.
pub fn login_command(entry: &str) -> String {
    if entry.chars().all(|c| c.is_alphanumeric() || "-_.@/".contains(c)) {
        format!("mcp-triage login {entry}")
    } else {
        format!("mcp-triage login '{}'", entry.replace('\'', "'\\''"))
    }
}
