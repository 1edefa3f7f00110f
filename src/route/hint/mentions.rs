//! The servers that a sentence names, and in which role.
//!
//! No score tells "fix our Jira client" from "look in Jira", so the words around a name decide.

use std::ops::Range;

use super::message;
use crate::route::index::Index;
use crate::route::ordinary_talk::is_code_word;
use crate::route::query::{Query, Word};
use crate::route::target::Target;
use crate::route::{cues, keywords};

/// From the weakest sign that the server is wanted to the strongest.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Role {
    /// "our Jira client", "shortcuts like Linear has"
    Topic,
    /// "did Netlify finish?"
    Plain,
    /// "file a GitHub issue", where GitHub's tools are named for issues
    Thing,
    /// "look in Jira"
    Place,
    /// "use the git server", or a link to the product
    Addressed,
}

pub struct Mention {
    pub server: usize,
    pub role: Role,
    /// The positions of the words that name it.
    pub words: Vec<usize>,
}

/// Each server as a target, in the index's order.
pub fn targets(index: &Index) -> Vec<Target> {
    let targets = index.servers.iter().map(|server| Target {
        agent: server.name.clone(),
        description: String::new(),
        servers: vec![server.name.clone()],
    });
    targets.collect()
}

pub fn find(index: &Index, targets: &[Target], query: &Query) -> Vec<Mention> {
    let mut mentions = Vec::new();
    for (server, keywords) in keywords::score(query, targets, index).into_iter().enumerate() {
        let words: Vec<usize> = keywords.naming.into_iter().collect();
        // Neighbours are one name, such as `Google Maps`.
        let names = words.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len());
        if let Some(role) = names.map(|name| role(index, server, query, &name)).max() {
            mentions.push(Mention { server, role, words });
        }
    }
    mentions
}

fn role(index: &Index, server: usize, query: &Query, name: &Range<usize>) -> Role {
    let first = &query.words[name.start];
    let (before, onwards) = query.text.split_at(first.written.start);
    let attached_before = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    if let Some((_, address)) = attached_before.split_once("://") {
        // In `https://example.com/blog/slack`, Slack is what the page is about.
        return if address.contains('/') { Role::Topic } else { Role::Addressed };
    }
    if cues::is_called_a_server(query, name) {
        return Role::Addressed;
    }

    let mut following =
        query.words[name.end..].iter().take(2).take_while(|word| !word.is_stop_word);
    let is_its_term = |word: &Word| index.has_tool_named_for(server, &word.stem);
    // "Jira client" is code. "Slack thread" is not, since Slack's tools are named for threads.
    let describes_code = following.clone().any(|word| is_code_word(word) && !is_its_term(word));
    let attached_after = onwards.split(char::is_whitespace).next().unwrap_or_default();
    let is_in_a_path = attached_before.ends_with('.')
        || message::names_code(&format!("{attached_before}{attached_after}"));
    let is_quoted = before.matches('"').count() % 2 == 1;
    if describes_code || is_in_a_path || is_quoted || cues::marks_as_example(query, name.start) {
        return Role::Topic;
    }

    let is_destination = cues::marks_as_destination(query, name.start);
    if name.len() == 1 && first.is_everyday() {
        // "in Notes" may be the server, and "in memory" seldom is.
        let is_capitalised = first.written.text.starts_with(char::is_uppercase);
        return match (is_destination, is_capitalised) {
            (true, true) => Role::Place,
            (true, false) => Role::Plain,
            (false, _) => Role::Topic,
        };
    }
    let noun = following.next();
    // "to the Grafana exporter" leads to an exporter, and not to Grafana.
    let describes_the_noun = noun.is_some() && cues::follows_an_article(query, name.start);
    // "the Slack message formatter" is a formatter, but "a Slack message saying so" is a message.
    let ends_with_the_noun = following.next().is_none_or(|word| word.folded.ends_with("ing"));
    let names_its_thing = noun.is_some_and(is_its_term) && ends_with_the_noun;
    if is_destination && (names_its_thing || !describes_the_noun) {
        return Role::Place;
    }
    if names_its_thing { Role::Thing } else { Role::Plain }
}
