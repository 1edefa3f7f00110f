//! What we write into a config, and how it comes out again. Nothing here touches a file.
//!
//! ```text
//! find ours  ->  decide  ->  list the entries  ->  edit  ->  a plan
//! ```
//!
//! The entries grant nothing: for each server there is one deny and one subagent without tools.
//! The plugin lifts the deny and hides the tools instead. So no right has to be checked here,
//! except in `no_plugin`.

mod baseline;
mod choices;
mod decide;
mod decider;
mod diff;
mod doubt;
mod edit;
mod enable;
mod entries;
mod files;
mod find;
mod flaw;
pub mod from_npm;
mod inputs;
mod installed;
mod lock;
pub mod naming;
pub mod no_plugin;
mod older;
mod plan;
mod proxy_policy;
mod receipt;
mod recover;
mod refusals;
mod remove;
mod request;
mod router;
mod setup;
mod subagents;
mod teams;

pub use baseline::Baseline;
pub use choices::Mode;
pub use diff::FileChange;
pub use enable::{check_size, enable};
pub use entries::needs_the_plugin;
pub use files::PLUGIN_HEADER;
pub use inputs::{Catalogs, Inputs};
pub use installed::{Install, Surroundings};
pub use lock::{Lock, Locks, MAX_LOCK_BYTES};
pub use plan::{Files, LockChange, Obstacle, Plan, Removal};
pub use proxy_policy::ProxyPolicy;
pub use remove::remove;
pub use request::{PinRequest, Request, ServerRequest};
pub use setup::{ServerSetup, Setup, Subagent};
pub use subagents::profile_of;
pub use teams::{FileFacts, Sharing, Standing};
