//! A private `opencode serve`, and its HTTP API.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use mcp_triage::opencode::Major;
use serde_json::Value;

use crate::support::{http, system};

pub const PASSWORD: &str = "test";
/// `opencode:test` in Base64.
const LOGIN: &str = "b3BlbmNvZGU6dGVzdA==";
/// This only keeps a failing test from hanging.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Api {
    process: Child,
    address: String,
    major: Major,
}

impl Api {
    /// Returns once the MCP servers are connected.
    pub fn start(mut opencode: Command, major: Major) -> Self {
        opencode.args(["serve", "--port", "0"]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = opencode.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let address = lines.find_map(|line| Some(line.ok()?.split_once("http://")?.1.to_owned()));
        let api = Self { process, address: address.expect("OpenCode did not start"), major };
        api.wait_for_servers();
        api
    }

    /// The first request of version 2 would not wait for them.
    pub fn wait_for_servers(&self) {
        let is_pending = |server: &Value| server["status"]["status"] == "pending";
        let start = Instant::now();
        loop {
            let servers = self.send("GET", "agent", "").and_then(|_| self.send("GET", "mcp", ""));
            match servers {
                Ok(Value::Array(servers)) if servers.iter().any(is_pending) => {}
                Ok(_) => break,
                // Version 2 answers 503 until it is up.
                Err(cause) => assert!(cause.contains(" 503 "), "OpenCode did not load: {cause}"),
            }
            assert!(start.elapsed() < PATIENCE, "OpenCode did not get ready");
            std::thread::sleep(Duration::from_millis(100));
        }
        if self.major == Major::V2 {
            // A timer of 100 ms registers the tools. It has fired once a later request is answered.
            std::thread::sleep(Duration::from_millis(400));
            self.get("agent");
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, "").unwrap()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.send("POST", path, &body.to_string()).unwrap()
    }

    fn send(&self, method: &str, path: &str, body: &str) -> Result<Value, String> {
        let root = if self.major == Major::V2 { "/api" } else { "" };
        let request = format!(
            "{method} {root}/{path} HTTP/1.1\r\nhost: {}\r\nauthorization: Basic {LOGIN}\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            self.address,
            body.len()
        );
        let (status, body) = self.exchange(&request).map_err(|cause| format!("{path}: {cause}"))?;
        if !status.contains(" 20") {
            return Err(format!("{path}: {status} {}", String::from_utf8_lossy(&body)));
        }
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        Ok(answer.get("data").unwrap_or(&answer).clone())
    }

    /// Gives the reply's status line and body.
    fn exchange(&self, request: &str) -> io::Result<(String, Vec<u8>)> {
        let mut stream = TcpStream::connect(self.address.trim())?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(request.as_bytes())?;
        let mut reader = BufReader::new(stream);
        let (status, headers) = http::read_head(&mut reader).ok_or(io::ErrorKind::UnexpectedEof)?;
        // Release 1.14 keeps the connection open, so the end of the stream cannot be waited for.
        let body = if headers.contains_key("transfer-encoding") {
            http::read_chunks(&mut reader)
        } else {
            http::read_sized(&mut reader, &headers)
        };
        Ok((status, body.ok_or(io::ErrorKind::UnexpectedEof)?))
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        system::stop(&mut self.process);
        let _ = self.process.wait();
    }
}
