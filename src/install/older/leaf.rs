//! One value that an older release wrote into a config, labelled with what it was for.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::document::{KeyPath, Node, prefix_of};
use crate::install::entries::wording_fingerprint;
use crate::opencode::names;

#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub label: Arc<Label>,
    /// From the root of the file. It starts with the label's entry.
    pub path: Arc<[String]>,
    pub change: Change,
}

#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Label {
    pub intent: IntentId,
    /// The entry of the agent or server that is edited.
    pub entry: KeyPath,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Add(Json),
    /// A description or a prompt, known by its fingerprint.
    AddProse(String),
    /// `was` is the exact text that stood there.
    Replace {
        was: String,
        now: Json,
    },
    /// Strings put in front of a list.
    Prefix(Vec<String>),
    /// An item at the end of a list. The last key of the path is the item's JSON.
    Append(Json),
}

/// What an edit was for, as lock version 3 names it.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Router,
    Wrap,
    SwitchOff,
    SwitchOn,
    /// A top-level key that had the plugin proxy a server, or took that back.
    Proxy,
    Unproxy,
    Pin,
    Unpin,
    Subagent,
    /// An entry that added rules to a subagent of another install.
    Extend,
    /// The rules of a subagent.
    Confine,
    /// An agent's deny of a server, or a rule that cancelled that of another install.
    Hide,
    Unhide,
    /// A rule that kept an agent from calling a subagent.
    Bar,
    /// `"disable": true` on a subagent of another install.
    Retire,
}

impl Purpose {
    /// Whether the entry that it edits is ours from top to bottom.
    pub fn writes_whole_entry(self) -> bool {
        matches!(self, Self::Router | Self::Subagent | Self::Extend | Self::Confine)
    }
}

#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct IntentId {
    pub purpose: Purpose,
    /// The server as tool names spell it, or the subagent of a bar.
    pub subject: String,
    /// The agent whose entry is edited.
    pub agent: Option<String>,
}

impl IntentId {
    pub fn new(purpose: Purpose, subject: &str, agent: Option<&str>) -> Self {
        let subject = match purpose {
            Purpose::Bar => subject.to_owned(),
            _ => names::stem(subject),
        };
        Self { purpose, subject, agent: agent.map(str::to_owned) }
    }
}

impl Label {
    pub fn new(intent: IntentId, entry: KeyPath) -> Arc<Self> {
        Arc::new(Self { intent, entry })
    }

    /// The label of the rules in this subagent.
    pub fn for_rules(&self) -> Arc<Self> {
        let intent = IntentId::new(Purpose::Confine, "", self.intent.agent.as_deref());
        Self::new(intent, self.entry.clone())
    }
}

impl Leaf {
    /// `keys` lead from the label's entry to the value.
    pub fn new(label: &Arc<Label>, keys: &[impl AsRef<str>], change: Change) -> Self {
        let keys = keys.iter().map(|key| key.as_ref().to_owned());
        let path = label.entry.iter().cloned().chain(keys).collect();
        Self { label: Arc::clone(label), path, change }
    }

    /// `list` leads from the label's entry to the list.
    pub fn appended(label: &Arc<Label>, list: &str, item: Json) -> Self {
        Self::new(label, &[list, &item.to_string()], Change::Append(item))
    }

    pub fn intent(&self) -> &IntentId {
        &self.label.intent
    }

    pub fn purpose(&self) -> Purpose {
        self.label.intent.purpose
    }

    pub fn keys(&self) -> &[String] {
        &self.path[self.label.entry.len()..]
    }

    /// Whether the document still has it as we wrote it.
    pub fn is_intact(&self, root: &Node) -> bool {
        root.at(&self.path).is_some_and(|node| match &self.change {
            Change::Add(value) | Change::Append(value) => node.equals(value),
            Change::AddProse(print) => {
                node.as_str().is_some_and(|text| wording_fingerprint(text) == *print)
            }
            // Other leaves may have been added to a map that replaced a word.
            Change::Replace { now: Json::Object(members), .. } => members
                .iter()
                .all(|(key, now)| node.get(key).is_some_and(|member| member.equals(now))),
            Change::Replace { now, .. } => node.equals(now),
            Change::Prefix(items) => prefix_of(node, items).is_some(),
        })
    }

    /// The glob of the rule that it adds to an agent.
    pub fn rule_key(&self) -> Option<&str> {
        match &self.change {
            Change::Append(rule) => rule["action"].as_str(),
            _ => self.keys().get(1).map(String::as_str),
        }
    }
}
