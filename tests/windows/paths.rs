//! Which folder counts as the project, and which program a config names.

use serde_json::json;

use crate::support::{BINARY, Sandbox};
use crate::{BINARY_COPY, PERSONAL_CONFIG};

#[test]
fn a_home_spelled_in_another_case_is_not_taken_for_a_project() {
    let mut sandbox = Sandbox::new();
    sandbox.write("home/.opencode/bin/opencode.exe", "");
    sandbox.configure("home/.config/opencode/opencode.json", &["notes"], json!({}));
    sandbox.write("home/work/notes.txt", "");
    sandbox.set("USERPROFILE", sandbox.path("HOME"));
    sandbox.cwd = sandbox.path("home/work");
    sandbox.ok("enable --offline");
    assert!(sandbox.path("home/work/.opencode/mcp-triage.json").exists());
}

#[test]
fn a_copy_of_the_binary_is_preferred_to_npms_shim() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.remove_program("mcp-triage");
    sandbox.add_program("packaged", BINARY);
    sandbox.write("bin/mcp-triage.cmd", "@packaged.exe %*\r\n");
    sandbox.ok("enable --offline");
    let command = sandbox.json(PERSONAL_CONFIG)["mcp"]["triage"]["command"].take();
    assert_eq!(std::path::Path::new(command[0].as_str().unwrap()), sandbox.path(BINARY_COPY));
}
