//! Finds our entries in one config, by their spelling, and tells them from what the user has added.

use super::entries::{self, Entries, MANAGED, SWITCHED_OFF, wording_fingerprint};
use super::receipt::{ConfigRecord, Receipt, ServerRecord};
use crate::base::maps::{HashMap, HashSet};
use crate::document::{KeyPath, Node, key_path};
use crate::opencode::{Format, Source, Sources, names};

/// What one config holds of ours. Servers are spelled as in tool names.
pub struct Found {
    /// The config's position among the sources.
    pub source: usize,
    /// `None` if no lock file lists the config.
    pub record: Option<ConfigRecord>,
    /// It has entries of ours that no lock file lists.
    pub is_unlisted: bool,
    /// Every value that is still as we wrote it.
    pub ours: Entries,
    pub router: Option<FoundEntry>,
    pub subagents: Vec<FoundSubagent>,
    pub disables: Vec<String>,
    /// From `--no-plugin`: each agent with a server that it is denied.
    pub agent_disables: Vec<(String, String)>,
}

/// An entry that we wrote whole: our server, or a subagent.
pub struct FoundEntry {
    pub name: String,
    pub path: KeyPath,
    /// Its values that are still ours.
    pub ours: Entries,
    /// The paths of the values that the user has added or changed.
    pub users_values: HashSet<KeyPath>,
    /// It has such values, or a comment.
    pub is_edited: bool,
}

pub struct FoundSubagent {
    pub entry: FoundEntry,
    pub servers: Vec<String>,
    pub description: Option<String>,
    pub model: Option<String>,
    pub has_prompt: bool,
    /// It has a rule that allows something, or asks for it. We write none.
    pub has_allow: bool,
    /// What the lock file says that we wrote.
    pub record: Option<ServerRecord>,
    /// It has no tool until the plugin opens it.
    pub is_closed: bool,
    /// It has `"disable": true`, from us or from the user.
    pub is_off: bool,
}

/// What is known of each server, by its spelling in tool names.
pub struct Known<'a> {
    /// What the scope's lock files say that we wrote for it.
    records: HashMap<String, Vec<&'a ServerRecord>>,
    /// Its name in the configs.
    pub names: HashMap<String, &'a str>,
}

impl<'a> Known<'a> {
    pub fn of(sources: &'a Sources, receipts: &[&'a Receipt]) -> Self {
        let mut records: HashMap<String, Vec<&ServerRecord>> = HashMap::default();
        for (server, record) in receipts.iter().flat_map(|receipt| &receipt.servers) {
            records.entry(names::stem(server)).or_default().push(record);
        }
        Self { records, names: server_names(sources) }
    }

    fn on(&self, stem: &str) -> impl Iterator<Item = &'a ServerRecord> {
        self.records.get(stem).into_iter().flatten().copied()
    }

    /// The servers that a subagent's markers name. If the user has deleted those, the lock file tells.
    fn servers_of(&self, name: &str, agent: &Node) -> Vec<String> {
        let keys = agent.entries_of("tools").into_keys();
        let mut servers: Vec<String> =
            keys.filter_map(entries::marked_stem).map(str::to_owned).collect();
        if servers.is_empty() && entries::has_our_prompt(agent) {
            let has_it = |stem: &&String| {
                self.on(stem).any(|record| record.subagent.as_deref() == Some(name))
            };
            servers.extend(self.records.keys().filter(has_it).cloned());
            servers.sort();
        }
        servers
    }
}

/// The name of each server in any config, by its spelling in tool names.
pub fn server_names(sources: &Sources) -> HashMap<String, &str> {
    let json = sources.list.iter().filter(|source| source.format == Format::Json);
    let servers = json.filter_map(Source::outline).flat_map(entries::servers_in);
    servers.map(|(name, ..)| (names::stem(name), name)).collect()
}

impl FoundEntry {
    /// `is_ours` gets the keys that lead from the entry to each of its values.
    fn of(path: KeyPath, node: &Node, is_ours: impl Fn(&[&str], &Node) -> bool) -> Self {
        let mut ours = Entries::default();
        let mut users_values = HashSet::default();
        for (keys, value) in node.leaves() {
            let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
            if is_ours(&keys, value) {
                ours.set(&path, &keys, value.to_json());
            } else {
                users_values.insert([&path[..], &key_path(&keys)].concat());
            }
        }
        let name = path.last().cloned().unwrap_or_default();
        Self { name, path, ours, is_edited: !users_values.is_empty(), users_values }
    }

    pub fn is_users(&self, keys: &[&str]) -> bool {
        self.users_values.contains(&[&self.path[..], &key_path(keys)].concat())
    }
}

impl FoundSubagent {
    /// Whether a lock file has its name. One that the user has renamed or copied has another.
    pub fn is_on_record(&self) -> bool {
        self.record.as_ref().and_then(|record| record.subagent.as_ref()) == Some(&self.entry.name)
    }
}

impl Found {
    /// The program that our server's entry names.
    pub fn launcher(&self) -> Option<&str> {
        let router = self.router.as_ref()?;
        let command = [&router.path[..], &key_path(&["command"])].concat();
        router.ours.values.get(&command)?.get(0)?.as_str()
    }

    /// `root` is the outline of `file`, which is the source at `source`.
    pub fn in_config(
        source: usize,
        (file, root): (&Source, &Node),
        record: Option<ConfigRecord>,
        known: &Known,
    ) -> Self {
        let mut found = Self {
            source,
            record,
            is_unlisted: false,
            ours: Entries::default(),
            router: None,
            subagents: Vec::new(),
            disables: Vec::new(),
            agent_disables: Vec::new(),
        };
        let document = file.document();
        let has_comment = document.comment_finder(root);
        found.find_in_servers(root, &has_comment);
        let agents = root.entries_of("agent").into_iter();
        let mut marked: Vec<(&str, &Node, Vec<String>)> =
            agents.map(|(name, node)| (name, node, known.servers_of(name, node))).collect();
        marked.retain(|(.., servers)| !servers.is_empty());
        let models: HashSet<Option<&str>> =
            marked.iter().map(|(_, node, _)| node.get("model").and_then(Node::as_str)).collect();
        for (name, node, servers) in marked {
            let mut subagent = subagent(name, node, servers, known, &models);
            subagent.entry.is_edited |= has_comment(node);
            found.ours.append(subagent.entry.ours.clone());
            found.subagents.push(subagent);
        }
        found.find_disables(root, known);
        found.find_agent_disables(root, known);
        found.is_unlisted = found.record.is_none() && !found.ours.is_empty();
        found
    }

    fn find_in_servers(&mut self, root: &Node, has_comment: &impl Fn(&Node) -> bool) {
        for (_, path, node) in entries::servers_in(root) {
            let wrapper = entries::wrap_words(node);
            if let Some(words) = wrapper.filter(|words| words.contains(&entries::wrapper_sign())) {
                self.ours.wrappers.insert([&path[..], &key_path(&["command"])].concat(), words);
            } else if self.router.is_none() && node.at(&["environment", MANAGED]).is_some() {
                let mut router = FoundEntry::of(path, node, |keys, value| match keys {
                    ["type"] | ["environment", MANAGED] => true,
                    ["command"] => entries::is_serve_command(value),
                    ["timeout"] => self.record.as_ref().is_none_or(|record| {
                        record.timeout.is_some_and(|timeout| value.equals(&timeout.into()))
                    }),
                    _ => false,
                });
                router.is_edited |= has_comment(node);
                self.ours.append(router.ours.clone());
                self.router = Some(router);
            }
        }
    }

    /// A key in our spelling is ours if the lock file or a marker says so. In a config that no lock
    /// file lists, a server's is ours beside our other entries, or where the config holds nothing else.
    fn find_disables(&mut self, root: &Node, known: &Known) {
        let tools = root.entries_of("tools");
        let closed = self.subagents.iter().filter(|subagent| subagent.is_closed);
        let marked: HashSet<&String> = closed.flat_map(|subagent| &subagent.servers).collect();
        let holds_nothing_else = || {
            let keys = root.as_map().map(|map| map.entries()).unwrap_or_default();
            keys.keys().all(|key| matches!(*key, "$schema" | "tools"))
                && tools.keys().all(|key| entries::disabled_stem(key).is_some())
        };
        let are_all_ours = self.record.is_none()
            && (!self.ours.is_empty() || (!known.records.is_empty() && holds_nothing_else()));
        for (key, value) in &tools {
            let Some(stem) = entries::disabled_stem(key).map(str::to_owned) else { continue };
            let is_listed = self.record.is_some() && known.on(&stem).any(|record| record.disable);
            let is_implied = are_all_ours && known.names.contains_key(&stem);
            if value.as_bool() == Some(false) && (is_implied || is_listed || marked.contains(&stem))
            {
                self.ours.set(&[], &["tools", key], false);
                self.disables.push(stem);
            }
        }
    }

    /// The lock file names each. Without one, they are those for the servers of an open subagent.
    fn find_agent_disables(&mut self, root: &Node, known: &Known) {
        let open = self.subagents.iter().filter(|subagent| !subagent.is_closed);
        let served: HashSet<&String> = open.flat_map(|subagent| &subagent.servers).collect();
        let is_listed = self.record.is_some();
        for (agent, node) in root.entries_of("agent") {
            let is_ours = |stem: &&str| {
                if is_listed {
                    return known
                        .on(stem)
                        .any(|record| record.denied_to.iter().any(|name| name == agent));
                }
                served.contains(&stem.to_string())
                    && node.get("mode").and_then(Node::as_str) != Some("subagent")
            };
            for (key, value) in node.entries_of("tools") {
                if let Some(stem) = entries::disabled_stem(key).filter(is_ours)
                    && value.as_bool() == Some(false)
                {
                    self.ours.set(&[], &["agent", agent, "tools", key], false);
                    self.agent_disables.push((agent.to_owned(), stem.to_owned()));
                }
            }
        }
    }
}

/// `models` are those of all our subagents in its config.
fn subagent(
    name: &str,
    node: &Node,
    servers: Vec<String>,
    known: &Known,
    models: &HashSet<Option<&str>>,
) -> FoundSubagent {
    let tools = node.entries_of("tools");
    let text_of = |key: &str| node.get(key).and_then(Node::as_str).map(str::to_owned);
    let description = text_of("description");
    let model = text_of("model");
    let records = servers.iter().flat_map(|stem| known.on(stem));
    let records: Vec<&ServerRecord> = records.filter(|record| record.subagent.is_some()).collect();
    // Without a lock file, a description counts as ours, and so does a model that all share.
    let wording = description.as_deref().map(wording_fingerprint);
    let is_our_wording = records.is_empty() || records.iter().any(|old| old.wording == wording);
    let is_our_model =
        (records.is_empty() && models.len() == 1) || records.iter().any(|old| old.model == model);
    let is_closed = tools.contains_key("*");
    let entry = FoundEntry::of(entries::subagent_path(name), node, |keys, value| match keys {
        ["mode"] => value.as_str() == Some("subagent"),
        ["description"] => is_our_wording,
        ["model"] => is_our_model,
        ["prompt"] => entries::has_our_prompt(node),
        ["disable"] => tools.contains_key(SWITCHED_OFF),
        ["tools", key] if *key == SWITCHED_OFF || entries::marked_stem(key).is_some() => true,
        ["tools", _] if value.as_bool() != Some(false) => false,
        ["tools", "*"] => true,
        ["tools", key] => !is_closed && entries::is_in_deny_list(key, &servers, &tools),
        _ => false,
    });
    let is_named = |record: &&&ServerRecord| record.subagent.as_deref() == Some(name);
    FoundSubagent {
        entry,
        record: records.iter().find(is_named).or(records.first()).map(|record| (*record).clone()),
        servers,
        description,
        model,
        has_allow: node.leaves().iter().any(|(keys, value)| {
            let is_rule = keys.first().is_some_and(|key| key == "tools" || key == "permission");
            is_rule
                && (value.as_bool() == Some(true)
                    || matches!(value.as_str(), Some("allow" | "ask")))
        }),
        has_prompt: node.get("prompt").is_some(),
        is_closed,
        is_off: node.get("disable").and_then(Node::as_bool) == Some(true),
    }
}
