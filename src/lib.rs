//! Takes MCP tools out of OpenCode's prompt, safely and reversibly.
//!
//! Most people want the `mcp-triage` command. Authors of Rust MCP servers can use [`lite`] to put
//! their tools behind `search` and `execute`. That module is the library's whole stable API: the
//! others are public for the binary, the examples and the tests.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::print_stdout, clippy::print_stderr)]

// Each folder uses only those after it. `tests/cli/layers.rs` checks that.
#[doc(hidden)]
pub mod cli;

mod serve;

pub mod lite;

mod offer;

mod report;

mod workspace;

mod apply;

mod upstream;

mod install;

#[doc(hidden)]
pub mod opencode;

#[doc(hidden)]
pub mod route;

#[doc(hidden)]
pub mod mcp;

mod document;

#[doc(hidden)]
pub mod base;

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
