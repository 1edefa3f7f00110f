//! The Model Context Protocol as data: catalogs, messages, results, and tools as text for a model.

pub mod catalog;
pub(crate) mod fields;
pub(crate) mod message;
pub(crate) mod own_tools;
pub(crate) mod parameters;
pub(crate) mod results;
pub(crate) mod stateless;
pub mod tokens;
pub(crate) mod tool_text;
