//! The results of tool calls, as we give them to a client.

use rmcp::RoleServer;
use rmcp::model::{CustomResult, ProtocolVersion, ServerResult};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

use super::catalog::{Tool, Verbatim};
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
pub fn explain_failure(result: &mut Value, name: &str, tool: &Tool) {
    if result.get("isError") == Some(&Value::Bool(true))
        && let Some(content) = result.get_mut("content").and_then(Value::as_array_mut)
    {
        content.push(json!({ "type": "text", "text": expected_parameters(name, tool) }));
    }
}

/// Likewise for a result that stays text unless it failed.
pub fn explained(result: Verbatim, name: &str, tool: &Tool) -> Verbatim {
    let has_failed = result.text().contains("isError")
        && result.member("isError").is_some_and(|flag| flag.text() == "true");
    let Some(mut failed) = has_failed.then(|| result.parse()).flatten() else { return result };
    explain_failure(&mut failed, name, tool);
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
