//! The state of a running `serve`: its client, the config, and the servers that it has started.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::connection::{CANCELLED, Client};
use super::greeting::Hello;
use super::launch::Launch;
use super::proxy_tools::ProxyTools;
use super::snapshot::Snapshot;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::maps::HashMap;
use crate::base::watch::{Watch, Watcher};
use crate::install::Lock;
use crate::mcp::catalog::Verbatim;
use crate::mcp::own_tools::Naming;
use crate::offer::Conversation;
use crate::opencode::View;
use crate::upstream::cache::Cache;
use crate::upstream::{Gateway, LazyServer, Message, ServerSpec, opencode_hello};
use crate::workspace::{self};

/// MCP does not say when a conversation ends, so a pause this long is taken for that.
const PAUSE_BETWEEN_CONVERSATIONS: Duration = Duration::from_secs(600);

pub struct Live {
    pub gateway: Arc<Gateway>,
    pub naming: Naming,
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

impl Live {
    pub fn new(env: Arc<Env>, naming: Naming) -> Arc<Self> {
        let cache = Arc::new(Cache::new(&env));
        let gateway = Gateway::new(env, cache);
        Arc::new(Self {
            client: Client::new(gateway.backlog.clone()),
            gateway,
            naming,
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
        let hello: Hello = hello.and_then(|hello| hello.parse()).unwrap_or_default();
        if let Some(version) = hello.opencode_version() {
            self.gateway.env.opencode_client.get_or_init(|| version.to_owned());
        }
        let answer = hello.answer_as(name);
        if let Some(for_servers) = hello.for_servers() {
            self.hello.get_or_init(|| for_servers);
        }
        answer
    }

    pub fn in_conversation<T>(&self, work: impl FnOnce(&mut Conversation) -> T) -> T {
        let mut slot = self.conversation.lock().unwrap_or_else(PoisonError::into_inner);
        let recent = slot.take().filter(|(used, _)| used.elapsed() < PAUSE_BETWEEN_CONVERSATIONS);
        let conversation = recent.map(|(_, conversation)| conversation).unwrap_or_default();
        work(&mut slot.insert((Instant::now(), conversation)).1)
    }

    pub fn tell_servers(&self, notification: &Message) {
        self.pool().values().for_each(|server| server.notify(notification.clone()));
    }

    pub fn take_launch(&self, launch: Launch) {
        self.launch.get_or_init(|| launch);
    }

    pub fn launch(&self) -> &Launch {
        self.launch.get_or_init(|| {
            self.snapshot().map(|snapshot| Launch::of(&snapshot.workspace)).unwrap_or_default()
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
        let snapshot = Snapshot::load(env, cache)?;
        Ok(Arc::clone(slot.insert(Arc::new(snapshot))))
    }

    /// A server that has left the config stops as soon as its last call ends.
    pub fn proxy_tools(&self, snapshot: &Snapshot) -> Arc<ProxyTools> {
        snapshot.proxy_tools(self.launch(), |tools| {
            self.pool().retain(|name, _| tools.specs.iter().any(|spec| spec.name == *name));
        })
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
