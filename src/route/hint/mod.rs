//! Which tools to offer, unasked, beside a message to a coding agent.
//!
//! Each sentence gets a confidence that it needs a server: the score of its best tool, plus the
//! weights of its [`signs`]. The surest sentence decides whether there is a hint, and how long it is.

mod mentions;
mod message;
mod signs;

use std::collections::BTreeSet;

use mentions::Role;
use message::Message;
use signs::Sign;

use super::index::Index;
use super::query::Query;
use super::search::{Scored, ToolHit};
use super::target::Target;

struct Size {
    least_confidence: f64,
    /// How many tools are shown with their whole signature.
    in_full: usize,
    /// How many are shown in all, apart from those that find IDs.
    tools: usize,
    /// How many of the first come with the tools that find their IDs.
    with_finders: usize,
}

/// A short line costs about 50 characters, and the search that it saves costs a request.
const SIZES: [Size; 3] = [
    Size { least_confidence: 1.25, in_full: 3, tools: 12, with_finders: 3 },
    Size { least_confidence: 0.9, in_full: 0, tools: 13, with_finders: 2 },
    Size { least_confidence: 0.55, in_full: 0, tools: 9, with_finders: 1 },
];

/// "Book a room for Friday" needs a server by every sign, but not one whose tools match less than this.
const LEAST_SCORE: f64 = 0.2;

/// The most that a tool gains from calls to it in this project, and again from calls to its server.
const MOST_GAIN_FROM_CALLS: f64 = 0.25;
/// The number of calls that earns half of that.
const CALLS_FOR_HALF: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// Its summary and all its parameters.
    Signature,
    /// Its name and its required parameters.
    Line,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HintedTool {
    pub hit: ToolHit,
    pub detail: Detail,
}

struct Sentence<'a> {
    query: Query<'a>,
    confidence: f64,
    /// The servers that it names or refers to.
    servers: Vec<usize>,
}

impl Index {
    /// The tools that a message probably needs, best first. For most messages there are none.
    ///
    /// `calls` gets a server and one of its tools, and says how often this project has called it.
    pub fn hint(&self, text: &str, calls: impl Fn(&str, &str) -> usize) -> Vec<HintedTool> {
        let message = Message::read(text);
        let prose = message.sentences.join(". ");
        let targets = mentions::targets(self);
        let habits = self.habits(calls);
        let shared_signs = signs::of_message(&message, &prose);
        let sentences: Vec<Sentence> = message
            .sentences
            .iter()
            .map(|text| self.judge(text, &targets, &shared_signs, &habits))
            .collect();
        let Some(surest) = sentences.iter().max_by(|a, b| a.confidence.total_cmp(&b.confidence))
        else {
            return Vec::new();
        };
        let Some(size) = SIZES.iter().find(|size| surest.confidence >= size.least_confidence)
        else {
            return Vec::new();
        };

        let mut servers: BTreeSet<usize> =
            sentences.iter().flat_map(|sentence| &sentence.servers).copied().collect();
        if surest.servers.is_empty() {
            servers.extend(self.servers_to_guess());
        }
        let query = Query::parse(&prose);
        let of_sentence = self.weigh(&surest.query);
        let of_message = self.weigh(&query);
        let score_of = |tool| {
            // The other sentences may say what "it" is in "look it up in Jira".
            (self.tool_evidence(&of_sentence, tool) + self.tool_evidence(&of_message, tool))
                * habits[tool]
        };
        let best = self.keep_best(self.spread(servers.into_iter(), score_of), size.tools);
        self.lay_out(&best, size, &query)
    }

    fn judge<'a>(
        &self,
        text: &'a str,
        targets: &[Target],
        shared_signs: &[Sign],
        habits: &[f64],
    ) -> Sentence<'a> {
        let query = Query::parse(text);
        let mentions = mentions::find(self, targets, &query);
        let signs = signs::of_sentence(self, &query, &mentions);

        let wanted = mentions.iter().filter(|mention| mention.role > Role::Topic);
        let mut servers: Vec<usize> = wanted.map(|mention| mention.server).collect();
        if servers.is_empty() {
            servers
                .extend((0..self.servers.len()).filter(|&at| self.takes_a_reference(at, &query)));
        }
        // A name has been counted as a sign. "Our Jira client" must not score for it again.
        let names = mentions.iter().flat_map(|mention| &mention.words).copied().collect();
        let without_names = self.weigh(&query.without(&names));
        let candidates = if servers.is_empty() { self.servers_to_guess() } else { servers.clone() };
        let best_score = (candidates.iter())
            .flat_map(|&server| self.servers[server].tools.clone())
            .map(|tool| self.tool_evidence(&without_names, tool) * habits[tool])
            .fold(0.0, f64::max);
        let of_signs: f64 = signs.iter().chain(shared_signs).map(|sign| sign.weight()).sum();
        let has_a_match = !servers.is_empty() || best_score >= LEAST_SCORE;
        let confidence = if has_a_match { best_score + of_signs } else { 0.0 };
        Sentence { query, confidence, servers }
    }

    /// The servers that may be hinted without being named.
    fn servers_to_guess(&self) -> Vec<usize> {
        (0..self.servers.len()).filter(|&server| !self.servers[server].only_when_named).collect()
    }

    /// For each tool, what its score is multiplied by for the project's earlier calls.
    fn habits(&self, calls: impl Fn(&str, &str) -> usize) -> Vec<f64> {
        let gain = |calls: f64| MOST_GAIN_FROM_CALLS * calls / (calls + CALLS_FOR_HALF);
        let mut habits = Vec::new();
        for (position, server) in self.servers.iter().enumerate() {
            let tools = self.tools_of(position).iter();
            let counts: Vec<f64> =
                tools.map(|tool| calls(&server.name, &tool.name) as f64).collect();
            let of_server = gain(counts.iter().sum());
            habits.extend(counts.into_iter().map(|count| 1.0 + of_server + gain(count)));
        }
        habits
    }

    /// The best tools in order, the first of them each followed by the tools that find its IDs.
    fn lay_out(&self, best: &[Scored], size: &Size, query: &Query) -> Vec<HintedTool> {
        let mut shown: Vec<Scored> = Vec::new();
        for (rank, &scored) in best.iter().enumerate() {
            let mut tools = vec![scored.tool];
            if rank < size.with_finders {
                tools.extend(self.finders(scored.tool, query));
            }
            for tool in tools {
                if shown.iter().all(|earlier| earlier.tool != tool) {
                    shown.push(Scored { tool, ..scored });
                }
            }
        }
        let hinted = shown.into_iter().map(|scored| {
            let is_among_best = best.iter().take(size.in_full).any(|one| one.tool == scored.tool);
            let detail = if is_among_best { Detail::Signature } else { Detail::Line };
            HintedTool { hit: self.hit(scored), detail }
        });
        hinted.collect()
    }
}
