//! What is known while the entries of one part of an install are decided, and what comes of that.

use super::choices::{self, Choices, Mode, ScopeChoices, ServerChoices};
use super::entries::Entries;
use super::find::Found;
use super::inputs::Inputs;
use super::plan::Obstacle;
use super::receipt::ServerRecord;
use super::request::Request;
use super::teams::Part;
use crate::base::error::{Error, Result};
use crate::base::maps::{HashMap, HashSet, IndexMap};
use crate::opencode::{Config, Level, Server, names};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// All that the entries of one part depend on.
pub struct Decider<'a> {
    pub inputs: &'a Inputs<'a>,
    pub request: &'a Request,
    pub part: Part,
    /// The user's config, as far as this part may see it.
    pub config: &'a Config,
    /// This part's own choices.
    pub choices: &'a Choices,
    /// All that bear on it, the innermost scope first.
    pub scopes: Vec<ScopeChoices<'a>>,
    /// The subagents' model.
    pub model: Option<&'a String>,
    /// What this part has written so far.
    pub found: Vec<&'a Found>,
    pub covered: &'a Covered,
}

impl Decider<'_> {
    pub fn in_force(&self, server: &Server) -> ServerChoices {
        let level = self.inputs.files.sources.list[server.defined.source].level;
        choices::in_force(&self.scopes, &server.name, level == Level::Project)
    }

    /// Whether `SERVER_*` matches this server's tools and nothing else.
    pub fn can_single_out(&self, server: &Server, prefixes: &Prefixes) -> bool {
        !prefixes.reaches_another(&server.name)
            && !self.config.has_other_tool_with(&names::prefix(&server.name).to_lowercase())
    }

    pub fn is_for_team(&self) -> bool {
        self.part == Part::Shared && self.inputs.files.sharing.has_team()
    }

    /// The config that takes new entries: the one that has ours already, or else the strongest.
    pub fn target(&self) -> Result<usize> {
        let configs = self.inputs.files.sharing.configs(self.part);
        let in_use = self.found.iter().rev().filter(|found| !found.ours.values.is_empty());
        let in_use = in_use.map(|found| found.source).find(|source| configs.contains(source));
        in_use.or(configs.first().copied()).ok_or_else(|| {
            Error::new(
                "no config here can take these entries: each is tracked by git, or is a link",
            )
            .hint("stop tracking .opencode/opencode.jsonc, or use --global")
        })
    }
}

/// What other installs and the team's part supply, and this part need not repeat. Servers are
/// spelled as in tool names.
#[derive(Clone, Default)]
pub struct Covered {
    pub disables: HashSet<String>,
    pub subagents: HashMap<String, Inherited>,
    /// The names of edited subagents that are kept, switched off.
    pub kept_names: HashSet<String>,
    /// The name of our server's entry, and the program that it names.
    pub router: Option<(String, String)>,
}

#[derive(Clone)]
pub struct Inherited {
    pub name: String,
    pub is_closed: bool,
    pub description: Option<String>,
    pub model: Option<String>,
    /// If it is open, the servers that its deny list takes into account.
    pub knows: Rc<HashSet<String>>,
}

#[derive(Default)]
pub struct Decision {
    /// By the position of the config that is to hold them.
    pub entries: BTreeMap<usize, Entries>,
    pub servers: IndexMap<String, ServerRecord>,
    pub router: Option<(String, String)>,
    pub obstacles: Vec<Obstacle>,
    pub notes: Vec<String>,
}

/// What the servers need, before it is spelled out.
#[derive(Default)]
pub struct Needs<'a> {
    pub disables: Vec<&'a Server>,
    /// By the subagent's name.
    pub subagents: IndexMap<String, Vec<&'a Server>>,
    /// Without the plugin: the servers that go behind `wrap`, each with its idle timeout.
    pub wrappers: Vec<(&'a Server, Option<u64>)>,
    pub obstacles: Vec<Obstacle>,
}

impl Needs<'_> {
    pub fn refuse(&mut self, server: &Server, mode: Mode, why: impl Into<String>) {
        let server = server.name.clone();
        let why = why.into();
        self.obstacles.push(Obstacle { server, mode, why, stays: mode == Mode::Subagent });
    }
}

/// The prefixes of all servers' tools, in lower case since OpenCode ignores case on Windows.
pub struct Prefixes(BTreeSet<(String, usize)>);

impl Prefixes {
    pub fn of(config: &Config) -> Self {
        Self(
            config.servers.keys().map(|name| names::prefix(name).to_lowercase()).zip(0..).collect(),
        )
    }

    /// Whether a rule for all of `server` would hit another's tools too, as `gh_*` hits `gh_ci`.
    pub fn reaches_another(&self, server: &str) -> bool {
        let prefix = names::prefix(server).to_lowercase();
        let mut from_here = self.0.range((prefix.clone(), 0)..);
        from_here.nth(1).is_some_and(|(next, _)| next.starts_with(&prefix))
    }

    /// Whether a rule for all of another server would hit the tools of `server`.
    pub fn is_reached(&self, server: &str) -> bool {
        let prefix = names::prefix(server).to_lowercase();
        self.0.iter().filter(|(other, _)| prefix.starts_with(other)).count() > 1
    }
}
