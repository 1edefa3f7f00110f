//! The streamable HTTP transport: a POST for each message, answered by JSON or by events.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, Response};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::events::Events;
use super::http::{Http, JSON_OR_EVENTS, PROBE_TIME, header, send_all};
use super::network::body;
use crate::mcp::catalog::Verbatim;
use crate::mcp::message::speaks_of_session;
use crate::upstream::inbox::{Inbox, Link};
use crate::upstream::{Cause, Failure, Gateway, Line, Message};

/// How long we wait for a server to note that the session is over.
const GOODBYE_TIME: Duration = Duration::from_millis(300);
/// How long the first call waits for the stream on which a server speaks unasked.
const STREAM_TIME: Duration = Duration::from_secs(1);
/// The pause before a broken stream is taken up again, unless the server asks for another.
pub const FIRST_PAUSE: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub fn start(
    Link { outgoing, inbox, stop }: Link,
    gateway: &Gateway,
) -> Result<impl Future<Output = ()> + use<>, Failure> {
    let http = Http::new(&inbox.spec, gateway)?;
    Ok(async move {
        let connection = Connection {
            http,
            inbox: &inbox,

            initialized: Notify::new(),
            listening: Notify::new(),
        };
        let working = async {
            tokio::join!(
                send_all(outgoing, |message| connection.post(message)),
                connection.listen()
            )
        };
        stop.run_until_cancelled(working).await;
        inbox.close(Failure::new("it was stopped"));
        if connection.http.has_session() {
            let _ = timeout(GOODBYE_TIME, connection.send(Method::DELETE, None, None)).await;
        }
    })
}

struct Connection<'a> {
    http: Http,
    inbox: &'a Inbox,

    initialized: Notify,
    listening: Notify,
}

/// What a ping shows of the session, after a request has failed.
enum Probe {
    /// Or the server is too busy to say.
    Alive,
    /// With the HTTP status, if there was an answer.
    Lost(Option<u16>),
}

fn is_stream(response: &Response) -> bool {
    response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

impl Connection<'_> {
    async fn send(
        &self,
        method: Method,
        message: Option<&Message>,
        last_event: Option<&str>,
    ) -> Result<Response, Failure> {
        let accepts = if method == Method::GET { "text/event-stream" } else { JSON_OR_EVENTS };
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
                .flat_map(|own| &own.headers)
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
            if failure.cause == Cause::NotRun {
                self.inbox.retire(failure.clone());
            }
            self.inbox.fail(id, failure);
        }
    }

    async fn request(&self, message: &Message, id: &Verbatim) -> Result<(), Failure> {
        let sent = self.send(Method::POST, Some(message), None).await;
        let status = sent.as_ref().ok().map(|response| response.status().as_u16());
        let (failure, error) = match sent {
            Ok(response) if response.status().is_success() => {
                let Err(failure) = self.read_answer(response, id).await else { return Ok(()) };
                (failure, None)
            }
            Ok(response) => self.http.refusal(response).await,
            Err(failure) => (failure, None),
        };
        let own_error = error.filter(|error| error.id.as_ref() == Some(id));
        if self.http.has_session() && failure.cause != Cause::NotRun {
            // The standard says 404 for a session that a restarted server does not know.
            // Servers say much else, and some give a tool's own failure as a 404.
            let is_lost = match (status, failure.cause) {
                (Some(401), _) => true,
                (_, Cause::NeedsLogin) => false,
                _ => match (status, self.probe().await) {
                    (Some(404), Probe::Lost(Some(404))) => {
                        return Err(failure.because(Cause::NotRun));
                    }
                    (_, Probe::Lost(_)) => true,
                    _ => status == Some(404) && own_error.is_none(),
                },
            };
            if is_lost {
                self.inbox.retire(failure.clone());
            }
        }
        own_error.map(|error| self.inbox.deliver(error)).ok_or(failure)
    }

    async fn probe(&self) -> Probe {
        let probe = async {
            let ping = Message::request(0, "ping", None);
            let Ok(response) = self.send(Method::POST, Some(&ping), None).await else {
                return Probe::Lost(None);
            };
            let status = response.status().as_u16();
            if matches!(status, 202 | 429 | 502..=504) || is_stream(&response) {
                return Probe::Alive;
            }
            let answer = body(&self.inbox.spec, response).await.unwrap_or_default();
            let answer = Message::decode(answer).pop().filter(|own| own.id == ping.id);
            // A server that has no `ping` and says so is alive too.
            match answer.map(Message::into_reply) {
                Some(Ok(_)) => Probe::Alive,
                Some(Err(error))
                    if !speaks_of_session(&error)
                        && (status == 200 || Message::is_unknown_method(&error)) =>
                {
                    Probe::Alive
                }
                _ => Probe::Lost(Some(status)),
            }
        };
        timeout(PROBE_TIME, probe).await.unwrap_or(Probe::Alive)
    }

    async fn read_answer(&self, response: Response, id: &Verbatim) -> Result<(), Failure> {
        self.http.note_session(&response);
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
        self.inbox.deliver_line(Line::Whole(body(&self.inbox.spec, response).await?));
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
            Ok(own) if own.status().is_success() && is_stream(&own) => Ok(own),
            Ok(own) if !matches!(own.status().as_u16(), 408 | 429 | 500 | 502..=504) => {
                Err(NoStream::NotOffered)
            }
            _ => Err(NoStream::NotNow),
        }
    }

    /// The stream on which a server speaks unasked. It need not offer one.
    async fn listen(&self) {
        self.initialized.notified().await;
        let (mut events, mut pause) = (None::<Events>, FIRST_PAUSE);
        while self.inbox.is_open() {
            let last_event = events.as_ref().and_then(|own| own.last_id.clone());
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
            pause = if started.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
            sleep(asked_for.unwrap_or(pause).max(SHORTEST_PAUSE)).await;
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }
}

enum NoStream {
    NotOffered,
    NotNow,
}
