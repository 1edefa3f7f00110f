//! Ranks subagents and tools for a task: deterministic, offline and free of I/O.
//!
//! `docs/routing.md` explains the score. The data flows one way:
//!
//! | Step | Modules |
//! |---|---|
//! | Text becomes words | `words`, `vocabulary`, `thesaurus` |
//! | Catalogs become an index | `index`, from `documents`, `tool_facts`, `profiles` and `bm25` |
//! | A task becomes a query | `query`, with its `concepts`, `values`, `action` and `cues` |
//! | The query is weighed against the index | `evidence`, `exact_names`; `keywords` for each `target` |
//! | Which tools? | `search`, `pattern`, `finders` |
//! | Which subagent? | `decision`, `ordinary_talk` |
//! | Which tools, unasked, for a chat message? | `hint` |
//!
//! `describe` stands apart: it writes the line that says what a subagent is for.

mod action;
mod bm25;
mod concepts;
mod cues;
mod decision;
mod describe;
mod documents;
mod evidence;
mod exact_names;
mod finders;
mod hint;
mod index;
mod keywords;
mod ordinary_talk;
mod pattern;
mod profiles;
mod query;
#[cfg(test)]
mod samples;
mod search;
mod target;
#[cfg(test)]
mod tests;
mod thesaurus;
mod tool_facts;
mod values;
mod vocabulary;
mod words;

pub use decision::{Candidate, Decision, Routing};
pub use describe::{describe, is_placeholder_description, is_plain_description};
pub use documents::ServerDoc;
pub use hint::{Detail, HintedTool};
pub use index::Index;
pub use keywords::Points;
pub use pattern::{BadPattern, search_regex};
pub use profiles::{Clues, Profile};
pub use search::ToolHit;
pub use target::Target;
