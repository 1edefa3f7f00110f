//! What a running `serve` knows: the config as it is now, and as it was when OpenCode read it.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use rmcp::model::InitializeRequestParams;

use super::proxy::{Caller, ProxyTools};
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::fs::Watch;
use crate::base::maps::{HashMap, HashSet};
use crate::install::Receipt;
use crate::opencode::{Action, Purpose, View};
use crate::plan::Request;
use crate::report::{OfferedTools, Routes};
use crate::upstream::cache::Cache;
use crate::upstream::{Gateway, LazyServer, ServerSpec, opencode_hello};
use crate::workspace::{self, Entries, Launcher, Workspace};

/// How long we wait, on the way out, for the first sync. Cutting it short loses nothing.
pub const SYNC_PATIENCE: Duration = Duration::from_secs(2);

/// Each set of rights has an index of its own.
const MOST_CALLERS: usize = 4;

pub struct Live {
    pub gateway: Arc<Gateway>,
    pub prefixed: bool,
    /// Some servers take their folders from the roots, so we offer them only if our client would.
    client_has_roots: OnceLock<bool>,
    /// Why the sync at start failed, if it did.
    pub sync_problem: OnceLock<String>,
    launch: OnceLock<Launch>,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    pool: Mutex<HashMap<String, Arc<LazyServer>>>,
}

/// Version 1 reads its config only at start, so this is what it still goes by.
#[derive(Default)]
pub struct Launch {
    /// This OpenCode follows its files, so nothing of the launch still counts.
    pub is_current: bool,
    agents: HashSet<String>,
    /// OpenCode has these switched off, so we serve them even if their mode has changed since.
    pub proxied: HashSet<String>,
    /// The agents that have the proxy tool.
    pub callers: HashSet<String>,
}

impl Launch {
    pub fn has_agent(&self, name: &str) -> bool {
        self.is_current || self.agents.contains(name)
    }
}

pub struct Snapshot {
    pub workspace: Workspace,
    pub entries: Entries,
    cache_revision: u64,
    routes: OnceLock<Routes>,
    offered: OnceLock<OfferedTools>,
    proxied: Mutex<Vec<(Caller, Arc<ProxyTools>)>>,
    awaits_enable: OnceLock<bool>,
}

impl Snapshot {
    pub fn routes(&self) -> &Routes {
        self.routes.get_or_init(|| Routes::of(&self.workspace, &self.entries))
    }

    pub fn offered_tools(&self) -> &OfferedTools {
        self.offered.get_or_init(|| self.routes().offered_tools(&self.workspace, &self.entries))
    }

    /// Whether the project's tracked files are out of date, which no sync may mend.
    pub fn awaits_enable(&self) -> bool {
        *self.awaits_enable.get_or_init(|| {
            let (workspace, request) = (&self.workspace, Request::automatic());
            let (scope, launcher) =
                (workspace.governing_scope(), workspace.launcher(Launcher::Keep));
            !scope.global
                && workspace.is_enabled(&scope)
                && workspace
                    .plan(&scope, &request, &self.entries, &launcher)
                    .is_ok_and(|plan| plan.awaits_enable)
        })
    }

    pub fn proxy_tools(&self, live: &Live, caller: &Caller) -> Arc<ProxyTools> {
        let caller = caller.narrowed_to(&self.workspace);
        let mut known = self.proxied.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, tools)) = known.iter().find(|(own, _)| *own == caller) {
            return Arc::clone(tools);
        }
        let tools =
            Arc::new(ProxyTools::of(&self.workspace, &self.entries, live.launch(), &caller));
        // A server that has left the config stops as soon as its last call ends.
        live.pool().retain(|name, _| tools.specs.iter().any(|spec| spec.name == *name));
        known.truncate(MOST_CALLERS - 1);
        known.insert(0, (caller, Arc::clone(&tools)));
        tools
    }
}

impl Live {
    pub fn new(env: Arc<Env>, prefixed: bool) -> Arc<Self> {
        let cache = Arc::new(Cache::new(&env));
        Arc::new(Self {
            gateway: Gateway::new(env, cache),
            prefixed,
            client_has_roots: OnceLock::new(),
            sync_problem: OnceLock::new(),
            launch: OnceLock::new(),
            snapshot: Mutex::default(),
            pool: Mutex::default(),
        })
    }

    pub fn meet(&self, hello: &InitializeRequestParams) {
        self.client_has_roots.get_or_init(|| hello.capabilities.roots.is_some());
        if hello.client_info.name == "opencode" {
            self.gateway.env.opencode_client.get_or_init(|| hello.client_info.version.clone());
        }
    }

    pub fn sync_at_start(&self) {
        self.launch();
        if let Err(error) = workspace::sync(&self.gateway.env, &self.gateway.cache) {
            tracing::debug!(error = ?error.message, "the sync at start failed");
            self.sync_problem.get_or_init(|| error.with_hint());
        }
    }

    pub fn launch(&self) -> &Launch {
        self.launch.get_or_init(|| {
            let Ok(snapshot) = self.snapshot() else { return Launch::default() };
            let workspace = &snapshot.workspace;
            if workspace.dialect().reloads_config() && !workspace.env.is_plugin_helper {
                return Launch { is_current: true, ..Launch::default() };
            }
            let proxy_tool = workspace.router.proxy_tool();
            let callers = workspace
                .config
                .tool_users()
                .filter(|agent| agent.rules.call(&proxy_tool) != Action::Deny);
            Launch {
                is_current: false,
                agents: workspace.config.agents.keys().cloned().collect(),
                proxied: workspace
                    .servers()
                    .map(|server| server.name.clone())
                    .filter(|name| workspace.is_proxied(name))
                    .filter(|name| workspace.env.is_plugin_helper || !workspace.config.starts(name))
                    .collect(),
                callers: callers.map(|agent| agent.key.clone()).collect(),
            }
        })
    }

    /// Answered from the lock files alone, to keep `tools/list` quick.
    pub fn has_proxy(&self) -> bool {
        let scopes = workspace::scopes(&self.gateway.env, View::Project);
        let mut locks = scopes
            .iter()
            .filter_map(|scope| workspace::read_locks(scope, &mut Watch::default()).ok());
        // In OpenCode, the plugin's tool stands in for ours, or else those servers are direct.
        let is_other_client = self.gateway.env.opencode_client.get().is_none();
        let needs_it = |receipt: &Receipt| {
            receipt.has(Purpose::SwitchOff) || (is_other_client && receipt.has(Purpose::Proxy))
        };
        locks.any(|locks| locks.receipts().any(needs_it))
            || self.launch.get().is_some_and(|launch| !launch.proxied.is_empty())
    }

    /// The config as it is at this moment. It is read again only if a file has changed.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let Gateway { env, cache, .. } = &*self.gateway;
        let mut slot = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|snapshot| {
            snapshot.cache_revision != cache.revision() || snapshot.workspace.watch.changed()
        });
        if let Some(snapshot) = &*slot {
            return Ok(Arc::clone(snapshot));
        }
        let mut workspace = Workspace::load(env, View::Project)?;
        workspace.watch.note(&cache.catalog_folder());
        let (cache_revision, entries) = (cache.revision(), workspace.entries(cache));
        let snapshot = Snapshot {
            workspace,
            entries,
            cache_revision,
            routes: OnceLock::new(),
            offered: OnceLock::new(),
            proxied: Mutex::default(),
            awaits_enable: OnceLock::new(),
        };
        Ok(Arc::clone(slot.insert(Arc::new(snapshot))))
    }

    fn pool(&self) -> MutexGuard<'_, HashMap<String, Arc<LazyServer>>> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The pool's server for `spec`. One whose definition has changed is replaced.
    pub fn server(&self, spec: &ServerSpec) -> Arc<LazyServer> {
        let mut pool = self.pool();
        if let Some(server) = pool.get(&spec.name).filter(|server| server.spec.is_like(spec)) {
            return Arc::clone(server);
        }
        let server = LazyServer::new(Arc::clone(&self.gateway), spec.clone(), None);
        server.greet_with(opencode_hello(self.client_has_roots.get() == Some(&true)));
        pool.insert(spec.name.clone(), Arc::clone(&server));
        server
    }
}
