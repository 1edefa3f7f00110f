//! The tools that may be offered, server by server, with an index that is built when first needed.

use std::sync::OnceLock;

use crate::base::maps::HashSet;
use crate::install::profile_of;
use crate::mcp::catalog::Tool;
use crate::opencode::{Server, names};
use crate::route::{BadPattern, Index, Profile, ServerDoc, ToolHit, search_regex};
use crate::upstream::cache::CachedCatalog;

/// One server's tools.
#[derive(Default)]
pub struct ServerTools {
    pub server: String,
    /// Without those that the user's rules keep from the caller.
    pub tools: Vec<Tool>,
    /// Its catalog is in the cache.
    pub is_listed: bool,
    pub description: Option<String>,
    pub profile: Option<&'static Profile>,
    pub instructions: Option<String>,
}

impl ServerTools {
    /// `may_offer` gets each tool's full name.
    pub fn new(
        server: &Server,
        entry: Option<&CachedCatalog>,
        may_offer: impl Fn(&str) -> bool,
    ) -> Self {
        let catalog = entry.map(|entry| &*entry.catalog);
        let tools = catalog.iter().flat_map(|catalog| &catalog.tools);
        Self {
            server: server.name.clone(),
            tools: tools
                .filter(|tool| may_offer(&names::tool_name(&server.name, &tool.name)))
                .cloned()
                .collect(),
            is_listed: entry.is_some(),
            description: server.description.clone(),
            profile: profile_of(server, catalog),
            instructions: catalog.and_then(|catalog| catalog.instructions.clone()),
        }
    }
}

pub struct OfferedTools {
    pub servers: Vec<ServerTools>,
    index: OnceLock<Index>,
    /// The full names that could mean another tool too.
    shared_names: OnceLock<HashSet<String>>,
}

impl OfferedTools {
    pub fn new(servers: Vec<ServerTools>) -> Self {
        Self { servers, index: OnceLock::new(), shared_names: OnceLock::new() }
    }

    fn docs(&self) -> Vec<ServerDoc<'_>> {
        let docs = self.servers.iter().map(|listing| ServerDoc {
            name: &listing.server,
            description: listing.description.as_deref(),
            profile: listing.profile,
            instructions: listing.instructions.as_deref(),
            tools: listing.tools.iter().collect(),
        });
        docs.collect()
    }

    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::build(&self.docs()))
    }

    pub fn search(
        &self,
        query: &str,
        regex: bool,
        server: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(ToolHit, &Tool)>, BadPattern> {
        let hits = if regex {
            search_regex(&self.docs(), query, server, limit)?
        } else {
            self.index().search(query, server, limit)
        };
        let with_tool = |hit: ToolHit| {
            let tool = self.tool(&hit)?;
            Some((hit, tool))
        };
        Ok(hits.into_iter().filter_map(with_tool).collect())
    }

    /// A name that calls this very tool through the proxy.
    pub fn shown_name(&self, server: &str, tool: &str) -> String {
        let shared = self.shared_names.get_or_init(|| {
            let mut seen = HashSet::default();
            let mut shared = HashSet::default();
            for ServerTools { server, tools, .. } in &self.servers {
                let bare_names: HashSet<&str> = tools.iter().map(|tool| &*tool.name).collect();
                for tool in tools {
                    // Given with its server, `git_status` could be git's `status` or `git_status`.
                    let name = names::tool_name(server, &tool.name);
                    if bare_names.contains(name.as_str()) || !seen.insert(name.clone()) {
                        shared.insert(name);
                    }
                }
            }
            shared
        });
        let usual = names::tool_name(server, tool);
        if shared.contains(&usual) { names::exact_name(server, tool) } else { usual }
    }

    pub fn tool(&self, hit: &ToolHit) -> Option<&Tool> {
        self.server(&hit.server)?.tools.iter().find(|tool| tool.name == hit.name)
    }

    pub fn server(&self, server: &str) -> Option<&ServerTools> {
        self.servers.iter().find(|listing| listing.server == server)
    }

    pub fn unlisted(&self) -> Vec<&str> {
        self.servers
            .iter()
            .filter(|listing| !listing.is_listed)
            .map(|listing| listing.server.as_str())
            .collect()
    }
}
