//! What the words around a possible name say about the part that it plays in a task.

use super::query::{Query, Word};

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
    let start = at - usize::from(follows(query, at, &["the", "my", "our"]));
    is_addressed(query, at) || follows(query, start, &LEAD_INS)
}

/// Whether the task says to use it as a server: `using the git server`, `via Slack MCP`.
pub fn is_called_a_server(query: &Query, at: usize) -> bool {
    let start = at - usize::from(follows(query, at, &["the", "my", "our"]));
    follows(query, start, &["use", "using", "via", "ask"])
        && query
            .words
            .get(at + 1)
            .is_some_and(|word| matches!(word.folded.as_str(), "mcp" | "server"))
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
        || follows(query, at, &["use", "using", "via", "ask"])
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

fn follows(query: &Query, at: usize, any_of: &[&str]) -> bool {
    let previous = query.words[..at].last();
    previous.is_some_and(|word| any_of.contains(&word.folded.as_str()))
}
