//! The streamable HTTP transport: a POST for each message, answered by JSON or by events.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, Response};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::events::Events;
use super::http::{Http, header, send_all};
use super::network::body;
use crate::mcp::catalog::Verbatim;
use crate::upstream::inbox::{Inbox, Link};
use crate::upstream::{Cause, Failure, Gateway, Line, Message};

const SESSION: &str = "mcp-session-id";

/// How long we wait for a server to note that the session is over.
const GOODBYE_TIME: Duration = Duration::from_millis(300);
/// How long the first call waits for the stream on which a server speaks unasked.
const STREAM_TIME: Duration = Duration::from_secs(1);
const PROBE_TIME: Duration = Duration::from_secs(2);
/// The pause before a broken stream is taken up again, unless the server asks for another.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub fn start(
    Link { outgoing, inbox, stop }: Link,
    gateway: &Gateway,
) -> Result<impl Future<Output = ()> + use<>, Failure> {
    let http = Http::new(&inbox.spec, gateway)?;
    Ok(async move {
        let connection = Connection {
            http,
            inbox: &inbox,
            session: OnceLock::new(),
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
        if connection.session.get().is_some() {
            let _ = timeout(GOODBYE_TIME, connection.send(Method::DELETE, None, None)).await;
        }
    })
}

struct Connection<'a> {
    http: Http,
    inbox: &'a Inbox,
    session: OnceLock<String>,
    initialized: Notify,
    listening: Notify,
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
        let accepts = if method == Method::GET {
            "text/event-stream"
        } else {
            "application/json, text/event-stream"
        };
        let usual = [
            ("accept", Some(accepts)),
            (SESSION, self.session.get().map(String::as_str)),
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
        let response = self.send(Method::POST, Some(message), None).await?;
        let status = response.status();
        let (failure, error) = if status.is_success() {
            match self.read_answer(response, id).await {
                Err(failure) => (failure, None),
                answered => return answered,
            }
        } else {
            self.http.refusal(response).await
        };
        // The standard says 404 for a session that a restarted server does not know. Many say 400, or 200.
        if self.session.get().is_some()
            && matches!(status.as_u16(), 200 | 400 | 404)
            && !self.answers_ping().await
        {
            if status == 404 {
                return Err(failure.because(Cause::NotRun));
            }
            self.inbox.retire(failure.clone());
        }
        error
            .filter(|error| error.id.as_ref() == Some(id))
            .map(|error| self.inbox.deliver(error))
            .ok_or(failure)
    }

    /// Tells a lost session from one bad call.
    async fn answers_ping(&self) -> bool {
        let probe = async {
            let ping = Message::request(0, "ping", None);
            let response = self
                .send(Method::POST, Some(&ping), None)
                .await
                .ok()
                .filter(|own| own.status().is_success())?;
            if is_stream(&response) || response.status() == 202 {
                return Some(());
            }
            Message::decode(body(&self.inbox.spec, response).await.ok()?)?.id.map(drop)
        };
        timeout(PROBE_TIME, probe).await.is_ok_and(|answer| answer.is_some())
    }

    async fn read_answer(&self, response: Response, id: &Verbatim) -> Result<(), Failure> {
        if let Some(session) = response.headers().get(SESSION).and_then(|own| own.to_str().ok()) {
            self.session.get_or_init(|| session.to_owned());
        }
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
            sleep(events.retry.unwrap_or(FIRST_PAUSE)).await;
            let Some(response) = self.open_stream(events.last_id.as_deref()).await else { return };
            events = events.continued_in(response);
        }
    }

    async fn open_stream(&self, last_event: Option<&str>) -> Option<Response> {
        self.send(Method::GET, None, last_event)
            .await
            .ok()
            .filter(|own| own.status().is_success() && is_stream(own))
    }

    /// The stream on which a server speaks unasked. It need not offer one.
    async fn listen(&self) {
        self.initialized.notified().await;
        let first = self.open_stream(None).await;
        self.listening.notify_one();
        let Some(mut events) = first.map(Events::of) else { return };
        let mut pause = FIRST_PAUSE;
        while self.inbox.is_open() {
            let opened = tokio::time::Instant::now();
            events.deliver(self.inbox, || false).await;
            pause = if opened.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
            sleep(events.retry.unwrap_or(pause)).await;
            pause = (2 * pause).min(LONGEST_PAUSE);
            match self.open_stream(events.last_id.as_deref()).await {
                Some(response) => events = events.continued_in(response),
                // What `retry` asked for was for a stream that ended well.
                None => sleep(pause).await,
            }
        }
    }
}
