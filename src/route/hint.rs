//! Which tools to offer, unasked, beside a message to a coding agent.
//!
//! No score tells "fix our Jira client" from "look in Jira", so the words around a name decide.

use super::decision::Target;
use super::index::{Index, ToolHit};
use super::query::Query;
use super::{cues, keywords, message};

const MOST_TOOLS: usize = 5;
const MOST_SENTENCES: usize = 12;
/// The score that a sentence needs where it names no server.
const LEAST_SCORE: f64 = 0.54;
const LEAST_SCORE_BESIDE_CODE: f64 = 1.0;
const FEWEST_WORDS: usize = 3;

/// A server to act in, and the words that name it.
struct Place {
    server: usize,
    stems: Vec<String>,
}

impl Index {
    pub fn hint(&self, text: &str) -> Vec<ToolHit> {
        if message::asks_for_advice(text) {
            return Vec::new();
        }
        let mut sentences = message::sentences(text);
        sentences.truncate(MOST_SENTENCES);
        let prose = sentences.join(". ");
        let is_code_nearby = message::has_pasted_code(text) || message::names_code(&prose);
        let named: Vec<(&str, Vec<Place>)> = (sentences.iter())
            .map(|sentence| (*sentence, self.places_in(sentence, is_code_nearby)))
            .filter(|(_, places)| !places.is_empty())
            .collect();
        let best_of = |text: &str| {
            self.best_tools(&self.weigh(&Query::parse(text)), 0..self.server_count(), MOST_TOOLS)
        };
        let mut hits = Vec::new();
        for (sentence, places) in &named {
            // The name has chosen the server. Among its tools, it would favour those that repeat it.
            let naming: Vec<&String> = places.iter().flat_map(|place| &place.stems).collect();
            for mut query in [*sentence, &prose].map(Query::parse) {
                query.words.retain(|word| !naming.contains(&&word.stem));
                let servers = places.iter().map(|place| place.server);
                hits.extend(self.best_tools(&self.weigh(&query), servers, MOST_TOOLS));
            }
        }
        if named.is_empty() {
            let least = if is_code_nearby { LEAST_SCORE_BESIDE_CODE } else { LEAST_SCORE };
            let tasks = sentences.iter().copied().chain([&*prose]).filter(|sentence| {
                !message::is_about_code(sentence)
                    && Query::parse(sentence).content().count() >= FEWEST_WORDS
            });
            hits.extend(tasks.flat_map(best_of));
            if hits.iter().all(|hit| hit.score < least) {
                return Vec::new();
            }
            hits.extend(best_of(&prose));
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut best: Vec<ToolHit> = Vec::new();
        for hit in hits {
            if best.len() < MOST_TOOLS
                && !best.iter().any(|own| (&own.server, &own.name) == (&hit.server, &hit.name))
            {
                best.push(hit);
            }
        }
        best
    }

    /// The servers that a sentence names as a place to act in, and not as a topic of the code.
    fn places_in(&self, sentence: &str, is_code_nearby: bool) -> Vec<Place> {
        let query = Query::parse(sentence);
        let target = |server: &str| Target {
            agent: server.to_owned(),
            description: String::new(),
            servers: vec![server.to_owned()],
        };
        let targets: Vec<Target> = self.server_names().map(target).collect();
        let is_place = |at: &usize| {
            let word = &query.words[*at];
            let mut following =
                query.words[at + 1..].iter().take(2).take_while(|own| !own.is_stop_word);
            let token = sentence[..word.written.start].rsplit(' ').next().unwrap_or_default();
            let is_plain_talk = || {
                !is_code_nearby
                    && !message::is_about_code(sentence)
                    && !word.is_everyday()
                    && !cues::marks_as_example(&query, *at)
            };
            let is_in_code = following.any(|own| message::is_code_word(&own.folded))
                || message::names_code(sentence)
                || (word.is_everyday() && message::is_about_code(sentence));
            token.contains("://")
                || cues::is_called_a_server(&query, *at)
                || (!is_in_code && (cues::marks_as_destination(&query, *at) || is_plain_talk()))
        };
        let scores = keywords::score(&query, &targets, self).into_iter().enumerate();
        scores
            .filter(|(_, own)| own.naming.iter().any(is_place))
            .map(|(server, own)| Place {
                server,
                stems: own.naming.iter().map(|at| query.words[*at].stem.clone()).collect(),
            })
            .collect()
    }
}
