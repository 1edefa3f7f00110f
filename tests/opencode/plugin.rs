//! The plugin in the real OpenCode.

use serde_json::{Value, json};

use crate::support::{OpenCode, Sandbox, offered};
use crate::{CONFIG, delegate, last_message};

/// Defines the primary agent `lead`, which may not delete notes.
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

fn call(tool: &str) -> (&str, Value) {
    (tool, json!({ "id": "1" }))
}

fn carries_notes(request: &Value) -> bool {
    offered(request).iter().any(|name| name.starts_with("notes_"))
}

#[test]
#[ignore = "needs OpenCode"]
fn a_plugins_agent_gives_up_its_tools_and_its_deny_holds_in_the_subagent_without_our_binary() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.write("project/.opencode/plugins/zz-lead.js", LEAD_PLUGIN);
    let opencode = OpenCode::new(&sandbox);
    sandbox.ok("enable");
    std::fs::remove_file(sandbox.path("bin/mcp-triage")).unwrap();
    sandbox.edit(CONFIG, |config| config["mcp"]["late"] = crate::support::local("late"));
    let calls = [
        delegate("notes"),
        call("notes_delete_item"),
        call("late_read_item"),
        call("notes_read_item"),
    ];
    let requests = opencode.chat(&["--agent", "lead", "Hello"], &calls);
    assert!(!carries_notes(&requests[0]));
    assert_eq!(sandbox.logged("call", "tool"), ["read_item"]);
    assert_eq!(sandbox.logged("call", "server"), ["notes"]);
}

#[test]
#[ignore = "needs OpenCode"]
fn an_agent_of_both_kinds_has_its_tools_only_as_a_subagent() {
    let sandbox = Sandbox::with(&["notes"], json!({ "agent": { "scout": { "mode": "all" } } }));
    let opencode = OpenCode::new(&sandbox);
    sandbox.ok("enable");
    assert!(!carries_notes(&opencode.chat(&["--agent", "scout", "Hello"], &[])[0]));
    opencode.chat(&["Hello"], &[delegate("scout"), call("notes_read_item")]);
    assert_eq!(sandbox.logged("call", "tool"), ["read_item"]);
    assert_eq!(sandbox.report("status")["calls"]["tools"]["notes_read_item"]["calls"], 1);
}

#[test]
#[ignore = "needs OpenCode"]
fn agents_that_differ_share_a_proxied_server_and_a_task_comes_with_its_hint() {
    let plan = json!({ "permission": { "notes_delete_item": "deny" } });
    let sandbox = Sandbox::with(&["notes", "maps"], json!({ "agent": { "plan": plan } }));
    let opencode = OpenCode::new(&sandbox);
    sandbox.ok("enable --mode proxy");
    if opencode.is_old() {
        return assert_eq!(sandbox.report("status")["routingMap"][0]["name"], "notes");
    }
    let delete =
        [("triage_mcp_proxy", json!({ "tool": "notes_delete_item", "args": { "id": "1" } }))];
    for (agent, calls) in [("plan", 0), ("build", 1)] {
        sandbox.forget_events();
        let requests = opencode.chat(&["--agent", agent, "Delete item 1 in notes"], &delete);
        assert_eq!(last_message(&requests[0]).contains("notes_delete_item"), calls == 1, "{agent}");
        assert_eq!((sandbox.events("call").len(), sandbox.events("start").len()), (calls, calls));
        assert!(!carries_notes(&requests[0]) && requests[0]["tools"] == requests[1]["tools"]);
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn a_pin_shows_just_that_tool_and_a_group_carries_its_servers() {
    let sandbox = Sandbox::with(&["notes", "maps", "shop"], json!({}));
    let opencode = OpenCode::new(&sandbox);
    sandbox.ok("group travel notes maps");
    sandbox.ok("pin notes_read_item");
    let calls = [
        call("notes_read_item"),
        delegate("travel"),
        call("shop_read_item"),
        call("maps_read_item"),
    ];
    let requests = opencode.chat(&["Hello"], &calls);
    let mut shown = offered(&requests[0]);
    shown.retain(|name| name.ends_with("_item"));
    assert_eq!(shown, ["notes_read_item"]);
    assert_eq!(sandbox.logged("call", "server"), ["notes", "maps"]);
}
