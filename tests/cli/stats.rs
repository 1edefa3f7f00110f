//! `stats`, and `mcp_stats`, which gives the same in brief.

use chrono::{Datelike, Days, NaiveDate};
use serde_json::{Value, json};

use crate::record::{Recorder, record_file};
use crate::support::{Client, Sandbox};
use crate::{CONFIG, assert_has};

fn today(sandbox: &Sandbox) -> NaiveDate {
    sandbox.report("stats --days 1")["days"][0]["date"].as_str().unwrap().parse().unwrap()
}

/// A project in which each of the last 400 days, today too, was like `day`.
fn with_every_day(day: Value) -> Sandbox {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let today = today(&sandbox);
    let days =
        Value::from_iter((0..400).map(|ago| ((today - Days::new(ago)).to_string(), day.clone())));
    let history = record_file(&sandbox).replace(".json", ".days.json");
    sandbox.write(&history, json!({ "days": days }).to_string());
    sandbox
}

fn with_a_request_a_day() -> Sandbox {
    let results = json!({ "notes": { "read_item": [2, 400, 0] } });
    with_every_day(json!({ "requests": 1, "charsSaved": 1000, "results": results }))
}

#[test]
fn before_any_session_it_says_how_the_figures_start() {
    let shown = Sandbox::with(&["notes"], json!({})).ok("stats");
    assert_has(&shown, "No request has been seen in this project yet.\nThe figures start with");
}

#[test]
fn the_week_starts_on_monday() {
    let sandbox = with_a_request_a_day();
    let stats = sandbox.report("stats");
    let requests = ["today", "week", "total"].map(|period| stats[period]["requests"].clone());
    assert_eq!(requests, [1, today(&sandbox).weekday().number_from_monday(), 400]);
}

#[test]
fn days_limits_the_chart_and_the_results() {
    let stats = with_a_request_a_day().report("stats --days 7");
    assert_eq!(stats["days"].as_array().unwrap().len(), 7);
    assert_eq!([&stats["results"]["notes"]["calls"], &stats["total"]["requests"]], [14, 400]);
}

#[test]
fn global_adds_up_all_projects() {
    let mut sandbox = Sandbox::with(&["notes"], json!({}));
    Recorder::start(&sandbox).request(1000);
    sandbox.configure("other/opencode.json", &["maps"], json!({}));
    sandbox.cwd = sandbox.path("other");
    Recorder::start(&sandbox).request(200);
    let saved = |command| sandbox.report(command)["total"]["charsSaved"].take();
    assert_eq!([saved("stats"), saved("stats --global")], [200, 1200]);
}

#[test]
fn each_server_has_its_calls_a_bar_and_its_dearest_tool() {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    let mut recorder = Recorder::start(&sandbox);
    for (tool, chars) in [("notes_read", 2000), ("maps_pan", 1000), ("maps_draw", 7000)] {
        recorder.call("a", tool, chars);
    }
    let table = "\
Server  Calls  Tokens                    Dearest tool
maps        2    2.0k  ████████████████  draw
notes       1     500  ████              read
";
    assert_has(&sandbox.ok("stats"), table);
}

#[test]
fn eight_busy_servers_with_long_names_fit_the_screen() {
    let tool = "a_tool_whose_name_goes_on_for_a_long_time";
    let server =
        |n| (format!("{n}-server-with-a-long-name"), json!({ tool: [5000, 9_000_000, 0] }));
    let results = Value::from_iter((0..8).map(server));
    let day = json!({ "requests": 5000, "charsSaved": 900_000_000, "results": results });
    let sandbox = with_every_day(day);
    for command in ["stats", "stats --days 1", "stats --days 60", "stats --days 3660"] {
        let shown = sandbox.ok(command);
        let fits = shown.lines().all(|line| line.chars().count() <= 80);
        assert!(fits && shown.lines().count() <= 24 && shown.contains("\n7-server"), "{shown}");
    }
}

#[test]
fn a_broken_config_does_not_hide_the_record() {
    let sandbox = with_a_request_a_day();
    sandbox.write(CONFIG, "{");
    assert_has(&sandbox.ok("stats"), "over 400 requests");
}

#[test]
fn the_model_gets_the_same_in_brief() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable");
    let mut recorder = Recorder::start(&sandbox);
    recorder.request(2000);
    recorder.call("a", "notes_read_item", 400);
    let tokens = sandbox.report("stats")["today"]["tokensSaved"].take();
    let brief = Client::start(sandbox.command(&["serve"])).ask("mcp_stats", json!({}));
    assert_has(&brief, &format!("saved {tokens} tokens in 1 request"));
    assert_has(&brief, &format!("Tokens saved today: {tokens}. This week: {tokens}."));
    assert_has(&brief, "Results: notes 100 tokens in 1 call (most from read_item).");
}
