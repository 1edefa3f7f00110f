//! `wrap` and `wrap --lite`.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, mock_server, text_of, wait_until};
use crate::{assert_has, assert_lacks};

fn wrap(sandbox: &Sandbox, line: &str) -> Client {
    Client::start(sandbox.command(&["wrap"].into_iter().chain(line.split(' ')).collect::<Vec<_>>()))
}

/// A client of a wrapper whose cache an earlier one has filled.
fn warm(sandbox: &Sandbox, line: &str) -> Client {
    let mut first = wrap(sandbox, line);
    first.tools();
    first.close();
    sandbox.forget_events();
    wrap(sandbox, line)
}

fn lists(client: &mut Client) -> [Value; 3] {
    ["tools/list", "prompts/list", "resources/list"].map(|method| client.request(method, json!({})))
}

#[test]
fn the_cache_answers_as_the_server_would_until_it_is_needed() {
    let sandbox = Sandbox::new();
    let mut direct = sandbox.program(mock_server());
    direct.args(["shop", "rich"]);
    let expected = lists(&mut Client::start(direct));

    let mut client = warm(&sandbox, "-- mock-server shop rich");
    assert_eq!(client.greeting["instructions"], "Handle items with care.");
    assert_eq!(
        (&client.greeting["serverInfo"]["name"], &client.greeting["protocolVersion"]),
        (&json!("shop"), &json!("2025-06-18"))
    );
    assert_eq!(lists(&mut client), expected);
    assert_eq!(client.request("logging/setLevel", json!({ "level": "debug" })), json!({}));
    assert_eq!(client.request("ping", json!({})), json!({}));
    assert!(sandbox.events("start").is_empty());

    assert_eq!(
        client.request("resources/read", json!({ "uri": "mock://rules" }))["contents"][0]["text"],
        "Be kind."
    );
    assert_eq!(
        client.call("refuse", json!({}))["error"],
        json!({ "code": -32602, "message": "not acceptable" })
    );
    assert_eq!(sandbox.events("initialize")[0]["params"]["clientInfo"]["name"], "test");
    wait_until("the log level is passed on", || !sandbox.events("logging/setLevel").is_empty());
}

#[test]
fn the_servers_own_requests_reach_the_client() {
    let sandbox = Sandbox::new();
    let mut client = warm(&sandbox, "-- mock-server shop rich");
    let call = client.begin("tools/call", json!({ "name": "ask_roots" }));
    let question = client.receive(|message| message["method"] == "roots/list");
    client
        .send(json!({ "id": question["id"], "result": { "roots": [{ "uri": "file:///mine" }] } }));
    assert_has(&text_of(&client.finish(call)), "file:///mine");
    client.send(json!({ "method": "notifications/roots/list_changed" }));
    wait_until("the notification arrives", || {
        !sandbox.events("notifications/roots/list_changed").is_empty()
    });
}

#[test]
fn a_live_list_replaces_the_cached_one_everywhere() {
    let sandbox = Sandbox::new();
    let offer = |name: &str| {
        sandbox.write(
            "tools.json",
            json!({ "tools": [{ "name": name, "inputSchema": {} }] }).to_string(),
        )
    };
    offer("old");
    let line = "-- mock-server shop catalog=../tools.json";
    let mut client = warm(&sandbox, line);
    offer("new");
    assert_eq!(
        (client.tools(), &client.greeting["capabilities"]["tools"]["listChanged"]),
        (vec!["old".to_owned()], &json!(true))
    );
    client.call("old", json!({}));
    client.receive(|message| message["method"] == "notifications/tools/list_changed");
    assert_eq!(client.tools(), ["new"]);
    assert_eq!(wrap(&sandbox, line).tools(), ["new"]);
    assert_eq!(sandbox.events("start").len(), 1);
}

#[test]
fn a_server_that_cannot_start_is_backed_off_with_the_reason() {
    let sandbox = Sandbox::new();
    let mut client = wrap(&sandbox, "-- mock-server shop exit");
    assert_has(&client.greeting.to_string(), "exited with status 3");
    assert_has(&client.call("read_item", json!({})).to_string(), "will not be tried again");
    assert_eq!(sandbox.events("start").len(), 1);
}

#[test]
fn lite_puts_all_but_the_visible_tools_behind_two() {
    let sandbox = Sandbox::new();
    let mut client = warm(&sandbox, "--lite --always-visible read_item -- mock-server shop rich");
    assert_eq!(client.tools(), ["search", "execute", "read_item", "pinned"]);
    let found =
        client.ask("search", json!({ "query": "read or write an item, and stay in sight" }));
    assert_has(&found, "write_item: Write one item.\n  (id: string)");
    assert_lacks(&found, "read_item");
    assert_lacks(&found, "pinned");
    assert_has(&client.ask("search", json!({ "query": "write_item" })), "Which item");
    assert!(sandbox.events("start").is_empty());
    assert_has(&client.ask("execute", json!({ "tool": "writ_item" })), "Near matches: write_item");

    assert_eq!(client.ask("pinned", json!({})), "called shop/pinned");
    assert_eq!(
        client.ask("execute", json!({ "tool": "echo_back", "arguments": "{a: 1}" })),
        r#"{"a":1}"#
    );
    assert_eq!(
        client.request("prompts/get", json!({ "name": "greet" }))["messages"][0]["role"],
        "user"
    );
}

#[test]
fn lite_wraps_a_remote_server_over_either_transport() {
    for transport in ["http", "sse"] {
        let mut sandbox = Sandbox::new();
        sandbox.set("CREDENTIAL", "Bearer t0k3n");
        let server = sandbox.listen(&format!("shop rich {transport} token=t0k3n"));
        let mut client = wrap(
            &sandbox,
            &format!("--lite --url {} --header Authorization:{{env:CREDENTIAL}}", server.url),
        );
        assert_eq!(client.tools(), ["search", "execute", "pinned"]);
        client.begin(
            "tools/call",
            json!({ "name": "execute", "arguments": { "tool": "wait_forever" } }),
        );

        let counting = json!({ "name": "execute", "arguments": { "tool": "count_steps" }, "_meta": { "progressToken": 7 } });
        assert_eq!(text_of(&client.request("tools/call", counting)), "counted");
        assert_eq!(
            client.unread.iter().filter(|message| message["params"]["progressToken"] == 7).count(),
            3,
            "{transport}"
        );
        let picture = client.call("execute", json!({ "tool": "take_picture" }));
        assert_eq!(
            (&picture["content"][1]["depth"], &picture["futureField"]),
            (&json!(3), &json!(true)),
            "{transport}"
        );
        let oversized = client
            .call("execute", json!({ "tool": "make_text", "arguments": { "times": 2_200_000 } }));
        assert_has(&oversized.to_string(), "16 MiB");
        assert_eq!(client.ask("pinned", json!({})), "called shop/pinned");
    }
}

#[test]
fn a_remote_server_that_dies_fails_its_call_and_is_greeted_anew() {
    for transport in ["http", "sse"] {
        let sandbox = Sandbox::new();
        let server = sandbox.listen(&format!("shop rich {transport}"));
        let mut client = wrap(&sandbox, &format!("--url {}", server.url));
        assert_eq!(client.request("tools/list", json!({}))["tools"][0]["futureField"], 1);
        assert!(client.call("crash", json!({})).get("error").is_some());

        let _restarted = sandbox.listen(&format!("shop {transport} port={}", server.port));
        // Over HTTP, it takes one refused call to learn that the session is gone.
        let second_try =
            |client: &mut Client| client.call("read_item", json!({})).get("content").cloned();
        assert!(
            second_try(&mut client).or_else(|| second_try(&mut client)).is_some(),
            "{transport}"
        );
        assert_eq!(sandbox.logged("call", "tool"), ["crash", "read_item"]);
    }
}

#[test]
fn a_list_that_failed_is_not_cached_as_empty() {
    let sandbox = Sandbox::new();
    sandbox.write("project/no-prompts", "");
    let mut client = warm(&sandbox, "-- mock-server shop rich");
    std::fs::remove_file(sandbox.path("project/no-prompts")).unwrap();
    assert_eq!(client.request("prompts/list", json!({}))["prompts"][0]["name"], "greet");
}

#[test]
fn a_server_has_time_to_save_before_it_is_stopped() {
    let sandbox = Sandbox::new();
    let mut client = wrap(&sandbox, "-- mock-server shop saves");
    client.tools();
    client.close();
    assert_eq!(sandbox.events("saved").len(), 1);
}

#[test]
fn a_command_that_runs_a_projects_own_code_has_a_catalog_for_each_project() {
    let mut sandbox = Sandbox::new();
    for name in ["one", "two"] {
        sandbox.write(
            &format!("{name}/tools.json"),
            json!({ "tools": [{ "name": name, "inputSchema": {} }] }).to_string(),
        );
        sandbox.cwd = sandbox.path(name);
        let [shell, flag] = if cfg!(windows) { ["cmd", "/c"] } else { ["sh", "-c"] };
        let command =
            sandbox.command(&["wrap", "--", shell, flag, "mock-server s catalog=tools.json"]);
        assert_eq!(Client::start(command).tools(), [name]);
    }
}

/// OpenCode gives a server sockets for its stdin and stdout, where a shell gives pipes.
#[cfg(unix)]
#[test]
fn a_client_on_a_socket_is_served_until_it_leaves() {
    use std::io::{BufRead, BufReader, Write};
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;

    let sandbox = Sandbox::new();
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let mut process = sandbox
        .command(&["wrap", "--", "mock-server", "notes"])
        .stdin(OwnedFd::from(theirs.try_clone().unwrap()))
        .stdout(OwnedFd::from(theirs))
        .spawn()
        .unwrap();
    // More than a socket holds, in both directions.
    let id = "x".repeat(1 << 20);
    writeln!(ours, "{}", json!({ "jsonrpc": "2.0", "id": id, "method": "ping" })).unwrap();
    let mut line = String::new();
    BufReader::new(ours).read_line(&mut line).unwrap();
    let answer: Value = serde_json::from_str(&line).unwrap();
    assert!(answer == json!({ "jsonrpc": "2.0", "id": id, "result": {} }));
    assert!(process.wait().unwrap().success());
}
