//! The client that we sign in as: the entry's, or one that we register (RFC 7591).

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::json;

use super::Service;
use super::discovery::Metadata;
use super::grant::{AuthMethod, Client};
use crate::base::error::{Error, Result};
use crate::opencode::OAuthSettings;

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

fn supported_methods(metadata: &Metadata) -> &[String] {
    metadata.token_endpoint_auth_methods_supported.as_deref().unwrap_or_default()
}

pub fn configured(settings: &OAuthSettings, metadata: &Metadata) -> Option<Client> {
    Some(Client {
        id: settings.client_id.clone().filter(|id| !id.is_empty())?,
        secret: settings.client_secret.clone().filter(|secret| !secret.is_empty()),
        method: AuthMethod::for_secret(supported_methods(metadata)),
    })
}

pub async fn register(
    service: &Service,
    metadata: &Metadata,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<Client> {
    let endpoint = metadata.registration_endpoint.as_ref();
    let endpoint = endpoint.ok_or_else(|| Error::new("the service takes no new clients"))?;
    let wanted = [AuthMethod::None, AuthMethod::ClientSecretBasic, AuthMethod::ClientSecretPost];
    let method = AuthMethod::first_of(&wanted, supported_methods(metadata));
    let mut request = json!({
        "client_name": "mcp-triage",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method.unwrap_or(AuthMethod::None),
    });
    if !scopes.is_empty() {
        request["scope"] = scopes.join(" ").into();
    }
    let headers =
        HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    let answer = service.post(endpoint, headers, request.to_string()).await?;
    let registered = answer.json::<Registered>().ok();
    let registered = registered
        .filter(|registered| answer.is_success() && !registered.client_id.is_empty())
        .ok_or_else(|| Error::new(service.refusal(&answer, "`client_id`")))?;
    let assigned = registered.token_endpoint_auth_method.as_deref().and_then(AuthMethod::named);
    Ok(Client {
        id: registered.client_id,
        secret: registered.client_secret.filter(|secret| !secret.is_empty()),
        method: assigned.unwrap_or_else(|| AuthMethod::for_secret(supported_methods(metadata))),
    })
}
