//! What MCP adds to the real OpenCode's requests, and what one task costs in all.

mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use common::{TASK, tokens};
use mcp_triage::opencode::Major;
use serde_json::json;
use support::opencode::{Message, Step};
use support::{OpenCode, Sandbox};

enum SetUp {
    EveryDefinition,
    CodeMode,
    Triage(&'static str),
}

/// One way to do the task: its label, and the model's steps.
type Way = (&'static str, Vec<Step>);

fn prepare(servers: &[&str], set_up: &SetUp) -> Sandbox {
    let mut sandbox = Sandbox::with(servers, json!({}));
    match (set_up, OpenCode::new(&sandbox).major) {
        (SetUp::Triage(command), _) => drop(sandbox.ok(command)),
        (SetUp::CodeMode, Major::V1) => sandbox.set("OPENCODE_EXPERIMENTAL_CODE_MODE", "1"),
        (SetUp::EveryDefinition, Major::V2) => sandbox.edit("project/opencode.json", |config| {
            for entry in config["mcp"].as_object_mut().unwrap().values_mut() {
                entry["codemode"] = false.into();
            }
        }),
        (SetUp::EveryDefinition, Major::V1) | (SetUp::CodeMode, Major::V2) => {}
    }
    sandbox
}

fn set_ups() -> [(SetUp, Vec<Way>); 4] {
    let arguments = json!({ "owner": "acme", "repo": "site" });
    let call = Step::call_with("github", "list_issues", arguments.clone());
    let search = Step::proxy(json!({ "search": "list GitHub issues" }));
    let proxied =
        Step::proxy(json!({ "tool": "github_list_issues", "args": arguments.to_string() }));
    let default_ways = vec![
        ("default, from a hint", vec![proxied.clone()]),
        ("default, with a search", vec![search, proxied.clone()]),
        ("default, delegating", vec![Step::delegate("github", [call.clone()])]),
    ];
    [
        (SetUp::EveryDefinition, vec![("every definition", vec![call.clone()])]),
        (SetUp::CodeMode, vec![("code mode, best case", vec![call])]),
        (SetUp::Triage("enable"), default_ways),
        (SetUp::Triage("enable --mode proxy"), vec![("proxy mode, from a hint", vec![proxied])]),
    ]
}

/// Prints a row for each way. `bare` is a request without MCP.
fn measure(servers: &[&str], set_up: &SetUp, ways: Vec<Way>, bare: &str) {
    let sandbox = prepare(servers, set_up);
    let opencode = OpenCode::new(&sandbox).start();
    // A greeting gets no hint. The hint comes once, with its message, and is counted in the task.
    let greeting = opencode.turn([]).first_request().text();
    let added_chars = greeting.chars().count() - bare.chars().count();
    let added_tokens = tokens(&greeting) - tokens(bare);
    for (label, steps) in ways {
        let turn = opencode.send(Message { text: TASK, ..Message::default() }, steps);
        assert_eq!(turn.ran, ["github_list_issues"], "{label}");
        let is_hinted = turn.first_request().said_by("user").contains("github_list_issues");
        assert_eq!(is_hinted, matches!(set_up, SetUp::Triage(_)), "{label}");
        let task_tokens: usize = turn.requests.iter().map(|request| tokens(&request.text())).sum();
        println!(
            "{:7}  {label:23}  {added_chars:15}  {added_tokens:16}  {:15}  {task_tokens:13}",
            servers.len(),
            turn.requests.len()
        );
    }
}

fn main() {
    let replays = common::replays(&common::folder(
        "OPENCODE_BIN=... cargo bench --bench prompt -- CATALOG_DIR",
    ));
    let no_servers = Sandbox::with(&[], json!({}));
    let bare = OpenCode::new(&no_servers).start().turn([]).first_request().text();
    println!(
        "A request without MCP: {} characters, {} tokens",
        bare.chars().count(),
        tokens(&bare)
    );

    let all: Vec<&str> = replays.iter().map(String::as_str).collect();
    let github = all.iter().copied().filter(|words| words.starts_with("github ")).collect();
    println!(
        "\nservers  set-up                   chars a request  tokens a request  requests a task  tokens a task"
    );
    for servers in [github, common::popular(&replays), all] {
        for (set_up, ways) in set_ups() {
            measure(&servers, &set_up, ways, &bare);
        }
    }
}
