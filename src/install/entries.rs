//! Each key that we write into a config. Both versions of OpenCode read this shape.
//!
//! ```jsonc
//! "mcp": {
//!   "triage": { "type": "local", "command": ["mcp-triage", "serve", "--prefixed"],
//!               "environment": { "MCP_TRIAGE_MANAGED": "1" } }   // our server, the router
//! },
//! "tools": {
//!   "github_**": false                                           // a disable
//! },
//! "agent": {
//!   "github": {                                                  // a closed subagent
//!     "mode": "subagent", "description": "GitHub: issues", "prompt": "Do the task ...",
//!     "tools": { "*": false, "mcp-triage:github": false }        // the second key is its marker
//!   }
//! }
//! ```
//!
//! `no_plugin` has the entries that `--no-plugin` writes in their place.

use serde_json::{Value as Json, json};

use crate::base::maps::IndexMap;
use crate::base::text::fingerprint;
use crate::document::{Document, KeyPath, Node, Syntax, key_path};
use crate::opencode::glob;
use crate::opencode::{has_our_name, names, placeholder};

/// The variable that says a server's entry is ours.
pub const MANAGED: &str = "MCP_TRIAGE_MANAGED";

pub const MARKER: &str = "mcp-triage:";

/// In a subagent's `tools`, it says that the subagent's `"disable": true` is ours.
pub const SWITCHED_OFF: &str = "mcp-triage/off";

/// The model reads this only where the plugin has not opened the subagent.
pub const PROMPT: &str = "Do the task with your MCP tools. If you have none, say that the mcp-triage plugin is not loaded.";

pub const PROMPT_WITHOUT_PLUGIN: &str =
    "Do the task with your MCP tools, then report what you found, with any IDs, links and errors.";

/// OpenCode's own tools that a subagent's entry denies one by one, as `--no-plugin` and older releases
/// write it. Version 2 renames `bash` and `task` itself. With the plugin, `BASIC_TOOLS` in
/// `plugin/src/agents.js` says what a subagent has.
pub const WORKING_TOOLS: [&str; 13] = [
    "bash",
    "edit",
    "glob",
    "grep",
    "list",
    "lsp",
    "skill",
    "task",
    "todowrite",
    "question",
    "webfetch",
    "websearch",
    "codesearch",
];

/// What one config holds of ours, or should.
#[derive(Clone, Debug, Default)]
pub struct Entries {
    /// Each value with its path, in the order in which they are written.
    pub values: IndexMap<KeyPath, Json>,
    /// The words in front of a server's command, by the path of that command.
    pub wrappers: IndexMap<KeyPath, Vec<String>>,
}

impl Entries {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.wrappers.is_empty()
    }

    /// `keys` lead from `entry` to the value.
    pub fn set(&mut self, entry: &[String], keys: &[&str], value: impl Into<Json>) {
        self.values.insert([entry, &key_path(keys)].concat(), value.into());
    }

    pub fn append(&mut self, later: Self) {
        self.values.extend(later.values);
        self.wrappers.extend(later.wrappers);
    }

    pub fn router(entry: &[String], launcher: &str, timeout_ms: Option<u64>) -> Self {
        let mut router = Self::default();
        router.set(entry, &["type"], "local");
        router.set(entry, &["command"], json!([launcher, "serve", "--prefixed"]));
        router.set(entry, &["environment", MANAGED], "1");
        if let Some(timeout) = timeout_ms {
            router.set(entry, &["timeout"], timeout);
        }
        router
    }
}

/// `github_**` matches what `github_*` does. On version 1 two rules with one key merge, so with one
/// star the plugin would lift the user's own deny along with ours.
pub fn disable_key(server: &str) -> String {
    format!("{}**", names::prefix(server))
}

/// The server that a key in the spelling of [`disable_key`] is for, as tool names spell it.
pub fn disabled_stem(key: &str) -> Option<&str> {
    key.strip_suffix("_**").filter(|stem| stem.chars().all(names::is_name_character))
}

/// The key that says a subagent is ours, and for which server. It matches no tool.
pub fn marker(server: &str) -> String {
    format!("{MARKER}{}", names::stem(server))
}

pub fn marked_stem(key: &str) -> Option<&str> {
    key.strip_prefix(MARKER).filter(|stem| !stem.contains(':'))
}

pub fn subagent_path(name: &str) -> KeyPath {
    key_path(&["agent", name])
}

pub fn has_our_prompt(subagent: &Node) -> bool {
    let prompt = subagent.get("prompt").and_then(Node::as_str);
    prompt.is_some_and(|text| text == PROMPT || text == PROMPT_WITHOUT_PLUGIN)
}

/// What a lock file keeps of a description.
pub fn wording_fingerprint(text: &str) -> String {
    fingerprint(text)[..12].to_owned()
}

pub fn is_serve_command(command: &Node) -> bool {
    let words: Vec<_> = command.as_list().unwrap_or_default().iter().map(Node::as_str).collect();
    matches!(words[..], [Some(program), Some("serve"), Some("--prefixed")] if has_our_name(program))
}

/// An argument of `wrap` that changes nothing, and tells our wrapper from one that the user wrote.
/// It stays with the command when its server is renamed or moved.
pub fn wrapper_sign() -> String {
    format!("--env={MANAGED}")
}

/// The words `mcp-triage wrap ... --` at the start of a server's command.
pub fn wrap_words(server: &Node) -> Option<Vec<String>> {
    let words: Vec<&str> =
        server.get("command")?.as_list()?.iter().map_while(Node::as_str).collect();
    let end = words.iter().position(|word| *word == "--")?;
    (has_our_name(words[0]) && words.get(1) == Some(&"wrap")).then(|| key_path(&words[..=end]))
}

pub fn idle_timeout_in(wrap_words: &[String]) -> Option<u64> {
    wrap_words.iter().find_map(|word| word.strip_prefix("--idle-timeout=")?.parse().ok())
}

/// Each server's entry in a config, in either shape, with its name and its path.
pub fn servers_in(root: &Node) -> impl Iterator<Item = (&str, KeyPath, &Node)> {
    let flat = root.entries_of("mcp").into_iter();
    let nested = root.get("mcp").map(|mcp| mcp.entries_of("servers")).unwrap_or_default();
    let nested = nested.into_iter().filter(|(_, entry)| entry.as_map().is_some());
    flat.map(|(name, entry)| (name, key_path(&["mcp", name]), entry))
        .chain(nested.map(|(name, entry)| (name, key_path(&["mcp", "servers", name]), entry)))
}

/// Whether the text of a config has entries that leave tools out of reach without the plugin.
pub fn needs_the_plugin(text: &str) -> bool {
    let root = Document::new(text, Syntax::Jsonc(placeholder::spans)).outline();
    let has_disable =
        |root: Node| root.entries_of("tools").keys().any(|key| disabled_stem(key).is_some());
    text.contains(PROMPT) || (text.contains(MANAGED) && root.is_ok_and(has_disable))
}

/// What a subagent needs to open a long result that was saved to a file.
pub const READING: [&str; 2] = ["read", "external_directory"];

/// Whether a denied key in an open subagent is one that `--no-plugin` writes.
/// `servers` are the subagent's, as tool names spell them.
pub(super) fn is_in_deny_list(
    key: &str,
    servers: &[String],
    tools: &IndexMap<&str, &Node>,
) -> bool {
    if servers.iter().any(|stem| key.starts_with(&format!("{stem}_"))) {
        return false;
    }
    WORKING_TOOLS.contains(&key)
        || key == "read"
        || key.strip_suffix("_*").is_some_and(glob::is_literal)
        || tools.contains_key(&*format!("{key}_*"))
}
