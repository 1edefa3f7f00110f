//! What we write into a config, and how we know it again.
//!
//! Both versions of OpenCode read the old shape, so that is what we write. The exception is an
//! agent that the user wrote in the native shape of version 2, whose rules are a list.

pub mod first_release;
mod places;
mod recognise;
mod rule_list;
pub mod signs;
mod spell;
mod subagent;

pub use recognise::recognise;
pub use rule_list::KEY as RULE_LIST;
pub(super) use spell::spell;

use super::{Change, Config, Format, Leaf, Rule, Source, names};
use crate::document::{KeyPath, key_path};

/// Whether an agent's entry has rules.
pub fn has_rules(source: &Source, entry: &[String]) -> bool {
    let entry = source.outline().and_then(|root| root.at(entry));
    entry.is_some_and(|own| {
        ["tools", "permission", RULE_LIST].iter().any(|key| own.get(key).is_some())
    })
}

/// The model that a leaf of a subagent sets.
pub fn model(leaf: &Leaf) -> Option<String> {
    let Change::Add(value) = &leaf.change else { return None };
    value.as_str().filter(|_| leaf.keys() == ["model"]).map(str::to_owned)
}

/// The server that a leaf marks a subagent for.
pub fn marked_server(leaf: &Leaf) -> Option<&str> {
    signs::marked_server(leaf.keys().last()?)
}

/// The name of the setting that a leaf of a subagent holds, if the user may take it out for good.
pub fn optional_setting(leaf: &Leaf) -> Option<String> {
    subagent::optional_setting(leaf.keys())
}

/// Whether a leaf only says that its entry is ours.
pub fn is_marker(leaf: &Leaf) -> bool {
    leaf.keys().last().is_some_and(|key| signs::is_subagent_sign(key) || key == signs::MANAGED)
}

/// Whether a leaf only sums up its subagent. It changes with every server, so no lock file lists it.
pub fn is_checksum(leaf: &Leaf) -> bool {
    leaf.keys().last().is_some_and(|key| signs::is_checksum(key))
}

/// The glob of the rule that a leaf adds to an agent.
pub fn rule_key(leaf: &Leaf) -> Option<&str> {
    match &leaf.change {
        super::Change::Append(rule) => rule["action"].as_str(),
        _ => leaf.keys().get(1).map(String::as_str),
    }
}

/// The description that this leaf of a subagent holds in the source.
pub fn description<'a>(source: &'a Source, leaf: &Leaf) -> Option<&'a str> {
    let root = source.outline().filter(|_| leaf.keys() == ["description"])?;
    root.at(&leaf.path).filter(|_| leaf.is_intact(root))?.as_str()
}

/// The entry by which a source only adjusts `agent`, such as by giving it a model.
pub fn adjustment(source: &Source, agent: &str) -> Option<KeyPath> {
    let root = source.outline().filter(|_| source.format == Format::Json)?;
    ["agent", "agents"].into_iter().find_map(|block| {
        let entry = root.at(&[block, agent])?;
        let defines = ["mode", "prompt", "system"].iter().any(|key| entry.get(key).is_some());
        (!defines).then(|| key_path(&[block, agent]))
    })
}

impl Config {
    pub fn is_marked_for_proxy(&self, server: &str) -> bool {
        let stem = names::stem(server);
        let is_for_it = |rule: &&Rule| rule.permission.strip_prefix(signs::PROXIED) == Some(&stem);
        self.inherited.0.iter().rfind(is_for_it).is_some_and(Rule::hides)
    }

    /// Whether `agent` is a generated subagent for the server whose tools' names start with `stem`.
    pub fn is_marked_for(&self, agent: &str, stem: &str) -> bool {
        self.agents.get(agent).is_some_and(|agent| agent.marked_servers().any(|own| own == stem))
    }

    /// For a config without our edits: the keys that keep the plugin from taking the user's rules
    /// on a server for ours.
    pub fn marks_for_lookalikes(&self, server: &str) -> Vec<String> {
        let (stem, mut marks) = (names::stem(server), Vec::new());
        for agent in self.tool_users() {
            let keys = agent.rules.0.iter().map(|rule| &rule.permission);
            let alike = keys
                .filter(|key| key.starts_with(&stem) && signs::disabled_server(key) == Some(&stem));
            marks.extend(alike.map(|key| signs::theirs(&agent.name, key)));
        }
        marks
    }

    /// The full names of the pinned tools.
    pub fn pins(&self) -> std::collections::BTreeSet<&str> {
        let marks =
            self.inherited.0.iter().filter_map(|rule| {
                Some((rule.permission.strip_prefix(signs::PINNED)?, rule.hides()))
            });
        let last: std::collections::BTreeMap<&str, bool> = marks.collect();
        last.into_iter().filter_map(|(tool, on)| on.then_some(tool)).collect()
    }
}

impl super::Agent {
    /// The servers that a generated subagent is for, as tool names spell them.
    pub fn marked_servers(&self) -> impl Iterator<Item = &str> {
        self.own.0.iter().filter_map(|rule| signs::marked_server(&rule.permission))
    }
}
