//! `wrap`: stands in for one server towards any client, and starts it when it is first needed.
//!
//! This file moves messages between the client and the [`Relay`], which answers them.

mod relay;

use std::sync::Arc;

use serde_json::json;
use tokio::io::{AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{AbortHandle, JoinSet};

use crate::base::env::Env;
use crate::base::maps::HashMap;
use crate::mcp::catalog::Verbatim;
use crate::upstream::cache::Cache;
use crate::upstream::{
    Failure, Gateway, LazyServer, Line, Lines, Message, ServerSpec, termination,
};
use relay::Relay;

/// After stdin closes, calls under way get this long to finish.
const LAST_ANSWERS: std::time::Duration = std::time::Duration::from_secs(2);

const CANCELLED: &str = "notifications/cancelled";

/// `lite` holds the tools that stay visible, if the rest are to be hidden.
pub async fn wrap(env: Arc<Env>, spec: ServerSpec, lite: Option<Vec<String>>) {
    let terminated = termination();
    let gateway = Gateway::new(Arc::clone(&env), Arc::new(Cache::new(&env)));
    let (stdin, stdout) = rmcp::transport::stdio_pipes();
    let (output, outgoing) = unbounded_channel();
    let from_server = output.clone();
    let pass_on = Box::new(move |session, message| {
        drop(from_server.send(Output::Message(tag_ids(session, message))))
    });
    let server = LazyServer::new(Arc::clone(&gateway), spec, Some(pass_on));
    let mut client = Client {
        relay: Arc::new(Relay::new(server, lite)),
        output,
        requests: JoinSet::new(),
        cancellers: HashMap::default(),
    };
    let reading = async {
        let mut lines = Lines::new(BufReader::with_capacity(16 << 10, stdin));
        while let Some(line) = lines.next().await {
            client.take(line);
        }
        let _ = tokio::time::timeout(LAST_ANSWERS, async {
            while client.requests.join_next().await.is_some() {}
        })
        .await;
        let _ = client.output.send(Output::End);
        tokio::time::sleep(LAST_ANSWERS).await;
    };
    tokio::select! {
        () = reading => {}
        _ = write(stdout, outgoing) => {}
        () = terminated => {}
    }
    gateway.shut_down().await;
}

enum Output {
    Message(Message),
    /// The client has finished its handshake, so the server may now speak to it.
    Ready,
    End,
}

async fn write(
    mut stdout: impl AsyncWrite + Unpin,
    mut outgoing: UnboundedReceiver<Output>,
) -> std::io::Result<()> {
    let mut held = Some(Vec::new());
    loop {
        let bytes = match (outgoing.recv().await, &mut held) {
            (None | Some(Output::End), _) => return Ok(()),
            (Some(Output::Ready), held) => held.take().unwrap_or_default(),
            (Some(Output::Message(message)), Some(held)) if message.method.is_some() => {
                held.extend(message.encode());
                continue;
            }
            (Some(Output::Message(message)), _) => message.encode(),
        };
        if !bytes.is_empty() {
            stdout.write_all(&bytes).await?;
            stdout.flush().await?;
        }
    }
}

struct Client {
    relay: Arc<Relay>,
    output: UnboundedSender<Output>,
    requests: JoinSet<Verbatim>,
    cancellers: HashMap<Verbatim, AbortHandle>,
}

impl Client {
    fn take(&mut self, line: Line) {
        while let Some(finished) = self.requests.try_join_next() {
            if let Some(id) = finished
                .ok()
                .filter(|id| self.cancellers.get(id).is_some_and(AbortHandle::is_finished))
            {
                self.cancellers.remove(&id);
            }
        }
        let too_large = || Message::internal_error(&Failure::too_large().reason);
        match line {
            Line::Whole(bytes) => {
                Message::decode(bytes).into_iter().for_each(|message| self.dispatch(message))
            }
            Line::TooLong(Some(Message { id: Some(id), method: None, .. })) => {
                self.dispatch(Message::response(id, too_large()))
            }
            Line::TooLong(Some(Message { id: Some(id), .. })) => {
                drop(self.output.send(Output::Message(Message::response(id, too_large()))))
            }
            Line::TooLong(_) => {}
        }
    }

    fn dispatch(&mut self, mut message: Message) {
        let server = &self.relay.server;
        match (message.method.clone(), message.id.clone()) {
            (Some(method), Some(id)) => {
                if !matches!(method.as_str(), "initialize" | "ping" | "server/discover") {
                    let _ = self.output.send(Output::Ready);
                }
                let (relay, output, key) =
                    (Arc::clone(&self.relay), self.output.clone(), id.clone());
                let task = self.requests.spawn(async move {
                    let reply = relay.answer(&method, message.params).await;
                    let _ = output.send(Output::Message(Message::response(id.clone(), reply)));
                    id
                });
                self.cancellers.insert(key, task);
            }
            (Some(method), None) if method == "notifications/initialized" => {
                drop(self.output.send(Output::Ready))
            }
            // Aborting drops the call, which passes the cancellation on under the server's own ID.
            (Some(method), None) if method == CANCELLED => {
                message
                    .param("requestId")
                    .and_then(|id| self.cancellers.remove(&id))
                    .inspect(AbortHandle::abort);
            }
            (Some(_), None) => server.tell(None, message),
            (None, id) => {
                let Some((session, own_id)) = id.as_ref().and_then(untag) else { return };
                message.id = Some(own_id);
                server.tell(Some(session), message);
            }
        }
    }
}

/// A restarted server counts its requests from 0 again. Putting the session's number in each ID
/// keeps a late answer from settling another question.
fn tag_ids(session: u64, mut message: Message) -> Message {
    let tag = |id: Verbatim| Verbatim::of(&format!("{session}:{}", id.text()));
    message.id = message.id.map(tag);
    if let Some(id) =
        message.param("requestId").filter(|_| message.method.as_deref() == Some(CANCELLED))
    {
        message.params = Some(Verbatim::of(&json!({ "requestId": tag(id) })));
    }
    message
}

fn untag(id: &Verbatim) -> Option<(u64, Verbatim)> {
    let text: String = id.parse()?;
    let (session, own) = text.split_once(':')?;
    Some((session.parse().ok()?, serde_json::from_str(own).ok()?))
}
