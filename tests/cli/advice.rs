//! What `advise` suggests.

use serde_json::{Value, json};

use crate::CONFIG;
use crate::support::{Client, Sandbox};

#[test]
fn a_tiny_server_is_better_in_sight() {
    let sandbox = Sandbox::new();
    sandbox.configure(CONFIG, &["tiny", &sandbox.with_tools("heavy", 80)], json!({}));
    sandbox.ok("enable");
    let advice = &sandbox.report("advise --apply")["advice"];
    assert_eq!(advice[0]["command"], json!(["mode", "tiny", "direct"]));
    assert_eq!(sandbox.exposed(), json!(["tiny"]));
    assert_eq!(sandbox.report("advise")["advice"], json!([]));
}

#[test]
fn advice_follows_the_call_counts() {
    let sandbox = Sandbox::new();
    let servers = ["busy", "idle", "shown"].map(|name| sandbox.with_tools(name, 80));
    sandbox.configure(CONFIG, &servers.each_ref().map(String::as_str), json!({}));
    for command in ["enable", "pin busy_get_1", "mode shown direct"] {
        sandbox.ok(command);
    }
    let mut helper = Client::as_opencode("1.19.5", sandbox.command(&["plugin"]));
    for session in 0..5 {
        helper.request(
            "triage/count",
            json!({ "session": session.to_string(), "tool": "busy_get_0" }),
        );
    }
    let before = sandbox.tree();
    let advice = sandbox.report("advise --apply --dry-run")["advice"].take();
    let commands: Value =
        advice.as_array().unwrap().iter().map(|item| item["command"].clone()).collect();
    let expected = json!([
        ["pin", "busy_get_0"],
        ["unpin", "busy_get_1"],
        ["mode", "idle", "lazy"],
        ["mode", "shown", "subagent"]
    ]);
    assert_eq!((commands, sandbox.tree()), (expected, before));
}

#[test]
fn dozens_of_servers_suit_proxy_mode() {
    let sandbox = Sandbox::with_many(25);
    sandbox.ok("mode s0000x direct");
    let advice = sandbox.report("advise")["advice"].take();
    assert_eq!(advice[0]["command"], json!(["enable", "--mode", "proxy"]));
    assert_eq!(advice[1]["command"], json!(["mode", "s0000x", "direct"]));
}
