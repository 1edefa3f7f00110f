//! A model on loopback that follows a script, and keeps the requests that it gets.

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use mcp_triage::opencode::Major;
use serde_json::{Value, json};

use super::Request;
use crate::support::http;

pub const PROXY: &str = "triage_mcp_proxy";
/// The prompt of every delegation, by which a subagent's requests are known.
const DELEGATED_TASK: &str = "Take this errand off my hands";

/// One answer of the model. It is spelled for the tools that the request offers.
#[derive(Clone, Debug)]
pub enum Step {
    /// A server's tool by its name, or in a script where code mode is on.
    Call { server: String, tool: String, arguments: Value },
    /// A tool of OpenCode's own.
    BuiltIn { name: String, arguments: Value },
    /// `steps` are the subagent's. `resume` is the ID of its earlier session.
    Delegate { subagent: String, steps: Vec<Step>, resume: Option<String> },
    /// Several calls in one answer.
    Together(Vec<Step>),
}

impl Step {
    /// A mock server's tool, such as `read_item` of `notes`.
    pub fn call(server: &str, tool: &str) -> Self {
        Self::call_with(server, tool, json!({ "id": "1" }))
    }

    pub fn call_with(server: &str, tool: &str, arguments: Value) -> Self {
        Self::Call { server: server.to_owned(), tool: tool.to_owned(), arguments }
    }

    pub fn proxy(arguments: Value) -> Self {
        Self::call_with("triage", "mcp_proxy", arguments)
    }

    /// A mock server's tool, such as `notes_read_item`, through the proxy tool.
    pub fn proxied(tool: &str) -> Self {
        Self::proxy(json!({ "tool": tool, "args": r#"{"id":"1"}"# }))
    }

    pub fn delegate(subagent: &str, steps: impl Into<Vec<Step>>) -> Self {
        Self::Delegate { subagent: subagent.to_owned(), steps: steps.into(), resume: None }
    }
}

#[derive(Default)]
struct Script {
    main_steps: VecDeque<Step>,
    subagent_steps: VecDeque<Step>,
    requests: Vec<Request>,
    calls_made: usize,
}

pub struct Model {
    address: SocketAddr,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start(major: Major) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { address: listener.local_addr().unwrap(), script: Arc::default() };
        let script = Arc::downgrade(&model.script);
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let Some(script) = script.upgrade() else { return };
                if let Some(request) = http::read(&stream) {
                    let calls = script.lock().unwrap().answer(Request(request.body), major);
                    speak(&stream, calls);
                }
            }
        });
        model
    }

    /// The config that makes OpenCode use this model.
    pub fn config(&self) -> Value {
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": format!("http://{}/v1", self.address), "apiKey": "none" },
            // Version 2 would compact a large request.
            "models": { "script": { "limit": { "context": 10_000_000, "output": 32_000 } } },
        });
        json!({ "model": "local/script", "snapshot": false, "provider": { "local": provider } })
    }

    pub fn follow(&self, steps: Vec<Step>) {
        self.script.lock().unwrap().main_steps = steps.into();
    }

    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.script.lock().unwrap().requests)
    }
}

impl Drop for Model {
    /// Wakes the listener, which then finds its script gone.
    fn drop(&mut self) {
        drop(std::mem::take(&mut self.script));
        let _ = TcpStream::connect(self.address);
    }
}

impl Request {
    pub fn is_from_subagent(&self) -> bool {
        self.said_by("user").contains(DELEGATED_TASK)
    }
}

impl Script {
    /// The tool calls with which to answer. None ends the turn.
    fn answer(&mut self, request: Request, major: Major) -> Vec<Value> {
        let remaining = if request.is_from_subagent() {
            &mut self.subagent_steps
        } else {
            &mut self.main_steps
        };
        let steps = match remaining.pop_front() {
            Some(Step::Together(steps)) => steps,
            step => Vec::from_iter(step),
        };
        let mut calls = Vec::new();
        for (index, step) in steps.into_iter().enumerate() {
            let (name, arguments) = self.spell(step, &request, major);
            self.calls_made += 1;
            calls.push(json!({
                "index": index,
                "id": format!("call{}", self.calls_made),
                "type": "function",
                "function": { "name": name, "arguments": arguments.to_string() },
            }));
        }
        self.requests.push(request);
        calls
    }

    fn spell(&mut self, step: Step, request: &Request, major: Major) -> (String, Value) {
        match step {
            Step::BuiltIn { name, arguments } => (name, arguments),
            Step::Call { server, tool, arguments } => {
                let name = mcp_triage::opencode::names::tool_name(&server, &tool);
                let functions = request.functions();
                if functions.contains(&name.as_str()) || !functions.contains(&"execute") {
                    return (name, arguments);
                }
                let namespace = &name[..name.len() - tool.len() - 1];
                let code = format!("return await tools[{namespace:?}][{tool:?}]({arguments})");
                ("execute".to_owned(), json!({ "code": code }))
            }
            Step::Delegate { subagent, steps, resume } => {
                self.subagent_steps = steps.into();
                let (name, agent_key, resume_key) = match major {
                    Major::V1 => ("task", "subagent_type", "task_id"),
                    Major::V2 => ("subagent", "agent", "sessionID"),
                };
                let mut arguments = json!({ agent_key: subagent, "description": "Errand", "prompt": DELEGATED_TASK });
                if let Some(session) = resume {
                    arguments[resume_key] = session.into();
                }
                (name.to_owned(), arguments)
            }
            Step::Together(_) => panic!("`Together` does not nest"),
        }
    }
}

fn speak(stream: &TcpStream, calls: Vec<Value>) {
    let (delta, reason) = if calls.is_empty() {
        (json!({ "role": "assistant", "content": "Done." }), "stop")
    } else {
        (json!({ "role": "assistant", "tool_calls": calls }), "tool_calls")
    };
    http::open_events(stream);
    for choice in [
        json!({ "index": 0, "delta": delta }),
        json!({ "index": 0, "delta": {}, "finish_reason": reason }),
    ] {
        http::send_event(stream, &json!({ "id": "reply", "choices": [choice] }));
    }
    http::send_event(stream, &"[DONE]");
}
