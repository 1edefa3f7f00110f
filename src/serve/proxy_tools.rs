//! The tools that `serve` offers through its proxy, under the rules that the config files hold now.

use super::launch::Launch;
use crate::base::maps::HashSet;
use crate::mcp::catalog::{Tool, Verbatim};
use crate::mcp::tool_text::loosely;
use crate::offer::{Item, ToolLookup};
use crate::opencode::{Action, names};
use crate::report::ServerTools;
use crate::upstream::ServerSpec;
use crate::upstream::cache::CachedCatalog;
use crate::workspace::{CachedCatalogs, Workspace};
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;

pub struct ProxyTools {
    pub lookup: ToolLookup,
    /// The proxied servers, in the order of `lookup`.
    pub specs: Vec<ServerSpec>,
}

impl ProxyTools {
    pub fn of(workspace: &Workspace, cached: &CachedCatalogs, launch: &Launch) -> Self {
        let policy = workspace.proxy_policy(|agent| launch.callers.contains(&agent.key));
        let mut servers = Vec::new();
        let mut specs = Vec::new();
        let mut items = Vec::new();
        for server in workspace.servers().filter(|server| {
            workspace.setup.is_behind_proxy(&server.name) || launch.proxied.contains(&server.name)
        }) {
            let choices = &workspace.setup.servers[&server.name].choices;
            let entry = cached.get(&server.name).map(AsRef::as_ref);
            let tools = entry
                .iter()
                .flat_map(|entry| &entry.catalog.tools)
                .map(|tool| (tool.clone(), None));
            let resources =
                entry.filter(|_| !choices.no_resources).map(resource_tools).unwrap_or_default();
            for (tool, resource) in tools.chain(resources) {
                let mut item = Item::new(specs.len(), &server.name, tool);
                let reading = resource
                    .as_ref()
                    .map_or(Action::Allow, |uri| policy.resource(&server.name, uri));
                item.verdict = policy.tool(&item.full_name).min(reading);
                item.resource = resource;
                items.push(item);
            }
            servers.push(ServerTools::new(server, entry, |_| false));
            let mut spec = ServerSpec::configured(server, &workspace.env);
            spec.idle_timeout = choices.idle_timeout.map(Duration::from_secs);
            specs.push(spec);
        }
        Self { lookup: ToolLookup::new(servers, items), specs }
    }

    /// A server that was never listed, and that a call to the unknown `tool` is plainly meant for.
    pub fn unlisted_owner(&self, tool: &str, server: Option<usize>) -> Option<usize> {
        if self.lookup.find(tool, server).is_ok() {
            return None;
        }
        let is_meant = |position: usize| match server {
            Some(named) => named == position,
            None => loosely(tool).starts_with(&loosely(&names::prefix(&self.specs[position].name))),
        };
        (0..self.specs.len())
            .filter(|position| !self.lookup.offered.servers[*position].is_listed)
            .filter(|position| is_meant(*position))
            .max_by_key(|position| self.specs[*position].name.len())
    }
}

/// A `get_*` tool without parameters for each resource, with its URI.
fn resource_tools(entry: &CachedCatalog) -> Vec<(Tool, Option<String>)> {
    #[derive(Deserialize)]
    struct Resource {
        uri: String,
        name: Option<String>,
        description: Option<String>,
    }
    let mut taken: HashSet<String> =
        entry.catalog.tools.iter().map(|tool| loosely(&tool.name)).collect();
    let as_tool = |(position, resource): (usize, Resource)| {
        let title = resource.name.unwrap_or_else(|| resource.uri.clone());
        let words: Vec<&str> = title
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .take(12)
            .collect();
        let stem = format!(
            "get_{}",
            if words.is_empty() { "resource".to_owned() } else { words.join("_").to_lowercase() }
        );
        let name = [stem.clone()]
            .into_iter()
            .chain((position + 1..).map(|n| format!("{stem}_{n}")))
            .find(|name| taken.insert(name.clone()))?;
        let description =
            resource.description.unwrap_or_else(|| format!("Read the resource {title}."));
        let definition = json!({ "name": name, "description": description, "inputSchema": { "type": "object", "properties": {} } });
        Some((Tool::read(Verbatim::of(&definition))?, Some(resource.uri)))
    };
    // One whose URI held a secret cannot be read from what the cache has.
    let resources = entry.catalog.resources.iter().filter_map(Verbatim::parse::<Resource>);
    resources
        .filter(|resource| !resource.uri.contains(crate::upstream::secrets::MASK))
        .enumerate()
        .filter_map(as_tool)
        .collect()
}
