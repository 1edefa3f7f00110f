//! Puts any [`rmcp`] server's tools behind two: `search` and `execute`.
//!
//! A client then carries two short definitions however many tools there are. Prompts, resources
//! and notifications pass through untouched.
//!
//! ```no_run
//! use mcp_triage::lite::Lite;
//! use rmcp::{ServerHandler, ServiceExt};
//!
//! struct Shop;
//! impl ServerHandler for Shop { /* list_tools, call_tool, ... */ }
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Lite::new(Shop).always_visible(["get_order"]);
//! eprintln!("{}", server.token_stats().await?);
//! server.serve(rmcp::transport::stdio()).await?.waiting().await?;
//! # Ok(())
//! # }
//! ```

pub(crate) mod tools;

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use rmcp::model::{
    CallToolRequest, ClientNotification, ClientRequest, ListToolsResult, PaginatedRequestParams,
    ProtocolVersion, RequestId, ServerConfig, ServerResult,
};
use rmcp::service::{NotificationContext, RequestContext, serve_directly};
use rmcp::{ErrorData, RoleServer, ServerHandler, Service};
use serde_json::Value;

use crate::mcp::catalog::{Tool, Verbatim};
use crate::mcp::results::{explained, result_for};
use crate::mcp::tokens::{Counter, tool_on_the_wire};
use tools::{LiteTools, Step};

/// Wraps a handler. Serve it as you would the handler itself.
pub struct Lite<H> {
    handler: H,
    always_visible: Vec<String>,
    /// Kept while the handler's tools stay the same, since it holds their index.
    view: Mutex<Option<Arc<LiteTools>>>,
}

/// How many tokens a model is sent for the tool list, counted with OpenAI's o200k vocabulary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenStats {
    /// With every tool listed.
    pub full: usize,
    /// With `search`, `execute` and the always-visible tools.
    pub lite: usize,
}

impl TokenStats {
    /// Below zero for a server so small that the two added tools cost more than they hide.
    pub fn percent_saved(&self) -> f64 {
        if self.full == 0 { 0.0 } else { 100.0 * (1.0 - self.lite as f64 / self.full as f64) }
    }
}

impl fmt::Display for TokenStats {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "full: {} tokens, lite: {} tokens, {:.0}% saved",
            self.full,
            self.lite,
            self.percent_saved()
        )
    }
}

impl<H: ServerHandler> Lite<H> {
    pub fn new(handler: H) -> Self {
        Self { handler, always_visible: Vec::new(), view: Mutex::default() }
    }

    /// Keeps these tools listed and directly callable, and out of search.
    /// A tool can ask for the same with `"_meta": {"alwaysVisible": true}`.
    #[must_use]
    pub fn always_visible(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.always_visible.extend(names.into_iter().map(Into::into));
        self
    }

    /// Lists the handler's tools and counts them. It loads a tokenizer, which takes about 0.1 s.
    ///
    /// # Errors
    /// If the handler cannot list its tools.
    pub async fn token_stats(&self) -> Result<TokenStats, ErrorData> {
        struct Nobody;
        impl ServerHandler for Nobody {}
        // A handler can only be asked within a connection, so it gets one with nobody at the far end.
        let (near, _far) = tokio::io::duplex(64);
        let connection = serve_directly(Nobody, near, None);
        let view = self
            .view(&RequestContext::new(RequestId::Number(0), connection.peer().clone()))
            .await?;
        let counter =
            Counter::load().map_err(|error| ErrorData::internal_error(error.message, None))?;
        let count = |tools: &[Tool]| {
            tools.iter().map(|tool| counter.size(&tool_on_the_wire(&tool.name, tool)).tokens).sum()
        };
        Ok(TokenStats { full: count(&view.tools), lite: count(&view.listed()) })
    }

    async fn view(
        &self,
        context: &RequestContext<RoleServer>,
    ) -> Result<Arc<LiteTools>, ErrorData> {
        let mut tools = Vec::new();
        let mut names = HashSet::new();
        let mut cursors = HashSet::new();
        let mut cursor: Option<String> = None;
        loop {
            let params = PaginatedRequestParams::default().with_cursor(cursor.clone());
            // An empty cursor is a cursor. A handler that meant the end by it may refuse it, or
            // start over.
            let page = match self.handler.list_tools(Some(params), context.clone()).await {
                Err(_) if cursor.as_deref() == Some("") => break,
                page => page?,
            };
            let new_tools = page.tools.iter().filter(|tool| names.insert(tool.name.clone()));
            tools.extend(new_tools.filter_map(|tool| Tool::read(Verbatim::of(tool))));
            cursor = page.next_cursor.filter(|next| cursors.insert(next.clone()));
            if cursor.is_none() {
                break;
            }
        }
        Ok(LiteTools::current(
            &mut self.view.lock().unwrap_or_else(PoisonError::into_inner),
            &tools,
            &self.always_visible,
        ))
    }

    async fn call(
        &self,
        mut request: CallToolRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        let view = self.view(&context).await?;
        let (tool, arguments) = match view.step(
            &request.params.name,
            &Verbatim::of(&request.params.arguments).parse().unwrap_or_default(),
        ) {
            Step::Answer(result) => return Ok(result_for(&context, result)),
            Step::Direct => {
                return self
                    .handler
                    .handle_request(ClientRequest::CallToolRequest(request), context)
                    .await;
            }
            Step::Execute(tool, arguments) => (tool, arguments),
        };
        (request.params.name, request.params.arguments) =
            (tool.name.clone().into(), arguments.parse());
        match self
            .handler
            .handle_request(ClientRequest::CallToolRequest(request), context.clone())
            .await
        {
            Ok(result) => {
                let mut result = serde_json::to_value(result).unwrap_or(Value::Null);
                result =
                    explained(Verbatim::of(&result), &tool.name, tool).parse().unwrap_or(result);
                Ok(result_for(&context, result))
            }
            Err(error) => Ok(result_for(&context, tools::failed(tool, &error.message))),
        }
    }
}

impl<H: ServerHandler> Service<RoleServer> for Lite<H> {
    async fn handle_request(
        &self,
        request: ClientRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        match request {
            ClientRequest::ListToolsRequest(_) => {
                let tools = self
                    .view(&context)
                    .await?
                    .listed()
                    .iter()
                    .filter_map(|tool| serde_json::from_str(tool.definition()).ok())
                    .collect();
                Listing(tools).handle_request(request, context).await
            }
            ClientRequest::CallToolRequest(request) => self.call(request, context).await,
            other => self.handler.handle_request(other, context).await,
        }
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.handler.handle_notification(notification, context).await
    }

    fn get_info(&self) -> ServerConfig {
        ServerHandler::get_info(&self.handler)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ServerHandler::supported_protocol_versions(&self.handler)
    }
}

/// Answers through a handler, so that rmcp shapes the list for the client's protocol version.
struct Listing(Vec<rmcp::model::Tool>);

impl ServerHandler for Listing {
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.clone()))
    }
}
