//! Three made-up servers, each with five tools for each kind of thing that it manages.

use std::error::Error;
use std::process::ExitCode;

use rmcp::model::{
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value, json};

/// A kind of thing, what it is, and its fields.
type Kind = (&'static str, &'static str, &'static str);

const SERVERS: [(&str, &[Kind]); 3] = [
    (
        "tracker",
        &[
            ("ticket", "a bug report or a task", "title body assignee priority labels"),
            ("comment", "a remark on a ticket", "ticket body author"),
            ("sprint", "a fixed period of planned work", "name start end goal"),
            ("milestone", "a release that tickets count towards", "name due"),
        ],
    ),
    (
        "shop",
        &[
            (
                "order",
                "a purchase, whether paid, shipped or refunded",
                "customer items status placed",
            ),
            ("customer", "a person who buys", "name email address"),
            ("product", "an item for sale, with its price and stock", "name price stock"),
        ],
    ),
    (
        "handbook",
        &[
            ("page", "an article in the team's wiki", "title text parent"),
            ("attachment", "a file on a page", "page filename"),
        ],
    ),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    SERVERS.iter().map(|(name, _)| *name)
}

fn tools(&(kind, meaning, fields): &Kind) -> impl Iterator<Item = Tool> {
    [
        ("list", "", fields),
        ("get", "id", ""),
        ("create", "", fields),
        ("update", "id", fields),
        ("delete", "id", ""),
    ]
    .into_iter()
    .map(move |(verb, key, fields)| {
        let property = |field: &str| {
            (
                field.to_owned(),
                json!({ "type": "string", "description": format!("The {kind}'s {field}.") }),
            )
        };
        let properties: Map<String, Value> =
            key.split_whitespace().chain(fields.split_whitespace()).map(property).collect();
        let schema = Map::from_iter([
            ("type".to_owned(), json!("object")),
            ("properties".to_owned(), properties.into()),
        ]);
        let name = if verb == "list" { format!("list_{kind}s") } else { format!("{verb}_{kind}") };
        Tool::new(
            name,
            format!(
                "{}{} {kind} records. Each is {meaning}.",
                verb[..1].to_uppercase(),
                &verb[1..]
            ),
            schema,
        )
    })
}

struct Sample(&'static [Kind]);

impl ServerHandler for Sample {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.iter().flat_map(tools).collect()))
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(name: &str) -> Result<ExitCode, Box<dyn Error>> {
    let (_, kinds) =
        SERVERS.iter().find(|(own, _)| *own == name).ok_or("there is no such sample")?;
    Sample(kinds).serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(ExitCode::SUCCESS)
}
