//! What the client sends to the server: requests, notifications and answers.

use std::sync::Arc;

use super::LazyServer;
use super::start::Lease;
use crate::mcp::catalog::{Tool, Verbatim};
use crate::mcp::stateless::{LOG_LEVEL_KEY, with_meta};
use crate::upstream::{Cause, Failure, List, Message, Reply, Request, Session};

impl LazyServer {
    /// Starts the server if need be, and sends it a request. That is repeated, on a new session,
    /// only where the first attempt provably did not run.
    pub async fn request(self: &Arc<Self>, request: &Request<'_>) -> Result<Reply, Failure> {
        match self.attempt(self.connect_for_request().await?, request).await {
            Err(failure) if failure.cause == Cause::NotRun => {
                Box::pin(self.attempt(self.connect_for_request().await?, request)).await
            }
            outcome => outcome,
        }
    }

    /// However a start fails, the request has not run.
    async fn connect_for_request(self: &Arc<Self>) -> Result<Lease, Failure> {
        self.connect().await.map_err(|failure| match failure.cause {
            Cause::NeedsLogin => failure,
            _ => failure.because(Cause::NotRun),
        })
    }

    async fn attempt(&self, session: Lease, request: &Request<'_>) -> Result<Reply, Failure> {
        session.hand_over_roots().await;
        if session.is_stateless() {
            Box::pin(self.attempt_stateless(&session, request)).await
        } else {
            session.exchange(request, None).await
        }
    }

    /// Each request to a stateless server carries the log level. The headers of a call also repeat
    /// the arguments that the tool's schema marks with `x-mcp-header`, so the tool goes along.
    async fn attempt_stateless(
        &self,
        session: &Session,
        request: &Request<'_>,
    ) -> Result<Reply, Failure> {
        let tool = self.called_tool(session, request).await;
        let mut params = request.params.clone();
        if let Some(level) = self.log_level() {
            params = Some(with_meta(params.as_ref(), |meta| {
                meta.insert(LOG_LEVEL_KEY.to_owned(), level);
            }));
        }
        session.exchange(&Request { params, ..*request }, tool.as_ref()).await
    }

    async fn called_tool(&self, session: &Session, request: &Request<'_>) -> Option<Tool> {
        if request.method != "tools/call" {
            return None;
        }
        let catalog = match self.catalog() {
            Some(known) => known,
            None => self.relist(session, &List::ALL).await.ok()?,
        };
        let name: String = request.params.as_ref()?.member("name")?.parse()?;
        catalog.tools.iter().find(|tool| tool.name == name).cloned()
    }

    /// Keeps a request for each later session. It replaces an earlier one of the same method.
    pub fn set_up_with(&self, method: &str, params: Option<Verbatim>) {
        let set_up = &mut self.state().set_up;
        set_up.retain(|(earlier, _)| earlier != method);
        set_up.push((method.to_owned(), params));
    }

    fn log_level(&self) -> Option<Verbatim> {
        self.state().set_up.iter().find_map(|(_, params)| params.as_ref()?.member("level"))
    }

    /// Sends a notification, if the server is running.
    pub fn notify(&self, notification: Message) {
        if let Some(session) = &self.state().session {
            session.send(notification);
        }
    }

    /// Sends the answer to a server's question, unless the server has been restarted since it asked.
    pub fn answer(&self, session_number: u64, answer: Message) {
        let state = self.state();
        if session_number == state.sessions_started
            && let Some(inbox) = state.inbox.upgrade()
        {
            inbox.send(answer);
        }
    }
}
