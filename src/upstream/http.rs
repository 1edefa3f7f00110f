//! The streamable HTTP transport, which is rmcp's, and the HTTP client that it shares with SSE.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url, redirect};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{StreamableHttpClientTransport, Transport};

use super::session::Link;
use super::{Failure, MAX_MESSAGE_BYTES, Message, Target};
use crate::opencode::Endpoint;
use crate::text::one_line;

const NAME: &str = "streamable HTTP";
const MOST_REDIRECTS: usize = 10;
/// How long we wait for a server to note that the session is over.
const GOODBYE_TIME: Duration = Duration::from_millis(300);

pub fn client(target: &Target) -> Result<(Client, Url), Failure> {
    let Endpoint::Remote { url, headers: configured, .. } = &target.endpoint else {
        return Err(Failure::new("it is not a remote server"));
    };
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url
        .ok_or_else(|| Failure::new("its URL is not a valid http or https address").conclusive())?;
    let bearer =
        target.token.as_ref().map(|token| (AUTHORIZATION.to_string(), format!("Bearer {token}")));
    let mut headers = HeaderMap::new();
    for (name, value) in bearer.into_iter().chain(configured.clone()) {
        let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value.trim()).ok());
        let (name, mut value) =
            header.ok_or_else(|| Failure::new("one of its headers is not valid").conclusive())?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    // Any other redirect would lose the message, or hand the headers to another host.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |hop| {
        let is_safe = matches!(hop.status().as_u16(), 307 | 308) && hop.url().origin() == origin;
        if is_safe && hop.previous().len() <= MOST_REDIRECTS { hop.follow() } else { hop.stop() }
    });
    let agent = concat!("mcp-triage/", env!("CARGO_PKG_VERSION"));
    let builder = Client::builder()
        .user_agent(agent)
        .default_headers(headers)
        .redirect(redirects)
        .pool_max_idle_per_host(0);
    // Plain HTTP needs no certificates, and a system may have none.
    #[cfg(feature = "tls")]
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    Ok((builder.build().map_err(|cause| unreachable(target, NAME, &cause))?, url))
}

pub fn refused(target: &Target, transport: &str, status: u16) -> Failure {
    let signs_in = target.configured
        && matches!(target.endpoint, Endpoint::Remote { oauth: None | Some(true), .. });
    let failure = match status {
        401 | 403 if signs_in => {
            let is_plain = target.name.chars().all(|c| c.is_alphanumeric() || "-_.@/".contains(c));
            let name = if is_plain {
                target.name.clone()
            } else {
                format!("'{}'", target.name.replace('\'', "'\\''"))
            };
            Failure::new(format!("it needs you to sign in: run `opencode mcp auth {name}`"))
                .conclusive()
        }
        401 | 403 => Failure::new("it refused the credentials; check its headers").conclusive(),
        _ => Failure::new(format!("it answered with HTTP {status}")),
    };
    failure.detail(format!("{transport}: HTTP {status}"))
}

/// Only the innermost cause is shown, because the outer ones quote the URL.
pub fn unreachable(target: &Target, transport: &str, cause: &(dyn Error + 'static)) -> Failure {
    let innermost =
        std::iter::successors(Some(cause), |cause| (*cause).source()).last().unwrap_or(cause);
    let detail = one_line(&target.secrets.scrub(&innermost.to_string()), 200);
    Failure::new(format!("cannot reach {}", target.endpoint.location()))
        .detail(format!("{transport}: {detail}"))
}

fn describe(target: &Target, error: &StreamableHttpError<reqwest::Error>) -> Failure {
    let quoted_status = |text: &str| text.strip_prefix("HTTP ")?.get(..3)?.parse().ok();
    match error {
        StreamableHttpError::AuthRequired(_) => refused(target, NAME, 401),
        StreamableHttpError::InsufficientScope(_) => refused(target, NAME, 403),
        StreamableHttpError::HttpStatus(error) => refused(target, NAME, error.status),
        StreamableHttpError::UnexpectedServerResponse(text)
            if let Some(status) = quoted_status(text) =>
        {
            refused(target, NAME, status)
        }
        StreamableHttpError::ResponseBodyTooLarge { .. } => Failure::too_large(),
        StreamableHttpError::SessionExpired => {
            Failure::new("its session expired; the next call starts a new one")
        }
        StreamableHttpError::Client(cause) => unreachable(target, NAME, cause),
        other => Failure {
            reason: "its answer is not MCP".to_owned(),
            ..unreachable(target, NAME, other)
        },
    }
}

pub fn start(
    Link { mut outgoing, inbox, stop }: Link,
) -> Result<impl Future<Output = ()>, Failure> {
    let (client, url) = client(&inbox.target)?;
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES)
        .max_concurrent_requests(1024)
        // Starting a new session would send the call again.
        .reinit_on_expired_session(false);
    let mut transport = StreamableHttpClientTransport::with_client(client, config);
    Ok(async move {
        let mut sending = tokio::task::JoinSet::new();
        loop {
            tokio::select! {
                Some(message) = outgoing.recv() => {
                    let request_id = message.id.clone().filter(|_| message.method.is_some());
                    let sent = serde_json::from_slice(&message.encode()).map(|typed| transport.send(typed));
                    let inbox = Arc::clone(&inbox);
                    sending.spawn(async move {
                        let Err(error) = async { sent?.await }.await else { return };
                        let failure = describe(&inbox.target, &error);
                        if matches!(error, StreamableHttpError::SessionExpired) {
                            inbox.close(failure);
                        } else if let Some(id) = request_id {
                            inbox.fail(&id, failure);
                        }
                    });
                }
                Some(_) = sending.join_next() => {}
                received = transport.receive() => match received {
                    Some(typed) => Message::decode(serde_json::to_vec(&typed).unwrap_or_default()).into_iter().for_each(|message| inbox.deliver(message)),
                    None => break,
                },
                () = stop.cancelled() => break,
            }
        }
        // A failed send knows the cause, so it gets to report first.
        let _ = tokio::time::timeout(GOODBYE_TIME, async {
            tokio::join!(sending.join_all(), transport.close())
        })
        .await;
        inbox.close(Failure::new("it closed the connection"));
    })
}
