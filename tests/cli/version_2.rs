//! OpenCode 2: its shapes, what it skips, and one file for both versions.

use std::os::unix::fs::PermissionsExt;

use mcp_triage::opencode::Major;
use serde_json::{Value, json};

use crate::support::generate::{SERVERS, scatter_native};
use crate::support::rights::assert_same_rights;
use crate::support::{Client, Sandbox, assert_same_files, local, seeds};
use crate::{CONFIG, GLOBAL_CONFIG, LOCK, assert_has, assert_lacks};

fn rule(action: &str, effect: &str) -> Value {
    json!({ "action": action, "resource": "*", "effect": effect })
}

/// An `opencode` that counts its runs, and litters its home as the real one does.
fn put_on_path(sandbox: &Sandbox, version: &str) {
    let runs = sandbox.path("runs").display().to_string();
    let script = format!("#!/bin/sh\necho >>{runs}\nmkdir \"$HOME/litter\"\necho '{version}'\n");
    sandbox.write("bin/opencode", script);
    std::fs::set_permissions(sandbox.path("bin/opencode"), PermissionsExt::from_mode(0o755))
        .unwrap();
}

fn verdict(sandbox: &Sandbox, agent: &str, permission: &str, subject: &str) -> String {
    sandbox.agents_on(Major::V2)[agent].action(permission, subject).to_owned()
}

#[test]
fn the_version_comes_from_the_flag_the_client_the_shape_and_the_path_in_that_order() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    assert_eq!(sandbox.report("status")["opencode"], Value::Null);
    put_on_path(&sandbox, "1.19.5");
    assert_eq!(sandbox.report("status")["opencode"], 1);
    assert_has(&sandbox.ok("status"), "OpenCode 1.19, found on your PATH");
    assert_eq!(sandbox.read("runs"), "\n");
    assert!(!sandbox.path("home/litter").exists());

    let mut client = Client::as_opencode("2.2.5", sandbox.command(&["serve"]));
    assert_has(&client.ask("mcp_stats", json!({})), "OpenCode 2.2, which started");
    sandbox.edit(CONFIG, |config| config["permissions"] = json!([]));
    assert_has(&sandbox.ok("status"), "OpenCode 2, as opencode.json has");
    assert_has(&sandbox.refused("status --opencode 1"), "is for OpenCode 2");
}

#[test]
fn enable_remembers_the_flag_until_auto() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --opencode 2");
    assert_eq!(sandbox.report("status")["opencode"], 2);
    sandbox.ok("enable --opencode auto");
    assert_eq!(sandbox.report("status")["opencode"], Value::Null);
}

#[test]
fn an_upgraded_program_is_asked_again() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    put_on_path(&sandbox, "1.19.5");
    sandbox.ok("status");
    put_on_path(&sandbox, "opencode v2.2.5");
    assert_eq!(sandbox.report("status")["opencode"], 2);
}

#[test]
fn either_version_writes_the_same_bytes_and_they_hold_on_both() {
    let agents = json!({ "plan": { "permission": { "notes_delete_item": "deny" } } });
    let [first, second] = ["1", "2"].map(|version| {
        let sandbox = Sandbox::with(&["notes", "maps"], json!({ "agent": agents }));
        sandbox.write("project/.opencode/agents/free.md", "No mode.\n");
        sandbox.commit();
        sandbox.ok(&format!("enable --opencode {version}"));
        sandbox
    });
    assert_same_files(&first.team_files(), &second.team_files(), "the two versions");
    assert_lacks(&first.read(CONFIG), "permissions");
    assert_eq!(first.verdict("plan", "task", "notes"), "deny");
    assert_eq!(verdict(&first, "plan", "subagent", "notes"), "deny");
    assert_eq!(verdict(&first, "notes", "opencode_worktree_create", "*"), "deny");
}

#[test]
fn a_rule_that_only_version_2_reads_gets_its_bar() {
    let plan = json!({ "permission": { "task": "deny", "subagen*": "allow", "notes_*": "deny" } });
    let sandbox = Sandbox::with(&["notes"], json!({ "agent": { "plan": plan } }));
    sandbox.ok("enable --opencode 1");
    assert_eq!(verdict(&sandbox, "plan", "subagent", "notes"), "deny");
    assert_eq!(verdict(&sandbox, "build", "notes_read_item", "*"), "deny");
}

#[test]
fn lists_of_rules_take_ours_in_any_layout_and_give_back_every_byte() {
    let lists = [
        "permissions:\n  - action: edit # why\n    resource: '*'\n    effect: deny # so\n",
        "permissions:\r\n- { action: edit, resource: '*', effect: deny }\r\n",
        "permissions: [{ action: edit, resource: '*', effect: deny }]\n",
        "permissions: []\n",
        "system: Work.\n",
        "model: p/m#high\n",
    ];
    for (list, loses_lock) in lists.into_iter().zip([true, false].into_iter().cycle()) {
        let agents =
            json!({ "build": { "permissions": [rule("shell", "ask")] }, "plan": { "steps": 9 } });
        let sandbox = Sandbox::with(&["notes", "maps"], json!({ "agents": agents }));
        sandbox.write(
            "project/.opencode/agents/dev.md",
            format!("---\nmode: primary\n{list}---\nWork.\n"),
        );
        let original = sandbox.tree();
        assert_has(&sandbox.ok("enable --dry-run"), r#"+ {"action":"notes_**","#);
        sandbox.ok("enable");
        for agent in ["build", "plan", "dev"] {
            assert_eq!(verdict(&sandbox, agent, "maps_read_item", "*"), "deny", "{agent}: {list}");
        }
        sandbox.ok("status --check");
        if loses_lock {
            std::fs::remove_file(sandbox.path(LOCK)).unwrap();
        }
        sandbox.ok("uninstall --yes");
        assert_same_files(&sandbox.tree(), &original, list);
    }
}

#[test]
fn a_rule_that_the_user_appends_after_ours_still_wins() {
    let sandbox =
        Sandbox::with(&["notes"], json!({ "agents": { "build": { "permissions": [] } } }));
    sandbox.ok("enable");
    sandbox.edit(CONFIG, |config| {
        let rules = config["agents"]["build"]["permissions"].as_array_mut().unwrap();
        rules.push(rule("notes_read_item", "allow"));
    });
    sandbox.ok("enable");
    assert_eq!(verdict(&sandbox, "build", "notes_read_item", "*"), "allow");
    assert_eq!(verdict(&sandbox, "build", "notes_write_item", "*"), "deny");
}

#[test]
fn what_version_2_skips_is_named_and_its_file_is_not_edited() {
    let broken = json!({ "action": "edit", "effect": "deny" });
    let cases = [
        (json!({ "permissions": [broken] }), "skips this rule: `permissions` lacks `resource`"),
        (json!({ "agents": { "safe": { "permissions": [broken] } } }), "skips the agent `safe`"),
    ];
    for (rest, cause) in cases {
        let sandbox = Sandbox::with(&["notes"], rest);
        let line =
            sandbox.read(CONFIG).lines().position(|line| line.contains("\"action\"")).unwrap();
        for output in [sandbox.refused("enable"), sandbox.ok("status")] {
            assert_has(&output, &format!("opencode.json:{line}"));
            assert_has(&output, cause);
        }
    }
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.write(GLOBAL_CONFIG, "{\n  \"model\": ,\n}\n");
    assert_has(
        &sandbox.ok("enable --opencode 2"),
        "opencode.json:2: OpenCode 2 skips the whole file",
    );
}

#[test]
fn an_agent_that_the_user_disabled_does_not_come_back() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &[], json!({ "agent": { "explore": { "disable": true } } }));
    sandbox.ok("enable");
    assert!(!sandbox.agents_on(Major::V2).contains_key("explore"));
    sandbox.ok("status --check");
}

#[test]
fn the_proxy_obeys_policies_and_a_nested_server_is_switched_off() {
    let policy =
        json!({ "action": "tool.use", "resource": "notes_write_item:*", "effect": "deny" });
    let rest = json!({ "mcp": { "servers": { "notes": local("notes") } }, "policies": [policy] });
    let sandbox = Sandbox::with(&[], rest);
    sandbox.ok("enable --no-plugin --mode proxy");
    assert_eq!(sandbox.json(CONFIG)["mcp"]["servers"]["notes"]["disabled"], true);
    let mut client = Client::as_opencode("2.2.5", sandbox.command(&["serve"]));
    assert_has(&client.ask("mcp_proxy", json!({ "tool": "notes_write_item" })), "rules deny it");
    assert_has(&client.ask("mcp_proxy", json!({ "tool": "notes_read_item" })), "called");
    assert_has(&client.ask("triage_mcp", json!({ "query": "notes" })), "tools.triage.mcp_proxy(");
}

#[test]
fn figures_and_advice_are_in_the_terms_of_version_2() {
    let sandbox = Sandbox::new();
    sandbox.configure(CONFIG, &[&sandbox.with_tools("github", 300)], json!({}));
    let chars = |version| {
        sandbox.report(&format!("measure --opencode {version}"))["total"]["chars"].as_u64().unwrap()
    };
    assert!(chars(2) < 6000 && chars(1) > 50_000, "{} and {}", chars(2), chars(1));
    assert_has(&sandbox.ok("enable --opencode 2"), "That is little");
    assert_has(&sandbox.ok("route --opencode 2 github"), r#"subagent({"agent":"github""#);
    sandbox.edit(CONFIG, |config| config["mcp"]["github"]["codemode"] = false.into());
    assert_eq!(chars(2), chars(1));
}

#[test]
fn generated_native_configs_keep_every_right_and_every_byte() {
    let mut hidden = 0;
    for seed in 0..seeds(25) {
        let mut sandbox = Sandbox::new();
        scatter_native(&mut sandbox, seed);
        put_on_path(&sandbox, "opencode v2.2.5");
        let (original, before) = (sandbox.tree(), sandbox.agents_on(Major::V2));
        let Some(output) = crate::support::generate::enable_somehow(&sandbox) else { continue };
        let context = format!("seed {seed}: {output}");
        if output.contains("Nothing was written.") {
            assert_same_files(&sandbox.tree(), &original, &context);
            continue;
        }
        assert_same_rights(&before, &sandbox.agents_on(Major::V2), &SERVERS, &context);
        let status = sandbox.report("status");
        assert_eq!(status["upToDate"], true, "seed {seed}: {}", sandbox.ok("enable --dry-run"));
        hidden += status["routingMap"].as_array().unwrap().len();
        sandbox.ok("uninstall --yes");
        assert_same_files(&sandbox.tree(), &original, &context);
    }
    assert!(hidden > 30, "only {hidden} servers were moved");
}
