//! A server that starts when it is first used, and again after it dies.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use serde::de::IgnoredAny;
use tokio::time::Instant;

use super::as_opencode::{opencode_hello, opencode_listener};
use super::inbox::{Inbox, Listener};
use super::{Cause, Failure, Gateway, List, Message, Reply, Request, ServerSpec, Session, listing};
use crate::base::text::{ago, fingerprint, listed};
use crate::mcp::catalog::{Catalog, Verbatim};
use crate::mcp::stateless::{LOG_LEVEL_KEY, with_meta};
use crate::opencode::Endpoint;

/// After a failed start, calls get the same reason for this long.
const BACK_OFF: Duration = Duration::from_secs(60);
/// A remote server that fails sooner than this may just be restarting, and costs little to try again.
const QUICK_FAILURE: Duration = Duration::from_secs(2);

/// Notices of a changed list often come in a burst. The wait before a listing gathers them, and
/// grows while they keep coming.
const FIRST_WAIT: Duration = Duration::from_millis(20);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const QUIET_TIME: Duration = Duration::from_millis(500);

/// Takes what a server says unasked. It also gets the number of the session that said it.
pub type Client = Box<dyn Fn(&Arc<LazyServer>, u64, Message) + Send + Sync>;

pub struct LazyServer {
    pub spec: ServerSpec,
    gateway: Arc<Gateway>,
    client: Option<Client>,
    state: Mutex<State>,
    /// Held while starting, so that racing first calls share one process.
    starting: tokio::sync::Mutex<()>,
    /// Held while listing, so that an older list cannot replace a newer one.
    listing: tokio::sync::Mutex<()>,
}

struct State {
    hello: Verbatim,
    /// Where the catalog is cached.
    key: String,
    /// Requests that set up a session, such as the log level. Each new session gets them.
    set_up: Vec<(String, Option<Verbatim>)>,
    session: Option<Arc<Session>>,
    /// That of the session, from before its handshake.
    inbox: Weak<Inbox>,
    sessions_started: u64,
    failure: Option<(Instant, Failure)>,
    backs_off: bool,
    catalog: Option<Arc<Catalog>>,
    /// The lists that have changed, and that no listing has begun on yet.
    stale: Vec<List>,
    /// When notices last led to a listing, and after what wait.
    last_relisting: Option<(Instant, Duration)>,
    calls_under_way: usize,
    last_used: Instant,
}

pub enum Status {
    Connected,
    Failed { ago: Duration, failure: Failure },
    Stopped,
}

/// A session in use. While one exists, the server does not count as idle.
pub struct Lease {
    session: Arc<Session>,
    server: Arc<LazyServer>,
}

impl Deref for Lease {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.server.state();
        state.calls_under_way -= 1;
        state.last_used = Instant::now();
    }
}

impl LazyServer {
    /// Without a `client`, the server's own requests are answered as OpenCode would answer them.
    pub fn new(gateway: Arc<Gateway>, spec: ServerSpec, client: Option<Client>) -> Arc<Self> {
        let state = State {
            hello: opencode_hello(),
            key: spec.key.clone(),
            set_up: Vec::new(),
            session: None,
            inbox: Weak::new(),
            sessions_started: 0,
            backs_off: false,
            last_relisting: None,
            failure: None,
            catalog: None,
            stale: Vec::new(),
            calls_under_way: 0,
            last_used: Instant::now(),
        };
        Arc::new(Self {
            spec,
            gateway,
            client,
            state: Mutex::new(state),
            starting: Default::default(),
            listing: Default::default(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Uses these `initialize` parameters from now on, and takes up the cached catalog.
    ///
    /// A server's tools can depend on what its client is capable of. So a wrapper whose client
    /// is unlike OpenCode caches its own copy, and starts from whichever copy is newer.
    pub fn greet_with(&self, hello: Verbatim) {
        let own_copy = !self.spec.configured && kind_of(&hello) != kind_of(&opencode_hello());
        let key = if own_copy {
            fingerprint(&(self.spec.key.clone() + &kind_of(&hello)))
        } else {
            self.spec.key.clone()
        };
        let copies =
            [&key, &self.spec.key].into_iter().filter_map(|key| self.gateway.cache.get(key));
        // A client must see the server's very words, so a redacted catalog will not do for it.
        let newest = copies
            .filter(|entry| self.spec.configured || !entry.redacted)
            .min_by_key(|entry| entry.age());
        let mut state = self.state();
        // A running server has been told of other capabilities.
        let is_other_client = kind_of(&state.hello) != kind_of(&hello);
        state.session.take_if(|_| is_other_client);
        (state.hello, state.key, state.catalog) =
            (hello, key, newest.map(|entry| Arc::clone(&entry.catalog)));
    }

    /// Keeps a request for each later session. It replaces an earlier one of the same method.
    pub fn set_up_with(&self, method: &str, params: Option<Verbatim>) {
        let set_up = &mut self.state().set_up;
        set_up.retain(|(earlier, _)| earlier != method);
        set_up.push((method.to_owned(), params));
    }

    fn log_level(&self) -> Option<Verbatim> {
        self.state().set_up.iter().find_map(|(_, params)| params.as_ref()?.member("level"))
    }

    /// The last lists that we saw, live or cached.
    pub fn catalog(&self) -> Option<Arc<Catalog>> {
        self.state().catalog.clone()
    }

    pub fn status(&self) -> Status {
        let state = self.state();
        match (&state.session, &state.failure) {
            (Some(session), _) if session.is_open() => Status::Connected,
            (_, Some((at, failure))) => {
                Status::Failed { ago: at.elapsed(), failure: failure.clone() }
            }
            _ => Status::Stopped,
        }
    }

    /// Sends a notification if the server is running, or an answer if `session` is the current one.
    pub fn tell(&self, session: Option<u64>, message: Message) {
        let state = self.state();
        match (session, &state.session, state.inbox.upgrade()) {
            (None, Some(current), _) => current.send(message),
            (Some(number), _, Some(inbox)) if number == state.sessions_started => {
                inbox.send(message)
            }
            _ => {}
        }
    }

    /// It starts again when it is next used. Calls under way go on.
    pub fn stop(&self) {
        self.state().session = None;
    }

    pub fn end_back_off(&self) {
        self.state().failure = None;
    }

    fn lease(self: &Arc<Self>) -> Option<Lease> {
        let mut state = self.state();
        let session = state.session.clone().filter(|session| session.is_open())?;
        state.calls_under_way += 1;
        Some(Lease { session, server: Arc::clone(self) })
    }

    pub async fn connect(self: &Arc<Self>) -> Result<Lease, Failure> {
        match self.lease() {
            Some(lease) => Ok(lease),
            // In a task of its own, so that one cancelled call does not undo the start for others.
            None => tokio::spawn(Arc::clone(self).start())
                .await
                .unwrap_or_else(|_| Err(Failure::new("mcp-triage is stopping"))),
        }
    }

    async fn start(self: Arc<Self>) -> Result<Lease, Failure> {
        let _only_starter = self.starting.lock().await;
        if let Some(lease) = self.lease() {
            return Ok(lease);
        }
        if let Status::Failed { ago: elapsed, failure } = self.status()
            && elapsed < BACK_OFF
            && self.state().backs_off
        {
            let wait = (BACK_OFF - elapsed).as_secs() + 1;
            let reason = format!(
                "it failed to start {}, and will not be tried again for {wait} s: {}",
                ago(elapsed),
                failure.reason
            );
            return Err(Failure { reason, ..failure });
        }
        let (hello, number) = {
            let mut state = self.state();
            state.session = None;
            state.sessions_started += 1;
            (state.hello.clone(), state.sessions_started)
        };
        let (began, keep) =
            (Instant::now(), |inbox: &_| self.state().inbox = Arc::downgrade(inbox));
        let opened =
            Session::open(&self.gateway, &self.spec, hello, self.listener(number), keep).await;
        let mut state = self.state();
        state.failure = opened.as_ref().err().map(|failure| (Instant::now(), failure.clone()));
        let is_remote = matches!(self.spec.endpoint, Endpoint::Remote { .. });
        state.backs_off = opened.as_ref().is_err_and(|failure| failure.cause != Cause::NeedsLogin)
            && !(is_remote && began.elapsed() < QUICK_FAILURE);
        let session = Arc::new(opened?);
        for (method, params) in state.set_up.iter().filter(|_| !session.is_stateless()) {
            tokio::spawn(session.begin(method, params.clone(), None).finish());
        }
        state.session = Some(Arc::clone(&session));
        state.calls_under_way += 1;
        if state.catalog.is_some() {
            tokio::spawn(Arc::clone(&self).check_catalog());
        }
        if let Some(limit) = self.spec.idle_timeout {
            tokio::spawn(stop_when_idle(Arc::downgrade(&self), number, limit));
        }
        Ok(Lease { session, server: Arc::clone(&self) })
    }

    fn listener(self: &Arc<Self>, number: u64) -> Listener {
        let (server, fallback) = (Arc::downgrade(self), opencode_listener(&self.gateway.env));
        Arc::new(move |message| {
            let server = server.upgrade()?;
            let changed: Vec<List> = List::ALL
                .into_iter()
                .filter(|list| message.method == Some(list.changed_notification()))
                .collect();
            if !changed.is_empty() {
                server.note_stale(changed);
                return None;
            }
            match &server.client {
                // The server cannot be told anything until its handshake is done, so we answer pings.
                Some(client) if message.method.as_deref() != Some("ping") => {
                    client(&server, number, message)
                }
                _ => return fallback(message),
            }
            None
        })
    }

    fn note_stale(self: Arc<Self>, lists: Vec<List>) {
        let mut state = self.state();
        let is_first = state.stale.is_empty();
        state.stale = List::ALL
            .into_iter()
            .filter(|list| lists.contains(list) || state.stale.contains(list))
            .collect();
        let recent = state.last_relisting.filter(|(at, _)| at.elapsed() < QUIET_TIME);
        let wait = recent.map_or(FIRST_WAIT, |(_, wait)| (4 * wait).min(LONGEST_WAIT));
        let known = state.catalog.clone();
        drop(state);
        if is_first {
            tokio::spawn(self.follow_notices(wait, known));
        }
    }

    /// Lists again, and tells the client what differs from `known`.
    async fn follow_notices(self: Arc<Self>, wait: Duration, known: Option<Arc<Catalog>>) {
        tokio::time::sleep(wait).await;
        drop(self.listing.lock().await);
        let mut stale = std::mem::take(&mut self.state().stale);
        self.state().last_relisting = Some((Instant::now(), wait));
        // This is no use of the server, so it takes no lease.
        let session = self.state().session.clone();
        if let Some(session) = session
            && let (Ok(fresh), Some(known)) = (self.relist(&session, &stale).await, known)
        {
            stale.retain(|list| list.items(&known) != list.items(&fresh));
        }
        self.announce(stale.into_iter());
    }

    fn announce(self: &Arc<Self>, changed: impl Iterator<Item = List>) {
        let mut notifications: Vec<String> = changed.map(List::changed_notification).collect();
        notifications.dedup();
        for (client, method) in self.client.iter().cycle().zip(notifications) {
            client(self, 0, Message::notification(&method, None));
        }
    }

    /// Starts the server if need be, and sends it a request. That is repeated, on a new session,
    /// only where the first attempt provably did not run.
    pub async fn request(self: &Arc<Self>, request: &Request<'_>) -> Result<Reply, Failure> {
        let attempt = async |session: Lease| {
            session.hand_over_roots().await;
            // Its headers have to mirror some of the arguments, which only the tool's schema says.
            let catalog = match self.catalog() {
                _ if !session.is_stateless() || request.method != "tools/call" => None,
                None => Box::pin(self.relist(&session, &List::ALL)).await.ok(),
                known => known,
            };
            let tool = catalog.as_ref().and_then(|catalog| {
                let name: String = request.params.as_ref()?.member("name")?.parse()?;
                catalog.tools.iter().find(|tool| tool.name == name)
            });
            let level = session.is_stateless().then(|| self.log_level()).flatten();
            let params = level.map(|level| {
                with_meta(request.params.as_ref(), |meta| {
                    drop(meta.insert(LOG_LEVEL_KEY.to_owned(), level))
                })
            });
            session
                .exchange(
                    &Request { params: params.or_else(|| request.params.clone()), ..*request },
                    tool,
                )
                .await
        };
        let connect = async || {
            let not_run = |failure: Failure| {
                if failure.cause == Cause::NeedsLogin {
                    failure
                } else {
                    failure.because(Cause::NotRun)
                }
            };
            self.connect().await.map_err(not_run)
        };
        match attempt(connect().await?).await {
            Err(failure) if failure.cause == Cause::NotRun => {
                Box::pin(attempt(connect().await?)).await
            }
            outcome => outcome,
        }
    }

    /// Starts the server if need be, and fetches `lists` again.
    pub async fn refresh(self: &Arc<Self>, lists: &[List]) -> Result<Arc<Catalog>, Failure> {
        let session = self.connect().await?;
        match self.relist(&session, lists).await {
            // Unlike a call, a listing can safely be repeated.
            Err(_) if !session.is_open() => self.relist(&*self.connect().await?, lists).await,
            outcome => outcome,
        }
    }

    async fn relist(&self, session: &Session, lists: &[List]) -> Result<Arc<Catalog>, Failure> {
        let _only_lister = self.listing.lock().await;
        let known = self.catalog();
        let lists = if known.is_some() { lists } else { &List::ALL };
        let deadline = Instant::now() + self.spec.start_timeout;
        let fresh = Arc::new(
            listing::fetch(session, lists, known.as_deref().cloned().unwrap_or_default(), deadline)
                .await?,
        );
        let (cache, key) = (&self.gateway.cache, self.state().key.clone());
        let stored = cache
            .get(&key)
            .map(|entry| Arc::clone(&entry.catalog))
            .filter(|stored| *stored == fresh);
        if stored.is_none() && self.spec.has_same_account(&self.gateway.env) {
            cache.store(&key, Arc::clone(&fresh), None, &self.spec.secrets);
        }
        Ok(Arc::clone(self.state().catalog.insert(stored.unwrap_or(fresh))))
    }

    /// Compares the live lists with those that the client was given, and tells it of any change.
    async fn check_catalog(self: Arc<Self>) {
        let (Some(known), Some(lease)) = (self.catalog(), self.lease()) else { return };
        if let Ok(fresh) = self.relist(&lease, &List::ALL).await {
            self.announce(
                List::ALL.into_iter().filter(|list| list.items(&known) != list.items(&fresh)),
            );
        }
    }
}

/// A client's protocol version and the names of its capabilities.
fn kind_of(hello: &Verbatim) -> String {
    let capabilities: Option<BTreeMap<String, IgnoredAny>> =
        hello.member("capabilities").and_then(|all| all.parse());
    let version = hello.member("protocolVersion").map(|version| version.text().to_owned());
    listed(version.into_iter().chain(capabilities.unwrap_or_default().into_keys()))
}

async fn stop_when_idle(server: Weak<LazyServer>, session: u64, limit: Duration) {
    let mut wait = limit;
    loop {
        tokio::time::sleep(wait).await;
        let Some(server) = server.upgrade() else { return };
        let mut state = server.state();
        if state.sessions_started != session {
            return;
        }
        wait = if state.calls_under_way > 0 {
            limit
        } else {
            limit.saturating_sub(state.last_used.elapsed())
        };
        if wait.is_zero() {
            state.session = None;
            return;
        }
    }
}
