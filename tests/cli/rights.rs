//! The promise, case by case and on generated configs.

use mcp_triage::opencode::Major;
use serde_json::{Value, json};

use crate::support::generate::{SERVERS, enable_somehow, scatter};
use crate::support::rights::assert_no_gains;
use crate::support::rights::assert_same_rights;
use crate::support::{Sandbox, seeds};
use crate::{CONFIG, GLOBAL_CONFIG, PERSONAL_CONFIG, PERSONAL_LOCK, assert_has, assert_lacks};

/// Enables, checks the promise, and gives what `enable` printed.
#[track_caller]
fn enable(sandbox: &Sandbox, servers: &[&str]) -> String {
    let before = sandbox.agents();
    let output = sandbox.ok("enable");
    assert_same_rights(&before, &sandbox.agents(), servers, &output);
    output
}

#[track_caller]
fn enabled(servers: &[&str], rest: Value) -> (Sandbox, String) {
    let sandbox = Sandbox::with(servers, rest);
    let output = enable(&sandbox, servers);
    (sandbox, output)
}

fn exposed(sandbox: &Sandbox) -> Value {
    sandbox.report("status")["mcpVisibility"]["exposed"].take()
}

#[test]
fn generated_configs_keep_every_right_and_every_byte() {
    let mut hidden = 0;
    for seed in 0..seeds(40) {
        let mut sandbox = Sandbox::new();
        scatter(&mut sandbox, seed, true);
        let (original, before) = (sandbox.tree(), sandbox.agents());
        let before_upgrade = sandbox.agents_on(Major::V2);
        let Some(output) = enable_somehow(&sandbox) else {
            assert_eq!(sandbox.tree(), original, "seed {seed}");
            continue;
        };
        assert_same_rights(&before, &sandbox.agents(), &SERVERS, &format!("seed {seed}: {output}"));
        let context = format!("seed {seed}, upgraded: {output}");
        if sandbox.path(PERSONAL_LOCK).exists() && sandbox.read(PERSONAL_LOCK).contains("unhide") {
            assert_no_gains(&before_upgrade, &sandbox.agents_on(Major::V2), &SERVERS, &context);
        } else {
            assert_same_rights(&before_upgrade, &sandbox.agents_on(Major::V2), &SERVERS, &context);
        }
        let status = sandbox.report("status");
        assert_eq!(status["upToDate"], true, "seed {seed}: {}", sandbox.ok("enable --dry-run"));
        hidden += status["routingMap"].as_array().unwrap().len();
        sandbox.ok("uninstall --yes");
        assert_eq!(sandbox.tree(), original, "seed {seed}");
    }
    assert!(hidden > 100, "only {hidden} servers were moved");
}

#[test]
fn a_subagent_inherits_the_users_rules_and_we_write_no_allow() {
    let (sandbox, _) =
        enabled(&["notes"], json!({ "permission": { "*": "ask", "notes_delete_item": "deny" } }));
    assert_eq!(sandbox.verdict("notes", "notes_read_item", "*"), "ask");
    assert_eq!(sandbox.verdict("notes", "notes_delete_item", "*"), "deny");
    assert_eq!(sandbox.verdict("build", "notes_read_item", "*"), "deny");
    assert_lacks(&sandbox.read(CONFIG), "allow");
    assert_lacks(&sandbox.read(CONFIG), "true");
}

#[test]
fn the_default_agents_rules_are_mirrored_and_its_disable_lands_last() {
    let rules = json!({ "*": "ask", "*_delete_item": "deny" });
    let (sandbox, _) =
        enabled(&["notes"], json!({ "agent": { "build": { "permission": rules } } }));
    let agents = &sandbox.json(CONFIG)["agent"];
    assert_eq!(agents["build"]["permission"]["notes_**"], "deny");
    assert_eq!(
        agents["notes"]["permission"],
        json!({ "notes_*": "ask", "notes_*_delete_item": "deny", "notes_delete_item": "deny",
            "doom_loop": "ask", "execute": "ask", "invalid": "ask" })
    );
    assert_eq!(sandbox.verdict("notes", "some_plugin_tool", "*"), "deny");
}

#[test]
fn a_stricter_agent_keeps_its_tools_and_is_barred() {
    let (sandbox, output) = enabled(
        &["notes", "maps"],
        json!({ "agent": { "plan": { "tools": { "notes_write_item": false } } } }),
    );
    assert_has(&output, "plan still carries notes (");
    assert_eq!(sandbox.verdict("plan", "task", "notes"), "deny");
    assert_eq!(sandbox.verdict("plan", "task", "maps"), "allow");
    assert_eq!(sandbox.verdict("plan", "notes_read_item", "*"), "allow");
    assert_has(&sandbox.ok("status"), "plan still carries notes");
}

#[test]
fn a_rule_on_a_tool_that_does_not_exist_yet_still_counts() {
    let (sandbox, _) = enabled(
        &["notes"],
        json!({ "agent": { "plan": { "permission": { "*_purge*": "deny" } } } }),
    );
    assert_eq!(sandbox.verdict("plan", "task", "notes"), "deny");
}

#[test]
fn barring_an_agent_of_mode_all_does_not_hand_it_the_task_tool() {
    let (sandbox, _) =
        enabled(&["notes"], json!({ "agent": { "audit": { "tools": { "notes_*": false } } } }));
    assert_eq!(sandbox.verdict("audit", "task", "notes"), "deny");
    assert!(!sandbox.model().agents["audit"].nests);
}

#[test]
fn an_agent_that_cannot_delegate_keeps_its_tools() {
    let (sandbox, output) = enabled(
        &["notes"],
        json!({ "permission": { "task": { "*": "deny", "general": "allow" } } }),
    );
    assert_has(&output, "forbid delegating to its subagent");
    assert_eq!(exposed(&sandbox), json!(["notes"]));
}

#[test]
fn general_keeps_a_server_that_is_another_agents_only_way() {
    let boss = json!({ "mode": "primary", "permission": { "*": "deny", "task": "allow" } });
    let (sandbox, output) = enabled(&["notes"], json!({ "agent": { "boss": boss } }));
    assert_has(&output, "boss reaches some of its tools only through");
    assert_eq!(sandbox.verdict("general", "notes_read_item", "*"), "allow");
    assert_eq!(sandbox.verdict("boss", "task", "notes"), "deny");
}

#[test]
fn a_subtask_command_keeps_the_server_that_it_names() {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    sandbox.write(
        "project/.opencode/commands/tidy.md",
        "---\nsubtask: true\n---\nTidy up with notes_write_item.",
    );
    assert_has(&enable(&sandbox, &["notes", "maps"]), "/tidy uses it as a subtask");
    assert_eq!(exposed(&sandbox), json!(["notes"]));
}

#[test]
fn a_subagent_of_the_users_serves_in_place_of_ours() {
    let clerk = json!({ "mode": "subagent", "description": "Files things", "permission": { "notes_*": "allow", "maps_*": "allow" } });
    let (sandbox, _) = enabled(&["notes", "maps"], json!({ "agent": { "clerk": clerk } }));
    let expected =
        json!([{ "name": "clerk", "mcps": ["notes", "maps"], "description": "Files things" }]);
    assert_eq!(sandbox.report("status")["routingMap"], expected);
}

#[test]
fn names_that_clash_give_way() {
    let servers = ["plan", "external", "triage", "repo", "repo_search", "@acme/my.db", "42"];
    let (sandbox, _) = enabled(&servers, json!({}));
    let config = sandbox.json(CONFIG);
    for subagent in ["plan-mcp", "external", "triage", "acme-my-db", "42-mcp"] {
        assert_eq!(config["agent"][subagent]["mode"], "subagent", "{subagent}");
    }
    assert_eq!(config["mcp"]["mcp-triage"]["command"][1], "serve");
    assert_eq!(sandbox.verdict("repo_search", "repo_read_item", "*"), "deny");
    assert_eq!(sandbox.verdict("repo", "repo_search_read_item", "*"), "deny");
    assert_eq!(exposed(&sandbox), json!([]));

    std::fs::remove_dir_all(sandbox.path("cache")).unwrap();
    sandbox.ok("status --check");
}

#[test]
fn servers_that_cannot_be_told_apart_stay_visible() {
    let (sandbox, output) = enabled(&["my.db", "my_db", "notes"], json!({}));
    assert_has(&output, "same name as another tool");
    assert_eq!(exposed(&sandbox), json!(["my.db", "my_db"]));

    let unlisted = Sandbox::with(&["external"], json!({}));
    assert_has(&unlisted.ok("enable --offline"), "must be listed first");
    assert_eq!(unlisted.verdict("build", "external_directory", "*"), "ask");
}

#[test]
fn custom_tools_stay_with_the_main_agent_and_out_of_subagents() {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    sandbox.write("project/.opencode/tools/notes_backup.ts", "");
    enable(&sandbox, &["notes", "maps"]);
    assert_eq!(sandbox.verdict("build", "notes_backup", "*"), "allow");
    assert_eq!(sandbox.verdict("maps", "notes_backup", "*"), "deny");
}

#[test]
fn a_subagent_cannot_read_what_a_caller_may_not() {
    let (sandbox, _) = enabled(
        &["notes"],
        json!({ "agent": { "plan": { "permission": { "read": { "secrets/*": "deny" } } } } }),
    );
    assert_eq!(sandbox.verdict("notes", "read", "secrets/key"), "deny");
}

#[test]
fn an_agent_outside_the_scope_is_never_defined_by_our_entry() {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    let agents =
        json!({ "writer": { "mode": "primary" }, "audit": { "tools": { "maps_*": false } } });
    sandbox.configure(GLOBAL_CONFIG, &[], json!({ "agent": agents }));
    assert_has(
        &enable(&sandbox, &["notes", "maps"]),
        "audit has fewer rights on it and cannot be kept from",
    );
    let written = &sandbox.json(PERSONAL_CONFIG)["agent"];
    assert_eq!(written["writer"], json!({ "mode": "primary", "tools": { "notes_**": false } }));
    assert_eq!(written.get("audit"), None);
    assert_eq!(exposed(&sandbox), json!(["maps"]));
}

#[test]
fn an_agent_under_the_newer_key_is_not_replaced() {
    let (sandbox, _) =
        enabled(&["notes"], json!({ "agents": { "build": { "description": "Mine" } } }));
    assert_eq!(sandbox.model().agents["build"].description.as_deref(), Some("Mine"));
    assert_eq!(exposed(&sandbox), json!([]));
}

#[test]
fn tools_that_opencode_keeps_from_subagents_stay_visible() {
    let primary = json!({ "experimental": { "primary_tools": ["notes_write_item"] } });
    assert_eq!(exposed(&enabled(&["notes", "maps"], primary).0), json!(["notes"]));
    assert_eq!(exposed(&enabled(&["notes"], json!({ "subagent_depth": 0 })).0), json!(["notes"]));
}

#[test]
fn a_subagent_that_only_asks_does_not_stand_in_for_ours() {
    let ask = json!({ "notes_delete_item": "ask" });
    let (sandbox, _) = enabled(
        &["notes"],
        json!({ "permission": ask, "agent": { "review": { "mode": "subagent", "permission": ask } } }),
    );
    assert_eq!(sandbox.report("status")["routingMap"][0]["name"], "notes");
}

#[test]
fn a_bar_outlives_a_markdown_file_if_the_deny_does() {
    let sandbox = Sandbox::with(
        &["notes"],
        json!({ "agent": { "writer": { "mode": "primary", "tools": { "notes_*": false } } } }),
    );
    sandbox.write("project/.opencode/agents/writer.md", "---\ntemperature: 0.2\n---\n");
    enable(&sandbox, &["notes"]);
    std::fs::remove_file(sandbox.path("project/.opencode/agents/writer.md")).unwrap();
    assert_eq!(sandbox.verdict("writer", "task", "notes"), "deny");
}

#[test]
fn a_mirrored_allow_does_not_carry_plan_past_a_later_deny() {
    let rules = json!({ "agent": { "build": { "permission": { "*": "allow" } } } });
    let (mut bare, (mut sandbox, _)) =
        (Sandbox::with(&["notes"], rules.clone()), enabled(&["notes"], rules));
    for project in [&mut bare, &mut sandbox] {
        project.set("OPENCODE_PERMISSION", r#"{"*_delete_item": "deny"}"#);
    }
    assert_same_rights(&bare.agents(), &sandbox.agents(), &["notes"], "later deny");
}

#[test]
fn a_subagent_denies_servers_that_are_off_and_what_its_callers_deny() {
    let rest = json!({
        "mcp": { "vault": { "type": "local", "command": ["x"], "enabled": false } },
        "agent": {
            "plan": { "permission": { "deploy": "deny", "site_*": "ask" } },
            "picky": { "mode": "primary", "permission": { "*": "deny", "notes_*": "allow", "task": "allow" } },
        },
    });
    let (sandbox, output) = enabled(&["notes"], rest);
    for tool in ["vault_open", "deploy", "site_purge"] {
        assert_eq!(sandbox.verdict("notes", tool, "*"), "deny", "{tool}");
    }
    assert_eq!(sandbox.verdict("plan", "task", "notes"), "allow");
    assert_eq!(sandbox.verdict("picky", "task", "notes"), "deny");
    assert_has(&output, "denied other tools");
}

#[test]
fn two_rules_in_opposite_orders_are_told_apart_among_hundreds() {
    let many: Value = (0..200).map(|n| (format!("*verb{n}*"), ["ask", "deny"][n % 2])).collect();
    let agents = json!({
        "build": { "permission": { "notes_delete_*": "deny", "notes_*_item": "allow" } },
        "plan": { "permission": { "notes_*_item": "allow", "notes_delete_*": "deny" } },
    });
    let (sandbox, _) = enabled(&["notes", "maps"], json!({ "permission": many, "agent": agents }));
    assert_eq!(sandbox.verdict("plan", "task", "notes"), "deny");
    assert_eq!(sandbox.verdict("plan", "maps_read_item", "*"), "deny");
}

#[test]
fn an_allowed_call_does_not_come_to_need_approval() {
    let rules = json!({ "permission": { "task": "ask", "maps_*": "ask" } });
    assert_eq!(exposed(&enabled(&["notes", "maps"], rules).0), json!(["notes"]));
}

#[test]
fn an_agent_of_mode_all_gives_up_its_servers_if_nobody_can_call_it() {
    let rest = json!({ "permission": { "task": { "tutor": "deny" } }, "agent": { "tutor": {}, "scout": {} } });
    let (sandbox, _) = enabled(&["notes"], rest);
    assert_eq!(sandbox.verdict("tutor", "notes_read_item", "*"), "deny");
    assert_eq!(sandbox.verdict("scout", "notes_read_item", "*"), "allow");
}

#[test]
fn a_narrow_or_hidden_subagent_is_not_the_way_to_a_server() {
    for (hidden, key) in [(false, "notes_read_item"), (true, "notes_*")] {
        let helper = json!({ "mode": "subagent", "hidden": hidden, "tools": { key: true } });
        let (sandbox, _) = enabled(&["notes"], json!({ "agent": { "helper": helper } }));
        assert_eq!(sandbox.report("status")["routingMap"][0]["name"], "notes");
    }
}

#[test]
fn exact_names_get_keys_of_our_own() {
    let (sandbox, _) = enabled(&["external"], json!({}));
    let agents = &sandbox.json(CONFIG)["agent"];
    assert_eq!(agents["build"]["tools"]["external?read_item"], false);
    assert_eq!(agents["general"]["tools"]["external_read_item"], false);
    assert_eq!(agents["external"]["tools"]["mcp-triage:external"], false);
}
