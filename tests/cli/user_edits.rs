//! What happens when people, and OpenCode, edit the config after us.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_same_files, local};
use crate::{CONFIG, GLOBAL_CONFIG, assert_has, assert_lacks};

fn enabled() -> Sandbox {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    sandbox.ok("enable");
    sandbox
}

fn remove(map: &mut Value, key: &str) -> Value {
    map.as_object_mut().unwrap().shift_remove(key).unwrap()
}

/// The user has changed the subagent `notes`, with an allow among the changes.
fn with_an_edited_subagent() -> Sandbox {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| {
        config["agent"]["notes"]["description"] = "My words".into();
        config["agent"]["notes"]["model"] = "a/small".into();
        config["agent"]["notes"]["permission"] = json!({ "notes_read_item": "allow" });
    });
    sandbox
}

fn reformatted() -> Sandbox {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| {
        config["$schema"] = "https://opencode.ai/config.json".into();
        config["agent"]["build"]["model"] = "a/b".into();
        config["tools"]["bash"] = false.into();
    });
    sandbox
}

#[test]
fn reformatting_needs_no_sync() {
    reformatted().ok("status --check");
}

#[test]
fn uninstall_keeps_the_keys_that_were_added_beside_ours() {
    let sandbox = reformatted();
    sandbox.ok("uninstall --yes");
    let expected = json!({
        "mcp": { "notes": local("notes"), "maps": local("maps") },
        "tools": { "bash": false },
        "agent": { "build": { "model": "a/b" } },
        "$schema": "https://opencode.ai/config.json",
    });
    assert_eq!(sandbox.json(CONFIG), expected);
}

#[test]
fn a_sync_follows_the_servers() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| {
        config["mcp"]["mail"] = local("mail");
        config["mcp"]["maps"]["enabled"] = false.into();
    });
    sandbox.refused("status --check");
    sandbox.ok("enable");
    assert_eq!(sandbox.disables(CONFIG), ["notes", "mail"]);
    assert_eq!(sandbox.subagents(CONFIG), ["notes", "mail"]);
}

#[test]
fn a_deleted_subagent_stays_deleted_until_it_is_asked_for() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| drop(remove(&mut config["agent"], "notes")));
    sandbox.ok_all(&["enable", "disable", "enable"]);
    assert_eq!(sandbox.subagents(CONFIG), ["maps"]);
    sandbox.ok("mode notes subagent");
    assert_eq!(sandbox.subagents(CONFIG), ["notes", "maps"]);
}

#[test]
fn a_server_whose_subagent_was_deleted_is_reached_through_the_proxy() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| drop(remove(&mut config["agent"], "notes")));
    assert_eq!(sandbox.report("route notes")["candidates"][0]["way"], "proxy");
    assert_eq!(sandbox.hidden(), json!(["notes", "maps"]));
}

#[test]
fn after_a_branch_switch_everything_is_written_again() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let original = sandbox.read(CONFIG);
    sandbox.ok("enable");
    let enabled = sandbox.tree();
    sandbox.write(CONFIG, original);
    sandbox.ok("enable");
    assert_same_files(&sandbox.tree(), &enabled, "enabled again");
}

#[test]
fn an_edited_subagent_keeps_its_edits_through_every_sync() {
    let sandbox = with_an_edited_subagent();
    let edited = sandbox.json(CONFIG)["agent"]["notes"].take();
    sandbox.edit(CONFIG, |config| config["mcp"]["mail"] = local("mail"));
    sandbox.ok_all(&["enable --refresh --model b/large", "disable", "enable", "status --check"]);
    assert_eq!(sandbox.json(CONFIG)["agent"]["notes"], edited);
}

#[test]
fn an_edited_subagent_that_is_not_needed_cannot_be_called() {
    for command in ["disable", "mode notes direct", "mode notes proxy", "uninstall --yes"] {
        let sandbox = with_an_edited_subagent();
        assert_has(&sandbox.ok(command), "Kept the subagent notes");
        assert_eq!(sandbox.json(CONFIG)["agent"]["notes"]["description"], "My words");
        assert!(!sandbox.agents().contains_key("notes"), "{command}");
    }
}

#[test]
fn uninstall_leaves_nothing_of_ours_in_a_kept_subagent_that_a_plugin_would_act_on() {
    let sandbox = with_an_edited_subagent();
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.json(CONFIG)["agent"]["notes"]["tools"], json!({ "*": false }));
    assert_eq!(sandbox.disables(CONFIG), [""; 0]);
}

#[test]
fn a_comment_in_a_subagent_is_an_edit() {
    let sandbox = enabled();
    sandbox.replace(CONFIG, r#""mode": "subagent","#, r#""mode": "subagent", // ask Kim"#);
    sandbox.ok("uninstall --yes");
    assert_has(&sandbox.read(CONFIG), "// ask Kim");
}

#[test]
fn a_renamed_subagent_keeps_its_new_name() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| config["agent"]["memos"] = remove(&mut config["agent"], "notes"));
    sandbox.ok("enable");
    assert_eq!(sandbox.json(CONFIG)["agent"].get("notes"), None);
    assert_has(&sandbox.ok("route notes"), "@memos");
}

#[test]
fn a_changed_copy_of_a_subagent_stays_beside_it() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| {
        config["agent"]["quick"] = config["agent"]["notes"].clone();
        config["agent"]["quick"]["model"] = "a/small".into();
    });
    let edited = sandbox.json(CONFIG);
    sandbox.ok("enable");
    assert_eq!(sandbox.json(CONFIG), edited);
}

#[test]
fn a_disable_that_was_turned_into_an_allow_is_the_users() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| config["tools"]["notes_**"] = true.into());
    assert_has(&sandbox.ok("uninstall --yes"), "notes_**");
    assert_eq!(sandbox.json(CONFIG)["tools"], json!({ "notes_**": true }));
}

#[test]
fn an_edited_entry_of_our_server_is_never_left_in_pieces() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| config["mcp"]["triage"]["environment"]["A"] = "b".into());
    sandbox.ok("status --check");
    assert_has(&sandbox.ok("uninstall --yes"), "mcp.triage");
    assert_eq!(sandbox.json(CONFIG)["mcp"]["triage"]["type"], "local");
}

#[test]
fn entries_like_ours_that_the_user_wrote_stay() {
    let router = json!({ "type": "local", "command": ["mcp-triage", "serve"] });
    let general = json!({ "tools": { "notes_*": false, "notes_**": false } });
    let rest = json!({ "mcp": { "router": router }, "agent": { "general": general } });
    let sandbox = Sandbox::with(&["notes"], rest);
    sandbox.write("project/.opencode/commands/mcp-triage.md", "Mine");
    let original = sandbox.tree();
    sandbox.ok("enable");
    assert_eq!(sandbox.json(CONFIG)["mcp"].get("triage"), None);
    assert_eq!(sandbox.json(CONFIG)["agent"]["general"], general);
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn a_renamed_config_is_followed() {
    let (sandbox, moved) =
        (Sandbox::with(&["notes"], json!({})), "project/.opencode/opencode.jsonc");
    let original = sandbox.read(CONFIG);
    sandbox.ok("enable");
    std::fs::rename(sandbox.path(CONFIG), sandbox.path(moved)).unwrap();
    sandbox.ok_all(&["enable", "uninstall --yes"]);
    assert_eq!(sandbox.read(moved), original);
}

#[test]
fn what_opencode_drops_in_our_folder_goes_with_it() {
    let sandbox = enabled();
    sandbox.write("project/.opencode/.gitignore", "node_modules\npackage.json\n.gitignore");
    sandbox
        .write("project/.opencode/package.json", r#"{"dependencies":{"@opencode-ai/plugin":"1"}}"#);
    sandbox.write("project/.opencode/node_modules/x/index.js", "");
    sandbox.ok("uninstall --yes");
    assert!(!sandbox.path("project/.opencode").exists());
}

#[test]
fn a_package_of_the_users_in_our_folder_stays() {
    let sandbox = enabled();
    sandbox.write("project/.opencode/package.json", r#"{"dependencies":{"mine":"1"}}"#);
    sandbox.ok("uninstall --yes");
    assert!(sandbox.path("project/.opencode/package.json").exists());
}

#[test]
fn a_rule_that_the_user_put_after_ours_stays_the_last() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| {
        config["tools"]["mail_read_item"] = true.into();
        config["mcp"]["mail"] = local("mail");
    });
    sandbox.ok("enable");
    assert_eq!(sandbox.verdict("build", "mail_read_item", "*"), "allow");
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.json(CONFIG)["tools"], json!({ "mail_read_item": true }));
    assert_lacks(&sandbox.read(CONFIG), "agent");
}

#[test]
fn a_subagent_whose_marker_was_deleted_is_still_removed() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| {
        drop(remove(&mut config["agent"]["notes"]["tools"], "mcp-triage:notes"))
    });
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.json(CONFIG).get("agent"), None);
}

#[test]
fn a_renamed_group_keeps_its_new_name() {
    let sandbox = enabled();
    sandbox.ok("group travel notes maps");
    sandbox.replace(CONFIG, r#""travel": {"#, r#""trips": {"#);
    sandbox.ok("enable");
    assert_eq!(sandbox.subagents(CONFIG), ["trips"]);
    sandbox.ok("ungroup trips");
}

#[test]
fn an_entry_that_only_adjusted_our_subagent_is_pointed_out_when_that_goes() {
    for command in ["mode notes proxy", "disable", "uninstall --yes"] {
        let sandbox = enabled();
        sandbox.configure(GLOBAL_CONFIG, &[], json!({ "agent": { "notes": { "model": "a/b" } } }));
        assert_has(&sandbox.ok(command), "opencode/opencode.json adjusted a subagent");
    }
}
