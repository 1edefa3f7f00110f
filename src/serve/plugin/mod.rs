//! What the OpenCode plugin asks of us. It speaks MCP with methods of its own, `triage/*`.
//!
//! We judge no right and make no call here. The plugin names the tools that an agent may call, and
//! OpenCode runs them.

mod live_tools;
mod settings;
mod texts;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use live_tools::{LiveTools, ReportedServer};
use serde::{Deserialize, Serialize};

use super::connection::Handler;
use super::live::Live;
use super::proxy::{self, Step};
use crate::base::error::{Error, Result};
use crate::base::maps::IndexMap;
use crate::mcp::catalog::Verbatim;
use crate::mcp::fields::Fields;
use crate::mcp::tool_text::expected_parameters;
use crate::offer::{Conversation, ToolLookup};
use crate::report::hint;
use crate::upstream::{Message, Reply};
use crate::workspace::usage::{Call, Recorder, SeenRequest, Trouble, Usage};

/// The plugin refuses a binary with another name, so this changes with the methods below.
const NAME: &str = "mcp-triage-plugin-2";

/// OpenCode may run for weeks. A conversation that is forgotten is only told something again.
const MOST_CONVERSATIONS: usize = 200;

/// `tools` are the full names of those that the asking agent may call. Where they are left out,
/// they are those of the question before.
#[derive(Deserialize)]
enum Question {
    #[serde(rename = "triage/settings")]
    Settings {},
    #[serde(rename = "triage/learn")]
    Learn { servers: Vec<ReportedServer> },
    #[serde(rename = "triage/hint")]
    Hint {
        #[serde(default)]
        session: String,
        tools: Option<Vec<String>>,
        text: String,
        kind: TextKind,
    },
    #[serde(rename = "triage/step")]
    Step {
        #[serde(default)]
        session: String,
        tools: Option<Vec<String>>,
        arguments: Fields,
    },
    /// The model has lost a part of the conversation, by a compaction or an undo.
    #[serde(rename = "triage/forget")]
    Forget { session: String },
    #[serde(rename = "triage/record")]
    Record(Event),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum TextKind {
    SystemPrompt,
    /// A skill, or instructions that came in the middle of a conversation.
    Instructions,
    Message,
    /// What a subagent of ours is to do.
    Task,
    TaskInCodeMode,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Event {
    Session(String),
    Request(SeenRequest),
    Call(Call),
    Trouble(Option<Trouble>),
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
    Done {},
}

pub struct PluginHelper {
    live: Arc<Live>,
    state: Mutex<State>,
}

struct State {
    tools: LiveTools,
    /// By session, the last used last.
    conversations: IndexMap<String, Conversation>,
    recorder: Recorder,
}

impl State {
    fn conversation(&mut self, session: String) -> &mut Conversation {
        let conversation = self.conversations.shift_remove(&session).unwrap_or_default();
        if self.conversations.len() == MOST_CONVERSATIONS {
            self.conversations.shift_remove_index(0);
        }
        self.conversations.entry(session).or_insert(conversation)
    }

    fn record(&mut self, event: Event) -> std::io::Result<()> {
        match event {
            Event::Session(session) => self.recorder.count_session(session),
            Event::Request(request) => self.recorder.count_request(request),
            Event::Call(call) => self.recorder.count_call(call),
            Event::Trouble(trouble) => self.recorder.note_trouble(trouble),
        }
    }
}

impl PluginHelper {
    pub fn new(live: Arc<Live>) -> Self {
        let state = State {
            tools: LiveTools::default(),
            conversations: IndexMap::default(),
            recorder: Recorder::new(&live.gateway.env),
        };
        Self { live, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn reply(&self, question: Question) -> Result<Verbatim> {
        let mut state = self.state();
        let answer = match question {
            Question::Settings {} => return Ok(Verbatim::of(&settings::of(&self.live)?)),
            Question::Learn { servers } => {
                let learn = |server| state.tools.learn(server, &self.live.gateway);
                Answer::Tools(servers.into_iter().map(learn).collect())
            }
            Question::Hint { session, tools, text, kind } => {
                let lookup = state.tools.lookup(tools);
                Answer::Hint(self.hint(&lookup, &text, &kind, state.conversation(session)))
            }
            Question::Step { session, tools, arguments } => {
                let lookup = state.tools.lookup(tools);
                step(&lookup, &arguments, state.conversation(session))
                    .unwrap_or_else(|error| Answer::Refusal(error.with_hint()))
            }
            Question::Forget { session } => {
                state.conversations.shift_remove(&session);
                Answer::Done {}
            }
            Question::Record(event) => {
                state.record(event).map_err(|cause| Error::new(cause.to_string()))?;
                Answer::Done {}
            }
        };
        Ok(Verbatim::of(&answer))
    }

    fn hint(
        &self,
        lookup: &ToolLookup,
        text: &str,
        kind: &TextKind,
        conversation: &mut Conversation,
    ) -> Option<String> {
        match kind {
            TextKind::SystemPrompt => {
                // It must read the same in every session, or the provider's cache is of no use.
                let mut told_there = Conversation::default();
                let addition = texts::for_text(lookup, text, &mut told_there);
                conversation.include(told_there);
                addition
            }
            TextKind::Instructions => texts::for_text(lookup, text, conversation),
            TextKind::Message => {
                let usage = Usage::of_project(&self.live.gateway.env).tools;
                let calls = usage.into_iter().map(|(tool, usage)| (tool, usage.calls)).collect();
                texts::for_message(lookup, text, hint(&lookup.offered, text, &calls), conversation)
            }
            TextKind::Task => texts::for_task(lookup, text),
            TextKind::TaskInCodeMode => texts::for_task_in_code_mode(lookup, text),
        }
    }
}

fn step(lookup: &ToolLookup, fields: &Fields, conversation: &mut Conversation) -> Result<Answer> {
    let (request, server) = proxy::read_request(fields).map_err(Error::new)?;
    if lookup.offered.servers.is_empty() {
        return Err(Error::new("No MCP server that you may use is connected."));
    }
    Ok(match proxy::step(lookup, &request, server.as_deref(), fields, conversation)? {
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
