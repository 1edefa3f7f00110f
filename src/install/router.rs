//! The name of our own entry under `mcp`, and the names that the model sees for its tools.

use crate::mcp::own_tools;
use crate::opencode::{Config, OwnSubcommand, Server, names};

#[derive(Clone, Debug, PartialEq)]
pub struct Router {
    pub name: String,
    /// The user wrote the entry, so we leave it alone.
    pub by_user: bool,
}

impl Router {
    /// The user's own `serve` entry in `config`, else the first of `written` that no server there
    /// clashes with, else a name that is free in `everything`.
    pub fn of<'a>(
        config: &Config,
        everything: &Config,
        mut written: impl Iterator<Item = &'a String>,
    ) -> Self {
        if let Some(server) = config.servers.values().find(|server| is_router(server)) {
            return Self { name: server.name.clone(), by_user: true };
        }
        let mut fresh = ["triage".to_owned(), "mcp-triage".to_owned()]
            .into_iter()
            .chain((2..).map(|n| format!("mcp-triage-{n}")));
        let name = match written.find(|name| is_free(name, config)) {
            Some(name) => name.clone(),
            None => fresh.find(|name| is_free(name, everything)).unwrap_or_default(),
        };
        Self { name, by_user: false }
    }

    /// The proxy tool of `serve`, as OpenCode names it.
    pub fn proxy_tool(&self) -> String {
        names::tool_name(&self.name, own_tools::PROXY)
    }

    /// The servers other than ours, whether on or off.
    pub fn others<'a>(&self, config: &'a Config) -> impl Iterator<Item = &'a Server> + use<'a> {
        config.servers.values().filter(|server| !is_router(server))
    }
}

fn is_free(name: &str, config: &Config) -> bool {
    let ours = names::prefix(name);
    let others = config.servers.values().filter(|server| !is_router(server));
    let mut prefixes = others.map(|server| names::prefix(&server.name));
    !prefixes.any(|theirs| theirs.starts_with(&ours) || ours.starts_with(&theirs))
}

fn is_router(server: &Server) -> bool {
    server.own_subcommand == Some(OwnSubcommand::Serve)
}
