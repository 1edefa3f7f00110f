//! Our MCP servers: `serve`, with the router and the proxy, and `wrap`.

mod input;
mod live;
mod plugin;
mod proxy;
mod router;
pub mod wrap;

use std::sync::Arc;

use rmcp::model::{
    ClientNotification, ClientRequest, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, ServerResult,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, Service, ServiceExt};

use crate::base::env::Env;
use crate::mcp::own_tools;
use crate::mcp::results::{answer, refusal, result_for};
use crate::upstream::{Failure, termination};
use live::Live;

/// Serves on stdin and stdout until the client leaves or we are told to stop.
pub async fn serve(env: Arc<Env>, prefixed: bool) {
    let live = Live::new(env, prefixed);
    let terminated = termination();
    let mut syncing = None;
    let session = async {
        let (stdin, stdout) = rmcp::transport::stdio_pipes();
        let running = Front(Basics(Arc::clone(&live))).serve((input::mended(stdin), stdout)).await;
        // Only now has the client said which version of OpenCode it is.
        let live = Arc::clone(&live);
        syncing = Some(tokio::task::spawn_blocking(move || live.sync_at_start()));
        if let Ok(running) = running {
            let _ = running.waiting().await;
        }
    };
    tokio::select! {
        () = session => {}
        () = terminated => {}
    }
    let syncing = futures::future::OptionFuture::from(syncing);
    let _ =
        tokio::join!(live.gateway.shut_down(), tokio::time::timeout(live::SYNC_PATIENCE, syncing));
}

/// Answers the OpenCode plugin on stdin and stdout.
pub async fn help_plugin(env: Arc<Env>) {
    let (live, terminated) = (Live::new(env, true), termination());
    let session = async {
        let (stdin, stdout) = rmcp::transport::stdio_pipes();
        let helper = plugin::PluginHelper::new(Arc::clone(&live));
        if let Ok(running) = helper.serve((input::mended(stdin), stdout)).await {
            let _ = running.waiting().await;
        }
    };
    tokio::select! {
        () = session => {}
        () = terminated => {}
    }
    live.gateway.shut_down().await;
}

/// All but tool calls.
struct Basics(Arc<Live>);

impl ServerHandler for Basics {
    fn get_info(&self) -> ServerConfig {
        let capabilities =
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("mcp-triage", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = own_tools::served(self.0.prefixed, self.0.has_proxy());
        Ok(ListToolsResult::with_all_items(
            tools.iter().filter_map(|tool| tool.definition().parse()).collect(),
        ))
    }
}

struct Front(Basics);

impl Service<RoleServer> for Front {
    async fn handle_request(
        &self,
        request: ClientRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        let call = match request {
            ClientRequest::CallToolRequest(call) => call,
            ClientRequest::CustomRequest(custom) if custom.method == input::TOO_LARGE => {
                return Err(ErrorData::invalid_request(Failure::too_large().reason, None));
            }
            other => {
                if let ClientRequest::InitializeRequest(hello) = &other {
                    self.0.0.meet(&hello.params);
                }
                return self.0.handle_request(other, context).await;
            }
        };
        let (live, arguments) = (&self.0.0, call.params.arguments.unwrap_or_default());
        let outcome = match &*call.params.name {
            own_tools::PROXY => proxy::handle(live, arguments, &context).await,
            own_tools::STATS => router::stats(live).map(answer),
            name if name == own_tools::router_name(live.prefixed) => {
                router::triage(live, &arguments, &context).await.map(answer)
            }
            _ => return Err(ErrorData::invalid_params("there is no such tool", None)),
        };
        Ok(result_for(&context, outcome.unwrap_or_else(|error| refusal(error.with_hint()))))
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0.handle_notification(notification, context).await
    }

    fn get_info(&self) -> ServerConfig {
        ServerHandler::get_info(&self.0)
    }
}
