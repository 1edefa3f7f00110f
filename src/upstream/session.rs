//! One connection to one server: choosing its transport, the handshake, and sending requests.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde_json::json;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::DropGuard;
use tokio_util::task::AbortOnDropHandle;

use super::inbox::{Call, Inbox, Link, Listener};
use super::liveness::Liveness;
use super::protocol::{self, InputRequired};
use super::transport::http::Http;
use super::transport::streamable::{FIRST_PAUSE, LONGEST_PAUSE};
use super::transport::{legacy_sse, stdio, streamable};
use super::{Cause, Failure, Gateway, Message, Reply, ServerSpec, error_text};
use crate::base::maps::HashMap;
use crate::base::text::one_line;
use crate::mcp::catalog::{Catalog, Tool, Verbatim};
use crate::mcp::stateless::{self, Members};
use crate::opencode::Endpoint;

/// The oldest revision of MCP that OpenCode accepts. Revisions are dates, so they compare as text.
const OLDEST_PROTOCOL: &str = "2024-10-07";

/// A server that knows neither greeting may never answer the second.
const DISCOVERY_TIME: Duration = Duration::from_secs(5);
const PING_TIME: Duration = Duration::from_millis(250);
const ROOTS_TIME: Duration = Duration::from_secs(2);
/// server-filesystem checks its roots on disk before it uses them.
const ROOTS_CHECK_TIME: Duration = Duration::from_millis(25);
const MOST_ROUNDS: usize = 32;

/// Dropping it stops the server.
pub struct Session {
    /// What the server said about itself in the handshake, without any lists.
    pub greeting: Catalog,
    /// What each request's `_meta` must hold, if the server is stateless.
    stamp: Option<Members>,
    offers_roots: bool,
    has_roots: OnceCell<()>,
    inbox: Arc<Inbox>,
    liveness: Liveness,
    /// What we listen for on a stateless server: each resource by its URI, and the lists.
    subscriptions: Mutex<HashMap<Option<String>, AbortOnDropHandle<()>>>,
    _stop: DropGuard,
}

#[derive(Clone, Copy)]
enum Transport {
    Stdio,
    /// At the URL that OpenCode 2 tries first.
    HttpForPlainTools,
    Http,
    Sse,
}

impl Session {
    /// `on_connect` gets the inbox before the handshake, in which a server may already ask for the
    /// roots and wait for the answer.
    pub(super) async fn open(
        gateway: &Gateway,
        spec: &ServerSpec,
        hello: Verbatim,
        listener: Listener,
        on_connect: impl Fn(&Arc<Inbox>),
    ) -> Result<Self, Failure> {
        let deadline = Instant::now() + spec.start_timeout;
        let attempt = async |transport: Transport| {
            let session = Self::over(transport, gateway, spec, Arc::clone(&listener))?;
            on_connect(&session.inbox);
            session.greet(hello.clone(), deadline).await
        };
        if matches!(spec.endpoint, Endpoint::Local { .. }) {
            return attempt(Transport::Stdio).await;
        }
        if spec.plain_tools_url.is_some() {
            match attempt(Transport::HttpForPlainTools).await {
                // Some servers refuse a parameter that they do not know.
                Err(failure)
                    if !failure.conclusive && !matches!(failure.status, Some(429 | 500..)) => {}
                outcome => return outcome,
            }
        }
        let first = match attempt(Transport::Http).await {
            Err(failure) if !failure.conclusive => failure,
            outcome => return outcome,
        };
        attempt(Transport::Sse).await.map_err(|second| {
            let details = [first.details.clone(), second.details.clone()].concat();
            let telling = if second.conclusive { second } else { first };
            Failure { details, ..telling }
        })
    }

    fn over(
        transport: Transport,
        gateway: &Gateway,
        spec: &ServerSpec,
        listener: Listener,
    ) -> Result<Self, Failure> {
        if gateway.stopping.is_cancelled() {
            return Err(Failure::new("mcp-triage is stopping").conclusive());
        }
        let (inbox, outgoing) = Inbox::new(spec.clone(), listener, gateway.backlog.clone());
        let stop = gateway.stopping.child_token();
        let link = Link { outgoing, inbox: Arc::clone(&inbox), stop: stop.clone() };
        let connections = &gateway.connections;
        match transport {
            Transport::Stdio => connections.spawn(stdio::start(link, &gateway.env)?),
            Transport::HttpForPlainTools => {
                let http = Http::new(spec, gateway)?.asking_for_plain_tools();
                connections.spawn(streamable::run(link, http))
            }
            Transport::Http => connections.spawn(streamable::run(link, Http::new(spec, gateway)?)),
            Transport::Sse => connections.spawn(legacy_sse::run(link, Http::new(spec, gateway)?)),
        };
        Ok(Self {
            greeting: Catalog::default(),
            stamp: None,
            offers_roots: false,
            has_roots: OnceCell::new(),
            liveness: Liveness::of(&inbox),
            inbox,
            subscriptions: Mutex::default(),
            _stop: stop.drop_guard(),
        })
    }

    /// `initialize` comes first, so that older servers see no change.
    async fn greet(mut self, hello: Verbatim, deadline: Instant) -> Result<Self, Failure> {
        let result = match self.ask("initialize", Some(hello.clone()), deadline).await {
            Ok(Ok(result)) => result,
            Ok(Err(error)) => {
                let refusal = self.refusal("initialize", &error);
                return self.discover(&hello, deadline).await.ok_or(refusal);
            }
            Err(failure) if failure.cause == Cause::BadRequest => {
                return self.discover(&hello, deadline).await.ok_or(failure);
            }
            Err(failure) => return Err(failure),
        };
        self.greeting = protocol::greeting(&result);
        let version = self
            .greeting
            .protocol_version
            .clone()
            .filter(|version| version.as_str() >= OLDEST_PROTOCOL);
        let version = version.ok_or_else(|| Failure::new("it speaks no known version of MCP"))?;
        self.inbox.protocol_version.get_or_init(|| version);
        self.offers_roots =
            hello.member("capabilities").is_some_and(|all| all.member("roots").is_some());
        self.send(Message::notification("notifications/initialized", None));
        Ok(self)
    }

    async fn discover(mut self, hello: &Verbatim, deadline: Instant) -> Option<Self> {
        self.stamp = Some(protocol::stamp(hello));
        let found =
            self.ask("server/discover", None, deadline.min(Instant::now() + DISCOVERY_TIME)).await;
        self.greeting = protocol::greeting(&found.ok()?.ok()?);
        self.greeting.protocol_version.as_ref()?;
        self.subscribe(None, protocol::list_subscription(&self.greeting));
        Some(self)
    }

    /// Sends `subscriptions/listen`, again whenever the server ends it. `uri` is the resource that
    /// it is for, or `None` for the lists. Without `params`, the subscription is ended.
    fn subscribe(&self, uri: Option<String>, params: Option<Verbatim>) {
        let mut subscriptions = self.subscriptions.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(params) = params else {
            subscriptions.remove(&uri);
            return;
        };
        let inbox = Arc::clone(&self.inbox);
        let request = self.message(0, "subscriptions/listen", Some(params), None);
        let begin =
            move |inbox: &Arc<Inbox>| inbox.register(None, |id| request.clone().numbered(id));
        let mut call = begin(&inbox);
        let listening = async move {
            let mut pause = FIRST_PAUSE;
            loop {
                let is_refused = match call.finish().await {
                    Ok(reply) => reply.is_err(),
                    Err(failure) => failure.rpc_error.is_some(),
                };
                if is_refused || !inbox.is_open() {
                    return;
                }
                tokio::time::sleep(pause).await;
                pause = (2 * pause).min(LONGEST_PAUSE);
                call = begin(&inbox);
            }
        };
        subscriptions.insert(uri, AbortOnDropHandle::new(tokio::spawn(listening)));
    }

    /// The stateless protocol has no `resources/subscribe`, so we answer it and listen instead.
    fn stand_in(&self, Request { method, params, .. }: &Request) -> Option<Reply> {
        let is_wanted = match *method {
            "resources/subscribe" => true,
            "resources/unsubscribe" => false,
            _ => return None,
        };
        if !self.is_stateless() {
            return None;
        }
        let uri: String = params.as_ref()?.member("uri")?.parse()?;
        let wanted = json!({ "notifications": { "resourceSubscriptions": [uri] } });
        self.subscribe(Some(uri), is_wanted.then(|| Verbatim::of(&wanted)));
        Some(Message::empty_result())
    }

    pub fn is_stateless(&self) -> bool {
        self.stamp.is_some()
    }

    /// Many servers ask for the roots once initialized, and must have them before the first call.
    /// By the time that a ping comes back, such a question has arrived.
    pub(super) async fn hand_over_roots(&self) {
        let ping = async || drop(timeout(PING_TIME, self.begin("ping", None, None).finish()).await);
        let hand_over = async || {
            ping().await;
            if self.inbox.has_asked() {
                let _ = timeout(ROOTS_TIME, self.inbox.all_answered()).await;
                ping().await;
                tokio::time::sleep(ROOTS_CHECK_TIME).await;
            }
        };
        if self.offers_roots && !self.has_roots.initialized() {
            Box::pin(self.has_roots.get_or_init(hand_over)).await;
        }
    }

    pub(super) async fn ask(
        &self,
        method: &str,
        params: Option<Verbatim>,
        deadline: Instant,
    ) -> Result<Reply, Failure> {
        let asking = async {
            let answer = timeout_at(deadline, self.begin(method, params, None).finish()).await;
            answer.map_err(|_| self.timed_out(self.inbox.spec.start_timeout))?
        };
        self.liveness.watch(asking).await
    }

    /// Sends a request, and sees it through the questions that a stateless server has.
    pub(super) async fn exchange(
        &self,
        request: &Request<'_>,
        tool: Option<&Tool>,
    ) -> Result<Reply, Failure> {
        if let Some(reply) = self.stand_in(request) {
            return Ok(reply);
        }
        let mut params = request.params.clone();
        for _ in 0..MOST_ROUNDS {
            let reply = self.liveness.watch(self.one_round(request, params, tool)).await?;
            let asked =
                reply.as_ref().ok().filter(|_| self.is_stateless()).and_then(InputRequired::of);
            let Some(asked) = asked else { return Ok(reply) };
            let mut answers = Members::default();
            for (key, question) in &asked.input_requests {
                match self.inbox.ask_client(&question.method, question.params.clone()).await {
                    Ok(answer) => answers.insert(key.clone(), answer),
                    refusal => return Ok(refusal),
                };
            }
            params = Some(asked.retry(request.params.as_ref(), &answers));
        }
        Err(Failure::new(format!("it still asked for input after {MOST_ROUNDS} rounds")))
    }

    async fn one_round(
        &self,
        request: &Request<'_>,
        params: Option<Verbatim>,
        tool: Option<&Tool>,
    ) -> Result<Reply, Failure> {
        let Some(Progress { token, limit, report }) = &request.progress else {
            return self.begin(request.method, params, tool).finish().await;
        };
        let mut call =
            self.inbox.register(Some(*token), |id| self.message(id, request.method, params, tool));
        loop {
            // As in OpenCode, progress starts the wait afresh.
            match timeout(*limit, call.next()).await.map_err(|_| self.timed_out(*limit))? {
                super::Event::Progress(params, _held) => report(params),
                super::Event::Done(outcome) => return outcome,
            }
        }
    }

    pub fn timed_out(&self, limit: Duration) -> Failure {
        let failure = Failure::new(format!("no answer within {} s", limit.as_secs_f64()));
        self.inbox.with_stderr(Failure { is_timeout: true, ..failure.conclusive() })
    }

    pub(super) fn refusal(&self, method: &str, error: &Verbatim) -> Failure {
        let text = one_line(&self.inbox.spec.secrets.scrub(&error_text(error)), 200);
        self.inbox.with_stderr(Failure::new(format!("it refused {method}: {text}")))
    }

    pub fn is_open(&self) -> bool {
        self.inbox.is_open()
    }

    pub fn send(&self, message: Message) {
        // A stateless server takes no notifications, not even that the roots have changed.
        if !(self.is_stateless() && message.method.is_some()) {
            self.inbox.send(message);
        }
    }

    pub(super) fn begin(
        &self,
        method: &str,
        params: Option<Verbatim>,
        tool: Option<&Tool>,
    ) -> Call {
        self.inbox.register(None, |id| self.message(id, method, params, tool))
    }

    fn message(
        &self,
        id: u64,
        method: &str,
        params: Option<Verbatim>,
        tool: Option<&Tool>,
    ) -> Message {
        let Some(stamp) = &self.stamp else { return Message::request(id, method, params) };
        let params = stateless::with_meta(params.as_ref(), |meta| meta.extend(stamp.clone()));
        let headers = protocol::headers(method, &params, tool);
        Message::request(id, method, Some(params)).with_headers(headers)
    }
}

pub struct Request<'a> {
    pub method: &'a str,
    pub params: Option<Verbatim>,
    /// Without it there is no time limit, and any progress goes to the listener.
    pub progress: Option<Progress<'a>>,
}

#[derive(Clone, Copy)]
pub struct Progress<'a> {
    /// The `progressToken` in the request's `_meta`.
    pub token: u64,
    pub limit: Duration,
    /// Gets the parameters of each notification.
    pub report: &'a (dyn Fn(Verbatim) + Sync),
}
