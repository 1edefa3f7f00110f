//! What a config means to OpenCode 1.14 and later. No other module knows its rules.

mod agent;
pub mod auth;
mod config;
mod discover;
mod expect;
pub mod glob;
mod layer;
mod markdown;
pub mod names;
mod permission;
pub mod placeholder;
mod scope;
mod server;
mod server_entry;
mod settings;
mod source;

pub use agent::{Agent, AgentMode, BUILT_IN_AGENTS};
pub use config::{Command, Config, Place};
pub use discover::{View, discover, project_folders};
pub use layer::plugin_spec;
pub use permission::{Action, Rule, Rules};
pub use scope::Scope;
pub use server::{CALL_TIMEOUT, Endpoint, Server};
pub use source::{Format, Source, Sources};
