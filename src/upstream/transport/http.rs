//! What the two HTTP transports share: credentials, redirects, refusals, and sending side by side.

use std::sync::OnceLock;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use reqwest::header::{
    AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION, WWW_AUTHENTICATE,
};
use reqwest::{Client, Method, Response, StatusCode, Url};
use tokio::sync::mpsc::UnboundedReceiver;
use url::Origin;

use super::network::{self, unreachable};
use super::proxies::Proxies;
use crate::base::text::one_line;
use crate::opencode::Endpoint;
use crate::upstream::auth::Login;
use crate::upstream::{Cause, Failure, Gateway, Message, ServerSpec, error_text};

pub const MOST_REDIRECTS: usize = 10;
pub const JSON_OR_EVENTS: &str = "application/json, text/event-stream";
/// How long a ping may take to show whether a session is still there.
pub const PROBE_TIME: Duration = Duration::from_secs(2);
const SESSION: &str = "mcp-session-id";

pub struct Http {
    client: Client,
    spec: ServerSpec,
    pub url: Url,
    /// The entry's own. They never leave its origin.
    headers: HeaderMap,
    /// `None` where the entry rules OAuth out, or has its own `Authorization`.
    login: Option<Login>,
    proxies: Proxies,
    /// The session's ID, and who gave it. It is a credential too.
    session: OnceLock<(HeaderValue, Origin)>,
}

pub fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok())
}

fn challenge_in(response: &Response) -> Option<&str> {
    response.headers().get(WWW_AUTHENTICATE)?.to_str().ok()
}

/// The words of an HTML page, or other text as it is.
fn without_tags(body: &str) -> String {
    if !body.trim_start().starts_with('<') {
        return body.to_owned();
    }
    let pieces = body.split('<').filter_map(|piece| piece.split_once('>'));
    let words = pieces.filter(|(tag, _)| !tag.starts_with("style") && !tag.starts_with("script"));
    // A secret with an escape in it would not be recognised.
    let words = words.flat_map(|(_, text)| text.split_whitespace());
    words.flat_map(|word| [if word.contains('&') { "…" } else { word }, " "]).collect()
}

impl Http {
    pub fn new(spec: &ServerSpec, gateway: &Gateway) -> Result<Self, Failure> {
        let Endpoint::Remote { url, headers, oauth } = &spec.endpoint else {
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
        let signs_in = *oauth != Some(false) && !headers.contains_key(AUTHORIZATION);
        let login = signs_in.then(|| Login::at(&gateway.env, url));
        Ok(Self {
            client: gateway.http_client()?,
            spec: spec.clone(),
            url: address,
            headers,
            login,
            proxies: Proxies::of(&gateway.env),
            session: OnceLock::new(),
        })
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
    pub async fn challenge(&self, hello: &Message) -> Result<Option<String>, Failure> {
        let accept = header("accept", JSON_OR_EVENTS).into_iter().collect();
        let response = self.follow(&Method::POST, &self.url, &accept, Some(hello), None).await?;
        Ok(challenge_in(&response).map(str::to_owned))
    }

    /// A 401 proves that nothing ran, so the request is sent again with a renewed token.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        message: Option<&Message>,
    ) -> Result<Response, Failure> {
        let own = self.login.as_ref().and_then(Login::access_token);
        let token = own.as_deref().or(self.spec.token.as_deref());
        let response = self.follow(&method, url, &headers, message, token).await?;
        if let Some((login, rejected)) = self.login.as_ref().zip(own)
            && response.status() == StatusCode::UNAUTHORIZED
            && let Some(renewed) = login.renew(&self.client, rejected).await?
        {
            return self.follow(&method, url, &headers, message, Some(&renewed)).await;
        }
        Ok(response)
    }

    async fn follow(
        &self,
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        message: Option<&Message>,
        token: Option<&str>,
    ) -> Result<Response, Failure> {
        let (mut url, mut is_home) = (url.clone(), true);
        for _ in 0..=MOST_REDIRECTS {
            is_home &= url.origin() == self.url.origin();
            let mut all = HeaderMap::new();
            if is_home {
                all.extend(
                    token.and_then(|token| header("authorization", &format!("Bearer {token}"))),
                );
                all.extend(self.headers.clone());
            }
            all.extend(headers.clone());
            if let Some((id, _)) = self.session.get().filter(|(_, giver)| *giver == url.origin()) {
                all.insert(SESSION, id.clone());
            }
            let mut request = self.client.request(method.clone(), url.clone()).headers(all);
            if let Some(message) = message {
                request = request.header(CONTENT_TYPE, "application/json").body(message.encode());
            }
            let failure =
                |cause| unreachable(&self.spec, &cause, self.proxies.for_url(&url).is_some());
            let response = request.send().await.map_err(failure)?;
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

    /// Why a response is no success, and the JSON-RPC message in it, if it has one.
    pub async fn refusal(&self, response: Response) -> (Failure, Option<Message>) {
        let status = response.status().as_u16();
        let challenge = challenge_in(&response);
        let lacks_scope = challenge.is_some_and(|own| own.contains("insufficient_scope"));
        if let Some(login) = self.login.as_ref().filter(|_| lacks_scope) {
            login.note_challenge(challenge.unwrap_or_default());
        }
        let body = network::body(&self.spec, response).await.unwrap_or_default();
        let message = Message::decode(body.clone()).pop();
        let error = message.clone().and_then(|message| message.into_reply().err());
        let words = error
            .as_ref()
            .map_or_else(|| without_tags(&String::from_utf8_lossy(&body)), error_text);
        let words =
            Some(one_line(&self.spec.secrets.scrub(&words), 500)).filter(|own| !own.is_empty());
        let failure = match status {
            401 | 403 if self.login.is_some() && (status == 401 || lacks_scope) => {
                Failure::new(format!("it needs you to sign in: run `{}`", self.login_command()))
                    .conclusive()
                    .because(Cause::NeedsLogin)
            }
            401 => Failure::new("it refused the credentials; check its headers").conclusive(),
            _ => {
                let words = words.map(|own| format!(": {own}")).unwrap_or_default();
                let failure = Failure::new(format!("it answered with HTTP {status}{words}"));
                if status == 400 { failure.because(Cause::BadRequest) } else { failure }
            }
        };
        (
            failure.detail(format!("HTTP {status}")),
            message.filter(|_| error.is_some() && status != 401 && !lacks_scope),
        )
    }

    fn login_command(&self) -> String {
        let name = &self.spec.name;
        match () {
            () if !self.spec.configured => "mcp-triage login --url URL".to_owned(),
            () if name.chars().all(|c| c.is_alphanumeric() || "-_.@/".contains(c)) => {
                format!("mcp-triage login {name}")
            }
            () => format!("mcp-triage login '{}'", name.replace('\'', "'\\''")),
        }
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
