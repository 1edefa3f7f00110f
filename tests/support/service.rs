//! A private server of OpenCode 2, whose commands otherwise share a background service.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

pub const PASSWORD: &str = "test";
/// `opencode:test` in Base64.
const LOGIN: &str = "b3BlbmNvZGU6dGVzdA==";

pub struct Service {
    process: Child,
    pub url: String,
}

impl Service {
    /// Returns once the MCP servers are connected, since a first request would not wait for them.
    pub fn start(mut opencode: Command) -> Self {
        opencode.args(["serve", "--port", "0"]).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut process, mut line) = (opencode.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let service = Self { process, url: line.split_whitespace().last().unwrap().to_owned() };
        let is_ready = || {
            service.try_api("agent", None)?;
            let servers = service.try_api("mcp", None)?;
            servers.as_array()?.iter().all(|own| own["status"]["status"] != "pending").then_some(())
        };
        let pause = |_: &usize| std::thread::sleep(Duration::from_millis(100));
        assert!((0..1200).inspect(pause).any(|_| is_ready().is_some()), "OpenCode did not start");
        // It registers the tools a moment after the last server connects.
        std::thread::sleep(Duration::from_millis(500));
        service
    }

    pub fn api(&self, path: &str, body: Option<Value>) -> Value {
        self.try_api(path, body).unwrap_or_else(|| panic!("/api/{path} failed"))
    }

    fn try_api(&self, path: &str, body: Option<Value>) -> Option<Value> {
        let host = self.url.strip_prefix("http://")?;
        let method = if body.is_some() { "POST" } else { "GET" };
        let body = body.map(|body| body.to_string()).unwrap_or_default();
        let (mut stream, mut reply) = (TcpStream::connect(host).ok()?, String::new());
        let request = format!(
            "{method} /api/{path} HTTP/1.0\r\nhost: {host}\r\nauthorization: Basic {LOGIN}\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream
            .write_all(request.as_bytes())
            .and_then(|()| stream.read_to_string(&mut reply))
            .ok()?;
        let (head, body) = reply.split_once("\r\n\r\n")?;
        let answer: Value = serde_json::from_str(body).unwrap_or_default();
        head.split(' ')
            .nth(1)?
            .starts_with('2')
            .then(|| answer.get("data").unwrap_or(&answer).clone())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = Command::new("kill").arg(self.process.id().to_string()).status();
        let _ = self.process.wait();
    }
}
