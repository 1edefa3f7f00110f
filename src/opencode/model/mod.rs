//! What a config means once it is merged, whichever dialect it was written in.

pub mod agent;
pub mod config;
pub mod glob;
pub mod names;
pub mod own_program;
pub mod permission;
pub mod server;
