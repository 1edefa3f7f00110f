//! Installs of earlier releases uninstall to their original bytes, and upgrade with one `enable`.

use mcp_triage::opencode::Major;
use serde_json::json;

use crate::support::released::{after, before, cases};
use crate::support::rights::assert_no_gains;
use crate::support::{Sandbox, assert_same_files, local};
use crate::{CONFIG, GLOBAL_CONFIG, LOCK, PERSONAL_CONFIG, PLUGIN, assert_has, assert_lacks};

/// Its subagent `notes` was edited, and so outlives `uninstall`.
const EDITED: &str = "lock-3-edited";

fn unedited_cases() -> impl Iterator<Item = String> {
    cases().into_iter().filter(|case| case != EDITED)
}

fn upgraded(case: &str) -> Sandbox {
    let sandbox = after(case);
    if sandbox.path("home/.config/opencode/mcp-triage.json").exists() {
        sandbox.ok("enable --offline --global");
    }
    sandbox.ok("enable --offline");
    sandbox
}

#[track_caller]
fn assert_uninstalls(sandbox: &Sandbox, case: &str) {
    sandbox.ok_all(&["uninstall --yes", "uninstall --yes --global"]);
    assert_same_files(&sandbox.tree(), &before(case).tree(), case);
    assert!(!sandbox.path("project/.git/info/exclude").exists(), "{case}");
}

#[test]
fn each_uninstalls_to_the_original_bytes() {
    for case in unedited_cases() {
        assert_uninstalls(&after(&case), &case);
    }
}

#[test]
fn each_uninstalls_to_the_original_bytes_after_an_upgrade() {
    for case in unedited_cases() {
        assert_uninstalls(&upgraded(&case), &case);
    }
}

#[test]
fn one_enable_upgrades_each() {
    for case in cases() {
        let sandbox = upgraded(&case);
        assert_eq!(sandbox.json(LOCK)["version"], 4, "{case}");
        assert_eq!(sandbox.report("status")["upToDate"], true, "{case}");
    }
}

#[test]
fn an_upgrade_takes_our_rules_off_the_users_agents() {
    for case in cases().into_iter().filter(|case| case != "lock-3-no-plugin") {
        let major = if case == "lock-3-native" { Major::V2 } else { Major::V1 };
        let (original, now) = (before(&case).agents_on(major), upgraded(&case).agents_on(major));
        for (name, agent) in &original {
            let mut rules = now[name].rules.clone();
            rules.retain(|[permission, ..]| !permission.ends_with("_**"));
            assert_eq!(rules, agent.rules, "{case}: {name}");
        }
        assert_no_gains(&original, &now, &["notes", "maps", "repo"], &case);
    }
}

#[test]
fn an_upgrade_keeps_each_mode() {
    let every_mode =
        json!({ "notes": "subagent", "maps": "lazy", "mail": "proxy", "clock": "direct" });
    let expected = [
        ("lock-2-modes", every_mode.clone()),
        ("lock-2-both-scopes", json!({ "notes": "lazy", "maps": "subagent" })),
        ("lock-2-disabled", json!({ "notes": "lazy", "maps": "lazy" })),
        ("lock-3-modes", every_mode),
        ("lock-3-both-scopes", json!({ "notes": "lazy", "maps": "subagent" })),
        ("lock-3-disabled", json!({ "notes": "lazy", "maps": "lazy" })),
        ("lock-3-team", json!({ "notes": "subagent", "diary": "proxy" })),
        ("lock-3-windows", json!({ "notes": "subagent", "maps": "proxy" })),
        (
            "lock-3-no-plugin",
            json!({ "notes": "subagent", "maps": "lazy", "mail": "proxy", "clock": "proxy" }),
        ),
    ];
    for (case, modes) in expected {
        assert_eq!(upgraded(case).modes(), modes, "{case}");
    }
}

#[test]
fn an_upgrade_keeps_the_options_of_a_mode() {
    assert_eq!(upgraded("lock-2-modes").json(LOCK)["servers"]["maps"]["idleTimeout"], 45);
    let servers = upgraded("lock-3-modes").json(LOCK)["servers"].take();
    assert_eq!(servers["maps"]["idleTimeout"], 45);
    assert_eq!(servers["mail"]["noResources"], true);
}

#[test]
fn an_upgrade_gives_the_servers_their_entries_back() {
    for case in ["lock-2-modes", "lock-3-modes"] {
        let mut servers = upgraded(case).json(CONFIG)["mcp"].take();
        servers.as_object_mut().unwrap().shift_remove("triage");
        assert_eq!(servers, before(case).json(CONFIG)["mcp"], "{case}");
    }
}

#[test]
fn an_upgrade_keeps_how_the_servers_were_arranged() {
    let sandbox = upgraded("lock-3-arranged");
    assert_eq!(sandbox.subagents(CONFIG), ["notes", "travel"]);
    assert_eq!(sandbox.json(CONFIG)["agent"]["travel"]["model"], "cheap/small");
    assert_eq!(sandbox.json(LOCK)["servers"]["notes"]["pins"], json!({ "notes_read_item": true }));
}

#[test]
fn an_upgrade_stays_without_the_plugin() {
    let sandbox = upgraded("lock-3-no-plugin");
    assert!(!sandbox.path(PLUGIN).exists());
    assert_eq!(sandbox.exposed(), json!([]));
}

#[test]
fn an_upgrade_keeps_personal_entries_out_of_git() {
    let sandbox = upgraded("lock-3-team");
    assert_eq!(sandbox.disables(PERSONAL_CONFIG), ["diary"]);
    for text in sandbox.team_files().values() {
        assert_lacks(text, "diary");
    }
}

#[test]
fn an_upgrade_keeps_the_users_edits_to_a_subagent() {
    let subagent = upgraded(EDITED).json(CONFIG)["agent"]["notes"].take();
    assert_eq!(subagent["description"], "Our meeting notes");
    assert_eq!(subagent["temperature"], 0.2);
    assert_eq!(subagent["permission"], json!({ "notes_delete_item": "deny" }));
    assert_eq!(subagent["tools"], json!({ "*": false, "mcp-triage:notes": false }));
}

#[test]
fn an_upgrade_does_not_bring_a_deleted_subagent_back() {
    assert_eq!(upgraded(EDITED).subagents(CONFIG), ["notes", "mail"]);
    assert_eq!(upgraded("lock-2-deleted-subagent").subagents(CONFIG), ["notes"]);
}

#[test]
fn an_edited_subagent_that_uninstall_keeps_grants_nothing() {
    for sandbox in [after(EDITED), upgraded(EDITED)] {
        assert_has(&sandbox.ok("uninstall --yes"), "Kept the subagent notes");
        let mut config = sandbox.json(CONFIG);
        let agents = config.as_object_mut().unwrap().shift_remove("agent").unwrap();
        assert_eq!(config, before(EDITED).json(CONFIG));
        assert_eq!(Vec::from_iter(agents.as_object().unwrap().keys()), ["notes"]);
        assert_eq!(agents["notes"]["description"], "Our meeting notes");
        assert!(!sandbox.agents().contains_key("notes"));
    }
}

#[test]
fn an_older_global_install_is_pointed_out() {
    for case in ["lock-2-both-scopes", "lock-3-both-scopes"] {
        assert_has(&after(case).ok("status"), "mcp-triage enable --global");
    }
}

#[test]
fn only_a_command_upgrades_tracked_files() {
    let sandbox = after("lock-2-strict-agents");
    sandbox.commit();
    // That release recorded consent under the hash of the project's path.
    let hash = mcp_triage::base::text::fingerprint(sandbox.cwd.to_str().unwrap());
    sandbox.write(&format!("state/mcp-triage/enabled/{hash}"), "");
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    assert_has(&sandbox.sync(), "mcp-triage enable");
    assert_eq!(sandbox.git("status --porcelain"), "");
    assert_has(&sandbox.ok("enable"), "Teammates must upgrade");
}

#[test]
fn a_description_that_leaked_is_written_anew() {
    let sandbox = after("lock-2-deleted-subagent");
    for file in [CONFIG, LOCK] {
        sandbox.replace(file, "notes: read item", "notes: at postgres://app:hunter2@db");
    }
    let output = sandbox.ok("enable --dry-run") + &sandbox.ok("enable");
    assert_lacks(&(output + &sandbox.read(CONFIG) + &sandbox.read(LOCK)), "hunter2");
}

#[test]
fn without_a_lock_file_of_version_2_each_entry_is_named() {
    let sandbox = after("lock-2-modes");
    sandbox.remove(LOCK);
    sandbox.refused("enable");
    insta::assert_snapshot!(sandbox.transcript("uninstall --yes"));
}

#[test]
fn without_a_lock_file_of_version_3_the_entries_are_known_by_their_spelling() {
    for case in ["lock-3-modes", "lock-3-arranged", "lock-3-no-plugin", "lock-3-strict-agents"] {
        let sandbox = after(case);
        sandbox.remove(LOCK);
        assert_uninstalls(&sandbox, case);
    }
}

#[test]
fn our_wrapper_comes_off_an_entry_that_was_renamed() {
    for case in ["lock-2-modes", "lock-3-modes", "lock-3-no-plugin"] {
        for commands in [&["uninstall --yes"][..], &["enable --offline", "uninstall --yes"]] {
            let sandbox = after(case);
            sandbox.edit(CONFIG, |config| {
                let servers = config["mcp"].as_object_mut().unwrap();
                let entry = servers.shift_remove("maps").unwrap();
                servers.insert("atlas".to_owned(), entry);
            });
            sandbox.ok_all(commands);
            let command = &sandbox.json(CONFIG)["mcp"]["atlas"]["command"];
            assert_eq!(command, &local("maps")["command"], "{case}: {commands:?}");
        }
    }
}

#[test]
fn a_renamed_markdown_agent_is_followed() {
    for case in ["lock-2-strict-agents", "lock-3-strict-agents"] {
        let (sandbox, agents) = (after(case), "project/.opencode/agents");
        let (old, new) = (format!("{agents}/writer.md"), format!("{agents}/author.md"));
        std::fs::rename(sandbox.path(&old), sandbox.path(&new)).unwrap();
        sandbox.ok("uninstall --yes");
        assert_eq!(sandbox.read(&new), before(case).read(&old), "{case}");
    }
}

#[test]
fn a_copied_agent_whose_rules_may_be_the_users_is_named() {
    let (sandbox, agents) = (after("lock-2-strict-agents"), "project/.opencode/agents");
    let copy = sandbox.read(&format!("{agents}/writer.md")) + "More.";
    sandbox.write(&format!("{agents}/copy.md"), copy);
    assert_has(&sandbox.refused("uninstall --yes"), "copy.md:4: tools.notes_*");
}
