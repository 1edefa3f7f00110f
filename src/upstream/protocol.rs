//! What the stateless protocol asks of a client: a stamp and headers on each request, and answers
//! to a server's questions by sending the request again.

use base64::Engine;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::mcp::catalog::{Catalog, Tool, Verbatim};
use crate::mcp::stateless::{
    self, CAPABILITIES_KEY, CLIENT_KEY, Members, SERVER_KEY, VERSION, VERSION_KEY,
};

/// What every request's `_meta` repeats of the `initialize` parameters.
pub fn stamp(hello: &Verbatim) -> Members {
    let capabilities = hello.member("capabilities").unwrap_or_else(|| Verbatim::of(&json!({})));
    let client = hello.member("clientInfo").map(|client| (CLIENT_KEY, client));
    let all = [(VERSION_KEY, Verbatim::of(VERSION)), (CAPABILITIES_KEY, capabilities)]
        .into_iter()
        .chain(client);
    all.map(|(key, value)| (key.to_owned(), value)).collect()
}

/// What a server says of itself, in answer to `initialize` or to `server/discover`.
pub fn greeting(result: &Verbatim) -> Catalog {
    let text = |key| result.member(key).and_then(|value| value.parse::<String>());
    let versions: Vec<String> =
        result.member("supportedVersions").and_then(|all| all.parse()).unwrap_or_default();
    Catalog {
        protocol_version: text("protocolVersion")
            .or(versions.into_iter().find(|version| version == VERSION)),
        server_info: result
            .member("serverInfo")
            .or_else(|| result.member("_meta")?.member(SERVER_KEY)),
        capabilities: result.member("capabilities"),
        instructions: text("instructions"),
        ..Catalog::default()
    }
}

/// The HTTP headers that mirror a request. `tool` is the one that it calls.
pub fn headers(method: &str, params: &Verbatim, tool: Option<&Tool>) -> Vec<(String, String)> {
    let mut headers = vec![
        ("mcp-protocol-version".to_owned(), VERSION.to_owned()),
        ("mcp-method".to_owned(), method.to_owned()),
    ];
    let name = params
        .member("name")
        .or_else(|| params.member("uri"))
        .and_then(|name| name.parse::<String>());
    if let Some(name) = name {
        headers.push(("mcp-name".to_owned(), encoded(&name)));
    }
    let schema = tool.map(Tool::input_schema).filter(|schema| schema.contains("x-mcp-header"));
    if let Some((schema, arguments)) =
        schema.and_then(|text| serde_json::from_str(text).ok()).zip(params.member("arguments"))
    {
        mirror(&schema, &arguments, &mut headers);
    }
    headers
}

fn mirror(schema: &Value, arguments: &Verbatim, headers: &mut Vec<(String, String)>) {
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let Some(value) = arguments.member(key).filter(|value| value.text() != "null") else {
            continue;
        };
        match property["x-mcp-header"].as_str() {
            Some(name) => {
                let text = value.parse::<String>().unwrap_or_else(|| value.text().to_owned());
                headers.push((format!("mcp-param-{name}"), encoded(&text)));
            }
            None => mirror(property, &value, headers),
        }
    }
}

fn encoded(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && value.trim() == value
        && !value.starts_with("=?base64?");
    if is_plain {
        value.to_owned()
    } else {
        format!("=?base64?{}?=", base64::engine::general_purpose::STANDARD.encode(value))
    }
}

/// A result that asks for answers instead of giving one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InputRequired {
    result_type: String,
    #[serde(default)]
    pub input_requests: indexmap::IndexMap<String, Question>,
    pub request_state: Option<Verbatim>,
}

#[derive(Deserialize)]
pub struct Question {
    pub method: String,
    pub params: Option<Verbatim>,
}

impl InputRequired {
    pub fn of(result: &Verbatim) -> Option<Self> {
        result.parse::<Self>().filter(|asked| asked.result_type == "input_required")
    }

    /// The first request's `params`, with the answers.
    pub fn retry(self, params: Option<&Verbatim>, answers: &Members) -> Verbatim {
        let mut params = stateless::members(params);
        if !answers.is_empty() {
            params.insert("inputResponses".to_owned(), Verbatim::of(answers));
        }
        if let Some(state) = self.request_state {
            params.insert("requestState".to_owned(), state);
        }
        Verbatim::of(&params)
    }
}

/// The parameters of `subscriptions/listen` for the lists that a server says can change.
pub fn list_subscription(greeting: &Catalog) -> Option<Verbatim> {
    let changes = |list: &&str| {
        let flag =
            greeting.capabilities.as_ref().and_then(|all| all.member(list)?.member("listChanged"));
        flag.is_some_and(|flag| flag.text() == "true")
    };
    let lists = ["tools", "prompts", "resources"].into_iter().filter(changes);
    let wanted: serde_json::Map<_, _> =
        lists.map(|list| (format!("{list}ListChanged"), true.into())).collect();
    (!wanted.is_empty()).then(|| Verbatim::of(&json!({ "notifications": wanted })))
}
