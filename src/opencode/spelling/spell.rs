//! Turns an intent into edits.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::places::{self, RulePlace};
use super::{RULE_LIST, rule_list, signs, subagent};
use crate::base::error::Result;
use crate::document::Node;
use crate::opencode::{
    Action, Agent, AgentMode, Change, Intent, Label, Leaf, Major, Place, Selection, Site, Write,
    names,
};

pub fn spell(
    site: &Site,
    major: Major,
    intent: &Intent,
    attempt: usize,
) -> Result<Option<Vec<Write>>> {
    let speller = Speller { site, major, intent, attempt };
    Ok(match intent {
        Intent::Hide { agent, server, tools } => speller.hide(agent, server, tools),
        Intent::Unhide { agent, keys, rights, .. } => speller.unhide(agent, keys, rights),
        Intent::Bar { agent, subagent } => speller.bar(agent, subagent),
        // The rest have one spelling.
        _ if attempt > 0 => None,
        Intent::AddRouter { name, launcher, timeout } => {
            let mut entry = Entry::new(intent, &places::new_entry(site, "mcp", name)?);
            entry.add(&["type"], "local");
            entry.add(&["command"], json!([launcher, "serve", "--prefixed"]));
            entry.add(&["environment", signs::MANAGED], "1");
            timeout.iter().for_each(|limit| entry.add(&["timeout"], limit.as_millis() as u64));
            Some(entry.writes)
        }
        Intent::Wrap { server, words } => {
            let mut entry = Entry::new(intent, &site.config.servers[server].defined);
            entry.push(&["command"], Change::Prefix(words.clone()));
            site.editable.contains(&entry.source).then(|| entry.signed(signs::WRAPPED))
        }
        Intent::Switch { server, on } => Some(speller.switch(server, *on)?),
        Intent::MarkForProxy { server, on } => {
            let mut entry = Entry::new(intent, &places::top_level(site)?);
            entry.add(&["tools", &format!("{}{}", signs::PROXIED, names::stem(server))], !on);
            Some(entry.writes)
        }
        Intent::Pin { tool, on } => {
            let mut entry = Entry::new(intent, &places::top_level(site)?);
            entry.add(&["tools", &format!("{}{tool}", signs::PINNED)], !on);
            Some(entry.writes)
        }
        Intent::AddSubagent(own) | Intent::ExtendSubagent(own) => {
            Some(subagent::spell(site, intent, own)?)
        }
        Intent::RetireSubagent { name } => {
            let mut entry = Entry::new(intent, &places::new_entry(site, "agent", name)?);
            entry.add(&["disable"], true);
            Some(entry.writes)
        }
    })
}

/// Gathers the edits that one intent makes in one entry.
pub struct Entry {
    pub source: usize,
    pub label: Arc<Label>,
    pub writes: Vec<Write>,
    /// It is an agent that keeps its rules in a list.
    is_native: bool,
}

impl Entry {
    pub fn new(intent: &Intent, place: &Place) -> Self {
        let label = Label::new(intent.id(), place.path.clone());
        Self { source: place.source, label, writes: Vec::new(), is_native: false }
    }

    pub fn push(&mut self, keys: &[&str], change: Change) {
        let leaf = Leaf::new(&self.label, keys, change);
        self.writes.push(Write { source: self.source, leaf, goes_first: false });
    }

    pub fn add(&mut self, keys: &[&str], value: impl Into<Json>) {
        self.push(keys, Change::Add(value.into()));
    }

    /// A rule that comes after all that the agent has here.
    fn add_rule(&mut self, key: &str, pattern: &str, action: Action) {
        match pattern {
            _ if self.is_native => {
                let leaf =
                    Leaf::appended(&self.label, RULE_LIST, rule_list::item(key, pattern, action));
                self.writes.push(Write { source: self.source, leaf, goes_first: false });
            }
            "*" => self.add(&["permission", key], action.word()),
            _ => self.add(&["permission", key, pattern], action.word()),
        }
    }

    fn replace(&mut self, keys: &[&str], now: Json) {
        self.push(keys, Change::Replace { was: String::new(), now });
    }

    /// With a top-level key that tells our edit of a server from the same edit by the user.
    fn signed(mut self, sign: &str) -> Vec<Write> {
        self.label = Label::new(self.label.intent.clone(), Vec::new());
        self.add(&["tools", &format!("{sign}{}", self.label.intent.subject)], false);
        self.writes
    }
}

struct Speller<'a> {
    site: &'a Site<'a>,
    major: Major,
    intent: &'a Intent,
    attempt: usize,
}

impl Speller<'_> {
    fn switch(&self, server: &str, on: bool) -> Result<Vec<Write>> {
        let mut own = self.site.config.servers[server].places.iter().rev();
        let place = match own.find(|place| self.site.editable.contains(&place.source)) {
            Some(place) => place.clone(),
            None => places::new_entry(self.site, "mcp", server)?,
        };
        let mut entry = Entry::new(self.intent, &place);
        let has = |key| places::node(self.site, &place, &[key]).is_some();
        // Both versions obey `disabled` in a nested entry, unless `enabled` overrules it on version 1.
        let is_nested = place.path.len() == 3 && (self.major == Major::V2 || !has("enabled"));
        let (key, value) = if is_nested { ("disabled", !on) } else { ("enabled", on) };
        if has(key) {
            entry.replace(&[key], value.into());
            return Ok(entry.signed(signs::FLIPPED_SWITCH));
        }
        entry.add(&[key], value);
        Ok(entry.signed(signs::ADDED_SWITCH))
    }

    /// The user's agent, and the same with what other installs have added.
    fn agent(&self, key: &str) -> Option<(&Agent, &Agent)> {
        let own = self.site.baseline.agents.get(key)?;
        Some((own, self.site.config.agents.get(key).unwrap_or(own)))
    }

    /// The agent's entry at its `rank`th place, ready to take `permission` keys if those are wanted.
    fn entry_of(&self, agent: &Agent, rank: usize, takes_permission: bool) -> Option<Entry> {
        let RulePlace { place, repeats_mode } =
            places::for_rules(self.site, agent).into_iter().nth(rank)?;
        let mut entry = Entry::new(self.intent, &place);
        entry.is_native = places::is_native(self.site, &place);
        if repeats_mode {
            entry.add(&["mode"], AgentMode::Primary.word());
        }
        let catch_all = places::node(self.site, &place, &["permission"]).and_then(Node::as_str);
        if let Some(word @ ("allow" | "ask" | "deny")) =
            catch_all.filter(|_| takes_permission && !entry.is_native)
        {
            entry.replace(&["permission"], json!({ "*": word }));
        }
        Some(entry)
    }

    /// At each place, first under `tools`, and then under `permission`, which comes later.
    fn hide(&self, agent: &str, server: &str, tools: &Selection) -> Option<Vec<Write>> {
        let (own, layered) = self.agent(agent)?;
        let (stem, is_firm) = (names::stem(server), self.attempt % 2 == 1);
        let mut entry = self.entry_of(own, self.attempt / 2, is_firm)?;
        let is_firm = is_firm || entry.is_native;
        // `general` and `explore` call no subagent, so nothing needs to know their disables as ours.
        let is_plain = own.is_built_in_subagent() && !is_firm;
        let keys = match tools {
            Selection::All => vec![format!("{stem}_{}", if is_plain { "*" } else { "**" })],
            Selection::Named(tools) if is_plain => tools.clone(),
            Selection::Named(tools) => {
                tools.iter().map(|tool| signs::own_name_key(&stem, tool)).collect()
            }
        };
        for mut key in keys {
            // A key that exists would keep its early position. One more star makes a new key.
            let users = if is_plain { &own.own } else { &own.rules };
            while users.has_key(&key) || (is_firm && layered.own.has_key(&key)) {
                key.push('*');
            }
            if is_firm {
                entry.add_rule(&key, "*", Action::Deny);
            } else if !layered.own.has_key(&key) {
                entry.add(&["tools", &key], false);
            }
        }
        Some(entry.writes)
    }

    /// On version 1, an empty map of patterns replaces the other install's deny, and holds no rule
    /// of its own. Version 2 appends rules, so there the agent's rights have to be said again.
    fn unhide(
        &self,
        agent: &str,
        keys: &[String],
        rights: &[(String, Action)],
    ) -> Option<Vec<Write>> {
        let (own, layered) = self.agent(agent)?;
        let mut entry = self.entry_of(own, self.attempt, true)?;
        let rights = if self.major == Major::V2 { rights } else { &[] };
        let is_said_again =
            |key: &&String| !key.ends_with('*') && rights.iter().any(|(own, _)| own == *key);
        if !entry.is_native {
            let cancelled = keys.iter().filter(|key| !is_said_again(key));
            cancelled.for_each(|key| entry.add(&["permission", key], json!({})));
        }
        for (glob, action) in rights {
            let mut key = glob.clone();
            // More stars make a key of our own for the same names.
            while key.ends_with('*') && (layered.own.has_key(&key) || !key.ends_with("**")) {
                key.push('*');
            }
            entry.add_rule(&key, "*", *action);
        }
        Some(entry.writes)
    }

    /// At each place, first under the key that other installs use, and then under a new one.
    fn bar(&self, agent: &str, subagent: &str) -> Option<Vec<Write>> {
        let (own, layered) = self.agent(agent)?;
        let taken = if self.attempt.is_multiple_of(2) { own } else { layered };
        let is_free = |keys: &[&str; 2]| !keys.iter().any(|key| taken.own.has_key(key));
        let keys = signs::BAR_KEYS.into_iter().find(is_free)?;
        let mut entry = self.entry_of(own, self.attempt / 2, true)?;
        let read = &keys[usize::from(entry.is_native)..];
        read.iter().for_each(|key| entry.add_rule(key, subagent, Action::Deny));
        Some(entry.writes)
    }
}
