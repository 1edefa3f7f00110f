//! What the server says unasked. Most goes to the client as it is. That a list has changed is
//! passed on only once we have the new list, and only if it does differ.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::LazyServer;
use crate::mcp::catalog::Catalog;
use crate::upstream::as_opencode::opencode_listener;
use crate::upstream::inbox::Listener;
use crate::upstream::{List, Message};

/// Notices of a changed list often come in a burst. The wait before a listing gathers them, and
/// grows while they keep coming.
const FIRST_WAIT: Duration = Duration::from_millis(20);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const QUIET_TIME: Duration = Duration::from_millis(500);

/// Sessions count from 1, so this marks a notification that we made ourselves.
const NO_SESSION: u64 = 0;

#[derive(Default)]
pub(super) struct StaleLists {
    /// Those that have changed, and that no listing has begun on yet.
    lists: Vec<List>,
    /// When notices last led to a listing, and after what wait.
    last_listing: Option<(Instant, Duration)>,
}

impl StaleLists {
    /// Returns how long to wait before listing, unless a listing is already due.
    fn add(&mut self, changed: &[List]) -> Option<Duration> {
        let is_due = !self.lists.is_empty();
        let is_stale = |list: &List| changed.contains(list) || self.lists.contains(list);
        self.lists = List::ALL.into_iter().filter(is_stale).collect();
        if is_due {
            return None;
        }
        match self.last_listing {
            Some((at, wait)) if at.elapsed() < QUIET_TIME => Some((4 * wait).min(LONGEST_WAIT)),
            _ => Some(FIRST_WAIT),
        }
    }

    fn take(&mut self, waited: Duration) -> Vec<List> {
        self.last_listing = Some((Instant::now(), waited));
        std::mem::take(&mut self.lists)
    }
}

impl LazyServer {
    pub(super) fn listener(self: &Arc<Self>, session_number: u64) -> Listener {
        let server = Arc::downgrade(self);
        let answer_as_opencode = opencode_listener(&self.gateway.env);
        Arc::new(move |message| {
            let server = server.upgrade()?;
            let changed: Vec<List> = List::ALL
                .into_iter()
                .filter(|list| message.method == Some(list.changed_notification()))
                .collect();
            if !changed.is_empty() {
                server.note_stale(&changed);
                return None;
            }
            // A server may ping during its handshake, when the client cannot be asked yet.
            let is_ping = message.method.as_deref() == Some("ping");
            match &server.client {
                Some(client) if !is_ping => {
                    client(&server, session_number, message);
                    None
                }
                _ => answer_as_opencode(message),
            }
        })
    }

    fn note_stale(self: Arc<Self>, changed: &[List]) {
        let wait = self.state().stale.add(changed);
        if let Some(wait) = wait {
            let known = self.catalog();
            tokio::spawn(self.follow_notices(wait, known));
        }
    }

    /// Lists again, and tells the client what differs from `known`.
    async fn follow_notices(self: Arc<Self>, wait: Duration, known: Option<Arc<Catalog>>) {
        tokio::time::sleep(wait).await;
        // Notices that come while an earlier listing is under way still join this one.
        drop(self.listing.lock().await);
        let mut stale = self.state().stale.take(wait);
        // No lease, so that a server cannot keep itself from going idle by sending notices.
        let session = self.state().session.clone();
        if let Some(session) = session
            && let Ok(fresh) = self.relist(&session, &stale).await
            && let Some(known) = known
        {
            stale = differing(&stale, &known, &fresh);
        }
        self.announce(&stale);
    }

    /// After a start: tells the client where the live lists are not the cached ones that it has.
    pub(super) async fn check_catalog(self: Arc<Self>) {
        let (Some(known), Some(lease)) = (self.catalog(), self.lease()) else { return };
        if let Ok(fresh) = self.relist(&lease, &List::ALL).await {
            self.announce(&differing(&List::ALL, &known, &fresh));
        }
    }

    fn announce(self: &Arc<Self>, changed: &[List]) {
        let Some(client) = &self.client else { return };
        let mut methods: Vec<String> =
            changed.iter().map(|list| list.changed_notification()).collect();
        // Resources and their templates share one notification.
        methods.dedup();
        for method in methods {
            client(self, NO_SESSION, Message::notification(&method, None));
        }
    }
}

fn differing(lists: &[List], known: &Catalog, fresh: &Catalog) -> Vec<List> {
    lists.iter().copied().filter(|list| list.items(known) != list.items(fresh)).collect()
}
