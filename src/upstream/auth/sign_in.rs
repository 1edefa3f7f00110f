//! The steps of `login`, after the authorisation chapter of MCP's revision 2026-07-28.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use url::Url;

use super::callback::{Callback, Query, answer_in};
use super::challenge::split_scopes;
use super::discovery::{Discovered, Metadata, discover};
use super::grant::{Client, Grant, Recipient};
use super::{Challenge, Login, Service, registration, token};
use crate::base::error::{Error, Result};
use crate::opencode::{Major, OAuthSettings};
use crate::upstream::transport::http::Http;
use crate::upstream::{Failure, Gateway, ServerSpec};

const OFFLINE_ACCESS: &str = "offline_access";

/// A sign-in that waits for the user.
pub struct SignIn {
    /// Where the user agrees.
    pub page: Url,
    login: Login,
    service: Service,
    metadata: Metadata,
    recipient: Recipient,
    scopes: Vec<String>,
    callback: Callback,
    state: String,
    /// PKCE's secret, which shows that the code is redeemed by whoever asked for it.
    verifier: String,
}

/// What the browser came back with: a code, or an error.
pub struct BrowserAnswer(Query);

/// Puts the step in front of an error, and gives it `hint` unless it has a better one.
fn during(step: &str, hint: &str) -> impl Fn(Error) -> Error {
    move |fault| {
        Error::new(format!("cannot {step}: {}", fault.message))
            .hint(fault.hint.unwrap_or_else(|| hint.to_owned()))
    }
}

const OR_A_HEADER: &str =
    "check the server's URL, or give it a token in an `Authorization` header instead";
const TRY_AGAIN: &str = "check the entry's `oauth` settings, then run the command again";

impl SignIn {
    pub async fn begin(
        gateway: &Gateway,
        spec: &ServerSpec,
        login: Login,
        settings: &OAuthSettings,
        major: Major,
    ) -> Result<Self> {
        let finding = during("find its sign-in service", OR_A_HEADER);
        let unreachable = |failure: Failure| finding(Error::new(failure.explained()));
        let http = Http::new(spec, gateway).map_err(unreachable)?;
        let challenge = http.challenge().await.map_err(unreachable)?;
        let service = http.service();
        let found = discover(&service, &challenge, settings.metadata_url.as_deref()).await;
        let found = found.map_err(&finding)?;
        let page = usable_page(&service, &found.metadata)
            .map_err(during("use its sign-in service", OR_A_HEADER))?;

        let earlier = login.grant();
        let scopes = scopes_to_ask(settings, &challenge, &found, earlier.as_ref());
        let Discovered { resource, metadata, .. } = found;
        let callback = Callback::listen(settings, major).await?;
        let client = match registration::configured(settings, &metadata) {
            Some(client) => {
                check_same_issuer(&service, &client, &metadata, earlier.as_ref())?;
                client
            }
            None => registration::register(&service, &metadata, &callback.redirect_uri, &scopes)
                .await
                .map_err(during(
                    "register with its sign-in service",
                    "give the server's entry an `oauth.clientId` (`client_id` under `mcp.servers`)",
                ))?,
        };
        client.add_secrets_to(&service.secrets);
        let token_endpoint = metadata.token_endpoint.clone();
        let recipient = Recipient { client, token_endpoint, resource };
        let state = random_text()?;
        let verifier = random_text()?;
        let sign_in =
            Self { page, login, service, metadata, recipient, scopes, callback, state, verifier };
        Ok(sign_in.with_request_on_page())
    }

    fn with_request_on_page(mut self) -> Self {
        let code_challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(&self.verifier));
        self.page.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.recipient.client.id),
            ("state", &self.state),
            ("code_challenge", &code_challenge),
            ("code_challenge_method", "S256"),
            ("redirect_uri", &self.callback.redirect_uri),
            ("resource", &self.recipient.resource),
        ]);
        if !self.scopes.is_empty() {
            self.page.query_pairs_mut().append_pair("scope", &self.scopes.join(" "));
        }
        self
    }

    /// Resolves when the browser comes back to this machine.
    pub async fn browser_answer(&self) -> Result<BrowserAnswer> {
        let visit = self.callback.visit(&self.state).await;
        visit
            .map(BrowserAnswer)
            .map_err(|cause| Error::new(format!("cannot hear from the browser: {cause}")))
    }

    /// `None` unless this is the address that the browser ended on, in this very sign-in.
    pub fn pasted_answer(&self, address: &str) -> Option<BrowserAnswer> {
        answer_in(address, &self.state).map(BrowserAnswer)
    }

    pub async fn finish(self, BrowserAnswer(answer): BrowserAnswer) -> Result<()> {
        let code = self.code_in(&answer).map_err(during("sign in", TRY_AGAIN))?;
        self.service.secrets.learn(code);
        self.service.secrets.learn(&self.verifier);
        let proof = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", &self.verifier),
            ("redirect_uri", &self.callback.redirect_uri),
        ];
        let issued = token::request(&self.service, &self.recipient, &proof).await;
        let issued =
            issued.map_err(|fault| during("get a token", TRY_AGAIN)(Error::new(fault.reason)))?;
        let grant = Grant {
            id: random_text()?,
            issuer: self.metadata.issuer,
            recipient: self.recipient,
            tokens: issued.tokens,
            scopes: if issued.scopes.is_empty() { self.scopes } else { issued.scopes },
            demanded_scopes: Vec::new(),
        };
        let saved = self.login.lock().and_then(|_lock| self.login.save(&grant));
        saved.map_err(|cause| Error::io("write", &self.login.file, &cause))
    }

    /// The issuer is checked first (RFC 9207), since not even an error of another's may be shown.
    fn code_in<'a>(&self, answer: &'a Query) -> Result<&'a str> {
        let issuer = self.service.shown(&self.metadata.issuer);
        let is_promised =
            self.metadata.authorization_response_iss_parameter_supported == Some(true);
        let distrust = "run the command again; if it recurs, tell whoever runs the server";
        match answer.get("iss") {
            Some(sender) if *sender != self.metadata.issuer => {
                let sender = self.service.shown(sender);
                let message = format!("the answer is from the issuer {sender}, and not {issuer}");
                return Err(Error::new(message).hint(distrust));
            }
            None if is_promised => {
                let message = format!("the answer lacks the `iss` that {issuer} says it sends");
                return Err(Error::new(message).hint(distrust));
            }
            _ => {}
        }
        let reasons: Vec<&str> = ["error", "error_description"]
            .iter()
            .filter_map(|key| Some(answer.get(*key)?.as_str()))
            .filter(|reason| !reason.is_empty())
            .collect();
        if !reasons.is_empty() {
            return Err(Error::new(self.service.quoted(&reasons.join(": "))));
        }
        let code = answer.get("code").filter(|code| !code.is_empty());
        code.map(String::as_str).ok_or_else(|| Error::new("the answer has no code, and no reason"))
    }
}

/// Checks all that can be checked before the user is sent to the page.
fn usable_page(service: &Service, metadata: &Metadata) -> Result<Url> {
    // A list that is missing rules nothing out: Microsoft Entra has PKCE and does not say so.
    let rules_out = |list: &Option<Vec<String>>, wanted: &str| {
        list.as_ref().is_some_and(|list| !list.iter().any(|item| item == wanted))
    };
    if rules_out(&metadata.code_challenge_methods_supported, "S256") {
        return Err(Error::new("it does not offer PKCE with S256"));
    }
    if rules_out(&metadata.response_types_supported, "code") {
        return Err(Error::new("it does not offer the response type `code`"));
    }
    service.address(&metadata.token_endpoint)?;
    service.address(&metadata.authorization_endpoint)
}

/// The entry's scope, else the challenge's, else the server's list, else none.
fn scopes_to_ask(
    settings: &OAuthSettings,
    challenge: &Challenge,
    found: &Discovered,
    earlier: Option<&Grant>,
) -> Vec<String> {
    let mut scopes = match &settings.scope {
        Some(scope) => split_scopes(scope),
        None if challenge.scopes.is_empty() => found.resource_scopes.clone(),
        None => challenge.scopes.clone(),
    };
    let mut more = Vec::new();
    // A call was refused for lack of scope. What was granted before must not be lost.
    if let Some(earlier) = earlier.filter(|grant| !grant.demanded_scopes.is_empty()) {
        more.extend(earlier.scopes.iter().chain(&earlier.demanded_scopes).cloned());
    }
    // OpenID services give a refresh token only for this. Alone, it would replace their default.
    let mut offered = found.metadata.scopes_supported.iter().flatten();
    if settings.scope.is_none()
        && !scopes.is_empty()
        && offered.any(|scope| scope == OFFLINE_ACCESS)
    {
        more.push(OFFLINE_ACCESS.to_owned());
    }
    for scope in more {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    scopes
}

/// A client belongs to one service. If the server now names another, that must not get its secret.
fn check_same_issuer(
    service: &Service,
    client: &Client,
    metadata: &Metadata,
    earlier: Option<&Grant>,
) -> Result<()> {
    let Some(earlier) = earlier.filter(|grant| grant.recipient.client.id == client.id) else {
        return Ok(());
    };
    if earlier.issuer.is_empty() || earlier.issuer == metadata.issuer {
        return Ok(());
    }
    let before = service.shown(&earlier.issuer);
    let now = service.shown(&metadata.issuer);
    Err(Error::new(format!("the entry's client is for {before}, and the server now names {now}"))
        .hint("if the service has moved, run `mcp-triage logout` for this server, then sign in"))
}

fn random_text() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::new(format!("cannot get random numbers: {cause}")))?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}
