//! The streamable HTTP transport: a POST for each message, answered by JSON or by events.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, Response};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::events::Events;
use super::http::{EVENTS, Http, JSON_OR_EVENTS, header, send_all};
use crate::mcp::catalog::Verbatim;
use crate::upstream::inbox::{Inbox, Link};
use crate::upstream::{Failure, Line, Message};

/// How long we wait for a server to note that the session is over.
const GOODBYE_TIME: Duration = Duration::from_millis(300);
/// How long the first call waits for the stream on which a server speaks unasked.
const STREAM_TIME: Duration = Duration::from_secs(1);
/// How long an answered call's stream has to end, which frees its connection for the next call.
const ENDING_TIME: Duration = Duration::from_millis(100);
/// The pause before a broken stream is taken up again, unless the server asks for another.
pub const FIRST_PAUSE: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub async fn run(Link { outgoing, inbox, stop }: Link, http: Http) {
    let connection =
        Connection { http, inbox: &inbox, initialized: Notify::new(), listening: Notify::new() };
    let working = async {
        tokio::join!(send_all(outgoing, |message| connection.post(message)), connection.listen())
    };
    stop.run_until_cancelled(working).await;
    inbox.close(Failure::new("it was stopped"));
    if connection.http.has_session() {
        let _ = timeout(GOODBYE_TIME, connection.send(Method::DELETE, None, None)).await;
    }
}

struct Connection<'a> {
    http: Http,
    inbox: &'a Inbox,
    initialized: Notify,
    listening: Notify,
}

fn is_stream(response: &Response) -> bool {
    response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(EVENTS.as_bytes()))
}

impl Connection<'_> {
    async fn send(
        &self,
        method: Method,
        message: Option<&Message>,
        last_event: Option<&str>,
    ) -> Result<Response, Failure> {
        let accepts = if method == Method::GET { EVENTS } else { JSON_OR_EVENTS };
        let usual = [
            ("accept", Some(accepts)),
            ("mcp-protocol-version", self.inbox.protocol_version.get().map(String::as_str)),
            ("last-event-id", last_event),
        ];
        let mut headers: HeaderMap =
            usual.into_iter().filter_map(|(name, value)| header(name, value?)).collect();
        headers.extend(
            message
                .iter()
                .flat_map(|message| &message.headers)
                .filter_map(|(name, value)| header(name, value)),
        );
        self.http.send(method, &self.http.url, headers, message).await
    }

    async fn post(&self, message: Message) {
        let Some(id) = message.request_id() else {
            let _ = self.send(Method::POST, Some(&message), None).await;
            if message.method.as_deref() == Some("notifications/initialized") {
                self.initialized.notify_one();
                let _ = timeout(STREAM_TIME, self.listening.notified()).await;
            }
            return;
        };
        // Closing its stream is how a stateless server learns that a call is cancelled.
        let outcome = tokio::select! {
            outcome = self.request(&message, id) => outcome,
            () = self.inbox.abandoned(id), if !message.headers.is_empty() => return,
        };
        if let Err(failure) = outcome {
            self.inbox.fail(id, failure);
        }
    }

    async fn request(&self, message: &Message, id: &Verbatim) -> Result<(), Failure> {
        let response = self.send(Method::POST, Some(message), None).await?;
        if !response.status().is_success() {
            return Err(self.http.refusal(response, Some(id)).await);
        }
        self.http.note_session(&response);
        if self.http.has_session() {
            self.inbox.note_http_session();
        }
        self.inbox.note_accepted(id);
        self.read_answer(response, id).await
    }

    async fn read_answer(&self, response: Response, id: &Verbatim) -> Result<(), Failure> {
        self.inbox.backlog.room().await;
        let is_answered = || !self.inbox.is_waiting_for(id);
        if is_stream(&response) {
            self.follow(Events::of(response), is_answered).await;
            return if is_answered() {
                Ok(())
            } else {
                Err(Failure::new("it closed the connection"))
            };
        }
        // With 202, the answer is to come on the stream that we listen to.
        let is_deferred = response.status() == 202;
        self.inbox.deliver_line(Line::Whole(self.http.body(response).await?));
        if is_answered() || is_deferred {
            Ok(())
        } else {
            Err(Failure::new("its answer is not MCP"))
        }
    }

    /// Reads a call's stream, and takes it up again where the server has numbered its events.
    /// That fetches what we missed; it does not repeat the request.
    async fn follow(&self, mut events: Events, is_done: impl Fn() -> bool) {
        loop {
            events.deliver(self.inbox, &is_done).await;
            if is_done() && self.http.keeps_connections() {
                let _ = timeout(ENDING_TIME, events.deliver(self.inbox, || false)).await;
            }
            if is_done() || events.last_id.is_none() {
                return;
            }
            sleep(events.retry.unwrap_or(FIRST_PAUSE).max(SHORTEST_PAUSE)).await;
            let Ok(response) = self.open_stream(events.last_id.as_deref()).await else { return };
            events = events.continued_in(response);
        }
    }

    async fn open_stream(&self, last_event: Option<&str>) -> Result<Response, NoStream> {
        match self.send(Method::GET, None, last_event).await {
            Ok(response) if response.status().is_success() && is_stream(&response) => Ok(response),
            Ok(response) if !matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=504) => {
                Err(NoStream::NotOffered)
            }
            _ => Err(NoStream::NotNow),
        }
    }

    /// The stream on which a server speaks unasked. It need not offer one.
    async fn listen(&self) {
        self.initialized.notified().await;
        let mut events: Option<Events> = None;
        let mut pause = FIRST_PAUSE;
        while self.inbox.is_open() {
            let last_event = events.as_ref().and_then(|stream| stream.last_id.clone());
            let opened = self.open_stream(last_event.as_deref()).await;
            self.listening.notify_one();
            let started = tokio::time::Instant::now();
            let asked_for = match opened {
                Ok(response) => {
                    let stream = match events.take() {
                        Some(earlier) => earlier.continued_in(response),
                        None => Events::of(response),
                    };
                    let stream = events.insert(stream);
                    stream.deliver(self.inbox, || false).await;
                    stream.retry
                }
                Err(NoStream::NotOffered) if events.is_none() => return,
                Err(_) => None,
            };
            if started.elapsed() > LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            }
            sleep(asked_for.unwrap_or(pause).max(SHORTEST_PAUSE)).await;
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }
}

enum NoStream {
    NotOffered,
    NotNow,
}
