//! The `mcp_proxy` tool, whose arguments choose what it does.

mod call;
mod tools;

use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde_json::Value;

use super::live::{Live, Snapshot};
use crate::base::error::{Error, Result};
use crate::base::text::{ago, counted, listed, one_line};
use crate::mcp::results::answer;
use crate::mcp::tool_text::{self, Arguments};
use crate::opencode::names::tool_name;
use crate::upstream::{List, ServerSpec, Status};
pub use call::call;
use call::unavailable;
use tools::Item;
pub use tools::{Caller, ProxyTools};

/// What the arguments of the proxy tool come to.
pub enum Step {
    Answer(String),
    Call { spec: Box<ServerSpec>, item: Item, arguments: Arguments },
}

enum Request {
    Servers,
    Tools,
    Search { query: String, regex: bool, schemas: bool, limit: usize },
    Describe(String),
    Call { tool: String, arguments: Option<Value> },
    Connect,
}

/// Models often fill in every argument, so an empty one counts as absent.
fn read(mut arguments: Arguments) -> (Request, Option<String>) {
    let call_arguments = arguments.shift_remove("args");
    let text = |key: &str| {
        arguments
            .get(key)
            .and_then(Value::as_str)
            .map(str::trim)
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
    };
    let flag = |key: &str| {
        arguments
            .get(key)
            .and_then(|value| value.as_bool().or_else(|| value.as_str()?.parse().ok()))
    };
    let server = text("server");
    let request = match (text("tool"), text("connect"), text("describe"), text("search")) {
        (Some(tool), ..) => Request::Call { tool, arguments: call_arguments },
        _ if flag("connect") == Some(true) => Request::Connect,
        (_, Some(named), ..) if flag("connect").is_none() => {
            return (Request::Connect, Some(named));
        }
        (.., Some(tool), _) => Request::Describe(tool),
        (.., Some(query)) => Request::Search {
            query,
            regex: flag("regex") == Some(true),
            schemas: flag("includeSchemas") != Some(false),
            limit: tool_text::read_limit(arguments.get("limit")),
        },
        _ if server.is_some() => Request::Tools,
        _ => Request::Servers,
    };
    (request, server)
}

pub async fn handle(
    live: &Live,
    arguments: Arguments,
    context: &RequestContext<RoleServer>,
) -> Result<Value> {
    match step(live, &Caller::Unknown, arguments).await? {
        Step::Answer(text) => Ok(answer(text)),
        Step::Call { spec, item, arguments } => {
            call(&live.server(&spec), &item, arguments, context).await
        }
    }
}

pub async fn step(live: &Live, caller: &Caller, arguments: Arguments) -> Result<Step> {
    let (request, server) = read(arguments);
    let mut snapshot = live.snapshot()?;
    let proxied = &*snapshot.proxy_tools(live, caller);
    if proxied.specs.is_empty() {
        return Err(Error::new("No server is in proxy mode."));
    }
    let position = server.as_deref().map(|name| proxied.server(name)).transpose()?;
    let text = match (request, position) {
        (Request::Call { tool, arguments }, _) => {
            if let Some(owner) = proxied
                .unlisted_owner(&tool, position)
                .filter(|_| proxied.find(&tool, position).is_err())
            {
                snapshot = refresh(live, proxied, owner).await?;
            }
            // Looked up again, since a refresh reads the config anew.
            let proxied = snapshot.proxy_tools(live, caller);
            let item = proxied
                .find(&tool, server.as_deref().map(|name| proxied.server(name)).transpose()?)?;
            let arguments = tool_text::read_arguments(arguments).map_err(|problem| {
                Error::new(format!(
                    "{problem}\n{}",
                    tool_text::expected_parameters(&item.full_name, &item.tool)
                ))
            })?;
            let spec = Box::new(proxied.specs[item.server].clone());
            return Ok(Step::Call { spec, item: item.clone(), arguments });
        }
        (Request::Connect, Some(position)) => {
            let spec = &proxied.specs[position];
            live.server(spec).end_back_off();
            let fresh = refresh(live, proxied, position).await?;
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

async fn refresh(
    live: &Live,
    proxied: &ProxyTools,
    position: usize,
) -> Result<std::sync::Arc<Snapshot>> {
    let spec = &proxied.specs[position];
    live.server(spec)
        .refresh(&List::ALL)
        .await
        .map_err(|failure| unavailable(&spec.name, &failure))?;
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
    let lines =
        own.tools.iter().map(|tool| tool_text::summary(&tool_name(&own.server, &tool.name), tool));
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
        .search(query, regex, server, limit)
        .map_err(|fault| Error::new(fault.to_string()))?;
    let describe = if schemas { tool_text::signature } else { tool_text::summary };
    let mut lines: Vec<String> =
        hits.iter().map(|(hit, tool)| describe(&tool_name(&hit.server, &hit.name), tool)).collect();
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
