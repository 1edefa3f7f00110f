//! One connection to one server: choosing its transport, the handshake, and sending requests.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio_util::sync::DropGuard;

use super::inbox::{Call, Inbox, Link, Listener};
use super::transport::{legacy_sse, stdio, streamable};
use super::{Failure, Gateway, Message, Reply, ServerSpec, error_text};
use crate::base::text::one_line;
use crate::mcp::catalog::{Catalog, Verbatim};
use crate::opencode::Endpoint;

/// The oldest revision of MCP that OpenCode accepts. Revisions are dates, so they compare as text.
const OLDEST_PROTOCOL: &str = "2024-10-07";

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
        spec: &ServerSpec,
        hello: Verbatim,
        listener: Listener,
    ) -> Result<Self, Failure> {
        let deadline = tokio::time::Instant::now() + spec.start_timeout;
        let attempt = async |transport: Transport| {
            let session = Self::over(transport, gateway, spec, Arc::clone(&listener))?;
            session.greet(hello.clone(), deadline).await
        };
        if matches!(spec.endpoint, Endpoint::Local { .. }) {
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
        spec: &ServerSpec,
        listener: Listener,
    ) -> Result<Self, Failure> {
        if gateway.stopping.is_cancelled() {
            return Err(Failure::new("mcp-triage is stopping").conclusive());
        }
        let (inbox, outgoing) = Inbox::new(spec.clone(), listener);
        let stop = gateway.stopping.child_token();
        let link = Link { outgoing, inbox: Arc::clone(&inbox), stop: stop.clone() };
        match transport {
            Transport::Stdio => gateway.connections.spawn(stdio::start(link, &gateway.env)?),
            Transport::Http => gateway.connections.spawn(streamable::start(link)?),
            Transport::Sse => gateway.connections.spawn(legacy_sse::start(link)?),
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
        answer.unwrap_or_else(|_| Err(self.timed_out(self.inbox.spec.start_timeout)))
    }

    pub fn timed_out(&self, limit: Duration) -> Failure {
        self.inbox.with_stderr(
            Failure::new(format!("no answer within {} s", limit.as_secs_f64())).conclusive(),
        )
    }

    pub(super) fn refusal(&self, method: &str, error: &Verbatim) -> Failure {
        let text = one_line(&self.inbox.spec.secrets.scrub(&error_text(error)), 200);
        self.inbox.with_stderr(Failure::new(format!("it refused {method}: {text}")))
    }

    pub fn is_open(&self) -> bool {
        self.inbox.is_open()
    }

    pub fn send(&self, message: Message) {
        self.inbox.send(message);
    }

    /// Sends a request as it is. Any progress goes to the listener.
    pub fn begin(&self, method: &str, params: Option<Verbatim>) -> Call {
        self.inbox.register(method, false, |_| params)
    }

    /// Sends a request with a progress token of our own, so that its progress comes as events.
    pub fn begin_with_progress(&self, method: &str, mut params: Map<String, Value>) -> Call {
        self.inbox.register(method, true, |id| {
            if let Some(meta) = params.entry("_meta").or_insert_with(|| json!({})).as_object_mut() {
                meta.insert("progressToken".to_owned(), id.into());
            }
            Some(Verbatim::of(&params))
        })
    }
}

#[derive(Clone, Copy)]
enum Transport {
    Stdio,
    Http,
    Sse,
}
