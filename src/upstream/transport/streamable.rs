//! The streamable HTTP transport: a POST for each message, answered by JSON or by events.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, Url};

use super::http::{accepted, client, send_all, unreachable};
use super::sse_parser::Events;
use crate::mcp::catalog::Verbatim;
use crate::upstream::inbox::{Inbox, Link};
use crate::upstream::{Failure, Line, MAX_MESSAGE_BYTES, Message};

const NAME: &str = "streamable HTTP";
const SESSION: &str = "mcp-session-id";

/// How long we wait for a server to note that the session is over.
const GOODBYE_TIME: Duration = Duration::from_millis(300);
/// The pause before a broken stream is taken up again, unless the server asks for another.
const RESUME_PAUSE: Duration = Duration::from_millis(500);

pub fn start(Link { outgoing, inbox, stop }: Link) -> Result<impl Future<Output = ()>, Failure> {
    let (client, url) = client(&inbox.spec)?;
    Ok(async move {
        let connection = Connection {
            client,
            url,
            inbox: &inbox,
            session: Mutex::default(),
            ready: Default::default(),
        };
        let working = async {
            tokio::join!(
                send_all(outgoing, |message| connection.post(message)),
                connection.listen()
            )
        };
        stop.run_until_cancelled(working).await;
        inbox.close(Failure::new("it was stopped"));
        if connection.has_session() {
            let _ = connection.request(Method::DELETE).timeout(GOODBYE_TIME).send().await;
        }
    })
}

struct Connection<'a> {
    client: Client,
    url: Url,
    inbox: &'a Inbox,
    /// The headers that the handshake has settled.
    session: Mutex<HeaderMap>,
    ready: tokio::sync::Notify,
}

impl Connection<'_> {
    fn session(&self) -> MutexGuard<'_, HeaderMap> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_session(&self) -> bool {
        self.session().contains_key(SESSION)
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let mut headers = self.session().clone();
        let version = self
            .inbox
            .protocol_version
            .get()
            .and_then(|version| HeaderValue::try_from(version).ok());
        headers.extend(version.map(|version| {
            (reqwest::header::HeaderName::from_static("mcp-protocol-version"), version)
        }));
        let accepts = if method == Method::GET {
            "text/event-stream"
        } else {
            "application/json, text/event-stream"
        };
        self.client.request(method, self.url.clone()).headers(headers).header(ACCEPT, accepts)
    }

    async fn post(&self, message: Message) {
        let sent = self
            .request(Method::POST)
            .header(CONTENT_TYPE, "application/json")
            .body(message.encode())
            .send()
            .await;
        // The standard says 404 for a session that a restarted server does not know. Many say 400.
        let is_lost = sent.as_ref().map_or_else(reqwest::Error::is_connect, |response| {
            self.has_session() && matches!(response.status().as_u16(), 400 | 404)
        });
        let outcome = match (accepted(&self.inbox.spec, NAME, sent), message.request_id()) {
            (Ok(response), Some(id)) => self.read_answer(response, id).await,
            (outcome, _) => outcome.map(drop),
        };
        match (outcome, message.request_id()) {
            // Closing it makes the next call start a new session. This one is not sent again.
            (Err(failure), Some(_)) if is_lost => self.inbox.close(failure),
            (Err(failure), Some(id)) => self.inbox.fail(id, failure),
            _ if message.method.as_deref() == Some("notifications/initialized") => {
                self.ready.notify_one()
            }
            _ => {}
        }
    }

    async fn read_answer(&self, response: Response, id: &Verbatim) -> Result<(), Failure> {
        if let Some(session) = response.headers().get(SESSION) {
            self.session().insert(SESSION, session.clone());
        }
        let is_answered = || !self.inbox.is_waiting_for(id);
        let kind = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|kind| kind.to_str().ok())
            .unwrap_or_default();
        if kind.starts_with("text/event-stream") {
            self.follow(Events::of(response), is_answered).await;
            return if is_answered() {
                Ok(())
            } else {
                Err(Failure::new("it closed the connection"))
            };
        }
        // With 202, the answer is to come on the stream that we listen to.
        let is_deferred = response.status().as_u16() == 202;
        self.inbox.deliver_line(Line::Whole(self.body(response).await?));
        if is_answered() || is_deferred {
            Ok(())
        } else {
            Err(Failure::new("its answer is not MCP"))
        }
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) =
            response.chunk().await.map_err(|cause| unreachable(&self.inbox.spec, NAME, &cause))?
        {
            // A message is passed on as one line, and JSON has line breaks only as spacing.
            body.extend(
                chunk.iter().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { *byte }),
            );
            if body.len() > MAX_MESSAGE_BYTES {
                return Err(Failure::too_large());
            }
        }
        Ok(body)
    }

    /// Reads a stream, and takes it up again where the server has numbered its events.
    /// That fetches what we missed; it does not repeat the request.
    async fn follow(&self, mut events: Events, is_done: impl Fn() -> bool) {
        loop {
            events.deliver(self.inbox, &is_done).await;
            let Some(last_id) = events.last_id.take().filter(|_| !is_done()) else { return };
            tokio::time::sleep(events.retry.unwrap_or(RESUME_PAUSE)).await;
            match self.request(Method::GET).header("last-event-id", &last_id).send().await {
                Ok(response) if response.status().is_success() => {
                    events = Events::of(response);
                    events.last_id = Some(last_id);
                }
                // The server is gone, and with it the session.
                Err(cause) => {
                    return self.inbox.close(unreachable(&self.inbox.spec, NAME, &cause));
                }
                Ok(_) => return,
            }
        }
    }

    /// The stream on which a server speaks unasked. It need not offer one.
    async fn listen(&self) {
        self.ready.notified().await;
        if let Ok(response) =
            self.request(Method::GET).send().await.and_then(Response::error_for_status)
        {
            self.follow(Events::of(response), || false).await;
        }
    }
}
