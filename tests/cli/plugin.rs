//! The plugin's file, and what the binary answers it.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, local};
use crate::{CONFIG, assert_has, assert_lacks};

const PLUGIN: &str = "project/.opencode/plugins/mcp-triage.js";
const READ: &str = "notes_read_item";
const DELETE: &str = "notes_delete_item";

fn helper(sandbox: &Sandbox) -> Client {
    Client::as_opencode("1.19.5", sandbox.command(&["plugin"]))
}

fn enabled(servers: &[&str], command: &str) -> Sandbox {
    let sandbox = Sandbox::with(servers, json!({}));
    sandbox.ok(command);
    sandbox
}

/// A helper that was told of a server which no file names and no cache has.
fn helper_with_live_notes(sandbox: &Sandbox) -> Client {
    let tool = |name, description| {
        let schema = json!({ "type": "object", "properties": { "id": { "type": "string" } } });
        json!({ "name": name, "description": description, "inputSchema": schema })
    };
    let server = json!({
        "name": "notes",
        "entry": { "command": ["notes-server"], "environment": { "API_TOKEN": "tok-9f8e7d6c5b4a" } },
        "tools": [
            tool("read_item", "Read one item, as tok-9f8e7d6c5b4a."),
            tool("delete_item", "Delete one item."),
        ],
    });
    let mut helper = helper(sandbox);
    let learned = helper.request("triage/learn", json!({ "servers": [server] }));
    assert_eq!(learned, json!({ "tools": { "notes": [READ, DELETE] } }));
    helper
}

fn step(tools: &[&str], arguments: Value) -> Value {
    let sandbox = Sandbox::new();
    let question = json!({ "tools": tools, "arguments": arguments });
    helper_with_live_notes(&sandbox).request("triage/step", question)
}

fn text_at<'a>(answer: &'a Value, key: &str) -> &'a str {
    answer[key].as_str().unwrap_or_else(|| panic!("no {key} in {answer}"))
}

#[test]
fn a_question_without_tools_is_about_those_of_the_last_one() {
    let sandbox = Sandbox::new();
    let mut helper = helper_with_live_notes(&sandbox);
    helper.request("triage/step", json!({ "tools": [READ], "arguments": {} }));
    let mut ask = |tool| helper.request("triage/step", json!({ "arguments": { "tool": tool } }));
    assert_eq!(ask(READ)["call"]["name"], READ);
    assert_has(text_at(&ask(DELETE), "refusal"), DELETE);
}

#[test]
fn the_file_says_which_release_wrote_it() {
    let plugin = enabled(&["notes"], "enable").read(PLUGIN);
    assert!(plugin.starts_with(&format!("// Written by mcp-triage {}", env!("CARGO_PKG_VERSION"))));
}

#[test]
fn the_file_imports_only_from_node() {
    let plugin = enabled(&["notes"], "enable").read(PLUGIN);
    let imports: Vec<&str> = plugin.lines().filter(|line| line.starts_with("import ")).collect();
    assert!(imports.iter().all(|line| line.contains(" from \"node:")), "{imports:?}");
}

#[test]
fn no_plugin_is_remembered() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    for (command, is_there) in [
        ("enable", true),
        ("enable --no-plugin", false),
        ("enable", false),
        ("enable --plugin", true),
        ("disable", false),
    ] {
        sandbox.ok(command);
        assert_eq!(sandbox.path(PLUGIN).exists(), is_there, "{command}");
    }
}

#[test]
fn a_users_own_file_of_that_name_is_never_changed() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.write(PLUGIN, "export default {}\n");
    for command in [&["enable"][..], &["uninstall", "--yes"]] {
        sandbox.run(command);
        assert_eq!(sandbox.read(PLUGIN), "export default {}\n", "{command:?}");
    }
}

#[test]
fn a_plugin_that_a_formatter_laid_out_anew_is_still_ours() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let original = sandbox.tree();
    sandbox.ok("enable");
    sandbox.write(PLUGIN, sandbox.read(PLUGIN).replace("  ", "\t").replace(";\n", "\n"));
    sandbox.ok("status --check");
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.tree(), original);
}

#[test]
fn the_settings_name_our_disables() {
    let settings = helper(&enabled(&["notes"], "enable")).request("triage/settings", json!({}));
    assert_eq!(settings["disables"], json!(["notes_**"]));
}

#[test]
fn a_lazy_server_is_wrapped_by_the_plugin_and_not_in_its_entry() {
    let sandbox = enabled(&["notes"], "enable --mode lazy");
    let settings = helper(&sandbox).request("triage/settings", json!({}));
    assert_eq!(settings["servers"]["notes"]["wrap"][0], "wrap");
    assert_eq!(sandbox.json(CONFIG)["mcp"]["notes"], local("notes"));
}

#[test]
fn a_search_finds_a_tool_that_only_opencode_has_listed() {
    let answer = step(&[READ, DELETE], json!({ "search": "delete an item" }));
    assert!(text_at(&answer, "text").starts_with(DELETE), "{answer}");
}

#[test]
fn a_search_shows_only_what_the_agent_may_call() {
    assert_lacks(text_at(&step(&[READ], json!({ "search": "delete an item" })), "text"), DELETE);
}

#[test]
fn a_secret_in_a_live_description_is_masked() {
    let answer = step(&[READ], json!({ "describe": READ }));
    assert_has(text_at(&answer, "text"), "Read one item, as [hidden].");
}

#[test]
fn a_call_comes_back_for_opencode_to_make() {
    let answer = step(&[READ], json!({ "tool": "read-item", "args": "{id: '7'}" }));
    assert_eq!([&answer["call"]["name"], &answer["call"]["args"]["id"]], [READ, "7"]);
}

#[test]
fn a_call_to_a_tool_that_the_agent_lacks_is_refused() {
    assert_has(text_at(&step(&[READ], json!({ "tool": DELETE })), "refusal"), "no tool named");
}

#[test]
fn a_hint_has_only_what_the_agent_may_call() {
    let sandbox = Sandbox::new();
    let mut helper = helper_with_live_notes(&sandbox);
    let mut hint = |tools: &[&str]| {
        let question =
            json!({ "tools": tools, "kind": "message", "text": "Delete item 7 in notes" });
        helper.request("triage/hint", question).to_string()
    };
    assert_has(&hint(&[READ, DELETE]), DELETE);
    assert_lacks(&hint(&[READ]), DELETE);
}

#[test]
fn talk_about_code_gets_no_hint() {
    let sandbox = enabled(&["github"], "enable");
    let mut helper = helper(&sandbox);
    // No tools are sent, so they come from the cache.
    let server = json!({ "name": "github", "entry": local("github") });
    let learned = helper.request("triage/learn", json!({ "servers": [server] }));
    let mut hint = |message: &str| {
        let question =
            json!({ "tools": learned["tools"]["github"], "kind": "message", "text": message });
        helper.request("triage/hint", question)
    };
    assert_has(text_at(&hint("Delete item 7 in GitHub"), "hint"), "github_delete_item");
    for message in ["our GitHub client reads each item twice", "delete the item in src/github.ts"] {
        assert_eq!(hint(message), json!({ "hint": null }), "{message}");
    }
}
