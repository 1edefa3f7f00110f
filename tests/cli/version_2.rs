//! OpenCode 2: its shapes, what it skips, and one file for both versions.

use mcp_triage::opencode::Major;
use serde_json::{Value, json};

use crate::support::{Client, Sandbox, assert_same_files, local};
use crate::{CONFIG, GLOBAL_CONFIG, assert_has, assert_lacks};

fn rule(action: &str, effect: &str) -> Value {
    json!({ "action": action, "resource": "*", "effect": effect })
}

#[test]
fn the_version_comes_from_the_strongest_sign() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    assert_eq!(sandbox.report("status")["opencode"], Value::Null);
    sandbox.pretend_opencode("1.19.5");
    assert_eq!(sandbox.report("status")["opencode"], 1);
    assert_has(&sandbox.ok("status"), "OpenCode 1.19, found on your PATH");
    assert_eq!(sandbox.read("runs").lines().count(), 1);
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
    sandbox.pretend_opencode("1.19.5");
    sandbox.ok("status");
    sandbox.pretend_opencode("opencode v2.2.5");
    assert_eq!(sandbox.report("status")["opencode"], 2);
}

#[test]
fn either_version_writes_the_same_bytes() {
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
}

#[test]
fn a_native_config_gets_the_usual_entries_beside_its_own() {
    let native = json!({
        "mcp": { "servers": { "notes": local("notes") } },
        "permissions": [rule("shell", "ask")],
        "agents": { "plan": { "permissions": [rule("notes_write_item", "deny")] } },
    });
    let sandbox = Sandbox::with(&[], native.clone());
    sandbox.ok_all(&["enable", "status --check"]);
    let config = sandbox.json(CONFIG);
    assert_eq!(
        [&config["permissions"], &config["agents"]],
        [&native["permissions"], &native["agents"]]
    );
    let agents = sandbox.agents_on(Major::V2);
    for agent in ["build", "notes"] {
        assert_eq!(agents[agent].action("notes_read_item", "*"), "deny", "{agent}");
    }
}

#[test]
fn a_file_with_a_rule_that_version_2_skips_is_not_edited() {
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
}

#[test]
fn a_file_that_version_2_skips_is_named() {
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
fn the_proxy_of_serve_obeys_policies() {
    let policy =
        json!({ "action": "tool.use", "resource": "notes_write_item:*", "effect": "deny" });
    let rest = json!({ "mcp": { "servers": { "notes": local("notes") } }, "policies": [policy] });
    let sandbox = Sandbox::with(&[], rest);
    sandbox.ok("enable --no-plugin --mode proxy");
    let mut client = Client::as_opencode("2.2.5", sandbox.command(&["serve"]));
    assert_has(&client.ask("mcp_proxy", json!({ "tool": "notes_write_item" })), "rules deny it");
    assert_has(&client.ask("mcp_proxy", json!({ "tool": "notes_read_item" })), "called");
    assert_has(&client.ask("triage_mcp", json!({ "query": "notes" })), "tools.triage.mcp_proxy(");
}

#[test]
fn the_figures_are_those_of_code_mode() {
    let sandbox = Sandbox::new();
    sandbox.configure(CONFIG, &[&sandbox.with_tools("github", 300)], json!({}));
    let chars = |version| {
        sandbox.report(&format!("measure --opencode {version}"))["total"]["chars"].as_u64().unwrap()
    };
    assert!(chars(2) < 6000 && chars(1) > 50_000, "{} and {}", chars(2), chars(1));
    sandbox.edit(CONFIG, |config| config["mcp"]["github"]["codemode"] = false.into());
    assert_eq!(chars(2), chars(1));
}

#[test]
fn a_route_is_in_the_words_of_version_2() {
    let sandbox = Sandbox::with(&["github"], json!({}));
    sandbox.ok("enable --opencode 2");
    assert_has(&sandbox.ok("route github"), r#"subagent({"agent":"github""#);
}
