//! A server on loopback whose every answer a test writes.

use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::http::{self, Headers};
use crate::support::{Client, Sandbox};

#[derive(Clone)]
pub struct Request {
    /// With its query.
    pub path: String,
    pub headers: Headers,
    pub text: String,
    pub body: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn method(&self) -> &str {
        self.body["method"].as_str().unwrap_or_default()
    }
}

#[derive(Clone, Default)]
pub struct Answer {
    /// 0 drops the connection.
    pub status: u16,
    pub body: String,
    pub headers: Vec<(&'static str, String)>,
    /// The body never ends.
    pub stays_open: bool,
}

impl Answer {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, body: body.to_string(), ..Self::default() }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

/// Serves until the test ends, and gives the origin. Each `initialize` opens a session: 1, 2, ...
pub fn listen(answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> String {
    format!("http://127.0.0.1:{}", listen_through(|stream| stream, answer))
}

/// Gives the port. `secure` may put TLS around each connection.
pub fn listen_through<S: Read + Write + Send + 'static>(
    secure: impl Fn(TcpStream) -> S + Send + 'static,
    answer: impl Fn(&Request) -> Answer + Send + Sync + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let shared = Arc::new((answer, AtomicUsize::new(0)));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (stream, shared) = (secure(stream), Arc::clone(&shared));
            std::thread::spawn(move || serve(stream, &shared.0, &shared.1));
        }
    });
    port
}

fn serve(
    stream: impl Read + Write,
    answer: impl Fn(&Request) -> Answer,
    sessions: &AtomicUsize,
) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let (line, headers) = http::read_head(&mut stream)?;
    let text = String::from_utf8(http::read_sized(&mut stream, &headers)?).ok()?;
    let body = serde_json::from_str(&text).unwrap_or_default();
    let request = Request { path: line.split(' ').nth(1)?.to_owned(), headers, text, body };
    let mut answer = Some(answer(&request)).filter(|answer| answer.status != 0)?;
    if request.method() == "initialize" {
        answer = answer.with("mcp-session-id", sessions.fetch_add(1, SeqCst) + 1);
    }
    if !answer.stays_open {
        answer.headers.push(("content-length", answer.body.len().to_string()));
    }
    let is_stream = answer.body.contains("data:") || answer.body.starts_with(':');
    let kind = if is_stream { "text/event-stream" } else { "application/json" };
    let mut reply =
        format!("HTTP/1.1 {} X\r\nconnection: close\r\ncontent-type: {kind}\r\n", answer.status);
    reply.extend(answer.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    stream.get_mut().write_all(format!("{reply}\r\n{}", answer.body).as_bytes()).ok()?;
    stream.get_mut().flush().ok()?;
    if answer.stays_open {
        stream.read_to_end(&mut Vec::new()).ok()?;
    }
    Some(())
}

pub fn result(request: &Request, result: Value) -> Answer {
    Answer::new(200, json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": result }))
}

pub fn error(request: &Request, status: u16, code: i64, message: &str) -> Answer {
    let error = json!({ "code": code, "message": message });
    Answer::new(status, json!({ "jsonrpc": "2.0", "id": request.body["id"], "error": error }))
}

pub fn tool(name: &str, description: &str) -> Value {
    json!({ "name": name, "description": description, "inputSchema": {} })
}

/// An MCP server whose one tool, `run`, answers "ran".
pub fn as_usual(request: &Request) -> Answer {
    match request.method() {
        "" => Answer::new(405, ""),
        _ if request.body["id"].is_null() => Answer::new(202, ""),
        "initialize" => result(
            request,
            json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} } }),
        ),
        "tools/list" => result(request, json!({ "tools": [tool("run", "Runs.")] })),
        "tools/call" => result(request, json!({ "content": [{ "type": "text", "text": "ran" }] })),
        _ => result(request, json!({})),
    }
}

pub fn remote(url: &str) -> Value {
    json!({ "type": "remote", "url": url })
}

/// A project with these entries under `mcp`.
pub fn project(entries: Value) -> Sandbox {
    Sandbox::with(&[], json!({ "mcp": entries }))
}

pub fn wrap(sandbox: &Sandbox, url: &str) -> Client {
    Client::capable_of(json!({}), sandbox.command(&["wrap", "--url", url]))
}

pub fn works(client: &mut Client) -> bool {
    client.call("run", json!({}))["content"][0]["text"] == "ran"
}
