//! The proxy that `serve` offers without the plugin: the servers that the config files name, under
//! the rules that those files hold now.

use std::sync::Arc;

use super::answers::{Step, step};
use super::call::{call, unavailable};
use super::request::{self, Intent};
use crate::base::error::{Error, Result};
use crate::base::text::{ago, counted};
use crate::mcp::catalog::Verbatim;
use crate::mcp::fields::Fields;
use crate::mcp::results::answer;
use crate::report::ServerTools;
use crate::serve::live::Live;
use crate::serve::proxy_tools::ProxyTools;
use crate::serve::snapshot::Snapshot;
use crate::upstream::{List, ServerSpec, Status};

/// `meta` is that of the client's call.
pub async fn handle(live: &Live, fields: &Fields, meta: Option<Verbatim>) -> Result<Verbatim> {
    let (request, server) = request::read(fields).map_err(Error::new)?;
    let snapshot = live.snapshot()?;
    snapshot.check_callers_are_known()?;
    let mut proxied = live.proxy_tools(&snapshot);
    if proxied.specs.is_empty() {
        return Err(Error::new("No server is behind the proxy."));
    }
    let position = server.as_deref().map(|name| proxied.lookup.server(name)).transpose()?;
    let as_result = |text| Verbatim::of(&answer(text));
    match (&request, position) {
        (Intent::Servers, _) => return Ok(as_result(servers(live, &snapshot, &proxied))),
        (Intent::Connect, Some(position)) => {
            return Box::pin(connect(live, &proxied, position)).await.map(as_result);
        }
        (Intent::Call(tool), _) => {
            if let Some(owner) = proxied.unlisted_owner(tool, position) {
                proxied = Box::pin(refresh(live, &proxied, owner)).await?;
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
    let fresh = refresh(live, proxied, position).await?;
    let tools = fresh.lookup.offered.server(&spec.name).map_or(0, |listing| listing.tools.len());
    Ok(format!("{} is connected, with {}.", spec.name, counted(tools, "tool")))
}

async fn refresh(live: &Live, proxied: &ProxyTools, position: usize) -> Result<Arc<ProxyTools>> {
    let spec = &proxied.specs[position];
    let server = live.server(spec);
    let is_only_listed = live.gateway.is_crowded() && !matches!(server.status(), Status::Connected);
    server.refresh(&List::ALL).await.map_err(|failure| unavailable(&spec.name, &failure))?;
    if is_only_listed {
        server.stop();
    }
    Ok(live.proxy_tools(&*live.snapshot()?))
}

fn servers(live: &Live, snapshot: &Snapshot, proxied: &ProxyTools) -> String {
    let line = |(spec, listing): (&ServerSpec, &ServerTools)| {
        let state = match (live.server(spec).status(), snapshot.cached.get(&spec.name)) {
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
