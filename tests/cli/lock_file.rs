//! The lock file: its size, and what happens when it is missing or describes other files.

use std::fs;

use serde_json::json;

use crate::support::{Sandbox, assert_same_files, local};
use crate::{CONFIG, GLOBAL_CONFIG, LOCK, PERSONAL_LOCK, assert_has};

/// It needs a personal part too, and `repo` gets no disable.
fn varied() -> Sandbox {
    let agents = json!({
        "build": { "permission": { "*_delete_item": "ask" } },
        "general": { "tools": { "maps_*": false } },
    });
    let sandbox =
        Sandbox::with(&["notes", "maps", "repo", "repo_search"], json!({ "agent": agents }));
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox
}

#[test]
fn a_server_adds_one_line() {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    sandbox.ok("enable --offline");
    let before = sandbox.read(LOCK);
    sandbox.edit(CONFIG, |config| {
        config["mcp"].as_object_mut().unwrap().shift_insert(1, "mail".into(), local("mail"));
    });
    sandbox.ok("enable --offline");
    let after = sandbox.read(LOCK);
    let (added, kept): (Vec<&str>, Vec<&str>) =
        after.lines().partition(|line| line.contains("mail"));
    assert_eq!((added.len(), kept), (1, before.lines().collect()));
}

/// With no subagent or server of ours beside it, the rule could be the user's.
#[test]
fn a_lone_rule_without_any_lock_file_stops_uninstall() {
    let sandbox = varied();
    sandbox.ok_all(&["enable", "mode diary proxy"]);
    sandbox.remove(LOCK);
    sandbox.remove(PERSONAL_LOCK);
    assert_has(&sandbox.refused("uninstall --yes"), "tools.diary_**");
}

#[test]
fn without_lock_files_uninstall_still_gives_back_every_byte() {
    let histories: [&[&str]; 3] =
        [&["enable"], &["enable", "disable"], &["mode notes proxy", "mode diary lazy"]];
    for commands in histories {
        for lost in [&[LOCK][..], &[PERSONAL_LOCK], &[LOCK, PERSONAL_LOCK]] {
            for recovery in [&["uninstall --yes"][..], &["enable --offline", "uninstall --yes"]] {
                let sandbox = varied();
                let original = sandbox.tree();
                sandbox.ok_all(commands);
                for lock in lost.iter().filter(|lock| sandbox.path(lock).exists()) {
                    sandbox.remove(lock);
                }
                sandbox.ok_all(recovery);
                let context = format!("{commands:?}, without {lost:?}, {recovery:?}");
                assert_same_files(&sandbox.tree(), &original, &context);
            }
        }
    }
}

#[test]
fn the_choices_that_show_in_the_entries_outlast_it() {
    let sandbox = Sandbox::with(&["maps", "trains", "shop"], json!({}));
    sandbox.ok_all(&["enable --model m/m", "group travel maps trains", "mode shop proxy"]);
    let before = sandbox.read(CONFIG);
    sandbox.remove(LOCK);
    sandbox.ok("enable");
    assert_eq!(sandbox.read(CONFIG), before);
}

#[test]
fn a_lock_file_from_another_branch_leaves_nothing_behind() {
    let (sandbox, other) = (varied(), Sandbox::with(&["notes", "mail"], json!({})));
    let original = sandbox.tree();
    sandbox.ok("enable");
    other.ok("enable --mode lazy");
    sandbox.write(LOCK, other.read(LOCK));
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn its_layout_is_free_to_change() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --offline");
    sandbox.write(LOCK, format!("\u{feff}{:#}", sandbox.json(LOCK)).replace('\n', "\r\n"));
    sandbox.ok("status --check");
}

#[test]
fn files_that_it_does_not_name_do_not_block_uninstall() {
    let strangers: [(&str, &[u8]); 5] = [
        ("project/.opencode/agents/old.md", b"---\nmode: subagent\n---\nDon\x92t."),
        ("project/.opencode/agents/bad.md", b"---\ntools: 3\n---\n"),
        ("project/opencode.jsonc", b"{ <<<<<<<"),
        (GLOBAL_CONFIG, br#"{ "permissions": [] }"#),
        ("home/.config/opencode/mcp-triage.json", br#"{ "version": 99 }"#),
    ];
    for (file, bytes) in strangers {
        let [sandbox, twin] = [(); 2].map(|()| Sandbox::with(&["notes"], json!({})));
        sandbox.ok("enable --offline");
        [&sandbox, &twin].iter().for_each(|project| project.write(file, bytes));
        sandbox.ok("uninstall --yes");
        assert_same_files(&sandbox.tree(), &twin.tree(), file);
    }
}

#[test]
fn an_empty_folder_that_was_there_stays() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    fs::create_dir_all(sandbox.path("project/.opencode/commands")).unwrap();
    let original = sandbox.tree();
    sandbox.ok_all(&["enable --offline", "disable", "enable --offline", "uninstall --yes"]);
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn a_dry_run_writes_nothing_anywhere() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok_all(&["enable --dry-run", "disable --dry-run", "mode notes lazy --dry-run"]);
    assert!(["cache", "state", "data", LOCK].iter().all(|path| !sandbox.path(path).exists()));
}

#[test]
fn without_it_a_wrapper_that_has_no_sign_is_named() {
    let wrapped = json!({ "type": "local", "command": ["mcp-triage", "wrap", "--", "notes"] });
    let sandbox = Sandbox::with(&[], json!({ "mcp": { "notes": wrapped } }));
    assert_has(&sandbox.refused("uninstall --yes"), "mcp.notes.command");
}

#[test]
fn a_disable_that_it_does_not_list_stops_uninstall() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --offline --mode proxy");
    let stale = sandbox.read(LOCK);
    sandbox.edit(CONFIG, |config| config["mcp"]["maps"] = local("maps"));
    sandbox.ok("enable --offline");
    sandbox.write(LOCK, stale);
    assert_has(&sandbox.refused("uninstall --yes"), "maps_**");
}

#[test]
fn without_it_a_rule_in_our_spelling_for_no_known_server_stays_the_users() {
    let sandbox = Sandbox::with(&["notes"], json!({ "tools": { "vault_**": false } }));
    let original = sandbox.tree();
    sandbox.ok("enable --offline");
    sandbox.remove(LOCK);
    sandbox.ok_all(&["enable --offline", "uninstall --yes"]);
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn without_it_the_plugin_is_removed_though_the_config_has_no_entry_left() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let (original, config) = (sandbox.tree(), sandbox.read(CONFIG));
    sandbox.ok("enable --offline");
    sandbox.remove(LOCK);
    sandbox.write(CONFIG, config);
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}
