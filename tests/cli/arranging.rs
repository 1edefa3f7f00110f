//! Pins, groups, the subagents' model, advice, and what `status` has to say.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox};
use crate::{CONFIG, GLOBAL_CONFIG, LOCK, PERSONAL_CONFIG, assert_has, assert_lacks};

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
    assert_has(&sandbox.ok("enable"), "wiki_read_item, which AGENTS.md names");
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
    assert_has(&sandbox.refused("mode wiki subagent"), "try proxy");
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

#[test]
fn every_kind_of_instruction_pins_but_not_one_that_forbids() {
    let rest = json!({ "instructions": ["rules/*.{md,txt}"], "agent": { "plan": { "prompt": "{file:~/plan.md}" } } });
    let sandbox = Sandbox::with(&["a", "b", "c", "d", "e"], rest);
    sandbox.write("project/rules/one.txt", "Use a_read_item. Never call a_delete_item.");
    sandbox.write("project/.opencode/agents/bare.md", "Never answer without b_read_item.");
    sandbox.write("project/packages/web/AGENTS.md", "Use c_read_item.");
    sandbox.write("home/plan.md", "Use d_read_item.");
    sandbox.write("home/.claude/CLAUDE.md", "Use e_read_item.");
    sandbox.commit();
    sandbox.ok("enable");
    assert_eq!(pins(&sandbox), ["a_read_item", "b_read_item", "c_read_item"]);
    assert_has(&sandbox.ok("status"), "c_read_item, d_read_item, e_read_item");
}

#[test]
fn an_ignored_file_pins_only_for_its_owner() {
    let sandbox = Sandbox::with(&["wiki"], json!({ "instructions": ["local/*.md"] }));
    sandbox.write("project/.gitignore", "local/\n");
    sandbox.write("project/local/me.md", "Use wiki_read_item.");
    sandbox.commit();
    sandbox.ok("enable");
    assert!(pins(&sandbox).is_empty());
    assert_has(&sandbox.read(PERSONAL_CONFIG), "pin:wiki_read_item");
}

#[test]
fn a_global_install_says_when_a_projects_instructions_need_a_pin() {
    let sandbox = Sandbox::new();
    sandbox.configure(GLOBAL_CONFIG, &["wiki"], json!({}));
    sandbox.write("project/AGENTS.md", "Use wiki_read_item.");
    assert_has(&sandbox.ok("enable --global"), "instructions name wiki_read_item");
    assert_eq!(sandbox.report("status")["upToDate"], false);
    sandbox.ok("enable");
    assert_has(&sandbox.ok("status --check"), "by a pin: wiki_read_item");
}

#[test]
fn a_group_with_a_personal_server_is_personal() {
    let sandbox = Sandbox::with(&["wiki", "shop"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &["mine"], json!({}));
    sandbox.ok("enable");
    sandbox.commit();
    sandbox.ok("enable");
    sandbox.commit();
    sandbox.ok("group trip wiki mine");
    assert_eq!(sandbox.git("status --porcelain"), "");
    let tools = &sandbox.json(PERSONAL_CONFIG)["agent"]["trip"]["tools"];
    assert_eq!([&tools["mcp-triage:wiki"], &tools["mcp-triage:mine"]], [false; 2]);
}

#[test]
fn a_group_is_refused_where_it_would_lose_a_rule_or_a_server() {
    let sandbox = Sandbox::with(&["shop", "maps"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &["wiki", "notes"], json!({}));
    sandbox.ok("group trip wiki notes --global");
    sandbox.ok("enable");
    sandbox.edit(CONFIG, |config| {
        config["agent"]["shop"]["permission"] = json!({ "shop_delete_item": "deny" })
    });
    let before = sandbox.tree();
    assert_has(&sandbox.refused("group errands shop maps"), "you have changed @shop");
    assert_has(&sandbox.refused("group trip wiki notes maps"), "maps cannot join trip");
    assert_has(&sandbox.refused("ungroup trip"), "--global");
    assert_eq!(sandbox.tree(), before);
}

#[test]
fn pins_groups_and_the_model_outlast_a_lost_lock_file() {
    let sandbox = Sandbox::with(&["maps", "trains", "shop"], json!({}));
    for command in ["enable --model m/m", "group travel maps trains", "pin shop_read_item"] {
        sandbox.ok(command);
    }
    let before = sandbox.json(CONFIG);
    std::fs::remove_file(sandbox.path(LOCK)).unwrap();
    sandbox.ok("enable");
    assert_eq!(sandbox.json(CONFIG), before);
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
        advice.as_array().unwrap().iter().map(|own| own["command"].clone()).collect();
    let expected = json!([
        ["pin", "busy_get_0"],
        ["unpin", "busy_get_1"],
        ["mode", "idle", "lazy"],
        ["mode", "shown", "subagent"]
    ]);
    assert_eq!((commands, sandbox.tree()), (expected, before));
}

#[test]
fn dozens_of_servers_suit_the_proxy_unless_it_would_skip_a_plugin() {
    let names: Vec<String> = (0..25).map(|number| format!("s{number}x")).collect();
    let sandbox = Sandbox::with(&Vec::from_iter(names.iter().map(String::as_str)), json!({}));
    sandbox.ok("mode s0x direct");
    let advice = sandbox.report("advise")["advice"].take();
    let expected = [json!(["enable", "--mode", "proxy"]), json!(["mode", "s0x", "direct"])];
    assert_eq!([advice[0]["command"].clone(), advice[1]["command"].clone()], expected);
    sandbox.write("project/.opencode/plugins/other.js", "");
    assert_lacks(&sandbox.ok("advise"), "proxy");
}

#[test]
fn in_code_mode_a_large_server_is_advised_the_proxy() {
    let sandbox = Sandbox::new();
    let servers =
        ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"].map(|name| sandbox.with_tools(name, 80));
    sandbox.configure(CONFIG, &servers.each_ref().map(String::as_str), json!({}));
    sandbox.ok("enable --opencode 2");
    assert_eq!(sandbox.report("advise")["advice"][9]["command"], json!(["mode", "j", "proxy"]));
}

#[test]
fn status_fits_a_screen_however_many_notes_it_has() {
    let servers = ["a exit", "b", "c", "d", "e", "f", "g", "h"];
    let agent = |own: &str| {
        (
            format!("without-{own}"),
            json!({ "mode": "primary", "permission": { format!("{own}_delete_item"): "deny" } }),
        )
    };
    let agents: Value = servers[1..].iter().map(|own| agent(own)).collect();
    let sandbox = Sandbox::with(&servers, json!({ "agent": agents }));
    sandbox.ok("enable");
    let status = sandbox.ok("status");
    assert!(
        status.lines().map(|line| line.len().div_ceil(80).max(1)).sum::<usize>() <= 24,
        "{status}"
    );
    assert_has(&status, "a failed when last tried");
    assert_has(&sandbox.ok("status --verbose"), "without-h may not call @h");
}

#[test]
fn a_plugin_may_define_the_only_primary_agent() {
    let off = json!({ "disable": true });
    let sandbox = Sandbox::with(
        &["wiki"],
        json!({ "default_agent": "boss", "agent": { "build": off, "plan": off } }),
    );
    assert_eq!(sandbox.report("enable")["servers"][0]["through"], "@wiki");
}
