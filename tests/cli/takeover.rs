//! Taking over from the npm plugin opencode-mcp-triage.

use serde_json::{Value, json};

use crate::support::{Sandbox, local};
use crate::{CONFIG, LOCK, assert_has, assert_lacks};

fn plugin_subagent(server: &str, description: &str) -> Value {
    json!({ "description": description, "mode": "subagent", "tools": { format!("{server}_*"): true } })
}

/// The user reworded `maps`, deleted `mail`, and denied `vault` themselves.
pub fn plugin_project(spec: &str) -> Sandbox {
    let config = json!({
        "plugin": ["other-plugin", spec],
        "permission": { "notes_delete_item": "deny" },
        "tools": { "notes_*": false, "maps_*": false, "mail_*": false, "vault_*": false },
        "agent": {
            "notes": plugin_subagent("notes", "notes operations"),
            "maps": plugin_subagent("maps", "Finds places"),
            "review": { "mode": "subagent" },
        },
    });
    let sandbox = Sandbox::with(&["notes", "maps", "mail", "vault"], config);
    sandbox.write(LOCK, r#"{"version": 1, "autoCreated": ["notes", "maps", "mail"]}"#);
    sandbox.write(
        "project/.opencode/commands/mcp-triage.md",
        "Start opencode-mcp-triage with $ARGUMENTS",
    );
    sandbox
}

fn without_the_plugin() -> Value {
    json!({
        "plugin": ["other-plugin"],
        "permission": { "notes_delete_item": "deny" },
        "tools": { "vault_*": false },
        "agent": { "review": { "mode": "subagent" } },
        "mcp": { "notes": local("notes"), "maps": local("maps"), "mail": local("mail"), "vault": local("vault") },
    })
}

#[test]
fn the_plugin_is_known_however_the_config_names_it() {
    for spec in [
        "opencode-mcp-triage",
        "opencode-mcp-triage@0.9.1",
        "file:../opencode-mcp-triage/src/index.ts",
    ] {
        let sandbox = plugin_project(spec);
        assert_has(&sandbox.ok("enable"), "npm plugin");
        sandbox.ok("status --check");
        assert_eq!(sandbox.json(CONFIG)["plugin"], json!(["other-plugin"]));
        let command = sandbox.read("project/.opencode/commands/mcp-triage.md");
        assert_lacks(&command, "opencode-mcp-triage");
    }
}

#[test]
fn the_users_changes_to_the_plugins_set_up_are_kept() {
    let sandbox = plugin_project("opencode-mcp-triage");
    sandbox.ok("enable");
    let agents = &sandbox.json(CONFIG)["agent"];
    assert_eq!(sandbox.subagents(CONFIG), ["notes", "maps"]);
    assert_eq!(agents["maps"]["description"], "Finds places");
    assert_ne!(agents["notes"]["description"], "notes operations");
    assert_eq!(sandbox.verdict("review", "vault_read_item", "*"), "deny");
}

#[test]
fn the_plugins_allows_no_longer_beat_the_users_deny() {
    let sandbox = plugin_project("opencode-mcp-triage");
    assert_eq!(sandbox.verdict("notes", "notes_delete_item", "*"), "allow");
    sandbox.ok("enable");
    assert_eq!(sandbox.verdict("notes", "notes_delete_item", "*"), "deny");
}

#[test]
fn uninstall_does_not_bring_the_plugin_back() {
    let sandbox = plugin_project("opencode-mcp-triage");
    sandbox.ok_all(&["enable", "uninstall --yes"]);
    assert_eq!(sandbox.json(CONFIG), without_the_plugin());
    assert!(!sandbox.path("project/.opencode").exists());
}

#[test]
fn uninstall_alone_removes_the_plugins_set_up() {
    let sandbox = plugin_project("opencode-mcp-triage");
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.json(CONFIG), without_the_plugin());
    assert!(!sandbox.path("project/.opencode").exists());
}

#[test]
fn a_customised_subagent_loses_only_its_allow() {
    let sandbox = plugin_project("opencode-mcp-triage");
    sandbox.edit(CONFIG, |config| config["agent"]["notes"]["model"] = "a/small".into());
    sandbox.ok("enable");
    sandbox.ok("status --check");
    assert_eq!(sandbox.json(CONFIG)["agent"]["notes"]["model"], "a/small");
    assert_eq!(sandbox.verdict("notes", "notes_delete_item", "*"), "deny");
    assert_has(&sandbox.ok("route notes"), "@notes.");
}

#[test]
fn a_plugin_with_a_similar_name_is_left_alone() {
    let sandbox = plugin_project("opencode-mcp-triage-extras");
    sandbox.ok("enable");
    assert_eq!(sandbox.json(CONFIG)["plugin"][1], "opencode-mcp-triage-extras");
}

#[test]
fn the_plugin_goes_from_the_global_folder_too() {
    let commands =
        ["home/.config/opencode/commands/mcp-triage.md", "project/.opencode/command/mcp-triage.md"];
    let sandbox = plugin_project("another-plugin");
    sandbox.write(
        crate::GLOBAL_CONFIG,
        r#"{ "plugin": ["./mcp-triage/dist/index.js"], "model": "a/b" }"#,
    );
    sandbox.write(
        "home/.config/opencode/mcp-triage/package.json",
        r#"{ "name": "opencode-mcp-triage" }"#,
    );
    commands.iter().for_each(|file| sandbox.write(file, "!`mcp-triage $ARGUMENTS`"));
    assert_has(&sandbox.ok("enable"), "~/.config/opencode/opencode.json");
    assert_eq!(sandbox.read(crate::GLOBAL_CONFIG), r#"{ "model": "a/b" }"#);
    assert!(commands.iter().all(|file| !sandbox.path(file).exists()));
}

#[test]
fn a_plugin_of_the_users_in_a_folder_of_that_name_stays() {
    let sandbox = plugin_project("./opencode-mcp-triage/index.js");
    sandbox.write("project/opencode-mcp-triage/package.json", r#"{ "name": "mine" }"#);
    let global = r#"{ "plugin": ["./plugins/mcp-triage/index.js"] }"#;
    sandbox.write(crate::GLOBAL_CONFIG, global);
    sandbox.ok("enable");
    assert_eq!(sandbox.json(CONFIG)["plugin"][1], "./opencode-mcp-triage/index.js");
    assert_eq!(sandbox.read(crate::GLOBAL_CONFIG), global);
}
