//! What the plugin adds to a message, a delegation and a start of OpenCode 1.

mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use common::{median, milliseconds};
use serde_json::json;
use support::{OpenCode, Sandbox};

const TASK: &str = "List the open GitHub issues of acme/site";

/// Hooks run one after another, so two of these enclose ours.
const CLOCK: &str = r#"import { appendFileSync } from "node:fs";
export const Clock = async ({ directory }) => ({
  "chat.message": async () => appendFileSync(`${directory}/clock`, `${performance.now()}\n`),
});
"#;

/// How long our hook took for each message of one run, in milliseconds.
fn hook_times(sandbox: &Sandbox, calls: &[(&str, serde_json::Value)]) -> Vec<f64> {
    let (ours, clocks) = ("project/.opencode/plugins/mcp-triage.js", ["before", "after"]);
    if sandbox.path(ours).exists() {
        // Only the config's list has a fixed order.
        std::fs::rename(sandbox.path(ours), sandbox.path("project/ours.js")).unwrap();
        clocks.iter().for_each(|name| sandbox.write(&format!("project/{name}.js"), CLOCK));
        sandbox.edit("project/opencode.json", |config| {
            config["plugin"] = json!(["./before.js", "./ours.js", "./after.js"]);
        });
    }
    sandbox.write("project/clock", "");
    OpenCode::new(sandbox).chat(&[TASK], calls);
    let marks: Vec<f64> =
        sandbox.read("project/clock").lines().map(|line| line.parse().unwrap()).collect();
    marks.chunks(2).map(|pair| pair[1] - pair[0]).collect()
}

fn main() {
    let replays = common::replays(&common::folder(
        "OPENCODE_BIN=... cargo bench --bench plugin -- CATALOG_DIR",
    ));
    let enabled = |command: &str| {
        let sandbox = Sandbox::with(&common::popular(&replays), json!({}));
        sandbox.ok(command);
        sandbox
    };
    let task = json!({ "description": "List", "prompt": TASK, "subagent_type": "github" });
    let times = hook_times(&enabled("enable"), &[("task", task)]);
    println!("subagent mode: a message {:.1} ms, a delegation {:.1} ms", times[0], times[1]);
    let times = hook_times(&enabled("enable --mode proxy"), &[]);
    println!("proxy mode: the first message, with its hint, {:.1} ms", times[0]);

    let [without, with] = ["enable --no-plugin", "enable"].map(|command| {
        let sandbox = enabled(command);
        let opencode = OpenCode::new(&sandbox);
        opencode.chat(&[TASK], &[]);
        median(3, || milliseconds(|| opencode.chat(&[TASK], &[])))
    });
    println!("a run of one message: {without:.0} ms without the plugin, {with:.0} ms with it");
}
