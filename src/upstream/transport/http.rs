//! What the two HTTP transports share: credentials, redirects, refusals, and sending side by side.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use reqwest::header::{
    AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION, WWW_AUTHENTICATE,
};
use reqwest::{Client, Method, Response, StatusCode, Url};
use tokio::sync::mpsc::UnboundedReceiver;

use super::network::{self, unreachable};
use crate::base::text::one_line;
use crate::opencode::Endpoint;
use crate::upstream::auth::Login;
use crate::upstream::{Cause, Failure, Gateway, Message, ServerSpec, error_text};

const MOST_REDIRECTS: usize = 10;

pub struct Http {
    client: Client,
    spec: ServerSpec,
    pub url: Url,
    /// The entry's own. They never leave its origin.
    headers: HeaderMap,
    /// `None` where the entry rules OAuth out, or has its own `Authorization`.
    login: Option<Login>,
}

pub fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok())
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
        })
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
            && let Some(renewed) = login.renew(&self.client, rejected).await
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
            let mut request = self.client.request(method.clone(), url.clone()).headers(all);
            if let Some(message) = message {
                request = request.header(CONTENT_TYPE, "application/json").body(message.encode());
            }
            let response = request.send().await.map_err(|cause| unreachable(&self.spec, &cause))?;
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
        let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|own| own.to_str().ok());
        let lacks_scope = challenge.is_some_and(|own| own.contains("insufficient_scope"));
        if let Some(login) = self.login.as_ref().filter(|_| lacks_scope) {
            login.note_challenge(challenge.unwrap_or_default());
        }
        let body = network::body(&self.spec, response).await.unwrap_or_default();
        let message = Message::decode(body.clone());
        let error = message.clone().and_then(|message| message.into_reply().err());
        let words =
            error.as_ref().map_or_else(|| String::from_utf8_lossy(&body).into_owned(), error_text);
        let words = Some(one_line(&self.spec.secrets.scrub(&words), 500))
            .filter(|own| !own.is_empty() && !own.starts_with('<'));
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
