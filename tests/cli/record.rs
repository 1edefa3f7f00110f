//! The record of what the plugin saw, and what `status` and the model are told of it.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Client, Sandbox, files, wait_until};
use crate::{assert_has, assert_lacks};

const FOLDER: &str = "state/mcp-triage/calls";

/// The binary as the plugin runs it.
pub struct Recorder(Client);

impl Recorder {
    pub fn start(sandbox: &Sandbox) -> Self {
        Self(Client::as_opencode("1.19.5", sandbox.command(&["plugin"])))
    }

    #[track_caller]
    pub fn record(&mut self, event: Value) {
        assert_eq!(self.0.request("triage/record", event), json!({ "done": {} }));
    }

    pub fn request(&mut self, chars_saved: i64) {
        self.record(json!({ "request": { "charsSaved": chars_saved } }));
    }

    /// A call in the main conversation. `tool` is `server_tool`.
    pub fn call(&mut self, session: &str, tool: &str, chars: usize) {
        self.record(call(session, tool, chars));
    }
}

pub fn call(session: &str, tool: &str, chars: usize) -> Value {
    let server = tool.split('_').next();
    json!({ "call": { "session": session, "server": server, "tool": tool, "chars": chars, "isMain": true } })
}

/// The name that every release has given the project's file.
pub fn record_file(sandbox: &Sandbox) -> String {
    let digest = Sha256::digest(sandbox.cwd.to_str().unwrap().as_bytes());
    let hex: Vec<String> = digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect();
    format!("{FOLDER}/{}.json", hex.concat())
}

fn enabled(servers: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(servers, json!({}));
    sandbox.ok("enable");
    sandbox
}

fn observed(sandbox: &Sandbox) -> Value {
    sandbox.report("status")["observed"].take()
}

fn carrying(server: &str) -> Value {
    let main = json!({ "agent": "build", "exposed": [server], "notHidden": [server] });
    json!({ "request": { "charsSaved": 0, "main": main } })
}

#[test]
fn before_any_session_status_has_only_a_forecast() {
    let sandbox = enabled(&["notes"]);
    assert_eq!(sandbox.report("status").get("observed"), Some(&Value::Null));
    assert_has(&sandbox.ok("status"), "out of the main prompt.\nForecast: ");
}

#[test]
fn requests_add_up_with_those_that_cost_more() {
    let sandbox = enabled(&["notes"]);
    let mut recorder = Recorder::start(&sandbox);
    recorder.request(9000);
    recorder.request(-1000);
    let seen = observed(&sandbox);
    assert_eq!([&seen["requests"], &seen["charsSaved"]], [2, 8000]);
    assert_has(&sandbox.ok("status"), "Seen: triage saved");
}

#[test]
fn calls_are_counted_by_name() {
    let sandbox = enabled(&["notes"]);
    let mut recorder = Recorder::start(&sandbox);
    for session in ["a", "a", "b"] {
        recorder.call(session, "notes_read_item", 10);
    }
    for session in ["a", "c"] {
        recorder.record(json!({ "session": session }));
    }
    let tools = json!({ "notes_read_item": { "calls": 3, "sessions": 2 } });
    assert_eq!(sandbox.report("status")["calls"], json!({ "sessions": 3, "tools": tools }));
}

#[test]
fn results_go_by_the_servers_name_in_the_config() {
    let sandbox = enabled(&["my.db"]);
    let mut recorder = Recorder::start(&sandbox);
    for (tool, chars, is_main) in [("my_db_dump", 4000, false), ("my_db_count", 400, true)] {
        let call = json!({ "session": "a", "server": "my_db", "tool": tool, "chars": chars, "isMain": is_main });
        recorder.record(json!({ "call": call }));
    }
    let expected = json!({ "calls": 2, "tokens": 1100, "mainTokens": 100, "dearestTool": "dump", "dearestTokens": 1000 });
    assert_eq!(observed(&sandbox)["results"], json!({ "my.db": expected }));
}

#[test]
fn the_counts_of_the_last_release_carry_over_once() {
    let sandbox = enabled(&["gh", "gh_ci"]);
    let released = r#"{"sessions":4,"tools":{"gh_ci_run":{"calls":7,"sessions":3},"gh_read_item":{"calls":2,"sessions":1}}}"#;
    sandbox.write(&record_file(&sandbox), released);
    let mut recorder = Recorder::start(&sandbox);
    recorder.call("new", "gh_read_item", 40);
    recorder.call("new", "gh_read_item", 40);

    let status = sandbox.report("status");
    let tools = json!({ "gh_ci_run": { "calls": 7, "sessions": 3 }, "gh_read_item": { "calls": 4, "sessions": 2 } });
    assert_eq!(status["calls"], json!({ "sessions": 5, "tools": tools }));
    let results = &status["observed"]["results"];
    assert_eq!([&results["gh_ci"]["calls"], &results["gh"]["calls"]], [7, 4]);
}

#[test]
fn a_new_day_keeps_the_last_one() {
    let sandbox = enabled(&["notes"]);
    let earlier = json!({ "latest": ["2020-02-29", { "requests": 5, "charsSaved": 500 }] });
    sandbox.write(&record_file(&sandbox), earlier.to_string());
    Recorder::start(&sandbox).request(70);
    let stats = sandbox.report("stats");
    assert_eq!([&stats["today"]["charsSaved"], &stats["total"]["charsSaved"]], [70, 570]);
}

#[test]
fn two_opencodes_in_one_project_lose_no_count() {
    let sandbox = enabled(&["notes"]);
    std::thread::scope(|scope| {
        for session in ["a", "b"] {
            let mut recorder = Recorder::start(&sandbox);
            scope.spawn(move || (0..50).for_each(|_| recorder.call(session, "notes_read_item", 4)));
        }
    });
    assert_eq!(observed(&sandbox)["results"]["notes"]["calls"], 100);
}

#[test]
fn a_damaged_record_starts_anew() {
    let sandbox = enabled(&["notes"]);
    let file = record_file(&sandbox);
    for damage in [&b"{\"sessions\": 3, \"too"[..], b"\xff\0", b"[]", b"{\"latest\": 7}"] {
        sandbox.write(&file, damage);
        sandbox.write(&file.replace(".json", ".days.json"), damage);
        sandbox.ok_all(&["stats", "advise"]);
        Recorder::start(&sandbox).request(70);
        assert_eq!(observed(&sandbox)["requests"], 1, "{}", damage.escape_ascii());
    }
}

#[test]
fn the_largest_numbers_in_a_record_fail_nothing() {
    let sandbox = enabled(&["notes"]);
    let most = u64::MAX;
    let day = json!({ "requests": most, "charsSaved": i64::MIN, "results": { "notes": { "read_item": [most, most, 0] } } });
    let tools = json!({ "notes_read_item": { "calls": most, "sessions": most } });
    let record = json!({ "sessions": most, "tools": tools, "latest": ["2020-02-29", day] });
    sandbox.write(&record_file(&sandbox), record.to_string());
    Recorder::start(&sandbox).call("a", "notes_read_item", 4);
    sandbox.ok_all(&["stats", "advise"]);
    assert_eq!(observed(&sandbox)["results"]["notes"]["calls"], most);
}

#[test]
fn a_record_that_cannot_be_written_fails_only_the_count() {
    let sandbox = enabled(&["notes"]);
    sandbox.write(FOLDER, "a file in the folder's place");
    let Recorder(mut helper) = Recorder::start(&sandbox);
    assert!(helper.request("triage/record", json!({ "session": "a" })).get("error").is_some());
    assert_eq!(helper.request("triage/settings", json!({}))["disables"], json!(["notes_**"]));
    sandbox.ok_all(&["status", "stats --global", "advise", "uninstall --yes"]);
}

#[test]
fn uninstall_deletes_the_record() {
    let sandbox = enabled(&["notes"]);
    sandbox.write(&record_file(&sandbox), r#"{"latest": ["2020-02-29", {"requests": 5}]}"#);
    Recorder::start(&sandbox).request(70);
    assert_eq!(files(&sandbox.path(FOLDER)).len(), 3);
    sandbox.ok("uninstall --yes");
    assert!(!sandbox.path(FOLDER).exists());
}

#[test]
fn status_tells_of_the_plugins_trouble_until_it_is_over() {
    let sandbox = enabled(&["notes"]);
    let mut recorder = Recorder::start(&sandbox);
    recorder.record(json!({ "trouble": "cannot-hide" }));
    assert_has(&sandbox.ok("status"), "could not hide");
    recorder.record(json!({ "trouble": null }));
    assert_lacks(&sandbox.ok("status"), "could not hide");
}

#[test]
fn a_start_without_the_plugin_comes_first_in_status_until_a_request_is_seen() {
    let sandbox = enabled(&["notes"]);
    let mut server = Client::as_opencode("1.19.5", sandbox.command(&["serve"]));
    server.tools();
    let is_told = || sandbox.ok("status").starts_with("At the last start the plugin did not load");
    wait_until("status tells of it", is_told);
    server.close();
    Recorder::start(&sandbox).request(70);
    assert!(!is_told());
}

#[test]
fn a_server_that_a_request_carried_comes_first_in_status() {
    let sandbox = enabled(&["my.db"]);
    Recorder::start(&sandbox).record(carrying("my_db"));
    let status = sandbox.ok("status");
    assert!(status.starts_with("The last request of build carried my.db, since"), "{status}");
    assert_eq!(observed(&sandbox)["exposed"], json!(["my.db"]));
}

#[test]
fn a_carried_server_is_no_trouble_once_it_is_direct() {
    let sandbox = enabled(&["notes", "maps"]);
    Recorder::start(&sandbox).record(carrying("notes"));
    sandbox.ok("mode notes direct");
    assert_lacks(&sandbox.ok("status"), "carried");
}

#[test]
fn the_router_tells_the_model_of_trouble() {
    let sandbox = enabled(&["notes"]);
    Recorder::start(&sandbox).record(carrying("notes"));
    let mut server = Client::start(sandbox.command(&["serve"]));
    let answer = server.ask("triage_mcp", json!({ "query": "read my notes" }));
    assert_has(&answer, "Tell the user: The last request of build carried notes");
}
