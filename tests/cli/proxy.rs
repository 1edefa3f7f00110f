//! The actions of `mcp_proxy`, and the user's rules on it.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, wait_until};
use crate::{CONFIG, assert_has, assert_lacks};

fn proxied(servers: &[&str], rest: Value) -> (Sandbox, Client) {
    let sandbox = Sandbox::with(servers, rest);
    sandbox.ok("enable --no-plugin --mode proxy");
    sandbox.forget_events();
    let client = Client::start(sandbox.command(&["serve"]));
    (sandbox, client)
}

fn proxy(client: &mut Client, arguments: Value) -> String {
    client.ask("mcp_proxy", arguments)
}

#[test]
fn discovery_starts_nothing() {
    let (sandbox, mut client) = proxied(&["shop rich", "notes"], json!({}));
    assert_eq!(client.tools(), ["triage_mcp", "mcp_stats", "mcp_proxy"]);
    let cases = [
        (json!({}), "notes: 3 tools, cached "),
        (
            json!({ "server": "shop", "tool": "", "search": "" }),
            "shop_take_picture: Take a picture of the screen.\n",
        ),
        (json!({ "server": "shop" }), "Handle items with care."),
        (
            json!({ "search": "pictures" }),
            "shop_take_picture: Take a picture of the screen.\n  (id: string)",
        ),
        (json!({ "search": "^notes_del", "regex": true }), "notes_delete_item"),
        (json!({ "search": "(", "regex": true }), "regular expression"),
        (json!({ "describe": "shop_echo_back" }), "Which item"),
        (json!({ "tool": "shop_take_pictur" }), "Near matches: shop_take_picture"),
        (json!({ "tool": "read_item" }), "shop/read_item, notes/read_item"),
        (json!({ "tool": "shop_fail", "args": "{id: " }), "Expected parameters"),
        (json!({ "server": "nowhere" }), "These are: shop, notes"),
    ];
    for (arguments, expected) in cases {
        assert_has(&proxy(&mut client, arguments), expected);
    }
    let narrow =
        json!({ "search": "read item", "server": "notes", "limit": 1, "includeSchemas": false });
    assert_has(
        &proxy(&mut client, narrow),
        "notes_read_item: Read one item.\nA search for one name",
    );
    assert_has(
        &client.ask("triage_mcp", json!({ "query": "use notes" })),
        r#"mcp_proxy({"search":"…","server":"notes"})"#,
    );
    assert!(sandbox.events("start").is_empty());
}

#[test]
fn arguments_are_read_leniently() {
    let (_sandbox, mut client) = proxied(&["shop rich", "notes"], json!({}));
    assert_eq!(
        proxy(&mut client, json!({ "tool": "shop_echo_back", "args": "{id: 'a',}" })),
        r#"{"id":"a"}"#
    );
}

#[test]
fn a_failed_call_is_followed_by_its_parameters() {
    let (_sandbox, mut client) = proxied(&["shop rich", "notes"], json!({}));
    assert_eq!(
        proxy(&mut client, json!({ "tool": "shop_refuse" })),
        "not acceptable\nExpected parameters of shop_refuse:\n  id: string - Which item"
    );
}

#[test]
fn a_call_starts_only_its_own_server() {
    let (sandbox, mut client) = proxied(&["shop rich", "notes"], json!({}));
    assert_eq!(
        proxy(&mut client, json!({ "tool": "read_item", "server": "shop" })),
        "called shop/read_item"
    );
    assert_eq!(sandbox.logged("start", "server"), ["shop"]);
    assert_has(&proxy(&mut client, json!({})), "shop: 14 tools, connected");
}

#[test]
fn a_proxied_server_gets_the_clients_roots() {
    let (_sandbox, mut client) = proxied(&["shop rich", "notes"], json!({}));
    let call = json!({ "name": "mcp_proxy", "arguments": { "tool": "ask_roots" } });
    let call = client.begin("tools/call", call);
    let question = client.receive(|message| message["method"] == "roots/list");
    client
        .send(json!({ "id": question["id"], "result": { "roots": [{ "uri": "file:///mine" }] } }));
    assert_has(&client.finish(call).to_string(), "file:///mine");
}

#[test]
fn a_number_reaches_the_server_digit_for_digit() {
    let (_sandbox, mut client) = proxied(&["shop rich"], json!({}));
    let args = r#"{"id":9007199254740993}"#;
    assert_eq!(proxy(&mut client, json!({ "tool": "shop_echo_back", "args": args })), args);
}

#[test]
fn an_argument_beside_args_is_never_dropped() {
    let (sandbox, mut client) = proxied(&["shop rich"], json!({}));
    assert_has(
        &proxy(&mut client, json!({ "tool": "shop_echo_back", "id": "a" })),
        "(id) inside args",
    );
    assert!(sandbox.events("call").is_empty());
}

#[test]
fn a_field_of_ours_that_is_also_the_tools_parameter_is_never_dropped_or_a_name_mistaken() {
    let sandbox = Sandbox::new();
    let purge = json!({ "name": "purge", "inputSchema": { "properties": { "limit": {} } } });
    let tools = json!([purge, { "name": "status", "inputSchema": {} }, { "name": "db_status", "inputSchema": {} }]);
    sandbox.write("tools.json", json!({ "tools": tools }).to_string());
    sandbox.configure(CONFIG, &["db catalog=../tools.json"], json!({}));
    sandbox.ok("enable --mode proxy");
    let mut client = Client::start(sandbox.command(&["serve"]));
    assert_has(
        &proxy(&mut client, json!({ "tool": "db_purge", "limit": 5 })),
        "(limit) inside args",
    );
    assert_has(
        &proxy(&mut client, json!({ "tool": "db_status", "server": "db" })),
        "db/status, db/db_status",
    );
    assert!(sandbox.events("call").is_empty());
    assert_eq!(proxy(&mut client, json!({ "tool": "db_status", "limit": 5 })), "called db/status");
    assert_eq!(
        proxy(&mut client, json!({ "tool": "db_purge", "limit": 5, "args": { "limit": 1 } })),
        "called db/purge"
    );
}

#[test]
fn the_exact_name_wins_over_a_loose_one() {
    let sandbox = Sandbox::new();
    sandbox.write("tools.json", json!({ "tools": [{ "name": "a-b", "inputSchema": {} }, { "name": "a_b", "inputSchema": {} }] }).to_string());
    sandbox.configure(CONFIG, &["s catalog=../tools.json"], json!({ "tools": { "s_a_b": false } }));
    sandbox.ok("enable --no-plugin --mode proxy");
    let mut client = Client::start(sandbox.command(&["serve"]));
    assert_eq!(proxy(&mut client, json!({ "tool": "s_a-b" })), "called s/a-b");
    assert_has(&proxy(&mut client, json!({ "tool": "s_a_b" })), "deny");

    sandbox.write(
        "tools.json",
        json!({ "tools": [{ "name": "fresh", "inputSchema": {} }] }).to_string(),
    );
    assert_eq!(proxy(&mut client, json!({ "connect": "s" })), "s is connected, with 1 tool.");
    assert_has(&sandbox.ok("list s"), "fresh");
}

#[test]
fn a_server_that_was_never_listed_is_listed_on_its_first_call() {
    let sandbox = Sandbox::with(&["notes"], json!({ "tools": { "notes_delete_item": false } }));
    sandbox.ok("enable --offline --mode proxy");
    let mut client = Client::start(sandbox.command(&["serve"]));
    assert_has(
        &proxy(&mut client, json!({ "search": "read" })),
        "Not searched until you connect: notes",
    );
    assert_has(&proxy(&mut client, json!({ "tool": "notes_delete_item" })), "deny");
    assert_eq!(proxy(&mut client, json!({ "tool": "notes_read_item" })), "called notes/read_item");
}

#[test]
fn resources_are_tools_unless_turned_off_or_denied() {
    let (sandbox, mut client) = proxied(&["shop rich"], json!({}));
    let read = json!({ "tool": "shop_get_house_rules" });
    assert_eq!(proxy(&mut client, read.clone()), "Be kind.");
    sandbox.ok("mode shop proxy --resources off --offline");
    assert_has(&proxy(&mut client, read.clone()), "There is no tool");
    sandbox.ok("mode shop proxy --resources on --offline");
    sandbox
        .edit(CONFIG, |config| config["permission"] = json!({ "read": { "mcp:shop:*": "deny" } }));
    assert_has(&proxy(&mut client, read), "deny");
}

#[test]
fn the_strictest_agents_current_rules_apply_to_each_call() {
    let (sandbox, mut client) = proxied(&["notes"], json!({}));
    client.ask("triage_mcp", json!({ "query": "reload" }));
    assert_has(&proxy(&mut client, json!({ "tool": "notes_delete_item" })), "called");
    sandbox.edit(CONFIG, |config| config["permission"] = json!({ "notes_write_item": "ask" }));
    sandbox.write(
        "project/.opencode/agents/audit.md",
        "---\ntools:\n  notes_delete_item: false\n---\n",
    );

    assert_has(&proxy(&mut client, json!({ "tool": "notes_write_item" })), "ask first");
    for arguments in [
        json!({ "tool": "notes-delete-item" }),
        json!({ "tool": "delete_item" }),
        json!({ "describe": "delete_item" }),
    ] {
        assert_eq!(client.call("mcp_proxy", arguments)["isError"], true);
    }
    for arguments in [
        json!({ "search": "delete" }),
        json!({ "search": ".", "regex": true }),
        json!({ "server": "notes" }),
        json!({ "tool": "notes_delet" }),
    ] {
        assert_lacks(&proxy(&mut client, arguments), "delete_item");
    }
    // The sync takes the server out of proxy mode, but this session still has no other way to it.
    client.ask("triage_mcp", json!({ "query": "reload" }));
    assert_has(&proxy(&mut client, json!({ "tool": "notes_read_item" })), "called");

    sandbox.write(CONFIG, "{ broken");
    assert_eq!(client.call("mcp_proxy", json!({ "tool": "notes_read_item" }))["isError"], true);
    assert_eq!(sandbox.logged("call", "tool"), ["delete_item", "read_item"]);
}

#[test]
fn an_agent_that_loses_the_proxy_tool_still_counts_until_a_restart() {
    let (sandbox, mut client) = proxied(&["notes"], json!({}));
    client.ask("triage_mcp", json!({ "query": "reload" }));
    for (action, reason) in [("deny", "deny"), ("ask", "ask first")] {
        sandbox.edit(CONFIG, |config| {
            config["agent"]["plan"] = json!({ "permission": { "*": action } })
        });
        assert_has(&proxy(&mut client, json!({ "tool": "notes_read_item" })), reason);
    }
    assert!(sandbox.events("call").is_empty());
}

#[test]
fn a_setting_in_a_tools_name_is_not_taken_for_a_secret() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.edit(CONFIG, |config| {
        config["mcp"]["notes"]["environment"] = json!({ "SORT_KEY": "write_item" })
    });
    sandbox.ok("enable --no-plugin --mode proxy");
    let mut client = Client::start(sandbox.command(&["serve"]));
    assert_eq!(proxy(&mut client, json!({ "tool": "write_item" })), "called notes/write_item");
}

#[test]
fn a_server_that_leaves_the_config_is_stopped() {
    let (sandbox, mut client) = proxied(&["notes", "maps"], json!({}));
    client.ask("triage_mcp", json!({ "query": "reload" }));
    proxy(&mut client, json!({ "connect": "notes" }));
    sandbox.edit(CONFIG, |config| drop(config["mcp"].as_object_mut().unwrap().remove("notes")));
    client.ask("triage_mcp", json!({ "query": "reload" }));
    wait_until("it stops", || sandbox.survivors().is_empty());
}

#[test]
fn half_an_emoji_in_a_request_is_answered() {
    let (_sandbox, mut client) = proxied(&["notes"], json!({}));
    let request = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"triage_mcp","arguments":{"query":"notes \ud83d"}}}"#;
    writeln!(client.process.stdin.as_mut().unwrap(), "{request}").unwrap();
    assert_has(&client.finish(1).to_string(), "notes");
}

#[test]
fn a_hung_server_delays_no_other() {
    let sandbox = Sandbox::with(&["notes", "stuck hang"], json!({}));
    sandbox.ok("enable --offline --mode proxy");
    let mut client = Client::start(sandbox.command(&["serve"]));
    client.begin(
        "tools/call",
        json!({ "name": "mcp_proxy", "arguments": { "tool": "stuck_read_item" } }),
    );
    assert_has(&proxy(&mut client, json!({ "tool": "notes_read_item" })), "called");
}

#[test]
fn a_server_that_fails_to_start_is_not_tried_again_at_once() {
    let sandbox = Sandbox::with(&["notes", "broken exit"], json!({}));
    sandbox.ok("enable --offline --mode proxy");
    let mut client = Client::start(sandbox.command(&["serve"]));
    assert_has(
        &proxy(&mut client, json!({ "tool": "broken_read_item" })),
        "exited with status 3 (error: the key",
    );
    let second = proxy(&mut client, json!({ "tool": "broken_read_item" }));
    assert_has(&second, "will not be tried again for");
    assert_has(&second, "exited with status 3");
    assert_has(&proxy(&mut client, json!({})), "broken: tools unknown, failed ");
    assert_eq!(
        sandbox.logged("start", "server").iter().filter(|name| *name == "broken").count(),
        1
    );
}

#[test]
fn a_call_that_times_out_is_cancelled_and_not_sent_again() {
    let sandbox = Sandbox::with(&["shop rich"], json!({}));
    sandbox.edit(CONFIG, |config| config["mcp"]["shop"]["timeout"] = 3000.into());
    sandbox.ok("enable --no-plugin --mode proxy");
    let mut client = Client::start(sandbox.command(&["serve"]));
    assert_has(&proxy(&mut client, json!({ "tool": "wait_forever" })), "no answer within 3 s");
    wait_until("the cancellation arrives", || {
        !sandbox.events("notifications/cancelled").is_empty()
    });
    assert_eq!(sandbox.logged("call", "tool"), ["wait_forever"]);
}
