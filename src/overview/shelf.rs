//! The tools that may be offered, server by server, with an index that is built when first needed.

use std::sync::OnceLock;

use crate::cache::Entry;
use crate::catalog::Tool;
use crate::opencode::{Server, names};
use crate::plan::profile_of;
use crate::route::{BadPattern, Index, Profile, ServerDoc, ToolHit, search_regex};

/// One server's tools.
pub struct Stock {
    pub server: String,
    /// Without those that the user's rules keep from the caller.
    pub tools: Vec<Tool>,
    /// Its catalog is in the cache.
    pub is_listed: bool,
    description: Option<String>,
    profile: Option<&'static Profile>,
    pub instructions: Option<String>,
}

impl Stock {
    /// `may_offer` gets each tool's full name.
    pub fn new(server: &Server, entry: Option<&Entry>, may_offer: impl Fn(&str) -> bool) -> Self {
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

pub struct Shelf {
    pub stocks: Vec<Stock>,
    index: OnceLock<Index>,
}

impl Shelf {
    pub fn new(stocks: Vec<Stock>) -> Self {
        Self { stocks, index: OnceLock::new() }
    }

    fn docs(&self) -> Vec<ServerDoc<'_>> {
        let docs = self.stocks.iter().map(|stock| ServerDoc {
            name: &stock.server,
            description: stock.description.as_deref(),
            profile: stock.profile,
            instructions: stock.instructions.as_deref(),
            tools: stock.tools.iter().collect(),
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
            let tool = self.stock(&hit.server)?.tools.iter().find(|tool| tool.name == hit.name)?;
            Some((hit, tool))
        };
        Ok(hits.into_iter().filter_map(with_tool).collect())
    }

    pub fn stock(&self, server: &str) -> Option<&Stock> {
        self.stocks.iter().find(|stock| stock.server == server)
    }

    pub fn unlisted(&self) -> Vec<&str> {
        self.stocks
            .iter()
            .filter(|stock| !stock.is_listed)
            .map(|stock| stock.server.as_str())
            .collect()
    }
}
