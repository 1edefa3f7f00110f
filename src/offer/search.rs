//! The answers to a search, and to a question about one tool or one server.

use super::conversation::instructions_of;
use super::named::tool_spelled;
use super::{Conversation, Item, ToolLookup};
use crate::base::error::{Error, Result};
use crate::base::text::{counted, listed, one_line};
use crate::mcp::tool_text;

/// The model ranks better than we do, and a name costs little.
const MORE_NAMES: usize = 25;
/// How many names a search that finds nothing lists instead, if there is only one server.
const MOST_NAMES: usize = 100;

pub struct Search {
    pub query: String,
    pub is_regex: bool,
    pub with_schemas: bool,
    pub limit: usize,
}

/// `server` is a position in the lookup.
pub fn results(
    lookup: &ToolLookup,
    search: &Search,
    server: Option<usize>,
    conversation: &mut Conversation,
) -> Result<String> {
    let name = search.query.trim().trim_matches(['`', '"', '\'']);
    let is_in_scope = |item: &&Item| server.is_none_or(|given| item.server == given);
    let named = lookup.get(name, server).or_else(|| tool_spelled(lookup, name).filter(is_in_scope));
    let named = named.filter(|item| item.is_hidden && !search.is_regex);
    // `fetch` may be a tool's name and still be meant as a word, so other matches follow it.
    let is_only_a_name = !search.query.chars().all(char::is_lowercase);
    if let Some(item) = named.filter(|_| is_only_a_name) {
        return Ok(in_full(lookup, item, conversation));
    }

    let server_name = server.map(|position| lookup.offered.servers[position].server.as_str());
    let hits = (lookup.offered)
        .search(&search.query, search.is_regex, server_name, search.limit + MORE_NAMES)
        .map_err(|fault| Error::new(fault.to_string()))?;
    let asked_for = hits.iter().filter(|(hit, _)| hit.is_exact()).count();
    let mut found: Vec<&Item> = hits.iter().filter_map(|(hit, _)| lookup.item_of(hit)).collect();
    let more = found.split_off(search.limit.max(asked_for).min(found.len()));

    let describe = |item: &&Item| {
        let name = lookup.shown_name(item);
        if named.is_some_and(|named| named.is(item)) {
            tool_text::in_full(&name, &item.tool)
        } else if search.with_schemas {
            tool_text::signature(&name, &item.tool)
        } else {
            tool_text::summary(&name, &item.tool)
        }
    };
    let mut lines: Vec<String> = found.iter().map(describe).collect();
    if lines.is_empty() {
        lines.push(nothing_matches(lookup));
    } else if more.is_empty() {
        lines.push("A search for one name gives that tool in full.".to_owned());
    } else {
        let names = listed(more.iter().map(|item| one_line(&lookup.shown_name(item), 200)));
        lines.push(format!("A search for one name gives that tool in full. More: {names}"));
    }
    lines.extend(conversation.new_instructions(lookup, &found));

    let mut unlisted = lookup.offered.unlisted();
    unlisted.retain(|name| server_name.is_none_or(|wanted| wanted == *name));
    if !unlisted.is_empty() {
        lines.push(format!("Not searched until you connect: {}.", listed(unlisted)));
    }
    Ok(lines.join("\n"))
}

fn nothing_matches(lookup: &ToolLookup) -> String {
    match &lookup.offered.servers[..] {
        [only] if !only.tools.is_empty() => {
            let names = lookup.hidden_tools_of(0).take(MOST_NAMES);
            let names = names.map(|item| one_line(&lookup.shown_name(item), 200));
            format!("Nothing matches. Tools include: {}", listed(names))
        }
        _ => format!(
            "Nothing matches. Try other words, or give server alone to list its tools: {}.",
            listed(lookup.server_names())
        ),
    }
}

pub fn in_full(lookup: &ToolLookup, item: &Item, conversation: &mut Conversation) -> String {
    let mut lines = vec![tool_text::in_full(&lookup.shown_name(item), &item.tool)];
    lines.extend(conversation.new_instructions(lookup, &[item]));
    lines.join("\n")
}

/// Asking for a server always gives its instructions, so that a model can get them again.
pub fn tools_of(lookup: &ToolLookup, position: usize, conversation: &mut Conversation) -> String {
    let server = &lookup.offered.servers[position];
    if !server.is_listed {
        return format!("{} has not been listed yet. Use connect first.", server.server);
    }
    let mut lines = vec![format!("{} has {}.", server.server, counted(server.tools.len(), "tool"))];
    for item in lookup.hidden_tools_of(position) {
        lines.push(tool_text::summary(&lookup.shown_name(item), &item.tool));
    }
    if !server.tools.is_empty() {
        conversation.new_instructions_of([server]);
        lines.extend(instructions_of(server));
    }
    lines.join("\n")
}
