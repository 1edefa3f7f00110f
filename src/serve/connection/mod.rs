//! Speaks MCP to our client on stdin and stdout. Payloads stay text, so nothing is lost or rounded.

mod client;
mod questions;
mod stateless;
mod stdio;

use std::sync::Arc;

pub use client::Client;
use client::Output;
use stateless::Stateless;
use tokio::io::BufReader;
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::task::AbortOnDropHandle;

use crate::base::maps::HashMap;
use crate::mcp::catalog::Verbatim;
use crate::mcp::stateless::stamp_of;
use crate::upstream::{Failure, Line, Lines, Message, Reply, termination};

/// After stdin closes, calls under way get this long to finish.
const LAST_ANSWERS: std::time::Duration = std::time::Duration::from_secs(2);

pub const CANCELLED: &str = "notifications/cancelled";

pub trait Handler: Send + Sync + 'static {
    /// Dropping the future cancels the request.
    fn answer(&self, method: &str, params: Option<Verbatim>) -> impl Future<Output = Reply> + Send;

    fn hear(&self, notification: Message);
}

/// Serves until the client leaves or we are told to stop.
pub async fn run(client: &Client, handler: Arc<impl Handler>) {
    // In a task, since the runtime polls the system before each wake of its root future.
    let serving = AbortOnDropHandle::new(tokio::spawn(serve(client.clone(), handler)));
    tokio::select! {
        () = termination() => {}
        _ = serving => {}
    }
}

async fn serve(client: Client, handler: Arc<impl Handler>) {
    let (stdin, stdout) = stdio::streams();
    let mut connection = Connection {
        client: client.clone(),
        handler,
        stateless: Arc::default(),
        requests: JoinSet::new(),
        cancellers: HashMap::default(),
        is_client_ready: false,
    };
    let reading = async {
        let mut lines = Lines::new(BufReader::with_capacity(16 << 10, stdin));
        while let Some(line) = lines.next().await {
            connection.take(line);
        }
        let finishing = async { while connection.requests.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(LAST_ANSWERS, finishing).await;
        client.put(Output::End);
        tokio::time::sleep(LAST_ANSWERS).await;
    };
    tokio::select! {
        _ = client.write(stdout) => {}
        () = reading => {}
    }
}

struct Connection<H> {
    client: Client,
    handler: Arc<H>,
    stateless: Arc<Stateless>,
    requests: JoinSet<Verbatim>,
    cancellers: HashMap<Verbatim, AbortHandle>,
    is_client_ready: bool,
}

impl<H: Handler> Connection<H> {
    fn take(&mut self, line: Line) {
        while let Some(finished) = self.requests.try_join_next() {
            if let Some(id) = finished
                .ok()
                .filter(|id| self.cancellers.get(id).is_some_and(AbortHandle::is_finished))
            {
                self.cancellers.remove(&id);
            }
        }
        let too_large =
            |id| Message::response(id, Message::internal_error(&Failure::too_large().reason));
        match line {
            Line::Whole(bytes) => {
                Message::decode(bytes).into_iter().for_each(|message| self.dispatch(message))
            }
            Line::TooLong(Some(Message { id: Some(id), method: None, .. })) => {
                self.dispatch(too_large(id))
            }
            Line::TooLong(Some(Message { id: Some(id), .. })) => self.client.send(too_large(id)),
            Line::TooLong(_) => {}
        }
    }

    fn dispatch(&mut self, message: Message) {
        match (message.method.clone(), message.id.clone()) {
            (Some(method), Some(id)) => self.start(id, method, message.params),
            (Some(method), None) if method == "notifications/initialized" => self.note_ready(),
            // Aborting drops the call, which passes the cancellation on under the server's own ID.
            (Some(method), None) if method == CANCELLED => {
                message
                    .param("requestId")
                    .and_then(|id| self.cancellers.remove(&id))
                    .inspect(AbortHandle::abort);
            }
            (Some(_), None) => self.handler.hear(message),
            (None, _) => self.client.take_answer(message),
        }
    }

    fn note_ready(&mut self) {
        if !self.is_client_ready {
            self.is_client_ready = true;
            self.client.put(Output::Ready);
        }
    }

    fn start(&mut self, id: Verbatim, method: String, params: Option<Verbatim>) {
        let stamp = stamp_of(params.as_ref()).filter(|_| method != "initialize");
        let is_handshake = matches!(method.as_str(), "initialize" | "ping" | "server/discover");
        if stamp.is_some() || !is_handshake {
            self.note_ready();
        }
        let client = self.client.clone();
        let handler = Arc::clone(&self.handler);
        let key = id.clone();
        let stateless = Arc::clone(&self.stateless);
        let task = self.requests.spawn(async move {
            let reply = match stamp {
                Some(stamp) => {
                    let request =
                        stateless::StatelessRequest { id: id.clone(), method, params, stamp };
                    Box::pin(stateless.answer(&client, handler, request)).await
                }
                None if method == "ping" => Message::empty_result(),
                None if method == "server/discover" => Message::unknown_method(),
                None => handler.answer(&method, params).await,
            };
            client.send(Message::response(id.clone(), reply));
            id
        });
        self.cancellers.insert(key, task);
    }
}
