//! The HTTP client, set up as OpenCode's is, and its failures in safe words.

use std::error::Error;

use reqwest::{Client, Proxy, Response, redirect};

use super::proxies::Proxies;
use crate::base::env::Env;
use crate::base::text::one_line;
use crate::upstream::{Cause, Failure, MAX_MESSAGE_BYTES, ServerSpec};

pub fn client(env: &Env) -> Result<Client, Failure> {
    let unusable = |what: &str| Failure::new(format!("{what} cannot be used")).conclusive();
    let builder = Client::builder()
        .user_agent(concat!("mcp-triage/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_proxy()
        // A call on a kept connection that the server has just closed would fail, and may not be resent.
        .pool_max_idle_per_host(0);
    let proxies = Proxies::of(env);
    if !proxies.are_valid() {
        return Err(unusable("the address in HTTP_PROXY or HTTPS_PROXY"));
    }
    let builder = builder.proxy(Proxy::custom(move |url| proxies.for_url(url)));
    #[cfg(feature = "tls")]
    let builder =
        builder.tls_backend_preconfigured(super::tls::config(env).map_err(|_| unusable("TLS"))?);
    builder.build().map_err(|cause| unusable("HTTP").detail(innermost(&cause)))
}

/// The outer causes quote the URL, which may hold a secret.
fn innermost(cause: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(cause), |cause| (*cause).source())
        .last()
        .unwrap_or(cause)
        .to_string()
}

pub fn unreachable(spec: &ServerSpec, cause: &reqwest::Error, has_proxy: bool) -> Failure {
    let (host, detail) = (spec.endpoint.location(), innermost(cause));
    let first_hop = if has_proxy { "the proxy in HTTP_PROXY or HTTPS_PROXY" } else { &host };
    let has = |words: &str| detail.to_lowercase().contains(words);
    let failure = match () {
        () if has("expired") => {
            Failure::new(format!("the certificate of {host} has expired")).conclusive()
        }
        () if has("not valid for") || has("notvalidfor") => {
            Failure::new(format!("the certificate of {host} is for another name")).conclusive()
        }
        () if has("certificate") => Failure::new(format!(
            "the certificate of {host} is not trusted; NODE_EXTRA_CA_CERTS can name its authority"
        ))
        .conclusive(),
        () if has("refused") => {
            Failure::new(format!("cannot reach {first_hop}: the connection was refused"))
        }
        () if has("lookup") || has("dns") => {
            Failure::new(format!("cannot reach {first_hop}: its name was not found"))
        }
        () if cause.is_connect() => Failure::new(format!(
            "cannot reach {host}: {}",
            one_line(&spec.secrets.scrub(&detail), 80)
        )),
        () => Failure::new(format!("the connection to {host} broke")),
    };
    let failure = failure.detail(one_line(&spec.secrets.scrub(&detail), 200));
    if cause.is_connect() { failure.because(Cause::NotRun) } else { failure }
}

/// The body as one line, since JSON has line breaks only as spacing.
pub async fn body(spec: &ServerSpec, mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|cause| unreachable(spec, &cause, false))?
    {
        body.extend(
            chunk.iter().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { *byte }),
        );
        if body.len() > MAX_MESSAGE_BYTES {
            return Err(Failure::too_large());
        }
    }
    Ok(body)
}
