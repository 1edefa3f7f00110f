//! What goes out to our client: answers, and what servers say and ask unasked.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use serde_json::json;
use tokio::io::{AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::CANCELLED;
use super::questions::Questions;
use crate::base::maps::HashMap;
use crate::mcp::catalog::Verbatim;
use crate::mcp::stateless::{SUBSCRIPTION_KEY, with_meta};
use crate::upstream::{Backlog, Held, LazyServer, Message};

/// How much of what servers say before the client is ready is kept for it.
const MOST_EARLY_BYTES: usize = 1 << 20;

pub(super) enum Output {
    Message(Message, Held),
    /// The client has finished its handshake, so servers may now speak to it.
    Ready,
    End,
}

/// A server's question, under the ID that the server gave it.
struct Asker {
    server: Weak<LazyServer>,
    session: u64,
    id: Verbatim,
}

#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    output: UnboundedSender<Output>,
    outgoing: Mutex<Option<UnboundedReceiver<Output>>>,
    backlog: Backlog,
    state: Mutex<State>,
    /// Set for a stateless client, which can be asked only in the result of one of its requests.
    questions: OnceLock<Questions>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    /// Servers count their requests from 0, also after a restart, so each gets an ID of ours.
    askers: HashMap<Verbatim, Asker>,
    /// What each `subscriptions/listen` of a stateless client wants to hear, by its ID.
    subscriptions: HashMap<Verbatim, Verbatim>,
}

impl Client {
    pub fn new(backlog: Backlog) -> Self {
        let (output, outgoing) = unbounded_channel();
        let outgoing = Mutex::new(Some(outgoing));
        Self(Arc::new(Shared {
            output,
            outgoing,
            backlog,
            state: Mutex::default(),
            questions: OnceLock::new(),
        }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn put(&self, output: Output) {
        let _ = self.0.output.send(output);
    }

    pub(super) fn turn_stateless(&self) -> &Questions {
        self.0.questions.get_or_init(Questions::default)
    }

    /// `None` ends the subscription.
    pub(super) fn subscribe(&self, id: Verbatim, wanted: Option<Verbatim>) {
        let subscriptions = &mut self.state().subscriptions;
        subscriptions.remove(&id);
        subscriptions.extend(wanted.map(|wanted| (id, wanted)));
    }

    pub fn send(&self, message: Message) {
        match (self.0.questions.get(), message.method.as_deref()) {
            (Some(questions), Some(_)) if message.id.is_some() => questions.add(message),
            (Some(_), Some(method)) if let Some(topic) = topic_of(method) => {
                self.publish(&topic, &message)
            }
            _ => self.put_message(message),
        }
    }

    fn publish(&self, topic: &str, message: &Message) {
        let wants = |wanted: Verbatim| match wanted.parse::<Vec<String>>() {
            Some(uris) => {
                let uri = message.param("uri").and_then(|uri| uri.parse::<String>());
                uri.is_some_and(|uri| uris.iter().any(|watched| uri.starts_with(watched)))
            }
            None => wanted.text() != "false",
        };
        let subscriptions = self.state().subscriptions.clone();
        for (id, _) in
            subscriptions.into_iter().filter(|(_, all)| all.member(topic).is_some_and(wants))
        {
            let params = with_meta(message.params.as_ref(), |meta| {
                drop(meta.insert(SUBSCRIPTION_KEY.to_owned(), id))
            });
            let mut copy = message.clone();
            copy.params = Some(params);
            self.put_message(copy);
        }
    }

    fn put_message(&self, message: Message) {
        let size = message.pieces().iter().map(|piece| piece.len()).sum();
        let held = self.0.backlog.hold(size);
        self.put(Output::Message(message, held));
    }

    /// Passes on a server's request or notification.
    pub fn relay(&self, server: &Arc<LazyServer>, session: u64, mut message: Message) {
        let mut state = self.state();
        let server = Arc::downgrade(server);
        if let Some(id) = message.id.take() {
            state.last_id += 1;
            let ours = Verbatim::of(&state.last_id);
            state.askers.insert(ours.clone(), Asker { server, session, id });
            message.id = Some(ours);
        } else if message.method.as_deref() == Some(CANCELLED) {
            let theirs = message.param("requestId");
            let is_it = |asker: &Asker| {
                asker.server.ptr_eq(&server)
                    && asker.session == session
                    && Some(&asker.id) == theirs.as_ref()
            };
            let Some((ours, _)) = state.askers.extract_if(|_, asker| is_it(asker)).next() else {
                return;
            };
            message.params = Some(Verbatim::of(&json!({ "requestId": ours })));
        }
        drop(state);
        self.send(message);
    }

    pub(super) fn take_answer(&self, mut answer: Message) {
        let asker = answer.id.as_ref().and_then(|id| self.state().askers.remove(id));
        if let Some((server, asker)) =
            asker.and_then(|asker| Some((asker.server.upgrade()?, asker)))
        {
            answer.id = Some(asker.id);
            server.answer(asker.session, answer);
        }
    }

    pub(super) async fn write(&self, stdout: impl AsyncWrite + Unpin) -> std::io::Result<()> {
        let outgoing = self.0.outgoing.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(mut outgoing) = outgoing else { return Ok(()) };
        // It joins the pieces of a small message, and lets a large payload pass.
        let mut stdout = BufWriter::new(stdout);
        let mut early: Option<Vec<u8>> = Some(Vec::new());
        loop {
            match (outgoing.recv().await, &mut early) {
                (None | Some(Output::End), _) => return Ok(()),
                (Some(Output::Ready), early) => {
                    stdout.write_all(&early.take().unwrap_or_default()).await?;
                    stdout.flush().await?;
                }
                (Some(Output::Message(message, _)), Some(early)) if message.method.is_some() => {
                    if early.len() < MOST_EARLY_BYTES {
                        early.extend(message.encode());
                    }
                }
                (Some(Output::Message(message, _held)), _) => {
                    for piece in message.pieces() {
                        stdout.write_all(piece.as_bytes()).await?;
                    }
                    stdout.flush().await?;
                }
            }
        }
    }
}

/// The key by which a stateless client subscribes to a notification, if it has to.
fn topic_of(method: &str) -> Option<String> {
    match method.strip_prefix("notifications/")? {
        "resources/updated" => Some("resourceSubscriptions".to_owned()),
        other => Some(format!("{}ListChanged", other.strip_suffix("/list_changed")?)),
    }
}
