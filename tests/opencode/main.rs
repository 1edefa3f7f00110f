//! Tests against the real OpenCode: `OPENCODE_BIN=... cargo test --test opencode -- --ignored`.
//!
//! They judge by what the model is sent, and by which calls reach a server.

#[path = "../support/mod.rs"]
mod support;

mod account;
mod calls;
mod config_model;
mod guard;
mod hiding;
mod main_job;
mod reach;
mod released;
mod rights;
mod signatures;
mod without_plugin;

use serde_json::Value;
use support::{OpenCode, Sandbox};

const CONFIG: &str = "project/opencode.json";
const GLOBAL_CONFIG: &str = "home/.config/opencode/opencode.json";
const PLUGIN: &str = "project/.opencode/plugins/mcp-triage.js";

/// A project with these mock servers after `command`, which has seen OpenCode's version.
fn after(command: &str, servers: &[&str], rest: Value) -> Sandbox {
    let sandbox = Sandbox::with(servers, rest);
    OpenCode::new(&sandbox);
    sandbox.ok(command);
    sandbox.forget_events();
    sandbox
}
