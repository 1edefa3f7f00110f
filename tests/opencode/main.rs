//! Tests against the real OpenCode: `OPENCODE_BIN=... cargo test --test opencode -- --ignored`.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod plugin;

use mcp_triage::opencode::Major;
use serde_json::{Value, json};
use support::generate::{SERVERS, enable_somehow, scatter, scatter_native};
use support::rights::{Agents, VERBS, assert_same_rights};
use support::{OpenCode, Sandbox, offered};

const CONFIG: &str = "project/opencode.json";

#[track_caller]
fn assert_same_verdicts(ours: &Agents, theirs: &Agents, is_old: bool, context: &str) {
    assert_eq!(ours.keys().collect::<Vec<_>>(), theirs.keys().collect::<Vec<_>>(), "{context}");
    let tools = SERVERS
        .iter()
        .flat_map(|server| VERBS.map(|verb| mcp_triage::opencode::names::tool_name(server, verb)));
    let others =
        ["bash", "edit", "read", "external_directory", "doom_loop", "question", "todowrite", "7"]
            .map(String::from);
    let mut questions: Vec<(String, &str)> =
        tools.chain(others).map(|permission| (permission, "*")).collect();
    // Only the newer release keeps `general` from `plan`.
    questions.extend(
        ours.keys()
            .filter(|name| !is_old || *name != "general")
            .map(|name| ("task".to_owned(), name.as_str())),
    );
    for (name, agent) in ours {
        assert_eq!(agent.mode, theirs[name].mode, "{context}: {name}");
        for (permission, subject) in &questions {
            assert_eq!(
                agent.action(permission, subject),
                theirs[name].action(permission, subject),
                "{context}: {name} {permission} {subject}"
            );
        }
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn our_model_agrees_with_opencode_and_the_promise_holds_there() {
    let probe = Sandbox::new();
    let (is_old, major) = (OpenCode::new(&probe).is_old(), OpenCode::new(&probe).major);
    for seed in 0..support::seeds(10) {
        let mut sandbox = Sandbox::new();
        if major == Major::V2 && seed % 3 > 0 {
            scatter_native(&mut sandbox, seed);
        } else {
            scatter(&mut sandbox, seed, !is_old);
        }
        let opencode = OpenCode::new(&sandbox);
        let (ours, before) = (sandbox.agents_on(major), opencode.agents());
        assert_same_verdicts(&ours, &before, is_old, &format!("seed {seed}, before"));
        enable_somehow(&sandbox);
        let context = format!("seed {seed}, with the plugin");
        assert_same_rights(&before, &opencode.agents(), &SERVERS, &context);
        // Our model is of the files, and the plugin hides more at run time.
        for file in sandbox.tree().keys().filter(|file| file.ends_with("plugins/mcp-triage.js")) {
            std::fs::remove_file(sandbox.path(file)).unwrap();
        }
        let after = opencode.agents();
        assert_same_verdicts(
            &sandbox.agents_on(major),
            &after,
            is_old,
            &format!("seed {seed}, after"),
        );
        assert_same_rights(&before, &after, &SERVERS, &format!("seed {seed}"));
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn markdown_agents_are_read_as_opencode_reads_them() {
    let sandbox = Sandbox::new();
    let agents = [
        ("bad-yaml", "---\nmode: primary\npermission:\n  *: deny\n---\n"),
        (
            "bad-yaml-and-colon",
            "---\ndescription: a: b\nmode: primary\npermission:\n  *: deny\n---\n",
        ),
        ("repeated-key", "---\nmode: primary\nmode: subagent\n---\n"),
        ("bom", "\u{feff}---\r\nmode: primary\r\ntools:\r\n  bash: false\r\n---\r\n"),
        ("bom-and-colon", "\u{feff}---\ndescription: a: b\nmode: primary\n---\n"),
        ("spaces", "--- \nmode: primary\n--- \n"),
        ("blank-first", "\n---\nmode: primary\n---\n"),
        ("old-mac", "---\rmode: primary\r---\r"),
        ("nul", "---\nmode: primary\ndescription: a\0\n---\n"),
        ("escape", "---\nmode: primary\ndescription: \u{1b}[32ma\n---\n"),
        ("unclosed", "---\nmode: primary\n"),
        ("merged", "---\noptions: &o\n  bash: deny\npermission:\n  <<: *o\n---\n"),
        ("team/nested", "---\nmode: subagent\n---\n"),
        ("renamed", "---\nname: other\n---\n"),
    ];
    agents.iter().for_each(|(name, text)| {
        sandbox.write(&format!("project/.opencode/agents/{name}.md"), text)
    });
    sandbox.write("project/.opencode/modes/legacy.md", "---\ntools:\n  write: false\n---\n");
    let opencode = OpenCode::new(&sandbox);
    assert_same_verdicts(
        &sandbox.agents_on(opencode.major),
        &opencode.agents(),
        opencode.is_old(),
        "Markdown",
    );
}

fn delegate(subagent: &str) -> (&str, Value) {
    ("task", json!({ "description": "Look", "prompt": "Read item 1", "subagent_type": subagent }))
}

fn last_message(request: &Value) -> String {
    request["messages"].as_array().unwrap().last().unwrap().to_string()
}

#[test]
#[ignore = "needs OpenCode"]
fn the_model_routes_delegates_and_calls() {
    for (mode, started) in [("subagent", 2), ("lazy", 1)] {
        let sandbox = Sandbox::with(&["github", "notes"], json!({}));
        let opencode = OpenCode::new(&sandbox);
        sandbox.ok(&format!("enable --mode {mode}"));
        sandbox.forget_events();
        let calls = [
            ("triage_mcp", json!({ "query": "manage GitHub issues" })),
            delegate("github"),
            ("github_read_item", json!({ "id": "1" })),
        ];
        let requests = opencode.chat(&["Hello"], &calls);
        let main = offered(&requests[0]);
        assert!(
            main.contains(&"triage_mcp".to_owned())
                && !main.iter().any(|name| name.ends_with("_item")),
            "{main:?}"
        );
        assert!(last_message(&requests[1]).contains("@github"));
        // Version 2 sends `skill` to every agent, and refuses it when it is called.
        let mut delegated = offered(&requests[2]);
        delegated.retain(|name| name != "skill");
        assert_eq!(
            delegated,
            ["github_delete_item", "github_read_item", "github_write_item", "read"]
        );
        assert_eq!(
            (sandbox.logged("call", "tool"), sandbox.events("start").len()),
            (vec!["read_item".to_owned()], started)
        );
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn the_model_calls_through_the_proxy_and_a_deny_holds() {
    let sandbox =
        Sandbox::with(&["notes"], json!({ "permission": { "notes_delete_item": "deny" } }));
    sandbox.ok("enable --mode proxy --no-plugin");
    let call = |tool: &str| ("triage_mcp_proxy", json!({ "tool": tool, "args": { "id": "1" } }));
    let requests = OpenCode::new(&sandbox)
        .chat(&["Hello"], &[call("notes_delete_item"), call("notes_read_item")]);
    assert!(last_message(&requests[2]).contains("called notes/read_item"));
    assert_eq!(sandbox.logged("call", "tool"), ["read_item"]);
}

#[test]
#[ignore = "needs OpenCode"]
fn the_slash_command_hands_its_arguments_to_the_model_and_to_no_shell() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable");
    let requests =
        OpenCode::new(&sandbox).chat(&["--command", "mcp-triage", "status;>marker"], &[]);
    assert!(last_message(&requests[0]).contains("status;>marker"));
    assert!(!sandbox.path("project/marker").exists());
}

#[test]
#[ignore = "needs OpenCode"]
fn uninstall_after_opencode_has_run_leaves_only_its_own_edit() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let mut expected = sandbox.json(CONFIG);
    sandbox.ok("enable");
    let opencode = OpenCode::new(&sandbox);
    assert_eq!(opencode.agents()["notes"].mode, "subagent");
    sandbox.ok("status --check");
    sandbox.ok("uninstall --yes");
    if opencode.major == Major::V1 {
        expected["$schema"] = "https://opencode.ai/config.json".into();
    }
    assert_eq!(sandbox.json(CONFIG), expected);
    assert!(!sandbox.path("project/.opencode").exists());
}

#[test]
#[ignore = "needs OpenCode"]
fn measure_agrees_with_the_request() {
    let size = |sandbox: &Sandbox| {
        OpenCode::new(sandbox).chat(&["Hello"], &[])[0].to_string().len() as f64
    };
    let bare = size(&Sandbox::with(&[], json!({})));
    let sandbox = Sandbox::new();
    sandbox.configure(CONFIG, &[&sandbox.with_tools("github", 60), "notes"], json!({}));
    let sent = size(&sandbox) - bare;
    let measured = sandbox.report("measure")["total"]["chars"].as_f64().unwrap();
    assert!((measured / sent - 1.0).abs() < 0.1, "{measured} measured, {sent} sent");
}
