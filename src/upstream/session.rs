//! One connection to one server: the handshake, and matching answers to requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::stdio::StderrTail;
use super::{
    Failure, Gateway, Line, METHOD_NOT_FOUND, Message, Reply, Target, error_text, sse, stdio,
    streamable,
};
use crate::catalog::{Catalog, Verbatim};
use crate::env::Env;
use crate::opencode::Endpoint;
use crate::text::one_line;

/// Takes a server's own requests and notifications. It may give the answer at once.
pub type Listener = Arc<dyn Fn(Message) -> Option<Message> + Send + Sync>;

/// The oldest revision of MCP that OpenCode accepts. Revisions are dates, so they compare as text.
const OLDEST_PROTOCOL: &str = "2024-10-07";

/// The `initialize` parameters that get the same tools from a server as OpenCode's do.
/// Its older releases offer no `roots`.
pub fn opencode_hello(roots: bool) -> Verbatim {
    let client = json!({ "name": "mcp-triage", "version": env!("CARGO_PKG_VERSION") });
    let capabilities = if roots { json!({ "roots": {} }) } else { json!({}) };
    Verbatim::of(
        &json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client }),
    )
}

/// Answers a server as OpenCode does: the working folder is the one root.
pub fn opencode_listener(env: &Env) -> Listener {
    let roots = json!({ "roots": [{ "uri": url::Url::from_file_path(&env.cwd).map(String::from).unwrap_or_default() }] });
    Arc::new(move |message| {
        let reply = match message.method.as_deref() {
            Some("ping") => Message::empty_result(),
            Some("roots/list") => Ok(Verbatim::of(&roots)),
            _ => Message::error(METHOD_NOT_FOUND, "method not found"),
        };
        Some(Message::response(message.id?, reply))
    })
}

pub enum Event {
    /// The parameters of a progress notification.
    Progress(Verbatim),
    Done(Result<Reply, Failure>),
}

/// A transport's end of a session.
pub(super) struct Link {
    pub outgoing: UnboundedReceiver<Message>,
    pub inbox: Arc<Inbox>,
    pub stop: CancellationToken,
}

pub(super) struct Inbox {
    pub target: Target,
    pub stderr: StderrTail,
    /// Known once the handshake is done.
    pub protocol_version: OnceLock<String>,
    outgoing: UnboundedSender<Message>,
    listener: Listener,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    waiting: HashMap<u64, Waiter>,
    closed: Option<Failure>,
}

struct Waiter {
    events: UnboundedSender<Event>,
    /// Its ID is also its progress token.
    takes_progress: bool,
}

/// Some servers give a numeric ID back as a string.
fn number(id: &Verbatim) -> Option<u64> {
    id.text().trim_matches('"').parse().ok()
}

impl Inbox {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A line that is no message, such as a banner, is skipped.
    pub fn deliver_line(&self, line: Line) {
        match line {
            Line::Whole(bytes) => {
                Message::decode(bytes).into_iter().for_each(|message| self.deliver(message))
            }
            Line::TooLong(Some(Message { id: Some(id), method: None, .. })) => {
                self.fail(&id, Failure::too_large())
            }
            Line::TooLong(Some(Message { id: Some(id), .. })) => {
                let _ = self.outgoing.send(Message::response(
                    id,
                    Message::internal_error(&Failure::too_large().reason),
                ));
            }
            Line::TooLong(_) => {}
        }
    }

    pub fn deliver(&self, message: Message) {
        if message.method.is_none() {
            if let Some(id) = message.id.clone() {
                self.finish(&id, Ok(message.into_reply()));
            }
        } else if !self.deliver_progress(&message)
            && let Some(response) = (self.listener)(message)
        {
            let _ = self.outgoing.send(response);
        }
    }

    fn deliver_progress(&self, message: &Message) -> bool {
        let (Some("notifications/progress"), Some(params)) =
            (message.method.as_deref(), &message.params)
        else {
            return false;
        };
        let state = self.state();
        let waiter =
            params.member("progressToken").and_then(|token| state.waiting.get(&number(&token)?));
        waiter
            .filter(|waiter| waiter.takes_progress)
            .is_some_and(|waiter| waiter.events.send(Event::Progress(params.clone())).is_ok())
    }

    pub fn is_waiting_for(&self, id: &Verbatim) -> bool {
        number(id).is_some_and(|id| self.state().waiting.contains_key(&id))
    }

    pub fn fail(&self, id: &Verbatim, failure: Failure) {
        self.finish(id, Err(failure));
    }

    fn finish(&self, id: &Verbatim, outcome: Result<Reply, Failure>) {
        if let Some(waiter) = number(id).and_then(|id| self.state().waiting.remove(&id)) {
            let _ = waiter.events.send(Event::Done(outcome));
        }
    }

    /// Fails every call under way, and all later ones.
    pub fn close(&self, failure: Failure) {
        let failure = self.with_stderr(failure);
        let mut state = self.state();
        for (_, waiter) in state.waiting.drain() {
            let _ = waiter.events.send(Event::Done(Err(failure.clone())));
        }
        state.closed.get_or_insert(failure);
    }

    fn with_stderr(&self, failure: Failure) -> Failure {
        Failure { stderr: self.stderr.lines(&self.target.secrets), ..failure }
    }
}

/// Dropping it stops the server.
pub struct Session {
    /// What the server said about itself in the handshake, without any lists.
    pub greeting: Catalog,
    inbox: Arc<Inbox>,
    _stop: DropGuard,
}

impl Session {
    pub(super) async fn open(
        gateway: &Gateway,
        target: &Target,
        hello: Verbatim,
        listener: Listener,
    ) -> Result<Self, Failure> {
        let deadline = tokio::time::Instant::now() + target.start_timeout;
        let attempt = async |transport: Transport| {
            let session = Self::over(transport, gateway, target, Arc::clone(&listener))?;
            session.greet(hello.clone(), deadline).await
        };
        if matches!(target.endpoint, Endpoint::Local { .. }) {
            return attempt(Transport::Stdio).await;
        }
        match attempt(Transport::Http).await {
            Err(first) if !first.conclusive => attempt(Transport::Sse).await.map_err(|second| {
                let details = [first.details.clone(), second.details.clone()].concat();
                Failure { details, ..if second.conclusive { second } else { first } }
            }),
            outcome => outcome,
        }
    }

    fn over(
        transport: Transport,
        gateway: &Gateway,
        target: &Target,
        listener: Listener,
    ) -> Result<Self, Failure> {
        if gateway.stopping.is_cancelled() {
            return Err(Failure::new("mcp-triage is stopping").conclusive());
        }
        let (sender, outgoing) = unbounded_channel();
        let inbox = Arc::new(Inbox {
            target: target.clone(),
            stderr: StderrTail::default(),
            protocol_version: OnceLock::new(),
            outgoing: sender,
            listener,
            state: Mutex::default(),
        });
        let stop = gateway.stopping.child_token();
        let link = Link { outgoing, inbox: Arc::clone(&inbox), stop: stop.clone() };
        match transport {
            Transport::Stdio => gateway.connections.spawn(stdio::start(link, &gateway.env)?),
            Transport::Http => gateway.connections.spawn(streamable::start(link)?),
            Transport::Sse => gateway.connections.spawn(sse::start(link)?),
        };
        Ok(Self { greeting: Catalog::default(), inbox, _stop: stop.drop_guard() })
    }

    async fn greet(
        mut self,
        hello: Verbatim,
        deadline: tokio::time::Instant,
    ) -> Result<Self, Failure> {
        let result = self
            .ask("initialize", Some(hello), deadline)
            .await?
            .map_err(|error| self.refusal("initialize", &error))?;
        self.greeting = result
            .parse()
            .ok_or_else(|| Failure::new("its answer to initialize cannot be read"))?;
        let version = self
            .greeting
            .protocol_version
            .clone()
            .filter(|version| version.as_str() >= OLDEST_PROTOCOL);
        let version = version.ok_or_else(|| Failure::new("it speaks no known version of MCP"))?;
        self.inbox.protocol_version.get_or_init(|| version);
        self.send(Message::notification("notifications/initialized", None));
        Ok(self)
    }

    pub(super) async fn ask(
        &self,
        method: &str,
        params: Option<Verbatim>,
        deadline: tokio::time::Instant,
    ) -> Result<Reply, Failure> {
        let answer = tokio::time::timeout_at(deadline, self.begin(method, params).finish()).await;
        answer.unwrap_or_else(|_| Err(self.timed_out(self.inbox.target.start_timeout)))
    }

    pub fn timed_out(&self, limit: Duration) -> Failure {
        self.inbox.with_stderr(
            Failure::new(format!("no answer within {} s", limit.as_secs_f64())).conclusive(),
        )
    }

    pub(super) fn refusal(&self, method: &str, error: &Verbatim) -> Failure {
        let text = one_line(&self.inbox.target.secrets.scrub(&error_text(error)), 200);
        self.inbox.with_stderr(Failure::new(format!("it refused {method}: {text}")))
    }

    pub fn is_open(&self) -> bool {
        self.inbox.state().closed.is_none()
    }

    pub fn send(&self, message: Message) {
        let _ = self.inbox.outgoing.send(message);
    }

    /// Sends a request as it is. Any progress goes to the listener.
    pub fn begin(&self, method: &str, params: Option<Verbatim>) -> Call {
        self.register(method, false, |_| params)
    }

    /// Sends a request with a progress token of our own, so that its progress comes as events.
    pub fn begin_with_progress(&self, method: &str, mut params: Map<String, Value>) -> Call {
        self.register(method, true, |id| {
            if let Some(meta) = params.entry("_meta").or_insert_with(|| json!({})).as_object_mut() {
                meta.insert("progressToken".to_owned(), id.into());
            }
            Some(Verbatim::of(&params))
        })
    }

    fn register(
        &self,
        method: &str,
        takes_progress: bool,
        params: impl FnOnce(u64) -> Option<Verbatim>,
    ) -> Call {
        let (sender, events) = unbounded_channel();
        let mut state = self.inbox.state();
        state.last_id += 1;
        let id = state.last_id;
        if let Some(failure) = &state.closed {
            let _ = sender.send(Event::Done(Err(failure.clone())));
        } else {
            state.waiting.insert(id, Waiter { events: sender, takes_progress });
            self.send(Message::request(id, method, params(id)));
        }
        Call { id, events, inbox: Arc::clone(&self.inbox), cancellable: method != "initialize" }
    }
}

#[derive(Clone, Copy)]
enum Transport {
    Stdio,
    Http,
    Sse,
}

/// A request under way. Dropping it before its answer tells the server to cancel.
pub struct Call {
    id: u64,
    events: UnboundedReceiver<Event>,
    inbox: Arc<Inbox>,
    cancellable: bool,
}

impl Call {
    pub async fn next(&mut self) -> Event {
        self.events
            .recv()
            .await
            .unwrap_or_else(|| Event::Done(Err(Failure::new("the connection closed"))))
    }

    pub async fn finish(mut self) -> Result<Reply, Failure> {
        loop {
            if let Event::Done(outcome) = self.next().await {
                return outcome;
            }
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.inbox.state().waiting.remove(&self.id).is_some() && self.cancellable {
            let params = Verbatim::of(&json!({ "requestId": self.id }));
            let _ = self
                .inbox
                .outgoing
                .send(Message::notification("notifications/cancelled", Some(params)));
        }
    }
}
