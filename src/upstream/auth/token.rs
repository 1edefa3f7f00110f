//! Asks the token endpoint for tokens, and reads its answer as leniently as real services need.

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::form_urlencoded;

use super::Service;
use super::challenge::split_scopes;
use super::grant::{AuthMethod, Recipient, Tokens, now};
use super::service::Answer;

pub struct Issued {
    pub tokens: Tokens,
    /// Empty if they are those that were asked for.
    pub scopes: Vec<String>,
}

pub struct NoToken {
    pub reason: String,
    /// The service said no, as against being out of reach or out of order.
    pub is_refusal: bool,
}

/// `token_type` is not read: some services leave it out, and others say `user` or `bot`.
#[derive(Deserialize)]
struct TokenAnswer {
    access_token: String,
    refresh_token: Option<String>,
    /// A number or its text.
    #[serde(default)]
    expires_in: Value,
    /// Words or a list of them.
    #[serde(default)]
    scope: Value,
}

/// `proof` is the part of the form that shows our right to a token: a code, or a refresh token.
pub async fn request(
    service: &Service,
    recipient: &Recipient,
    proof: &[(&str, &str)],
) -> Result<Issued, NoToken> {
    let (headers, form) = form_for(recipient, proof);
    let issued_at = now().round() as u64;
    let answer = service.post(&recipient.token_endpoint, headers, form).await;
    let answer =
        as_json(answer.map_err(|fault| NoToken { reason: fault.message, is_refusal: false })?);
    let found = answer.json::<TokenAnswer>().ok();
    let Some(found) = found.filter(|found| answer.is_success() && !found.access_token.is_empty())
    else {
        let names_error = answer.json::<Value>().is_ok_and(|fields| fields.get("error").is_some());
        return Err(NoToken {
            reason: service.refusal(&answer, "`access_token`"),
            is_refusal: !answer.is_outage() && (names_error || matches!(answer.status, 400 | 401)),
        });
    };
    if HeaderValue::try_from(&found.access_token).is_err() {
        let reason = "the service's token has characters that no header can hold".to_owned();
        return Err(NoToken { reason, is_refusal: false });
    }
    let tokens = Tokens {
        access: found.access_token,
        refresh: found.refresh_token.filter(|token| !token.is_empty()),
        issued_at,
        expires_in: seconds(&found.expires_in),
    };
    let scopes = match found.scope {
        Value::String(words) => split_scopes(&words),
        list => serde_json::from_value(list).unwrap_or_default(),
    };
    Ok(Issued { tokens, scopes })
}

fn form_for(recipient: &Recipient, proof: &[(&str, &str)]) -> (HeaderMap, String) {
    let client = &recipient.client;
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(proof).append_pair("resource", &recipient.resource);
    let basic = client.basic_form().filter(|_| client.method == AuthMethod::ClientSecretBasic);
    if let Some(Ok(basic)) = basic.map(|basic| HeaderValue::try_from(format!("Basic {basic}"))) {
        headers.insert(AUTHORIZATION, basic);
    } else {
        form.append_pair("client_id", &client.id);
    }
    if let (AuthMethod::ClientSecretPost, Some(secret)) = (client.method, &client.secret) {
        form.append_pair("client_secret", secret);
    }
    (headers, form.finish())
}

/// Some services answer with a form, as in `access_token=abc&scope=repo`.
fn as_json(answer: Answer) -> Answer {
    let fields: Map<String, Value> = form_urlencoded::parse(answer.body.trim_ascii())
        .map(|(name, value)| (name.into_owned(), value.into()))
        .collect();
    let is_form = fields.contains_key("access_token") || fields.contains_key("error");
    if !is_form || answer.json::<Value>().is_ok() {
        return answer;
    }
    Answer { body: Value::Object(fields).to_string().into_bytes(), ..answer }
}

fn seconds(lifetime: &Value) -> Option<u64> {
    let number = lifetime.as_f64().or_else(|| lifetime.as_str()?.trim().parse().ok())?;
    (number >= 0.0).then_some(number as u64)
}
