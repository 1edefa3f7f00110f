//! What a sign-in leaves us with, as it is stored.

use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use url::form_urlencoded::byte_serialize;

use crate::upstream::secrets::Secrets;

/// A token is renewed up to this many seconds early, so that it does not expire on its way.
const MOST_MARGIN: f64 = 30.0;

#[derive(Clone, Deserialize, Serialize)]
pub struct Grant {
    /// New at each sign-in, since the user may have chosen another account.
    pub id: String,
    pub issuer: String,
    pub recipient: Recipient,
    pub tokens: Tokens,
    pub scopes: Vec<String>,
    /// What the server has since refused a call for. The next `login` asks for these too.
    pub demanded_scopes: Vec<String>,
}

/// Who asks for tokens, where, and for what. A refresh repeats it exactly, so a refresh token only
/// ever goes to the service that issued it.
#[derive(Clone, Deserialize, Serialize)]
pub struct Recipient {
    pub client: Client,
    pub token_endpoint: String,
    /// Text and not a URL: services tell `https://a.example` from `https://a.example/`.
    pub resource: String,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Client {
    pub id: String,
    pub secret: Option<String>,
    pub method: AuthMethod,
}

/// How a client shows its secret to the token endpoint.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AuthMethod {
    None,
    ClientSecretBasic,
    ClientSecretPost,
}

/// Times are seconds since 1970.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub issued_at: u64,
    pub expires_in: Option<u64>,
}

pub fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

impl Grant {
    pub fn add_secrets_to(&self, secrets: &Secrets) {
        self.recipient.client.add_secrets_to(secrets);
        secrets.learn(&self.tokens.access);
        secrets.learn(self.tokens.refresh.as_deref().unwrap_or_default());
    }
}

impl Client {
    /// What follows `Basic` in its `Authorization` header.
    pub fn basic_form(&self) -> Option<String> {
        let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        Some(STANDARD.encode(format!("{}:{}", encoded(&self.id), encoded(self.secret.as_ref()?))))
    }

    pub fn add_secrets_to(&self, secrets: &Secrets) {
        secrets.learn(self.secret.as_deref().unwrap_or_default());
        secrets.learn(&self.basic_form().unwrap_or_default());
    }
}

impl AuthMethod {
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }

    /// The first of `wanted` that a service lists as supported.
    pub fn first_of(wanted: &[Self], supported: &[String]) -> Option<Self> {
        let supported: Vec<Self> = supported.iter().filter_map(|name| Self::named(name)).collect();
        wanted.iter().copied().find(|method| supported.contains(method))
    }

    /// For a client that has a secret. Basic is the standard's default.
    pub fn for_secret(supported: &[String]) -> Self {
        Self::first_of(&[Self::ClientSecretBasic, Self::ClientSecretPost], supported)
            .unwrap_or(Self::ClientSecretBasic)
    }
}

impl Tokens {
    pub fn has_expired(&self) -> bool {
        self.expires_in.is_some_and(|lifetime| self.age() >= lifetime as f64)
    }

    pub fn is_due_for_renewal(&self) -> bool {
        self.expires_in.is_some_and(|lifetime| {
            let margin = (lifetime as f64 / 10.0).min(MOST_MARGIN);
            self.age() + margin >= lifetime as f64
        })
    }

    fn age(&self) -> f64 {
        now() - self.issued_at as f64
    }
}
