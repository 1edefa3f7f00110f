//! What a subagent is told of its tools together with its task.

use super::{Item, ToolLookup, named};
use crate::base::maps::IndexMap;
use crate::base::text::{listed, one_line};
use crate::mcp::tool_text;
use crate::opencode::{names, script_path};

/// More than a search gives, since a subagent's job takes several calls.
const MOST_SIGNATURES: usize = 8;
const MOST_NAMES: usize = 400;
/// The start of a task says what it is about.
const LONGEST_QUERY: usize = 2000;

/// With up to this many tools in its list, a model needs no pointer to the right one.
const FEW_TOOLS: usize = 30;
const MOST_POINTERS: usize = 3;

/// By full name: those that the task names, and then its best matches.
fn needed_for<'a>(lookup: &'a ToolLookup, task: &str, most: usize) -> IndexMap<&'a str, &'a Item> {
    let query = &task[..task.floor_char_boundary(LONGEST_QUERY)];
    let hits = lookup.offered.index().search(query, None, most);
    let named = named::tools_in(lookup, task).into_iter().take(most);
    let needed = named.chain(hits.iter().filter_map(|hit| lookup.item_of(hit)));
    needed.map(|item| (&*item.full_name, item)).collect()
}

/// For a subagent that has all its tools in its list.
pub fn likely_tools(lookup: &ToolLookup, task: &str) -> Vec<String> {
    if lookup.offered.servers.iter().map(|server| server.tools.len()).sum::<usize>() <= FEW_TOOLS {
        return Vec::new();
    }
    let needed = needed_for(lookup, task, MOST_POINTERS);
    needed.iter().map(|(name, item)| tool_text::signature(name, &item.tool)).collect()
}

/// For a subagent in code mode, whose catalog shows only a few of its tools: the signatures that
/// `task` needs, and the names of the others.
pub fn tools_in_code_mode(lookup: &ToolLookup, task: &str) -> Vec<String> {
    let needed = needed_for(lookup, task, MOST_SIGNATURES);
    let mut lines = Vec::new();
    for (position, server) in lookup.server_names().enumerate() {
        let namespace = names::stem(server);
        for item in needed.values().filter(|item| item.server == position) {
            let path = script_path(&namespace, &item.tool.name);
            lines.push(tool_text::signature(&path, &item.tool));
        }
        let others = lookup.hidden_tools_of(position);
        let others = others.filter(|item| !needed.contains_key(&*item.full_name));
        let others = listed(others.take(MOST_NAMES).map(|item| one_line(&item.tool.name, 200)));
        if !others.is_empty() {
            let place = script_path(&namespace, "");
            lines.push(format!("Also under {place}; search for their parameters: {others}"));
        }
    }
    lines
}
