//! The config and its installs as they are on disk, and the way from there to a change.

mod change;
mod lock_files;

use std::collections::HashMap;
use std::sync::Arc;

pub use change::{Launcher, change, sync, tidy};
pub use lock_files::read_installs;

use crate::cache::{self, Cache, Entry};
use crate::env::Env;
use crate::error::{Error, Result};
use crate::fs::Watch;
use crate::opencode::{self, Config, Format, Scope, Server, Sources, View};
use crate::plan::{self, Catalogs, Footprint, Footprints, Install, OwnServer};
use crate::text::near_matches;

/// What the cache holds, by server name.
pub type Entries = HashMap<String, Arc<Entry>>;

pub struct Workspace {
    pub env: Arc<Env>,
    pub sources: Sources,
    /// What OpenCode would load now.
    pub config: Config,
    /// What it would load without any of our edits.
    pub baseline: Config,
    baseline_sources: Sources,
    /// The outermost first.
    pub installs: Vec<Install>,
    pub own: OwnServer,
    pub watch: Watch,
}

impl Workspace {
    pub fn load(env: &Arc<Env>, view: View) -> Result<Self> {
        let mut watch = Watch::default();
        let sources = opencode::discover(env, view, &mut watch)?;
        let config = sources.resolve()?;
        let mut installs = read_installs(env, view, &mut watch)?;
        installs.iter_mut().for_each(|install| lock_files::follow_renames(install, &sources));
        let baseline_sources = plan::baseline(&sources, installs.iter().rev())?;
        let baseline = baseline_sources.resolve()?;
        let own = OwnServer::of(&baseline, &installs);
        Ok(Self {
            env: Arc::clone(env),
            sources,
            config,
            baseline,
            baseline_sources,
            installs,
            own,
            watch,
        })
    }

    /// A global scope is planned without the project that we happen to be in.
    pub fn for_scope(env: &Arc<Env>, scope: &Scope) -> Result<Self> {
        Self::load(env, if scope.global { View::Global } else { View::Project })
    }

    /// The user's enabled servers, as they defined them.
    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        self.own.others(&self.baseline)
    }

    /// One of the user's servers, enabled or not.
    pub fn server(&self, name: &str) -> Result<&Server> {
        self.baseline.servers.get(name).ok_or_else(|| {
            let hint = match near_matches(name, self.baseline.servers.keys().map(String::as_str), 1)
                .first()
            {
                Some(near) => format!("did you mean `{near}`?"),
                None => "`mcp-triage list` shows the servers".to_owned(),
            };
            Error::new(format!("there is no MCP server named `{name}`")).hint(hint)
        })
    }

    /// The user has it on, and our edit has it off.
    pub fn is_proxied(&self, server: &str) -> bool {
        self.baseline.starts(server) && !self.config.starts(server)
    }

    pub fn entries(&self, cache: &Cache) -> Entries {
        let entry = |server: &Server| {
            Some((server.name.clone(), cache.get(&cache::key(&server.endpoint, &self.env))?))
        };
        self.servers().filter_map(entry).collect()
    }

    pub fn footprints(&self, entries: &Entries) -> Footprints {
        Footprint::of_all(
            &self.baseline,
            &self.own,
            &catalogs(entries),
            &self.installs.iter().collect::<Vec<_>>(),
        )
    }

    pub fn install(&self, scope: &Scope) -> Option<&Install> {
        self.installs.iter().find(|install| install.scope == *scope)
    }

    pub fn is_enabled(&self, scope: &Scope) -> bool {
        self.install(scope).is_some_and(|install| install.receipt.enabled)
    }

    /// The scope that governs the working folder: the innermost install, else the project.
    pub fn governing_scope(&self) -> Scope {
        let enabled = self.installs.iter().rfind(|install| install.receipt.enabled);
        enabled
            .or(self.installs.last())
            .map_or_else(|| Scope::nearest(&self.env), |install| install.scope.clone())
    }

    pub fn file_of(&self, server: &Server) -> String {
        self.env.show(&self.sources.list[server.defined.source].path)
    }

    /// Says that no server is configured, and where we looked.
    pub fn no_servers(&self) -> Error {
        let configs = self
            .sources
            .list
            .iter()
            .filter(|source| source.format == Format::Json && source.path.is_absolute());
        let mut lines: Vec<String> = Vec::new();
        for source in configs {
            lines.push(format!(
                "\n  {}{}",
                self.env.show(&source.path),
                if source.text.is_some() { " (found)" } else { "" }
            ));
        }
        let state = if self.baseline.servers.is_empty() { "configured" } else { "enabled" };
        Error::new(format!("no MCP server is {state}. Looked in:{}", lines.concat()))
            .hint("add one with `opencode mcp add`, or run this in a project that has some")
    }
}

fn catalogs(entries: &Entries) -> Catalogs {
    entries.iter().map(|(name, entry)| (name.clone(), Arc::clone(&entry.catalog))).collect()
}
