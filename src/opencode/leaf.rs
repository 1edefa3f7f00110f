//! One value that we wrote into a config, labelled with the intent that it serves.

use std::sync::Arc;

use serde_json::Value as Json;

use super::{IntentId, Purpose};
use crate::base::text::fingerprint;
use crate::document::{KeyPath, Node, prefix_of};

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
    AddProse(Prose),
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

/// A description or a prompt. The lock file holds only its fingerprint.
#[derive(Clone, Debug)]
pub struct Prose {
    pub fingerprint: String,
    /// Known only while it is being written.
    pub text: Option<String>,
}

impl Prose {
    pub fn of(text: &str) -> Self {
        Self { text: Some(text.to_owned()), ..Self::found(text) }
    }

    /// A text that is in a config already. It is not kept, so that it is never shown.
    pub fn found(text: &str) -> Self {
        Self { fingerprint: fingerprint(text)[..12].to_owned(), text: None }
    }
}

impl PartialEq for Prose {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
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
            Change::AddProse(prose) => {
                node.as_str().is_some_and(|text| Prose::found(text) == *prose)
            }
            // Other leaves may have been added to a map that replaced a word.
            Change::Replace { now: Json::Object(members), .. } => {
                members.iter().all(|(key, now)| node.get(key).is_some_and(|own| own.equals(now)))
            }
            Change::Replace { now, .. } => node.equals(now),
            Change::Prefix(items) => prefix_of(node, items).is_some(),
        })
    }

    /// Whether the document has it in any form, changed or not.
    pub fn is_present(&self, root: &Node) -> bool {
        root.at(&self.path).is_some_and(|node| match &self.change {
            Change::Add(_) | Change::AddProse(_) | Change::Append(_) => true,
            Change::Replace { now, .. } => {
                node.equals(now) || (now.is_object() && node.as_map().is_some())
            }
            Change::Prefix(items) => prefix_of(node, &items[..items.len().min(2)]).is_some(),
        })
    }
}
