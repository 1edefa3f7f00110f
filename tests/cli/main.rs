//! Tests through the real binary, each with its own home.

#[path = "../support/mod.rs"]
mod support;

mod advice;
mod arranging;
mod bad_input;
mod crashes;
mod entries;
mod fixtures;
mod forwarding;
mod git_edges;
mod hints;
mod layers;
mod leaks;
mod library;
mod limits;
mod lock_file;
mod login;
mod measure;
mod merging;
mod messages;
mod modes;
mod named_tools;
mod no_plugin;
mod npm_wait;
mod plugin;
mod plugin_file;
mod proxy;
mod record;
mod released;
mod remote;
mod reports;
mod round_trips;
mod routing;
mod scopes;
mod scripted;
mod sequences;
mod signatures;
mod stats;
mod takeover;
mod teams;
mod tls;
mod user_edits;
mod version_2;
mod version_probe;
mod wrap;

use support::{assert_has, assert_lacks};

const CONFIG: &str = "project/opencode.json";
const GLOBAL_CONFIG: &str = "home/.config/opencode/opencode.json";
const LOCK: &str = "project/.opencode/mcp-triage.json";
const PERSONAL_CONFIG: &str = "project/.opencode/opencode.json";
const PERSONAL_LOCK: &str = "project/.opencode/mcp-triage.local.json";
const PLUGIN: &str = "project/.opencode/plugins/mcp-triage.js";
