//! How a model is offered tools that are not in its request: by a search, or because a text names them.
//!
//! The proxy tool, `wrap --lite` and the library all go through here.

mod conversation;
mod lookup;
pub mod named;
pub mod search;
pub mod subagent;

pub use conversation::Conversation;
pub use lookup::{Item, ToolLookup};
