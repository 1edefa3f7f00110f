//! Our own entry under `mcp`, and the names that the model sees for its tools.

use crate::mcp::own_tools;
use crate::opencode::{Config, Leaf, OwnSubcommand, Purpose, Server, names};

#[derive(Clone, Debug, PartialEq)]
pub struct Router {
    pub name: String,
    /// The user wrote the entry, so we leave it alone.
    pub by_user: bool,
}

impl Router {
    /// The user's own `serve` entry, else the name that one of `written` has, else a free one.
    pub fn of<'a>(baseline: &Config, written: impl Iterator<Item = &'a Leaf>) -> Self {
        if let Some(server) = baseline.servers.values().find(|server| is_router(server)) {
            return Self { name: server.name.clone(), by_user: true };
        }
        let is_free = |name: &String| {
            let ours = names::prefix(name);
            let mut theirs = baseline.servers.keys().map(|server| names::prefix(server));
            !theirs.any(|theirs| theirs.starts_with(&ours) || ours.starts_with(&theirs))
        };
        let recorded = written.filter(|leaf| leaf.purpose() == Purpose::Router);
        let recorded = recorded.map(|leaf| leaf.intent().subject.clone());
        let fresh = ["triage".to_owned(), "mcp-triage".to_owned()]
            .into_iter()
            .chain((2..).map(|n| format!("mcp-triage-{n}")));
        Self { name: recorded.chain(fresh).find(is_free).unwrap_or_default(), by_user: false }
    }

    pub fn glob(&self) -> String {
        names::prefix(&self.name) + "*"
    }

    pub fn proxy_tool(&self) -> String {
        names::tool_name(&self.name, own_tools::PROXY)
    }

    /// The servers other than ours, whether on or off.
    pub fn others<'a>(&self, config: &'a Config) -> impl Iterator<Item = &'a Server> {
        config.servers.values().filter(|server| server.name != self.name && !is_router(server))
    }
}

fn is_router(server: &Server) -> bool {
    server.own_subcommand == Some(OwnSubcommand::Serve)
}
