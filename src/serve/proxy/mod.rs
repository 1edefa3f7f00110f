//! The `mcp_proxy` tool, whose arguments choose what it does.

mod call;
mod request;
mod tools;

use std::sync::Arc;

use request::{OWN_FIELDS, Request};

use super::live::{Live, Snapshot};
use crate::base::error::{Error, Result};
use crate::base::text::{ago, counted, listed, one_line};
use crate::mcp::catalog::Verbatim;
use crate::mcp::fields::Fields;
use crate::mcp::results::answer;
use crate::mcp::tool_text;
use crate::route::ToolHit;
use crate::upstream::{List, ServerSpec, Status};
pub use call::call;
use call::unavailable;
use tools::Item;
pub use tools::{Caller, ProxyTools};

/// The model ranks better than we do, and a name costs little.
const MORE_NAMES: usize = 25;

/// What the arguments of the proxy tool come to.
pub enum Step {
    Answer(String),
    Call { proxied: Arc<ProxyTools>, item: Item, arguments: Verbatim },
}

pub async fn handle(live: &Live, fields: &Fields, meta: Option<Verbatim>) -> Result<Verbatim> {
    match step(live, &Caller::Unknown, fields).await? {
        Step::Answer(text) => Ok(Verbatim::of(&answer(text))),
        Step::Call { proxied, item, arguments } => {
            call(live, &proxied.specs[item.server], &item, arguments, meta).await
        }
    }
}

pub async fn step(live: &Live, caller: &Caller, fields: &Fields) -> Result<Step> {
    let (request, server) = request::read(fields).map_err(Error::new)?;
    let mut snapshot = live.snapshot()?;
    let proxied = &*snapshot.proxy_tools(live, caller);
    if proxied.specs.is_empty() {
        return Err(Error::new("No server is in proxy mode."));
    }
    let position = server.as_deref().map(|name| proxied.server(name)).transpose()?;
    let text = match (request, position) {
        (Request::Call(tool), _) => {
            if let Some(owner) = proxied
                .unlisted_owner(&tool, position)
                .filter(|_| proxied.find(&tool, position).is_err())
            {
                snapshot = Box::pin(refresh(live, proxied, owner)).await?;
            }
            // Looked up again, since a refresh reads the config anew.
            let proxied = snapshot.proxy_tools(live, caller);
            let item = proxied
                .find(&tool, server.as_deref().map(|name| proxied.server(name)).transpose()?)?;
            let (naming, unused) = OWN_FIELDS.split_at(2);
            let arguments =
                fields.call_arguments(&item.tool, naming, unused).map_err(|problem| {
                    Error::new(format!(
                        "{problem}\n{}",
                        tool_text::expected_parameters(&item.full_name, &item.tool)
                    ))
                })?;
            return Ok(Step::Call { item: item.clone(), proxied: Arc::clone(&proxied), arguments });
        }
        (Request::Connect, Some(position)) => {
            let spec = &proxied.specs[position];
            live.server(spec).end_back_off();
            let fresh = Box::pin(refresh(live, proxied, position)).await?;
            let tools = fresh
                .proxy_tools(live, caller)
                .offered
                .server(&spec.name)
                .map_or(0, |proxied| proxied.tools.len());
            format!("{} is connected, with {}.", spec.name, counted(tools, "tool"))
        }
        (Request::Connect, None) => return Err(Error::new("Give the server's name as connect.")),
        (Request::Describe(tool), _) => proxied
            .find(&tool, position)
            .map(|item| tool_text::in_full(&item.full_name, &item.tool))?,
        (Request::Search { query, regex, schemas, limit }, _) => {
            search(proxied, &query, regex, schemas, limit, position)?
        }
        (Request::Tools, Some(position)) => tools(proxied, position),
        (Request::Servers | Request::Tools, _) => servers(live, &snapshot, proxied),
    };
    Ok(Step::Answer(text))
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
    let line = |(spec, proxied): (&ServerSpec, &crate::report::ServerTools)| {
        let state = match (live.server(spec).status(), snapshot.entries.get(&spec.name)) {
            (Status::Connected, _) => "connected".to_owned(),
            (Status::Failed { ago: elapsed, failure }, _) => {
                format!("failed {}: {}", ago(elapsed), failure.explained())
            }
            (Status::Stopped, Some(entry)) => format!("cached {}", ago(entry.age())),
            (Status::Stopped, None) => "not connected yet".to_owned(),
        };
        let tools = if proxied.is_listed {
            counted(proxied.tools.len(), "tool")
        } else {
            "tools unknown".to_owned()
        };
        format!("{}: {tools}, {state}", spec.name)
    };
    proxied.specs.iter().zip(&proxied.offered.servers).map(line).collect::<Vec<_>>().join("\n")
}

fn tools(proxied: &ProxyTools, position: usize) -> String {
    let own = &proxied.offered.servers[position];
    if !own.is_listed {
        return format!("{} has not been listed yet. Use connect first.", own.server);
    }
    let heading = format!("{} has {}.", own.server, counted(own.tools.len(), "tool"));
    // A direct connection would put these in the system prompt.
    let instructions = own
        .instructions
        .as_deref()
        .filter(|_| !own.tools.is_empty())
        .map(|text| format!("Its instructions: {}", one_line(text, 4000)));
    let lines = own
        .tools
        .iter()
        .map(|tool| tool_text::summary(&proxied.offered.shown_name(&own.server, &tool.name), tool));
    [heading].into_iter().chain(lines).chain(instructions).collect::<Vec<_>>().join("\n")
}

fn search(
    proxied: &ProxyTools,
    query: &str,
    regex: bool,
    schemas: bool,
    limit: usize,
    position: Option<usize>,
) -> Result<String> {
    let server = position.map(|position| proxied.specs[position].name.as_str());
    let hits = proxied
        .offered
        .search(query, regex, server, limit + MORE_NAMES)
        .map_err(|fault| Error::new(fault.to_string()))?;
    let describe = if schemas { tool_text::signature } else { tool_text::summary };
    let name_of = |hit: &ToolHit| proxied.offered.shown_name(&hit.server, &hit.name);
    let asked_for = hits.iter().filter(|(hit, _)| hit.is_exact()).count();
    let (best, more) = hits.split_at(limit.max(asked_for).min(hits.len()));
    let mut lines: Vec<String> =
        best.iter().map(|(hit, tool)| describe(&name_of(hit), tool)).collect();
    let more = listed(more.iter().map(|(hit, _)| one_line(&name_of(hit), 200)));
    lines.extend(
        (!more.is_empty())
            .then(|| format!("More, whose parameters a search for the name gives: {more}")),
    );
    if lines.is_empty() {
        let servers = listed(proxied.specs.iter().map(|spec| &spec.name));
        lines.push(format!(
            "Nothing matches. Try other words, or give server alone to list its tools: {servers}."
        ));
    }
    let unlisted = listed(
        proxied
            .offered
            .unlisted()
            .into_iter()
            .filter(|name| server.is_none_or(|wanted| wanted == *name)),
    );
    lines.extend(
        (!unlisted.is_empty()).then(|| format!("Not searched until you connect: {unlisted}.")),
    );
    Ok(lines.join("\n"))
}
