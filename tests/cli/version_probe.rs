//! What `opencode --version` answers is not trusted for longer than it holds.

#![cfg(unix)]

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::Sandbox;

/// Its `opencode` stays the same file, and runs the file `behind`.
fn with_shim(behind: &str) -> Sandbox {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.script("opencode", &format!(". {}", sandbox.path("behind").display()));
    sandbox.write("behind", behind);
    sandbox
}

fn version(sandbox: &Sandbox) -> Value {
    sandbox.report("status")["opencode"].take()
}

#[test]
fn a_failure_is_not_remembered() {
    let sandbox = with_shim("exit 1");
    assert_eq!(version(&sandbox), Value::Null);
    sandbox.write("behind", "echo opencode v2.2.5");
    assert_eq!(version(&sandbox), 2);
}

#[test]
fn a_failure_is_told_as_one_whatever_it_printed() {
    let sandbox = with_shim("echo Node.js v22.1.0; exit 1");
    assert_has(&sandbox.ok("status"), "`opencode --version` failed");
}

#[test]
fn enable_sees_an_upgrade_behind_a_shim() {
    let sandbox = with_shim("echo 1.19.5");
    assert_eq!(version(&sandbox), 1);
    sandbox.write("behind", "echo opencode v2.2.5");
    sandbox.ok("enable");
    assert_eq!(version(&sandbox), 2);
}

#[test]
fn a_shims_answer_grows_old() {
    let sandbox = with_shim("echo 1.19.5");
    assert_eq!(version(&sandbox), 1);
    sandbox.write("behind", "echo opencode v2.2.5");
    for (_, note) in crate::support::files(&sandbox.path("cache/mcp-triage/versions")) {
        std::fs::File::open(note).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    assert_eq!(version(&sandbox), 2);
}

#[test]
fn only_version_1_is_to_be_restarted() {
    for (answer, is_told) in [("echo 1.19.5", true), ("echo opencode v2.2.5", false)] {
        let sandbox = with_shim(answer);
        for command in ["enable", "mode notes lazy", "disable", "uninstall --yes"] {
            assert_eq!(sandbox.ok(command).contains("Restart"), is_told, "{answer}: {command}");
        }
    }
}
