//! A unit converter with 56 tools, served as `search`, `execute` and one visible tool.
//!
//! `cargo run --example lite` prints the token counts, then serves MCP on stdin and stdout.

use mcp_triage::lite::Lite;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, json};

/// Each unit's length in metres.
const UNITS: [(&str, f64); 8] = [
    ("metres", 1.0),
    ("kilometres", 1000.0),
    ("centimetres", 0.01),
    ("inches", 0.0254),
    ("feet", 0.3048),
    ("yards", 0.9144),
    ("miles", 1609.344),
    ("fathoms", 1.8288),
];

/// Each tool's name and factor.
fn conversions() -> impl Iterator<Item = (String, f64)> {
    let pairs = UNITS.iter().flat_map(|from| UNITS.iter().map(move |to| (from, to)));
    pairs
        .filter(|(from, to)| from != to)
        .map(|(from, to)| (format!("{}_to_{}", from.0, to.0), from.1 / to.1))
}

struct Converter;

impl ServerHandler for Converter {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let members = [
            ("type", json!("object")),
            ("properties", json!({ "amount": { "type": "number" } })),
            ("required", json!(["amount"])),
        ];
        let schema: Map<_, _> =
            members.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        let tool = |(name, _): (String, f64)| {
            Tool::new(name.clone(), format!("Convert {}.", name.replace('_', " ")), schema.clone())
        };
        Ok(ListToolsResult::with_all_items(conversions().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let factor = conversions().find(|(name, _)| *name == call.name).map(|(_, factor)| factor);
        let amount = call.arguments.and_then(|arguments| arguments.get("amount")?.as_f64());
        let (factor, amount) = factor
            .zip(amount)
            .ok_or_else(|| ErrorData::invalid_params("give a known tool and an amount", None))?;
        Ok(CallToolResult::structured(json!({ "result": amount * factor })).into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Lite::new(Converter).always_visible(["miles_to_kilometres"]);
    eprintln!("{}", server.token_stats().await?);
    server.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
