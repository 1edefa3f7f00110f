//! The searchable form of the catalogs: one document for each tool and one for each server.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::bm25::{Corpus, Document, Field};
use super::decision::Target;
use super::keywords::Subject;
use super::profiles::Profile;
use super::query::{Concept, Query};
use super::vocabulary::{Reader, Term, Vocabulary};
use super::words;
use crate::base::text::first_sentence;
use crate::mcp::catalog::Tool;

const TOOL_FIELDS: [Field; 6] = [
    Field::new(3.0, 0.6), // name
    Field::new(1.5, 0.6), // server's name
    Field::new(1.5, 0.6), // first sentence
    Field::new(0.7, 0.6), // rest of the description
    Field::new(0.4, 0.6), // parameters' names and choices
    Field::new(0.3, 0.6), // parameters' descriptions
];
const TOOL_SATURATION: f64 = 1.2;

const SERVER_FIELDS: [Field; 7] = [
    Field::new(8.0, 0.0), // name and aliases
    Field::new(6.0, 0.3), // the user's description and the profile
    Field::new(2.0, 0.7), // instructions
    Field::new(1.0, 0.7), // tools' names
    Field::new(0.5, 0.7), // tools' first sentences
    Field::new(0.3, 0.7), // rest of the tools' descriptions
    Field::new(0.1, 0.7), // tools' parameters
];
const SERVER_SATURATION: f64 = 3.0;

/// How much of its server's score a tool gets.
const SERVER_SHARE: f64 = 0.7;

/// Each further tool of one server counts this much less, so that its look-alikes do not crowd others out.
const SPREAD: f64 = 0.9;

/// Added for an exact name, which no sum of word matches reaches.
const EXACT_NAME: f64 = 100.0;

/// What is known about one server.
#[derive(Clone)]
pub struct ServerDoc<'a> {
    pub name: &'a str,
    /// The user's own description.
    pub description: Option<&'a str>,
    pub profile: Option<&'static Profile>,
    pub instructions: Option<&'a str>,
    /// The tools that may be offered; empty if the server is not cached.
    pub tools: Vec<&'a Tool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolHit {
    pub server: String,
    pub name: String,
    pub score: f64,
}

impl ToolHit {
    /// The query gave its very name.
    pub fn is_exact(&self) -> bool {
        self.score >= EXACT_NAME
    }
}

pub struct Index {
    vocabulary: Vocabulary,
    servers: Vec<IndexedServer>,
    positions: HashMap<String, usize>,
    tools: Vec<IndexedTool>,
    server_corpus: Corpus,
    /// For each term, how many servers use it as an ordinary word.
    plain_user_counts: Vec<u32>,
    /// The first targets that were routed to, ready to compare. Callers keep asking about the same.
    pub(super) subjects: OnceLock<(Vec<Target>, Arc<[Subject]>)>,
    tool_corpus: Corpus,
}

struct IndexedServer {
    name: String,
    comparable_name: String,
    profile: Option<&'static Profile>,
    tools: Range<usize>,
    /// The terms that its tools' descriptions use as ordinary words, sorted.
    plain_words: Vec<Term>,
}

struct IndexedTool {
    server: usize,
    name: String,
    comparable_name: String,
}

/// How well each server and tool fits one query.
pub(super) struct Evidence {
    servers: Vec<f64>,
    tools: Vec<f64>,
    exact_tools: Vec<bool>,
    /// For each server, the positions of the query words that it matched.
    matched: Vec<Vec<usize>>,
}

impl Evidence {
    pub fn matched(&self, server: usize) -> &[usize] {
        &self.matched[server]
    }
}

impl Index {
    pub fn build(servers: &[ServerDoc]) -> Self {
        let mut reader = Reader::default();
        let (mut indexed, mut tools) = (Vec::new(), Vec::new());
        let (mut server_documents, mut tool_documents) = (Vec::new(), Vec::new());
        for (position, server) in servers.iter().enumerate() {
            let first_tool = tools.len();
            let names = reader.identifier(server.name);
            let mut plain_words = Vec::new();
            for tool in &server.tools {
                tool_documents.push(tool_document(tool, &names, &mut reader));
                plain_words.extend(reader.plain_words(tool.description()));
                tools.push(IndexedTool {
                    server: position,
                    name: tool.name.clone(),
                    comparable_name: comparable(&tool.name),
                });
            }
            let own_tools = &tool_documents[first_tool..];
            server_documents.push(server_document(server, names, own_tools, &mut reader));
            plain_words.sort_unstable();
            plain_words.dedup();
            plain_words.shrink_to_fit();
            indexed.push(IndexedServer {
                name: server.name.to_owned(),
                comparable_name: comparable(server.name),
                profile: server.profile,
                tools: first_tool..tools.len(),
                plain_words,
            });
        }
        let vocabulary = reader.finish();
        let terms = vocabulary.len();
        let mut plain_user_counts = vec![0; terms];
        for term in indexed.iter().flat_map(|server| &server.plain_words) {
            plain_user_counts[*term as usize] += 1;
        }
        Self {
            server_corpus: Corpus::build(
                &server_documents,
                &SERVER_FIELDS,
                SERVER_SATURATION,
                terms,
            ),
            tool_corpus: Corpus::build(&tool_documents, &TOOL_FIELDS, TOOL_SATURATION, terms),
            vocabulary,
            positions: servers.iter().map(|server| server.name.to_owned()).zip(0..).collect(),
            servers: indexed,
            subjects: OnceLock::new(),
            plain_user_counts,
            tools,
        }
    }

    /// The tools that fit a query, best first. An exact name, bare or as `server_tool`, leads.
    pub fn search(&self, query: &str, server: Option<&str>, limit: usize) -> Vec<ToolHit> {
        let evidence = self.weigh(&Query::parse(query));
        let wanted = |&at: &usize| server.is_none_or(|name| name == self.servers[at].name);
        self.best_tools(&evidence, (0..self.servers.len()).filter(wanted), limit)
    }

    pub(super) fn server_count(&self) -> usize {
        self.servers.len()
    }

    pub(super) fn server_names(&self) -> impl Iterator<Item = &str> {
        self.servers.iter().map(|server| server.name.as_str())
    }

    pub(super) fn position(&self, server: &str) -> Option<usize> {
        self.positions.get(server).copied()
    }

    pub(super) fn profile(&self, server: usize) -> Option<&'static Profile> {
        self.servers[server].profile
    }

    pub(super) fn has_tools(&self, server: usize) -> bool {
        !self.servers[server].tools.is_empty()
    }

    /// Whether any server's text has this stem.
    pub(super) fn knows(&self, stem: &str) -> bool {
        self.vocabulary.get(stem).is_some()
    }

    /// How rare a stem is among the servers, from 0 to 1.
    pub(super) fn rarity(&self, stem: &str) -> f64 {
        let term = self.vocabulary.get(stem);
        term.map_or(1.0, |term| self.server_corpus.rarity(term))
    }

    /// How many servers, `owners` apart, use this stem as an ordinary word.
    pub(super) fn plain_users(&self, stem: &str, owners: &[usize]) -> usize {
        let Some(term) = self.vocabulary.get(stem) else {
            return 0;
        };
        let uses = |&&at: &&usize| self.servers[at].plain_words.binary_search(&term).is_ok();
        (self.plain_user_counts[term as usize] as usize)
            .saturating_sub(owners.iter().filter(uses).count())
    }

    pub(super) fn weigh(&self, query: &Query) -> Evidence {
        let mut evidence = Evidence {
            servers: vec![0.0; self.servers.len()],
            tools: vec![0.0; self.tools.len()],
            exact_tools: self.exact_tools(query.text),
            matched: vec![Vec::new(); self.servers.len()],
        };
        // A long task matches more by chance, yet should still be able to earn a lead.
        let scale = (query.content().count().max(1) as f64).sqrt().recip();
        for concept in query.concepts(&self.vocabulary) {
            let tool_scores = best_readings(&self.tool_corpus, &concept);
            for (total, score) in evidence.tools.iter_mut().zip(tool_scores) {
                *total += score * scale;
            }
            let server_scores = best_readings(&self.server_corpus, &concept);
            for (server, score) in server_scores.into_iter().enumerate() {
                evidence.servers[server] += score * scale;
                if score > 0.0 {
                    evidence.matched[server].extend(concept.word);
                }
            }
        }
        evidence
    }

    fn exact_tools(&self, query: &str) -> Vec<bool> {
        // Among several words, one without a separator is a name only if all the others are too.
        let words: Vec<String> = query
            .split([' ', ',', '\n'])
            .filter(|word| !word.is_empty())
            .take(50)
            .map(comparable)
            .collect();
        let names_it = |wanted: &str, tool: &IndexedTool| {
            wanted.strip_suffix(&tool.comparable_name).is_some_and(|server| {
                server.is_empty()
                    || server.strip_suffix('_') == Some(&self.servers[tool.server].comparable_name)
            })
        };
        let is_name = |word: &String| self.tools.iter().any(|tool| names_it(word, tool));
        let is_list = words.iter().any(|word| word.contains('_')) && words.iter().all(is_name);
        let mut wanted: Vec<String> =
            words.into_iter().filter(|word| is_list || word.contains('_')).collect();
        wanted.push(comparable(query));
        wanted.retain(|name| name.contains(char::is_alphanumeric));
        self.tools.iter().map(|tool| wanted.iter().any(|name| names_it(name, tool))).collect()
    }

    /// A server's catalog evidence: that of its best tool and of the server as a whole.
    pub(super) fn server_evidence(&self, evidence: &Evidence, server: usize) -> f64 {
        let tools = self.servers[server].tools.clone();
        let scores = tools.map(|tool| evidence.tools[tool] + f64::from(evidence.exact_tools[tool]));
        evidence.servers[server] + scores.fold(0.0, f64::max)
    }

    pub(super) fn best_tools(
        &self,
        evidence: &Evidence,
        servers: impl Iterator<Item = usize>,
        limit: usize,
    ) -> Vec<ToolHit> {
        let mut scored = Vec::new();
        for server in servers {
            let share = SERVER_SHARE * evidence.servers[server];
            let tools = self.servers[server].tools.clone();
            let mut own: Vec<(f64, usize)> =
                tools.map(|at| (evidence.tools[at] + share, at)).collect();
            own.sort_unstable_by(|a, b| {
                b.0.total_cmp(&a.0).then_with(|| self.tools[a.1].name.cmp(&self.tools[b.1].name))
            });
            for ((score, at), rank) in own.into_iter().zip(0..) {
                let score =
                    score * SPREAD.powi(rank) + EXACT_NAME * f64::from(evidence.exact_tools[at]);
                scored.extend(
                    (score > 0.0)
                        .then_some((score, (&self.servers[server].name, &self.tools[at].name))),
                );
            }
        }
        let best_first =
            |a: &(f64, _), b: &(f64, _)| b.0.total_cmp(&a.0).then_with(|| Ord::cmp(&a.1, &b.1));
        if limit < scored.len() {
            scored.select_nth_unstable_by(limit, best_first);
            scored.truncate(limit);
        }
        scored.sort_unstable_by(best_first);
        let hits = scored.into_iter().map(|(score, (server, name))| ToolHit {
            server: server.clone(),
            name: name.clone(),
            score,
        });
        hits.collect()
    }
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

/// A name with case and the choice of separator taken out.
fn comparable(name: &str) -> String {
    words::fold(name.trim()).replace(['-', '.', '/'], "_")
}

fn tool_document(tool: &Tool, server_name: &[Term], reader: &mut Reader) -> Document<6> {
    let description = tool.description().trim_start();
    let summary = first_sentence(description);
    let details = description.strip_prefix(summary).unwrap_or(description);
    let (mut parameter_names, mut parameter_details) = (Vec::new(), Vec::new());
    for parameter in tool.parameters() {
        for name in std::iter::once(&parameter.name).chain(&parameter.choices) {
            parameter_names.extend(reader.identifier(name));
        }
        parameter_details.extend(reader.prose(&parameter.description));
    }
    let (name, summary) = (reader.identifier(&tool.name), reader.prose(summary));
    [
        reader.with_pairs(name),
        server_name.to_vec(),
        reader.with_pairs(summary),
        reader.prose(details),
        parameter_names,
        parameter_details,
    ]
}

fn server_document(
    server: &ServerDoc,
    mut names: Vec<Term>,
    tools: &[Document<6>],
    reader: &mut Reader,
) -> Document<7> {
    let mut about: Vec<&str> = Vec::from_iter(server.description);
    if let Some(profile) = server.profile {
        names.extend(profile.aliases.iter().flat_map(|alias| reader.prose(alias)));
        about.push(&profile.description);
    }
    let mut purpose = Vec::new();
    for text in about {
        let terms = reader.prose(text);
        purpose.extend(reader.with_pairs(terms));
    }
    purpose.extend(reader.prose(server.profile.map_or("", |profile| &profile.words)));
    let of_tools = |fields: Range<usize>| {
        let fields = tools.iter().flat_map(|tool| &tool[fields.clone()]);
        fields.flatten().copied().collect()
    };
    [
        names,
        purpose,
        reader.prose(server.instructions.unwrap_or_default()),
        of_tools(0..1),
        of_tools(2..3),
        of_tools(3..4),
        of_tools(4..6),
    ]
}
