//! Our MCP servers: `serve`, with the router and the proxy; the plugin's helper; and `wrap`.

mod connection;
mod greeting;
mod launch;
mod live;
mod plugin;
mod proxy;
mod proxy_tools;
mod router;
mod snapshot;
pub mod start_up;
pub mod wrap;

use std::sync::Arc;

use connection::Handler;
use live::Live;
use serde_json::json;
use start_up::StartUp;

use crate::base::env::Env;
use crate::mcp::catalog::Verbatim;
use crate::mcp::fields::ToolCall;
use crate::mcp::own_tools::{self, Naming};
use crate::mcp::results::{answer, refusal};
use crate::upstream::{Message, Reply};

const INVALID_PARAMS: i64 = -32602;

/// Serves on stdin and stdout until the client leaves or we are told to stop.
pub async fn serve(env: Arc<Env>, naming: Naming) {
    let live = Live::new(env, naming);
    let front = Arc::new(Front { live: Arc::clone(&live), start_up: StartUp::default() });
    connection::run(&live.client, Arc::clone(&front)).await;
    front.start_up.begin(&live);
    tokio::join!(live.gateway.shut_down(), front.start_up.finish());
}

/// Answers the OpenCode plugin on stdin and stdout.
pub async fn help_plugin(env: Arc<Env>) {
    let live = Live::new(env, Naming::Prefixed);
    connection::run(&live.client, Arc::new(plugin::PluginHelper::new(Arc::clone(&live)))).await;
    live.gateway.shut_down().await;
}

struct Front {
    live: Arc<Live>,
    start_up: StartUp,
}

impl Front {
    async fn call(&self, ToolCall { name, arguments, meta }: ToolCall) -> Reply {
        self.start_up.has_read_config().await;
        let live = &self.live;
        let fields = arguments.unwrap_or_default();
        let as_result = |text| Verbatim::of(&answer(text));
        let outcome = match name.as_str() {
            own_tools::PROXY => proxy::handle(live, &fields, meta).await,
            own_tools::STATS => router::stats(live).map(as_result),
            name if name == own_tools::router_name(live.naming) => {
                Box::pin(router::triage(live, &fields)).await.map(as_result)
            }
            _ => return Message::error(INVALID_PARAMS, "there is no such tool"),
        };
        Ok(outcome.unwrap_or_else(|error| Verbatim::of(&refusal(error.with_hint()))))
    }
}

impl Handler for Front {
    async fn answer(&self, method: &str, params: Option<Verbatim>) -> Reply {
        match method {
            "initialize" => {
                let greeting = self.live.meet(params, "mcp-triage");
                // Only now has the client said which version of OpenCode it is.
                self.start_up.begin(&self.live);
                Ok(greeting)
            }
            "tools/list" => Ok(Verbatim::of(
                &json!({ "tools": own_tools::served(self.live.naming, self.live.has_proxy()) }),
            )),
            "tools/call" => match params.and_then(|params| params.parse()) {
                Some(call) => self.call(call).await,
                None => Message::error(
                    INVALID_PARAMS,
                    "a call needs a name, and its arguments as an object",
                ),
            },
            _ => Message::unknown_method(),
        }
    }

    fn hear(&self, notification: Message) {
        if notification.method.as_deref() == Some("notifications/roots/list_changed") {
            self.live.tell_servers(&notification);
        }
    }
}
