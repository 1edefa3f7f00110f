//! The searchable form of the catalogs: one document for each tool and one for each server.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::bm25::Corpus;
use super::documents::{
    self, SERVER_FIELDS, SERVER_SATURATION, ServerDoc, TOOL_FIELDS, TOOL_SATURATION,
};
use super::query::Query;
use super::target::{Target, TargetWords};
use super::tool_facts::{self, ToolFacts};
use super::vocabulary::{Reader, Term, Vocabulary};
use super::words::comparable;

/// Servers and tools are known by their positions in `servers` and `tools`.
pub struct Index {
    pub(super) vocabulary: Vocabulary,
    pub(super) servers: Vec<IndexedServer>,
    pub(super) tools: Vec<IndexedTool>,
    pub(super) server_corpus: Corpus,
    pub(super) tool_corpus: Corpus,
    /// The first targets that were routed to, ready to compare. Callers keep asking about the same.
    usual_targets: OnceLock<(Vec<Target>, Arc<[TargetWords]>)>,
    positions: HashMap<String, usize>,
    /// For each term, how many servers use it as an ordinary word.
    plain_user_counts: Vec<u32>,
}

pub(super) struct IndexedServer {
    pub name: String,
    pub comparable_name: String,
    /// Its profile's aliases, and the products that its tools are named for, such as `jira`.
    pub aliases: Vec<String>,
    /// The terms of its name.
    pub name_terms: Vec<Term>,
    /// The terms of the products that its tools are named for.
    pub products: Vec<Term>,
    /// See [`super::Profile::only_when_named`].
    pub only_when_named: bool,
    pub tools: Range<usize>,
    /// The terms that its tools' descriptions use as ordinary words, sorted.
    plain_words: Vec<Term>,
}

pub(super) struct IndexedTool {
    pub server: usize,
    pub name: String,
    pub comparable_name: String,
    pub facts: ToolFacts,
}

impl Index {
    pub fn build(docs: &[ServerDoc]) -> Self {
        let mut reader = Reader::default();
        let mut servers = Vec::new();
        let mut tools = Vec::new();
        let mut server_documents = Vec::new();
        let mut tool_documents = Vec::new();
        for (position, doc) in docs.iter().enumerate() {
            let first_tool = tools.len();
            let name_terms = reader.identifier(doc.name);
            let prefixes = tool_facts::prefixes(&doc.tools);
            let mut plain_words = Vec::new();
            for tool in &doc.tools {
                let parameters = tool.parameters();
                tool_documents.push(documents::of_tool(
                    tool,
                    &parameters,
                    &name_terms,
                    &mut reader,
                ));
                plain_words.extend(reader.plain_words(tool.description()));
                tools.push(IndexedTool {
                    server: position,
                    name: tool.name.clone(),
                    comparable_name: comparable(&tool.name),
                    facts: ToolFacts::read(tool, &parameters, &prefixes, &mut reader),
                });
            }
            plain_words.sort_unstable();
            plain_words.dedup();
            plain_words.shrink_to_fit();

            let products = prefixes.into_iter().filter(|prefix| prefix.is_product);
            let mut aliases: Vec<String> = products.map(|prefix| prefix.word).collect();
            let products = aliases.iter().filter_map(|word| reader.term(word)).collect();
            aliases.extend(doc.profile.iter().flat_map(|profile| profile.aliases.iter().cloned()));

            let its_tools = &tool_documents[first_tool..];
            server_documents.push(documents::of_server(
                doc,
                name_terms.clone(),
                its_tools,
                &mut reader,
            ));
            servers.push(IndexedServer {
                name: doc.name.to_owned(),
                comparable_name: comparable(doc.name),
                aliases,
                name_terms,
                products,
                only_when_named: doc.profile.is_some_and(|profile| profile.only_when_named),
                tools: first_tool..tools.len(),
                plain_words,
            });
        }
        let vocabulary = reader.finish();
        let terms = vocabulary.len();
        let mut plain_user_counts = vec![0; terms];
        for term in servers.iter().flat_map(|server| &server.plain_words) {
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
            positions: docs.iter().map(|doc| doc.name.to_owned()).zip(0..).collect(),
            usual_targets: OnceLock::new(),
            vocabulary,
            servers,
            tools,
            plain_user_counts,
        }
    }

    pub(super) fn position(&self, server: &str) -> Option<usize> {
        self.positions.get(server).copied()
    }

    pub(super) fn words_of(&self, targets: &[Target]) -> Arc<[TargetWords]> {
        let read = |target: &Target| {
            let servers: Vec<usize> =
                target.servers.iter().filter_map(|server| self.position(server)).collect();
            let aliases: Vec<&String> =
                servers.iter().flat_map(|&server| &self.servers[server].aliases).collect();
            TargetWords::new(target, servers, &aliases)
        };
        let read_all = || targets.iter().map(read).collect();
        let (usual_targets, usual) =
            self.usual_targets.get_or_init(|| (targets.to_vec(), read_all()));
        if usual_targets == targets { Arc::clone(usual) } else { read_all() }
    }

    pub(super) fn tools_of(&self, server: usize) -> &[IndexedTool] {
        &self.tools[self.servers[server].tools.clone()]
    }

    /// Whether this stem is among the nouns of a server's tool names.
    pub(super) fn has_tool_named_for(&self, server: usize, stem: &str) -> bool {
        self.vocabulary.get(stem).is_some_and(|term| {
            self.tools_of(server).iter().any(|tool| tool.facts.nouns.contains(&term))
        })
    }

    /// Whether a tool's name has these two stems side by side.
    pub(super) fn has_tool_named_for_pair(&self, first: &str, second: &str) -> bool {
        let (Some(first), Some(second)) = (self.vocabulary.get(first), self.vocabulary.get(second))
        else {
            return false;
        };
        self.tools
            .iter()
            .any(|tool| tool.facts.nouns.windows(2).any(|pair| pair == [first, second]))
    }

    /// Whether a tool of the server takes a value such as the `ENG-2041` of this query.
    pub(super) fn takes_a_reference(&self, server: usize, query: &Query) -> bool {
        let mut references = query.values.iter().filter(|value| value.is_reference());
        references
            .any(|value| self.tools_of(server).iter().any(|tool| tool.facts.takes.contains(value)))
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

    /// How many servers, apart from those in `except`, use this stem as an ordinary word.
    pub(super) fn plain_users(&self, stem: &str, except: &[usize]) -> usize {
        let Some(term) = self.vocabulary.get(stem) else {
            return 0;
        };
        let uses = |&&at: &&usize| self.servers[at].plain_words.binary_search(&term).is_ok();
        (self.plain_user_counts[term as usize] as usize)
            .saturating_sub(except.iter().filter(uses).count())
    }
}
