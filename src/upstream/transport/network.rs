//! The HTTP client, set up as OpenCode's is, and its failures in safe words.

use std::error::Error;
use std::time::Duration;

use reqwest::{Client, Proxy, Response, Url, redirect};

use super::proxies::Proxies;
use crate::base::env::Env;
use crate::base::text::one_line;
use crate::upstream::secrets::Secrets;
use crate::upstream::{Cause, Failure};

pub const MOST_REDIRECTS: usize = 10;

/// How long an unused connection is kept.
const KEPT_TIME: Duration = Duration::from_millis(1500);
/// The shortest idle time that a common server has by default, which is Gunicorn's.
const LEAST_PROMISED_SECONDS: u64 = 2;

/// A call on a kept connection that the server is just closing would fail, and may not be resent.
/// So connections are kept only to a server that [`promises_to_keep_connections`].
#[derive(Clone)]
pub struct Clients {
    pub connecting_anew: Client,
    pub keeping_connections: Client,
}

impl Clients {
    pub fn new(env: &Env) -> Result<Self, Failure> {
        let unusable = |what: &str| Failure::new(format!("{what} cannot be used")).conclusive();
        let proxies = Proxies::of(env);
        if !proxies.are_valid() {
            return Err(unusable("the address in HTTP_PROXY or HTTPS_PROXY"));
        }
        #[cfg(feature = "tls")]
        let tls = super::tls::config(env).map_err(|_| unusable("TLS"))?;
        let build = |builder: reqwest::ClientBuilder| {
            let proxies = proxies.clone();
            let builder = builder
                .user_agent(concat!("mcp-triage/", env!("CARGO_PKG_VERSION")))
                .redirect(redirect::Policy::none())
                .no_proxy()
                .proxy(Proxy::custom(move |url| proxies.for_url(url)));
            #[cfg(feature = "tls")]
            let builder = builder.tls_backend_preconfigured(tls.clone());
            builder.build().map_err(|cause| unusable("HTTP").detail(innermost(&cause)))
        };
        Ok(Self {
            connecting_anew: build(Client::builder().pool_max_idle_per_host(0))?,
            keeping_connections: build(Client::builder().pool_idle_timeout(KEPT_TIME))?,
        })
    }
}

/// As with `Keep-Alive: timeout=5, max=100`. The official SDK and most hosts give no time, and only
/// say `Connection: keep-alive`.
pub fn promises_to_keep_connections(response: &Response) -> bool {
    let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
    let mut parameters = header("keep-alive").unwrap_or_default().split(',');
    let seconds: Option<u64> =
        parameters.find_map(|one| one.trim().strip_prefix("timeout=")?.parse().ok());
    match seconds {
        Some(seconds) => seconds >= LEAST_PROMISED_SECONDS,
        None => header("connection").is_some_and(|wish| wish.eq_ignore_ascii_case("keep-alive")),
    }
}

/// The outer causes quote the URL, which may hold a secret.
fn innermost(cause: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(cause), |cause| (*cause).source())
        .last()
        .unwrap_or(cause)
        .to_string()
}

/// Why a request to `url` got no response, or only part of one.
pub fn unreachable(
    url: &Url,
    cause: &reqwest::Error,
    proxies: &Proxies,
    secrets: &Secrets,
) -> Failure {
    let host = url.host_str().unwrap_or_default();
    let has_proxy = proxies.for_url(url).is_some();
    let first_hop = if has_proxy { "the proxy in HTTP_PROXY or HTTPS_PROXY" } else { host };
    let detail = innermost(cause);
    let has = |words: &str| detail.to_lowercase().contains(words);
    let bad_certificate =
        |fault: &str| Failure::new(format!("the certificate of {host} {fault}")).conclusive();
    let failure = if has("expired") {
        bad_certificate("has expired")
    } else if has("not valid for") || has("notvalidfor") {
        bad_certificate("is for another name")
    } else if has("certificate") {
        bad_certificate("is not trusted; NODE_EXTRA_CA_CERTS can name its authority")
    } else if has("refused") {
        Failure::new(format!("cannot reach {first_hop}: the connection was refused"))
    } else if has("lookup") || has("dns") {
        Failure::new(format!("cannot reach {first_hop}: its name was not found"))
    } else if cause.is_connect() {
        Failure::new(format!("cannot reach {host}: {}", one_line(&secrets.scrub(&detail), 80)))
    } else {
        Failure::new(format!("the connection to {host} broke"))
    };
    let failure = failure.detail(one_line(&secrets.scrub(&detail), 200));
    if cause.is_connect() { failure.because(Cause::NotRun) } else { failure }
}

/// The words of an HTML page, or other text as it is.
pub fn without_tags(body: &str) -> String {
    if !body.trim_start().starts_with('<') {
        return body.to_owned();
    }
    let pieces = body.split('<').filter_map(|piece| piece.split_once('>'));
    let words = pieces.filter(|(tag, _)| !tag.starts_with("style") && !tag.starts_with("script"));
    // A secret with an escape in it, such as `key&#x2F;0123`, would not be recognised.
    let words = words.flat_map(|(_, text)| text.split_whitespace());
    words.flat_map(|word| [if word.contains('&') { "…" } else { word }, " "]).collect()
}
