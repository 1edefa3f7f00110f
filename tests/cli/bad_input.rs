use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Sandbox, wait_until};
use crate::{CONFIG, LOCK, assert_has, assert_lacks};

#[test]
fn a_config_that_opencode_rejects_is_named_with_its_line_and_cause() {
    let deep = format!("\"x\": {}{}", "[".repeat(200), "]".repeat(200));
    let cases = [
        ("'a': 1", "double quotes"),
        ("\"a\": 1 \"b\": SECRET", "expected comma"),
        ("# note", "comments start with //"),
        ("\"a\": \"SECRET\t\"", "raw tab"),
        ("\"tools\": null", "`tools` must be an object"),
        ("\"tools\": { \"x\": \"SECRET\" }", "`tools.x` must be true or false"),
        ("\"permission\": { \"bash\": \"SECRET\" }", "`permission.bash` must be one of"),
        ("\"permissions\": {}", "the key is `permission`"),
        ("\"mcp\": { \"a\": { \"type\": \"local\" } }", "`mcp.a` lacks `command`"),
        (
            "\"mcp\": { \"a\": { \"type\": \"local\", \"command\": \"SECRET\" } }",
            "must be a list of strings",
        ),
        ("\"agent\": { \"a\": { \"mode\": \"boss\" } }", "`agent.a.mode` must be one of"),
        ("\"default_agent\": \"general\"", "no visible primary agent"),
        ("\"share\": true", "`share` must be one of"),
        ("\"a\": 1 /* {file:./gone} */", "does not exist"),
        ("\"a\": \"{env:QUOTED}\"", "expected comma"),
        (&deep, "deeper than the limit of 128"),
    ];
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
    }
}

#[test]
fn files_that_cannot_be_a_config_are_refused() {
    let huge = format!("{{}}{}", " ".repeat(8 << 20));
    let cases: [(&[u8], &str); 5] = [
        (b" \n", "there is no value"),
        (b"[]", "the top level must be an object"),
        (b"\xff\xfe{\0}\0", "opencode.json:1: the text is not UTF-8"),
        (b"{\n// caf\xe9\n}", "opencode.json:2: the text is not UTF-8"),
        (huge.as_bytes(), "larger than the limit of 8 MiB"),
    ];
    for (bytes, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.write(CONFIG, bytes);
        assert_has(&sandbox.refused("enable"), cause);
    }
}

#[test]
fn a_fault_in_front_matter_is_named_with_its_line() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox
        .write("project/.opencode/agents/a.md", "---\nmode: primary\ntools:\n  bash: maybe\n---\n");
    assert_has(&sandbox.refused("enable"), "a.md:4: `tools.bash` must be true or false");
}

#[test]
fn a_read_only_config_is_left_alone() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    fs::set_permissions(sandbox.path(CONFIG), fs::Permissions::from_mode(0o444)).unwrap();
    assert_has(&sandbox.refused("enable"), "opencode.json is read-only");
}

#[test]
fn a_damaged_or_newer_lock_stops_every_change() {
    let edit = |file: &str, edit| {
        json!({ "version": 2, "enabled": true, "files": { file: { "edits": [edit] } } }).to_string()
    };
    let addition = json!({ "op": "add", "at": [], "members": { "a": 1 } });
    let cases = [
        ("{\n<<<<<<< HEAD".to_owned(), "mcp-triage.json:2: the lock file is damaged"),
        ("{\"version\": 2}".to_owned(), "damaged"),
        ("{\"version\": 3}".to_owned(), "from a newer release"),
        (
            edit("../home/.config/opencode/opencode.json", addition.clone()),
            "not one of OpenCode's files",
        ),
        (edit("package.json", addition), "not one of OpenCode's files"),
        (
            edit(
                "opencode.json",
                json!({ "op": "replace", "at": ["a"], "was": "\"{file:/x}\"", "now": 1 }),
            ),
            "never makes",
        ),
        (
            json!({ "version": 2, "enabled": true, "files": {}, "folders": ["src"] }).to_string(),
            "not one of OpenCode's files",
        ),
    ];
    for (lock, cause) in cases {
        let sandbox = Sandbox::with(&["notes"], json!({}));
        sandbox.write(LOCK, lock);
        for command in ["enable", "disable", "uninstall --yes"] {
            assert_has(&sandbox.refused(command), cause);
        }
    }
}

#[test]
fn a_file_that_changes_after_it_was_read_is_not_overwritten() {
    // git is asked after the config is read and before it is written, so a stand-in can edit it then.
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.write("bin/git", "#!/bin/sh\necho '// late' >> opencode.json\n");
    fs::set_permissions(sandbox.path("bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
    let original = sandbox.read(CONFIG);
    // A script cannot start while another test's fork still holds it open for writing.
    wait_until("the script runs", || sandbox.program(sandbox.path("bin/git")).status().is_ok());
    let run = sandbox.run(&["enable", "--offline"]);
    assert_eq!(run.code, Some(1));
    assert_has(&run.stderr, "changed while mcp-triage was working");
    assert_eq!(sandbox.read(CONFIG), original + "// late\n// late\n");
    assert!(!sandbox.path(LOCK).exists());
}

#[test]
fn with_no_server_it_says_where_it_looked() {
    let sandbox = Sandbox::new();
    sandbox.write(CONFIG, "{}");
    let output = sandbox.refused("enable");
    assert_has(&output, "no MCP server is configured");
    assert_has(&output, "opencode.json (found)");
    assert_has(&output, "~/.config/opencode/opencode.jsonc");
    assert_has(&sandbox.ok("status"), "No MCP server is configured");
}

#[test]
fn uninstall_without_a_terminal_only_previews() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --offline");
    assert_has(&sandbox.ok("disable --dry-run"), "- \"notes_*\": false");
    let output = sandbox.refused("uninstall");
    assert_has(&output, "agent.build.tools: notes_*");
    assert_has(&output, "--yes");
}

#[test]
fn wrong_usage_exits_with_2_and_suggests() {
    let run = Sandbox::new().run(&["stauts"]);
    assert_eq!(run.code, Some(2));
    assert_has(&run.stderr, "'status'");
    assert_has(
        &Sandbox::with(&["notes"], json!({})).refused("mode ntoes lazy"),
        "did you mean `notes`?",
    );
}
