//! Windows refuses to replace or delete a file that is open or running.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::time::Duration;

use mcp_triage::base::fs::StagedFile;
use serde_json::json;

use crate::support::{Client, Sandbox, assert_has, assert_lacks, assert_same_files, files};
use crate::{BINARY_COPY, CONFIG};

/// What other programs may still do with an open file.
const SHARE_READ: u32 = 1;
const SHARE_WRITE: u32 = 2;

fn hold(sandbox: &Sandbox, name: &str, sharing: u32) -> File {
    File::options().read(true).share_mode(sharing).open(sandbox.path(name)).unwrap()
}

#[test]
fn a_file_that_is_open_for_a_moment_is_waited_for() {
    let sandbox = Sandbox::with(&[], json!({}));
    let staged = StagedFile::write(&sandbox.path(CONFIG), b"new").unwrap();
    let held = hold(&sandbox, CONFIG, SHARE_READ);
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(150));
        drop(held);
    });
    staged.commit().unwrap();
    assert_eq!(sandbox.read(CONFIG), "new");
}

#[test]
fn a_config_that_stays_open_is_named_as_the_cause() {
    for sharing in [SHARE_READ, SHARE_READ | SHARE_WRITE] {
        let sandbox = Sandbox::with(&["notes"], json!({}));
        let _held = hold(&sandbox, CONFIG, sharing);
        let message = sandbox.refused("enable --offline");
        assert_has(&message, "opencode.json: another program has it open");
        assert_lacks(&message, "permissions");
    }
}

#[test]
fn an_uninstall_that_an_open_file_stopped_can_be_finished() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let original = sandbox.tree();
    sandbox.ok("enable --offline");
    sandbox.write("project/.opencode/bun.lock", "");
    let held = hold(&sandbox, "project/.opencode/bun.lock", SHARE_READ);
    assert_has(&sandbox.run(&["uninstall", "--yes"]).stderr, "another program has it open");
    drop(held);
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

/// An install that starts our copy of the binary, and that copy running. The copy has a byte added,
/// to tell it from a new one. The install is global because a project is known by the time at which
/// its folder was made, which Wine does not keep.
fn with_running_copy() -> (Sandbox, Client) {
    let sandbox = Sandbox::new();
    sandbox.configure("home/.config/opencode/opencode.json", &["notes"], json!({}));
    sandbox.remove_program("mcp-triage");
    sandbox.ok("enable --offline --global");
    let bytes = fs::read(sandbox.path(BINARY_COPY)).unwrap();
    sandbox.write(BINARY_COPY, [bytes, vec![0]].concat());
    let mut command = sandbox.program(sandbox.path(BINARY_COPY));
    command.args(["wrap", "--", "mock-server", "notes"]);
    let running = Client::start(command);
    (sandbox, running)
}

#[test]
fn enable_replaces_a_running_copy_of_the_binary() {
    let (sandbox, _running) = with_running_copy();
    let length = || sandbox.path(BINARY_COPY).metadata().unwrap().len();
    let old_length = length();
    sandbox.ok("enable --offline --global");
    assert_eq!(length(), old_length - 1);
    for (name, _) in files(&sandbox.path("data")) {
        assert_lacks(&name, "draft");
    }
}

#[test]
fn a_copy_that_ran_during_uninstall_is_deleted_by_a_later_run() {
    let (sandbox, mut running) = with_running_copy();
    sandbox.ok("uninstall --yes --global");
    assert!(!sandbox.path(BINARY_COPY).exists());
    running.close();
    sandbox.ok_all(&["enable --offline --global", "uninstall --yes --global"]);
    assert!(!sandbox.path("data/mcp-triage").exists());
}
