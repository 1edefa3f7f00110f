//! What a lock file remembers: the user's choices, and what it takes to know our entries again
//! and to give back every byte. It holds no secret and no copy of the config.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::choices::Choices;
use super::choices::is_default;
use crate::base::maps::IndexMap;
use crate::document::KeyPath;

/// Its paths are relative to the scope.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    pub enabled: bool,
    pub choices: Choices,
    /// In the order of the `mcp` block.
    pub servers: IndexMap<String, ServerRecord>,
    /// The configs that hold entries of ours.
    pub configs: BTreeMap<String, ConfigRecord>,
    /// The files that we wrote whole, each with the fingerprints that it may have.
    pub owned_files: BTreeMap<String, BTreeSet<String>>,
    /// The folders that were there before us, and stay even if they end up empty.
    pub kept_folders: BTreeSet<String>,
}

/// What we wrote for one server.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerRecord {
    /// Its top-level disable is ours.
    #[serde(skip_serializing_if = "is_default")]
    pub disable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub subagent: Option<String>,
    /// The fingerprint of the description that we gave that subagent. Any other is the user's.
    #[serde(skip_serializing_if = "is_default")]
    pub wording: Option<String>,
    /// The model that we gave it.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// From `--no-plugin`: the agents whose disable for it is ours.
    #[serde(skip_serializing_if = "is_default")]
    pub denied_to: Vec<String>,
}

/// What one config was like before us.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigRecord {
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Origin,
    /// The maps that were empty, with the white space in each. Any other map that our entries
    /// leave empty is one that we made.
    #[serde(skip_serializing_if = "is_default")]
    pub empty_maps: Vec<(KeyPath, String)>,
    /// The `timeout` that we gave our server's entry, in milliseconds.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    #[default]
    Existing,
    /// We made the file.
    Created,
    /// It was empty, or was Markdown without front matter.
    Bare,
}

impl Receipt {
    /// Whether a personal lock file with this receipt is worth having.
    pub fn says_something(&self) -> bool {
        !(self.configs.is_empty() && self.servers.is_empty() && is_default(&self.choices))
    }
}
