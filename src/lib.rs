//! Takes MCP tools out of OpenCode's prompt, safely and reversibly.
//!
//! Most people want the `mcp-triage` command. Authors of Rust MCP servers can use [`lite`] to put
//! their tools behind `search` and `execute`. That module is the library's whole stable API: the
//! others are public for the binary, the examples and the tests.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::print_stdout, clippy::print_stderr)]

#[doc(hidden)]
pub mod cli;
pub mod lite;
mod overview;
mod serve;
mod workspace;

mod apply;
mod cache;
mod upstream;

mod own_tools;
mod plan;
#[doc(hidden)]
pub mod route;
mod secrets;
#[doc(hidden)]
pub mod tokens;
mod tool_text;

#[doc(hidden)]
pub mod catalog;
#[doc(hidden)]
pub mod opencode;
mod receipt;

mod document;
#[doc(hidden)]
pub mod env;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod fs;
mod text;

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
