//! An MCP client over stdio.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

pub struct Client {
    pub process: Child,
    /// The result of `initialize`.
    pub greeting: Value,
    /// What came while we waited for something else.
    pub unread: Vec<Value>,
    lines: Receiver<String>,
    last_id: u64,
}

pub fn text_of(result: &Value) -> String {
    let parts = result["content"].as_array().unwrap_or_else(|| panic!("no content in {result}"));
    parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
}

impl Client {
    pub fn start(command: Command) -> Self {
        Self::capable_of(json!({ "roots": {} }), command)
    }

    pub fn capable_of(capabilities: Value, command: Command) -> Self {
        Self::greeting_as(json!({ "name": "test", "version": "1" }), capabilities, command)
    }

    pub fn as_opencode(version: &str, command: Command) -> Self {
        Self::greeting_as(
            json!({ "name": "opencode", "version": version }),
            json!({ "roots": {} }),
            command,
        )
    }

    fn greeting_as(identity: Value, capabilities: Value, mut command: Command) -> Self {
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (sender, lines) = channel();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let mut client =
            Self { process, greeting: Value::Null, unread: Vec::new(), lines, last_id: 100 };
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": identity });
        client.greeting = client.request("initialize", hello);
        client.send(json!({ "method": "notifications/initialized" }));
        client
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// Sends a request without waiting, and gives its ID.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    /// The first message that `wanted` accepts. Every line must be JSON.
    pub fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(position) = self.unread.iter().position(&wanted) {
                return self.unread.remove(position);
            }
            let line = self.lines.recv_timeout(Duration::from_secs(60)).expect("a message");
            self.unread.push(serde_json::from_str(&line).unwrap());
        }
    }

    /// The result, or `{"error": ...}`.
    pub fn finish(&mut self, id: u64) -> Value {
        let mut reply =
            self.receive(|message| message["id"] == id && message.get("method").is_none());
        reply.get_mut("result").map(Value::take).unwrap_or(reply)
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.finish(id)
    }

    pub fn tools(&mut self) -> Vec<String> {
        let listed = self.request("tools/list", json!({}));
        listed["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": name, "arguments": arguments }))
    }

    pub fn ask(&mut self, name: &str, arguments: Value) -> String {
        text_of(&self.call(name, arguments))
    }

    /// Closes stdin, and waits for the exit.
    pub fn close(&mut self) {
        self.process.stdin.take();
        super::wait_until("the server exits", || self.process.try_wait().unwrap().is_some());
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
