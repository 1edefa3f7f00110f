//! The plugin's file, and what the binary answers it.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, local};
use crate::{CONFIG, assert_has, assert_lacks};

const PLUGIN: &str = "project/.opencode/plugins/mcp-triage.js";

fn helper(sandbox: &Sandbox, version: &str) -> Client {
    Client::as_opencode(version, sandbox.command(&["plugin"]))
}

fn rules(own: &[(&str, &str)]) -> Value {
    let rule = |(key, action): &(&str, &str)| json!({ "permission": key, "pattern": "*", "action": action });
    [("*", "allow")].iter().chain(own).map(rule).collect()
}

#[test]
fn no_plugin_is_remembered_and_status_says_what_is_not_guarded() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    for (command, is_there) in [
        ("enable", true),
        ("enable --no-plugin", false),
        ("enable", false),
        ("enable --plugin", true),
        ("disable", false),
    ] {
        sandbox.ok(command);
        assert_eq!(sandbox.path(PLUGIN).exists(), is_there, "{command}");
        let is_unguarded = sandbox.ok("status").contains("not guarded");
        assert_eq!(is_unguarded, !is_there && command != "disable", "{command}");
    }
}

#[test]
fn a_users_own_file_of_that_name_stays_and_proxy_mode_does_without() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.write(PLUGIN, "export default {}\n");
    assert_has(&sandbox.ok("enable --mode proxy"), "Kept .opencode/plugins/mcp-triage.js");
    assert_eq!(sandbox.json(CONFIG)["mcp"]["notes"]["enabled"], false);
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.read(PLUGIN), "export default {}\n");
}

#[test]
fn proxy_mode_edits_no_entry_and_names_the_plugins_that_it_bypasses() {
    let sandbox = Sandbox::with(&["notes"], json!({ "plugin": ["audit-log"] }));
    assert_has(&sandbox.ok("enable --mode proxy"), "cannot block it: audit-log");
    assert_eq!(sandbox.json(CONFIG)["mcp"]["notes"], local("notes"));
    let offer = |version| helper(&sandbox, version).request("triage/offer", json!({}));
    assert_eq!(offer("1.19.5")["servers"][0]["name"], "notes");
    assert_eq!(offer("1.14.34")["servers"], json!([]));
    let mut router = Client::as_opencode("1.19.5", sandbox.command(&["serve"]));
    assert_has(&router.ask("mcp_stats", json!({})), "the plugin is not proxying");
}

#[test]
fn each_agent_is_shown_and_given_only_what_it_may_call() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --mode proxy");
    let mut helper = helper(&sandbox, "1.19.5");
    let strict = rules(&[("notes_delete_item", "deny"), ("notes_write_item", "ask")]);
    let message = "Delete item 7 in notes";
    let mut hint = |rules: &Value| {
        helper.request("triage/hint", json!({ "rules": rules, "message": message })).to_string()
    };
    assert_has(&hint(&rules(&[])), "notes_delete_item");
    assert_lacks(&hint(&strict), "notes_delete_item");
    let mut step = |tool| {
        helper.request("triage/step", json!({ "rules": strict, "arguments": { "tool": tool } }))
    };
    assert_eq!(step("notes_delete_item")["isError"], true);
    assert_eq!(step("write_item")["call"]["name"], "notes_write_item");
    assert!(sandbox.events("call").is_empty());
}

#[test]
fn talk_about_code_gets_no_hint() {
    let sandbox = Sandbox::with(&["github"], json!({}));
    sandbox.ok("enable --mode proxy");
    let mut helper = helper(&sandbox, "1.19.5");
    for message in ["our GitHub client reads each item twice", "delete the item in src/github.ts"] {
        let hint =
            helper.request("triage/hint", json!({ "rules": rules(&[]), "message": message }));
        assert_eq!(hint["text"], Value::Null, "{message}");
    }
}

#[test]
fn calls_are_counted_by_name_until_uninstall() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable");
    let mut helper = helper(&sandbox, "2.2.5");
    for (session, tool) in [
        ("a", "notes_read_item"),
        ("a", "notes_read_item"),
        ("b", "notes_read_item"),
        ("b", "apply_patch"),
    ] {
        helper.request("triage/count", json!({ "session": session, "tool": tool }));
    }
    let expected =
        json!({ "sessions": 2, "tools": { "notes_read_item": { "calls": 3, "sessions": 2 } } });
    assert_eq!(sandbox.report("status")["calls"], expected);
    assert_has(&sandbox.ok("status --verbose"), "Calls in 2 sessions: notes_read_item 3.");
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.report("status")["calls"]["sessions"], 0);
}

#[test]
fn a_plugin_that_a_formatter_laid_out_anew_is_still_ours_and_an_empty_one_proxies_nothing() {
    let file = "project/.opencode/plugins/mcp-triage.js";
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let original = sandbox.tree();
    sandbox.ok("enable --mode proxy");
    let formatted = sandbox.read(file).replace("  ", "\t").replace(";\n", "\n");
    sandbox.write(file, "");
    assert_eq!(sandbox.report("status")["mcpVisibility"]["exposed"], json!(["notes"]));
    sandbox.write(file, formatted);
    sandbox.ok("status --check");
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.tree(), original);
}

#[test]
fn a_users_rule_in_our_spelling_is_marked_as_theirs() {
    let audit = json!({ "mode": "primary", "permission": { "notes_**": "deny" } });
    let sandbox = Sandbox::with(&["notes"], json!({ "agent": { "audit": audit } }));
    sandbox.ok("enable");
    let tools = &sandbox.json(crate::CONFIG)["agent"]["notes"]["tools"];
    assert_eq!(tools["mcp-triage/theirs/audit/notes_**"], false);
}
