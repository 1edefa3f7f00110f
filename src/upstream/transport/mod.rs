//! The ways to exchange messages with a server.

mod events;
pub mod http;
pub mod legacy_sse;
pub mod network;
pub mod process;
mod program;
pub mod proxies;
pub mod stdio;
pub mod streamable;
#[cfg(feature = "tls")]
mod tls;
