//! The Model Context Protocol as data: catalogs, messages, results, and tools as text for a model.

pub mod catalog;
pub(crate) mod fields;
mod lenient;
pub(crate) mod message;
pub(crate) mod own_tools;
pub(crate) mod parameters;
pub(crate) mod results;
mod schema;
pub(crate) mod stateless;
pub mod tokens;
mod tool;
pub(crate) mod tool_text;
mod type_text;
mod verbatim;
