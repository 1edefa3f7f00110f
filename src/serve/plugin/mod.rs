//! What the OpenCode plugin asks of us. It speaks MCP with methods of its own, `triage/*`.
//!
//! We judge no right and make no call here. The plugin names the tools that an agent may call, and
//! OpenCode runs them.

mod live_tools;
mod settings;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use live_tools::{LiveTools, ReportedServer};
use serde::{Deserialize, Serialize};

use super::connection::Handler;
use super::live::Live;
use super::proxy::{self, Step, ToolLookup};
use crate::base::error::{Error, Result};
use crate::base::maps::IndexMap;
use crate::mcp::catalog::Verbatim;
use crate::mcp::fields::Fields;
use crate::mcp::tool_text::expected_parameters;
use crate::report::hint;
use crate::upstream::{Message, Reply};
use crate::workspace::usage::{Recorder, Trouble};

/// The plugin refuses a binary with another name, so this changes with the methods below.
const NAME: &str = "mcp-triage-plugin-2";

/// `tools` are the full names of those that the asking agent may call.
#[derive(Deserialize)]
enum Question {
    #[serde(rename = "triage/settings")]
    Settings {},
    #[serde(rename = "triage/learn")]
    Learn { servers: Vec<ReportedServer> },
    #[serde(rename = "triage/hint")]
    Hint { tools: Vec<String>, message: String },
    #[serde(rename = "triage/step")]
    Step { tools: Vec<String>, arguments: Fields },
    #[serde(rename = "triage/count")]
    Count { session: String, tool: Option<String> },
    #[serde(rename = "triage/trouble")]
    Trouble { trouble: Option<Trouble> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Answer {
    /// The full names of each server's tools.
    Tools(IndexMap<String, Vec<String>>),
    Hint(Option<String>),
    Text(String),
    Refusal(String),
    /// `expected` is what to tell the model if the call fails.
    Call {
        name: String,
        args: Verbatim,
        expected: String,
    },
    Recorded {},
}

pub struct PluginHelper {
    live: Arc<Live>,
    tools: Mutex<LiveTools>,
    recorder: Mutex<Recorder>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PluginHelper {
    pub fn new(live: Arc<Live>) -> Self {
        let recorder = Mutex::new(Recorder::new(&live.gateway.env));
        Self { live, tools: Mutex::default(), recorder }
    }

    fn reply(&self, question: Question) -> Result<Verbatim> {
        let unrecorded = |cause: std::io::Error| Error::new(cause.to_string());
        let answer = match question {
            Question::Settings {} => return Ok(Verbatim::of(&settings::of(&self.live)?)),
            Question::Learn { servers } => {
                let mut tools = locked(&self.tools);
                let learn = |server| tools.learn(server, &self.live.gateway);
                Answer::Tools(servers.into_iter().map(learn).collect())
            }
            Question::Hint { tools, message } => {
                let lookup = locked(&self.tools).lookup(tools);
                Answer::Hint(hint(&lookup.offered, &message))
            }
            Question::Step { tools, arguments } => {
                let lookup = locked(&self.tools).lookup(tools);
                step(&lookup, &arguments).unwrap_or_else(|error| Answer::Refusal(error.with_hint()))
            }
            Question::Count { session, tool } => {
                locked(&self.recorder).count(session, tool).map_err(unrecorded)?;
                Answer::Recorded {}
            }
            Question::Trouble { trouble } => {
                locked(&self.recorder).note_trouble(trouble).map_err(unrecorded)?;
                Answer::Recorded {}
            }
        };
        Ok(Verbatim::of(&answer))
    }
}

fn step(lookup: &ToolLookup, fields: &Fields) -> Result<Answer> {
    let (request, server) = proxy::read_request(fields).map_err(Error::new)?;
    if lookup.offered.servers.is_empty() {
        return Err(Error::new("No MCP server that you may use is connected."));
    }
    Ok(match proxy::step(lookup, &request, server.as_deref(), fields)? {
        Step::Answer(text) => Answer::Text(text),
        Step::Call { item, arguments } => Answer::Call {
            name: item.full_name.clone(),
            args: arguments,
            expected: expected_parameters(&item.full_name, &item.tool),
        },
    })
}

impl Handler for PluginHelper {
    async fn answer(&self, method: &str, params: Option<Verbatim>) -> Reply {
        if method == "initialize" {
            return Ok(self.live.meet(params, NAME));
        }
        let Some(question) = Verbatim::of(&IndexMap::from_iter([(method, params)])).parse() else {
            return Message::unknown_method();
        };
        self.reply(question).or_else(|error| Message::internal_error(&error.with_hint()))
    }

    fn hear(&self, _: Message) {}
}
