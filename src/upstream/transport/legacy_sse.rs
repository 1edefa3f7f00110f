//! The legacy HTTP+SSE transport: one event stream in, and a POST for each message out.

use reqwest::header::HeaderMap;
use reqwest::{Method, Response};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use super::events::Events;
use super::http::{Http, PROBE_TIME, header, send_all};
use crate::upstream::inbox::{Inbox, Link};
use crate::upstream::{Cause, Failure, Gateway, Line, Message};

pub fn start(
    Link { outgoing, inbox, stop }: Link,
    gateway: &Gateway,
) -> Result<impl Future<Output = ()> + use<>, Failure> {
    let http = Http::new(&inbox.spec, gateway)?;
    Ok(async move {
        let failure =
            stop.run_until_cancelled(run(&http, outgoing, &inbox)).await.and_then(Result::err);
        inbox.close(failure.unwrap_or_else(|| Failure::new("it closed the connection")));
    })
}

async fn run(
    http: &Http,
    outgoing: UnboundedReceiver<Message>,
    inbox: &Inbox,
) -> Result<(), Failure> {
    let accept = header("accept", "text/event-stream").into_iter().collect();
    let opened = http.send(Method::GET, &http.url, accept, None).await?;
    if !opened.status().is_success() {
        return Err(http.refusal(opened).await.0);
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
    let post = |message: Message| async move {
        let failure =
            match http.send(Method::POST, endpoint, HeaderMap::new(), Some(&message)).await {
                Ok(response) if response.status().is_success() => return,
                // The address names the session.
                Ok(response) if response.status() == 404 => {
                    http.refusal(response).await.0.because(Cause::NotRun)
                }
                Ok(response) => http.refusal(response).await.0,
                Err(failure) => failure,
            };
        // A ping tells a lost session from one bad call. Nobody waits for its answer.
        let ping = Message::request(0, "ping", None);
        let probe =
            timeout(PROBE_TIME, http.send(Method::POST, endpoint, HeaderMap::new(), Some(&ping)));
        let is_lost = |sent: Result<Response, _>| !sent.is_ok_and(|own| own.status().is_success());
        if failure.cause == Cause::NotRun || probe.await.is_ok_and(is_lost) {
            inbox.retire(failure.clone());
        }
        message.request_id().into_iter().for_each(|id| inbox.fail(id, failure.clone()));
    };
    tokio::select! {
        () = events.deliver(inbox, || false) => {}
        () = send_all(outgoing, post) => {}
    }
    Ok(())
}
