//! What one part's plan is made from, worked out once for all its attempts.

use std::collections::BTreeMap;

use super::other_version::OtherVersion;
use super::trial::AsWritten;
use super::user_edits::UserEdits;
use super::{Footprints, Inputs, Part, Router};
use crate::base::maps::IndexMap;
use crate::install::{Choices, ServerChoices};
use crate::mcp::catalog::Catalog;
use crate::opencode::{
    Agent, Config, Dialect, OwnSubcommand, PROGRAM, Server, Site, Sources, names,
};
use crate::route::{Clues, Profile, describe, is_placeholder_description};

pub struct Context<'a> {
    pub inputs: &'a Inputs<'a>,
    pub part: Part,
    pub dialect: &'static dyn Dialect,
    pub other_version: Option<OtherVersion>,
    /// The config with every install undone: the rights to keep.
    pub baseline: &'a Config,
    /// The sources with only this part undone, on which its edits land.
    pub base_sources: &'a Sources,
    pub base: &'a Config,
    /// The config as it is before this plan.
    pub current: &'a Config,
    pub as_written: Option<&'a AsWritten<'a>>,
    pub editable: Vec<usize>,
    pub configs: Vec<usize>,
    /// The plugin runs proxy mode, on live rights. Otherwise servers are switched off for `serve` to run.
    pub plugin_proxies: bool,
    pub has_plugin: bool,
    /// The model of a new subagent.
    pub model: Option<String>,
    pub choices: &'a Choices,
    /// For each enabled server, this part's choices, else those that it inherits.
    pub settings: IndexMap<String, ServerChoices>,
    pub edits: &'a UserEdits,
    pub router: Router,
    pub footprints: Footprints,
    /// The subagents of the other installs and parts, each with its server as tool names spell it.
    /// We use them in place of our own, so that the model sees each once.
    pub inherited_subagents: IndexMap<String, String>,
    /// The descriptions that a sync leaves as they are.
    pub kept_descriptions: BTreeMap<String, String>,
}

pub fn profile_of(server: &Server, catalog: Option<&Catalog>) -> Option<&'static Profile> {
    let (host, product) = (server.endpoint.host(), catalog.and_then(Catalog::product_name));
    let command = server.endpoint.command();
    Profile::recognise(&Clues {
        name: &server.name,
        command,
        host: host.as_deref(),
        server_info: product.as_deref(),
    })
}

impl Context<'_> {
    pub fn site(&self) -> Site<'_> {
        Site {
            sources: self.base_sources,
            config: self.base,
            baseline: self.baseline,
            editable: &self.editable,
            configs: &self.configs,
        }
    }

    /// Whether these edits are for teammates too.
    pub fn is_for_team(&self) -> bool {
        self.part == Part::Shared && self.inputs.files.sharing.has_team()
    }

    /// Whether they go in files that git tracks, where nothing may depend on this machine.
    pub fn is_tracked(&self) -> bool {
        self.is_for_team() && self.inputs.files.sharing.is_committed
    }

    /// The program that our own entry names. Personal edits can put a path in its place.
    pub fn launcher(&self) -> &str {
        if self.is_for_team() { PROGRAM } else { &self.inputs.launcher }
    }

    /// The program that stands in for a lazy server.
    pub fn wrapper(&self) -> &str {
        if self.is_tracked() { PROGRAM } else { &self.inputs.launcher }
    }

    /// An agent with what the other installs have added to it.
    pub fn layered<'b>(&'b self, agent: &'b Agent) -> &'b Agent {
        self.base.agents.get(&agent.key).unwrap_or(agent)
    }

    /// Whether an agent may call a subagent on either version, with what other installs have added.
    pub fn lets_call(&self, agent: &Agent, subagent: &str) -> bool {
        self.layered(agent).may_delegate_to(subagent)
            || self
                .other_version
                .as_ref()
                .is_some_and(|other| other.lets_call(&agent.key, subagent))
    }

    /// Whether the user or another install has put a server behind `wrap`.
    pub fn is_wrapped(&self, server: &Server) -> bool {
        server.own_subcommand == Some(OwnSubcommand::Wrap)
            || self.base.servers[&server.name].endpoint != server.endpoint
    }

    pub fn why_not_editable(&self, source: usize) -> &'static str {
        if self.inputs.files.install.scope.owns(&self.base_sources.list[source].path) {
            "its entry is in a file that these edits must leave alone"
        } else {
            "it is defined outside this scope; try --global"
        }
    }

    /// The innermost of the other installs' subagents for a server.
    pub fn inherited_subagent_of(&self, server: &str) -> Option<&String> {
        let stem = names::stem(server);

        self.inherited_subagents
            .iter()
            .rfind(|(name, own)| **own == stem || self.base.is_marked_for(name, &stem))
            .map(|(name, _)| name)
    }

    /// The server's group, unless joining it would lose something.
    pub fn group_of(&self, server: &str) -> Option<&String> {
        let (group, stem) = (self.settings[server].group.as_ref()?, names::stem(server));
        let mut edited = self.edits.edited.iter().chain(&self.edits.edited_elsewhere);
        // The plugin lets a subagent use only the servers that it was made for.
        let is_made_without_it =
            self.inherited_subagents.contains_key(group) && !self.base.is_marked_for(group, &stem);
        let has_users_changes =
            edited.any(|(name, _)| name != group && self.current.is_marked_for(name, &stem));
        (!self.baseline.agent_names.contains(group) && !is_made_without_it && !has_users_changes)
            .then_some(group)
    }

    pub fn group_description(&self, servers: &[&String]) -> String {
        let stems: Vec<String> = servers.iter().map(|server| names::stem(server)).collect();
        let part = |server: &&String| match self.description(server) {
            own if own.contains(": ") => own,
            own => format!("{server}: {own}"),
        };
        let fresh = || servers.iter().map(part).collect::<Vec<_>>().join("; ");
        self.kept_descriptions.get(&stems.join("+")).cloned().unwrap_or_else(fresh)
    }

    pub fn description(&self, server: &str) -> String {
        let kept = self.kept_descriptions.get(&names::stem(server));
        let Some(server) = self.baseline.servers.get(server) else {
            return kept.cloned().unwrap_or_default();
        };
        let reworded = self.settings.get(&server.name).and_then(|own| own.description.clone());
        let own = server.description.as_deref().filter(|text| !text.trim().is_empty());
        // Who is signed in decides whether a server can be listed, and must not show in git.
        let is_final = |text: &&String| self.is_tracked() || !is_placeholder_description(text);
        reworded.or(kept.filter(is_final).filter(|_| own.is_none()).cloned()).unwrap_or_else(|| {
            let catalog = self.inputs.catalogs.get(&server.name).map(AsRef::as_ref);
            describe(&server.name, own, profile_of(server, catalog), catalog)
        })
    }
}
