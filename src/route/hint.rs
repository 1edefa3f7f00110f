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
const LEAST_SCORE: f64 = 0.65;
const LEAST_SCORE_BESIDE_CODE: f64 = 1.0;
const FEWEST_WORDS: usize = 3;

impl Index {
    pub fn hint(&self, text: &str) -> Vec<ToolHit> {
        if message::asks_for_advice(text) {
            return Vec::new();
        }
        let mut sentences = message::sentences(text);
        sentences.truncate(MOST_SENTENCES);
        let prose = sentences.join(". ");
        let is_code_nearby = message::has_pasted_code(text) || message::names_code(&prose);
        let named: Vec<(&str, Vec<usize>)> = (sentences.iter())
            .map(|sentence| (*sentence, self.servers_to_use(sentence, is_code_nearby)))
            .filter(|(_, servers)| !servers.is_empty())
            .collect();
        let best_of = |text: &str, servers: &mut dyn Iterator<Item = usize>| {
            self.best_tools(&self.weigh(&Query::parse(text)), servers, MOST_TOOLS)
        };
        let mut hits = Vec::new();
        for (sentence, servers) in &named {
            for text in [*sentence, &prose] {
                hits.extend(best_of(text, &mut servers.iter().copied()));
            }
        }
        if named.is_empty() {
            let least = if is_code_nearby { LEAST_SCORE_BESIDE_CODE } else { LEAST_SCORE };
            let tasks = sentences.iter().copied().chain([&*prose]).filter(|sentence| {
                !message::is_about_code(sentence)
                    && Query::parse(sentence).content().count() >= FEWEST_WORDS
            });
            hits.extend(tasks.flat_map(|task| best_of(task, &mut (0..self.server_count()))));
            if hits.iter().all(|hit| hit.score < least) {
                return Vec::new();
            }
            hits.extend(best_of(&prose, &mut (0..self.server_count())));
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
    fn servers_to_use(&self, sentence: &str, is_code_nearby: bool) -> Vec<usize> {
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
                || (!is_in_code && (cues::marks_as_destination(&query, *at) || is_plain_talk()))
        };
        let scores = keywords::score(&query, &targets, self).into_iter().enumerate();
        scores
            .filter(|(_, own)| own.naming.iter().any(is_place))
            .map(|(server, _)| server)
            .collect()
    }
}
