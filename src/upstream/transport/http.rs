//! What the two HTTP transports share: the client, sending side by side, and safe error text.

use std::error::Error;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, Url, redirect};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::base::text::one_line;
use crate::opencode::Endpoint;
use crate::upstream::{Failure, Message, ServerSpec};

const MOST_REDIRECTS: usize = 10;

pub fn client(spec: &ServerSpec) -> Result<(Client, Url), Failure> {
    let Endpoint::Remote { url, headers: configured, .. } = &spec.endpoint else {
        return Err(Failure::new("it is not a remote server"));
    };
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url
        .ok_or_else(|| Failure::new("its URL is not a valid http or https address").conclusive())?;
    let bearer =
        spec.token.as_ref().map(|token| (AUTHORIZATION.to_string(), format!("Bearer {token}")));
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
        // A call on a kept connection that the server has just closed would fail, and may not be resent.
        .pool_max_idle_per_host(0);
    // Plain HTTP needs no certificates, and a system may have none.
    #[cfg(feature = "tls")]
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    Ok((builder.build().map_err(|cause| unreachable(spec, "HTTP", &cause))?, url))
}

fn refused(spec: &ServerSpec, transport: &str, status: u16) -> Failure {
    let signs_in = spec.configured
        && matches!(spec.endpoint, Endpoint::Remote { oauth: None | Some(true), .. });
    let failure = match status {
        401 | 403 if signs_in => {
            let is_plain = spec.name.chars().all(|c| c.is_alphanumeric() || "-_.@/".contains(c));
            let name = if is_plain {
                spec.name.clone()
            } else {
                format!("'{}'", spec.name.replace('\'', "'\\''"))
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
pub fn unreachable(spec: &ServerSpec, transport: &str, cause: &(dyn Error + 'static)) -> Failure {
    let innermost =
        std::iter::successors(Some(cause), |cause| (*cause).source()).last().unwrap_or(cause);
    let detail = one_line(&spec.secrets.scrub(&innermost.to_string()), 200);
    Failure::new(format!("cannot reach {}", spec.endpoint.location()))
        .detail(format!("{transport}: {detail}"))
}

pub fn accepted(
    spec: &ServerSpec,
    transport: &str,
    sent: reqwest::Result<Response>,
) -> Result<Response, Failure> {
    let response = sent.map_err(|cause| unreachable(spec, transport, &cause))?;
    if response.status().is_success() {
        Ok(response)
    } else {
        Err(refused(spec, transport, response.status().as_u16()))
    }
}

/// Messages go out side by side, since a POST may last as long as its call. Only `initialized`
/// is awaited, because it must arrive before the first request.
pub async fn send_all<Post: Future<Output = ()>>(
    mut outgoing: UnboundedReceiver<Message>,
    post: impl Fn(Message) -> Post,
) {
    let mut under_way = FuturesUnordered::new();
    loop {
        tokio::select! {
            message = outgoing.recv() => match message {
                Some(message) if message.method.as_deref() == Some("notifications/initialized") => post(message).await,
                Some(message) => under_way.push(post(message)),
                None => return,
            },
            Some(()) = under_way.next() => {}
        }
    }
}
