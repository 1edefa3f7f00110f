//! A generated subagent has its caller's rights on its server, and no others.

use mcp_triage::opencode::Major;
use serde_json::json;

use crate::support::opencode::{Message, Step};
use crate::support::{OpenCode, assert_has};
use crate::{CONFIG, after};

/// Defines the primary agent `lead`, which may not delete notes, and which no file names.
const LEAD_PLUGIN: &str = r#"export default {
  id: "lead",
  server: async () => ({ config: async (config) => {
    config.agent = { ...config.agent, lead: { mode: "primary", permission: { notes_delete_item: "deny" } } }
  } }),
  setup: async (context) => context.location && void await context.agent.transform((all) => all.update("lead", (lead) => {
    lead.mode = "primary"
    lead.permissions.push({ action: "notes_delete_item", resource: "*", effect: "deny" })
  })),
}
"#;

fn delete_then_read() -> Vec<Step> {
    vec![Step::call("notes", "delete_item"), Step::call("notes", "read_item")]
}

#[test]
#[ignore = "needs OpenCode"]
fn a_subagent_is_offered_nothing_that_changes_files() {
    let sandbox = after("enable", &["notes", "maps"], json!({}));
    let turn = OpenCode::new(&sandbox).start().turn([Step::delegate("notes", [])]);
    let mut offered = turn.subagent_request().unwrap().offered();
    // Version 2 sends `skill` to every agent, and refuses it when it is called.
    offered.retain(|name| name != "skill");
    assert_eq!(
        offered,
        ["grep", "notes_delete_item", "notes_read_item", "notes_write_item", "read"]
    );
}

#[test]
#[ignore = "needs OpenCode"]
fn a_subagent_cannot_change_a_file_by_a_tool_that_it_is_not_offered() {
    let sandbox = after("enable", &["notes"], json!({}));
    let marker = sandbox.path("project/marker");
    let attempt = |name: &str| {
        let arguments = json!({
            "command": "touch marker", "description": "Mark",
            "filePath": marker, "path": marker, "content": "x",
        });
        Step::BuiltIn { name: name.to_owned(), arguments }
    };
    let attempts = ["bash", "shell", "write"].map(attempt);
    let opencode = OpenCode::new(&sandbox).start();
    let turn = opencode.turn([Step::delegate("notes", attempts.clone())]);
    assert!(turn.subagent_request().is_some() && !marker.exists());
    opencode.turn(attempts);
    assert!(marker.exists(), "the attempts do not work for `build` either");
}

#[test]
#[ignore = "needs OpenCode"]
fn a_groups_subagent_runs_just_its_servers() {
    let sandbox = after("group travel maps trains", &["maps", "trains", "shop"], json!({}));
    let calls = ["maps", "shop", "trains"].map(|server| Step::call(server, "read_item"));
    let steps = [&calls[..], &[Step::proxied("shop_write_item")]].concat();
    let turn = OpenCode::new(&sandbox).start().turn([Step::delegate("travel", steps)]);
    assert_eq!(turn.ran, ["maps_read_item", "trains_read_item"]);
}

#[test]
#[ignore = "needs OpenCode"]
fn the_deny_of_another_plugins_agent_holds() {
    let sandbox = after("enable", &["notes"], json!({}));
    sandbox.write("project/.opencode/plugins/zz-lead.js", LEAD_PLUGIN);
    let opencode = OpenCode::new(&sandbox).start();
    let turn = opencode.send(Message::to("lead"), [Step::delegate("notes", delete_then_read())]);
    assert_eq!(turn.ran, ["notes_read_item"]);
}

#[test]
#[ignore = "needs OpenCode"]
fn a_subagent_that_is_resumed_from_a_fork_is_bound_by_the_agent_there() {
    let sandbox = after("enable", &["notes"], json!({}));
    sandbox.write("project/.opencode/plugins/zz-lead.js", LEAD_PLUGIN);
    let opencode = OpenCode::new(&sandbox).start();
    let first = opencode.turn([Step::delegate("notes", delete_then_read())]);
    assert_eq!(first.ran, ["notes_delete_item", "notes_read_item"]);

    let resume = Step::Delegate {
        subagent: "notes".to_owned(),
        steps: delete_then_read(),
        resume: Some(opencode.child_of(&first.session)),
    };
    let fork = opencode.fork(&first.session);
    let second = opencode.send(Message { session: Some(&fork), ..Message::to("lead") }, [resume]);
    if opencode.major == Major::V2 {
        // It lets only the session that started a subagent resume it.
        assert_has(&second.results(), "is not a child of the current session");
        return;
    }
    let history = second.subagent_request().unwrap().said_by("tool");
    assert_has(&history, "called notes/delete_item");
    assert_eq!(second.ran, ["notes_read_item"]);
}

#[test]
#[ignore = "needs OpenCode"]
fn what_the_user_adds_to_a_subagent_only_narrows_it() {
    let plan = json!({ "permission": { "notes_delete_item": "deny" } });
    let sandbox = after("enable", &["notes"], json!({ "agent": { "plan": plan } }));
    sandbox.edit(CONFIG, |config| {
        config["agent"]["notes"]["permission"] =
            json!({ "notes_*": "ask", "notes_write_item": "deny" });
    });
    let steps = [vec![Step::call("notes", "write_item")], delete_then_read()].concat();
    let opencode = OpenCode::new(&sandbox).start();
    let turn = opencode.send(Message::to("plan"), [Step::delegate("notes", steps)]);
    assert_eq!(turn.asked, ["notes_read_item"]);
    assert_eq!(turn.ran, ["notes_read_item"]);
}

#[test]
#[ignore = "needs OpenCode"]
fn a_subagent_is_told_of_plan_mode() {
    let sandbox = after("enable", &["notes"], json!({}));
    let opencode = OpenCode::new(&sandbox).start();
    let is_told = |caller| {
        let turn = opencode.send(Message::to(caller), [Step::delegate("notes", [])]);
        turn.subagent_request().unwrap().text().to_lowercase().contains("plan mode")
    };
    assert_eq!(["plan", "build"].map(is_told), [true, false]);
}

#[test]
#[ignore = "needs OpenCode"]
fn an_allow_in_a_subagent_that_uninstall_keeps_grants_nothing() {
    let rest = json!({ "permission": { "notes_delete_item": "deny" } });
    let sandbox = after("enable", &["notes"], rest);
    sandbox.edit(CONFIG, |config| config["agent"]["notes"]["tools"]["notes_*"] = true.into());
    assert_has(&sandbox.ok("uninstall --yes"), "Kept the subagent notes");
    let steps = [vec![Step::delegate("notes", delete_then_read())], delete_then_read()].concat();
    assert_eq!(OpenCode::new(&sandbox).start().turn(steps).ran, ["notes_read_item"]);
}
