//! Each fault is named with its file, its cause and the way on, and nothing is written.

use std::fs;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::Sandbox;
use crate::{CONFIG, GLOBAL_CONFIG, LOCK, assert_has, assert_lacks};

#[test]
fn a_config_that_opencode_rejects_is_named_with_its_line() {
    let deep = format!("\"x\": {}{}", "[".repeat(200), "]".repeat(200));
    let cases = [
        ("'a': 1", "double quotes"),
        ("\"a\": 1 \"b\": SECRET", "expected comma"),
        ("# note", "comments start with //"),
        ("\"a\": \"SECRET\t\"", "raw tab"),
        ("\"tools\": null", "`tools` must be an object"),
        ("\"tools\": { \"x\": \"SECRET\" }", "`tools.x` must be true or false"),
        ("\"permission\": { \"bash\": \"SECRET\" }", "`permission.bash` must be one of"),
        ("\"permissions\": {}", "its key is `permission`"),
        ("\"mcp\": { \"a\": { \"type\": \"local\" } }", "`mcp.a` lacks `command`"),
        (
            "\"mcp\": { \"a\": { \"type\": \"local\", \"command\": \"SECRET\" } }",
            "must be a list of strings",
        ),
        ("\"agent\": { \"a\": { \"mode\": \"boss\" } }", "`agent.a.mode` must be one of"),
        ("\"default_agent\": \"general\"", "no visible primary agent"),
        ("\"a\": 1 /* {file:./gone} */", "does not exist"),
        ("\"a\": \"{env:QUOTED}\"", "expected comma"),
        (&deep, "deeper than the limit of 128"),
    ];
    let mut transcript = String::new();
    for (member, cause) in cases {
        let mut sandbox = Sandbox::new();
        sandbox.set("QUOTED", "SECRET\" \"x");
        sandbox.set("LINES", "\n\n\n");
        sandbox.write(CONFIG, format!("{{ {{env:LINES}}\n  \"model\": \"a/b\",\n  {member}\n}}\n"));
        for command in ["enable", "status"] {
            let output = sandbox.refused(command);
            assert_has(&output, "opencode.json:3: ");
            assert_has(&output, cause);
            assert_has(&output, "hint: ");
            assert_lacks(&output, "SECRET");
        }
        transcript += &sandbox.transcript("enable");
    }
    assert_snapshot!(transcript);
}

#[test]
fn files_that_cannot_be_a_config_are_refused() {
    let huge = format!("{{}}{}", " ".repeat(8 << 20));
    let cases: [(&[u8], &str); 5] = [
        (b" \n", "there is no value"),
        (b"[]", "the top level must be an object"),
        (b"\xff\xfe{\0}\0", "opencode.json:1: the text is not UTF-8"),
        (b"{\n\xe9}", "opencode.json:2: the text is not UTF-8"),
        (huge.as_bytes(), "larger than the limit of 8 MiB"),
    ];
    let mut transcript = String::new();
    for (bytes, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.write(CONFIG, bytes);
        assert_has(&sandbox.refused("enable"), cause);
        transcript += &sandbox.transcript("enable");
    }
    assert_snapshot!(transcript);
}

#[test]
fn a_fault_in_front_matter_is_named_with_its_line() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox
        .write("project/.opencode/agents/a.md", "---\nmode: primary\ntools:\n  bash: maybe\n---\n");
    assert_snapshot!(sandbox.transcript("enable"));
}

#[test]
fn a_read_only_config_is_left_alone() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let mut permissions = fs::metadata(sandbox.path(CONFIG)).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(sandbox.path(CONFIG), permissions).unwrap();
    sandbox.refused("enable");
    assert_snapshot!(sandbox.transcript("enable"));
}

#[test]
fn a_damaged_or_newer_lock_stops_every_change() {
    let edit = |file: &str, edit| {
        json!({ "version": 2, "enabled": true, "files": { file: { "edits": [edit] } } }).to_string()
    };
    let current = |configs, owned_files| {
        json!({ "version": 4, "enabled": true, "servers": {}, "configs": configs, "ownedFiles": owned_files }).to_string()
    };
    let addition = json!({ "op": "add", "at": [], "members": { "a": 1 } });
    let cases = [
        ("{\n<<<<<<< HEAD".to_owned(), "mcp-triage.json:2: the lock file is damaged"),
        ("{\"version\": 2}".to_owned(), "damaged"),
        ("{\"version\": 4}".to_owned(), "damaged"),
        ("{\"version\": 5}".to_owned(), "from a newer release"),
        (current(json!({ "package.json": {} }), json!({})), "not one of OpenCode's files"),
        (current(json!({}), json!({ "src/main.rs": ["0"] })), "not one of OpenCode's files"),
        (
            edit("../home/.config/opencode/opencode.json", addition.clone()),
            "not one of OpenCode's files",
        ),
        (edit("package.json", addition), "not one of OpenCode's files"),
        (
            edit(
                "opencode.json",
                json!({ "op": "replace", "at": ["mcp", "a", "enabled"], "was": "\"{file:/x}\"", "now": 1 }),
            ),
            "never makes",
        ),
        (
            json!({ "version": 2, "enabled": true, "files": {}, "folders": ["src"] }).to_string(),
            "not one of OpenCode's files",
        ),
    ];
    let mut transcript = String::new();
    for (lock, cause) in cases {
        let sandbox = Sandbox::with(&["notes"], json!({}));
        sandbox.write(LOCK, lock);
        for command in ["enable", "disable", "uninstall --yes"] {
            assert_has(&sandbox.refused(command), cause);
        }
        transcript += &sandbox.transcript("enable");
    }
    assert_snapshot!(transcript);
}

#[test]
#[cfg(unix)]
fn a_file_that_changes_after_it_was_read_is_not_overwritten() {
    // git is asked after the config is read and before it is written, so a stand-in can edit it then.
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.script("git", "echo '// late' >> opencode.json");
    let original = sandbox.read(CONFIG);
    let run = sandbox.run(&["enable", "--offline"]);
    assert_eq!(run.code, Some(1));
    assert_has(&run.stderr, "changed while mcp-triage was working");
    assert_eq!(sandbox.read(CONFIG).replace("// late\n", ""), original);
    assert_has(&sandbox.read(CONFIG), "// late\n");
    assert!(!sandbox.path(LOCK).exists());
}

#[test]
fn with_no_server_it_says_where_it_looked() {
    let sandbox = Sandbox::new();
    sandbox.write(CONFIG, "{}");
    sandbox.refused("enable");
    assert_snapshot!(sandbox.transcript("enable") + &sandbox.transcript("status"));
}

#[test]
fn a_global_install_with_only_a_projects_servers_points_to_the_project() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    assert_has(&sandbox.refused("enable --global"), "run this there without --global");
}

#[test]
fn uninstall_without_a_terminal_only_previews() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --offline");
    sandbox.refused("uninstall");
    assert_snapshot!(sandbox.transcript("disable --dry-run"));
}

#[test]
fn a_mistyped_word_gets_a_suggestion() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    assert_snapshot!(sandbox.transcript("stauts") + &sandbox.transcript("mode ntoes lazy"));
}

#[test]
fn a_placeholder_in_place_of_a_block_that_we_edit_is_named() {
    let mut sandbox = Sandbox::with(&["notes"], json!({ "agent": 0 }));
    sandbox.replace(CONFIG, ": 0", ": {env:AGENTS}");
    sandbox.set("AGENTS", "{}");
    assert_snapshot!(sandbox.transcript("enable --offline"));
}

#[test]
fn uninstall_stops_at_entries_in_a_block_of_the_wrong_shape() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --offline");
    sandbox.edit(CONFIG, |config| config["agent"] = json!([config["agent"]]));
    assert_has(&sandbox.refused("uninstall --yes"), "`agent`");
}

#[test]
fn enable_writes_nothing_that_a_later_command_would_refuse() {
    let many = Sandbox::with_many(2001);
    let large = Sandbox::with(&["notes"], json!({ "username": "x".repeat((8 << 20) - 300) }));
    let mut transcript = String::new();
    for sandbox in [many, large] {
        transcript += &sandbox.transcript("enable --offline");
        assert!(!sandbox.path(LOCK).exists());
    }
    assert_snapshot!(transcript);
}

#[test]
fn a_rule_in_our_spelling_stops_enable() {
    let mut transcript = String::new();
    for (file, block, value) in [
        (CONFIG, "tools", json!(false)),
        (CONFIG, "permission", json!("ask")),
        (GLOBAL_CONFIG, "permission", json!("ask")),
    ] {
        let sandbox = Sandbox::with(&["notes"], json!({}));
        sandbox.write(GLOBAL_CONFIG, "{}");
        sandbox.edit(file, |config| {
            config[block] = json!({ "notes_**": value, "notes_read_item": value });
        });
        sandbox.refused("enable --offline");
        transcript += &sandbox.transcript("enable --offline");
    }
    assert_snapshot!(transcript);
}

#[test]
fn a_merge_conflict_in_the_config_stops_every_change() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --offline");
    let conflict =
        "{\n<<<<<<< HEAD\n  \"model\": \"a/b\",\n=======\n  \"model\": \"a/c\",\n>>>>>>> topic\n";
    sandbox.replace(CONFIG, "{\n", conflict);
    for version in ["1", "2"] {
        for command in ["enable", "disable", "uninstall --yes"] {
            let output = sandbox.refused(&format!("{command} --opencode {version}"));
            for part in ["opencode.json:2: ", "merge conflict", "hint: "] {
                assert_has(&output, part);
            }
        }
    }
}

#[test]
fn uninstall_reports_no_success_that_left_an_entry() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --offline");
    sandbox.remove(LOCK);
    sandbox.replace(CONFIG, "{\n", "{\n<<<<<<< HEAD\n");
    assert_has(&sandbox.refused("uninstall --yes"), "opencode.json:2: ");
}

#[test]
fn a_rule_in_our_spelling_that_is_added_beside_our_entries_stops_enable() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --offline");
    sandbox.edit(CONFIG, |config| config["permission"] = json!({ "notes_**": "ask" }));
    assert_has(&sandbox.refused("enable --offline"), "`notes_**` is how mcp-triage spells");
}
