//! What the OpenCode plugin asks of us. It speaks MCP with methods of its own, `triage/*`.
//!
//! The plugin sends the live rules of the agent that asks, and gets only what those allow.

mod offer;

use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use serde_json::json;

use super::connection::Handler;
use super::live::{Live, Snapshot};
use super::proxy::{self, Caller, Step};
use crate::base::error::{Error, Result};
use crate::base::maps::IndexMap;
use crate::mcp::catalog::{Catalog, Tool, Verbatim};
use crate::mcp::fields::Fields;
use crate::mcp::results::refusal;
use crate::opencode::{Rules, names};
use crate::report::hint;
use crate::upstream::{Message, Reply, ServerSpec};
use crate::workspace::usage::Recorder;

/// The plugin refuses a binary with another name, so this changes with the methods below.
const NAME: &str = "mcp-triage-plugin-1";

#[derive(Deserialize)]
enum Question {
    #[serde(rename = "triage/offer")]
    Offer {},
    #[serde(rename = "triage/hint")]
    Hint { rules: Rules, message: String },
    #[serde(rename = "triage/step")]
    Step { rules: Rules, arguments: Fields },
    #[serde(rename = "triage/call")]
    Call { rules: Rules, call: Call },
    #[serde(rename = "triage/learn")]
    Learn { server: String, tools: Vec<Verbatim> },
    #[serde(rename = "triage/count")]
    Count { session: String, tool: Option<String> },
}

#[derive(Deserialize)]
struct Call {
    server: String,
    tool: String,
    args: Verbatim,
}

pub struct PluginHelper {
    live: Arc<Live>,
    recorder: Mutex<Recorder>,
}

impl PluginHelper {
    pub fn new(live: Arc<Live>) -> Self {
        Self { recorder: Mutex::new(Recorder::new(&live.gateway.env)), live }
    }

    async fn reply(&self, question: Question) -> Result<Verbatim> {
        let live = &self.live;
        let snapshot = live.snapshot()?;
        let answer = match question {
            Question::Offer {} => {
                let (offer, live) = (offer::of(live, &snapshot), Arc::clone(live));
                tokio::task::spawn_blocking(move || prepare_hints(&live, &snapshot));
                json!(offer)
            }
            Question::Hint { rules, message } => {
                let proxied = snapshot.proxy_tools(live, &Caller::Agent(rules));
                json!({ "text": hint(&proxied.offered, &message) })
            }
            Question::Step { rules, arguments } => {
                match proxy::step(live, &Caller::Agent(rules), &arguments).await {
                    Ok(Step::Answer(text)) => json!({ "text": text }),
                    Ok(Step::Call { proxied, item, arguments }) => {
                        let spec = &proxied.specs[item.server];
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
                match proxy::call(live, &proxied.specs[item.server], item, call.args, None).await {
                    Ok(result) => return Ok(result),
                    Err(error) => refusal(error.with_hint()),
                }
            }
            Question::Learn { server, tools } => {
                let spec =
                    ServerSpec::configured(snapshot.workspace.server(&server)?, &live.gateway.env);
                let tools = tools.into_iter().filter_map(Tool::read);
                let known =
                    snapshot.entries.get(&server).map(|entry| Catalog::clone(&entry.catalog));
                let catalog = Catalog { tools: tools.collect(), ..known.unwrap_or_default() };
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
        };
        Ok(Verbatim::of(&answer))
    }
}

/// Builds the main agent's index while OpenCode is still starting, so that no message waits for it.
fn prepare_hints(live: &Live, snapshot: &Snapshot) {
    let caller = Caller::Agent(snapshot.workspace.baseline.main_agent().rules.clone());
    let proxied = snapshot.proxy_tools(live, &caller);
    if !proxied.specs.is_empty() {
        hint(&proxied.offered, "Look up an item");
    }
}

impl Handler for PluginHelper {
    async fn answer(&self, method: &str, params: Option<Verbatim>) -> Reply {
        if method == "initialize" {
            return Ok(self.live.meet(params, NAME));
        }
        let Some(question) = Verbatim::of(&IndexMap::from_iter([(method, params)])).parse() else {
            return Message::unknown_method();
        };
        self.reply(question).await.or_else(|error| Message::internal_error(&error.with_hint()))
    }

    fn hear(&self, _: Message) {}
}
