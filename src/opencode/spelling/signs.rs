//! The spellings that say an entry is ours, so that it is known without a lock file.
//! Those that are keys of a `tools` map match no tool, unless they are disables.

use serde_json::Value as Json;

use crate::base::text::fingerprint;
use crate::opencode::{glob, names};

/// The variable that our entry under `mcp` sets.
pub const MANAGED: &str = "MCP_TRIAGE_MANAGED";

/// Globs that match only the tool that delegates, on version 1 and on version 2. As new keys they
/// land last, and they do not count as naming the tool, which would let a subagent delegate.
pub const BAR_KEYS: [[&str; 2]; 4] =
    [["tas?", "subagen?"], ["ta?k", "subage?t"], ["t?sk", "subag?nt"], ["?ask", "suba?ent"]];

pub fn is_bar(key: &str) -> bool {
    BAR_KEYS.as_flattened().contains(&key)
}

const MARKER: &str = "mcp-triage:";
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

/// The key that says a subagent is ours, and for which server.
pub fn marker(server: &str) -> String {
    format!("{MARKER}{}", names::stem(server))
}

pub fn marked_server(key: &str) -> Option<&str> {
    key.strip_prefix(MARKER).filter(|stem| !stem.contains(':'))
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
    marked_server(key).is_some() || is_checksum(key)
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
