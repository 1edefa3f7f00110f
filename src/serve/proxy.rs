//! The `mcp_proxy` tool, whose arguments choose what it does.

use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde_json::Value;

use super::live::{Live, Snapshot};
use super::proxy_call::{call, unavailable};
use super::proxy_stock::ProxyStock;
use crate::error::{Error, Result};
use crate::opencode::names::tool_name;
use crate::text::{ago, counted, listed, one_line};
use crate::tool_text::{self, Arguments, answer};
use crate::upstream::{List, Status};

enum Action {
    Servers,
    Tools,
    Search { query: String, regex: bool, schemas: bool, limit: usize },
    Describe(String),
    Call { tool: String, arguments: Option<Value> },
    Connect,
}

/// Models often fill in every argument, so an empty one counts as absent.
fn read(mut arguments: Arguments) -> (Action, Option<String>) {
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
    let action = match (text("tool"), text("connect"), text("describe"), text("search")) {
        (Some(tool), ..) => Action::Call { tool, arguments: call_arguments },
        _ if flag("connect") == Some(true) => Action::Connect,
        (_, Some(named), ..) if flag("connect").is_none() => return (Action::Connect, Some(named)),
        (.., Some(tool), _) => Action::Describe(tool),
        (.., Some(query)) => Action::Search {
            query,
            regex: flag("regex") == Some(true),
            schemas: flag("includeSchemas") != Some(false),
            limit: tool_text::read_limit(arguments.get("limit")),
        },
        _ if server.is_some() => Action::Tools,
        _ => Action::Servers,
    };
    (action, server)
}

pub async fn handle(
    live: &Live,
    arguments: Arguments,
    context: &RequestContext<RoleServer>,
) -> Result<Value> {
    let (action, server) = read(arguments);
    let mut snapshot = live.snapshot()?;
    let stock = snapshot.stock(live);
    if stock.targets.is_empty() {
        return Err(Error::new("No server is in proxy mode."));
    }
    let position = server.as_deref().map(|name| stock.server(name)).transpose()?;
    let text = match (action, position) {
        (Action::Call { tool, arguments }, _) => {
            if let Some(owner) = stock
                .unlisted_owner(&tool, position)
                .filter(|_| stock.find(&tool, position).is_err())
            {
                snapshot = refresh(live, stock, owner).await?;
            }
            // Looked up again, since a refresh reads the config anew.
            let stock = snapshot.stock(live);
            let item =
                stock.find(&tool, server.as_deref().map(|name| stock.server(name)).transpose()?)?;
            return call(&live.server(&stock.targets[item.server]), item, arguments, context).await;
        }
        (Action::Connect, Some(position)) => {
            let target = &stock.targets[position];
            live.server(target).end_back_off();
            let fresh = refresh(live, stock, position).await?;
            let tools =
                fresh.stock(live).shelf.stock(&target.name).map_or(0, |stock| stock.tools.len());
            format!("{} is connected, with {}.", target.name, counted(tools, "tool"))
        }
        (Action::Connect, None) => return Err(Error::new("Give the server's name as connect.")),
        (Action::Describe(tool), _) => stock
            .find(&tool, position)
            .map(|item| tool_text::in_full(&item.full_name, &item.tool))?,
        (Action::Search { query, regex, schemas, limit }, _) => {
            search(stock, &query, regex, schemas, limit, position)?
        }
        (Action::Tools, Some(position)) => tools(stock, position),
        (Action::Servers | Action::Tools, _) => servers(live, &snapshot),
    };
    Ok(answer(text))
}

async fn refresh(
    live: &Live,
    stock: &ProxyStock,
    position: usize,
) -> Result<std::sync::Arc<Snapshot>> {
    let target = &stock.targets[position];
    live.server(target)
        .refresh(&List::ALL)
        .await
        .map_err(|failure| unavailable(&target.name, &failure))?;
    live.snapshot()
}

fn servers(live: &Live, snapshot: &Snapshot) -> String {
    let stock = snapshot.stock(live);
    let line = |(target, stock): (&crate::upstream::Target, &crate::overview::Stock)| {
        let state = match (live.server(target).status(), snapshot.entries.get(&target.name)) {
            (Status::Connected, _) => "connected".to_owned(),
            (Status::Failed { ago: elapsed, failure }, _) => {
                format!("failed {}: {}", ago(elapsed), failure.explained())
            }
            (Status::Stopped, Some(entry)) => format!("cached {}", ago(entry.age())),
            (Status::Stopped, None) => "not connected yet".to_owned(),
        };
        let tools = if stock.is_listed {
            counted(stock.tools.len(), "tool")
        } else {
            "tools unknown".to_owned()
        };
        format!("{}: {tools}, {state}", target.name)
    };
    stock.targets.iter().zip(&stock.shelf.stocks).map(line).collect::<Vec<_>>().join("\n")
}

fn tools(stock: &ProxyStock, position: usize) -> String {
    let own = &stock.shelf.stocks[position];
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
    stock: &ProxyStock,
    query: &str,
    regex: bool,
    schemas: bool,
    limit: usize,
    position: Option<usize>,
) -> Result<String> {
    let server = position.map(|position| stock.targets[position].name.as_str());
    let hits = stock
        .shelf
        .search(query, regex, server, limit)
        .map_err(|fault| Error::new(fault.to_string()))?;
    let describe = if schemas { tool_text::signature } else { tool_text::summary };
    let mut lines: Vec<String> =
        hits.iter().map(|(hit, tool)| describe(&tool_name(&hit.server, &hit.name), tool)).collect();
    if lines.is_empty() {
        let servers = listed(stock.targets.iter().map(|target| &target.name));
        lines.push(format!(
            "Nothing matches. Try other words, or give server alone to list its tools: {servers}."
        ));
    }
    let unlisted = listed(
        stock
            .shelf
            .unlisted()
            .into_iter()
            .filter(|name| server.is_none_or(|wanted| wanted == *name)),
    );
    lines.extend(
        (!unlisted.is_empty()).then(|| format!("Not searched until you connect: {unlisted}.")),
    );
    Ok(lines.join("\n"))
}
