//! What the user has asked for, and what was learned once and must not change by itself.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// How a server is reached.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// In its own subagent; OpenCode starts it at launch
    #[default]
    Subagent,
    /// In its own subagent; it starts on its first call
    Lazy,
    /// Behind the one proxy tool; it starts on its first call
    Proxy,
    /// In the main prompt, as without triage
    Direct,
}

impl Mode {
    pub fn word(self) -> &'static str {
        match self {
            Self::Subagent => "subagent",
            Self::Lazy => "lazy",
            Self::Proxy => "proxy",
            Self::Direct => "direct",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choices {
    /// The mode of each server that has none of its own.
    pub mode: Option<Mode>,
    /// Everything goes in personal files, and the team's are left alone.
    pub personal: bool,
    /// `enable --no-plugin`.
    pub no_plugin: bool,
    /// The subagents' model, as `provider/model`.
    pub model: Option<String>,
    pub servers: BTreeMap<String, ServerChoices>,
    /// By subagent, the settings that the user took out of it, such as `tools.bash`.
    pub omitted: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServerChoices {
    pub mode: Option<Mode>,
    /// Seconds without a call after which we stop the server.
    pub idle_timeout: Option<u64>,
    pub no_resources: bool,
    /// The user deleted its subagent.
    pub deleted: bool,
    /// The user's words for its subagent, taken over from the npm plugin's.
    pub description: Option<String>,
    /// Its tools' full names, where rules need them. They outlast the cache.
    pub tools: Vec<String>,
    /// Someone had signed in to it with OAuth when proxy mode was chosen.
    pub signs_in: bool,
    /// By a tool's full name, `true` after `pin` and `false` after `unpin`.
    pub pins: BTreeMap<String, bool>,
    /// The subagent that it shares with other servers.
    pub group: Option<String>,
}

impl Choices {
    pub fn server(&self, name: &str) -> ServerChoices {
        self.servers.get(name).cloned().unwrap_or_default()
    }

    pub fn server_mut(&mut self, name: &str) -> &mut ServerChoices {
        self.servers.entry(name.to_owned()).or_default()
    }

    pub fn mode_of(&self, server: &str) -> Option<Mode> {
        self.servers.get(server).and_then(|choices| choices.mode).or(self.mode)
    }

    /// Drops the entries that say nothing.
    pub fn tidy(&mut self) {
        self.servers.retain(|_, choices| *choices != ServerChoices::default());
        self.omitted.retain(|_, settings| !settings.is_empty());
    }
}
