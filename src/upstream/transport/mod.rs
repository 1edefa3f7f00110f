//! The ways to exchange messages with a server.

mod http;
pub mod legacy_sse;
mod process;
mod sse_parser;
pub mod stdio;
pub mod streamable;
