//! A generated subagent: its name, its description, its entry, and what is left of one that the
//! user has edited.

use super::decider::Decider;
use super::entries::{
    self, Entries, PROMPT, PROMPT_WITHOUT_PLUGIN, SWITCHED_OFF, wording_fingerprint,
};
use super::find::FoundSubagent;
use super::naming::free_name;
use super::receipt::ServerRecord;
use crate::base::maps::{HashMap, HashSet, IndexMap, IndexSet};
use crate::base::text::listed;
use crate::mcp::catalog::Catalog;
use crate::opencode::{Action, Server, glob, names};
use crate::route::{Clues, Profile, describe, is_placeholder_description};

/// Gives each server the name that its subagent has had, or else one that no agent has.
pub struct Namer<'a> {
    decider: &'a Decider<'a>,
    /// By the server, as tool names spell it.
    earlier: HashMap<String, &'a String>,
    /// In lower case, as a Markdown agent's file name may be on disk.
    taken: HashSet<String>,
    given: HashSet<String>,
    pub notes: Vec<String>,
}

impl<'a> Namer<'a> {
    pub fn new(decider: &'a Decider<'a>) -> Self {
        let locks = &decider.inputs.files.install.locks;
        let chosen = locks.receipts().map(|receipt| &receipt.choices);
        let chosen = [&locks.shared.receipt.choices].into_iter().chain(chosen);
        let chosen = chosen.chain([decider.choices]).flat_map(|choices| choices.servers.values());
        let groups: HashSet<&String> = chosen.filter_map(|server| server.group.as_ref()).collect();
        let users: HashSet<&String> = decider.config.agent_names.iter().collect();
        let inherited: HashSet<&String> =
            decider.covered.subagents.values().map(|subagent| &subagent.name).collect();
        let may_keep = |name: &String| {
            !groups.contains(name) && !users.contains(name) && !inherited.contains(name)
        };

        let mut earlier: HashMap<String, &String> = HashMap::default();
        let found = || decider.found.iter().flat_map(|config| &config.subagents);
        let present: HashSet<&String> = found().map(|subagent| &subagent.entry.name).collect();
        for (server, record) in &locks.of(decider.part).receipt.servers {
            let name = record.subagent.as_ref();
            if let Some(name) = name.filter(|name| may_keep(name) && !present.contains(name)) {
                earlier.insert(names::stem(server), name);
            }
        }
        // The user may have renamed a subagent, or made a copy beside it.
        for subagent in found().rev().chain(found().filter(|subagent| subagent.is_on_record())) {
            let name = &subagent.entry.name;
            let is_usable = may_keep(name) || (subagent.entry.is_edited && !groups.contains(name));
            if let ([stem], true) = (&subagent.servers[..], is_usable) {
                earlier.insert(stem.clone(), name);
            }
        }

        let edited = found().filter(|subagent| subagent.entry.is_edited);
        let taken = (decider.inputs.everything.agent_names.iter())
            .chain(users.iter().chain(&inherited).chain(earlier.values()).copied())
            .chain(decider.choices.servers.values().filter_map(|server| server.group.as_ref()))
            .chain(edited.map(|subagent| &subagent.entry.name))
            .chain(&decider.covered.kept_names);
        let taken = taken.map(|name| name.to_lowercase()).collect();
        Self { decider, earlier, taken, given: HashSet::default(), notes: Vec::new() }
    }

    pub fn name_for(&mut self, server: &Server) -> String {
        let earlier = self.earlier.get(&names::stem(&server.name));
        let name = match earlier.filter(|name| !self.given.contains(**name)) {
            Some(name) => (*name).clone(),
            None => {
                free_name(&server.name, self.decider.inputs.files.install.scope.global, &self.taken)
            }
        };
        self.taken.insert(name.to_lowercase());
        self.given.insert(name.clone());
        name
    }

    /// The group that this part's lock file puts a server in, unless its name is taken.
    pub fn group_of(&mut self, server: &Server) -> Option<String> {
        let Decider { choices, config, covered, .. } = self.decider;
        let group = choices.servers.get(&server.name)?.group.clone()?;
        let is_inherited = covered.subagents.values().any(|subagent| subagent.name == group);
        if is_inherited || config.agent_names.contains(&group) {
            self.notes.push(format!("The group {group} is not in use, as an agent has that name."));
            return None;
        }
        Some(group)
    }
}

pub struct Wanted<'a> {
    pub name: &'a str,
    pub servers: &'a [&'a Server],
    /// Without the plugin, what it is denied in place of everything.
    pub deny_list: Option<Vec<String>>,
}

impl Wanted<'_> {
    /// Its values, less those that the user has changed, and the record of them.
    pub fn spell(
        &self,
        decider: &Decider,
        found: Option<&FoundSubagent>,
    ) -> (Entries, ServerRecord) {
        let path = entries::subagent_path(self.name);
        let is_users = |keys: &[&str]| found.is_some_and(|found| found.entry.is_users(keys));
        let mut record = found.and_then(|found| found.record.clone()).unwrap_or_default();
        record.subagent = Some(self.name.to_owned());

        let mut values = Entries::default();
        values.set(&path, &["mode"], "subagent");
        if !is_users(&["description"]) {
            let description = self.description(decider, found);
            record.wording = Some(wording_fingerprint(&description));
            values.set(&path, &["description"], description);
        }
        if found.is_none_or(|found| found.has_prompt) {
            let prompt = if self.deny_list.is_some() { PROMPT_WITHOUT_PLUGIN } else { PROMPT };
            values.set(&path, &["prompt"], prompt);
        }
        let was_taken_out = found.is_some_and(|found| found.model.is_none())
            && record.model.as_ref() == decider.model;
        if !is_users(&["model"]) && !was_taken_out {
            record.model = decider.model.cloned();
            record.model.iter().for_each(|model| values.set(&path, &["model"], model.as_str()));
        }
        if self.deny_list.is_none() {
            values.set(&path, &["tools", "*"], false);
        }
        for server in self.servers {
            values.set(&path, &["tools", &entries::marker(&server.name)], false);
        }
        for key in self.deny_list.iter().flatten() {
            values.set(&path, &["tools", key], false);
        }
        for key in self.earlier_denies(found) {
            values.set(&path, &["tools", key], false);
        }
        for tool in self.given_tools(decider).filter(|tool| is_allowed_to_all(decider, tool)) {
            values.set(&path, &["tools", tool], true);
        }
        if let Some(found) = found {
            values.values.retain(|path, _| !found.entry.users_values.contains(path));
        }
        (values, record)
    }

    /// The user may have added a deny that is spelled like those of our list, so a sync drops none,
    /// unless its server has joined the subagent.
    fn earlier_denies<'a>(&self, found: Option<&'a FoundSubagent>) -> Vec<&'a String> {
        let Some(open) = found.filter(|found| !found.is_closed && self.deny_list.is_some()) else {
            return Vec::new();
        };
        let is_served = |key: &str| {
            self.servers.iter().any(|server| key.starts_with(&names::prefix(&server.name)))
        };
        let keys = open.entry.ours.values.keys().filter_map(|path| path.get(3));
        keys.filter(|key| !key.starts_with("mcp-triage") && !is_served(key)).collect()
    }

    /// The built-in tools that the user gave it under an older release, by taking their denies out.
    fn given_tools<'a>(&'a self, decider: &'a Decider) -> impl Iterator<Item = &'a String> {
        let given = decider.inputs.files.install.older.given_tools.iter();
        given.filter(|(subagent, _)| subagent == self.name).map(|(_, tool)| tool)
    }

    /// `"bash": true` in a subagent would beat a top-level rule on `bash`, so we do not write it then.
    pub fn note_on_given_tools(&self, decider: &Decider) -> Option<String> {
        let lost =
            listed(self.given_tools(decider).filter(|tool| !is_allowed_to_all(decider, tool)));
        let name = self.name;
        (!lost.is_empty()).then(|| {
            format!("@{name} no longer has {lost}. To give a tool back, set it to true under its `tools`.")
        })
    }

    /// A description is written once, so that a sync does not depend on who is signed in.
    fn description(&self, decider: &Decider, found: Option<&FoundSubagent>) -> String {
        let stems: Vec<String> =
            self.servers.iter().map(|server| names::stem(&server.name)).collect();
        let has_same_servers = |found: &&FoundSubagent| {
            found.servers.len() == stems.len()
                && stems.iter().all(|stem| found.servers.contains(stem))
        };
        let inherited = decider.covered.subagents.get(&stems[0]);
        if let Some(text) =
            inherited.filter(|old| old.name == self.name).and_then(|old| old.description.clone())
        {
            return text;
        }
        let catalogs = decider.inputs.catalogs;
        let is_refreshed = decider.request.refresh
            && self.servers.iter().any(|server| catalogs.contains_key(&server.name));
        let is_tracked = decider.is_for_team() && decider.inputs.files.sharing.is_committed;
        let is_final = |text: &String| is_tracked || !is_placeholder_description(text);
        let written = found.filter(has_same_servers).and_then(|found| found.description.clone());
        let kept = written.filter(|text| !is_refreshed && is_final(text));

        let users_words =
            |server: &Server| decider.choices.servers.get(&server.name)?.description.clone();
        let fresh = |server: &Server| {
            users_words(server).unwrap_or_else(|| {
                let catalog = catalogs.get(&server.name).map(AsRef::as_ref);
                let given = server.description.as_deref().filter(|text| !text.trim().is_empty());
                describe(&server.name, given, profile_of(server, catalog), catalog)
            })
        };
        match (self.servers, kept) {
            ([server], _) if server.description.is_some() || users_words(server).is_some() => {
                fresh(server)
            }
            (_, Some(text)) => text,
            ([server], None) => fresh(server),
            (group, None) => {
                let part = |server: &&Server| match fresh(server) {
                    text if text.contains(": ") => text,
                    text => format!("{}: {text}", server.name),
                };
                group.iter().map(part).collect::<Vec<_>>().join("; ")
            }
        }
    }
}

fn is_allowed_to_all(decider: &Decider, tool: &str) -> bool {
    let spellings = [tool, if tool == "bash" { "shell" } else { tool }];
    let mut rules = decider.config.top_level.0.iter().filter(|rule| rule.action != Action::Allow);
    !rules.any(|rule| spellings.iter().any(|name| glob::matches(&rule.permission, name)))
}

pub fn profile_of(server: &Server, catalog: Option<&Catalog>) -> Option<&'static Profile> {
    let host = server.endpoint.host();
    let product = catalog.and_then(Catalog::product_name);
    Profile::recognise(&Clues {
        name: &server.name,
        command: server.endpoint.command(),
        host: host.as_deref(),
        server_info: product.as_deref(),
    })
}

/// An edited subagent that is not needed now. Only the plugin keeps what the user has added to it
/// within its caller's rights, so it is switched off until it is needed again.
pub fn switched_off(subagent: &FoundSubagent) -> Entries {
    let mut kept = subagent.entry.ours.clone();
    if !subagent.is_off {
        kept.set(&subagent.entry.path, &["disable"], true);
        kept.set(&subagent.entry.path, &["tools", SWITCHED_OFF], false);
    }
    kept
}

/// The same after `uninstall`. Without our markers it is the user's from now on.
pub fn given_to_user(subagent: &FoundSubagent) -> Entries {
    let mut kept = switched_off(subagent);
    let is_sign = |key: &String| key == SWITCHED_OFF || entries::marked_stem(key).is_some();
    kept.values.retain(|path, _| !path.last().is_some_and(is_sign));
    kept
}

/// Has `records` go on saying which of a subagent's values are ours.
pub fn keep_record(subagent: &FoundSubagent, records: &mut IndexMap<String, ServerRecord>) {
    let ours = |key: &str, value: &Option<String>| {
        value.clone().filter(|_| !subagent.entry.is_users(&[key]))
    };
    for stem in &subagent.servers {
        let name = records.keys().find(|name| names::stem(name) == *stem).unwrap_or(stem).clone();
        let record = records.entry(name).or_default();
        if record.subagent.is_none() {
            record.subagent = Some(subagent.entry.name.clone());
            record.wording =
                ours("description", &subagent.description).as_deref().map(wording_fingerprint);
            record.model = ours("model", &subagent.model);
        }
    }
}

pub fn note_on_kept(subagent: &FoundSubagent, file: &str) -> String {
    let depth = subagent.entry.path.len();
    let mut changed: Vec<&String> =
        subagent.entry.users_values.iter().filter_map(|path| path.get(depth)).collect();
    changed.sort();
    let what = match listed(IndexSet::from_iter(changed)) {
        keys if keys.is_empty() => "a comment".to_owned(),
        keys => keys,
    };
    format!(
        "Kept the subagent {} in {file}, because you changed it ({what}). It is switched off, with \"disable\": true.",
        subagent.entry.name
    )
}
