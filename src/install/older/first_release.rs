//! The entries of release 0.1, which carry no sign of being ours and no label in its lock file.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::leaf::{Change, IntentId, Label, Leaf, Purpose};
use super::scope_file::{File, Recorded, marked_server};
use super::signs::server_in_prompt;
use crate::document::{KeyPath, Node};
use crate::install::doubt::Doubt;
use crate::install::entries::{is_serve_command, wording_fingerprint, wrap_words};
use crate::opencode::names;

/// What a version 2 lock file says about the edits of one file.
pub struct Listing<'a> {
    pub router: Option<&'a str>,
    /// The server of each subagent.
    pub subagents: &'a BTreeMap<String, String>,
    /// The agent, if the file is Markdown.
    pub agent: Option<&'a str>,
}

impl Listing<'_> {
    /// Works out from its path what an edit was for.
    pub fn label(&self, path: &[String], change: Change) -> Option<Leaf> {
        let (agent, depth) = match (self.agent, path) {
            (Some(agent), _) => (agent, 0),
            (None, [block, entry @ .., key]) if block == "mcp" => {
                let name = entry.last()?;
                let purpose = match &change {
                    _ if Some(name.as_str()) == self.router => Purpose::Router,
                    Change::Prefix(_) => Purpose::Wrap,
                    Change::Add(Json::Bool(true))
                    | Change::Replace { now: Json::Bool(true), .. } => Purpose::SwitchOn,
                    _ => Purpose::SwitchOff,
                };
                let label =
                    Label::new(IntentId::new(purpose, name, None), path[..=entry.len()].to_vec());
                return Some(Leaf::new(&label, &[key], change));
            }
            (None, [_, agent, _, ..]) => (agent.as_str(), 2),
            _ => return None,
        };
        let (entry, keys) = path.split_at(depth);
        let (purpose, subject) = match (self.subagents.get(agent), keys) {
            (Some(server), [_]) => (Purpose::Subagent, server.as_str()),
            (Some(_), _) => (Purpose::Confine, ""),
            (None, [key]) if key == "disable" => (Purpose::Retire, ""),
            (None, [_, _, subagent]) => (Purpose::Bar, subagent.as_str()),
            (None, [_, key]) => (Purpose::Hide, self.server_of(key)),
            (None, _) => (Purpose::Hide, ""),
        };
        let change = match change {
            Change::Add(Json::String(text)) if purpose == Purpose::Subagent && keys != ["mode"] => {
                Change::AddProse(wording_fingerprint(&text))
            }
            other => other,
        };
        let label = Label::new(IntentId::new(purpose, subject, Some(agent)), entry.to_vec());
        Some(Leaf::new(&label, keys, change))
    }

    fn server_of<'a>(&'a self, key: &'a str) -> &'a str {
        let named =
            self.subagents.values().filter(|server| key.starts_with(&names::prefix(server)));
        let by_glob = key.trim_end_matches('*').strip_suffix('_');
        by_glob.or(named.max_by_key(|server| server.len()).map(String::as_str)).unwrap_or_default()
    }
}

/// What release 0.1 seems to have written, and no lock file lists.
pub(super) fn leftovers(files: &[File], recorded: &Recorded, is_marked: bool) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    let grave =
        |file: &File, path: KeyPath| Doubt { source: file.source, path, stops_enable: true };
    let mild = |file: &File, path: KeyPath| Doubt { stops_enable: false, ..grave(file, path) };
    for file in files {
        let mut has_subagents = false;
        for (_, path, entry) in &file.agents {
            let prompt = entry.get("prompt").and_then(Node::as_str).and_then(server_in_prompt);
            let Some(server) = prompt.filter(|_| marked_server(entry).is_none()) else { continue };
            let disables: Vec<_> =
                files.iter().flat_map(|file| unlisted_disables(file, server)).collect();
            // A subagent that `uninstall` kept for the user has no disables to go with it.
            let explore =
                file.root.at(&["agent", "explore"]).map(|entry| entry.entries_of("tools"));
            if explore.is_some_and(|tools| {
                tools.keys().any(|key| key.starts_with(&names::prefix(server)))
            }) && disables
                .iter()
                .any(|(_, agent, _)| !matches!(*agent, "plan" | "general" | "explore"))
                && (disables.len() > 1 || !recorded.has_lock)
            {
                has_subagents = true;
                doubts.push(grave(file, path.clone()));
                doubts.extend(disables.into_iter().map(|(file, _, path)| grave(file, path)));
            }
        }
        let router = file.servers().find(|(_, path, entry)| {
            entry.get("command").is_some_and(is_serve_command)
                && entry.get("environment").is_none()
                && !file.listed.iter().any(|leaf| leaf.label.entry == *path)
        });
        let Some((_, router, _)) = router.filter(|_| has_subagents || !recorded.has_lock) else {
            // Its router may have been in an untracked config, and gone with the lock file.
            let wrapped = file.servers().filter(|(.., entry)| wrap_words(entry).is_some());
            for (_, path, _) in wrapped.filter(|_| !recorded.has_lock && !is_marked) {
                doubts.push(mild(file, [path, vec!["command".to_owned()]].concat()));
            }
            continue;
        };
        let mut edited = Vec::new();
        for (_, path, entry) in file.servers() {
            let is_off = entry.get("enabled").and_then(Node::as_bool) == Some(false);
            let keys = [is_off.then_some("enabled"), wrap_words(entry).map(|_| "command")];
            edited.extend(
                keys.into_iter().flatten().map(|key| [&path[..], &[key.to_owned()]].concat()),
            );
        }
        let stops_enable = has_subagents || !edited.is_empty();
        let paths = [router].into_iter().chain(edited);
        doubts.extend(paths.map(|path| Doubt { source: file.source, path, stops_enable }));
    }
    doubts.extend(copied_agents(files, recorded));
    doubts
}

/// The `tools` keys that deny something of `server` to an agent that is not one of our subagents.
fn unlisted_disables<'a>(
    file: &'a File<'a>,
    server: &str,
) -> Vec<(&'a File<'a>, &'a str, KeyPath)> {
    let prefix = names::prefix(server);
    let mut found = Vec::new();
    for (agent, path, entry) in &file.agents {
        if entry.get("mode").and_then(Node::as_str) == Some("subagent") {
            continue;
        }
        for (key, value) in entry.entries_of("tools") {
            let path = [&path[..], &["tools".to_owned(), key.to_owned()]].concat();
            let is_plain = key.starts_with(&prefix) && !key.ends_with("**");
            if is_plain && value.as_bool() == Some(false) && !file.lists(&path) {
                found.push((file, *agent, path));
            }
        }
    }
    found
}

/// The disables in a primary agent that has all of those that a version 2 lock file lists for another.
fn copied_agents(files: &[File], recorded: &Recorded) -> Vec<Doubt> {
    let is_markdown = |file: &&File| matches!(&file.agents[..], [(_, path, _)] if path.is_empty());
    let (listed, unlisted): (Vec<&File>, Vec<&File>) =
        files.iter().filter(is_markdown).partition(|file| !file.listed.is_empty());
    let mut doubts = Vec::new();
    for copy in unlisted.into_iter().filter(|_| !recorded.is_marked) {
        let is_primary = copy.root.get("mode").and_then(Node::as_str) == Some("primary");
        let original =
            listed.iter().find(|file| file.listed.iter().all(|leaf| leaf.is_intact(copy.root)));
        let leaves = original.filter(|_| is_primary).into_iter().flat_map(|file| file.listed);
        doubts.extend(leaves.map(|leaf| Doubt {
            source: copy.source,
            path: leaf.path.to_vec(),
            stops_enable: true,
        }));
    }
    doubts
}
