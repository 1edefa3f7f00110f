//! The steps of `login`.

use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore,
    OAuthClientConfig, WWWAuthenticateParams,
};
use url::Url;

use super::callback::{Callback, Query};
use super::{Grant, Login, client};
use crate::base::error::{Error, Result};
use crate::base::text::one_line;
use crate::opencode::OAuthSettings;
use crate::upstream::transport::http::Http;
use crate::upstream::{Gateway, Message, ServerSpec, opencode_hello};

/// A sign-in that waits for the user.
pub struct SignIn {
    /// Where the user agrees.
    pub address: Url,
    login: Login,
    spec: ServerSpec,
    manager: AuthorizationManager,
    store: InMemoryCredentialStore,
    metadata: AuthorizationMetadata,
    client_secret: Option<String>,
    resource: String,
    callback: Callback,
}

fn failed(spec: &ServerSpec, step: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::new(format!("cannot {step}: {}", one_line(&spec.secrets.scrub(&cause.to_string()), 300)))
}

impl SignIn {
    pub async fn begin(
        gateway: &Gateway,
        spec: &ServerSpec,
        url: &str,
        settings: &OAuthSettings,
    ) -> Result<Self> {
        let http = gateway.http_client().map_err(|failure| Error::new(failure.explained()))?;
        let (login, store) = (Login::at(&gateway.env, url), InMemoryCredentialStore::new());
        let earlier = login.grant().filter(|grant| grant.challenge.is_some());
        let challenge = challenge_of(gateway, spec).await?;
        let mut manager = client::manager(url, http)
            .await
            .map_err(|cause| failed(spec, "use its URL", &cause))?;
        manager.set_credential_store(store.clone());
        let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await;
        let metadata =
            found.map_err(|cause| failed(spec, "find its sign-in service", &cause))?.metadata;
        manager.set_metadata(metadata.clone());

        let scope_in =
            |challenge: &str| WWWAuthenticateParams::parse(challenge, &Url::parse(url).ok()?).scope;
        let mut scopes: Vec<String> = match &settings.scope {
            Some(scope) => scope.split_whitespace().map(str::to_owned).collect(),
            None => manager.select_scopes(challenge.as_deref().and_then(scope_in).as_deref(), &[]),
        };
        if let Some(Grant { credentials, challenge, .. }) = earlier {
            let demanded = challenge.as_deref().and_then(scope_in).unwrap_or_default();
            scopes.extend(
                credentials
                    .granted_scopes
                    .into_iter()
                    .chain(demanded.split_whitespace().map(str::to_owned)),
            );
            scopes.sort_unstable();
            scopes.dedup();
        }
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();

        let callback = listen(spec, settings).await?;
        // A service compares the text, so the user's own spelling goes.
        let redirect = settings.redirect_uri.as_deref().unwrap_or(callback.address.as_str());
        let config = match &settings.client_id {
            Some(id) => {
                let mut config = OAuthClientConfig::new(id, redirect);
                config.client_secret.clone_from(&settings.client_secret);
                config
            }
            None => {
                manager.register_client("mcp-triage", redirect, &scopes).await.map_err(|cause| {
                    failed(spec, "register with its sign-in service", &cause)
                        .hint("give the server's entry an `oauth.clientId`")
                })?
            }
        };
        let client_secret = config.client_secret.clone();
        manager
            .configure_client(config)
            .map_err(|cause| failed(spec, "use its sign-in service", &cause))?;
        let address = manager
            .get_authorization_url(&scopes)
            .await
            .map_err(|cause| failed(spec, "start the sign-in", &cause))?;
        // A browser is started on it, so it must be a web page.
        let address =
            Url::parse(&address).ok().filter(|own| matches!(own.scheme(), "http" | "https"));
        let address = address.ok_or_else(|| Error::new("its sign-in page is not a web address"))?;
        let resource = address
            .query_pairs()
            .find(|(key, _)| key == "resource")
            .map_or(url.into(), |(_, own)| own)
            .into_owned();
        Ok(Self {
            address,
            login,
            spec: spec.clone(),
            manager,
            store,
            metadata,
            client_secret,
            resource,
            callback,
        })
    }

    pub async fn finish(self) -> Result<()> {
        let Self { spec, metadata, client_secret, resource, .. } = self;
        let asked: Query = self.address.query_pairs().into_owned().collect();
        let state = asked.get("state").map_or("", String::as_str);
        let answer = self
            .callback
            .visit(state)
            .await
            .map_err(|cause| failed(&spec, "hear from the browser", &cause))?;
        let Some(code) = answer.get("code") else {
            let why = answer
                .get("error_description")
                .or(answer.get("error"))
                .map_or("no reason was given", String::as_str);
            return Err(failed(&spec, "sign in", &why));
        };
        let exchange = self.manager.exchange_code_for_token_with_issuer(
            code,
            state,
            answer.get("iss").map(String::as_str),
        );
        exchange.await.map_err(|cause| failed(&spec, "get a token", &cause))?;
        let credentials = self
            .store
            .load()
            .await
            .ok()
            .flatten()
            .ok_or_else(|| Error::new("no token was issued"))?;
        let grant = Grant { credentials, client_secret, metadata, resource, challenge: None };
        self.login.save(&grant).map_err(|cause| Error::io("write", &self.login.file, &cause))
    }
}

/// What the server answers to a client without a token.
async fn challenge_of(gateway: &Gateway, spec: &ServerSpec) -> Result<Option<String>> {
    let hello = Message::request(0, "initialize", Some(opencode_hello()));
    let asking = async { Http::new(spec, gateway)?.challenge(&hello).await };
    let answer = tokio::time::timeout(spec.start_timeout, asking).await;
    let answer = answer.map_err(|_| Error::new("it did not answer in time"))?;
    answer.map_err(|failure| Error::new(failure.explained()))
}

/// A client that was registered for OpenCode may be bound to OpenCode's port.
async fn listen(spec: &ServerSpec, settings: &OAuthSettings) -> Result<Callback> {
    const OPENCODES_PORT: u64 = 19876;
    let on = async |address: &str| {
        let address =
            Url::parse(address).map_err(|cause| failed(spec, "use `oauth.redirectUri`", &cause))?;
        Callback::listen(address)
            .await
            .map_err(|cause| failed(spec, "listen for the browser", &cause))
    };
    let usual = |port: u64| format!("http://127.0.0.1:{port}/mcp/oauth/callback");
    match (&settings.redirect_uri, settings.callback_port) {
        (Some(address), _) => on(address).await,
        (None, Some(port)) => on(&usual(port)).await,
        _ if settings.client_id.is_some()
            && let Ok(own) = on(&usual(OPENCODES_PORT)).await =>
        {
            Ok(own)
        }
        _ => on(&usual(0)).await,
    }
}
