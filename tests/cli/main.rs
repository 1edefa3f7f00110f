//! Tests through the real binary, each with its own home.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod crashes;
mod fixtures;
mod forwarding;
mod library;
mod measure;
mod modes;
mod proxy;
mod reports;
mod rights;
mod routing;
mod scopes;
mod sequences;
mod takeover;
mod user_edits;
mod wrap;

const CONFIG: &str = "project/opencode.json";
const GLOBAL_CONFIG: &str = "home/.config/opencode/opencode.json";
const LOCK: &str = "project/.opencode/mcp-triage.json";

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "`{part}` is in:\n{text}");
}
