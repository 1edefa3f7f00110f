//! The one place that decides whether a server has lost our session.
//!
//! The standard says that a restarted server answers a stale session with 404. Real ones also
//! answer with 400, with an error under 200, with a stream that has no result, or not at all. Each
//! of these may just as well be one bad call, so a ping on the same session decides.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::timeout;

use super::inbox::Inbox;
use super::{Cause, Failure, Message, Reply};
use crate::mcp::message::speaks_of_session;

const PING_TIME: Duration = Duration::from_secs(2);

pub struct Liveness {
    inbox: Arc<Inbox>,
    /// A request timed out or was cancelled, so nobody saw how it ended.
    is_in_doubt: AtomicBool,
}

enum Ping {
    /// Or the server is too busy to say.
    Alive,
    /// It took the ping and gave no answer, as on a stream that stays open and empty.
    Swallowed,
    Lost {
        status: Option<u16>,
    },
}

impl Liveness {
    pub fn of(inbox: &Arc<Inbox>) -> Self {
        Self { inbox: Arc::clone(inbox), is_in_doubt: AtomicBool::new(false) }
    }

    /// Runs `request`, and retires the session if its outcome shows that it is lost. The failure's
    /// cause is `NotRun` only on proof that the request did not run.
    pub async fn watch(
        &self,
        request: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<Reply, Failure> {
        if self.is_in_doubt.swap(false, Ordering::Relaxed) && self.inbox.has_http_session() {
            Box::pin(self.check(|ping| !matches!(ping, Ping::Alive))).await;
        }
        let unfinished = Doubt(&self.is_in_doubt);
        let outcome = request.await;
        let outcome = match outcome {
            Ok(Ok(result)) => Ok(Ok(result)),
            Err(failure) if failure.is_timeout => return Err(failure),
            failed => Box::pin(self.settle(failed)).await,
        };
        std::mem::forget(unfinished);
        outcome
    }

    async fn settle(&self, outcome: Result<Reply, Failure>) -> Result<Reply, Failure> {
        let mut failure = match outcome {
            Ok(reply) => {
                if reply.as_ref().is_err_and(speaks_of_session) && self.has_state() {
                    self.check(|ping| matches!(ping, Ping::Lost { .. })).await;
                }
                return Ok(reply);
            }
            Err(failure) => failure,
        };
        if self.is_lost_after(&mut failure).await {
            self.inbox.retire(failure.clone());
        }
        match failure.rpc_error.take() {
            Some(error) if failure.cause != Cause::NotRun => Ok(Err(error)),
            _ => Err(failure),
        }
    }

    async fn is_lost_after(&self, failure: &mut Failure) -> bool {
        if failure.cause == Cause::NotRun {
            return true;
        }
        if !self.inbox.has_http_session() {
            let is_named = failure.rpc_error.as_ref().is_some_and(speaks_of_session);
            return is_named && self.has_state() && matches!(self.ping().await, Ping::Lost { .. });
        }
        if failure.status == Some(401) || failure.cause == Cause::NeedsLogin {
            return failure.status == Some(401);
        }
        match (failure.status, self.ping().await) {
            (Some(404), Ping::Lost { status: Some(404) }) => {
                failure.cause = Cause::NotRun;
                true
            }
            (_, Ping::Lost { .. }) | (None, Ping::Swallowed) => true,
            // With an error of its own, a 404 is a tool's "no such item".
            (Some(404), _) => failure.rpc_error.is_none(),
            _ => false,
        }
    }

    /// False during the handshake, and for a stateless server.
    fn has_state(&self) -> bool {
        self.inbox.protocol_version.get().is_some()
    }

    async fn check(&self, is_lost: impl Fn(Ping) -> bool) {
        if is_lost(self.ping().await) {
            self.inbox.retire(Failure::new("it no longer knows our session"));
        }
    }

    async fn ping(&self) -> Ping {
        let mut call = self.inbox.register_ping();
        match timeout(PING_TIME, call.outcome()).await {
            Ok(Ok(Err(error))) if speaks_of_session(&error) => Ping::Lost { status: None },
            Ok(Ok(_)) => Ping::Alive,
            Ok(Err(failure)) => {
                let is_busy = matches!(failure.status, Some(429 | 502..=504));
                let has_no_ping = failure.rpc_error.as_ref().is_some_and(|error| {
                    Message::is_unknown_method(error) && !speaks_of_session(error)
                });
                if is_busy || has_no_ping {
                    Ping::Alive
                } else {
                    Ping::Lost { status: failure.status }
                }
            }
            Err(_) if call.was_accepted() => Ping::Swallowed,
            Err(_) => Ping::Alive,
        }
    }
}

/// Raises the doubt when it is dropped, as it is with a request that is cancelled.
struct Doubt<'a>(&'a AtomicBool);

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
