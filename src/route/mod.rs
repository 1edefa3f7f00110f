//! Ranks subagents and tools for a task: deterministic, offline and free of I/O.
//!
//! `docs/routing.md` explains the score.

mod bm25;
mod cues;
mod decision;
mod describe;
mod hint;
mod index;
mod keywords;
mod message;
mod pattern;
mod plain_words;
mod profiles;
mod query;
#[cfg(test)]
mod samples;
#[cfg(test)]
mod tests;
mod thesaurus;
mod vocabulary;
mod words;

pub use decision::{Candidate, Decision, Points, Routing, Target};
pub use describe::{describe, is_placeholder_description};
pub use index::{Index, ServerDoc, ToolHit};
pub use pattern::{BadPattern, search_regex};
pub use plain_words::is_plain_description;
pub use profiles::{Clues, Profile};
