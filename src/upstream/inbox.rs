//! Matches what a server sends to the calls that are waiting for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use futures::StreamExt;
use futures::channel::mpsc;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Notify, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::stderr_tail::StderrTail;
use super::{Backlog, Cause, Failure, Held, Line, Message, Reply, ServerSpec};
use crate::base::maps::HashMap;
use crate::mcp::catalog::Verbatim;

/// Takes a server's own requests and notifications. It may give the answer at once.
pub type Listener = Arc<dyn Fn(Message) -> Option<Message> + Send + Sync>;

pub enum Event {
    /// The parameters of a progress notification.
    Progress(Verbatim, Held),
    Done(Result<Reply, Failure>),
}

/// A transport's end of a session.
pub(super) struct Link {
    pub outgoing: UnboundedReceiver<Message>,
    pub inbox: Arc<Inbox>,
    pub stop: CancellationToken,
}

pub(super) struct Inbox {
    pub spec: ServerSpec,
    pub stderr: StderrTail,
    /// Known once the handshake is done.
    pub protocol_version: OnceLock<String>,
    pub backlog: Backlog,
    has_http_session: AtomicBool,
    /// How many of the server's requests await our client's answer. `None` before its first one.
    open_questions: watch::Sender<Option<usize>>,
    cancellations: Notify,
    outgoing: UnboundedSender<Message>,
    listener: Listener,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    waiting: HashMap<u64, Waiter>,
    /// Why it takes no more requests.
    closed: Option<Failure>,
    /// The transport is gone too, so not even a ping gets through.
    has_ended: bool,
    /// The questions of a stateless server's `input_required` result, which we put to the client.
    asked: HashMap<Verbatim, oneshot::Sender<Reply>>,
}

struct Waiter {
    /// Each call has one, and this kind of channel is far cheaper to make than tokio's.
    events: mpsc::UnboundedSender<Event>,
    progress_token: Option<u64>,
    /// The server has said yes to the HTTP request, and the answer is still to come.
    is_accepted: bool,
}

/// Some servers give a numeric ID back as a string.
fn number(id: &Verbatim) -> Option<u64> {
    id.text().trim_matches('"').parse().ok()
}

impl Inbox {
    /// With the receiver from which a transport takes what is to be sent.
    pub fn new(
        spec: ServerSpec,
        listener: Listener,
        backlog: Backlog,
    ) -> (Arc<Self>, UnboundedReceiver<Message>) {
        let (outgoing, receiver) = unbounded_channel();
        let inbox = Self {
            spec,
            stderr: StderrTail::default(),
            protocol_version: OnceLock::new(),
            backlog,
            has_http_session: AtomicBool::new(false),
            open_questions: watch::Sender::new(None),
            cancellations: Notify::new(),
            outgoing,
            listener,
            state: Mutex::default(),
        };
        (Arc::new(inbox), receiver)
    }

    pub fn send(&self, message: Message) {
        if let Some(id) = message.id.as_ref().filter(|_| message.method.is_none()) {
            let asker = self.state().asked.remove(id);
            if let Some(asker) = asker {
                let _ = asker.send(message.into_reply());
                return;
            }
            self.open_questions
                .send_modify(|open| *open = open.map(|count| count.saturating_sub(1)));
        }
        let _ = self.outgoing.send(message);
    }

    pub fn has_asked(&self) -> bool {
        self.open_questions.borrow().is_some()
    }

    pub async fn all_answered(&self) {
        let _ = self.open_questions.subscribe().wait_for(|open| open.unwrap_or(0) == 0).await;
    }

    pub async fn ask_client(&self, method: &str, params: Option<Verbatim>) -> Reply {
        let (sender, answer) = oneshot::channel();
        let id = {
            let mut state = self.state();
            state.last_id += 1;
            let id = state.last_id;
            state.asked.insert(Verbatim::of(&id), sender);
            id
        };
        if let Some(response) = (self.listener)(Message::request(id, method, params)) {
            self.send(response);
        }
        answer.await.unwrap_or_else(|_| Message::internal_error("the client gave no answer"))
    }

    /// Resolves if the caller gives up on a request.
    pub async fn abandoned(&self, id: &Verbatim) {
        loop {
            let cancellation = self.cancellations.notified();
            if !self.is_waiting_for(id) {
                return;
            }
            cancellation.await;
        }
    }

    /// Takes no more requests. Those under way may still be answered.
    pub fn retire(&self, failure: Failure) {
        self.state().closed.get_or_insert(failure);
    }

    pub fn is_open(&self) -> bool {
        self.state().closed.is_none()
    }

    /// The server keeps a session for us, which it may lose while the connection looks well.
    pub fn note_http_session(&self) {
        self.has_http_session.store(true, Ordering::Relaxed);
    }

    pub fn has_http_session(&self) -> bool {
        self.has_http_session.load(Ordering::Relaxed)
    }

    pub fn note_accepted(&self, id: &Verbatim) {
        let mut state = self.state();
        if let Some(waiter) = number(id).and_then(|id| state.waiting.get_mut(&id)) {
            waiter.is_accepted = true;
        }
    }

    /// Sends the request that `request` makes for an ID.
    pub fn register(
        self: &Arc<Self>,
        progress_token: Option<u64>,
        request: impl FnOnce(u64) -> Message,
    ) -> Call {
        let state = self.state();
        let refusal = state.closed.clone();
        self.enlist(state, refusal, progress_token, request)
    }

    /// Also on a retired session: a call that was under way on it may need to know why it failed.
    pub fn register_ping(self: &Arc<Self>) -> Call {
        let state = self.state();
        let refusal = state.has_ended.then(|| Failure::new("the connection closed"));
        self.enlist(state, refusal, None, |id| Message::request(id, "ping", None))
    }

    fn enlist(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, State>,
        refusal: Option<Failure>,
        progress_token: Option<u64>,
        request: impl FnOnce(u64) -> Message,
    ) -> Call {
        let (sender, events) = mpsc::unbounded();
        state.last_id += 1;
        let id = state.last_id;
        let request = request(id);
        let cancellable = request.method.as_deref() != Some("initialize");
        if let Some(failure) = refusal {
            let _ = sender.unbounded_send(Event::Done(Err(failure.because(Cause::NotRun))));
        } else {
            state.waiting.insert(id, Waiter { events: sender, progress_token, is_accepted: false });
            let _ = self.outgoing.send(request);
        }
        Call { id, events, inbox: Arc::clone(self), cancellable }
    }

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
        } else if !self.deliver_progress(&message) {
            if message.id.is_some() {
                self.open_questions.send_modify(|open| *open = Some(open.unwrap_or(0) + 1));
            }
            if let Some(response) = (self.listener)(message) {
                self.send(response);
            }
        }
    }

    fn deliver_progress(&self, message: &Message) -> bool {
        let (Some("notifications/progress"), Some(params)) =
            (message.method.as_deref(), &message.params)
        else {
            return false;
        };
        let state = self.state();
        let token = params.member("progressToken").and_then(|token| number(&token));
        let waiter =
            state.waiting.values().find(|waiter| token.is_some() && waiter.progress_token == token);
        waiter.is_some_and(|waiter| {
            waiter
                .events
                .unbounded_send(Event::Progress(
                    params.clone(),
                    self.backlog.hold(params.text().len()),
                ))
                .is_ok()
        })
    }

    pub fn is_waiting_for(&self, id: &Verbatim) -> bool {
        number(id).is_some_and(|id| self.state().waiting.contains_key(&id))
    }

    pub fn fail(&self, id: &Verbatim, failure: Failure) {
        self.finish(id, Err(failure));
    }

    fn finish(&self, id: &Verbatim, outcome: Result<Reply, Failure>) {
        if let Some(waiter) = number(id).and_then(|id| self.state().waiting.remove(&id)) {
            let _ = waiter.events.unbounded_send(Event::Done(outcome));
        }
    }

    /// Fails every call under way, and all later ones.
    pub fn close(&self, failure: Failure) {
        let mut failure = self.with_stderr(failure);
        if failure.cause == Cause::NotRun {
            failure.cause = Cause::Unknown;
        }
        let mut state = self.state();
        for (_, waiter) in state.waiting.drain() {
            let _ = waiter.events.unbounded_send(Event::Done(Err(failure.clone())));
        }
        state.closed.get_or_insert(failure);
        state.has_ended = true;
    }

    pub fn with_stderr(&self, failure: Failure) -> Failure {
        Failure { stderr: self.stderr.lines(&self.spec.secrets), ..failure }
    }
}

/// A request under way. Dropping it before its answer tells the server to cancel.
pub struct Call {
    id: u64,
    events: mpsc::UnboundedReceiver<Event>,
    inbox: Arc<Inbox>,
    cancellable: bool,
}

impl Call {
    pub async fn next(&mut self) -> Event {
        self.events
            .next()
            .await
            .unwrap_or_else(|| Event::Done(Err(Failure::new("the connection closed"))))
    }

    pub fn was_accepted(&self) -> bool {
        self.inbox.state().waiting.get(&self.id).is_some_and(|waiter| waiter.is_accepted)
    }

    pub async fn finish(mut self) -> Result<Reply, Failure> {
        self.outcome().await
    }

    pub async fn outcome(&mut self) -> Result<Reply, Failure> {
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
            self.inbox.cancellations.notify_waiters();
            let params = Verbatim::of(&json!({ "requestId": self.id }));
            let _ = self
                .inbox
                .outgoing
                .send(Message::notification("notifications/cancelled", Some(params)));
        }
    }
}
