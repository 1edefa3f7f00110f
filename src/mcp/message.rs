//! A JSON-RPC message whose payload stays text.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::base::text::one_line;
use crate::document::BOM;
use crate::document::jsonc::mend_surrogates;
use crate::mcp::catalog::Verbatim;

const METHOD_NOT_FOUND: i64 = -32601;
const INTERNAL_ERROR: i64 = -32603;

/// A request's result, or its JSON-RPC error.
pub type Reply = Result<Verbatim, Verbatim>;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Message {
    jsonrpc: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Verbatim>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Verbatim>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Verbatim>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Verbatim>,
    /// What HTTP is to carry beside a request of the stateless protocol.
    #[serde(skip)]
    pub headers: Vec<(String, String)>,
}

/// Required, which tells a message from a log line that happens to be JSON.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
enum Version {
    #[default]
    #[serde(rename = "2.0")]
    Two,
}

impl Message {
    /// The messages in a line or a body: none, one, or a batch.
    pub fn decode(mut bytes: Vec<u8>) -> Vec<Self> {
        mend_surrogates(&mut bytes);
        // The strict check is the faster one.
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|fault| String::from_utf8_lossy(fault.as_bytes()).into_owned());
        match text.trim_start_matches(BOM).trim_start() {
            batch if batch.starts_with('[') => serde_json::from_str(batch).unwrap_or_default(),
            one => serde_json::from_str(one).into_iter().collect(),
        }
    }

    /// The message as one line, with its line feed.
    pub fn encode(&self) -> Vec<u8> {
        let payload = self.params.as_ref().or(self.result.as_ref());
        let mut line = Vec::with_capacity(payload.map_or(0, |json| json.text().len()) + 128);
        let _ = serde_json::to_writer(&mut line, self);
        line.push(b'\n');
        line
    }

    pub fn notification(method: &str, params: Option<Verbatim>) -> Self {
        Self { method: Some(method.to_owned()), params, ..Self::default() }
    }

    pub fn request(id: u64, method: &str, params: Option<Verbatim>) -> Self {
        Self::notification(method, params).numbered(id)
    }

    #[must_use]
    pub fn numbered(self, id: u64) -> Self {
        Self { id: Some(Verbatim::of(&id)), ..self }
    }

    pub fn response(id: Verbatim, reply: Reply) -> Self {
        Self { id: Some(id), result: reply.clone().ok(), error: reply.err(), ..Self::default() }
    }

    pub fn error(code: i64, text: &str) -> Reply {
        Err(Verbatim::of(&json!({ "code": code, "message": text })))
    }

    pub fn unknown_method() -> Reply {
        Self::error(METHOD_NOT_FOUND, "method not found")
    }

    pub fn is_unknown_method(error: &Verbatim) -> bool {
        error.member("code").and_then(|code| code.parse()) == Some(METHOD_NOT_FOUND)
    }

    #[must_use]
    pub fn with_headers(self, headers: Vec<(String, String)>) -> Self {
        Self { headers, ..self }
    }

    pub fn internal_error(text: &str) -> Reply {
        Self::error(INTERNAL_ERROR, text)
    }

    pub fn empty_result() -> Reply {
        Ok(Verbatim::of(&json!({})))
    }

    pub fn into_reply(self) -> Reply {
        self.error.map_or_else(|| self.result.map_or_else(Self::empty_result, Ok), Err)
    }

    /// Its ID, if it is a request and so awaits an answer.
    pub fn request_id(&self) -> Option<&Verbatim> {
        self.id.as_ref().filter(|_| self.method.is_some())
    }

    /// One member of `params`.
    pub fn param(&self, name: &str) -> Option<Verbatim> {
        self.params.as_ref()?.member(name)
    }
}

/// The words of a JSON-RPC error, and its data.
pub fn error_text(error: &Verbatim) -> String {
    let words = error.member("message").unwrap_or_else(|| error.clone());
    let words = words.parse().unwrap_or_else(|| words.compact());
    match error.member("data").filter(|data| data.text() != "null") {
        Some(data) => format!("{words} {}", one_line(&data.compact(), 1000)),
        None => words,
    }
}

/// Whether an error may be about a session that the server no longer has.
pub fn speaks_of_session(error: &Verbatim) -> bool {
    error_text(error).to_lowercase().contains("session")
}
