//! Pins, groups, the subagents' model, advice, and what `status` has to say.

use serde_json::json;

use crate::support::Sandbox;
use crate::{CONFIG, assert_has, assert_lacks};

fn pins(sandbox: &Sandbox) -> Vec<String> {
    let config = sandbox.json(CONFIG);
    let keys = config["tools"].as_object().into_iter().flat_map(|tools| tools.keys());
    keys.filter_map(|key| key.strip_prefix("mcp-triage:pin:").map(str::to_owned)).collect()
}

#[test]
fn a_pin_writes_no_allow_and_counts_against_the_saving() {
    let sandbox = Sandbox::with(&["wiki", "shop"], json!({}));
    let original = sandbox.tree();
    sandbox.ok("enable");
    let enabled = sandbox.read(CONFIG);
    sandbox.ok("pin wiki_read_item");
    assert_eq!(pins(&sandbox), ["wiki_read_item"]);
    assert_lacks(&sandbox.read(CONFIG), "allow");
    assert!(sandbox.report("status")["savings"]["remaining"]["tokens"].as_u64() > Some(0));
    sandbox.ok("unpin wiki_read_item");
    assert_eq!(sandbox.read(CONFIG), enabled);
    sandbox.ok("pin shop_read_item");
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.tree(), original);
}

#[test]
fn instructions_pin_the_tools_that_they_name_until_unpin() {
    let rest = json!({
        "instructions": ["rules/*.md"],
        "agent": { "build": { "prompt": "Start with shop_read_item." } },
    });
    let sandbox = Sandbox::with(&["wiki", "shop", "notes"], rest);
    sandbox.write("project/AGENTS.md", "Always call `wiki_read_item`, never delete_item.\n");
    sandbox.write("project/rules/notes.md", "Use notes_read_item.\n");
    assert_has(&sandbox.ok("enable"), "AGENTS.md asks for it: wiki_read_item");
    assert_eq!(pins(&sandbox), ["notes_read_item", "shop_read_item", "wiki_read_item"]);
    sandbox.ok("unpin wiki_read_item");
    sandbox.ok("enable");
    assert_eq!(pins(&sandbox), ["notes_read_item", "shop_read_item"]);
}

#[test]
fn a_group_has_one_subagent_on_the_chosen_model_and_ungroup_undoes_it() {
    let sandbox = Sandbox::with(&["maps", "trains", "shop"], json!({}));
    sandbox.ok("enable --model cheap/small");
    let before = sandbox.json(CONFIG);
    sandbox.ok("group travel maps trains");
    let agents = &sandbox.json(CONFIG)["agent"];
    assert_eq!(agents["travel"]["model"], "cheap/small");
    assert_eq!(agents["travel"]["tools"]["shop_*"], false);
    assert!(agents["travel"]["tools"]["trains_*"].is_null() && agents["maps"].is_null());
    sandbox.ok("status --check");
    sandbox.ok("ungroup travel");
    assert_eq!(sandbox.json(CONFIG), before);
    sandbox.ok("enable --model default");
    assert_lacks(&sandbox.read(CONFIG), "cheap/small");
}

#[test]
fn an_agent_that_is_denied_one_server_of_a_group_keeps_the_other() {
    let rest = json!({ "agent": { "plan": { "permission": { "maps_*": "deny" } } } });
    let sandbox = Sandbox::with(&["maps", "trains"], rest);
    assert_has(&sandbox.ok("group travel maps trains"), "plan may not call @travel");
    assert_lacks(&sandbox.json(CONFIG)["agent"]["plan"].to_string(), "trains_");
}

#[test]
fn a_wrong_name_is_refused_and_nothing_is_written() {
    let sandbox = Sandbox::with(&["maps", "trains", "shop"], json!({}));
    sandbox.ok("group travel maps trains");
    let before = sandbox.tree();
    for (command, cause) in [
        ("pin shop_raed_item", "`shop_read_item`"),
        ("group errands shpo", "`shop`"),
        ("group plan shop", "already an agent"),
        ("group errands shop maps", "already in the group `travel`"),
        ("ungroup travle", "`travel`"),
    ] {
        assert_has(&sandbox.refused(command), cause);
        assert_eq!(sandbox.tree(), before);
    }
}

#[test]
fn advice_puts_a_tiny_server_in_sight_and_leaves_a_heavy_one() {
    let sandbox = Sandbox::new();
    sandbox.configure(CONFIG, &["tiny", &sandbox.with_tools("heavy", 80)], json!({}));
    sandbox.ok("enable");
    let advice = &sandbox.report("advise --apply")["advice"];
    assert_eq!(advice[0]["command"], json!(["mode", "tiny", "direct"]));
    assert_eq!(sandbox.report("status")["mcpVisibility"]["exposed"], json!(["tiny"]));
    assert_eq!(sandbox.report("advise")["advice"], json!([]));
}

#[test]
fn without_delegation_enable_writes_nothing_and_names_proxy_mode() {
    let sandbox = Sandbox::with(&["wiki"], json!({ "permission": { "task": "deny" } }));
    let original = sandbox.tree();
    assert_has(&sandbox.ok("enable"), "enable --mode proxy");
    assert_eq!(sandbox.tree(), original);
}

#[test]
fn status_names_a_failed_server_and_what_opencode_ignores() {
    let rest = json!({ "mcpServers": { "pasted": { "command": "x" } } });
    let sandbox = Sandbox::with(&["wiki", "ledger exit"], rest);
    sandbox.edit(CONFIG, |config| {
        config["mcp"]["manuals"] = json!({ "type": "local", "command": "x", "enabled": true });
    });
    sandbox.ok("enable");
    let status = sandbox.ok("status");
    for expected in ["ledger failed", "pasted under `mcpServers`", "`manuals`"] {
        assert_has(&status, expected);
    }
}
