//! Finds the entries of an older release by their spelling, for when a lock file is missing or describes other files.

use serde_json::json;

use super::first_release;
use super::leaf::{Change, IntentId, Label, Leaf, Purpose};
use super::scope_file::{File, Recorded, marked_server, tool_keys};
use super::signs::{self, RULE_LIST};
use crate::base::maps::{HashMap, HashSet};
use crate::document::{KeyPath, Node, key_path};
use crate::install::doubt::Doubt;
use crate::install::entries::{self, MANAGED, is_serve_command, wording_fingerprint, wrap_words};
use crate::opencode::{Format, Scope, Source, Sources, names};

#[derive(Default)]
pub struct Recognised {
    /// Our leaves, with their sources, whether or not a lock file lists them.
    pub leaves: Vec<(usize, Leaf)>,
    /// Our subagents that are exactly as we wrote them, so that `leaves` has all of each.
    pub untouched: Vec<(usize, KeyPath)>,
    pub doubts: Vec<Doubt>,
}

pub fn recognise(sources: &Sources, scope: &Scope, recorded: &Recorded) -> Recognised {
    let files = sources.files_of(scope).filter_map(|(source, file)| {
        let listed = recorded.leaves.get(&source).copied().unwrap_or_default();
        Some(File { source, root: file.outline()?, agents: agent_entries(file), listed })
    });
    let files: Vec<File> = files.collect();
    let mut finder = Finder {
        recorded,
        subagents: HashSet::default(),
        stems: HashSet::default(),
        theirs: HashSet::default(),
        primary_entries: HashMap::default(),
        found: Recognised::default(),
    };
    // A bar may guard a subagent of another scope.
    for (name, _, entry) in sources.list.iter().flat_map(agent_entries) {
        if entry.get("mode").and_then(Node::as_str) == Some("primary") {
            *finder.primary_entries.entry(name).or_default() += 1;
        }
        finder.theirs.extend(tool_keys(entry).filter(|key| key.starts_with(signs::THEIRS)));
        if let Some(stem) = marked_server(entry) {
            finder.subagents.insert(name);
            finder.stems.insert(stem.to_owned());
        }
    }
    for file in &files {
        finder.stems.extend(file.servers().map(|(name, ..)| names::stem(name)));
        finder.servers_in(file);
        file.agents.iter().for_each(|(name, path, entry)| finder.subagent(file, name, path, entry));
    }
    let shows_us = recorded.is_marked || !finder.found.leaves.is_empty();
    for file in &files {
        finder.rules_in(file, shows_us);
        finder.plain_disables_in(file);
    }
    let leftovers = first_release::leftovers(&files, recorded, shows_us);
    finder.found.doubts.extend(leftovers);
    finder.found
}

/// Each agent's entry in a source, with its name and its path.
fn agent_entries(source: &Source) -> Vec<(&str, KeyPath, &Node)> {
    match (&source.format, source.outline()) {
        (Format::Json, Some(root)) => (["agent", "mode", "agents"].into_iter())
            .flat_map(|block| root.entries_of(block).into_iter().map(move |entry| (block, entry)))
            .map(|(block, (name, entry))| (name, key_path(&[block, name]), entry))
            .collect(),
        (Format::Agent(name) | Format::Mode(name), Some(root)) => {
            vec![(root.get("name").and_then(Node::as_str).unwrap_or(name), Vec::new(), root)]
        }
        _ => Vec::new(),
    }
}

struct Finder<'a> {
    recorded: &'a Recorded<'a>,
    /// The names of our subagents.
    subagents: HashSet<&'a str>,
    /// The servers that are defined in the scope or have a subagent.
    stems: HashSet<String>,
    /// The keys by which our subagents say that a rule is the user's.
    theirs: HashSet<&'a str>,
    /// For each agent, how many entries say that it is primary.
    primary_entries: HashMap<&'a str, usize>,
    found: Recognised,
}

impl Finder<'_> {
    fn note(
        &mut self,
        file: &File,
        intent: IntentId,
        entry: &[String],
        keys: &[&str],
        change: Change,
    ) {
        let leaf = Leaf::new(&Label::new(intent, entry.to_vec()), keys, change);
        self.found.leaves.push((file.source, leaf));
    }

    fn servers_in(&mut self, file: &File) {
        for (name, path, entry) in file.servers() {
            if entry.at(&["environment", MANAGED]).is_some() {
                self.router(file, name, &path, entry);
            }
        }
        for (key, value) in file.root.entries_of("tools") {
            for (sign, given, taken_back) in [
                (signs::PROXIED, Purpose::Proxy, Purpose::Unproxy),
                (signs::PINNED, Purpose::Pin, Purpose::Unpin),
            ] {
                let Some((stem, is_taken_back)) = key.strip_prefix(sign).zip(value.as_bool())
                else {
                    continue;
                };
                let purpose = if is_taken_back { taken_back } else { given };
                if !file.lists(&key_path(&["tools", key])) {
                    self.note(
                        file,
                        IntentId::new(purpose, stem, None),
                        &[],
                        &["tools", key],
                        Change::Add(is_taken_back.into()),
                    );
                }
            }
            let mut known =
                [signs::WRAPPED, signs::ADDED_SWITCH, signs::FLIPPED_SWITCH].into_iter();
            let Some((sign, stem)) = known.find_map(|sign| Some((sign, key.strip_prefix(sign)?)))
            else {
                continue;
            };
            let server = file.servers().find(|(name, ..)| names::stem(name) == stem);
            let entry = server.as_ref().map(|(.., entry)| *entry);
            let is_nested = server
                .as_ref()
                .is_some_and(|(_, path, entry)| path.len() == 3 && entry.get("disabled").is_some());
            let switch_key = if is_nested { "disabled" } else { "enabled" };
            let on = entry.and_then(|entry| entry.get(switch_key)?.as_bool());
            let switch =
                if on == Some(!is_nested) { Purpose::SwitchOn } else { Purpose::SwitchOff };
            let (purpose, setting, change) = match sign {
                signs::WRAPPED => {
                    (Purpose::Wrap, "command", entry.and_then(wrap_words).map(Change::Prefix))
                }
                signs::ADDED_SWITCH => (switch, switch_key, on.map(|on| Change::Add(on.into()))),
                _ => {
                    let flip =
                        |on: bool| Change::Replace { was: (!on).to_string(), now: on.into() };
                    (switch, switch_key, on.map(flip))
                }
            };
            // What the lock file lists is exact, so a value that differs from it is the user's.
            if file.lists(&key_path(&["tools", key])) {
                continue;
            }
            let intent = IntentId::new(purpose, stem, None);
            self.note(file, intent.clone(), &[], &["tools", key], Change::Add(false.into()));
            if let Some(((_, path, _), change)) = server.zip(change) {
                self.note(file, intent, &path, &[setting], change);
            }
        }
    }

    fn router(&mut self, file: &File, name: &str, path: &[String], entry: &Node) {
        let is_listed = file.listed.iter().any(|leaf| leaf.label.entry == path);
        for (keys, node) in entry.leaves() {
            let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
            let is_ours = match keys[..] {
                ["type"] | ["environment", MANAGED] => true,
                ["command"] => is_serve_command(node),
                ["timeout"] => !is_listed,
                _ => false,
            };
            if is_ours {
                let intent = IntentId::new(Purpose::Router, name, None);
                self.note(file, intent, path, &keys, Change::Add(node.to_json()));
            }
        }
    }

    fn subagent(&mut self, file: &File, name: &str, path: &[String], entry: &Node) {
        let server = marked_server(entry);
        let checksum = tool_keys(entry).find(|key| signs::is_checksum(key));
        if path.is_empty() || server.or(checksum).is_none() || entries::has_our_prompt(entry) {
            return;
        }
        let leaves = entry.leaves();
        let values = leaves
            .iter()
            .filter(|(keys, _)| keys.last().map(String::as_str) != checksum)
            .map(|(keys, node)| (&keys[..], node.to_json()));
        let is_untouched = checksum == Some(&signs::checksum(values));
        let is_listed = file.listed.iter().any(|leaf| leaf.label.entry == path);
        let purpose = if server.is_some() { Purpose::Subagent } else { Purpose::Extend };
        let intent = IntentId::new(purpose, server.unwrap_or_default(), Some(name));
        let label = Label::new(intent, path.to_vec());
        let rules = label.for_rules();
        for (keys, node) in &leaves {
            let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
            let denies_another = |key: &str| {
                let other = key.strip_suffix("_*").filter(|stem| Some(*stem) != server);
                signs::is_working_tool(key) || other.is_some_and(|stem| self.stems.contains(stem))
            };
            let is_ours = match keys[..] {
                _ if is_untouched => true,
                ["tools", key] if signs::is_subagent_sign(key) => true,
                _ if is_listed => false,
                ["mode"] => node.as_str() == Some("subagent"),
                ["prompt"] => node.as_str().and_then(signs::server_in_prompt).is_some(),
                ["tools", key] => node.as_bool() == Some(false) && denies_another(key),
                _ => false,
            };
            let (label, change) = match (&keys[..], node.as_str()) {
                _ if !is_ours => continue,
                (["description" | "prompt"], Some(text)) => {
                    (&label, Change::AddProse(wording_fingerprint(text)))
                }
                (["tools", key], _) if entries::marked_stem(key).is_some() => {
                    (&label, Change::Add(node.to_json()))
                }
                ([_], _) => (&label, Change::Add(node.to_json())),
                _ => (&rules, Change::Add(node.to_json())),
            };
            self.found.leaves.push((file.source, Leaf::new(label, &keys, change)));
        }
        if is_untouched {
            self.found.untouched.push((file.source, path.to_vec()));
        }
    }

    /// The disables and bars on the user's agents.
    fn rules_in(&mut self, file: &File, shows_us: bool) {
        let listed: HashSet<&[String]> = file.listed.iter().map(|leaf| &leaf.path[..]).collect();
        for (name, entry_path, entry) in &file.agents {
            if tool_keys(entry).any(signs::is_subagent_sign) {
                continue;
            }
            let leaves = entry.leaves();
            let found_before = self.found.leaves.len();
            let in_maps = leaves.iter().filter_map(|(keys, node)| {
                let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
                let label = Label::new(self.intent_of(name, &keys, node)?, entry_path.clone());
                Some(Leaf::new(&label, &keys, Change::Add(node.to_json())))
            });
            let in_list = signs::listed_rules(entry).filter_map(|rule| {
                let label =
                    Label::new(self.intent_of(name, &rule.keys, rule.effect)?, entry_path.clone());
                Some(Leaf::appended(&label, RULE_LIST, rule.item.to_json()))
            });
            for found in in_maps.chain(in_list).collect::<Vec<_>>() {
                let path = found.path.to_vec();
                let intent = found.intent();
                if listed.contains(&path[..]) {
                    continue;
                }
                // We write one wildcard for a server, so a second one is the user's.
                let is_second = found.rule_key().is_some_and(|key| key.ends_with("**"))
                    && file.listed.iter().any(|leaf| {
                        leaf.intent() == intent
                            && leaf.keys().len() == 2
                            && leaf.is_intact(file.root)
                    });
                let is_theirs = self.recorded.lookalikes.contains(&(file.source, &path[..]))
                    || found
                        .rule_key()
                        .is_some_and(|key| self.theirs.contains(&*signs::theirs(name, key)));
                let is_subagent = entry.get("mode").and_then(Node::as_str) == Some("subagent");
                let is_guard = intent.purpose == Purpose::Bar;
                if is_theirs || is_second || !(shows_us || is_guard) {
                    if !self.recorded.has_lock && !shows_us {
                        let doubt = Doubt { source: file.source, path, stops_enable: false };
                        self.found.doubts.push(doubt);
                    }
                } else if is_subagent && !is_guard {
                    // It may be a copy of our disable, or the user's own deny.
                    self.found.doubts.push(Doubt { source: file.source, path, stops_enable: true });
                } else {
                    self.found.leaves.push((file.source, found));
                }
            }
            // Beside nothing but our rules, a mode that another entry has too is one that we repeated.
            if let ours @ [(_, first), ..] = &self.found.leaves[found_before..]
                && ours.len() + 1 == leaves.len()
                && !entry_path.is_empty()
                && entry.get("mode").and_then(Node::as_str) == Some("primary")
                && self.primary_entries.get(name).is_some_and(|count| *count > 1)
            {
                let leaf = Leaf::new(&first.label, &["mode"], Change::Add("primary".into()));
                self.found.leaves.push((file.source, leaf));
            }
        }
    }

    fn intent_of(&self, agent: &str, keys: &[&str], node: &Node) -> Option<IntentId> {
        let denies = node.as_bool() == Some(false) || node.as_str() == Some("deny");
        let (purpose, subject) = match *keys {
            ["permission", key, subagent] if denies && signs::is_bar(key) => {
                (Purpose::Bar, *self.subagents.get(subagent)?)
            }
            ["tools" | "permission", key] => {
                let stem = signs::disabled_server(key)
                    .filter(|stem| !key.contains('?') || self.stems.contains(*stem))?;
                let restores =
                    key.ends_with("***") && matches!(node.as_str(), Some("allow" | "ask"));
                let cancels = || (restores || node.equals(&json!({}))).then_some(Purpose::Unhide);
                (denies.then_some(Purpose::Hide).or_else(cancels)?, stem)
            }
            _ => return None,
        };
        Some(IntentId::new(purpose, subject, Some(agent)))
    }

    /// The disables of `general` and `explore` are spelled as a user would spell them. They count
    /// as ours beside other entries for the same server that no lock file lists.
    fn plain_disables_in(&mut self, file: &File) {
        let listed: HashSet<&str> =
            file.listed.iter().map(|leaf| &*leaf.intent().subject).collect();
        let found = self.found.leaves.iter().filter(|(source, _)| *source == file.source);
        let unlisted: HashSet<String> = found
            .filter(|(_, leaf)| {
                matches!(leaf.purpose(), Purpose::Hide | Purpose::Subagent | Purpose::Router)
            })
            .map(|(_, leaf)| &leaf.intent().subject)
            .filter(|stem| !listed.contains(stem.as_str()))
            .cloned()
            .collect();
        let built_in =
            file.agents.iter().filter(|(name, ..)| matches!(*name, "general" | "explore"));
        for (name, path, entry) in built_in.filter(|_| !unlisted.is_empty()) {
            let tools = entry.entries_of("tools");
            let permission = entry.entries_of("permission");
            for stem in &unlisted {
                let prefix = format!("{stem}_");
                let all = format!("{stem}_*");
                let is_named = |tool: &str| {
                    let key = signs::own_name_key(stem, tool);
                    let has_it = |other: &Node| {
                        ["tools", "permission"].iter().any(|map| other.at(&[*map, &key]).is_some())
                    };
                    file.agents.iter().any(|(.., other)| has_it(other))
                };
                // Where the user had the plain key first, ours got another star.
                let is_taken = |key: &str| {
                    [&tools, &permission]
                        .iter()
                        .any(|rules| rules.contains_key(&*format!("{key}*")))
                };
                for (key, value) in tools.iter().filter(|(key, _)| key.starts_with(&prefix)) {
                    if value.as_bool() == Some(false)
                        && (*key == all || is_named(key))
                        && !is_taken(key)
                    {
                        let intent = IntentId::new(Purpose::Hide, stem, Some(name));
                        self.note(file, intent, path, &["tools", key], Change::Add(false.into()));
                    }
                }
            }
        }
    }
}
