//! What happens when people, and OpenCode, edit the config after us.

use serde_json::json;

use crate::support::{Sandbox, local};
use crate::{CONFIG, assert_has, assert_lacks};

fn enabled() -> Sandbox {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    sandbox.ok("enable");
    sandbox
}

fn remove(config: &mut serde_json::Value, pointer: &str, key: &str) {
    config.pointer_mut(pointer).unwrap().as_object_mut().unwrap().shift_remove(key).unwrap();
}

#[test]
fn reformatting_needs_no_sync_and_does_not_stop_uninstall() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| {
        config["$schema"] = "https://opencode.ai/config.json".into();
        config["agent"]["build"]["model"] = "a/b".into();
        config["agent"]["build"]["tools"]["bash"] = false.into();
    });
    sandbox.ok("status --check");
    sandbox.ok("uninstall --yes");
    let agent = json!({ "build": { "tools": { "bash": false }, "model": "a/b" } });
    let expected = json!({ "mcp": { "notes": local("notes"), "maps": local("maps") }, "agent": agent, "$schema": "https://opencode.ai/config.json" });
    assert_eq!(sandbox.json(CONFIG), expected);
}

#[test]
fn sync_adds_new_servers_and_drops_old_ones() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| {
        config["mcp"]["mail"] = local("mail");
        config["mcp"]["maps"]["enabled"] = false.into();
    });
    sandbox.refused("status --check");
    sandbox.ok("enable");
    let agents = &sandbox.json(CONFIG)["agent"];
    assert_eq!(agents["build"]["tools"], json!({ "notes_**": false, "mail_**": false }));
    assert_eq!((agents.get("maps"), &agents["notes"]["tools"]["mail_*"]), (None, &json!(false)));
}

#[test]
fn a_deleted_subagent_stays_deleted_until_it_is_asked_for() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| remove(config, "/agent", "notes"));
    assert_lacks(&sandbox.ok("route notes"), "@notes");
    for command in ["enable", "disable", "enable"] {
        sandbox.ok(command);
    }
    let status = sandbox.report("status");
    assert_eq!(
        (&status["unassigned"], &status["mcpVisibility"]["exposed"]),
        (&json!(["notes"]), &json!(["notes"]))
    );
    sandbox.ok("mode notes subagent");
    assert_eq!(sandbox.json(CONFIG)["agent"]["notes"]["mode"], "subagent");
}

#[test]
fn after_a_branch_switch_everything_is_written_again() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let original = sandbox.read(CONFIG);
    sandbox.ok("enable");
    let enabled = sandbox.tree();
    sandbox.write(CONFIG, original);
    sandbox.ok("enable");
    assert_eq!(sandbox.tree(), enabled);
}

#[test]
fn an_edited_subagent_keeps_the_edits_and_its_limits() {
    let sandbox = Sandbox::with(
        &["notes"],
        json!({ "agent": { "plan": { "tools": { "notes_*": false } } } }),
    );
    sandbox.ok("enable");
    sandbox.edit(CONFIG, |config| {
        config["agent"]["notes"]["description"] = "My words".into();
        config["agent"]["notes"]["model"] = "a/small".into();
        remove(config, "/agent/notes/tools", "grep");
        config["mcp"]["mail"] = local("mail");
    });
    for command in ["enable", "disable", "enable", "status --check"] {
        sandbox.ok(command);
    }
    let mut subagent = sandbox.json(CONFIG)["agent"]["notes"].clone();
    assert_eq!(
        (&subagent["description"], &subagent["model"]),
        (&json!("My words"), &json!("a/small"))
    );
    assert_eq!(
        (subagent["tools"].get("grep"), &subagent["tools"]["mail_*"]),
        (None, &json!(false))
    );

    assert_has(&sandbox.ok("uninstall --yes"), "Kept the subagent notes");
    subagent["tools"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("mcp-triage"));
    assert_eq!(sandbox.json(CONFIG)["agent"]["notes"], subagent);
    assert_eq!(sandbox.verdict("plan", "task", "notes"), "deny");
    assert_eq!(sandbox.verdict("build", "notes_read_item", "*"), "allow");
}

#[test]
fn a_flipped_disable_is_respected_and_reported() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| config["agent"]["plan"]["tools"]["notes_**"] = true.into());
    assert_has(&sandbox.ok("enable"), "you changed the rule that hides it");
    assert_eq!(sandbox.verdict("plan", "notes_read_item", "*"), "allow");
    assert_has(&sandbox.ok("uninstall --yes"), "agent.plan.tools.notes_**");
    assert_eq!(sandbox.json(CONFIG)["agent"], json!({ "plan": { "tools": { "notes_**": true } } }));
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
    let own = json!({ "type": "local", "command": ["mcp-triage", "serve"] });
    let sandbox = Sandbox::with(
        &["notes"],
        json!({ "mcp": { "router": own }, "agent": { "general": { "tools": { "notes_*": false } } } }),
    );
    sandbox.write("project/.opencode/commands/mcp-triage.md", "Mine");
    let original = sandbox.tree();
    sandbox.ok("enable");
    assert_eq!(sandbox.json(CONFIG)["mcp"].get("triage"), None);
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.tree(), original);
}

#[test]
fn renamed_files_are_followed_and_lookalikes_are_not() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let (writer, lookalike) = (
        "---\nmode: primary\n---\nWrite.",
        "---\nmode: primary\ntools:\n  \"notes_*\": false\n---\nAudit.",
    );
    sandbox.write("project/.opencode/agents/writer.md", writer);
    sandbox.write("project/.opencode/agents/audit.md", lookalike);
    let original = sandbox.read(CONFIG);
    sandbox.ok("enable");
    let moves = [
        (CONFIG, "project/.opencode/opencode.jsonc"),
        ("project/.opencode/agents/writer.md", "project/.opencode/agents/zed.md"),
    ];
    moves
        .iter()
        .for_each(|(from, to)| std::fs::rename(sandbox.path(from), sandbox.path(to)).unwrap());
    sandbox.ok("enable");
    assert_eq!(sandbox.verdict("zed", "task", "notes"), "allow");
    sandbox.ok("uninstall --yes");
    assert_eq!(moves.map(|(_, to)| sandbox.read(to)), [original, writer.to_owned()]);
    assert_eq!(sandbox.read("project/.opencode/agents/audit.md"), lookalike);
}

#[test]
fn an_edited_subagent_that_is_no_longer_needed_still_follows_the_rules() {
    let agents = json!({ "build": { "tools": { "notes_*": true } }, "plan": { "tools": { "notes_*": false } } });
    let sandbox =
        Sandbox::with(&["notes"], json!({ "tools": { "notes_*": false }, "agent": agents }));
    sandbox.ok("enable");
    sandbox.edit(CONFIG, |config| config["agent"]["notes"]["model"] = "a/small".into());
    sandbox.ok("mode notes direct");
    assert_eq!(sandbox.verdict("plan", "task", "notes"), "deny");
    sandbox.edit(CONFIG, |config| remove(config, "/agent/build", "tools"));
    sandbox.ok("enable");
    assert_eq!(sandbox.verdict("notes", "notes_read_item", "*"), "deny");
}

#[test]
fn a_server_can_be_grouped_into_another_of_our_subagents() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| {
        config["agent"]["notes"]["tools"]["maps_*"] = true.into();
        remove(config, "/agent", "maps");
    });
    sandbox.ok("enable");
    let status = sandbox.report("status");
    assert_eq!(
        (&status["routingMap"][0]["mcps"], &status["upToDate"]),
        (&json!(["notes", "maps"]), &json!(true))
    );
}

#[test]
fn what_opencode_drops_in_our_folder_goes_with_it() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let original = sandbox.tree();
    sandbox.ok("enable");
    sandbox.write("project/.opencode/.gitignore", "node_modules\npackage.json\n.gitignore");
    sandbox
        .write("project/.opencode/package.json", r#"{"dependencies":{"@opencode-ai/plugin":"1"}}"#);
    sandbox.write("project/.opencode/node_modules/x/index.js", "");
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.tree(), original);

    sandbox.ok("enable");
    sandbox.write("project/.opencode/package.json", r#"{"dependencies":{"mine":"1"}}"#);
    sandbox.ok("uninstall --yes");
    assert!(sandbox.path("project/.opencode/package.json").exists());
}

#[test]
fn a_rule_that_the_user_put_after_ours_still_wins() {
    for (block, value, verdict) in
        [("tools", json!(true), "allow"), ("permission", json!("ask"), "ask")]
    {
        let sandbox = enabled();
        sandbox.edit(CONFIG, |config| {
            config["agent"]["build"][block]["notes_read_item"] = value.clone();
            config["mcp"]["mail"] = local("mail");
        });
        sandbox.ok("enable");
        sandbox.ok("status --check");
        assert_eq!(sandbox.verdict("build", "notes_read_item", "*"), verdict);
        assert_eq!(sandbox.verdict("build", "notes_write_item", "*"), "deny");
        assert_has(&sandbox.ok("route notes"), "@notes");
        sandbox.ok("mode notes direct");
        assert_eq!(sandbox.verdict("build", "notes_write_item", "*"), "allow");
        sandbox.ok("uninstall --yes");
        assert_eq!(
            sandbox.json(CONFIG)["agent"],
            json!({ "build": { block: { "notes_read_item": value } } })
        );
    }
}

#[test]
fn a_deny_on_a_subagent_is_not_undone_beside_a_global_install() {
    let sandbox = Sandbox::with(&["shop"], json!({}));
    sandbox.configure(crate::GLOBAL_CONFIG, &["wiki"], json!({}));
    sandbox.ok("enable --global");
    sandbox.ok("enable");
    sandbox.edit(CONFIG, |config| {
        config["agent"]["shop"]["permission"] = json!({ "shop_delete_item": "deny" })
    });
    assert_eq!(sandbox.report("enable")["servers"][1]["through"], "@shop");
    assert_lacks(&sandbox.ok("status --check"), "rights");
}

#[test]
fn a_users_rule_in_our_spelling_outlasts_a_personal_install() {
    for mode in ["subagent", "proxy"] {
        let sandbox = Sandbox::with(
            &["gh"],
            json!({ "agent": { "plan": { "permission": { "gh_**": "deny" } } } }),
        );
        sandbox.commit();
        for command in
            [&format!("enable --personal --mode {mode}"), "enable", "disable", "uninstall --yes"]
        {
            sandbox.ok(command);
            assert_eq!(sandbox.git("status --porcelain"), "", "{mode}: {command}");
        }
    }
}

#[test]
fn an_edited_subagent_of_the_team_gets_a_personal_ask_and_keeps_its_deny() {
    let sandbox = Sandbox::with(&["gh"], json!({}));
    sandbox.write(
        crate::GLOBAL_CONFIG,
        json!({ "agent": { "build": { "permission": { "gh_*": "ask" } } } }).to_string(),
    );
    sandbox.ok("enable");
    sandbox.edit(CONFIG, |config| {
        config["agent"]["gh"]["permission"] = json!({ "gh_delete_item": "deny" })
    });
    sandbox.commit();
    sandbox.ok("enable");
    let subagent = &sandbox.agents()["gh"];
    assert_eq!(
        ["gh_read_item", "gh_delete_item"].map(|tool| subagent.action(tool, "*")),
        ["ask", "deny"]
    );
}
