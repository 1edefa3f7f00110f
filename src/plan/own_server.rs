//! Our own entry under `mcp`, and the names that the model sees for its tools.

use super::Install;
use crate::opencode::{Config, Server, names};

#[derive(Clone, Debug, PartialEq)]
pub struct OwnServer {
    pub name: String,
    /// The user wrote the entry, so we leave it alone.
    pub by_user: bool,
}

impl OwnServer {
    /// The user's own `serve` entry, else the name that an install has, else a free one.
    pub fn of<'a>(baseline: &Config, installs: impl IntoIterator<Item = &'a Install>) -> Self {
        if let Some(server) = baseline.servers.values().find(|server| runs_us(server, "serve")) {
            return Self { name: server.name.clone(), by_user: true };
        }
        let is_free = |name: &String| {
            let ours = names::prefix(name);
            let mut theirs = baseline.servers.keys().map(|server| names::prefix(server));
            !theirs.any(|theirs| theirs.starts_with(&ours) || ours.starts_with(&theirs))
        };
        let recorded =
            installs.into_iter().filter_map(|install| install.receipt.own_server.clone());
        let fresh = ["triage".to_owned(), "mcp-triage".to_owned()]
            .into_iter()
            .chain((2..).map(|n| format!("mcp-triage-{n}")));
        Self { name: recorded.chain(fresh).find(is_free).unwrap_or_default(), by_user: false }
    }

    pub fn glob(&self) -> String {
        names::prefix(&self.name) + "*"
    }

    pub fn proxy_tool(&self) -> String {
        names::tool_name(&self.name, "mcp_proxy")
    }

    /// The enabled servers other than ours.
    pub fn others<'a>(&self, config: &'a Config) -> impl Iterator<Item = &'a Server> {
        config
            .enabled_servers()
            .filter(|server| server.name != self.name && !runs_us(server, "serve"))
    }
}

/// Whether a server's command is `mcp-triage SUBCOMMAND`, directly or through a runner such as npx.
pub fn runs_us(server: &Server, subcommand: &str) -> bool {
    let is_us = |word: &str| {
        let file = word.rsplit(['/', '\\']).next().unwrap_or(word);
        file.split(['@', '.']).next() == Some("mcp-triage")
    };
    server.endpoint.command().windows(2).any(|pair| is_us(&pair[0]) && pair[1] == subcommand)
}
