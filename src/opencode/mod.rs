//! What a config means to OpenCode. This folder only reads.

pub mod auth;
pub mod cost;
mod dialect;
mod discover;
mod expect;
mod folders;
pub mod ignored;
mod model;
mod other_plugins;
pub mod placeholder;
mod scope;
mod source;
mod sources;
mod v1;
mod v2;
mod version;

pub use dialect::Dialect;
pub use discover::{View, discover};
pub use folders::project_folders;
pub use model::agent::{Agent, AgentMode, BUILT_IN_AGENTS};
pub use model::config::{Config, Place, Skip};
pub use model::own_program::{OwnSubcommand, PROGRAM, has_our_name, wrap_arguments};
pub use model::permission::{Action, Policies, Rule, Rules};
pub use model::server::{CALL_TIMEOUT, Endpoint, OAuthSettings, Server};
pub use model::{glob, names};
pub use scope::Scope;
pub use source::{Format, Level, Source};
pub use sources::Sources;
pub use v2::{code_mode, script_path};
pub use version::{Major, Release};

impl Major {
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::V1 => &v1::V1,
            Self::V2 => &v2::V2,
        }
    }
}
