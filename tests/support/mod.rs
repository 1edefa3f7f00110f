//! Drives the real binary in a home of its own. The tests and the benchmarks share it.

#![allow(dead_code, unused_imports, clippy::disallowed_methods)]

mod client;
pub mod generate;
pub mod http;
mod opencode;
pub mod rights;
mod sandbox;
mod service;

pub use client::{Client, text_of};
pub use opencode::{OpenCode, offered, tool_names};
pub use sandbox::{
    BINARY, Listener, Run, Sandbox, assert_same_files, local, mock_server, wait_until,
};

/// How many seeds a property test tries. `SEEDS=500` makes it try more.
pub fn seeds(usual: u64) -> u64 {
    std::env::var("SEEDS").map_or(usual, |count| count.parse().unwrap())
}
