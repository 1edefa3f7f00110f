//! Remote servers that a test scripts: lost sessions, odd answers, signing in and the stateless protocol.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::http::{self, Request};
use crate::support::{Client, Sandbox, wait_until};

/// A status and a body. Status 0 drops the connection.
type Answer = (u16, String);

/// Serves on loopback until the test ends, and gives the address. Each `initialize` opens a session.
fn listen(answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut sessions = 0;
        for mut stream in listener.incoming().flatten() {
            let Some(request) = http::read(&stream) else { continue };
            let (status @ 1.., body) = answer(&request) else { continue };
            sessions += usize::from(request.body["method"] == "initialize");
            let kind =
                if body.contains("data:") { "text/event-stream" } else { "application/json" };
            let head =
                format!("connection: close\r\ncontent-type: {kind}\r\nmcp-session-id: {sessions}");
            let _ = write!(stream, "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}");
        }
    });
    address
}

fn result(request: &Request, result: Value) -> Answer {
    (200, json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": result }).to_string())
}

fn error(request: &Request, status: u16, code: i64, message: &str) -> Answer {
    let error = json!({ "code": code, "message": message });
    (status, json!({ "jsonrpc": "2.0", "id": request.body["id"], "error": error }).to_string())
}

fn as_usual(request: &Request) -> Answer {
    match request.body["method"].as_str() {
        None => (405, String::new()),
        _ if request.body["id"].is_null() => (202, String::new()),
        Some("initialize") => result(
            request,
            json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} } }),
        ),
        Some("tools/list") => {
            result(request, json!({ "tools": [{ "name": "run", "inputSchema": {} }] }))
        }
        Some("tools/call") => {
            result(request, json!({ "content": [{ "type": "text", "text": "ran" }] }))
        }
        Some(_) => result(request, json!({})),
    }
}

fn wrap(sandbox: &Sandbox, address: &str) -> Client {
    Client::capable_of(json!({}), sandbox.command(&["wrap", "--url", address]))
}

fn works(client: &mut Client) -> bool {
    client.call("run", json!({}))["content"][0]["text"] == "ran"
}

fn is_in_first_session(request: &Request) -> bool {
    request.headers.get("mcp-session-id").is_some_and(|session| session == "1")
}

#[test]
fn a_lost_session_costs_one_call_and_none_if_a_404_proves_that_it_did_not_run() {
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
        Some("initialize") if greetings.fetch_add(1, SeqCst) == 1 => (503, String::new()),
        _ if is_in_first_session(request) => (404, String::new()),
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
            (200, body) => (200, format!("{before}{body}{after}")),
            other => other,
        });
        assert!(works(&mut wrap(&sandbox, &address)), "{before:?}");
    }
}

#[test]
fn the_words_of_an_error_page_reach_the_client_without_a_secret() {
    let address = listen(|request| match request.body["method"] == "tools/call" {
        true => (
            400,
            "<html><style>p {}</style><p>title is too long for key&#x2F;0123&amp;secret</p></html>"
                .to_owned(),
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
        requests.lock().unwrap().iter().filter(|own| own["method"] == method).cloned().collect()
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

/// A server that is its own sign-in service. It takes only the token of the first refresh.
fn with_sign_in(tokens: Arc<AtomicUsize>) -> String {
    listen(move |request| {
        let home = format!("http://{}", request.headers["host"]);
        let body = match request.line.split(' ').nth(1).unwrap() {
            "/mcp"
                if request
                    .headers
                    .get("authorization")
                    .is_some_and(|own| own == "Bearer token-1") =>
            {
                return as_usual(request);
            }
            "/mcp" => return (401, String::new()),
            path if path.starts_with("/.well-known/oauth-protected-resource") => {
                json!({ "resource": format!("{home}/mcp"), "authorization_servers": [home] })
            }
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": home,
                "authorization_endpoint": format!("{home}/agree"),
                "token_endpoint": format!("{home}/token"),
                "registration_endpoint": format!("{home}/register"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            }),
            "/register" => {
                json!({ "client_id": "us", "redirect_uris": request.body["redirect_uris"] })
            }
            "/token" => {
                let token = format!("token-{}", tokens.fetch_add(1, SeqCst));
                json!({ "access_token": token, "token_type": "Bearer", "expires_in": "3600", "refresh_token": "again" })
            }
            _ => return (404, String::new()),
        };
        (200, body.to_string())
    })
}

#[test]
fn after_login_a_token_is_refreshed_once_and_logout_ends_it() {
    let (mut sandbox, tokens) = (Sandbox::new(), Arc::new(AtomicUsize::new(0)));
    let address = format!("{}/mcp", with_sign_in(Arc::clone(&tokens)));
    sandbox.set("BROWSER", "true");
    let mut login = sandbox
        .command(&["login", "--url", &address])
        .stderr(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines();
    let page: url::Url = lines.nth(1).unwrap().unwrap().parse().unwrap();
    let asked = |key: &str| page.query_pairs().find(|(own, _)| own == key).unwrap().1.into_owned();
    let back: url::Url = asked("redirect_uri").parse().unwrap();
    let mut browser = TcpStream::connect(back.authority()).unwrap();
    write!(browser, "GET {}?code=yes&state={} HTTP/1.1\r\n\r\n", back.path(), asked("state"))
        .unwrap();
    assert!(login.wait().unwrap().success(), "{:?}", lines.collect::<Vec<_>>());

    let mut clients = [wrap(&sandbox, &address), wrap(&sandbox, &address)];
    assert!(clients.iter_mut().all(works));
    assert_eq!(tokens.load(SeqCst), 2);
    sandbox.ok(&format!("logout --url {address}"));
    assert_has(&clients[0].call("run", json!({})).to_string(), "mcp-triage login");
}
