//! Times `status` beside OpenCode, `measure` on servers that wait, and 80 servers.

mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use common::{median, median_of, milliseconds};
use serde_json::json;
use support::{OpenCode, Run, Sandbox};

fn main() {
    let replays = common::replays(&common::folder(
        "OPENCODE_BIN=... cargo bench --bench commands -- CATALOG_DIR",
    ));
    let six = common::popular(&replays);
    for servers in [six.clone(), replays.iter().map(String::as_str).collect()] {
        let sandbox = Sandbox::with(&servers, json!({}));
        sandbox.ok("enable");
        let opencode = OpenCode::new(&sandbox);
        opencode.config();
        let theirs =
            median(5, || milliseconds(|| Run::of(&mut opencode.command(&["debug", "config"]))));
        let ours = median(21, || milliseconds(|| sandbox.ok("status")));
        println!(
            "{} servers: status {ours:.1} ms, opencode debug config {theirs:.0} ms, {:.0} times faster",
            servers.len(),
            theirs / ours
        );
    }

    let waiting: Vec<String> = six
        .iter()
        .zip([500, 1000, 1500, 2000, 2000, 2000])
        .map(|(words, delay)| format!("{words} delay={delay}"))
        .collect();
    let sandbox = Sandbox::with(&waiting.iter().map(String::as_str).collect::<Vec<_>>(), json!({}));
    println!(
        "measure, where the slowest of six waits 2,000 ms: {:.0} ms",
        median(5, || milliseconds(|| sandbox.ok("measure")))
    );

    println!("\nservers  enable --offline  status  uninstall  (ms)");
    for count in [8, 80] {
        let servers: Vec<String> = replays
            .iter()
            .cycle()
            .take(count)
            .enumerate()
            .map(|(n, words)| format!("s{n}-{words}"))
            .collect();
        let sandbox = Sandbox::with(
            &servers.iter().map(String::as_str).collect::<Vec<_>>(),
            json!({ "permission": { "*_delete*": "ask" } }),
        );
        sandbox.ok("measure");
        let rounds: Vec<[f64; 3]> = (0..5)
            .map(|_| {
                ["enable --offline", "status", "uninstall --yes"]
                    .map(|line| milliseconds(|| sandbox.ok(line)))
            })
            .collect();
        let [enable, status, uninstall] =
            [0, 1, 2].map(|step| median_of(rounds.iter().map(|round| round[step])));
        println!("{count:7}  {enable:16.0}  {status:6.0}  {uninstall:9.0}");
    }
}
