//! The `lite` library API, around an rmcp handler.

use mcp_triage::lite::Lite;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult,
    PaginatedRequestParams,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, from_value, json};

use crate::assert_has;

/// Two pages of twenty tools.
struct Warehouse;

impl ServerHandler for Warehouse {
    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (verb, next) = if page.and_then(|page| page.cursor).is_none() {
            ("count", Some(""))
        } else {
            ("empty", None)
        };
        let tool = |n| json!({ "name": format!("{verb}_shelf_{n}"), "description": format!("{verb} a shelf"), "inputSchema": { "type": "object" } });
        Ok(from_value(
            json!({ "tools": (0..20).map(tool).collect::<Vec<_>>(), "nextCursor": next }),
        )
        .unwrap())
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(CallToolResult::structured(json!({ "tool": call.name, "arguments": call.arguments }))
            .into())
    }
}

#[tokio::test]
async fn a_wrapped_handler_counts_what_it_saves() {
    let stats = Lite::new(Warehouse).token_stats().await.unwrap();
    assert!(stats.full > 5 * stats.lite && stats.percent_saved() > 80.0, "{stats}");
}

#[tokio::test]
async fn a_wrapped_handlers_tools_stay_within_reach() {
    let lite = Lite::new(Warehouse).always_visible(["count_shelf_0"]);
    let (near, far) = tokio::io::duplex(4096);
    let (_server, client) = tokio::join!(lite.serve(far), ().serve(near));
    let client = client.unwrap();
    let names: Vec<_> =
        client.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name).collect();
    assert_eq!(names, ["search", "execute", "count_shelf_0"]);

    let call = async |name: &str, arguments: Value| {
        json!(
            client
                .call_tool(from_value(json!({ "name": name, "arguments": arguments })).unwrap())
                .await
                .unwrap()
        )
    };
    assert_has(&call("search", json!({ "query": "emptying" })).await.to_string(), "empty_shelf_");
    let executed =
        call("execute", json!({ "tool": "empty_shelf_7", "arguments": { "now": true } })).await;
    assert_eq!(
        executed["structuredContent"],
        json!({ "tool": "empty_shelf_7", "arguments": { "now": true } })
    );
    assert_eq!(
        call("count_shelf_0", json!({})).await["structuredContent"]["tool"],
        "count_shelf_0"
    );
}
