//! Starts the server when it is needed, holds back after a failed start, and stops it when idle.

use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::LazyServer;
use crate::base::text::ago;
use crate::upstream::{Cause, Failure, Session};

/// After a failed start, calls get the same reason for this long.
const BACK_OFF: Duration = Duration::from_secs(60);
/// A remote server that fails sooner than this may just be restarting, and costs little to try again.
const QUICK_FAILURE: Duration = Duration::from_secs(2);

pub(super) struct FailedStart {
    pub at: Instant,
    pub failure: Failure,
    backs_off: bool,
}

pub(super) struct Usage {
    leases: usize,
    last_used: Instant,
}

impl Usage {
    pub fn none() -> Self {
        Self { leases: 0, last_used: Instant::now() }
    }

    fn idle_time(&self) -> Duration {
        if self.leases > 0 { Duration::ZERO } else { self.last_used.elapsed() }
    }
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
        let usage = &mut self.server.state().usage;
        usage.leases -= 1;
        usage.last_used = Instant::now();
    }
}

impl LazyServer {
    pub async fn connect(self: &Arc<Self>) -> Result<Lease, Failure> {
        if let Some(lease) = self.lease() {
            return Ok(lease);
        }
        // In a task of its own, so that one cancelled call does not undo the start for others.
        let starting = tokio::spawn(Arc::clone(self).start());
        starting.await.unwrap_or_else(|_| Err(Failure::new("mcp-triage is stopping")))
    }

    pub fn end_back_off(&self) {
        self.state().failed_start = None;
    }

    /// `None` unless the server is running.
    pub(super) fn lease(self: &Arc<Self>) -> Option<Lease> {
        let mut state = self.state();
        let session = state.session.clone().filter(|session| session.is_open())?;
        state.usage.leases += 1;
        Some(Lease { session, server: Arc::clone(self) })
    }

    async fn start(self: Arc<Self>) -> Result<Lease, Failure> {
        let _only_starter = self.starting.lock().await;
        if let Some(lease) = self.lease() {
            return Ok(lease);
        }
        self.check_back_off()?;
        let (hello, session_number) = {
            let mut state = self.state();
            state.session = None;
            state.sessions_started += 1;
            (state.hello.clone(), state.sessions_started)
        };
        let began = Instant::now();
        let listener = self.listener(session_number);
        let keep_inbox = |inbox: &_| self.state().inbox = Arc::downgrade(inbox);
        match Session::open(&self.gateway, &self.spec, hello, listener, keep_inbox).await {
            Ok(session) => Ok(self.adopt(Arc::new(session), session_number)),
            Err(failure) => {
                self.note_failed_start(failure.clone(), began.elapsed());
                Err(failure)
            }
        }
    }

    fn check_back_off(&self) -> Result<(), Failure> {
        let state = self.state();
        let Some(FailedStart { at, failure, backs_off: true }) = &state.failed_start else {
            return Ok(());
        };
        let elapsed = at.elapsed();
        if elapsed >= BACK_OFF {
            return Ok(());
        }
        let wait = (BACK_OFF - elapsed).as_secs() + 1;
        let reason = format!(
            "it failed to start {}, and will not be tried again for {wait} s: {}",
            ago(elapsed),
            failure.reason
        );
        Err(Failure { reason, ..failure.clone() })
    }

    fn note_failed_start(&self, failure: Failure, took: Duration) {
        let may_be_restarting = self.spec.endpoint.url().is_some() && took < QUICK_FAILURE;
        let backs_off = failure.cause != Cause::NeedsLogin && !may_be_restarting;
        self.state().failed_start = Some(FailedStart { at: Instant::now(), failure, backs_off });
    }

    /// Makes a new session the current one.
    fn adopt(self: &Arc<Self>, session: Arc<Session>, session_number: u64) -> Lease {
        let mut state = self.state();
        state.failed_start = None;
        if !session.is_stateless() {
            for (method, params) in &state.set_up {
                tokio::spawn(session.begin(method, params.clone(), None).finish());
            }
        }
        state.session = Some(Arc::clone(&session));
        state.usage.leases += 1;
        if state.catalog.is_some() {
            tokio::spawn(Arc::clone(self).check_catalog());
        }
        if let Some(limit) = self.spec.idle_timeout {
            tokio::spawn(stop_when_idle(Arc::downgrade(self), session_number, limit));
        }
        Lease { session, server: Arc::clone(self) }
    }
}

async fn stop_when_idle(server: Weak<LazyServer>, session_number: u64, limit: Duration) {
    let mut wait = limit;
    loop {
        tokio::time::sleep(wait).await;
        let Some(server) = server.upgrade() else { return };
        let mut state = server.state();
        if state.sessions_started != session_number {
            return;
        }
        wait = limit.saturating_sub(state.usage.idle_time());
        if wait.is_zero() {
            state.session = None;
            return;
        }
    }
}
