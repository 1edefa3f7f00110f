//! The spellings by which older releases said that an entry is theirs.
//! Those that are keys of a `tools` map match no tool, unless they are disables.

use serde_json::Value as Json;

use crate::base::text::fingerprint;
use crate::document::Node;
use crate::install::entries::{WORKING_TOOLS, marked_stem};
use crate::opencode::{glob, names};

/// The key of an agent's rules in the native shape of OpenCode 2.
pub const RULE_LIST: &str = "permissions";

const PROMPT_START: &str = "You operate the ";
const PROMPT_END: &str = " MCP server for another agent. Do the task with its tools, then report \
    what you did and found, with the IDs, links and errors that the caller needs. \
    If the tools cannot do it, say so.";

/// The server that a subagent's prompt is about.
pub fn server_in_prompt(prompt: &str) -> Option<&str> {
    prompt.strip_prefix(PROMPT_START)?.strip_suffix(PROMPT_END)
}

/// Whether a key names tools of OpenCode's that every subagent went without.
pub fn is_working_tool(key: &str) -> bool {
    WORKING_TOOLS.contains(&key) || key.starts_with("opencode_")
}

/// Whether a config has a key that only the release with lock version 3 wrote.
pub fn are_in(text: &str) -> bool {
    let signs = [CHECKSUM, WRAPPED, ADDED_SWITCH, FLIPPED_SWITCH, PROXIED, PINNED];
    signs.iter().any(|sign| text.contains(sign))
}

/// Globs that match only the tool that delegates, on version 1 and on version 2. As new keys they
/// land last, and they do not count as naming the tool, which would let a subagent delegate.
const BAR_KEYS: [[&str; 2]; 4] =
    [["tas?", "subagen?"], ["ta?k", "subage?t"], ["t?sk", "subag?nt"], ["?ask", "suba?ent"]];

pub fn is_bar(key: &str) -> bool {
    BAR_KEYS.as_flattened().contains(&key)
}

pub const THEIRS: &str = "mcp-triage/theirs/";
const CHECKSUM: &str = "mcp-triage/sum/";

/// Top-level keys that each say what we did to one server's entry.
pub const WRAPPED: &str = "mcp-triage/wrapped/";
pub const ADDED_SWITCH: &str = "mcp-triage/switched/";
pub const FLIPPED_SWITCH: &str = "mcp-triage/flipped/";

/// A top-level key that has the plugin proxy a server. A later `true` takes that back.
pub const PROXIED: &str = "mcp-triage/proxied/";

/// A top-level key that has the plugin keep one tool in sight. A later `true` takes that back.
pub const PINNED: &str = "mcp-triage:pin:";

/// A subagent's key that tells the plugin of an agent's own rule which is spelled like our disables.
pub fn theirs(agent: &str, key: &str) -> String {
    format!("{THEIRS}{agent}/{key}")
}

/// The key that shows whether a subagent still holds just these values, in any order.
pub fn checksum<'a>(values: impl Iterator<Item = (&'a [String], Json)>) -> String {
    let mut lines: Vec<String> =
        values.map(|(keys, value)| format!("{}={value}", keys.join("\n"))).collect();
    lines.sort_unstable();
    format!("{CHECKSUM}{}", &fingerprint(&lines.join("\n"))[..8])
}

pub fn is_checksum(key: &str) -> bool {
    key.starts_with(CHECKSUM)
}

pub fn is_subagent_sign(key: &str) -> bool {
    marked_stem(key).is_some() || is_checksum(key)
}

/// `gh?read_item`: an exact name under a key of our own.
pub fn own_name_key(stem: &str, tool: &str) -> String {
    format!("{stem}?{}", &tool[stem.len() + 1..])
}

/// The server of a disable in our own spelling: `gh` for `gh_**` and for `gh?read_item`.
pub fn disabled_server(key: &str) -> Option<&str> {
    let bare = key.trim_end_matches('*');
    let stem = match bare.split_once('?') {
        Some((stem, tool)) => Some(stem).filter(|_| !tool.is_empty() && glob::is_literal(tool)),
        None => bare.strip_suffix('_').filter(|_| key.len() >= bare.len() + 2),
    };
    stem.filter(|stem| !stem.is_empty() && stem.chars().all(names::is_name_character))
}

/// A rule of a list, as the keys and the value that the old shape would have for it.
pub struct ListedRule<'a> {
    pub keys: Vec<&'a str>,
    pub effect: &'a Node,
    pub item: &'a Node,
}

pub fn listed_rules(entry: &Node) -> impl Iterator<Item = ListedRule<'_>> {
    entry.get(RULE_LIST).and_then(Node::as_list).unwrap_or_default().iter().filter_map(|item| {
        let key = item.get("action")?.as_str()?;
        let pattern = item.get("resource")?.as_str()?;
        let keys = match pattern {
            "*" => vec!["permission", key],
            _ if is_bar(key) => vec!["permission", key, pattern],
            _ => return None,
        };
        Some(ListedRule { keys, effect: item.get("effect")?, item })
    })
}
