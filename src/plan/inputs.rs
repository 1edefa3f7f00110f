//! All that a plan depends on.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Install, Part, Sharing};
use crate::base::maps::{HashMap, HashSet};
use crate::install::Mode;
use crate::mcp::catalog::Catalog;
use crate::opencode::instructions::Instruction;
use crate::opencode::{Config, Major, Source, Sources};

/// The catalogs at hand, by server name.
pub type Catalogs = HashMap<String, Arc<Catalog>>;

/// One scope's files. They are enough to undo its install.
pub struct Files<'a> {
    /// As they are on disk.
    pub sources: &'a Sources,
    /// It has no lock files if the scope was never enabled.
    pub install: &'a Install,
    pub sharing: Sharing,
    /// What the files that we write whole hold now.
    pub owned_texts: HashMap<PathBuf, String>,
    /// The folders that we would create, that exist, and that hold nothing of the user's.
    pub bare_folders: BTreeSet<String>,
}

impl Files<'_> {
    /// A source's path as the lock file spells it.
    pub(super) fn name_of(&self, source: &Source) -> String {
        self.install.scope.relative(&source.path).unwrap_or_default()
    }
}

pub struct Inputs<'a> {
    pub files: Files<'a>,
    /// The version of OpenCode that runs here.
    pub major: Major,
    /// That release lets a plugin define the proxy tool.
    pub has_plugin_proxy: bool,
    /// What the sources amount to on it.
    pub config: &'a Config,
    /// The sources with every install undone.
    pub baseline: &'a Sources,
    /// The other installs that apply here, the outermost first.
    pub others: Vec<&'a Install>,
    pub catalogs: &'a Catalogs,
    pub instructions: Vec<Instruction>,
    /// The servers that need a sign-in which only OpenCode has.
    pub signed_in: HashSet<String>,
    /// The program that starts us on this machine.
    pub launcher: String,
}

impl Inputs<'_> {
    /// The version to plan a part for. The team's files must not depend on who runs which.
    pub(super) fn major_for(&self, part: Part) -> Major {
        let Files { sharing, sources, .. } = &self.files;
        let is_native = |source: &Source| sharing.sees(part, source) && source.needs_version_2();
        match part {
            Part::Shared if sharing.has_team() && sources.list.iter().any(is_native) => Major::V2,
            Part::Shared if sharing.has_team() => Major::V1,
            Part::Shared | Part::Personal => self.major,
        }
    }
}

/// What the user asks of `enable`. The default is a plain sync.
#[derive(Clone, Default)]
pub struct Request {
    pub pins: Vec<PinRequest>,
    /// Servers, each with the group that it joins. `None` takes it out of its group.
    pub groups: Vec<(String, Option<String>)>,
    /// `--model`, where `Some(None)` goes back to the caller's model.
    pub model: Option<Option<String>>,
    /// The mode for every server.
    pub mode: Option<Mode>,
    pub server: Option<ServerRequest>,
    /// `--personal` or `--shared`.
    pub personal: Option<bool>,
    /// `--plugin` or `--no-plugin`.
    pub plugin: Option<bool>,
    /// Write descriptions and exact names anew from the catalogs.
    pub refresh: bool,
    /// Nobody ran a command, so no tracked file may change.
    pub is_automatic: bool,
}

#[derive(Clone)]
pub struct PinRequest {
    pub server: String,
    /// As OpenCode shows it.
    pub tool: String,
    pub on: bool,
}

#[derive(Clone)]
pub struct ServerRequest {
    pub name: String,
    pub mode: Mode,
    pub idle_timeout: Option<u64>,
    pub resources: Option<bool>,
}

impl Request {
    pub fn automatic() -> Self {
        Self { is_automatic: true, ..Self::default() }
    }

    pub(super) fn sets_mode_of(&self, server: &str) -> bool {
        self.mode.is_some() || self.server.as_ref().is_some_and(|request| request.name == server)
    }
}
