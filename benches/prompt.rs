//! What MCP adds to the real OpenCode's requests, and what one task costs in all.

mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use common::tokens;
use mcp_triage::opencode::Major;
use serde_json::{Value, json};
use support::{OpenCode, Sandbox};

const TASK: &str = "List the open GitHub issues of acme/site";

fn main() {
    let replays = common::replays(&common::folder(
        "OPENCODE_BIN=... cargo bench --bench prompt -- CATALOG_DIR",
    ));
    let bare = OpenCode::new(&Sandbox::with(&[], json!({}))).chat(&[TASK], &[])[0].to_string();
    println!(
        "A request without MCP: {} characters, {} tokens",
        bare.chars().count(),
        tokens(&bare)
    );

    let arguments = json!({ "owner": "acme", "repo": "site" });
    let call = ("github_list_issues", arguments.clone());
    let delegate = (
        "task",
        json!({ "description": "List issues", "prompt": TASK, "subagent_type": "github" }),
    );
    let script = (
        "execute",
        json!({ "code": format!("return await tools.github.list_issues({arguments})") }),
    );
    let search = ("triage_mcp_proxy", json!({ "search": "list GitHub issues" }));
    let forward = ("triage_mcp_proxy", json!({ "tool": "github_list_issues", "args": arguments }));
    let set_ups = [
        ("every definition", "", vec![call.clone()]),
        ("code mode", "", vec![script]),
        ("subagent", "enable", vec![delegate, call]),
        ("proxy, searching", "enable --mode proxy", vec![search, forward.clone()]),
        ("proxy, hinted", "enable --mode proxy", vec![forward]),
    ];

    let hint = regex::Regex::new("<mcp-hint>.*</mcp-hint>").unwrap();
    let github =
        replays.iter().map(String::as_str).filter(|words| words.starts_with("github ")).collect();
    println!(
        "\nservers  set-up                  chars a turn  tokens a turn  requests a task  tokens a task"
    );
    for servers in
        [github, common::popular(&replays), replays.iter().map(String::as_str).collect::<Vec<_>>()]
    {
        for (label, command, calls) in &set_ups {
            let mut sandbox = Sandbox::with(&servers, json!({}));
            let is_v2 = OpenCode::new(&sandbox).major == Major::V2;
            if *label == "code mode" {
                sandbox.set("OPENCODE_EXPERIMENTAL_CODE_MODE", "1");
            } else if is_v2 && command.is_empty() {
                sandbox.edit("project/opencode.json", |config| {
                    let entries = config["mcp"].as_object_mut().unwrap().values_mut();
                    entries.for_each(|entry| entry["codemode"] = false.into());
                });
            } else if !command.is_empty() {
                sandbox.ok(command);
            }
            let requests: Vec<String> =
                OpenCode::new(&sandbox).chat(&[TASK], calls).iter().map(Value::to_string).collect();
            assert_eq!(sandbox.logged("call", "tool"), ["list_issues"], "{label}");
            let is_hinted = requests[0].contains("<mcp-hint>");
            assert_eq!(is_hinted, label.starts_with("proxy"), "{label}");
            // A hint comes once, with its message, and is counted in the task.
            let first = hint.replace(&requests[0], "");
            let (chars, turn) =
                (first.chars().count() - bare.chars().count(), tokens(&first) - tokens(&bare));
            let task: usize = requests.iter().map(|request| tokens(request)).sum();
            println!(
                "{:7}  {label:22}  {chars:12}  {turn:13}  {:15}  {task:13}",
                servers.len(),
                requests.len()
            );
        }
    }
}
