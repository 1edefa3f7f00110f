//! What the user has asked for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::maps::IndexMap;

/// How a server is reached.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Through its subagent or the proxy tool; it starts with OpenCode
    #[default]
    Subagent,
    /// Through its subagent or the proxy tool; it starts on its first call
    Lazy,
    /// Through the proxy tool alone; it starts on its first call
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

    pub fn has_subagent(self) -> bool {
        matches!(self, Self::Subagent | Self::Lazy)
    }

    pub fn starts_on_first_call(self) -> bool {
        matches!(self, Self::Lazy | Self::Proxy)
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
    pub servers: IndexMap<String, ServerChoices>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerChoices {
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Option<Mode>,
    /// Seconds without a call after which we stop the server.
    #[serde(skip_serializing_if = "is_default")]
    pub idle_timeout: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub no_resources: bool,
    /// The user deleted its subagent.
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: bool,
    /// The user's words for its subagent, taken over from the npm plugin's.
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// By a tool's full name, `true` after `pin` and `false` after `unpin`.
    #[serde(skip_serializing_if = "is_default")]
    pub pins: BTreeMap<String, bool>,
    /// The subagent that it shares with other servers.
    #[serde(skip_serializing_if = "is_default")]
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

    /// Drops the servers for which nothing is chosen.
    pub fn tidy(&mut self) {
        self.servers.retain(|_, choices| !is_default(choices));
    }
}

impl ServerChoices {
    /// These choices, and those of `weaker` where these say nothing.
    #[must_use]
    pub fn or(self, weaker: Self) -> Self {
        Self {
            // Choosing a mode with a subagent brings a deleted one back.
            deleted: self.deleted || (weaker.deleted && self.mode.is_none()),
            mode: self.mode.or(weaker.mode),
            idle_timeout: self.idle_timeout.or(weaker.idle_timeout),
            no_resources: self.no_resources || weaker.no_resources,
            description: self.description.or(weaker.description),
            pins: weaker.pins.into_iter().chain(self.pins).collect(),
            group: self.group.or(weaker.group),
        }
    }
}

/// The choices of one scope, from those of its two lock files that are enabled.
#[derive(Clone, Copy)]
pub struct ScopeChoices<'a> {
    pub is_global: bool,
    pub shared: Option<&'a Choices>,
    pub personal: Option<&'a Choices>,
}

impl ScopeChoices<'_> {
    pub fn is_enabled(&self) -> bool {
        self.shared.or(self.personal).is_some()
    }

    pub fn default_mode(&self) -> Option<Mode> {
        let mode_in = |choices: Option<&Choices>| choices?.mode;
        mode_in(self.personal).or(mode_in(self.shared))
    }

    pub fn uses_plugin(&self) -> bool {
        !self.shared.into_iter().chain(self.personal).any(|choices| choices.no_plugin)
    }

    /// A personal default beats the team's choice only for someone who has opted out of the
    /// team's install.
    fn server(&self, name: &str) -> ServerChoices {
        let mut personal = self.personal.map(|choices| choices.server(name)).unwrap_or_default();
        if let Some(opted_out) = self.personal.filter(|choices| choices.personal) {
            personal.mode = opted_out.mode_of(name);
        }
        let shared = self.shared.map(|choices| choices.server(name)).unwrap_or_default();
        let mut choices = personal.or(shared);
        choices.mode = choices.mode.or(self.shared.and_then(|team| team.mode));
        choices.mode = choices.mode.or(self.default_mode());
        choices
    }
}

/// What holds for a server, given the scopes that have an install, the innermost first.
/// Its mode is set unless no enabled install covers it.
pub fn in_force(scopes: &[ScopeChoices], server: &str, is_the_projects: bool) -> ServerChoices {
    // The global install does not reach the servers of a project that has an install of its own.
    let is_shielded = is_the_projects && scopes.iter().any(|scope| !scope.is_global);
    let mut choices = ServerChoices::default();
    let mut is_covered = false;
    for scope in scopes.iter().filter(|scope| !(scope.is_global && is_shielded)) {
        if scope.is_enabled() {
            choices = choices.or(scope.server(server));
            is_covered = true;
        }
    }
    if is_covered {
        choices.mode.get_or_insert_default();
    }
    choices
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
