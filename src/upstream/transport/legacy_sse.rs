//! The legacy HTTP+SSE transport: one event stream in, and a POST for each message out.

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Url};
use tokio::sync::mpsc::UnboundedReceiver;

use super::http::{accepted, client, send_all};
use super::sse_parser::Events;
use crate::upstream::inbox::{Inbox, Link};
use crate::upstream::{Failure, Line, Message};

const NAME: &str = "SSE";

pub fn start(Link { outgoing, inbox, stop }: Link) -> Result<impl Future<Output = ()>, Failure> {
    let (client, url) = client(&inbox.spec)?;
    Ok(async move {
        let failure = stop
            .run_until_cancelled(run(&client, url, outgoing, &inbox))
            .await
            .and_then(Result::err);
        inbox.close(failure.unwrap_or_else(|| Failure::new("it closed the connection")));
    })
}

async fn run(
    client: &Client,
    url: Url,
    outgoing: UnboundedReceiver<Message>,
    inbox: &Inbox,
) -> Result<(), Failure> {
    let opened = client.get(url.clone()).header(ACCEPT, "text/event-stream").send().await;
    let mut events = Events::of(accepted(&inbox.spec, NAME, opened)?);
    let address = loop {
        match events.next().await {
            Some((name, Line::Whole(data))) if name == "endpoint" => {
                break String::from_utf8_lossy(&data).into_owned();
            }
            Some(_) => {}
            None => {
                return Err(Failure::new("its answer is not MCP")
                    .detail("SSE: the stream named no endpoint"));
            }
        }
    };
    // Our headers go with every POST, so they must not be led to another host.
    let endpoint =
        url.join(address.trim()).ok().filter(|endpoint| endpoint.origin() == url.origin());
    let endpoint = &endpoint.ok_or_else(|| {
        Failure::new("it asked for messages to be sent to another host").conclusive()
    })?;
    let post = |message: Message| async move {
        let sent = client
            .post(endpoint.clone())
            .header(CONTENT_TYPE, "application/json")
            .body(message.encode())
            .send()
            .await;
        if let (Err(failure), Some(id)) = (accepted(&inbox.spec, NAME, sent), message.request_id())
        {
            inbox.fail(id, failure);
        }
    };
    tokio::select! {
        () = events.deliver(inbox, || false) => {}
        () = send_all(outgoing, post) => {}
    }
    Ok(())
}
