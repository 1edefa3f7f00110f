//! The servers and tools that the running OpenCode has, as the plugin reports them.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use crate::base::maps::{HashSet, IndexMap};
use crate::mcp::catalog::{Catalog, Tool, Verbatim};
use crate::offer::{Item, ToolLookup};
use crate::opencode::{Endpoint, names};
use crate::report::ServerTools;
use crate::route::{Clues, Profile};
use crate::upstream::secrets::Secrets;
use crate::upstream::{Gateway, ServerSpec};

/// Each set of tools has an index of its own.
const MOST_LOOKUPS: usize = 4;

#[derive(Deserialize)]
pub struct ReportedServer {
    name: String,
    #[serde(default)]
    entry: ServerEntry,
    /// That of its subagent.
    description: Option<String>,
    instructions: Option<String>,
    /// Absent until OpenCode has shown them to the plugin. The cache stands in for them.
    tools: Option<Vec<Verbatim>>,
}

/// Its entry under `mcp`, which tells its product, its place in the cache and its secrets.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerEntry {
    command: Vec<String>,
    cwd: Option<PathBuf>,
    environment: IndexMap<String, String>,
    url: Option<String>,
    headers: IndexMap<String, String>,
}

impl ServerEntry {
    fn into_endpoint(self, folder: &std::path::Path) -> Endpoint {
        let Self { command, cwd, environment, url, headers } = self;
        match url {
            Some(url) => Endpoint::Remote { url, headers, oauth: None },
            None => Endpoint::Local { command, cwd: cwd.map(|cwd| folder.join(cwd)), environment },
        }
    }
}

struct KnownServer {
    /// With its secrets masked.
    catalog: Arc<Catalog>,
    description: Option<String>,
    profile: Option<&'static Profile>,
}

#[derive(Default)]
pub struct LiveTools {
    servers: IndexMap<String, KnownServer>,
    /// The full names of the tools that were last asked about.
    last_names: Arc<[String]>,
    /// By the full names of their tools, the last used first.
    lookups: Vec<(Arc<[String]>, Arc<ToolLookup>)>,
}

impl LiveTools {
    /// Replaces what was known of a server. Returns its name, and the full names of its tools.
    pub fn learn(&mut self, reported: ReportedServer, gateway: &Gateway) -> (String, Vec<String>) {
        let ReportedServer { name, entry, description, instructions, tools } = reported;
        let endpoint = entry.into_endpoint(&gateway.env.cwd);
        let spec = ServerSpec::named(&name, endpoint.clone(), &gateway.env);
        let in_code_mode = || gateway.cache.get(&spec.clone().in_code_mode(&gateway.env).key);
        let cached = gateway.cache.get(&spec.key).or_else(in_code_mode);
        let mut catalog = cached.map(|entry| Arc::clone(&entry.catalog)).unwrap_or_default();
        if let Some(tools) = tools {
            let tools = tools.into_iter().filter_map(Tool::read);
            let live = Catalog {
                tools: tools.map(|tool| as_its_server_sent_it(tool, &catalog)).collect(),
                instructions: instructions.or_else(|| catalog.instructions.clone()),
                server_info: catalog.server_info.clone(),
                ..Catalog::default()
            };
            catalog = Arc::new(masked(live, &spec.secrets));
        }
        let profile = Profile::recognise(&Clues {
            name: &name,
            command: endpoint.command(),
            host: endpoint.host().as_deref(),
            server_info: catalog.product_name().as_deref(),
        });
        // The index has the profile's words already, and would count them twice.
        let description =
            description.filter(|text| profile.is_none_or(|known| known.description != *text));
        let full_names =
            catalog.tools.iter().map(|tool| names::tool_name(&name, &tool.name)).collect();
        self.servers.insert(name.clone(), KnownServer { catalog, description, profile });
        self.lookups.clear();
        (name, full_names)
    }

    /// A lookup of just these tools, which are those that one agent may call.
    /// `None` means the same as last time.
    pub fn lookup(&mut self, full_names: Option<Vec<String>>) -> Arc<ToolLookup> {
        if let Some(names) = full_names {
            self.last_names = names.into();
        }
        let full_names = Arc::clone(&self.last_names);
        let is_for_these = |(names, _): &(Arc<[String]>, _)| *names == full_names;
        let lookup = match self.lookups.iter().position(is_for_these) {
            Some(position) => self.lookups.remove(position).1,
            None => Arc::new(self.build_lookup(&full_names)),
        };
        self.lookups.truncate(MOST_LOOKUPS - 1);
        self.lookups.insert(0, (full_names, Arc::clone(&lookup)));
        lookup
    }

    fn build_lookup(&self, full_names: &[String]) -> ToolLookup {
        let wanted: HashSet<&str> = full_names.iter().map(String::as_str).collect();
        let mut servers = Vec::new();
        let mut items = Vec::new();
        for (name, known) in &self.servers {
            let count_before = items.len();
            let tools = known.catalog.tools.iter();
            let all = tools.map(|tool| Item::new(servers.len(), name, tool.clone()));
            items.extend(all.filter(|item| wanted.contains(item.full_name.as_str())));
            if items.len() > count_before {
                servers.push(ServerTools {
                    server: name.clone(),
                    tools: Vec::new(),
                    is_listed: true,
                    description: known.description.clone(),
                    profile: known.profile,
                    instructions: known.catalog.instructions.clone(),
                });
            }
        }
        ToolLookup::new(servers, items)
    }
}

/// OpenCode 1 writes `"additionalProperties": false` into each schema, also into one that takes
/// any keys. The cache has that one as it was.
fn as_its_server_sent_it(live: Tool, cached: &Catalog) -> Tool {
    let is_same = |known: &&Tool| known.name == live.name && known.takes_other_keys();
    match cached.tools.iter().find(is_same) {
        Some(known) if known.parameters() == live.parameters() => known.clone(),
        _ => live,
    }
}

fn masked(catalog: Catalog, secrets: &Secrets) -> Catalog {
    match secrets.scrub_catalog(&catalog) {
        Some(json) => serde_json::from_str(&json).unwrap_or_default(),
        None => catalog,
    }
}
