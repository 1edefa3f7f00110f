//! What the OpenCode plugin asks of us. It speaks MCP with methods of its own, `triage/*`.
//!
//! The plugin sends the live rules of the agent that asks, and gets only what those allow.

mod offer;

use std::sync::{Arc, Mutex, PoisonError};

use rmcp::model::{
    ClientNotification, ClientRequest, CustomResult, Implementation, ServerCapabilities,
    ServerConfig, ServerResult,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, Service};
use serde::Deserialize;
use serde_json::{Value, json};

use super::live::Live;
use super::proxy::{self, Caller, Step};
use crate::base::error::{Error, Result};
use crate::mcp::catalog::{Catalog, Tool};
use crate::mcp::results::refusal;
use crate::mcp::tool_text::Arguments;
use crate::opencode::{Rules, names};
use crate::report::hint;
use crate::upstream::ServerSpec;
use crate::workspace::usage::Recorder;

/// The plugin refuses a binary with another name, so this changes with the methods below.
const NAME: &str = "mcp-triage-plugin-1";

#[derive(Deserialize)]
#[serde(tag = "method", content = "params")]
enum Question {
    #[serde(rename = "triage/offer")]
    Offer {},
    #[serde(rename = "triage/hint")]
    Hint { rules: Rules, message: String },
    #[serde(rename = "triage/step")]
    Step { rules: Rules, arguments: Arguments },
    #[serde(rename = "triage/call")]
    Call { rules: Rules, call: Call },
    #[serde(rename = "triage/learn")]
    Learn { server: String, tools: Vec<Value> },
    #[serde(rename = "triage/count")]
    Count { session: String, tool: Option<String> },
}

#[derive(Deserialize)]
struct Call {
    server: String,
    tool: String,
    args: Arguments,
}

pub struct PluginHelper {
    live: Arc<Live>,
    recorder: Mutex<Recorder>,
}

impl PluginHelper {
    pub fn new(live: Arc<Live>) -> Self {
        Self { recorder: Mutex::new(Recorder::new(&live.gateway.env)), live }
    }

    async fn answer(
        &self,
        question: Question,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value> {
        let live = &self.live;
        let snapshot = live.snapshot()?;
        Ok(match question {
            Question::Offer {} => json!(offer::of(live, &snapshot)),
            Question::Hint { rules, message } => {
                let proxied = snapshot.proxy_tools(live, &Caller::Agent(rules));
                json!({ "text": hint(&proxied.offered, &message) })
            }
            Question::Step { rules, arguments } => {
                match proxy::step(live, &Caller::Agent(rules), arguments).await {
                    Ok(Step::Answer(text)) => json!({ "text": text }),
                    Ok(Step::Call { spec, item, arguments }) => {
                        let resource = item
                            .resource
                            .as_ref()
                            .map(|uri| names::resource_subject(&spec.name, uri));
                        let call = json!({ "name": item.full_name, "server": spec.name, "tool": item.tool.name, "args": arguments, "resource": resource });
                        json!({ "call": call })
                    }
                    Err(error) => json!({ "text": error.with_hint(), "isError": true }),
                }
            }
            Question::Call { rules, call } => {
                let proxied = snapshot.proxy_tools(live, &Caller::Agent(rules));
                let item = proxied.find(&call.tool, Some(proxied.server(&call.server)?))?;
                let server = live.server(&proxied.specs[item.server]);
                let outcome = proxy::call(&server, item, call.args, context).await;
                outcome.unwrap_or_else(|error| refusal(error.with_hint()))
            }
            Question::Learn { server, tools } => {
                let spec =
                    ServerSpec::configured(snapshot.workspace.server(&server)?, &live.gateway.env);
                let tools = tools
                    .into_iter()
                    .filter_map(|tool| serde_json::from_str::<Tool>(&tool.to_string()).ok());
                let catalog = Catalog { tools: tools.collect(), ..Catalog::default() };
                live.gateway.cache.lend(&spec.key, Arc::new(catalog), &spec.secrets);
                json!({})
            }
            Question::Count { session, tool } => {
                let is_mcp = |tool: &String| {
                    snapshot
                        .workspace
                        .servers()
                        .any(|server| tool.starts_with(&names::prefix(&server.name)))
                };
                if tool.as_ref().is_none_or(is_mcp) {
                    let mut recorder = self.recorder.lock().unwrap_or_else(PoisonError::into_inner);
                    recorder
                        .record(session, tool)
                        .map_err(|cause| Error::new(cause.to_string()))?;
                }
                json!({})
            }
        })
    }
}

impl Service<RoleServer> for PluginHelper {
    async fn handle_request(
        &self,
        request: ClientRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        let question = match request {
            ClientRequest::InitializeRequest(hello) => {
                self.live.meet(&hello.params);
                return Ok(ServerResult::InitializeResult(self.get_info()));
            }
            ClientRequest::CustomRequest(own) => {
                json!({ "method": own.method, "params": own.params })
            }
            _ => Value::Null,
        };
        let question = serde_json::from_value(question)
            .map_err(|_| ErrorData::invalid_request("the request is not understood", None))?;
        match self.answer(question, &context).await {
            Ok(result) => Ok(ServerResult::CustomResult(CustomResult(result))),
            Err(error) => Err(ErrorData::internal_error(error.with_hint(), None)),
        }
    }

    async fn handle_notification(
        &self,
        _: ClientNotification,
        _: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::default())
            .with_server_info(Implementation::new(NAME, env!("CARGO_PKG_VERSION")))
    }
}
