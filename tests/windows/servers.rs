//! Each way in which a config names a program on Windows.

use serde_json::{Value, json};

use crate::CONFIG;
use crate::support::{
    Client, Sandbox, assert_has, assert_lacks, assert_same_files, mock_server, wait_until,
};

/// `shim` stands in for a command that npm installed, such as `npx`.
fn with_shim() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("bin/shim.cmd", "@echo off\r\nmock-server.exe %*\r\n");
    sandbox
}

fn wrap(sandbox: &Sandbox, command: &[&str]) -> Client {
    Client::start(sandbox.command(&[&["wrap", "--"], command].concat()))
}

#[test]
fn a_crlf_config_with_each_kind_of_server_comes_back_byte_for_byte() {
    let sandbox = with_shim();
    let local = |command: Value| json!({ "type": "local", "command": command });
    let servers = json!({
        "program": local(json!(["mock-server.exe", "program"])),
        "batch": local(json!(["shim.cmd", "batch"])),
        "bare": local(json!(["shim", "bare"])),
        "shell": local(json!(["cmd", "/c", "shim", "shell"])),
    });
    sandbox.write(CONFIG, format!("{:#}\n", json!({ "mcp": servers })).replace('\n', "\r\n"));
    let original = sandbox.tree();

    sandbox.ok("enable");
    assert_eq!(sandbox.hidden(), json!(["program", "batch", "bare", "shell"]));
    assert_lacks(&sandbox.read(CONFIG).replace("\r\n", ""), "\n");
    let measured = sandbox.report("measure");
    for server in ["program", "batch", "bare", "shell"] {
        assert_eq!(measured["savings"][server]["tools"], 3, "{server}: {measured}");
    }
    sandbox.ok_all(&["status --check", "disable", "enable", "uninstall --yes"]);
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn a_program_in_the_project_folder_is_started() {
    let sandbox = Sandbox::new();
    std::fs::copy(mock_server(), sandbox.path("project/here-server.exe")).unwrap();
    assert_has(&wrap(&sandbox, &["here-server.exe", "here"]).ask("read_item", json!({})), "called");
}

#[test]
fn a_script_is_started_by_the_program_on_its_first_line() {
    let sandbox = Sandbox::new();
    sandbox.write("project/script", "#!/usr/bin/env mock-server\r\n");
    assert_has(&wrap(&sandbox, &["./script"]).ask("read_item", json!({})), "called");
}

#[test]
fn a_server_behind_cmd_is_listed_once_for_all_folders() {
    let mut sandbox = with_shim();
    for folder in ["project", "home"] {
        sandbox.cwd = sandbox.path(folder);
        let mut client = wrap(&sandbox, &["cmd", "/c", "shim", "docs"]);
        assert_eq!(client.tools().len(), 3);
        client.close();
    }
    assert_eq!(sandbox.logged("start", "server"), ["docs"]);
}

#[test]
fn a_server_behind_a_shim_ends_when_we_are_killed() {
    let sandbox = with_shim();
    let mut client = wrap(&sandbox, &["shim", "docs", "family", "stubborn"]);
    client.ask("read_item", json!({}));
    assert_eq!(sandbox.survivors().len(), 3);
    client.process.kill().unwrap();
    wait_until("the server and its descendants are gone", || sandbox.survivors().is_empty());
}
