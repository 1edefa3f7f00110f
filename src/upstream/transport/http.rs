//! What the two HTTP transports share: credentials, redirects, refusals, and sending side by side.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Method, Response, Url};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;
use url::Origin;

use super::network::{
    Clients, MOST_REDIRECTS, promises_to_keep_connections, unreachable, without_tags,
};
use super::proxies::Proxies;
use crate::base::text::one_line;
use crate::mcp::catalog::Verbatim;
use crate::opencode::Endpoint;
use crate::upstream::auth::{Bearer, Challenge, Service};
use crate::upstream::{
    Cause, Failure, Gateway, MAX_MESSAGE_BYTES, Message, ServerSpec, error_text, opencode_hello,
};

pub const JSON_OR_EVENTS: &str = "application/json, text/event-stream";
pub const EVENTS: &str = "text/event-stream";
const SESSION: &str = "mcp-session-id";
/// A server that needs no sign-in for its stream may hold a GET open without a word.
const SECOND_CHALLENGE_TIME: Duration = Duration::from_secs(2);

pub struct Http {
    clients: Clients,
    /// What the server said in its last response.
    keeps_connections: AtomicBool,
    spec: ServerSpec,
    pub url: Url,
    /// The entry's own. They never leave its origin.
    headers: HeaderMap,
    /// `None` where the entry rules OAuth out, or has its own `Authorization`.
    bearer: Option<Bearer>,
    proxies: Proxies,
    /// The session's ID, and who gave it. It is a credential too.
    session: OnceLock<(HeaderValue, Origin)>,
}

pub fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok())
}

impl Http {
    pub fn new(spec: &ServerSpec, gateway: &Gateway) -> Result<Self, Failure> {
        let Endpoint::Remote { url, headers, .. } = &spec.endpoint else {
            return Err(Failure::new("it is not a remote server"));
        };
        let address = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let address = address.ok_or_else(|| {
            Failure::new("its URL is not a valid http or https address").conclusive()
        })?;
        let headers: Option<HeaderMap> =
            headers.iter().map(|(name, value)| header(name, value)).collect();
        let headers =
            headers.ok_or_else(|| Failure::new("one of its headers is not valid").conclusive())?;
        let mut http = Self {
            clients: gateway.http_clients()?,
            keeps_connections: AtomicBool::new(false),
            spec: spec.clone(),
            url: address,
            headers,
            bearer: None,
            proxies: Proxies::of(&gateway.env),
            session: OnceLock::new(),
        };
        http.bearer = spec.account.login.clone().map(|login| {
            Bearer::new(login, http.service(), gateway.renewals.clone(), spec.login_command())
        });
        Ok(http)
    }

    #[must_use]
    pub fn asking_for_plain_tools(self) -> Self {
        Self { url: self.spec.plain_tools_url.clone().unwrap_or(self.url), ..self }
    }

    /// The way to this server's sign-in service.
    pub fn service(&self) -> Service {
        Service {
            client: self.clients.connecting_anew.clone(),
            proxies: self.proxies.clone(),
            server: self.url.clone(),
            headers: self.headers.clone(),
            secrets: self.spec.secrets.clone(),
        }
    }

    pub fn keeps_connections(&self) -> bool {
        self.keeps_connections.load(Ordering::Relaxed)
    }

    pub fn has_session(&self) -> bool {
        self.session.get().is_some()
    }

    pub fn note_session(&self, response: &Response) {
        if let Some(id) = response.headers().get(SESSION) {
            self.session.get_or_init(|| (id.clone(), response.url().origin()));
        }
    }

    /// What the server says about signing in, to a client without a token.
    pub async fn challenge(&self) -> Result<Challenge, Failure> {
        let ask = async |method: Method, accepts: &str, message: Option<&Message>| {
            let headers = header("accept", accepts).into_iter().collect();
            let response = self.follow(&method, &self.url, &headers, message, None).await?;
            Ok::<_, Failure>(Challenge::of(&response))
        };
        let hello = Message::request(0, "initialize", Some(opencode_hello()));
        let asking =
            timeout(self.spec.start_timeout, ask(Method::POST, JSON_OR_EVENTS, Some(&hello)));
        let answer = asking.await.map_err(|_| Failure::new("it did not answer in time"))?;
        if let Some(challenge) = answer? {
            return Ok(challenge);
        }
        // A legacy SSE server takes no POST at this address.
        match timeout(SECOND_CHALLENGE_TIME, ask(Method::GET, EVENTS, None)).await {
            Ok(Ok(Some(challenge))) => Ok(challenge),
            _ => Ok(Challenge::default()),
        }
    }

    /// Sends a request with our token, else with OpenCode's.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        message: Option<&Message>,
    ) -> Result<Response, Failure> {
        let send = |our_token: Option<String>| {
            let token = our_token.or_else(|| self.spec.opencodes_token.clone());
            self.follow(&method, url, &headers, message, token)
        };
        match &self.bearer {
            None => send(None).await,
            // Nobody waits long for a goodbye, so a renewal would be cut off.
            Some(bearer) if method == Method::DELETE => send(bearer.stored_token()?).await,
            Some(bearer) => bearer.authorize(send).await,
        }
    }

    async fn follow(
        &self,
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        message: Option<&Message>,
        token: Option<String>,
    ) -> Result<Response, Failure> {
        let authorization =
            token.and_then(|token| header("authorization", &format!("Bearer {token}")));
        let mut url = url.clone();
        let mut is_home = true;
        for _ in 0..=MOST_REDIRECTS {
            is_home &= url.origin() == self.url.origin();
            let mut all = HeaderMap::new();
            if is_home {
                all.extend(authorization.clone());
                all.extend(self.headers.clone());
            }
            all.extend(headers.clone());
            if let Some((id, _)) = self.session.get().filter(|(_, giver)| *giver == url.origin()) {
                all.insert(SESSION, id.clone());
            }
            let client = if is_home && self.keeps_connections() {
                &self.clients.keeping_connections
            } else {
                &self.clients.connecting_anew
            };
            let mut request = client.request(method.clone(), url.clone()).headers(all);
            if let Some(message) = message {
                request = request.header(CONTENT_TYPE, "application/json").body(message.encode());
            }
            let response = request.send().await.map_err(|cause| self.unreachable(&url, &cause))?;
            if is_home {
                self.keeps_connections
                    .store(promises_to_keep_connections(&response), Ordering::Relaxed);
            }
            // Any other redirect would turn a POST into a GET, and lose the message.
            let is_moved = matches!(
                (response.status().as_u16(), method),
                (307 | 308, _) | (301..=303, &Method::GET)
            );
            let target =
                response.headers().get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            match target.filter(|to| is_moved && (to.scheme() == "https" || url.scheme() == "http"))
            {
                Some(target) => url = target,
                None => return Ok(response),
            }
        }
        Err(Failure::new(format!("it redirected more than {MOST_REDIRECTS} times")).conclusive())
    }

    fn unreachable(&self, url: &Url, cause: &reqwest::Error) -> Failure {
        unreachable(url, cause, &self.proxies, &self.spec.secrets)
    }

    /// The body as one line, since JSON has line breaks only as spacing.
    pub async fn body(&self, mut response: Response) -> Result<Vec<u8>, Failure> {
        let announced = response.content_length().unwrap_or(0).min(MAX_MESSAGE_BYTES as u64);
        let mut body = Vec::with_capacity(announced as usize);
        while let Some(chunk) =
            response.chunk().await.map_err(|cause| self.unreachable(&self.url, &cause))?
        {
            let start = body.len();
            body.extend_from_slice(&chunk);
            for at in memchr::memchr2_iter(b'\n', b'\r', &chunk) {
                body[start + at] = b' ';
            }
            if body.len() > MAX_MESSAGE_BYTES {
                return Err(Failure::too_large());
            }
        }
        Ok(body)
    }

    /// Why a response is no success. `id` is that of the request.
    pub async fn refusal(&self, response: Response, id: Option<&Verbatim>) -> Failure {
        let status = response.status().as_u16();
        let demand = Challenge::of(&response).filter(|challenge| challenge.lacks_scope);
        if let Some((login, demand)) = self.spec.account.login.as_ref().zip(demand.as_ref()) {
            login.note_demand(&demand.scopes);
        }
        let wants_credentials = status == 401 || (status == 403 && demand.is_some());
        let body = self.body(response).await.unwrap_or_default();
        let message = Message::decode(body.clone()).pop();
        let is_about_request =
            id.is_some() && message.as_ref().is_some_and(|answer| answer.id.as_ref() == id);
        let error = message.and_then(|message| message.into_reply().err());

        let mut failure = if wants_credentials && self.bearer.is_some() {
            Failure::needs_login(&self.spec.login_command())
        } else if status == 401 {
            Failure::new("it refused the credentials; check its headers").conclusive()
        } else {
            let words = match &error {
                Some(error) => error_text(error),
                None => without_tags(&String::from_utf8_lossy(&body)),
            };
            let words = one_line(&self.spec.secrets.scrub(&words), 500);
            let colon = if words.is_empty() { "" } else { ": " };
            let cause = if status == 400 { Cause::BadRequest } else { Cause::Unknown };
            Failure::new(format!("it answered with HTTP {status}{colon}{words}")).because(cause)
        };
        failure.status = Some(status);
        failure.rpc_error = error.filter(|_| is_about_request && !wants_credentials);
        failure.detail(format!("HTTP {status}"))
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
