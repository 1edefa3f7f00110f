//! The lock file: its size, and what happens when it is missing or describes other files.

use std::fs;

use serde_json::json;

use crate::support::{Sandbox, assert_same_files, local};
use crate::{CONFIG, GLOBAL_CONFIG, LOCK, PERSONAL_LOCK, assert_has};

const WRITER: &str = "project/.opencode/agents/writer.md";
const PRIMARY: &str = "---\nmode: primary\n---\nWrite.\n";

fn varied() -> Sandbox {
    let agents = json!({
        "build": { "permission": { "*_delete_item": "ask" } },
        "plan": { "permission": { "notes_*": "deny", "deploy": "deny" } },
        "general": { "tools": { "maps_*": false } },
    });
    let sandbox =
        Sandbox::with(&["notes", "maps", "repo", "repo_search"], json!({ "agent": agents }));
    sandbox.write(WRITER, PRIMARY);
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox
}

fn in_every_mode() -> Sandbox {
    let sandbox = Sandbox::with(&["notes", "maps", "mail", "clock"], json!({}));
    sandbox.edit(CONFIG, |config| config["mcp"]["clock"]["enabled"] = true.into());
    sandbox
}

#[test]
fn six_servers_take_under_sixty_lines_and_a_seventh_adds_a_few() {
    let sandbox =
        Sandbox::with(&["github", "playwright", "memory", "notion", "sentry", "linear"], json!({}));
    sandbox.ok("enable --offline");
    let six = sandbox.read(LOCK);
    assert!(six.lines().map(|line| line.len() / 120 + 1).sum::<usize>() <= 60, "{six}");
    sandbox.edit(CONFIG, |config| config["mcp"]["slack"] = local("slack"));
    sandbox.ok("enable --offline");
    assert!(sandbox.read(LOCK).lines().filter(|line| !six.contains(line)).count() <= 5);
}

#[test]
fn without_lock_files_our_entries_are_recognised() {
    type Case = (fn() -> Sandbox, &'static [&'static str]);
    let cases: [Case; 3] = [
        (varied, &["enable"]),
        (varied, &["enable", "disable"]),
        (in_every_mode, &["mode maps lazy", "mode mail proxy", "mode clock proxy"]),
    ];
    for (make, commands) in cases {
        for recovery in [&["uninstall --yes"][..], &["enable", "uninstall --yes"]] {
            let sandbox = make();
            let original = sandbox.tree();
            commands.iter().for_each(|command| drop(sandbox.ok(command)));
            let hidden = sandbox.report("status")["servers"].take();
            [LOCK, PERSONAL_LOCK].iter().for_each(|lock| drop(fs::remove_file(sandbox.path(lock))));
            for command in recovery {
                sandbox.ok(command);
                if *command == "enable" && !commands.contains(&"disable") {
                    assert_eq!(sandbox.report("status")["servers"], hidden);
                }
            }
            assert_same_files(&sandbox.tree(), &original, &format!("{commands:?} {recovery:?}"));
        }
    }
}

#[test]
fn a_lock_file_from_another_branch_leaves_nothing_behind() {
    let (sandbox, other) = (varied(), Sandbox::with(&["notes", "mail"], json!({})));
    let original = sandbox.tree();
    sandbox.ok("enable");
    other.ok("enable --offline --mode lazy");
    sandbox.write(LOCK, other.read(LOCK));
    assert_has(&sandbox.ok("uninstall --yes"), "Found entries of mcp-triage in opencode.json");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn a_copied_agent_does_not_make_our_disables_the_users() {
    let (sandbox, copy) =
        (Sandbox::with(&["notes"], json!({})), "project/.opencode/agents/copy.md");
    sandbox.write(WRITER, PRIMARY);
    sandbox.ok("enable");
    sandbox.write(copy, sandbox.read(WRITER).replace("primary", "subagent"));
    assert_has(&sandbox.refused("enable"), "copy.md:4: tools.notes_**");
    sandbox.write(copy, sandbox.read(WRITER) + "Briefly.");
    sandbox.ok("enable");
    assert_eq!(sandbox.verdict("copy", "task", "notes"), "allow");
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.read(copy), format!("{PRIMARY}Briefly."));
}

#[test]
fn a_deny_that_the_user_spelled_like_ours_stays_theirs() {
    let sandbox = Sandbox::with(
        &["notes"],
        json!({ "agent": { "plan": { "tools": { "notes_**": false } } } }),
    );
    let original = sandbox.tree();
    for _ in 0..2 {
        sandbox.ok("enable");
        assert_eq!(sandbox.verdict("plan", "task", "notes"), "deny");
    }
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn files_that_the_lock_does_not_name_do_not_block_uninstall() {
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
fn an_agent_in_windows_1252_counts_and_is_never_written() {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    let agent = b"---\nmode: primary\ntools:\n  notes_*: false\n---\nDon\x92t.";
    sandbox.write(WRITER, agent);
    sandbox.ok("enable");
    assert_eq!(sandbox.verdict("writer", "task", "notes"), "deny");
    assert_eq!(sandbox.verdict("writer", "maps_read_item", "*"), "deny");
    assert_eq!(fs::read(sandbox.path(WRITER)).unwrap(), agent);
}

#[test]
fn an_empty_folder_that_was_there_stays() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    fs::create_dir_all(sandbox.path("project/.opencode/commands")).unwrap();
    let original = sandbox.tree();
    for command in ["enable --offline", "disable", "enable --offline", "uninstall --yes"] {
        sandbox.ok(command);
    }
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn a_dry_run_writes_nothing_anywhere() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    for command in ["enable --dry-run", "disable --dry-run", "mode notes lazy --dry-run"] {
        sandbox.ok(command);
    }
    assert!(["cache", "state", "data", LOCK].iter().all(|path| !sandbox.path(path).exists()));
}

#[test]
fn a_wrap_with_no_sign_and_no_lock_file_is_named() {
    let wrapped = json!({ "type": "local", "command": ["mcp-triage", "wrap", "--", "notes"] });
    let sandbox = Sandbox::with(&[], json!({ "mcp": { "notes": wrapped } }));
    assert_has(&sandbox.refused("uninstall --yes"), "mcp.notes.command");
}
