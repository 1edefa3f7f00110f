//! The real OpenCode, offline, with a scripted model on loopback.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use mcp_triage::opencode::Major;
use serde_json::{Value, json};

use super::rights::{Agent, Agents};
use super::service::{PASSWORD, Service};
use super::{Run, Sandbox, http};

pub struct OpenCode<'a> {
    sandbox: &'a Sandbox,
    binary: PathBuf,
    pub major: Major,
}

pub fn tool_names(request: &Value) -> Vec<&str> {
    request["tools"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect()
}

/// A request's tools, with those in its code mode catalog, but without `execute`. They are sorted.
pub fn offered(request: &Value) -> Vec<String> {
    let listed = regex::Regex::new(r"(?m)^  - tools\.(\w+)\.(\w+)").unwrap();
    let listed =
        listed.captures_iter(request["messages"][0]["content"].as_str().unwrap_or_default());
    let direct =
        tool_names(request).into_iter().filter(|name| *name != "execute").map(str::to_owned);
    let mut all: Vec<String> =
        direct.chain(listed.map(|path| format!("{}_{}", &path[1], &path[2]))).collect();
    all.sort_unstable();
    all
}

impl<'a> OpenCode<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        let binary = std::env::var_os("OPENCODE_BIN")
            .expect("set OPENCODE_BIN to an OpenCode binary; .ci/opencode installs one");
        let binary = PathBuf::from(binary);
        let is_v2 = binary.iter().any(|part| part == "@opencode");
        if !sandbox.path("bin/opencode").exists() {
            sandbox.link("bin/opencode", &binary);
        }
        Self { sandbox, binary, major: if is_v2 { Major::V2 } else { Major::V1 } }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        // A run that ends during OpenCode's npm install leaves a lock, for which the next would wait a minute.
        let _ = std::fs::remove_dir_all(self.sandbox.path("state/opencode/locks"));
        let mut command = self.sandbox.program(&self.binary);
        let switched_off =
            ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE"];
        command.envs(switched_off.map(|name| (format!("OPENCODE_DISABLE_{name}"), "1")));
        command.envs([("npm_config_offline", "true"), ("DO_NOT_TRACK", "1")]).args(args);
        command.env("OPENCODE_PASSWORD", PASSWORD);
        command
    }

    /// Through a file, since OpenCode cuts long output to a pipe short.
    fn output(&self, command: &mut Command) -> String {
        let run = Run::of(
            command.stdout(std::fs::File::create(self.sandbox.path("opencode.out")).unwrap()),
        );
        assert_eq!(run.code, Some(0), "{}", run.stderr);
        self.sandbox.read("opencode.out")
    }

    /// Whether it is a release from before the newer config shapes.
    pub fn is_old(&self) -> bool {
        self.output(&mut self.command(&["--version"])).starts_with("1.14.")
    }

    pub fn config(&self) -> Value {
        serde_json::from_str(&self.output(&mut self.command(&["debug", "config"]))).unwrap()
    }

    pub fn agents(&self) -> Agents {
        if self.major == Major::V2 {
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            let agent = |agent: &Value| {
                let rules = agent["permissions"].as_array().unwrap().iter();
                let rules =
                    rules.map(|rule| ["action", "resource", "effect"].map(|key| text(&rule[key])));
                (
                    text(&agent["id"]),
                    Agent { major: Major::V2, mode: text(&agent["mode"]), rules: rules.collect() },
                )
            };
            let listed = Service::start(self.command(&[])).api("agent", None);
            return listed.as_array().unwrap().iter().map(agent).collect();
        }
        let listing = self.output(&mut self.command(&["agent", "list"]));
        let headings = regex::Regex::new(r"(?m)^(\S.*) \((primary|subagent|all)\)$").unwrap();
        let agent = |(heading, body): (regex::Captures, &str)| {
            let rule = |rule: &Value| {
                ["permission", "pattern", "action"]
                    .map(|key| rule[key].as_str().unwrap().to_owned())
            };
            let rules =
                serde_json::from_str::<Vec<Value>>(body).unwrap().iter().map(rule).collect();
            (heading[1].to_owned(), Agent { major: Major::V1, mode: heading[2].to_owned(), rules })
        };
        headings.captures_iter(&listing).zip(headings.split(&listing).skip(1)).map(agent).collect()
    }

    /// Runs one turn in which the model makes these calls, and gives the requests that it got.
    pub fn chat(&self, args: &[&str], calls: &[(&str, Value)]) -> Vec<Value> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let options = json!({ "baseURL": format!("http://{address}/v1"), "apiKey": "none" });
        let provider = json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { "script": { "limit": { "context": 10_000_000, "output": 32_000 } } } });
        let config = json!({ "model": "local/script", "snapshot": false, "provider": { "local": provider } });
        let mut calls: Vec<(String, Value)> = calls
            .iter()
            .rev()
            .map(|(name, arguments)| (name.to_string(), arguments.clone()))
            .collect();
        let major = self.major;
        let model = std::thread::spawn(move || {
            let mut requests = Vec::new();
            // A connection without a request is the signal to stop.
            while let Some((request, stream)) =
                listener.accept().ok().and_then(|(stream, _)| Some((http::read(&stream)?, stream)))
            {
                let call = request.body.get("tools").and_then(|_| calls.pop());
                let call = call.map(|call| {
                    if major == Major::V2 { for_version_2(call, &request.body) } else { call }
                });
                requests.push(request.body);
                speak(&stream, call, requests.len());
            }
            requests
        });
        let mut command = self.command(&[]);
        command.env("OPENCODE_CONFIG_CONTENT", config.to_string());
        match (major, args) {
            (Major::V1, _) => {
                drop(self.output(command.args(["run", "--title", "test"]).args(args)))
            }
            (Major::V2, ["--command", name, text]) => {
                let service = Service::start(command);
                let session = service.api("session", Some(json!({ "title": "test" })));
                let id = session["id"].as_str().unwrap();
                service.api(
                    &format!("session/{id}/command"),
                    Some(json!({ "name": name, "text": text })),
                );
                service.api(&format!("experimental/session/{id}/wait"), Some(json!({})));
            }
            (Major::V2, _) => {
                let service = Service::start(command);
                self.output(
                    self.command(&["run", "--server", &service.url, "--title", "test"]).args(args),
                );
            }
        }
        drop(TcpStream::connect(address));
        model.join().unwrap()
    }
}

/// A call in the words of version 1, as a model would make it on version 2.
fn for_version_2((name, mut arguments): (String, Value), request: &Value) -> (String, Value) {
    if name == "task" {
        arguments["agent"] = arguments.as_object_mut().unwrap().remove("subagent_type").unwrap();
        return ("subagent".to_owned(), arguments);
    }
    match name.split_once('_').filter(|_| !tool_names(request).contains(&name.as_str())) {
        Some((server, tool)) => (
            "execute".to_owned(),
            json!({ "code": format!("return await tools.{server}.{tool}({arguments})") }),
        ),
        None => (name, arguments),
    }
}

fn speak(stream: &TcpStream, call: Option<(String, Value)>, number: usize) {
    let reason = if call.is_some() { "tool_calls" } else { "stop" };
    let delta = call.map_or(json!({ "role": "assistant", "content": "Done." }), |(name, arguments)| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!({ "role": "assistant", "tool_calls": [{ "index": 0, "id": format!("call{number}"), "type": "function", "function": function }] })
    });
    http::open_events(stream);
    http::send_event(
        stream,
        &json!({ "id": "reply", "choices": [{ "index": 0, "delta": delta }] }),
    );
    http::send_event(
        stream,
        &json!({ "id": "reply", "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] }),
    );
    http::send_event(stream, &"[DONE]");
}
