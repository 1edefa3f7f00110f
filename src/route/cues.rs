//! What the words around a possible name say about the part that it plays in a task.

use std::ops::Range;

use super::query::{Query, Word};

const USES: [&str; 4] = ["use", "using", "via", "ask"];

/// Whether a word is used as a name: `@notes`, `my notes`, `on render`, `the time server`.
pub fn marks_as_name(query: &Query, at: usize) -> bool {
    let next = query.words.get(at + 1);
    let ends_phrase = next.is_none_or(|word| word.is_stop_word);
    is_addressed(query, at)
        || has_telling_capital(query, at)
        || follows(query, at, &["my", "our"])
        || (follows(query, at, &["on", "in", "with", "from"]) && ends_phrase)
        // With more to come, as in `to fetch the page`, it is a verb.
        || (follows(query, at, &["to"]) && next.is_none())
}

/// Whether a name is where the task is to be done: `in Linear`, `on our GitLab`, `search Slack`.
pub fn marks_as_destination(query: &Query, at: usize) -> bool {
    const LEAD_INS: [&str; 9] =
        ["check", "in", "on", "to", "into", "from", "through", "search", "query"];
    is_addressed(query, at) || follows(query, before_article(query, at), &LEAD_INS)
}

/// Whether the task says to use the name in these positions as a server: `via the git tool`,
/// `use Exa to find it`, `Slack MCP: post it`. Not so `use Redis for the cache`.
pub fn is_called_a_server(query: &Query, name: &Range<usize>) -> bool {
    let next = query.words.get(name.end).map(|word| word.folded.as_str());
    let is_used = follows(query, before_article(query, name.start), &USES);
    let is_means = is_used || follows(query, before_article(query, name.start), &["with"]);
    match next {
        Some("mcp") => true,
        Some("server" | "tool") => is_means,
        None | Some("to") => is_used,
        Some(_) => false,
    }
}

/// Whether a name is what the task is about: `news about Figma`.
pub fn marks_as_subject(query: &Query, at: usize) -> bool {
    follows(query, at, &["about", "regarding"])
}

/// Whether a name is only a comparison or a topic: `shortcuts like Linear has`.
pub fn marks_as_example(query: &Query, at: usize) -> bool {
    marks_as_subject(query, at)
        || follows(query, at, &["like", "than", "vs", "versus", "unlike", "or"])
}

fn is_addressed(query: &Query, at: usize) -> bool {
    const KINDS: [&str; 5] = ["mcp", "server", "subagent", "agent", "tool"];
    let written = query.words[at].written;
    let next = query.words.get(at + 1);
    query.words.len() == 1
        || query.text[..written.start].ends_with('@')
        || (at == 0 && query.text[written.end()..].starts_with(':'))
        || follows(query, at, &USES)
        || next.is_some_and(|word| KINDS.contains(&word.folded.as_str()))
}

/// A capital tells nothing at the start of a sentence, or inside a name such as `New York Times`.
fn has_telling_capital(query: &Query, at: usize) -> bool {
    let is_capitalised = |word: &Word| word.written.text.starts_with(char::is_uppercase);
    let before = query.text[..query.words[at].written.start].trim_end();
    at > 0
        && is_capitalised(&query.words[at])
        && (at == 1 || !is_capitalised(&query.words[at - 1]))
        && !before.ends_with(['.', '!', '?', '"', '\''])
}

/// Where a name starts if its article is counted in: at `our` for `our GitLab`.
fn before_article(query: &Query, at: usize) -> usize {
    at - usize::from(follows_an_article(query, at))
}

pub fn follows_an_article(query: &Query, at: usize) -> bool {
    follows(query, at, &["the", "my", "our"])
}

fn follows(query: &Query, at: usize, any_of: &[&str]) -> bool {
    let previous = query.words[..at].last();
    previous.is_some_and(|word| any_of.contains(&word.folded.as_str()))
}
