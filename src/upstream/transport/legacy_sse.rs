//! The legacy HTTP+SSE transport: one event stream in, and a POST for each message out.

use reqwest::Method;
use reqwest::header::HeaderMap;
use tokio::sync::mpsc::UnboundedReceiver;

use super::events::Events;
use super::http::{EVENTS, Http, header, send_all};
use crate::upstream::inbox::{Inbox, Link};
use crate::upstream::{Cause, Failure, Line, Message};

pub async fn run(Link { outgoing, inbox, stop }: Link, http: Http) {
    let outcome = stop.run_until_cancelled(exchange(&http, outgoing, &inbox)).await;
    let failure = outcome.and_then(Result::err);
    inbox.close(failure.unwrap_or_else(|| Failure::new("it closed the connection")));
}

async fn exchange(
    http: &Http,
    outgoing: UnboundedReceiver<Message>,
    inbox: &Inbox,
) -> Result<(), Failure> {
    let accept = header("accept", EVENTS).into_iter().collect();
    let opened = http.send(Method::GET, &http.url, accept, None).await?;
    if !opened.status().is_success() {
        return Err(http.refusal(opened, None).await);
    }
    let url = opened.url().clone();
    let mut events = Events::of(opened);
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
    inbox.note_http_session();
    let post = |message: Message| async move {
        let failure =
            match http.send(Method::POST, endpoint, HeaderMap::new(), Some(&message)).await {
                Ok(response) if response.status().is_success() => return,
                // The address names the session.
                Ok(response) if response.status() == 404 => {
                    http.refusal(response, None).await.because(Cause::NotRun)
                }
                Ok(response) => http.refusal(response, None).await,
                Err(failure) => failure,
            };
        if let Some(id) = message.request_id() {
            inbox.fail(id, failure);
        }
    };
    tokio::select! {
        () = events.deliver(inbox, || false) => {}
        () = send_all(outgoing, post) => {}
    }
    Ok(())
}
