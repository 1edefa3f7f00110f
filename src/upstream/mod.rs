//! The gateway to MCP servers: transports, sessions, and starting a server when it is first used.
//!
//! Messages stay as JSON text from end to end. Typed MCP models drop the fields that they do not
//! know, and refuse a whole list for one odd tool, which a direct connection would not do.

mod account;
mod as_opencode;
pub mod auth;
mod backlog;
pub mod cache;
mod failure;
mod inbox;
mod lazy;
mod lines;
mod listing;
mod liveness;
mod protocol;
pub mod secrets;
mod server_spec;
mod session;
mod stderr_tail;
mod transport;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use crate::mcp::message::{Message, Reply, error_text};
pub use as_opencode::{NEWEST_PROTOCOL, opencode_hello};
pub use backlog::{Backlog, Held};
pub use failure::{Cause, Failure};
use inbox::Event;
pub use lazy::{LazyServer, Status};
pub use lines::{Line, Lines, MAX_MESSAGE_BYTES};
pub use listing::List;
pub use server_spec::ServerSpec;
pub use session::{Progress, Request, Session};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use transport::network::Clients;

use crate::base::env::Env;
use crate::mcp::catalog::Catalog;
use crate::upstream::cache::Cache;

/// A server that was only listed has nothing to save, and the user is waiting.
const LISTED_EXIT_GRACE: Duration = Duration::from_millis(200);
/// A refresh token that was spent is lost unless the answer is stored, so an exit waits this long.
const LAST_RENEWAL_TIME: Duration = Duration::from_secs(3);

/// What all connections of one process share.
pub struct Gateway {
    pub env: Arc<Env>,
    pub cache: Arc<Cache>,
    pub backlog: Backlog,
    http_clients: OnceLock<Result<Clients, Failure>>,
    /// One for each local server that may be listed at a time.
    listing_slots: Arc<Semaphore>,
    connections: TaskTracker,
    renewals: TaskTracker,
    stopping: CancellationToken,
}

impl Gateway {
    pub fn new(env: Arc<Env>, cache: Arc<Cache>) -> Arc<Self> {
        Arc::new(Self {
            env,
            cache,
            backlog: Backlog::default(),
            http_clients: OnceLock::new(),
            listing_slots: Arc::new(Semaphore::new(transport::process::most_at_once())),
            connections: TaskTracker::new(),
            renewals: TaskTracker::new(),
            stopping: CancellationToken::new(),
        })
    }

    /// Connects as OpenCode would, lists everything, and disconnects.
    pub async fn list_once(&self, spec: &ServerSpec) -> Result<Catalog, Failure> {
        tracing::debug!(server = ?spec.name, "listing");
        let slot = Arc::clone(&self.listing_slots).acquire_owned().await.ok();
        let deadline = tokio::time::Instant::now() + spec.start_timeout;
        let hurried = spec.hurried(LISTED_EXIT_GRACE, slot);
        let session = Session::open(
            self,
            &hurried,
            opencode_hello(),
            as_opencode::opencode_listener(&self.env),
            |_| {},
        )
        .await?;
        listing::fetch(&session, &List::ALL, Catalog::default(), deadline).await
    }

    /// Whether one more server might run into the limit on open files.
    pub fn is_crowded(&self) -> bool {
        self.connections.len() >= transport::process::most_at_once()
    }

    fn http_clients(&self) -> Result<Clients, Failure> {
        self.http_clients.get_or_init(|| Clients::new(&self.env)).clone()
    }

    /// Stops every server, and waits until its processes are gone.
    pub async fn shut_down(&self) {
        self.stopping.cancel();
        self.connections.close();
        self.connections.wait().await;
        self.renewals.close();
        let _ = tokio::time::timeout(LAST_RENEWAL_TIME, self.renewals.wait()).await;
    }
}

/// Resolves when the process is asked to end. Once it is called, such a signal no longer kills.
pub fn termination() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()]
            .map(|kind| signal(kind).ok())
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c().ok()];
    let waits = signals.map(|signal| {
        Box::pin(async move {
            match signal {
                Some(mut signal) => drop(signal.recv().await),
                None => std::future::pending().await,
            }
        })
    });
    async { drop(futures::future::select_all(waits).await) }
}
