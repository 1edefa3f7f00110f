//! What the commands say. Each snapshot holds the exit code, stdout and stderr together.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Run, Sandbox};
use crate::{CONFIG, GLOBAL_CONFIG, LOCK};

fn session(sandbox: &Sandbox, lines: &[&str]) -> String {
    lines.iter().map(|line| sandbox.transcript(line)).collect()
}

#[test]
fn from_enable_to_uninstall() {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    let lines = [
        "status --check",
        "enable --dry-run",
        "enable",
        "enable",
        "status",
        "list",
        "mode maps lazy",
        "disable",
        "disable",
        "uninstall",
        "uninstall --yes",
        "uninstall --yes",
    ];
    assert_snapshot!(session(&sandbox, &lines));
}

#[test]
fn servers_that_stay_without_the_plugin() {
    let plan = json!({ "tools": { "notes_write_item": false } });
    let sandbox =
        Sandbox::with(&["notes", "maps", "external"], json!({ "agent": { "plan": plan } }));
    assert_snapshot!(session(&sandbox, &["enable --no-plugin", "status"]));
}

#[test]
fn a_personal_server_beside_the_teams() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox.commit();
    assert_snapshot!(session(
        &sandbox,
        &["enable --mode lazy", "enable --personal", "uninstall --yes"]
    ));
}

#[test]
fn uninstall_remarks_only_on_what_the_user_changed() {
    let sandbox = Sandbox::with(&["notes", "maps", "mail"], json!({}));
    sandbox.ok("enable --mode lazy");
    sandbox.edit(CONFIG, |config| {
        config["agent"]["notes"]["temperature"] = 0.1.into();
        config["tools"]["maps_**"] = true.into();
    });
    assert_snapshot!(sandbox.transcript("uninstall --yes"));
}

#[test]
fn a_lost_lock_file() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable");
    std::fs::remove_file(sandbox.path(LOCK)).unwrap();
    assert_snapshot!(session(&sandbox, &["status", "enable"]));
}

#[test]
fn a_default_agent_that_no_file_defines() {
    let sandbox = Sandbox::with(&["notes"], json!({ "default_agent": "from-a-plugin" }));
    assert_snapshot!(session(&sandbox, &["enable", "status"]));
}

const PRINTING: [&[&str]; 4] =
    [&["status"], &["--json", "list"], &["--help"], &["completions", "zsh"]];

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_a_failure() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    for args in PRINTING {
        let full_disk = std::fs::File::create("/dev/full").unwrap();
        let full = Run::of(sandbox.command(args).stdout(full_disk));
        assert_eq!(
            (full.code, &*full.stderr),
            (Some(1), "error: cannot write the output: No space left on device (os error 28)\n")
        );
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    for args in PRINTING {
        let (_, writer) = std::io::pipe().unwrap();
        assert_eq!(Run::of(sandbox.command(args).stdout(writer)).code, Some(0));
    }
}
