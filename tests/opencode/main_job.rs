//! From `enable` to `uninstall`, as a user meets it.

use mcp_triage::opencode::Major;
use serde_json::json;

use crate::support::opencode::{Message, Step};
use crate::support::{OpenCode, Sandbox, assert_has, assert_same_files};
use crate::{CONFIG, after};

#[test]
#[ignore = "needs OpenCode"]
fn the_subagent_that_the_router_names_makes_the_call() {
    let sandbox = after("enable", &["github", "notes"], json!({}));
    let turn = OpenCode::new(&sandbox).start().turn([
        Step::call_with("triage", "mcp", json!({ "query": "manage GitHub issues" })),
        Step::delegate("github", [Step::call("github", "read_item")]),
    ]);
    assert_has(&turn.results(), "@github");
    assert_eq!(turn.ran, ["github_read_item"]);
}

#[test]
#[ignore = "needs OpenCode"]
fn a_hinted_task_takes_two_requests() {
    let sandbox = after("enable", &["github", "notes"], json!({}));
    let task = Message { text: "Delete item 1 in notes", ..Message::default() };
    let turn = OpenCode::new(&sandbox).start().send(task, [Step::proxied("notes_delete_item")]);
    assert_has(&turn.first_request().said_by("user"), "notes_delete_item");
    assert_has(&turn.results(), "called notes/delete_item");
    assert_eq!(turn.requests.len(), 2);
}

#[test]
#[ignore = "needs OpenCode"]
fn uninstall_after_a_session_gives_back_every_byte_of_the_project() {
    // Version 1 would add the schema by itself.
    let sandbox =
        Sandbox::with(&["notes"], json!({ "$schema": "https://opencode.ai/config.json" }));
    let project = || sandbox.tree().split_off("project");
    let original = project();
    let opencode = OpenCode::new(&sandbox);
    sandbox.ok("enable");
    assert_eq!(opencode.start().turn([Step::proxied("notes_read_item")]).ran, ["notes_read_item"]);
    sandbox.ok("status --check");
    sandbox.ok("uninstall --yes");
    assert_same_files(&project(), &original, "uninstalled");
}

#[test]
#[ignore = "needs OpenCode"]
fn the_slash_command_gives_its_arguments_to_no_shell() {
    let sandbox = after("enable", &["notes"], json!({}));
    let command =
        Message { command: Some("mcp-triage"), text: "status;>marker", ..Message::default() };
    let turn = OpenCode::new(&sandbox).start().send(command, []);
    assert_has(&turn.first_request().said_by("user"), "status;>marker");
    assert!(!sandbox.path("project/marker").exists());
}

#[test]
#[ignore = "needs OpenCode"]
fn a_new_mode_holds_in_the_next_session_of_a_running_service() {
    let sandbox = after("enable", &["notes"], json!({}));
    let opencode = OpenCode::new(&sandbox);
    if opencode.major == Major::V1 {
        return; // It has no service, and reads its config only at a start.
    }
    let opencode = opencode.start();
    let is_in_sight = || opencode.turn([]).first_request().offers("notes_read_item");
    assert!(!is_in_sight());
    sandbox.ok("mode notes direct");
    crate::support::wait_until("OpenCode has read the new config", is_in_sight);
}

#[test]
#[ignore = "needs OpenCode"]
fn measure_agrees_with_the_request() {
    let size = |sandbox: &Sandbox| {
        OpenCode::new(sandbox).start().turn([]).first_request().text().len() as f64
    };
    let bare = size(&Sandbox::with(&[], json!({})));
    let sandbox = Sandbox::new();
    sandbox.configure(CONFIG, &[&sandbox.with_tools("github", 60), "notes"], json!({}));
    let sent = size(&sandbox) - bare;
    let measured = sandbox.report("measure")["total"]["chars"].as_f64().unwrap();
    assert!((measured / sent - 1.0).abs() < 0.1, "{measured} measured, {sent} sent");
}
