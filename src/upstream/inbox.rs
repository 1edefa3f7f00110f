//! Matches what a server sends to the calls that are waiting for it.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::transport::stdio::StderrTail;
use super::{Failure, Line, Message, Reply, ServerSpec};
use crate::base::maps::HashMap;
use crate::mcp::catalog::Verbatim;

/// Takes a server's own requests and notifications. It may give the answer at once.
pub type Listener = Arc<dyn Fn(Message) -> Option<Message> + Send + Sync>;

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
    pub spec: ServerSpec,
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
    /// With the receiver from which a transport takes what is to be sent.
    pub fn new(spec: ServerSpec, listener: Listener) -> (Arc<Self>, UnboundedReceiver<Message>) {
        let (outgoing, receiver) = unbounded_channel();
        let inbox = Self {
            spec,
            stderr: StderrTail::default(),
            protocol_version: OnceLock::new(),
            outgoing,
            listener,
            state: Mutex::default(),
        };
        (Arc::new(inbox), receiver)
    }

    pub fn send(&self, message: Message) {
        let _ = self.outgoing.send(message);
    }

    pub fn is_open(&self) -> bool {
        self.state().closed.is_none()
    }

    /// Sends a request. `params` is given its ID.
    pub fn register(
        self: &Arc<Self>,
        method: &str,
        takes_progress: bool,
        params: impl FnOnce(u64) -> Option<Verbatim>,
    ) -> Call {
        let (sender, events) = unbounded_channel();
        let mut state = self.state();
        state.last_id += 1;
        let id = state.last_id;
        if let Some(failure) = &state.closed {
            let _ = sender.send(Event::Done(Err(failure.clone())));
        } else {
            state.waiting.insert(id, Waiter { events: sender, takes_progress });
            self.send(Message::request(id, method, params(id)));
        }
        Call { id, events, inbox: Arc::clone(self), cancellable: method != "initialize" }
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
        } else if !self.deliver_progress(&message)
            && let Some(response) = (self.listener)(message)
        {
            self.send(response);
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

    pub fn with_stderr(&self, failure: Failure) -> Failure {
        Failure { stderr: self.stderr.lines(&self.spec.secrets), ..failure }
    }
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
