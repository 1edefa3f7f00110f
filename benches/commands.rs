//! Times `status` beside OpenCode, `measure` on servers that wait, the record, and very large configs.

mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use common::{median, median_of, milliseconds};
use serde_json::{Value, json};
use support::{Client, OpenCode, Run, Sandbox, files, local};

fn project(servers: &[String]) -> Sandbox {
    Sandbox::with(&servers.iter().map(String::as_str).collect::<Vec<_>>(), json!({}))
}

fn compare_status(servers: &[&str]) {
    let sandbox = Sandbox::with(servers, json!({}));
    let opencode = OpenCode::new(&sandbox);
    sandbox.ok("enable");
    let debug_config = || {
        let run = Run::of(&mut opencode.command(&["debug", "config"]));
        assert_eq!(run.code, Some(0), "{}", run.stderr);
    };
    debug_config();
    let theirs = median(5, || milliseconds(debug_config));
    let ours = median(21, || milliseconds(|| sandbox.ok("status")));
    println!(
        "{} servers: status {ours:.1} ms, opencode debug config {theirs:.0} ms, {:.0} times faster",
        servers.len(),
        theirs / ours
    );
}

fn time_measure(six: &[&str]) {
    let delays = [500, 1000, 1500, 2000, 2000, 2000];
    let waiting: Vec<String> =
        six.iter().zip(delays).map(|(words, delay)| format!("{words} delay={delay}")).collect();
    let sandbox = project(&waiting);
    println!(
        "measure, where the slowest of six waits 2,000 ms: {:.0} ms",
        median(5, || milliseconds(|| sandbox.ok("measure")))
    );
}

/// A year in which 40 tools of eight servers were called on each day.
fn time_record() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let mut helper = Client::as_opencode("1.19.5", sandbox.command(&["plugin"]));
    let mut record = |event: Value| milliseconds(|| helper.request("triage/record", event));
    let request = median(200, || record(json!({ "request": { "charsSaved": 50_000 } })));
    let call = median_of((0..200).map(|number| {
        let tool = format!("notes_tool_{}", number % 40);
        record(json!({ "call": { "session": "s", "server": "notes", "tool": tool, "chars": 4000, "isMain": true } }))
    }));

    let tools =
        Value::from_iter((0..5).map(|n| (format!("list_items_{n}"), json!([9, 90_000, 0]))));
    let results = Value::from_iter((0..8).map(|n| (format!("server{n}"), tools.clone())));
    let day = json!({ "requests": 300, "charsSaved": 15_000_000, "results": results });
    let dates = chrono::Local::now().date_naive().iter_days().rev().skip(1).take(365);
    let days = Value::from_iter(dates.map(|date| (date.to_string(), day.clone())));
    let stored = files(&sandbox.path("state/mcp-triage/calls"));
    let (_, file) = stored.iter().find(|(name, _)| name.ends_with(".json")).unwrap();
    std::fs::write(file.with_extension("days.json"), json!({ "days": days }).to_string()).unwrap();
    assert_eq!(sandbox.report("stats")["total"]["requests"], 365 * 300 + 200);
    let stats = median(21, || milliseconds(|| sandbox.ok("stats")));
    println!(
        "recording a request {request:.2} ms, a call {call:.2} ms; stats on a year {stats:.1} ms"
    );
}

/// User and system time of a command line that must succeed, with that of its children.
fn cpu_seconds(sandbox: &Sandbox, line: &str) -> f64 {
    let script = format!("TIMEFORMAT='%3U %3S'; time mcp-triage {line} >/dev/null");
    let run = Run::of(sandbox.program("bash").args(["-c", &script]));
    assert_eq!(run.code, Some(0), "{line}: {}", run.stderr);
    run.stderr.lines().last().unwrap().split(' ').map(|time| time.parse::<f64>().unwrap()).sum()
}

/// The servers are copies of the real ones. A copy has its original's command, and so its cached
/// catalog if `is_listed`, which spares us from starting a thousand processes.
fn time_large_config(replays: &[String], count: usize, is_listed: bool) {
    let sandbox = project(replays);
    if is_listed {
        sandbox.ok("measure");
    }
    let copies = replays.iter().cycle().take(count).enumerate();
    let servers: Value = copies.map(|(n, words)| (format!("s{n}x"), local(words))).collect();
    sandbox.configure("project/opencode.json", &[], json!({ "mcp": servers }));
    let listed = sandbox.report("list")["servers"][0]["tools"].take();
    assert_eq!(!listed.is_null(), is_listed, "the copies have catalogs of their own");
    let original = sandbox.tree();
    let commands = ["enable --offline", "status --check", "uninstall --yes"];
    let rounds: Vec<[f64; 3]> =
        (0..5).map(|_| commands.map(|line| cpu_seconds(&sandbox, line))).collect();
    assert!(sandbox.tree() == original, "uninstall left something behind");
    let [enable, status, uninstall] =
        [0, 1, 2].map(|step| median_of(rounds.iter().map(|round| round[step])));
    let catalogs = if is_listed { "cached" } else { "none" };
    println!("{count:7}  {catalogs:8}  {enable:16.3}  {status:6.3}  {uninstall:9.3}");
}

fn main() {
    let replays = common::replays(&common::folder(
        "OPENCODE_BIN=... cargo bench --bench commands -- CATALOG_DIR",
    ));
    let six = common::popular(&replays);
    compare_status(&six);
    compare_status(&replays.iter().map(String::as_str).collect::<Vec<_>>());
    time_measure(&six);
    time_record();

    println!("\nservers  catalogs  enable --offline  status  uninstall  (CPU seconds)");
    for count in [8, 200, 1000] {
        time_large_config(&replays, count, false);
        time_large_config(&replays, count, true);
    }
}
