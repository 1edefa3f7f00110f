//! What a config means to OpenCode, and how to say things in one. No other folder knows its rules.

pub mod auth;
pub mod cost;
mod dialect;
mod discover;
mod expect;
pub mod ignored;
pub mod instructions;
mod intent;
mod leaf;
mod model;
pub mod placeholder;
mod scope;
mod source;
pub mod spelling;
mod v1;
mod v2;
mod version;

pub use dialect::{Dialect, Doubt, Recognised, Recorded, Site, Write};
pub use discover::{View, discover, project_folders};
pub use intent::{Intent, IntentId, Purpose, Selection, Subagent};
pub use leaf::{Change, Label, Leaf, Prose};
pub use model::agent::{Agent, AgentMode, BUILT_IN_AGENTS};
pub use model::config::{BuiltIns, Command, Config, Place, Skip};
pub use model::own_program::{OwnSubcommand, PROGRAM, wrap_arguments};
pub use model::permission::{Action, Policies, Rule, Rules};
pub use model::rights::{NameSet, Rights};
pub use model::server::{CALL_TIMEOUT, Endpoint, OAuthSettings, Server};
pub use model::{glob, names};
pub use scope::Scope;
pub use source::{Format, Level, Source, Sources};
pub use version::{Major, Release};
