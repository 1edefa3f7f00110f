//! What `advise` suggests.

use serde_json::{Value, json};

use crate::record::{Recorder, call};
use crate::support::Sandbox;
use crate::{CONFIG, assert_has, assert_lacks};

/// Each has so many tools that it is better hidden.
fn with_large_servers(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    let servers = Vec::from_iter(names.iter().map(|name| sandbox.with_tools(name, 80)));
    sandbox.configure(CONFIG, &Vec::from_iter(servers.iter().map(String::as_str)), json!({}));
    sandbox.ok("enable");
    sandbox
}

fn call_in_five_sessions(sandbox: &Sandbox, tool: &str, chars: usize) {
    let mut recorder = Recorder::start(sandbox);
    for session in 0..5 {
        recorder.call(&session.to_string(), tool, chars);
    }
}

fn commands(sandbox: &Sandbox) -> Value {
    let advice = sandbox.report("advise")["advice"].take();
    advice.as_array().unwrap().iter().map(|item| item["command"].clone()).collect()
}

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
    let sandbox = with_large_servers(&["busy", "idle", "shown"]);
    sandbox.ok_all(&["pin busy_get_1", "mode shown direct"]);
    call_in_five_sessions(&sandbox, "busy_get_0", 100);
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
    call_in_five_sessions(&sandbox, "s0001x_read_item", 50_000);
    let expected = json!([
        ["enable", "--mode", "proxy"],
        ["mode", "s0000x", "direct"],
        ["mode", "s0001x", "subagent"]
    ]);
    assert_eq!(commands(&sandbox), expected);
}

#[test]
fn one_command_makes_all_idle_servers_lazy_once_there_are_enough_sessions() {
    let sandbox = with_large_servers(&["maps", "mail"]);
    let mut recorder = Recorder::start(&sandbox);
    for session in ["a", "b", "c", "d"] {
        recorder.record(json!({ "session": session }));
    }
    assert_eq!(commands(&sandbox), json!([]));
    recorder.record(json!({ "session": "e" }));
    assert_eq!(commands(&sandbox), json!([["mode", "maps", "mail", "lazy"]]));
}

#[test]
fn heavy_results_get_a_subagent_and_no_pin() {
    let sandbox = with_large_servers(&["logs"]);
    sandbox.ok("mode logs proxy");
    call_in_five_sessions(&sandbox, "logs_get_0", 50_000);
    assert_eq!(commands(&sandbox), json!([["mode", "logs", "subagent"]]));
}

#[test]
fn heavy_results_beside_a_subagent_are_named_with_what_to_do() {
    let sandbox = with_large_servers(&["logs"]);
    call_in_five_sessions(&sandbox, "logs_get_0", 50_000);
    let why = sandbox.report("advise --apply")["advice"][0]["why"].to_string();
    assert_has(&why, "logs: its results put 12,500 tokens a session into the main conversation");
    assert_has(&why, "most from get_0. Write in AGENTS.md that such work goes to @logs");
}

#[test]
fn results_that_stay_in_a_subagent_need_no_advice() {
    let sandbox = with_large_servers(&["logs"]);
    let mut inside = call("a", "logs_get_0", 50_000);
    inside["call"]["isMain"] = false.into();
    Recorder::start(&sandbox).record(inside);
    assert_eq!(commands(&sandbox), json!([]));
}

#[test]
fn advice_to_hide_the_only_server_is_not_followed_by_advice_to_uninstall() {
    let sandbox = with_large_servers(&["logs"]);
    sandbox.ok("mode logs direct");
    let advice = sandbox.ok("advise");
    assert_has(&advice, "mcp-triage mode logs subagent");
    assert_lacks(&advice, "uninstall");
}
