//! The config and its installs as they are on disk, and the way from there to a change.

mod change;
mod exclude;
mod git;
mod installs;
mod npm_wait;
mod planning;
mod running;
mod team_files;
pub mod usage;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use change::{Changed, enable, may_sync, sync, withdraw};
pub use installs::{read_locks, scopes};
pub use planning::{Launcher, ScopeFiles};
pub use running::Running;

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::maps::HashMap;
use crate::base::text::near_matches;
use crate::base::watch::Watch;
use crate::install::{Baseline, Catalogs, Install, ProxyPolicy, Setup};
use crate::opencode::{
    self, Agent, Config, Dialect, Endpoint, Format, Level, Major, Scope, Server, Skip, Sources,
    View, auth, names,
};
use crate::upstream::auth::{Login, carry_over, has_older_login};
use crate::upstream::cache::{self, Cache, CachedCatalog, NotedFailure};

/// What the cache holds, by server name.
pub type CachedCatalogs = HashMap<String, Arc<CachedCatalog>>;

/// The plugin sets it for our server once it has loaded.
const PLUGIN_VARIABLE: &str = "MCP_TRIAGE_PLUGIN";

/// Whether OpenCode started this process as its MCP server, and our plugin has not loaded there.
pub fn runs_without_plugin(env: &Env) -> bool {
    env.opencode_client.get().is_some() && !env.is_plugin_helper && !env.flag(PLUGIN_VARIABLE)
}

pub struct Workspace {
    pub env: Arc<Env>,
    pub running: Running,
    /// As they are on disk.
    pub sources: Sources,
    /// The same without any of our entries.
    pub users_files: Baseline,
    /// What those amount to. With the plugin, these are the rules that every agent has.
    pub baseline: Config,
    /// The outermost first.
    pub installs: Vec<Install>,
    pub setup: Setup,
    pub watch: Watch,
}

impl Workspace {
    pub fn load(env: &Arc<Env>, view: View) -> Result<Self> {
        let mut watch = Watch::default();
        let sources = opencode::discover(env, view, &mut watch);
        let running = Running::detect(env, &sources);
        let mut installs = Vec::new();
        for scope in scopes(env, view) {
            let mut install = installs::read_install(&sources, &scope, &mut watch)?;
            install.has_plugin &= !runs_without_plugin(env);
            if install.exists() {
                installs.push(install);
            }
        }
        let users_files = Baseline::of(&sources, &installs);
        let baseline = running.major().dialect().resolve(&users_files.sources)?;
        let servers = Vec::from_iter(baseline.servers.values());
        if view == View::Project {
            carry_over(env, &servers);
        } else if servers.iter().any(|server| has_older_login(env, server)) {
            // The project may have another entry with the same URL, so its view decides.
            let _ = Self::load(env, View::Project);
        }
        let setup = Setup::of(&users_files, &baseline, &Vec::from_iter(&installs));
        let env = Arc::clone(env);
        Ok(Self { env, running, sources, users_files, baseline, installs, setup, watch })
    }

    /// A global scope is planned without the project that we happen to be in.
    pub fn for_scope(env: &Arc<Env>, scope: &Scope) -> Result<Self> {
        Self::load(env, view_of(scope))
    }

    pub fn dialect(&self) -> &'static dyn Dialect {
        self.running.major().dialect()
    }

    /// Version 1 takes its code mode from a variable, which we have too if we run in the same shell.
    pub fn uses_code_mode_of_version_1(&self) -> bool {
        const VARIABLE: &str = "OPENCODE_EXPERIMENTAL_CODE_MODE";
        let decisive =
            if self.env.var(VARIABLE).is_some() { VARIABLE } else { "OPENCODE_EXPERIMENTAL" };
        self.running.major() == Major::V1 && self.env.flag(decisive)
    }

    /// Records whether the OpenCode that has started our server has loaded the plugin.
    pub fn note_start(&self) {
        if self.setup.needs_plugin && self.env.opencode_client.get().is_some() {
            let _ = usage::Recorder::new(&self.env).note_start(!runs_without_plugin(&self.env));
        }
    }

    /// The full names of the tools that stay in sight: the user's pins, and those that their servers
    /// mark as always needed, unless the user has unpinned them.
    pub fn tools_in_sight(&self, setup: &Setup, cached: &CachedCatalogs) -> BTreeSet<String> {
        // A mark is the server's own word, so it must not be able to fill the prompt again.
        const MOST_MARKED_BYTES: usize = 4000;
        let mut tools = setup.pins.clone();
        let mut bytes_left = MOST_MARKED_BYTES;
        for (server, state) in &setup.servers {
            let Some(entry) = cached.get(server) else { continue };
            for tool in entry.catalog.tools.iter().filter(|tool| tool.is_always_visible()) {
                let name = names::tool_name(server, &tool.name);
                let size = tool.description().len() + tool.input_schema().len();
                if size <= bytes_left && !state.choices.pins.contains_key(&name) {
                    bytes_left -= size;
                    tools.insert(name);
                }
            }
        }
        tools
    }

    /// What the proxy may run. Where the version is unknown, both must allow it.
    pub fn proxy_policy(&self, still_has_it: impl Fn(&Agent) -> bool) -> ProxyPolicy {
        let of = |baseline: &Config| {
            ProxyPolicy::new(baseline, &self.setup.router.proxy_tool(), &still_has_it)
        };
        let other = self.running.known().is_none().then(|| self.running.major().other().dialect());
        let other = other.and_then(|dialect| dialect.resolve(&self.users_files.sources).ok());
        other.iter().map(of).fold(of(&self.baseline), ProxyPolicy::and)
    }

    /// Why a server could not be listed when that was last tried.
    pub fn failure_of(&self, server: &Server, cache: &Cache) -> Option<NotedFailure> {
        cache.failure_of(server, &self.env)
    }

    /// Whether a server has a sign-in, and we have no grant of our own for it.
    pub fn needs_opencodes_login(&self, server: &Server, cache: &Cache) -> bool {
        let Endpoint::Remote { url, oauth: None | Some(true), .. } = &server.endpoint else {
            return false;
        };
        let is_listed = cache.has(&cache::key(server, &self.env));
        !Login::of_entry(&self.env, &server.name, url).is_signed_in()
            && (auth::may_be_signed_in(&self.env, self.running.major(), server, is_listed)
                || self.failure_of(server, cache).is_some_and(|failure| failure.needs_login))
    }

    /// A sentence on each thing that OpenCode passes over.
    pub fn skipped(&self) -> impl Iterator<Item = String> {
        let misplaced = opencode::ignored::servers(
            &self.users_files.sources,
            &self.baseline,
            self.running.major(),
        );
        self.baseline.skipped.clone().into_iter().chain(misplaced).map(
            |Skip { source, line, cause, .. }| {
                format!("{}:{line}: {cause}.", self.env.show(&self.sources.list[source].path))
            },
        )
    }

    /// The user's enabled servers, as they defined them.
    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        self.setup.router.others(&self.baseline).filter(|server| server.enabled)
    }

    /// One of the user's servers, enabled or not.
    pub fn server(&self, name: &str) -> Result<&Server> {
        self.baseline.servers.get(name).ok_or_else(|| {
            let near = near_matches(name, self.baseline.servers.keys().map(String::as_str), 1);
            let guess = near.first().map(|near| format!("did you mean `{near}`?"));
            let skipped = || self.skipped().find(|skip| skip.contains(&format!("`{name}`")));
            let hint = guess
                .or_else(skipped)
                .unwrap_or_else(|| "`mcp-triage list` shows the servers".to_owned());
            Error::new(format!("there is no MCP server named `{name}`")).hint(hint)
        })
    }

    pub fn cached_catalogs(&self, cache: &Cache) -> CachedCatalogs {
        let entry = |server: &Server| {
            Some((server.name.clone(), cache.get(&cache::key(server, &self.env))?))
        };
        self.servers().filter_map(entry).collect()
    }

    pub fn install(&self, scope: &Scope) -> Option<&Install> {
        self.installs.iter().find(|install| install.scope == *scope)
    }

    pub fn is_enabled(&self, scope: &Scope) -> bool {
        self.install(scope).is_some_and(|install| install.locks.are_enabled())
    }

    /// The scope that governs the working folder: the innermost install, else the project.
    pub fn governing_scope(&self) -> Scope {
        let enabled = self.installs.iter().rfind(|install| install.locks.are_enabled());
        enabled
            .or(self.installs.last())
            .map_or_else(|| Scope::nearest(&self.env), |install| install.scope.clone())
    }

    pub fn file_of(&self, server: &Server) -> String {
        self.env.show(&self.sources.list[server.defined.source].path)
    }

    /// Says that no server is configured, and where we looked.
    pub fn no_servers(&self) -> Error {
        let usual = [Scope::global(&self.env), Scope::nearest(&self.env)]
            .map(|scope| scope.root.join("opencode.json"));
        let configs = self.sources.list.iter().filter(|source| {
            (source.exists() || usual.contains(&source.path))
                && source.format == Format::Json
                && source.level != Level::Environment
                && source.is_read_by(self.running.major())
        });
        let mut lines: Vec<String> = Vec::new();
        for source in configs {
            lines.push(format!(
                "\n  {}{}",
                self.env.show(&source.path),
                if source.exists() { " (found)" } else { "" }
            ));
        }
        lines.extend(self.skipped().map(|skip| format!("\n{skip}")));
        let state = if self.baseline.servers.is_empty() { "configured" } else { "enabled" };
        Error::new(format!("no MCP server is {state}. Looked in:{}", lines.concat()))
            .hint("add one with `opencode mcp add`, or run this in a project that has some")
    }
}

fn view_of(scope: &Scope) -> View {
    if scope.global { View::Global } else { View::Project }
}

fn catalogs(cached: &CachedCatalogs) -> Catalogs {
    cached.iter().map(|(name, entry)| (name.clone(), Arc::clone(&entry.catalog))).collect()
}
