//! A server that starts when it is first used, and again after it dies.
//!
//! `start` gets a session, `requests` sends on it, `catalog` keeps the server's lists, and
//! `notices` follows what the server says unasked.

mod catalog;
mod notices;
mod requests;
mod start;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use notices::StaleLists;
use start::{FailedStart, Usage};

use super::as_opencode::opencode_hello;
use super::inbox::Inbox;
use super::{Failure, Gateway, Message, ServerSpec, Session};
use crate::mcp::catalog::{Catalog, Verbatim};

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
    /// The parameters of `initialize`.
    hello: Verbatim,
    /// Requests that each new session gets, such as `logging/setLevel`.
    set_up: Vec<(String, Option<Verbatim>)>,
    session: Option<Arc<Session>>,
    /// The newest session's. It is there before `session` is, since a server may ask for the
    /// roots in the middle of its handshake.
    inbox: Weak<Inbox>,
    sessions_started: u64,
    failed_start: Option<FailedStart>,
    usage: Usage,
    catalog: Option<Arc<Catalog>>,
    cache_key: String,
    stale: StaleLists,
}

pub enum Status {
    Connected,
    Failed { ago: Duration, failure: Failure },
    Stopped,
}

impl LazyServer {
    /// Without a `client`, the server's own requests are answered as OpenCode would answer them.
    pub fn new(gateway: Arc<Gateway>, spec: ServerSpec, client: Option<Client>) -> Arc<Self> {
        let state = State {
            hello: opencode_hello(),
            set_up: Vec::new(),
            session: None,
            inbox: Weak::new(),
            sessions_started: 0,
            failed_start: None,
            usage: Usage::none(),
            catalog: None,
            cache_key: spec.key.clone(),
            stale: StaleLists::default(),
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

    pub fn status(&self) -> Status {
        let state = self.state();
        if state.session.as_ref().is_some_and(|session| session.is_open()) {
            return Status::Connected;
        }
        match &state.failed_start {
            Some(FailedStart { at, failure, .. }) => {
                Status::Failed { ago: at.elapsed(), failure: failure.clone() }
            }
            None => Status::Stopped,
        }
    }

    /// It starts again when it is next used. Calls under way go on.
    pub fn stop(&self) {
        self.state().session = None;
    }
}
