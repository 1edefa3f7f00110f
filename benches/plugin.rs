//! What the plugin adds to a request, a delegation and a start of OpenCode, in the default mode.

mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::process::Command;

use common::{TASK, median_of, milliseconds};
use mcp_triage::opencode::Major;
use serde_json::json;
use support::opencode::{Message, Running, Step};
use support::{OpenCode, Sandbox};

const PLUGIN: &str = "project/.opencode/plugins/mcp-triage.js";
/// Where `plugin-clock.js` writes a line for each call of a hook.
const CLOCK: &str = "project/clock";
const ROUNDS: usize = 15;

/// Does the install that OpenCode 1 would do at its first start. It needs the npm registry.
fn finish_npm_install(sandbox: &Sandbox) {
    let opencode = OpenCode::new(sandbox);
    if opencode.major == Major::V1 {
        for folder in ["project/.opencode", "home/.config/opencode"] {
            let mut npm = Command::new("npm");
            npm.args(["install", "--silent", "--ignore-scripts", "--save-exact", "--prefix"]);
            npm.arg(sandbox.path(folder)).arg("@opencode-ai/plugin@1");
            assert!(npm.status().unwrap().success());
        }
    }
    opencode.start().turn([]);
}

fn compare_starts(servers: &[&str]) {
    let sandboxes = ["enable --no-plugin", "enable"].map(|command| {
        let sandbox = Sandbox::with(servers, json!({}));
        sandbox.ok(command);
        finish_npm_install(&sandbox);
        sandbox
    });
    let start = |sandbox| {
        milliseconds(|| {
            let opencode = OpenCode::new(sandbox).start();
            opencode.turn([]);
            opencode
        })
    };
    // In turns, so that a slow spell of the machine falls on both.
    let pairs: Vec<[f64; 2]> = (0..9).map(|_| sandboxes.each_ref().map(start)).collect();
    let [without, with] = [0, 1].map(|side| median_of(pairs.iter().map(|pair| pair[side])));
    println!("a start and one message: {without:.0} ms without the plugin, {with:.0} ms with it");
}

/// The milliseconds in each hook since the last reading.
fn read_clock(sandbox: &Sandbox) -> BTreeMap<String, f64> {
    let mut times = BTreeMap::new();
    for line in sandbox.read(CLOCK).lines() {
        let (hook, time) = line.rsplit_once(' ').unwrap();
        *times.entry(hook.to_owned()).or_default() += time.parse::<f64>().unwrap();
    }
    sandbox.write(CLOCK, "");
    times
}

/// Prints the median time in all hooks for each request of such a turn, and the slowest hook.
fn time_turns(sandbox: &Sandbox, opencode: &Running, label: &str, text: &str, steps: &[Step]) {
    let mut per_request = Vec::new();
    let mut per_hook: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    for _ in 0..ROUNDS {
        let turn = opencode.send(Message { text, ..Message::default() }, steps);
        assert_eq!(turn.ran.len(), steps.len(), "{label}");
        let times = read_clock(sandbox);
        per_request.push(times.values().sum::<f64>() / turn.requests.len() as f64);
        for (hook, time) in times {
            per_hook.entry(hook).or_default().push(time);
        }
    }
    let medians = per_hook.into_iter().map(|(hook, times)| (hook, median_of(times.into_iter())));
    let (hook, time) = medians.max_by(|a, b| a.1.total_cmp(&b.1)).expect("a hook that ran");
    println!(
        "  {label:16} {:5.1} ms a request; most in {hook}, {time:.1} ms a turn",
        median_of(per_request.into_iter())
    );
}

fn time_hooks(servers: &[&str]) {
    let sandbox = Sandbox::with(servers, json!({}));
    sandbox.ok("enable");
    std::fs::rename(sandbox.path(PLUGIN), sandbox.path("project/ours.js")).unwrap();
    sandbox.write(PLUGIN, include_str!("plugin-clock.js"));
    // The sync at a start leaves tracked files alone.
    sandbox.commit();
    let opencode = OpenCode::new(&sandbox).start();
    opencode.turn([]);
    let mut first = read_clock(&sandbox);
    let load = first.remove("load").expect("the plugin's loading");
    println!(
        "{} servers: {load:.0} ms to load, and {:.0} ms in hooks up to the first answer",
        servers.len(),
        first.values().sum::<f64>()
    );

    let arguments = json!({ "owner": "acme", "repo": "site" });
    let proxied =
        Step::proxy(json!({ "tool": "github_list_issues", "args": arguments.to_string() }));
    let delegated = Step::delegate("github", [Step::call_with("github", "list_issues", arguments)]);
    time_turns(&sandbox, &opencode, "a plain message", "Rename this variable", &[]);
    time_turns(&sandbox, &opencode, "a hinted task", TASK, &[proxied]);
    time_turns(&sandbox, &opencode, "a delegation", TASK, &[delegated]);
}

fn main() {
    let replays = common::replays(&common::folder(
        "OPENCODE_BIN=... cargo bench --bench plugin -- CATALOG_DIR",
    ));
    let six = common::popular(&replays);
    time_hooks(&six);
    time_hooks(&replays.iter().map(String::as_str).collect::<Vec<_>>());
    compare_starts(&six);
}
