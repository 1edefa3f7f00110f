//! Drives the real binary in a home of its own. The tests and the benchmarks share it.

#![allow(dead_code, unused_imports, clippy::disallowed_methods)]

mod client;
pub mod generate;
pub mod http;
mod install;
pub mod opencode;
pub mod released;
pub mod rights;
pub mod rules;
mod sandbox;
mod system;

pub use client::{Client, text_of};
pub use opencode::OpenCode;
pub use sandbox::{
    BINARY, Listener, Run, Sandbox, assert_same_files, files, local, mock_server, wait_until,
};

/// The tools that every mock server has.
pub const VERBS: [&str; 3] = ["read_item", "write_item", "delete_item"];

/// How many seeds a property test tries. `SEEDS=500` makes it try more.
pub fn seeds(usual: u64) -> u64 {
    std::env::var("SEEDS").map_or(usual, |count| count.parse().unwrap())
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "`{part}` is in:\n{text}");
}
