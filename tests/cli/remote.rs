//! Remote servers that a test scripts: lost sessions, odd answers, pages and the stateless protocol.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::assert_has;
use crate::scripted::{
    Answer, Request, as_usual, error, listen, project, remote, result, tool, works, wrap,
};
use crate::support::{Client, Sandbox, http, wait_until};

fn is_in_first_session(request: &Request) -> bool {
    request.header("mcp-session-id") == "1"
}

#[test]
fn a_lost_session_costs_at_most_one_call() {
    let sandbox = Sandbox::new();
    for status in [404, 400, 401, 403, 410, 500, 200, 0] {
        let address = listen(move |request| match is_in_first_session(request) {
            true => error(request, status, -32000, "Session not found"),
            false => as_usual(request),
        });
        let mut client = wrap(&sandbox, &address);
        assert_eq!([works(&mut client), works(&mut client)], [status == 404, true], "{status}");
    }
}

#[test]
fn a_tools_own_404_is_not_sent_again_and_keeps_the_session() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&calls);
    let address = listen(move |request| match request.body["method"].as_str() {
        Some("ping") => error(request, 404, -32601, "Method not found"),
        Some("tools/call") => {
            seen.lock().unwrap().push(is_in_first_session(request));
            error(request, 404, -32602, "no such item")
        }
        _ => as_usual(request),
    });
    let sandbox = Sandbox::new();
    let mut client = wrap(&sandbox, &address);
    for _ in 0..2 {
        assert_eq!(client.call("run", json!({}))["error"]["message"], "no such item");
    }
    assert_eq!(*calls.lock().unwrap(), [true, true]);
}

#[test]
fn a_remote_server_that_was_briefly_down_is_tried_again_at_once() {
    let greetings = AtomicUsize::new(0);
    let address = listen(move |request| match request.body["method"].as_str() {
        Some("initialize") if greetings.fetch_add(1, SeqCst) == 1 => Answer::new(503, ""),
        _ if is_in_first_session(request) => Answer::new(404, ""),
        _ => as_usual(request),
    });
    let sandbox = Sandbox::new();
    let mut client = wrap(&sandbox, &address);
    assert_eq!([works(&mut client), works(&mut client)], [false, true]);
}

#[test]
fn an_answer_may_be_a_batch_or_have_a_bom_or_bare_returns() {
    let sandbox = Sandbox::new();
    for (before, after) in [("[", "]"), ("\u{feff}", ""), ("\u{feff}data: ", "\r\r")] {
        let address = listen(move |request| match as_usual(request) {
            Answer { status: 200, body, .. } => Answer::new(200, format!("{before}{body}{after}")),
            other => other,
        });
        assert!(works(&mut wrap(&sandbox, &address)), "{before:?}");
    }
}

#[test]
fn the_words_of_an_error_page_reach_the_client_without_a_secret() {
    let address = listen(|request| match request.body["method"] == "tools/call" {
        true => Answer::new(
            400,
            "<html><style>p {}</style><p>title is too long for key&#x2F;0123&amp;secret</p></html>",
        ),
        false => as_usual(request),
    });
    let sandbox = Sandbox::new();
    let command =
        sandbox.command(&["wrap", "--url", &address, "--header", "X-Api-Key: key/0123&secret"]);
    let answer = Client::capable_of(json!({}), command).call("run", json!({})).to_string();
    assert_has(&answer, "HTTP 400: title is too long");
    crate::assert_lacks(&answer, "0123");
}

#[test]
fn a_stateless_server_gets_the_log_level_and_subscriptions_in_its_own_terms() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    let address = listen(move |request| {
        seen.lock().unwrap().push(request.body.clone());
        match request.body["method"].as_str() {
            Some("initialize") => error(request, 400, -32022, "unsupported protocol version"),
            Some("server/discover") => {
                result(request, json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} }))
            }
            _ => as_usual(request),
        }
    });
    let sandbox = Sandbox::new();
    let mut client = wrap(&sandbox, &address);
    client.request("logging/setLevel", json!({ "level": "debug" }));
    client.request("resources/subscribe", json!({ "uri": "a://b" }));
    assert!(works(&mut client));
    let sent = |method: &str| -> Vec<Value> {
        requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request["method"] == method)
            .cloned()
            .collect()
    };
    assert_eq!(
        sent("tools/call")[0]["params"]["_meta"]["io.modelcontextprotocol/logLevel"],
        "debug"
    );
    wait_until("the ended subscription is taken up again", || {
        sent("subscriptions/listen").len() > 1
    });
    assert_eq!(
        sent("subscriptions/listen")[1]["params"]["notifications"],
        json!({ "resourceSubscriptions": ["a://b"] })
    );
}

#[test]
fn a_stale_session_that_gets_a_stream_without_a_result_costs_one_call() {
    let sandbox = Sandbox::new();
    let notice = r#"data: {"jsonrpc": "2.0", "method": "notifications/message"}"#;
    let null_id = r#"data: {"jsonrpc": "2.0", "id": null, "error": {"code": 1, "message": "?"}}"#;
    for event in [": gone", notice, null_id] {
        let address = listen(move |request| match is_in_first_session(request) {
            true => Answer::new(200, format!("{event}\n\n")),
            false => as_usual(request),
        });
        let mut client = wrap(&sandbox, &address);
        assert_eq!([works(&mut client), works(&mut client)], [false, true], "{event}");
    }
}

#[test]
fn a_stale_session_whose_stream_stays_open_costs_the_call_that_is_given_up() {
    let calls = Arc::new(AtomicUsize::new(0));
    let seen = Arc::clone(&calls);
    let address = listen(move |request| {
        seen.fetch_add(usize::from(request.method() == "tools/call"), SeqCst);
        seen.fetch_add(usize::from(request.method() == "notifications/cancelled"), SeqCst);
        match is_in_first_session(request) {
            true => Answer { stays_open: true, ..Answer::new(200, ": wait\n\n") },
            false => as_usual(request),
        }
    });
    let sandbox = Sandbox::new();
    let mut client = wrap(&sandbox, &address);
    let call = client.begin("tools/call", json!({ "name": "run" }));
    wait_until("the call arrives", || calls.load(SeqCst) == 1);
    client.send(json!({ "method": "notifications/cancelled", "params": { "requestId": call } }));
    wait_until("its cancellation arrives", || calls.load(SeqCst) == 2);
    assert!(works(&mut client));
}

#[test]
fn one_call_with_an_empty_stream_keeps_a_session_that_is_alive() {
    let address = listen(|request| match request.body["params"]["name"].as_str() {
        Some("odd") => Answer::new(200, ": nothing\n\n"),
        Some(_) if !is_in_first_session(request) => Answer::new(500, ""),
        _ => as_usual(request),
    });
    let sandbox = Sandbox::new();
    let mut client = wrap(&sandbox, &address);
    assert!(client.call("odd", json!({}))["error"].is_object());
    assert!(works(&mut client));
}

/// The most calls out of ten that share a connection, if each answer has this header.
fn most_calls_on_one_connection(header: &'static str) -> usize {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let most = Arc::new(AtomicUsize::new(0));
    let seen = Arc::clone(&most);
    let serve = move |mut stream: TcpStream| {
        let mut calls = 0;
        while let Some(http::Request { line, headers, body }) = http::read(&stream) {
            let request = Request { path: line, headers, text: String::new(), body };
            calls += usize::from(request.method() == "tools/call");
            seen.fetch_max(calls, SeqCst);
            let Answer { status, body, .. } = as_usual(&request);
            let head = format!("{header}\r\ncontent-length: {}", body.len());
            let reply = format!("HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}");
            let _ = stream.write_all(reply.as_bytes());
        }
    };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(stream));
        }
    });
    let sandbox = Sandbox::new();
    let mut client = wrap(&sandbox, &address);
    assert!((0..10).all(|_| works(&mut client)));
    most.load(SeqCst)
}

#[test]
fn a_connection_is_used_again_only_if_the_server_promises_to_keep_it() {
    assert!(most_calls_on_one_connection("keep-alive: timeout=5, max=100") > 1);
    assert!(most_calls_on_one_connection("connection: Keep-Alive") > 1);
    assert_eq!(most_calls_on_one_connection("connection: keep-alive\r\nkeep-alive: timeout=1"), 1);
    assert_eq!(most_calls_on_one_connection("server: silent"), 1);
}

/// How many tools are found where the first page has one and an empty cursor.
fn tools_after_an_empty_cursor(next_page: fn(&Request) -> Answer) -> Value {
    let address = listen(move |request| match request.method() {
        "tools/list" if request.body["params"]["cursor"] == "" => next_page(request),
        "tools/list" => result(request, json!({ "tools": [tool("first", "")], "nextCursor": "" })),
        _ => as_usual(request),
    });
    project(json!({ "far": remote(&address) })).report("measure")["savings"]["far"]["tools"].take()
}

#[test]
fn an_empty_cursor_leads_to_the_next_page() {
    assert_eq!(tools_after_an_empty_cursor(as_usual), 2);
}

#[test]
fn a_server_that_means_the_end_by_an_empty_cursor_is_listed_too() {
    let again = |request: &Request| {
        result(request, json!({ "tools": [tool("first", "")], "nextCursor": "" }))
    };
    assert_eq!(tools_after_an_empty_cursor(again), 1);
    assert_eq!(tools_after_an_empty_cursor(|request| error(request, 200, -32602, "cursor?")), 1);
    assert_eq!(tools_after_an_empty_cursor(|_| Answer::new(400, "cursor?")), 1);
}

/// The URLs that `measure` greets, through an HTTP proxy that refuses any with `strict&` in it.
fn greeted(version: &str, entry: Value) -> Vec<String> {
    let urls = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&urls);
    let proxy = listen(move |request| {
        if request.method() == "initialize" {
            seen.lock().unwrap().push(request.path.clone());
        }
        if request.path.contains("strict&") { Answer::new(404, "") } else { as_usual(request) }
    });
    let mut sandbox = project(json!({ "servers": { "far": entry } }));
    sandbox.set("HTTP_PROXY", proxy);
    sandbox.ok(&format!("measure --opencode {version}"));
    assert_has(&sandbox.ok(&format!("list far --opencode {version}")), "Runs.");
    urls.lock().unwrap().clone()
}

#[test]
fn version_2_asks_a_server_for_its_plain_tools() {
    assert_eq!(greeted("2", remote("http://far.test/mcp")), ["http://far.test/mcp?codemode=false"]);
}

#[test]
fn a_server_that_refuses_that_is_asked_again_without() {
    assert_eq!(
        greeted("2", remote("http://far.test/?strict")),
        ["http://far.test/?strict&codemode=false", "http://far.test/?strict"]
    );
}

#[test]
fn the_url_stays_as_it_is_where_opencode_leaves_it() {
    let url = "http://far.test/mcp";
    assert_eq!(greeted("1", remote(url)), [url]);
    assert_eq!(greeted("2", json!({ "type": "remote", "url": url, "codemode": false })), [url]);
    let chosen = "http://far.test/mcp?codemode=true";
    assert_eq!(greeted("2", remote(chosen)), [chosen]);
}
