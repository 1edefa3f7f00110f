//! `enable --no-plugin`, where the files alone must keep every right.

use serde_json::{Value, json};

use crate::support::rights::assert_same_rights;
use crate::support::{Client, Sandbox, assert_same_files, local};
use crate::{CONFIG, GLOBAL_CONFIG, LOCK, PLUGIN, assert_has, assert_lacks};

/// Enables, checks that no right changed, and gives what `enable` printed.
#[track_caller]
fn enabled(servers: &[&str], rest: Value) -> (Sandbox, String) {
    let sandbox = Sandbox::with(servers, rest);
    let before = sandbox.agents();
    let output = sandbox.ok("enable --offline --no-plugin");
    assert_same_rights(&before, &sandbox.agents(), servers, &output);
    (sandbox, output)
}

#[test]
fn a_subagent_has_the_top_level_rules() {
    let rules = json!({ "permission": { "notes_*": "ask", "notes_delete_item": "deny" } });
    let (sandbox, _) = enabled(&["notes"], rules);
    assert_eq!(sandbox.verdict("notes", "notes_read_item", "*"), "ask");
    assert_eq!(sandbox.verdict("notes", "notes_delete_item", "*"), "deny");
    assert_eq!(sandbox.verdict("build", "notes_read_item", "*"), "deny");
}

#[test]
fn a_server_on_which_an_agent_has_rules_stays_with_the_reason() {
    for rule in ["notes_write_item", "notes_purge*"] {
        let plan = json!({ "permission": { rule: "deny" } });
        let (sandbox, output) = enabled(&["notes", "maps"], json!({ "agent": { "plan": plan } }));
        assert_has(&output, "plan has rules of its own on it");
        assert_eq!(sandbox.exposed(), json!(["notes"]));
    }
}

#[test]
fn a_server_stays_where_delegation_is_not_free() {
    let settings = [
        json!({ "permission": { "task": "ask" } }),
        json!({ "permission": { "task": { "*": "deny", "general": "allow" } } }),
        json!({ "experimental": { "primary_tools": ["notes_write_item"] } }),
        json!({ "subagent_depth": 0 }),
    ];
    for rest in settings {
        assert_eq!(enabled(&["notes"], rest.clone()).0.exposed(), json!(["notes"]), "{rest}");
    }
}

#[test]
fn servers_whose_tools_cannot_be_told_apart_stay() {
    let (sandbox, _) = enabled(&["repo", "repo_search", "external", "notes"], json!({}));
    assert_eq!(sandbox.hidden(), json!(["notes"]));
}

#[test]
fn a_subagent_is_denied_all_but_its_server() {
    let off = json!({ "type": "local", "command": ["x"], "enabled": false });
    let sandbox = Sandbox::with(&["notes", "maps"], json!({ "mcp": { "vault": off } }));
    sandbox.write("project/.opencode/tools/backup.ts", "");
    sandbox.ok("enable --offline --no-plugin");
    for tool in ["maps_read_item", "vault_open", "backup", "bash", "opencode_worktree_create"] {
        assert_eq!(sandbox.verdict("notes", tool, "*"), "deny", "{tool}");
    }
}

#[test]
fn a_subagent_cannot_read_what_a_caller_may_not() {
    let plan = json!({ "permission": { "read": { "secrets/*": "deny" } } });
    let (sandbox, _) = enabled(&["notes"], json!({ "agent": { "plan": plan } }));
    assert_eq!(sandbox.verdict("notes", "read", "secrets/key"), "deny");
}

#[test]
fn an_agent_under_the_newer_key_is_not_replaced() {
    let (sandbox, _) =
        enabled(&["notes"], json!({ "agents": { "plan": { "description": "Mine" } } }));
    assert_eq!(sandbox.model().agents["plan"].description.as_deref(), Some("Mine"));
}

#[test]
fn a_global_subagent_is_not_routed_to_where_it_would_get_round_a_rule() {
    let plan = json!({ "permission": { "notes_write_item": "deny" } });
    let sandbox = Sandbox::with(&[], json!({ "agent": { "plan": plan } }));
    sandbox.configure(GLOBAL_CONFIG, &["notes"], json!({}));
    sandbox.ok("enable --global --no-plugin");
    assert_has(&sandbox.ok("status"), "plan can get round its rules on notes");
    let mut client = Client::start(sandbox.command(&["serve"]));
    let answer = client.ask("triage_mcp", json!({ "query": "read my notes" }));
    assert_lacks(&answer, r#""subagent_type":"notes-mcp""#);
}

#[test]
fn a_users_deny_in_our_spelling_on_an_agent_stays_theirs() {
    let plan = json!({ "tools": { "notes_**": false } });
    let sandbox = Sandbox::with(&["notes", "maps"], json!({ "agent": { "plan": plan } }));
    let original = sandbox.tree();
    for line in ["enable --offline --no-plugin", "enable --offline", "enable --offline --plugin"] {
        sandbox.ok(line);
        assert_eq!(sandbox.json(CONFIG)["agent"]["plan"]["tools"]["notes_**"], false, "{line}");
    }
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn going_back_to_the_plugin_gives_the_usual_entries() {
    let [sandbox, usual] = [(); 2].map(|()| Sandbox::with(&["notes", "maps"], json!({})));
    usual.ok("enable --offline --mode lazy");
    sandbox.ok_all(&["enable --offline", "enable --offline --no-plugin --mode lazy"]);
    assert!(!sandbox.path(PLUGIN).exists());
    sandbox.ok("enable --offline --plugin");
    assert_eq!(sandbox.json(CONFIG), usual.json(CONFIG));
}

#[test]
fn lazy_puts_our_wrapper_in_front_of_the_command() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.edit(CONFIG, |config| config["mcp"]["notes"]["environment"] = json!({ "REGION": "n" }));
    sandbox.ok_all(&["enable --no-plugin", "mode notes lazy --idle-timeout 90"]);
    let expected = "mcp-triage wrap --env=MCP_TRIAGE_MANAGED --idle-timeout=90 --env=REGION -- mock-server notes";
    assert_eq!(
        sandbox.json(CONFIG)["mcp"]["notes"]["command"],
        Value::from_iter(expected.split(' '))
    );
}

#[test]
fn a_lazy_entry_is_answered_from_the_catalog_that_enable_cached() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.edit(CONFIG, |config| {
        config["mcp"]["notes"]["environment"] = json!({ "REGION": "north", "EMPTY": "" })
    });
    sandbox.ok("enable --no-plugin --mode lazy");
    sandbox.forget_events();
    let words: Vec<String> =
        serde_json::from_value(sandbox.json(CONFIG)["mcp"]["notes"]["command"].take()).unwrap();
    let mut command = sandbox.program(&words[0]);
    command.args(&words[1..]).envs([("REGION", "north"), ("EMPTY", "")]);
    assert_eq!(Client::start(command).tools().len(), 3);
    assert!(sandbox.events("start").is_empty());
}

#[test]
fn our_wrapper_comes_off_an_entry_that_was_renamed() {
    for commands in [&["uninstall --yes"][..], &["enable --offline", "uninstall --yes"]] {
        let sandbox = Sandbox::with(&["notes"], json!({}));
        sandbox.ok("enable --offline --no-plugin --mode lazy");
        sandbox.replace(CONFIG, "\"mcp\": {\n    \"notes\"", "\"mcp\": {\n    \"memos\"");
        sandbox.ok_all(commands);
        assert_eq!(sandbox.json(CONFIG), json!({ "mcp": { "memos": local("notes") } }));
    }
}

#[test]
fn our_wrapper_comes_off_an_entry_that_moved_to_another_config() {
    let (sandbox, other) = (Sandbox::with(&["notes", "maps"], json!({})), "project/opencode.jsonc");
    sandbox.ok("enable --offline --no-plugin --mode lazy");
    sandbox.edit(CONFIG, |config| {
        let entry = config["mcp"].as_object_mut().unwrap().shift_remove("notes");
        sandbox.write(other, json!({ "mcp": { "notes": entry } }).to_string());
    });
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.json(other), json!({ "mcp": { "notes": local("notes") } }));
}

#[test]
fn a_wrapper_that_the_user_wrote_stays() {
    let wrapped = json!({ "type": "local", "command": ["mcp-triage", "wrap", "--", "notes"] });
    let sandbox = Sandbox::with(&["maps"], json!({ "mcp": { "notes": wrapped } }));
    let original = sandbox.tree();
    sandbox.ok_all(&["enable --offline --no-plugin --mode lazy", "uninstall --yes"]);
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn our_server_gets_the_longest_timeout_behind_its_proxy() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.edit(CONFIG, |config| config["mcp"]["notes"]["timeout"] = 300_000.into());
    sandbox.ok("enable --offline --no-plugin --mode proxy");
    assert_eq!(sandbox.json(CONFIG)["mcp"]["triage"]["timeout"], 300_000);
}

#[test]
fn a_server_that_the_proxy_cannot_serve_is_named_with_the_reason() {
    let remote = json!({ "type": "remote", "url": "https://crm.example/mcp", "oauth": {} });
    let cases = [
        (json!({ "mcp": { "crm": remote } }), "crm cannot be in proxy mode: it signs in"),
        (
            json!({ "permission": { "notes_write_item": "ask" } }),
            "allows its tools or asks for them",
        ),
        (
            json!({ "agent": { "plan": { "tools": { "notes_write_item": false } } } }),
            "plan has rules",
        ),
        (
            json!({ "agent": { "clerk": { "mode": "subagent", "tools": { "triage_*": false } } } }),
            "clerk may not call triage_mcp_proxy",
        ),
    ];
    for (rest, reason) in cases {
        let sandbox = Sandbox::with(&["notes"], rest);
        assert_has(&sandbox.ok("enable --offline --no-plugin --mode proxy"), reason);
    }
}

#[test]
fn every_mode_is_undone_without_the_lock_file() {
    let sandbox = Sandbox::with(&["notes", "maps", "mail"], json!({}));
    let original = sandbox.tree();
    sandbox.ok_all(&["enable --no-plugin", "mode maps lazy", "mode mail proxy"]);
    sandbox.remove(LOCK);
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn a_pin_is_refused() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --no-plugin");
    assert_has(&sandbox.refused("pin notes_read_item"), "needs the plugin");
}

#[test]
fn a_subagent_that_the_user_allowed_more_is_not_opened() {
    let sandbox = Sandbox::with(&["notes"], json!({ "permission": { "bash": "deny" } }));
    let before = sandbox.agents();
    sandbox.ok("enable --offline");
    sandbox.edit(CONFIG, |config| config["agent"]["notes"]["tools"]["bash"] = true.into());
    assert_has(&sandbox.ok("enable --offline --no-plugin"), "what you allowed @notes");
    assert_same_rights(&before, &sandbox.agents(), &["notes"], "without the plugin");
}

#[test]
fn a_users_deny_in_our_spelling_outlasts_the_move_of_that_server() {
    let plan = json!({ "tools": { "notes_**": false }, "permission": { "task": "deny" } });
    let sandbox = Sandbox::with(&["notes"], json!({ "agent": { "plan": plan } }));
    let original = sandbox.tree();
    sandbox.ok("enable --offline --no-plugin");
    assert_eq!(sandbox.subagents(CONFIG), ["notes"]);
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn the_teams_subagents_are_denied_a_personal_server() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let plan = json!({ "permission": { "bank_*": "deny" } });
    sandbox.configure(GLOBAL_CONFIG, &["bank"], json!({ "agent": { "plan": plan } }));
    sandbox.commit();
    let before = sandbox.agents();
    sandbox.ok("enable --offline --no-plugin");
    assert_eq!(sandbox.subagents(CONFIG), ["notes"]);
    assert_same_rights(&before, &sandbox.agents(), &["notes", "bank"], "with a personal server");
    assert_lacks(&sandbox.read(CONFIG), "bank");
}
