//! The time of one call by each way through us, over that of a direct call: to a local and to a
//! remote server, with a small and with a large result.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::{median, median_of, milliseconds};
use crate::support::{Client, Sandbox, http};

struct Size {
    label: &'static str,
    bytes: usize,
    calls_in_a_round: usize,
    /// The most that a call through us should take, as a multiple of a direct one.
    target: f64,
}

const SIZES: [Size; 2] = [
    Size { label: "small", bytes: 100, calls_in_a_round: 101, target: 1.5 },
    Size { label: "1 MB", bytes: 1_000_000, calls_in_a_round: 7, target: 1.3 },
];
const WARM_UP_ROUNDS: usize = 2;
const ROUNDS: usize = 15;

/// Takes the arguments of the server's tool, and gives the result.
type Caller = Box<dyn FnMut(Value) -> Value>;

/// `folder` has the SDK installed. The sandbox has `node` on its `PATH`.
pub fn report(sandbox: &Sandbox, folder: &Path) {
    let script = folder.join("text-server.mjs");
    std::fs::write(&script, include_str!("text-server.mjs")).unwrap();
    let script = script.to_str().unwrap();
    let mut command = sandbox.program("node");
    command.args([script, "http"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut remote_server = command.spawn().unwrap();
    let mut lines = BufReader::new(remote_server.stdout.take().unwrap()).lines();
    let address = format!("127.0.0.1:{}", lines.next().unwrap().unwrap());
    let url = format!("http://{address}/mcp");
    let entries = json!({
        "local": { "type": "local", "command": ["node", script] },
        "remote": { "type": "remote", "url": url },
    });
    sandbox.configure("project/opencode.json", &[], json!({ "mcp": entries }));
    sandbox.ok("enable --no-plugin --mode proxy");

    println!("server  result  direct ms   wrap  wrap --lite  proxy  target");
    let mut command = sandbox.program("node");
    command.arg(script);
    let direct = over_stdio(command, |arguments| ("text", arguments));
    compare("local", direct, through_us(sandbox, "local", &["--", "node", script]));
    compare("remote", over_http(&address), through_us(sandbox, "remote", &["--url", &url]));
    // This closes its stdin, which ends it.
    remote_server.wait().unwrap();
}

/// `wrap`, `wrap --lite` and the proxy. `target` is what tells `wrap` of the server.
fn through_us(sandbox: &Sandbox, server: &str, target: &[&str]) -> [Caller; 3] {
    let wrap = |words: &[&str]| sandbox.command(&[words, target].concat());
    let full_name = format!("{server}_text");
    [
        over_stdio(wrap(&["wrap"]), |arguments| ("text", arguments)),
        over_stdio(wrap(&["wrap", "--lite"]), |arguments| {
            ("execute", json!({ "tool": "text", "arguments": arguments }))
        }),
        over_stdio(sandbox.command(&["serve"]), move |arguments| {
            ("mcp_proxy", json!({ "tool": full_name, "args": arguments }))
        }),
    ]
}

fn compare(server: &str, mut direct: Caller, mut ours: [Caller; 3]) {
    for size in SIZES {
        let time = |caller: &mut Caller| {
            let call = || {
                milliseconds(|| {
                    let result = caller(json!({ "bytes": size.bytes }));
                    let length = result["content"][0]["text"].as_str().map(str::len);
                    assert_eq!(length, Some(size.bytes), "{:.300}", result.to_string());
                })
            };
            median(size.calls_in_a_round, call)
        };
        // In turns, so that a slow spell of the machine falls on all.
        let mut rounds: Vec<(f64, [f64; 3])> = (0..WARM_UP_ROUNDS + ROUNDS)
            .map(|_| (time(&mut direct), ours.each_mut().map(time)))
            .collect();
        rounds.drain(..WARM_UP_ROUNDS);
        let direct_time = median_of(rounds.iter().map(|(direct, _)| *direct));
        let [wrap, lite, proxy] =
            [0, 1, 2].map(|way| median_of(rounds.iter().map(|(direct, ours)| ours[way] / direct)));
        let Size { label, target, .. } = size;
        println!(
            "{server:6}  {label:6}  {direct_time:9.3}  {wrap:5.2}  {lite:11.2}  {proxy:5.2}  {target:6.1}"
        );
    }
}

/// OpenCode asks for progress on each call.
fn call_params(tool: &str, arguments: Value) -> Value {
    json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": 1 } })
}

fn over_stdio(
    command: std::process::Command,
    call_for: impl Fn(Value) -> (&'static str, Value) + 'static,
) -> Caller {
    let mut client = Client::capable_of(json!({}), command);
    Box::new(move |arguments| {
        let (tool, arguments) = call_for(arguments);
        client.request("tools/call", call_params(tool, arguments))
    })
}

/// A client that keeps its connection, as OpenCode's does.
fn over_http(address: &str) -> Caller {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_nodelay(true).unwrap();
    let mut stream = BufReader::with_capacity(64 << 10, stream);
    let mut headers = format!(
        "host: {address}\r\ncontent-type: application/json\r\naccept: application/json, text/event-stream"
    );
    let mut post = move |mut message: Value| {
        message["jsonrpc"] = "2.0".into();
        let body = message.to_string();
        let request = format!(
            "POST /mcp HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.get_mut().write_all(request.as_bytes()).unwrap();
        let (_, head) = http::read_head(&mut stream).unwrap();
        if message["method"] == "initialize" {
            headers += &format!("\r\nmcp-session-id: {}", head["mcp-session-id"]);
        }
        let body = if head.contains_key("transfer-encoding") {
            let body = http::read_chunks(&mut stream);
            // An empty line follows the last chunk.
            stream.read_line(&mut String::new()).unwrap();
            body
        } else {
            http::read_sized(&mut stream, &head)
        };
        String::from_utf8(body.unwrap()).unwrap()
    };
    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    post(json!({ "id": 0, "method": "initialize", "params": hello }));
    post(json!({ "method": "notifications/initialized" }));
    let mut id = 0;
    Box::new(move |arguments| {
        id += 1;
        let params = call_params("text", arguments);
        let events = post(json!({ "id": id, "method": "tools/call", "params": params }));
        let (_, data) = events.split_once("data:").unwrap();
        serde_json::from_str::<Value>(data).unwrap()["result"].take()
    })
}
