//! What `status`, `list` and the previews show, and what they must not.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox};
use crate::{CONFIG, LOCK, assert_has, assert_lacks};

#[test]
fn the_reports_keep_their_json_contract() {
    let off = json!({ "type": "remote", "url": "https://user:pw@crm.example/mcp?key=k", "enabled": false });
    let sandbox = Sandbox::with(&["notes", "maps"], json!({ "mcp": { "crm": off } }));
    assert_eq!(
        sandbox.report("status")["mcpVisibility"],
        json!({ "hidden": [], "exposed": ["notes", "maps"] })
    );
    sandbox.edit(CONFIG, |config| config["mcp"]["notes"]["description"] = "My notes".into());
    sandbox.ok("enable");
    sandbox.ok("mode maps direct");

    let (status, list) = (sandbox.report("status"), sandbox.report("list"));
    let subagents = json!([{ "name": "notes", "mcps": ["notes"], "description": "My notes" }]);
    assert_eq!(status["mcpVisibility"], json!({ "hidden": ["notes"], "exposed": ["maps"] }));
    assert_eq!((&status["routingMap"], &status["unassigned"]), (&subagents, &json!(["maps"])));
    assert_eq!((&list["subagents"], &list["disabled"]), (&subagents, &json!(["crm"])));
    let crm = json!({ "name": "crm", "type": "remote", "enabled": false, "location": "crm.example", "definedIn": "opencode.json", "tools": null });
    assert_eq!(list["servers"][0], crm);
    assert_has(&sandbox.ok("status"), "exposed: it is in direct mode");
    assert_has(&sandbox.ok("list notes"), "Delete one item.");
}

#[test]
fn no_secret_is_shown_or_copied_even_from_a_one_line_config() {
    let mut sandbox = Sandbox::new();
    sandbox.set("TOKEN", "SECRET-from-env");
    let notes = json!({ "type": "local", "command": ["mock-server", "notes", "--key=SECRET-1"], "environment": { "K": "SECRET-2" }, "description": "a {env:TOKEN}" });
    let shell = json!({ "type": "local", "command": ["run --key SECRET-3"] });
    let crm = json!({ "type": "remote", "url": "https://crm.example/SECRET-4?k=SECRET-5", "headers": { "A": "SECRET-6" } });
    sandbox.write(
        CONFIG,
        json!({ "mcp": { "notes": notes, "shell": shell, "crm": crm } }).to_string(),
    );
    let commands = [
        "enable --offline --mode lazy --dry-run",
        "enable --offline --mode lazy",
        "status",
        "list",
        "route notes",
        "disable --dry-run",
        "uninstall",
    ];
    for command in commands {
        assert_lacks(&sandbox.run(&command.split(' ').collect::<Vec<_>>()).all(), "SECRET");
        assert_lacks(&sandbox.report(command).to_string(), "SECRET");
    }
    assert_lacks(&sandbox.read(LOCK), "SECRET");
    assert_eq!(sandbox.read(CONFIG).matches("SECRET").count(), 6);
}

#[test]
fn text_from_a_server_stays_text() {
    let sandbox = Sandbox::new();
    let nasty = "{file:~/key} {env:HOME} \u{1b}[2J\u{9b}0m\u{202e}";
    let tool = json!({ "name": format!("odd{nasty}"), "description": nasty, "inputSchema": {} });
    sandbox.write("tools.json", json!({ "tools": [tool], "instructions": nasty }).to_string());
    sandbox.configure(CONFIG, &["zork catalog=../tools.json"], json!({}));
    let mut shown = sandbox.ok("enable") + &sandbox.read(CONFIG);
    assert_lacks(&shown, "{file:");
    assert_lacks(&shown, "{env:");
    for command in
        ["status", "list zork", "list zork --json", "search odd", "route odd", "route odd --json"]
    {
        shown += &sandbox.ok(command);
    }
    assert!(!shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
}

#[test]
fn colour_follows_the_terminal() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let status = |vars: &[(&str, &str)]| {
        Run::of(sandbox.command(&["status"]).envs(vars.iter().copied())).stdout
    };
    assert_has(&status(&[("CLICOLOR_FORCE", "1")]), "\u{1b}[");
    assert_lacks(&status(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]), "\u{1b}[");
}

#[test]
fn enable_finishes_though_its_reader_has_left() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        sandbox.command(&["enable"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    sandbox.ok("status --check");
}

#[test]
fn the_slash_command_has_no_shell_block() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --offline");
    let command = sandbox.read("project/.opencode/commands/mcp-triage.md");
    assert_has(&command, "Arguments: $ARGUMENTS");
    assert_lacks(&command, "!`");
}

#[test]
fn every_kind_of_completion_covers_the_commands() {
    for target in ["bash", "zsh", "fish", "powershell", "man"] {
        assert_has(&Sandbox::new().ok(&format!("completions {target}")), "uninstall");
    }
}

#[test]
fn status_names_what_opencode_ignores() {
    let sandbox =
        Sandbox::with(&["wiki"], json!({ "mcpServers": { "pasted": { "command": "x" } } }));
    sandbox.edit(CONFIG, |config| {
        config["mcp"]["manuals"] = json!({ "type": "local", "command": "x", "enabled": true });
    });
    sandbox.ok("enable");
    let status = sandbox.ok("status");
    assert_has(&status, "pasted under `mcpServers`");
    assert_has(&status, "`manuals`");
}

#[test]
fn a_server_counts_as_hidden_while_the_main_agent_has_another_way_to_it() {
    let cases = [
        (json!({ "task": "deny" }), true),
        (json!({ "triage_mcp_proxy": "deny" }), true),
        (json!({ "*": "deny", "wiki_*": "allow" }), true),
        (json!({ "triage_mcp_proxy": "deny", "task": "deny" }), false),
    ];
    for (rules, is_hidden) in cases {
        let sandbox =
            Sandbox::with(&["wiki"], json!({ "agent": { "build": { "permission": rules } } }));
        sandbox.ok("enable --offline");
        let found = if is_hidden { sandbox.hidden() } else { sandbox.exposed() };
        assert_eq!(found, json!(["wiki"]), "{rules}");
    }
}

#[test]
fn status_fits_a_screen_however_many_notes_it_has() {
    let missing = |number| {
        let command = [format!("no-program-{number}")];
        (format!("s{number}"), json!({ "type": "local", "command": command }))
    };
    let servers: Value = (0..8).map(missing).collect();
    let sandbox = Sandbox::with(&[], json!({ "mcp": servers, "mcpServers": { "pasted": {} } }));
    sandbox.ok("enable");
    let status = sandbox.ok("status");
    let lines: usize = status.lines().map(|line| line.len().div_ceil(80).max(1)).sum();
    assert!(lines <= 24, "{status}");
    assert_has(&status, "s0 failed when last tried");
    assert_has(&status, "status --verbose");
    let verbose = sandbox.ok("status --verbose");
    assert_has(&verbose, "no-program-7");
    assert_has(&verbose, "pasted");
}

#[test]
fn a_plugin_may_define_the_only_primary_agent() {
    let off = json!({ "disable": true });
    let sandbox = Sandbox::with(
        &["wiki"],
        json!({ "default_agent": "boss", "agent": { "build": off, "plan": off } }),
    );
    assert_has(sandbox.report("enable")["servers"][0]["through"].as_str().unwrap(), "@wiki");
}

#[test]
fn enable_and_status_both_count_a_denied_server_as_out_of_the_prompt() {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({ "permission": { "maps_*": "deny" } }));
    assert_has(&sandbox.ok("enable"), "2 servers are out of the main prompt");
    assert_has(&sandbox.ok("status"), "2 of 2 servers out of the main prompt");
}

#[test]
fn the_proxy_tool_has_its_real_name_beside_a_server_called_triage() {
    for (command, name) in
        [("enable", "triage_mcp_proxy"), ("enable --no-plugin", "mcp-triage_mcp_proxy")]
    {
        let sandbox = Sandbox::with(&["triage", "notes"], json!({}));
        sandbox.ok(&format!("{command} --mode proxy"));
        assert_eq!(sandbox.report("status")["servers"][1]["why"], format!("through {name}"));
    }
}

#[test]
fn the_forecast_knows_the_code_mode_of_version_1() {
    let mut sandbox = Sandbox::new();
    sandbox.configure(CONFIG, &[&sandbox.with_tools("archive", 600)], json!({}));
    let plain = sandbox.report("enable --opencode 1")["tokensSaved"].as_i64().unwrap();
    sandbox.set("OPENCODE_EXPERIMENTAL_CODE_MODE", "1");
    let in_code_mode = sandbox.report("status")["tokensSaved"].as_i64().unwrap();
    assert!(0 < in_code_mode && in_code_mode < plain / 5, "{in_code_mode} against {plain}");
}
