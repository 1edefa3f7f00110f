//! The results of tool calls, as we give them to a client.

use memchr::memmem;
use rmcp::RoleServer;
use rmcp::model::{CustomResult, ProtocolVersion, ServerResult};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

use super::catalog::{Tool, Verbatim};
use super::stateless::members;
use super::tool_text::expected_parameters;

/// A tool result that is one text.
pub fn answer(text: impl Into<String>) -> Value {
    json!({ "content": [{ "type": "text", "text": text.into() }] })
}

/// A failed tool result. Its text tells the model how to retry.
pub fn refusal(text: impl Into<String>) -> Value {
    json!({ "content": [{ "type": "text", "text": text.into() }], "isError": true })
}

/// Adds the expected parameters to a result that says it failed, after the server's own words.
pub fn explained(result: Verbatim, name: &str, tool: &Tool) -> Verbatim {
    let has_failed = memmem::find(result.text().as_bytes(), b"isError").is_some()
        && result.member("isError").is_some_and(|flag| flag.text() == "true");
    let content = has_failed.then(|| result.member("content")?.parse::<Vec<Verbatim>>()).flatten();
    let Some(mut content) = content else { return result };
    content.push(Verbatim::of(&json!({ "type": "text", "text": expected_parameters(name, tool) })));
    let mut failed = members(Some(&result));
    failed.insert("content".to_owned(), Verbatim::of(&content));
    Verbatim::of(&failed)
}

/// A tool result as it is. rmcp's own type would drop or refuse content that it does not know.
pub fn result_for(context: &RequestContext<RoleServer>, mut result: Value) -> ServerResult {
    let needs_type = context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
    if let Some(members) = result.as_object_mut().filter(|_| needs_type) {
        members.entry("resultType").or_insert_with(|| "complete".into());
    }
    ServerResult::CustomResult(CustomResult(result))
}
