//! What the config amounts to now. The terminal and the model get their answers from here.

pub mod advice;
mod answer;
pub mod notes;
pub mod observed;
mod offered_tools;
mod plugin_texts;
mod routes;
mod savings;
mod sight;
pub mod stats;
mod status;
mod tool_lines;

pub use answer::Wording;
pub use offered_tools::{OfferedTools, ServerTools};
pub use plugin_texts::{Hint, hint};
pub use routes::{Routes, Way};
pub use savings::{Savings, costs};
pub use sight::PLUGIN_PROXY;
pub use status::{Explanation, NextSync, Overview, ServerStatus, explain};
