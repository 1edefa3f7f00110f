//! The `mcp_proxy` tool, whose arguments choose what it does.
//!
//! The plugin defines it over the tools that OpenCode has. Without the plugin, `serve` offers it
//! over the servers that the config files name.

mod answers;
mod call;
mod from_files;
mod request;

pub use answers::{Step, step};
pub use from_files::handle;
pub use request::read as read_request;
