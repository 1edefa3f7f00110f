//! What a running `serve` knows: the config as it is now, and as it was when OpenCode read it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use super::proxy_stock::ProxyStock;
use crate::cache::Cache;
use crate::env::Env;
use crate::error::Result;
use crate::fs::Watch;
use crate::opencode::{Action, View};
use crate::overview::Directory;
use crate::upstream::{Gateway, LazyServer, Target, opencode_hello};
use crate::workspace::{self, Entries, Workspace};

/// How long we wait, on the way out, for the first sync. Cutting it short loses nothing.
pub const SYNC_PATIENCE: Duration = Duration::from_secs(2);

pub struct Live {
    pub gateway: Arc<Gateway>,
    pub prefixed: bool,
    /// Some servers take their folders from the roots, so we offer them only if our client would.
    pub client_has_roots: OnceLock<bool>,
    /// Why the sync at start failed, if it did.
    pub sync_problem: OnceLock<String>,
    launch: OnceLock<Launch>,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    pool: Mutex<HashMap<String, Arc<LazyServer>>>,
}

/// OpenCode reads its config only at start, so this is what it still goes by.
#[derive(Default)]
pub struct Launch {
    pub agents: HashSet<String>,
    /// OpenCode has these switched off, so we serve them even if their mode has changed since.
    pub proxied: HashSet<String>,
    /// The agents that have the proxy tool.
    pub callers: HashSet<String>,
}

pub struct Snapshot {
    pub workspace: Workspace,
    pub entries: Entries,
    cache_revision: u64,
    directory: OnceLock<Directory>,
    stock: OnceLock<ProxyStock>,
}

impl Snapshot {
    pub fn directory(&self) -> &Directory {
        self.directory.get_or_init(|| Directory::of(&self.workspace, &self.entries))
    }

    pub fn stock(&self, live: &Live) -> &ProxyStock {
        self.stock.get_or_init(|| {
            let stock = ProxyStock::of(&self.workspace, &self.entries, live.launch());
            // A server that has left the config stops as soon as its last call ends.
            live.pool().retain(|name, _| stock.targets.iter().any(|target| target.name == *name));
            stock
        })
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

    pub fn sync_at_start(&self) {
        self.launch();
        if let Err(error) = workspace::sync(&self.gateway.env, &self.gateway.cache) {
            self.sync_problem.get_or_init(|| error.with_hint());
        }
    }

    pub fn launch(&self) -> &Launch {
        self.launch.get_or_init(|| {
            let Ok(snapshot) = self.snapshot() else { return Launch::default() };
            let workspace = &snapshot.workspace;
            let proxy_tool = workspace.own.proxy_tool();
            let callers = workspace
                .config
                .tool_users()
                .filter(|agent| agent.rules.call(&proxy_tool) != Action::Deny);
            Launch {
                agents: workspace.config.agents.keys().cloned().collect(),
                proxied: workspace
                    .servers()
                    .map(|server| server.name.clone())
                    .filter(|name| workspace.is_proxied(name))
                    .collect(),
                callers: callers.map(|agent| agent.key.clone()).collect(),
            }
        })
    }

    /// Answered from the lock files alone, to keep `tools/list` quick.
    pub fn has_proxy(&self) -> bool {
        let installs =
            workspace::read_installs(&self.gateway.env, View::Project, &mut Watch::default())
                .unwrap_or_default();
        installs
            .iter()
            .flat_map(|install| install.receipt.servers.values())
            .any(|record| record.proxied)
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
            directory: OnceLock::new(),
            stock: OnceLock::new(),
        };
        Ok(Arc::clone(slot.insert(Arc::new(snapshot))))
    }

    fn pool(&self) -> MutexGuard<'_, HashMap<String, Arc<LazyServer>>> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The pool's server for `target`. One whose definition has changed is replaced.
    pub fn server(&self, target: &Target) -> Arc<LazyServer> {
        let mut pool = self.pool();
        if let Some(server) = pool.get(&target.name).filter(|server| server.target.is_like(target))
        {
            return Arc::clone(server);
        }
        let server = LazyServer::new(Arc::clone(&self.gateway), target.clone(), None);
        server.greet_with(opencode_hello(self.client_has_roots.get() == Some(&true)));
        pool.insert(target.name.clone(), Arc::clone(&server));
        server
    }

    /// The proxy tool's name as the model sees it.
    pub fn proxy_tool(&self, workspace: &Workspace) -> String {
        if self.prefixed { workspace.own.proxy_tool() } else { crate::own_tools::PROXY.to_owned() }
    }
}
