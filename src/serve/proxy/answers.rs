//! What a request to the proxy tool comes to: a text for the model, or a call that is yet to be made.

use super::lookup::{Item, ToolLookup};
use super::request::{OWN_FIELDS, Request, Search};
use crate::base::error::{Error, Result};
use crate::base::text::{counted, listed, one_line};
use crate::mcp::catalog::Verbatim;
use crate::mcp::fields::Fields;
use crate::mcp::tool_text;
use crate::report::ServerTools;
use crate::route::ToolHit;

/// The model ranks better than we do, and a name costs little.
const MORE_NAMES: usize = 25;

pub enum Step<'a> {
    Answer(String),
    Call { item: &'a Item, arguments: Verbatim },
}

/// `request` and `server` were read from `fields`.
pub fn step<'a>(
    lookup: &'a ToolLookup,
    request: &Request,
    server: Option<&str>,
    fields: &Fields,
) -> Result<Step<'a>> {
    let position = server.map(|name| lookup.server(name)).transpose()?;
    let text = match (request, position) {
        (Request::Call(tool), _) => {
            let item = lookup.find(tool, position)?;
            return Ok(Step::Call { item, arguments: arguments_for(item, fields)? });
        }
        (Request::Describe(tool), _) => {
            let item = lookup.find(tool, position)?;
            tool_text::in_full(&item.full_name, &item.tool)
        }
        (Request::Search(search), _) => search_results(lookup, search, position)?,
        (Request::Connect, None) => return Err(Error::new("Give the server's name as connect.")),
        (Request::Tools | Request::Connect, Some(position)) => tools_of(lookup, position),
        (Request::Servers | Request::Tools, _) => servers(lookup),
    };
    Ok(Step::Answer(text))
}

fn arguments_for(item: &Item, fields: &Fields) -> Result<Verbatim> {
    let (naming, unused) = OWN_FIELDS.split_at(2);
    fields.call_arguments(&item.tool, naming, unused).map_err(|problem| {
        let expected = tool_text::expected_parameters(&item.full_name, &item.tool);
        Error::new(format!("{problem}\n{expected}"))
    })
}

fn servers(lookup: &ToolLookup) -> String {
    let line = |listing: &ServerTools| {
        format!("{}: {}", listing.server, counted(listing.tools.len(), "tool"))
    };
    lookup.offered.servers.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn tools_of(lookup: &ToolLookup, position: usize) -> String {
    let ServerTools { server, tools, is_listed, instructions, .. } =
        &lookup.offered.servers[position];
    if !is_listed {
        return format!("{server} has not been listed yet. Use connect first.");
    }
    let mut lines = vec![format!("{server} has {}.", counted(tools.len(), "tool"))];
    for tool in tools {
        lines.push(tool_text::summary(&lookup.offered.shown_name(server, &tool.name), tool));
    }
    // A direct connection would put these in the system prompt.
    if let Some(text) = instructions
        && !tools.is_empty()
    {
        lines.push(format!("Its instructions: {}", one_line(text, 4000)));
    }
    lines.join("\n")
}

fn search_results(lookup: &ToolLookup, search: &Search, position: Option<usize>) -> Result<String> {
    let offered = &lookup.offered;
    let server = position.map(|position| offered.servers[position].server.as_str());
    let hits = offered
        .search(&search.query, search.is_regex, server, search.limit + MORE_NAMES)
        .map_err(|fault| Error::new(fault.to_string()))?;
    let describe = if search.with_schemas { tool_text::signature } else { tool_text::summary };
    let name_of = |hit: &ToolHit| offered.shown_name(&hit.server, &hit.name);
    let asked_for = hits.iter().filter(|(hit, _)| hit.is_exact()).count();
    let (best, more) = hits.split_at(search.limit.max(asked_for).min(hits.len()));

    let mut lines: Vec<String> =
        best.iter().map(|(hit, tool)| describe(&name_of(hit), tool)).collect();
    if !more.is_empty() {
        let names = listed(more.iter().map(|(hit, _)| one_line(&name_of(hit), 200)));
        lines.push(format!("More, whose parameters a search for the name gives: {names}"));
    }
    if lines.is_empty() {
        let servers = listed(lookup.server_names());
        lines.push(format!(
            "Nothing matches. Try other words, or give server alone to list its tools: {servers}."
        ));
    }
    let mut unlisted = offered.unlisted();
    unlisted.retain(|name| server.is_none_or(|wanted| wanted == *name));
    if !unlisted.is_empty() {
        lines.push(format!("Not searched until you connect: {}.", listed(unlisted)));
    }
    Ok(lines.join("\n"))
}
