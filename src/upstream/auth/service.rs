//! Requests to a server's sign-in service: where they may go, what they carry, and how much of
//! an answer is read and shown.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Client, Method, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Host, Url};

use crate::base::error::{Error, Result};
use crate::base::text::one_line;
use crate::upstream::secrets::Secrets;
use crate::upstream::transport::network::{MOST_REDIRECTS, unreachable, without_tags};
use crate::upstream::transport::proxies::Proxies;

const MOST_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
/// Where services put their reason. The first two are the standard's.
const REASON_KEYS: [&str; 6] =
    ["error", "error_description", "message", "detail", "errorSummary", "errors"];

#[derive(Clone)]
pub struct Service {
    pub client: Client,
    pub proxies: Proxies,
    /// The MCP server's URL.
    pub server: Url,
    /// The entry's headers. Only the server's own origin gets them.
    pub headers: HeaderMap,
    pub secrets: Secrets,
}

pub(super) struct Answer {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The service is in trouble, and may answer otherwise later.
    pub fn is_outage(&self) -> bool {
        matches!(self.status, 408 | 429 | 500..)
    }

    pub fn json<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body))
    }
}

impl Service {
    pub(super) async fn get(&self, url: &Url) -> Result<Answer> {
        self.exchange(Method::GET, url, HeaderMap::new(), None).await
    }

    pub(super) async fn post(&self, url: &str, headers: HeaderMap, body: String) -> Result<Answer> {
        self.exchange(Method::POST, &self.address(url)?, headers, Some(body)).await
    }

    /// An address that the server or its service has named, if we may go there.
    pub(super) fn address(&self, text: &str) -> Result<Url> {
        let refusal = |why: &str| Error::new(format!("`{}` {why}", self.shown(text)));
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| refusal("is not a web address"))?;
        if url.origin() == self.server.origin() {
            return Ok(url);
        }
        let reach = Reach::of(&url);
        if reach == Reach::LinkLocal || reach < Reach::of(&self.server) {
            return Err(refusal("is a local address, and the server's is not"));
        }
        if url.scheme() == "http" && self.server.scheme() == "https" && reach != Reach::Loopback {
            return Err(refusal("is not HTTPS"));
        }
        Ok(url)
    }

    async fn exchange(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<String>,
    ) -> Result<Answer> {
        let host = url.host_str().unwrap_or_default();
        let exchange = async {
            let response = self.follow(method, url.clone(), headers, body).await?;
            self.read(response).await
        };
        tokio::time::timeout(PATIENCE, exchange).await.map_err(|_| {
            Error::new(format!("{host} gave no answer within {} s", PATIENCE.as_secs()))
        })?
    }

    async fn follow(
        &self,
        method: Method,
        mut url: Url,
        headers: HeaderMap,
        body: Option<String>,
    ) -> Result<Response> {
        for _ in 0..=MOST_REDIRECTS {
            let mut target = url.clone();
            let mut all = HeaderMap::new();
            if url.origin() == self.server.origin() {
                all.extend(self.headers.clone());
                let _ = target.set_username(self.server.username());
                let _ = target.set_password(self.server.password());
            }
            all.insert(ACCEPT, HeaderValue::from_static("application/json"));
            all.extend(headers.clone());
            let mut request = self.client.request(method.clone(), target).headers(all);
            if let Some(body) = &body {
                request = request.body(body.clone());
            }
            let response = request.send().await.map_err(|cause| self.broken(&url, &cause))?;
            let location = response.headers().get(LOCATION).and_then(|to| to.to_str().ok());
            let Some(next) = location.and_then(|to| url.join(to).ok()) else { return Ok(response) };
            url = match response.status().as_u16() {
                301..=303 | 307 | 308 if method == Method::GET => self.address(next.as_str())?,
                // A POST carries secrets, so it stays at its origin.
                307 | 308 if next.origin() == url.origin() => next,
                _ => return Ok(response),
            };
        }
        Err(Error::new(format!("it redirected more than {MOST_REDIRECTS} times")))
    }

    async fn read(&self, mut response: Response) -> Result<Answer> {
        let url = response.url().clone();
        let mut answer = Answer { status: response.status().as_u16(), body: Vec::new() };
        while let Some(chunk) = response.chunk().await.map_err(|cause| self.broken(&url, &cause))? {
            answer.body.extend_from_slice(&chunk);
            if answer.body.len() > MOST_BYTES {
                return Err(Error::new("its answer is over the limit of 1 MiB"));
            }
        }
        Ok(answer)
    }

    fn broken(&self, url: &Url, cause: &reqwest::Error) -> Error {
        Error::new(unreachable(url, cause, &self.proxies, &self.secrets).explained())
    }

    /// An address or a name that the service sent, fit to print.
    pub(super) fn shown(&self, text: &str) -> String {
        one_line(&self.secrets.mask_known(text), 200)
    }

    /// The service's own words, fit to print.
    pub(super) fn quoted(&self, words: &str) -> String {
        one_line(&self.secrets.scrub(words), 300)
    }

    /// Why an answer lacks what was `wanted`. Some services refuse under HTTP 200, as in
    /// `{"ok": false, "error": "bad_redirect_uri"}`.
    pub(super) fn refusal(&self, answer: &Answer, wanted: &str) -> String {
        let json = answer.json::<Value>();
        let words = match &json {
            Ok(fields) => reasons_in(fields).join(": "),
            // A success that cannot be read may have a token in it.
            Err(_) if answer.is_success() && !answer.body.trim_ascii().starts_with(b"<") => {
                String::new()
            }
            Err(_) => without_tags(&String::from_utf8_lossy(&answer.body)),
        };
        let summary = if !answer.is_success() {
            format!("the service answered with HTTP {}", answer.status)
        } else if json.is_err() {
            "the service's answer is not JSON".to_owned()
        } else if words.is_empty() {
            format!("the service's answer has no {wanted}")
        } else {
            "the service refused".to_owned()
        };
        let words = self.quoted(&words);
        if words.is_empty() { summary } else { format!("{summary}: {words}") }
    }
}

/// Also those one level down, as in `{"error": {"message": "…"}}`.
fn reasons_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(reasons_in).collect(),
        _ => REASON_KEYS.iter().filter_map(|key| value.get(key)).flat_map(reasons_in).collect(),
    }
}

/// How far away an address is. A server may not lead us to one that is nearer than itself.
#[derive(PartialEq, PartialOrd)]
enum Reach {
    LinkLocal,
    Loopback,
    Private,
    Public,
}

impl Reach {
    fn of(url: &Url) -> Self {
        let address = match url.host() {
            Some(Host::Ipv4(address)) => IpAddr::V4(address),
            Some(Host::Ipv6(address)) => address.to_canonical(),
            Some(Host::Domain(name)) => {
                return match name.trim_end_matches('.').rsplit('.').next() {
                    Some("localhost") => Self::Loopback,
                    _ => Self::Public,
                };
            }
            None => return Self::Public,
        };
        let (is_link_local, is_private) = match address {
            IpAddr::V4(address) => (address.is_link_local(), address.is_private()),
            IpAddr::V6(address) => (address.is_unicast_link_local(), address.is_unique_local()),
        };
        if is_link_local {
            Self::LinkLocal
        } else if address.is_loopback() || address.is_unspecified() {
            Self::Loopback
        } else if is_private {
            Self::Private
        } else {
            Self::Public
        }
    }
}
