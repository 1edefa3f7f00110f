//! What the plugin adds to a message, a delegation and a start of OpenCode.

mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Command;

use common::{median_of, milliseconds};
use mcp_triage::opencode::Major;
use serde_json::{Value, json};
use support::{OpenCode, Sandbox};

const TASK: &str = "List the open GitHub issues of acme/site";
const PLUGIN: &str = "project/.opencode/plugins/mcp-triage.js";

/// Does the install that OpenCode 1 would do at its first start. It needs the npm registry.
fn finish_npm_install(sandbox: &Sandbox) {
    let opencode = OpenCode::new(sandbox);
    for folder in ["project/.opencode", "home/.config/opencode"] {
        if opencode.major == Major::V1 {
            let mut npm = Command::new("npm");
            npm.args(["install", "--silent", "--ignore-scripts", "--save-exact", "--prefix"]);
            npm.arg(sandbox.path(folder)).arg("@opencode-ai/plugin@1");
            assert!(npm.status().unwrap().success());
        }
    }
    opencode.chat(&[TASK], &[]);
}

/// The median times, over fresh starts, of the plugin's loading and of each message.
fn hook_times(sandbox: &Sandbox, calls: &[(&str, Value)]) -> Vec<f64> {
    std::fs::rename(sandbox.path(PLUGIN), sandbox.path("project/ours.js")).unwrap();
    sandbox.write(PLUGIN, include_str!("plugin-clock.js"));
    let run = |_| -> Vec<f64> {
        sandbox.write("project/clock", "");
        OpenCode::new(sandbox).chat(&[TASK], calls);
        let time = |line: &str| {
            line.strip_prefix("load ").or(line.strip_prefix("message "))?.parse::<f64>().ok()
        };
        sandbox.read("project/clock").lines().filter_map(time).collect()
    };
    let runs: Vec<Vec<f64>> = (0..5).map(run).collect();
    (0..runs[0].len()).map(|at| median_of(runs.iter().map(|run| run[at]))).collect()
}

fn main() {
    let replays = common::replays(&common::folder(
        "OPENCODE_BIN=... cargo bench --bench plugin -- CATALOG_DIR",
    ));
    let [without, with, proxied] =
        ["enable --no-plugin", "enable", "enable --mode proxy"].map(|command| {
            let sandbox = Sandbox::with(&common::popular(&replays), json!({}));
            sandbox.ok(command);
            finish_npm_install(&sandbox);
            sandbox
        });

    // In turns, so that a slow spell of the machine falls on both.
    let run = |sandbox| milliseconds(|| OpenCode::new(sandbox).chat(&[TASK], &[]));
    let pairs: Vec<[f64; 2]> = (0..9).map(|_| [&without, &with].map(run)).collect();
    let [before, after] = [0, 1].map(|side| median_of(pairs.iter().map(|pair| pair[side])));
    println!("a start and one message: {before:.0} ms without the plugin, {after:.0} ms with it");

    let task = json!({ "description": "List", "prompt": TASK, "subagent_type": "github" });
    let times = hook_times(&with, &[("task", task)]);
    println!("subagent mode, ms to load, for a message and for a delegation: {times:.1?}");
    let times = hook_times(&proxied, &[]);
    println!("proxy mode, ms to load and for a message with its hint: {times:.1?}");
}
