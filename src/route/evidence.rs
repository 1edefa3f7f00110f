//! Weighs a query against the catalogs: how well each server and each tool fits it.

use std::collections::HashMap;

use super::action::Action;
use super::bm25::Corpus;
use super::concepts::{self, Concept};
use super::index::{Index, IndexedTool};
use super::query::Query;
use super::vocabulary::Term;

/// What a tool gains for a parameter that takes a value of the task, and what its server gains.
const TAKES_THE_VALUE: f64 = 0.4;

// What is left of a tool's score when…
/// …it does something else than the task's verb asks: `delete_issue` for "show the issue".
const OTHER_ACTION: f64 = 0.7;
/// …the task has such a verb, and the tool's name has none.
const UNKNOWN_ACTION: f64 = 0.9;
/// …it deletes, and the task has no verb that we know.
const UNASKED_DELETION: f64 = 0.75;
/// …its name has a word that the task lacks, for each: `relation` in `create_issue_relation`.
const UNASKED_NOUN: f64 = 0.94;
/// …the task names another product of its server: `jira_search` for "search Confluence".
const OTHER_PRODUCT: f64 = 0.6;

/// How much of its server's score a tool gets.
const SERVER_SHARE: f64 = 0.7;

/// Each list is by position in the index.
pub struct Evidence {
    /// The score of each server as a whole.
    servers: Vec<f64>,
    /// The score of each tool's text.
    tools: Vec<f64>,
    /// How well each tool's name suits what the task asks, from 0 to 1.
    suitability: Vec<f64>,
    /// The query gives the tool's very name.
    pub exact_tools: Vec<bool>,
    /// For each server, the positions of the query words that it matched.
    pub matched: Vec<Vec<usize>>,
}

impl Index {
    pub(super) fn weigh(&self, query: &Query) -> Evidence {
        let concepts = concepts::of(query, &self.vocabulary);
        let mut evidence = Evidence {
            servers: vec![0.0; self.servers.len()],
            tools: vec![0.0; self.tools.len()],
            suitability: self.suitability(query, &concepts),
            exact_tools: self.exact_tools(query.text),
            matched: vec![Vec::new(); self.servers.len()],
        };
        // A long task matches more by chance, yet should still be able to earn a lead.
        let scale = (query.content().count().max(1) as f64).sqrt().recip();
        for concept in &concepts {
            for (total, score) in evidence.tools.iter_mut().zip(self.tool_scores(concept)) {
                *total += score * scale;
            }
            let server_scores = best_readings(&self.server_corpus, concept);
            for (server, score) in server_scores.into_iter().enumerate() {
                evidence.servers[server] += score * scale;
                if score > 0.0 {
                    evidence.matched[server].extend(concept.word);
                }
            }
        }
        for (position, server) in self.servers.iter().enumerate() {
            let mut gain = 0.0;
            for tool in server.tools.clone() {
                if self.tools[tool].facts.takes.iter().any(|value| query.values.contains(value)) {
                    gain = TAKES_THE_VALUE * scale;
                    evidence.tools[tool] += gain;
                }
            }
            evidence.servers[position] += gain;
        }
        evidence
    }

    /// A server's catalog evidence: that of its best tool and of the server as a whole.
    pub(super) fn server_evidence(&self, evidence: &Evidence, server: usize) -> f64 {
        let tools = self.servers[server].tools.clone();
        let scores = tools.map(|tool| {
            evidence.tools[tool] * evidence.suitability[tool]
                + f64::from(evidence.exact_tools[tool])
        });
        evidence.servers[server] + scores.fold(0.0, f64::max)
    }

    /// A tool's evidence: that of its text and a share of its server's.
    pub(super) fn tool_evidence(&self, evidence: &Evidence, tool: usize) -> f64 {
        let of_server = SERVER_SHARE * evidence.servers[self.tools[tool].server];
        (evidence.tools[tool] + of_server) * evidence.suitability[tool]
    }

    /// A name says which server is meant, and nothing about which of its tools. So "GitHub" counts
    /// alike for all of GitHub's, and no more for those whose descriptions repeat it.
    fn tool_scores(&self, concept: &Concept) -> Vec<f64> {
        let mut scores = best_readings(&self.tool_corpus, concept);
        let Some(term) = concept.literal else {
            return scores;
        };
        for server in &self.servers {
            let names_server = server.name_terms == [term];
            if !names_server && !server.products.contains(&term) {
                continue;
            }
            let best = scores[server.tools.clone()].iter().copied().fold(0.0, f64::max);
            for tool in server.tools.clone() {
                if names_server || self.tools[tool].facts.prefix == Some(term) {
                    scores[tool] = best;
                }
            }
        }
        scores
    }

    fn suitability(&self, query: &Query, concepts: &[Concept]) -> Vec<f64> {
        let actions = Action::asked_by(query);
        let mut said: HashMap<Term, f64> = HashMap::new();
        for &(term, weight) in concepts.iter().flat_map(|concept| &concept.readings) {
            let best = said.entry(term).or_default();
            *best = best.max(weight);
        }
        let is_named = |product: &Term| concepts.iter().any(|one| one.literal == Some(*product));
        let names_other_product = |tool: &IndexedTool| {
            let products = &self.servers[tool.server].products;
            tool.facts.prefix.is_some_and(|prefix| {
                products.iter().any(is_named) && products.contains(&prefix) && !is_named(&prefix)
            })
        };
        let suitability = |tool: &IndexedTool| {
            let unsaid = |noun| 1.0 - said.get(noun).unwrap_or(&0.0);
            let for_nouns = UNASKED_NOUN.powf(tool.facts.nouns.iter().map(unsaid).sum());
            let for_product = if names_other_product(tool) { OTHER_PRODUCT } else { 1.0 };
            for_nouns * for_product * action_fit(tool.facts.action, &actions)
        };
        self.tools.iter().map(suitability).collect()
    }
}

fn action_fit(done: Option<Action>, asked: &[Action]) -> f64 {
    let Some(done) = done else {
        return if asked.is_empty() { 1.0 } else { UNKNOWN_ACTION };
    };
    if asked.is_empty() {
        return if done == Action::Delete { UNASKED_DELETION } else { 1.0 };
    }
    if asked.contains(&done) { 1.0 } else { OTHER_ACTION }
}

/// Each document's score for the reading of a concept that suits it best.
fn best_readings(corpus: &Corpus, concept: &Concept) -> Vec<f64> {
    // A rare synonym of a common word must not outweigh the word itself.
    let ceiling = concept.literal.map_or(1.0, |term| corpus.rarity(term));
    let mut scores = vec![0.0; corpus.len()];
    for &(term, weight) in &concept.readings {
        let worth = weight * corpus.rarity(term).min(ceiling);
        for (document, strength) in corpus.holders(term) {
            scores[document] = f64::max(scores[document], worth * strength);
        }
    }
    scores
}
