//! Turns in a running OpenCode of either version, with a user who answers its prompts.

use std::process::Command;
use std::time::Duration;

use mcp_triage::opencode::{Major, names};
use serde_json::{Value, json};

use super::api::Api;
use super::model::Model;
use super::{Request, Step};
use crate::support::Sandbox;

pub struct Running<'a> {
    sandbox: &'a Sandbox,
    api: Api,
    model: Model,
    pub major: Major,
}

/// What the user does in one turn.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub text: &'a str,
    pub agent: &'a str,
    /// The slash command that `text` is the arguments of.
    pub command: Option<&'a str>,
    /// A new one by default.
    pub session: Option<&'a str>,
    /// Whether each permission prompt is approved once, or rejected.
    pub approves: bool,
}

impl Default for Message<'_> {
    fn default() -> Self {
        Self { text: "Hello", agent: "build", command: None, session: None, approves: true }
    }
}

impl<'a> Message<'a> {
    pub fn to(agent: &'a str) -> Self {
        Self { agent, ..Self::default() }
    }
}

pub struct Turn {
    pub session: String,
    /// In their order, with those of a subagent.
    pub requests: Vec<Request>,
    /// The calls that reached a server, such as `notes_read_item`.
    pub ran: Vec<String>,
    /// The names under which the user was prompted.
    pub asked: Vec<String>,
}

impl Turn {
    pub fn first_request(&self) -> &Request {
        &self.requests[0]
    }

    /// The subagent's first request, if one was started.
    pub fn subagent_request(&self) -> Option<&Request> {
        self.requests.iter().find(|request| request.is_from_subagent())
    }

    /// What the calls of the agent that the user talks to gave back.
    pub fn results(&self) -> String {
        self.requests.iter().rfind(|request| !request.is_from_subagent()).unwrap().said_by("tool")
    }
}

impl<'a> Running<'a> {
    pub(super) fn start(sandbox: &'a Sandbox, mut opencode: Command, major: Major) -> Self {
        let model = Model::start(major);
        opencode.env("OPENCODE_CONFIG_CONTENT", model.config().to_string());
        Self { sandbox, api: Api::start(opencode, major), model, major }
    }

    /// A turn of `build` in a new session.
    pub fn turn(&self, steps: impl Into<Vec<Step>>) -> Turn {
        self.send(Message::default(), steps)
    }

    pub fn send(&self, message: Message, steps: impl Into<Vec<Step>>) -> Turn {
        let session = match message.session {
            Some(session) => session.to_owned(),
            None => id_of(&self.api.post("session", json!({ "title": "test" }))),
        };
        let earlier_calls = self.sandbox.events("call").len();
        self.model.follow(steps.into());
        let mut asked = Vec::new();
        std::thread::scope(|scope| {
            let turn = scope.spawn(|| self.deliver(message, &session));
            while !turn.is_finished() {
                std::thread::sleep(Duration::from_millis(50));
                asked.extend(self.answer_prompts(message.approves));
            }
        });
        let requests = self.model.take_requests();
        assert!(!requests.is_empty(), "no request was made: {}", self.messages(&session));
        let name = |call: &Value| {
            names::tool_name(call["server"].as_str().unwrap(), call["tool"].as_str().unwrap())
        };
        let ran = self.sandbox.events("call")[earlier_calls..].iter().map(name).collect();
        Turn { session, requests, ran, asked }
    }

    /// Returns when the turn is over.
    fn deliver(&self, Message { text, agent, command, .. }: Message, session: &str) {
        let post = |action: &str, body| self.api.post(&format!("session/{session}/{action}"), body);
        if self.major == Major::V1 {
            let parts = json!([{ "type": "text", "text": text }]);
            match command {
                Some(name) => post("command", json!({ "command": name, "arguments": text })),
                None => post("message", json!({ "agent": agent, "parts": parts })),
            };
            return;
        }
        post("agent", json!({ "agent": agent }));
        match command {
            Some(name) => post("command", json!({ "name": name, "text": text })),
            None => post("prompt", json!({ "text": text })),
        };
        self.api.post(&format!("experimental/session/{session}/wait"), json!({}));
    }

    /// Gives the names under which the open prompts asked.
    fn answer_prompts(&self, approves: bool) -> Vec<String> {
        let reply = if approves { "once" } else { "reject" };
        let (list, name_key) = match self.major {
            Major::V1 => ("permission", "permission"),
            Major::V2 => ("permission/request", "action"),
        };
        let mut asked = Vec::new();
        for prompt in self.api.get(list).as_array().unwrap() {
            let (id, session) = (id_of(prompt), prompt["sessionID"].as_str().unwrap());
            match self.major {
                Major::V1 => {
                    self.api.post(&format!("permission/{id}/reply"), json!({ "reply": reply }))
                }
                Major::V2 => self.api.post(
                    &format!("session/{session}/permission/{id}/reply"),
                    json!({ "decision": reply }),
                ),
            };
            asked.push(prompt[name_key].as_str().unwrap().to_owned());
        }
        asked
    }

    /// What OpenCode has stored of a session, from which its interface is drawn.
    pub fn messages(&self, session: &str) -> Value {
        self.api.get(&format!("session/{session}/message"))
    }

    /// The session of the subagent that this one started.
    pub fn child_of(&self, session: &str) -> String {
        let sessions = self.api.get("session");
        let mut sessions = sessions.as_array().unwrap().iter();
        id_of(sessions.find(|other| other["parentID"] == session).expect("a subagent's session"))
    }

    pub fn fork(&self, session: &str) -> String {
        id_of(&self.api.post(&format!("session/{session}/fork"), json!({})))
    }

    /// As the panel of MCP servers shows it, such as `connected`.
    pub fn state_of(&self, server: &str) -> Option<String> {
        let state = match self.api.get("mcp") {
            Value::Array(servers) => {
                servers.into_iter().find(|entry| entry["name"] == server)?["status"].take()
            }
            servers => servers.get(server)?.clone(),
        };
        state["status"].as_str().map(str::to_owned)
    }

    /// As the switch in that panel does.
    pub fn switch_off(&self, server: &str) {
        let root = if self.major == Major::V2 { "experimental/" } else { "" };
        self.api.post(&format!("{root}mcp/{server}/disconnect"), json!({}));
        self.api.wait_for_servers();
    }
}

fn id_of(object: &Value) -> String {
    object["id"].as_str().unwrap().to_owned()
}
