//! What only Windows can show. `.ci/windows` runs these tests under Wine.

#![cfg(windows)]

#[path = "../support/mod.rs"]
mod support;

mod files_in_use;
mod opencode;
mod paths;
mod servers;

const CONFIG: &str = "project/opencode.json";
const PERSONAL_CONFIG: &str = "project/.opencode/opencode.json";
const BINARY_COPY: &str = "data/mcp-triage/mcp-triage.exe";
