//! A JSON-RPC message whose payload stays text.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::base::text::one_line;
use crate::document::BOM;
use crate::document::jsonc::mend_surrogates;
use crate::mcp::catalog::Verbatim;

const METHOD_NOT_FOUND: i64 = -32601;
const INTERNAL_ERROR: i64 = -32603;

/// A request's result, or its JSON-RPC error.
pub type Reply = Result<Verbatim, Verbatim>;

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub id: Option<Verbatim>,
    pub method: Option<String>,
    pub params: Option<Verbatim>,
    result: Option<Verbatim>,
    error: Option<Verbatim>,
    /// What HTTP is to carry beside a request of the stateless protocol.
    pub headers: Vec<(String, String)>,
}

/// A message in the text that brought it.
#[derive(Deserialize)]
struct Received<'a> {
    #[serde(rename = "jsonrpc")]
    _version: Version,
    id: Option<Verbatim>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<Verbatim>,
}

/// Required, which tells a message from a log line that happens to be JSON.
#[derive(Deserialize)]
enum Version {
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
        let source = Arc::new(text);
        let received: Vec<Received> = match source.trim_start_matches(BOM).trim_start() {
            batch if batch.starts_with('[') => serde_json::from_str(batch).unwrap_or_default(),
            one => serde_json::from_str(one).into_iter().collect(),
        };
        let in_place = |value| Verbatim::within(&source, value);
        let messages = received.into_iter().map(|message| Self {
            id: message.id,
            method: message.method,
            params: message.params.map(in_place),
            result: message.result.map(in_place),
            error: message.error,
            headers: Vec::new(),
        });
        messages.collect()
    }

    /// The message as one line, with its line feed.
    pub fn encode(&self) -> Vec<u8> {
        self.pieces().concat().into_bytes()
    }

    /// The same line in pieces, so that a large payload can be written from where it is.
    pub fn pieces(&self) -> Vec<Cow<'_, str>> {
        let mut pieces = Vec::with_capacity(8);
        pieces.push(Cow::from(r#"{"jsonrpc":"2.0""#));
        if let Some(id) = &self.id {
            pieces.extend([r#","id":"#.into(), id.text().into()]);
        }
        if let Some(method) = &self.method {
            pieces.extend([r#","method":"#.into(), json!(method).to_string().into()]);
        }
        let payloads = [
            (r#","params":"#, &self.params),
            (r#","result":"#, &self.result),
            (r#","error":"#, &self.error),
        ];
        for (key, payload) in payloads {
            if let Some(payload) = payload {
                pieces.extend([key.into(), payload.text().into()]);
            }
        }
        pieces.push("}\n".into());
        pieces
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

#[cfg(test)]
mod tests {
    use super::Message;

    fn passed_on(line: &str) -> String {
        let messages = Message::decode(line.into());
        String::from_utf8(messages.iter().flat_map(Message::encode).collect()).unwrap()
    }

    fn with_result(result: &str) -> String {
        format!("{{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{result}}}\n")
    }

    #[test]
    fn a_result_of_any_length_passes_unchanged() {
        for length in [0, 10, 100, 100_000] {
            let line = with_result(&format!("[ 1.50, \"{}\" ]", "é".repeat(length)));
            assert_eq!(passed_on(&format!("\u{feff} {line}")), line);
        }
    }

    #[test]
    fn only_a_lone_half_of_a_surrogate_pair_is_replaced() {
        let cases = [
            (r#""\ud83d\ude00""#, r#""\ud83d\ude00""#),
            (r#""\uD83D \ude00""#, r#""\ufffd \ufffd""#),
            (r#""\\ud83d""#, r#""\\ud83d""#),
            (r#""\\\ud83d""#, r#""\\\ufffd""#),
            (r#""\\ud83d\ude00""#, r#""\\ud83d\ufffd""#),
        ];
        for (given, expected) in cases {
            assert_eq!(passed_on(&with_result(given)), with_result(expected));
        }
    }
}
