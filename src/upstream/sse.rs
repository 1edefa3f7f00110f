//! The legacy HTTP+SSE transport: one event stream in, and a POST for each message out.

use futures::TryStreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Response, Url};
use tokio::io::AsyncBufRead;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::io::StreamReader;

use super::http::{client, refused, unreachable};
use super::session::{Inbox, Link};
use super::{Failure, Line, Lines, MAX_MESSAGE_BYTES, Message, Target};

const NAME: &str = "SSE";

pub fn start(Link { outgoing, inbox, stop }: Link) -> Result<impl Future<Output = ()>, Failure> {
    let (client, url) = client(&inbox.target)?;
    Ok(async move {
        let failure = stop
            .run_until_cancelled(run(&client, url, outgoing, &inbox))
            .await
            .and_then(Result::err);
        inbox.close(failure.unwrap_or_else(|| Failure::new("it closed the connection")));
    })
}

fn accepted(target: &Target, sent: reqwest::Result<Response>) -> Result<Response, Failure> {
    let response = sent.map_err(|cause| unreachable(target, NAME, &cause))?;
    if response.status().is_success() {
        Ok(response)
    } else {
        Err(refused(target, NAME, response.status().as_u16()))
    }
}

async fn run(
    client: &Client,
    url: Url,
    outgoing: UnboundedReceiver<Message>,
    inbox: &Inbox,
) -> Result<(), Failure> {
    let response = accepted(
        &inbox.target,
        client.get(url.clone()).header(ACCEPT, "text/event-stream").send().await,
    )?;
    let mut lines =
        Lines::new(StreamReader::new(response.bytes_stream().map_err(std::io::Error::other)));
    let address = loop {
        match next_event(&mut lines).await {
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
    let endpoint = endpoint.ok_or_else(|| {
        Failure::new("it asked for messages to be sent to another host").conclusive()
    })?;
    let reading = async {
        while let Some((name, data)) = next_event(&mut lines).await {
            if matches!(name.as_str(), "" | "message") {
                inbox.deliver_line(data);
            }
        }
    };
    tokio::select! {
        () = reading => {}
        () = post_all(client, &endpoint, outgoing, inbox) => {}
    }
    Ok(())
}

/// Requests go out side by side, because some servers answer a POST only when the call is done.
/// Anything else is awaited, so that `initialized` arrives before the first request.
async fn post_all(
    client: &Client,
    endpoint: &Url,
    mut outgoing: UnboundedReceiver<Message>,
    inbox: &Inbox,
) {
    let post = async |message: Message| {
        let sent = client
            .post(endpoint.clone())
            .header(CONTENT_TYPE, "application/json")
            .body(message.encode())
            .send()
            .await;
        if let (Err(failure), Some(id), Some(_)) =
            (accepted(&inbox.target, sent), &message.id, &message.method)
        {
            inbox.fail(id, failure);
        }
    };
    let mut requests = futures::stream::FuturesUnordered::new();
    loop {
        tokio::select! {
            message = outgoing.recv() => match message {
                Some(message) if message.id.is_some() => requests.push(post(message)),
                Some(message) => post(message).await,
                None => return,
            },
            Some(()) = futures::StreamExt::next(&mut requests) => {}
        }
    }
}

/// The next event's name and data. Reading it through [`Lines`] bounds its size, and lets one
/// that is too large fail only its own call.
async fn next_event(lines: &mut Lines<impl AsyncBufRead + Unpin>) -> Option<(String, Line)> {
    let (mut name, mut data) = (String::new(), Vec::new());
    loop {
        let line = match lines.next().await? {
            Line::Whole(line) if data.len() <= MAX_MESSAGE_BYTES => line,
            Line::Whole(_) => return None,
            too_long @ Line::TooLong(_) => return Some((name, too_long)),
        };
        match line.trim_ascii_end() {
            [] if data.is_empty() => name.clear(),
            [] => return Some((name, Line::Whole(data))),
            line if let Some(value) = line.strip_prefix(b"event:") => {
                name = String::from_utf8_lossy(value.trim_ascii()).into_owned()
            }
            line => data.extend(line.strip_prefix(b"data:").unwrap_or_default()),
        }
    }
}
