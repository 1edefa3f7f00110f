//! Finds the tools that a text names, such as `AGENTS.md`, a skill or a message.

use super::{Item, ToolLookup};
use crate::base::maps::{HashSet, IndexMap};
use crate::base::text::{listed, one_line};
use crate::mcp::tool_text;
use crate::opencode::names::is_name_character;

/// Only this much of a text is read.
const LONGEST_TEXT: usize = 512 << 10;
const LONGEST_NAME: usize = 200;
/// A pasted log is full of words that could be names, and each costs a few lookups.
const MOST_WORDS_TRIED: usize = 5000;
const MOST_SEPARATORS_TRIED: usize = 4;
const MOST_SIGNATURES: usize = 20;
const MOST_NAMES: usize = 100;

/// A word this long is rarely anything but the tool: `sequentialthinking`.
const UNMISTAKABLE_LENGTH: usize = 12;

/// In a prompt these mean OpenCode's own tools, also where a server has one of the same name.
const OPENCODES_TOOLS: &str = "apply_patch bash edit execute glob grep list lsp patch question read \
    search shell skill subagent task todowrite webfetch websearch write";

/// In the order in which they first stand in the text.
pub fn tools_in<'a>(lookup: &'a ToolLookup, text: &str) -> Vec<&'a Item> {
    let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
    let mut found: IndexMap<(usize, &str), &Item> = IndexMap::default();
    let mut tried: HashSet<&str> = HashSet::default();
    for line in text.lines() {
        let speaks_of_tools = ["tool", "Tool", "MCP", "mcp"].iter().any(|word| line.contains(word));
        // Every second piece is between backticks.
        for (position, piece) in line.split('`').enumerate() {
            let is_quoted = position % 2 == 1;
            for word in piece.split(|c: char| !is_name_character(c) && !"./:".contains(c)) {
                let word = word.trim_matches(['.', '/', ':']);
                let may_be_plain = is_quoted
                    && (speaks_of_tools || word.len() >= UNMISTAKABLE_LENGTH)
                    && piece.trim_end_matches("()") == word;
                let may_be_a_name =
                    word.len() <= LONGEST_NAME && (may_be_plain || is_compound(word));
                if may_be_a_name && tried.len() < MOST_WORDS_TRIED && tried.insert(word) {
                    for item in tools_in_word(lookup, word) {
                        found.insert((item.server, &item.tool.name), item);
                    }
                }
            }
        }
    }
    found.into_values().collect()
}

/// `create_issue`, `createIssue` or `github.search`, and not `search`.
fn is_compound(word: &str) -> bool {
    word.contains(['_', '-', '.', '/', ':']) || word.bytes().skip(1).any(|b| b.is_ascii_uppercase())
}

/// Markdown may put a name between underscores, and `get_issue/list_issues` names two tools.
fn tools_in_word<'a>(lookup: &'a ToolLookup, word: &str) -> Vec<&'a Item> {
    let tool = |name: &str| tool_spelled(lookup, name);
    let compound_tool = |name: &str| is_compound(name).then(|| tool(name))?;
    let emphasised = || compound_tool(word.strip_prefix('_')?.trim_matches('_'));
    match tool(word).or_else(emphasised) {
        Some(item) => vec![item],
        None if !word.contains('/') => Vec::new(),
        None => word.split('/').map(compound_tool).collect::<Option<_>>().unwrap_or_default(),
    }
}

/// By any of the names that agents give a tool, such as `github.search` or `mcp__github__search`.
pub(super) fn tool_spelled<'a>(lookup: &'a ToolLookup, word: &str) -> Option<&'a Item> {
    let of_server = |server: &str, tool: &str| lookup.get(tool, Some(lookup.position_of(server)?));
    if let Some((server, tool)) = word.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"))
    {
        // A plugin of another agent puts its own name in front: `mcp__plugin_work_github__…`.
        return of_server(server, tool).or_else(|| of_server(server.rsplit('_').next()?, tool));
    }
    // `follow-up` in a sentence does not name the tool `follow_up`.
    let is_meant = |item: &&Item| word.contains('_') || item.tool.name == word;
    if let Some(item) = lookup.get(word, None).filter(is_meant) {
        return (!OPENCODES_TOOLS.split(' ').any(|name| name == word)).then_some(item);
    }
    if let Some(full_name) = word.strip_prefix("mcp_") {
        return lookup.get(full_name, None);
    }
    // The name of a server may have a dot in it, and so may that of a tool.
    let path = word.strip_prefix("tools.").unwrap_or(word);
    let separators = path.match_indices(['.', '/', ':']).chain(path.match_indices("__"));
    separators
        .take(MOST_SEPARATORS_TRIED)
        .find_map(|(at, mark)| of_server(&path[..at], &path[at + mark.len()..]))
}

/// A signature for each, or only the names where there are very many.
pub fn signatures(lookup: &ToolLookup, items: &[&Item]) -> Vec<String> {
    let (first, rest) = items.split_at(items.len().min(MOST_SIGNATURES));
    let signature = |item: &&Item| tool_text::signature(&lookup.shown_name(item), &item.tool);
    let mut lines: Vec<String> = first.iter().map(signature).collect();
    if !rest.is_empty() {
        let names = rest.iter().take(MOST_NAMES);
        let names = names.map(|item| one_line(&lookup.shown_name(item), LONGEST_NAME));
        lines.push(format!("Search for the parameters of: {}", listed(names)));
    }
    lines
}
