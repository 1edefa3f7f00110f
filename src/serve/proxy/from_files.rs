//! The proxy that `serve` offers without the plugin: the servers that the config files name, under
//! the rules that those files hold now.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::answers::{Step, step};
use super::call::{call, unavailable};
use super::request::{self, Request};
use crate::base::error::{Error, Result};
use crate::base::maps::HashSet;
use crate::base::text::{ago, counted};
use crate::mcp::catalog::{Tool, Verbatim};
use crate::mcp::fields::Fields;
use crate::mcp::results::answer;
use crate::mcp::tool_text::loosely;
use crate::offer::{Item, ToolLookup};
use crate::opencode::{Action, names};
use crate::report::ServerTools;
use crate::serve::live::{Launch, Live, Snapshot};
use crate::upstream::cache::Entry;
use crate::upstream::{List, ServerSpec, Status};
use crate::workspace::{Entries, Workspace};

pub struct ProxyTools {
    pub lookup: ToolLookup,
    /// The proxied servers, in the order of `lookup`.
    pub specs: Vec<ServerSpec>,
}

impl ProxyTools {
    pub fn of(workspace: &Workspace, entries: &Entries, launch: &Launch) -> Self {
        let policy = workspace.proxy_policy(|agent| launch.callers.contains(&agent.key));
        let (mut servers, mut specs, mut items) = (Vec::new(), Vec::new(), Vec::new());
        for server in workspace.servers().filter(|server| {
            workspace.setup.is_behind_proxy(&server.name) || launch.proxied.contains(&server.name)
        }) {
            let choices = &workspace.setup.servers[&server.name].choices;
            let entry = entries.get(&server.name).map(AsRef::as_ref);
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
    fn unlisted_owner(&self, tool: &str, server: Option<usize>) -> Option<usize> {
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

/// `meta` is that of the client's call.
pub async fn handle(live: &Live, fields: &Fields, meta: Option<Verbatim>) -> Result<Verbatim> {
    let (request, server) = request::read(fields).map_err(Error::new)?;
    let snapshot = live.snapshot()?;
    snapshot.check_callers_are_known()?;
    let mut proxied = snapshot.proxy_tools(live);
    if proxied.specs.is_empty() {
        return Err(Error::new("No server is behind the proxy."));
    }
    let position = server.as_deref().map(|name| proxied.lookup.server(name)).transpose()?;
    let as_result = |text| Verbatim::of(&answer(text));
    match (&request, position) {
        (Request::Servers, _) => return Ok(as_result(servers(live, &snapshot, &proxied))),
        (Request::Connect, Some(position)) => {
            return Box::pin(connect(live, &proxied, position)).await.map(as_result);
        }
        (Request::Call(tool), _) => {
            if let Some(owner) = proxied.unlisted_owner(tool, position) {
                proxied = Box::pin(refresh(live, &proxied, owner)).await?.proxy_tools(live);
            }
        }
        _ => {}
    }
    let next = live.in_conversation(|conversation| {
        step(&proxied.lookup, &request, server.as_deref(), fields, conversation)
    });
    match next? {
        Step::Answer(text) => Ok(as_result(text)),
        Step::Call { item, arguments } => {
            call(live, &proxied.specs[item.server], item, arguments, meta).await
        }
    }
}

async fn connect(live: &Live, proxied: &ProxyTools, position: usize) -> Result<String> {
    let spec = &proxied.specs[position];
    live.server(spec).end_back_off();
    let fresh = refresh(live, proxied, position).await?.proxy_tools(live);
    let tools = fresh.lookup.offered.server(&spec.name).map_or(0, |listing| listing.tools.len());
    Ok(format!("{} is connected, with {}.", spec.name, counted(tools, "tool")))
}

async fn refresh(live: &Live, proxied: &ProxyTools, position: usize) -> Result<Arc<Snapshot>> {
    let spec = &proxied.specs[position];
    let server = live.server(spec);
    let is_only_listed = live.gateway.is_crowded() && !matches!(server.status(), Status::Connected);
    server.refresh(&List::ALL).await.map_err(|failure| unavailable(&spec.name, &failure))?;
    if is_only_listed {
        server.stop();
    }
    live.snapshot()
}

fn servers(live: &Live, snapshot: &Snapshot, proxied: &ProxyTools) -> String {
    let line = |(spec, listing): (&ServerSpec, &ServerTools)| {
        let state = match (live.server(spec).status(), snapshot.entries.get(&spec.name)) {
            (Status::Connected, _) => "connected".to_owned(),
            (Status::Failed { ago: elapsed, failure }, _) => {
                format!("failed {}: {}", ago(elapsed), failure.explained())
            }
            (Status::Stopped, Some(entry)) => format!("cached {}", ago(entry.age())),
            (Status::Stopped, None) => "not connected yet".to_owned(),
        };
        let tools = if listing.is_listed {
            counted(listing.tools.len(), "tool")
        } else {
            "tools unknown".to_owned()
        };
        format!("{}: {tools}, {state}", spec.name)
    };
    let listings = &proxied.lookup.offered.servers;
    proxied.specs.iter().zip(listings).map(line).collect::<Vec<_>>().join("\n")
}

/// A `get_*` tool without parameters for each resource, with its URI.
fn resource_tools(entry: &Entry) -> Vec<(Tool, Option<String>)> {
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
