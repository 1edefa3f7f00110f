//! What a running `serve` knows: the config as it is now, and as it was when OpenCode read it.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::connection::{CANCELLED, Client};
use super::proxy::ProxyTools;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::maps::{HashMap, HashSet};
use crate::base::text::listed;
use crate::base::watch::{Watch, Watcher};
use crate::install::{Lock, Request, ServerSetup};
use crate::mcp::catalog::Verbatim;
use crate::offer::Conversation;
use crate::opencode::{Action, View};
use crate::report::{OfferedTools, Routes};
use crate::upstream::cache::Cache;
use crate::upstream::{Gateway, LazyServer, Message, NEWEST_PROTOCOL, ServerSpec, opencode_hello};
use crate::workspace::{self, Entries, Launcher, Workspace};

/// MCP does not say when a conversation ends, so a pause this long is taken for that.
const PAUSE_BETWEEN_CONVERSATIONS: Duration = Duration::from_secs(600);

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Hello {
    protocol_version: Option<String>,
    capabilities: Map<String, Value>,
    client_info: Value,
}

pub struct Live {
    pub gateway: Arc<Gateway>,
    pub prefixed: bool,
    pub client: Client,
    /// What we tell servers: our client's name, and what it can be asked.
    hello: OnceLock<Verbatim>,
    /// Why the sync at start failed, if it did.
    pub sync_problem: OnceLock<String>,
    launch: OnceLock<Launch>,
    snapshot: Mutex<(Option<Arc<Snapshot>>, Watcher)>,
    pool: Mutex<HashMap<String, Arc<LazyServer>>>,
    /// With the time at which it was last used.
    conversation: Mutex<Option<(Instant, Conversation)>>,
}

/// Version 1 reads its config only at start, so this is what it still goes by.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Launch {
    /// This OpenCode follows its files, so nothing of the launch still counts.
    pub is_current: bool,
    /// Those of ours that it has loaded.
    subagents: HashSet<String>,
    /// OpenCode has these out of reach, so we serve them even if their mode has changed since.
    pub proxied: HashSet<String>,
    /// The agents that have the proxy tool.
    pub callers: HashSet<String>,
}

impl Launch {
    pub fn has_subagent(&self, name: &str) -> bool {
        self.is_current || self.subagents.contains(name)
    }
}

pub struct Snapshot {
    pub workspace: Workspace,
    pub entries: Entries,
    cache_revision: u64,
    routes: OnceLock<Routes>,
    offered: OnceLock<OfferedTools>,
    proxied: OnceLock<Arc<ProxyTools>>,
    awaits_enable: OnceLock<bool>,
    other_plugins: OnceLock<String>,
}

impl Snapshot {
    /// Without the subagents that came after OpenCode had read its config.
    pub fn routes(&self, launch: &Launch) -> &Routes {
        let is_loaded = |name: &str| launch.has_subagent(name);
        self.routes.get_or_init(|| Routes::among(&self.workspace, &self.entries, is_loaded))
    }

    pub fn offered_tools(&self, launch: &Launch) -> &OfferedTools {
        self.offered
            .get_or_init(|| self.routes(launch).offered_tools(&self.workspace, &self.entries))
    }

    /// The proxy goes by the rules in the files. Where it stands in for our plugin, another plugin
    /// may have defined an agent whose rules it cannot see.
    pub fn check_callers_are_known(&self) -> Result<()> {
        let Workspace { env, setup, sources, .. } = &self.workspace;
        if !setup.needs_plugin || !workspace::runs_without_plugin(env) || env.flag("OPENCODE_PURE")
        {
            return Ok(());
        }
        let others = self.other_plugins.get_or_init(|| listed(sources.other_plugins()));
        if others.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!(
            "Nothing was run. The mcp-triage plugin has not loaded, and other plugins ({others}) may have rules that this proxy cannot see."
        ))
        .hint("ask the user to run `mcp-triage status`"))
    }

    /// Whether the project's tracked files are out of date, which no sync may mend.
    pub fn awaits_enable(&self, cache: &Cache) -> bool {
        *self.awaits_enable.get_or_init(|| {
            let (workspace, request) = (&self.workspace, Request::automatic());
            let (scope, launcher) =
                (workspace.governing_scope(), workspace.launcher(Launcher::Keep));
            !scope.global
                && workspace.is_enabled(&scope)
                && workspace
                    .plan(&scope, &request, &self.entries, cache, &launcher)
                    .is_ok_and(|plan| plan.awaits_enable)
        })
    }

    pub fn proxy_tools(&self, live: &Live) -> Arc<ProxyTools> {
        Arc::clone(self.proxied.get_or_init(|| {
            let tools = ProxyTools::of(&self.workspace, &self.entries, live.launch());
            // A server that has left the config stops as soon as its last call ends.
            live.pool().retain(|name, _| tools.specs.iter().any(|spec| spec.name == *name));
            Arc::new(tools)
        }))
    }
}

impl Live {
    pub fn new(env: Arc<Env>, prefixed: bool) -> Arc<Self> {
        let cache = Arc::new(Cache::new(&env));
        let gateway = Gateway::new(env, cache);
        Arc::new(Self {
            client: Client::new(gateway.backlog.clone()),
            gateway,
            prefixed,
            hello: OnceLock::new(),
            sync_problem: OnceLock::new(),
            launch: OnceLock::new(),
            snapshot: Mutex::default(),
            pool: Mutex::default(),
            conversation: Mutex::default(),
        })
    }

    /// Takes the client's `initialize`, and gives the answer of a server with this name.
    pub fn meet(&self, hello: Option<Verbatim>, name: &str) -> Verbatim {
        let mut hello: Hello = hello.and_then(|own| own.parse()).unwrap_or_default();
        if hello.client_info["name"] == "opencode" {
            let version = hello.client_info["version"].as_str().unwrap_or_default();
            self.gateway.env.opencode_client.get_or_init(|| version.to_owned());
        }
        // Revisions are dates, so they compare as text.
        let agreed = hello.protocol_version.take().filter(|own| own.as_str() < NEWEST_PROTOCOL);
        hello
            .capabilities
            .retain(|key, _| matches!(key.as_str(), "roots" | "elicitation" | "sampling"));
        hello.protocol_version = Some(NEWEST_PROTOCOL.to_owned());
        if hello.client_info.is_object() {
            self.hello.get_or_init(|| Verbatim::of(&hello));
        }
        Verbatim::of(&json!({
            "protocolVersion": agreed.as_deref().unwrap_or(NEWEST_PROTOCOL),
            "capabilities": { "tools": { "listChanged": true } },
            "serverInfo": { "name": name, "version": env!("CARGO_PKG_VERSION") },
        }))
    }

    pub fn in_conversation<T>(&self, work: impl FnOnce(&mut Conversation) -> T) -> T {
        let mut slot = self.conversation.lock().unwrap_or_else(PoisonError::into_inner);
        let recent = slot.take().filter(|(used, _)| used.elapsed() < PAUSE_BETWEEN_CONVERSATIONS);
        let conversation = recent.map(|(_, conversation)| conversation).unwrap_or_default();
        work(&mut slot.insert((Instant::now(), conversation)).1)
    }

    pub fn tell_servers(&self, notification: &Message) {
        self.pool().values().for_each(|server| server.tell(None, notification.clone()));
    }

    pub fn take_launch(&self, launch: Launch) {
        self.launch.get_or_init(|| launch);
    }

    pub fn launch(&self) -> &Launch {
        self.launch.get_or_init(|| {
            let Ok(snapshot) = self.snapshot() else { return Launch::default() };
            let workspace = &snapshot.workspace;
            if workspace.dialect().reloads_config() {
                return Launch { is_current: true, ..Launch::default() };
            }
            let (setup, proxy_tool) = (&workspace.setup, workspace.setup.router.proxy_tool());
            let agents = workspace.baseline.tool_users();
            let callers = agents.filter(|agent| agent.rules.call(&proxy_tool) != Action::Deny);
            let is_out_of_reach = |state: &ServerSetup| {
                state.is_switched_off || (state.is_disabled && !setup.has_plugin)
            };
            let proxied = setup.servers.iter().filter(|(_, state)| is_out_of_reach(state));
            Launch {
                is_current: false,
                subagents: setup.subagents.keys().cloned().collect(),
                proxied: proxied.map(|(name, _)| name.clone()).collect(),
                callers: callers.map(|agent| agent.key.clone()).collect(),
            }
        })
    }

    /// Answered from the lock files alone, to keep `tools/list` quick.
    pub fn has_proxy(&self) -> bool {
        let env = &self.gateway.env;
        // The plugin's own tool has the same name.
        let plugin_has_one =
            env.opencode_client.get().is_some() && !workspace::runs_without_plugin(env);
        let needs_ours = |lock: &Lock| {
            lock.has_servers_switched_off() || (lock.may_need_proxy() && !plugin_has_one)
        };
        let scopes = workspace::scopes(env, View::Project);
        let mut installs = scopes
            .iter()
            .filter_map(|scope| workspace::read_locks(scope, &mut Watch::default()).ok());
        installs.any(|locks| locks.existing().any(needs_ours))
            || self.launch.get().is_some_and(|launch| !launch.proxied.is_empty())
    }

    /// The config as it is at this moment. It is read again only if a file has changed.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let Gateway { env, cache, .. } = &*self.gateway;
        let (slot, watcher) = &mut *self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|snapshot| {
            snapshot.cache_revision != cache.revision()
                || watcher.has_changed(&snapshot.workspace.watch)
        });
        if let Some(snapshot) = &*slot {
            return Ok(Arc::clone(snapshot));
        }
        watcher.start_over();
        let mut workspace = Workspace::load(env, View::Project)?;
        workspace.watch.note(&cache.catalog_folder());
        let (cache_revision, entries) = (cache.revision(), workspace.entries(cache));
        let snapshot = Snapshot {
            workspace,
            entries,
            cache_revision,
            routes: OnceLock::new(),
            offered: OnceLock::new(),
            proxied: OnceLock::new(),
            awaits_enable: OnceLock::new(),
            other_plugins: OnceLock::new(),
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
        let client = self.client.clone();
        // Its lists and logs are not those of our own server.
        let pass_on = Box::new(move |server: &_, session, message: Message| {
            let method = message.method.as_deref().unwrap_or_default();
            if message.id.is_some()
                || [CANCELLED, "notifications/elicitation/complete"].contains(&method)
            {
                client.relay(server, session, message);
            }
        });
        let server = LazyServer::new(Arc::clone(&self.gateway), spec.clone(), Some(pass_on));
        server.greet_with(self.hello.get().cloned().unwrap_or_else(opencode_hello));
        pool.insert(spec.name.clone(), Arc::clone(&server));
        server
    }
}
