//! Drives the real binary in a home of its own. The tests and the benchmarks share it.

#![allow(dead_code, unused_imports, clippy::disallowed_methods)]

mod client;
pub mod generate;
mod http;
mod opencode;
pub mod rights;
mod sandbox;

pub use client::{Client, text_of};
pub use opencode::{OpenCode, tool_names};
pub use sandbox::{BINARY, Listener, Run, Sandbox, local, mock_server, wait_until};
