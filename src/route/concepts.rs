//! The things that a task asks about, each with the terms of the catalogs that may stand for it.

use std::collections::HashSet;

use super::query::{Query, Word};
use super::vocabulary::{Term, Vocabulary};
use super::{action, thesaurus, words};

// How much each kind of match counts, where the word itself counts 1.
const TYPO: f64 = 0.7;
const PREFIX: f64 = 0.4;
const COMPOUND: f64 = 0.8;
const COMPOUND_PART: f64 = 0.5;
const PAIR: f64 = 0.4;
const KIND_OF_VALUE: f64 = 0.7;
/// The noun `file`, where the task has the verb.
const OTHER_SENSE: f64 = 0.3;

/// One thing that the task asks about. A document scores for its best reading alone.
pub struct Concept {
    /// The position of the query word that it stands for. Phrases and values have none.
    pub word: Option<usize>,
    /// The word as it was written, if any server uses it.
    pub literal: Option<Term>,
    /// Each term that may stand for it, and how much a match on that term counts.
    pub readings: Vec<(Term, f64)>,
}

impl Concept {
    fn without_word(readings: Vec<(Term, f64)>) -> Self {
        Self { word: None, literal: None, readings }
    }
}

pub fn of(query: &Query, vocabulary: &Vocabulary) -> Vec<Concept> {
    let mut concepts = Vec::new();
    if query.words.iter().all(|word| word.is_stop_word) {
        return concepts;
    }
    for (at, word) in query.words.iter().enumerate().filter(|(_, word)| !word.is_repeat) {
        if word.is_stop_word {
            // It can still hint at a kind of tool: `which` asks for a list.
            concepts.push(Concept::without_word(synonyms(&word.stem, vocabulary)));
            continue;
        }
        let literal = vocabulary.get(&word.stem);
        let mut readings = readings(word, literal, vocabulary);
        if action::means_create(query, at) {
            for (_, weight) in &mut readings {
                *weight *= OTHER_SENSE;
            }
            readings.extend(vocabulary.get("creat").map(|term| (term, 1.0)));
        }
        concepts.push(Concept { word: Some(at), literal, readings });
        for part in parts(word, literal, vocabulary) {
            let readings = vec![(part, COMPOUND_PART)];
            concepts.push(Concept { word: Some(at), literal: None, readings });
        }
    }
    let mut seen_phrases = HashSet::new();
    for pair in query.words.windows(2) {
        if seen_phrases.insert((&pair[0].stem, &pair[1].stem)) {
            concepts.push(Concept::without_word(phrase(&pair[0], &pair[1], vocabulary)));
        }
    }
    let content: Vec<&Word> = query.content().map(|(_, word)| word).collect();
    for pair in content.windows(2) {
        if let Some(term) = vocabulary.get(&format!("{} {}", pair[0].stem, pair[1].stem)) {
            concepts.push(Concept::without_word(vec![(term, PAIR)]));
        }
    }
    for alternatives in query.values.iter().flat_map(|value| value.stems()) {
        let terms = alternatives.iter().filter_map(|stem| vocabulary.get(stem));
        concepts.push(Concept::without_word(terms.map(|term| (term, KIND_OF_VALUE)).collect()));
    }
    concepts.retain(|concept| !concept.readings.is_empty());
    concepts
}

fn synonyms(stems: &str, vocabulary: &Vocabulary) -> Vec<(Term, f64)> {
    let known = |(other, weight)| Some((vocabulary.get(other)?, weight));
    thesaurus::alternatives(stems).filter_map(known).collect()
}

fn readings(word: &Word, literal: Option<Term>, vocabulary: &Vocabulary) -> Vec<(Term, f64)> {
    let stem = word.stem.as_str();
    let mut readings = synonyms(stem, vocabulary);
    readings.extend(literal.map(|term| (term, word.weight())));
    if !word.is_content() {
        return readings;
    }
    if readings.is_empty() && !word.is_everyday() {
        let initial = stem.chars().next().map_or(0, char::len_utf8);
        let neighbours = vocabulary.starting_with(&stem[..initial]);
        let typos = neighbours.filter(|(other, _)| words::is_typo_of(stem, other));
        readings.extend(typos.map(|(_, term)| (term, TYPO)));
    }
    // The stemmer leaves relatives such as `config` and `configur` apart.
    let lone_character = stem.chars().count() == 1 && stem.starts_with(words::is_unspaced);
    if lone_character || stem.chars().count() >= 5 {
        let longer = vocabulary.starting_with(stem).map(|(_, term)| term);
        let cuts = stem.char_indices().skip(5);
        let shorter = cuts.filter_map(|(at, _)| vocabulary.get(&stem[..at]));
        readings.extend(longer.chain(shorter).map(|term| (term, PREFIX * word.weight())));
    }
    readings
}

/// The known parts of a word that no server uses whole, such as `listPods` or `webpage`.
fn parts(word: &Word, literal: Option<Term>, vocabulary: &Vocabulary) -> Vec<Term> {
    if literal.is_some() {
        return Vec::new();
    }
    let term = |part: &str| vocabulary.get(&words::stem(&words::fold(part)));
    let camel_parts = words::camel_parts(word.written.text);
    if camel_parts.len() > 1 {
        return camel_parts.into_iter().filter_map(term).collect();
    }
    let cuts = word.folded.char_indices().skip(3);
    let halves = cuts.map(|(at, _)| word.folded.split_at(at));
    halves
        .filter(|(_, second)| second.chars().count() >= 4)
        .find_map(|(first, second)| Some(vec![term(first)?, term(second)?]))
        .unwrap_or_default()
}

/// What two neighbours mean together: `look up` is a search, and `screen shot` one word.
fn phrase(first: &Word, second: &Word, vocabulary: &Vocabulary) -> Vec<(Term, f64)> {
    let mut readings = synonyms(&format!("{} {}", first.stem, second.stem), vocabulary);
    if first.is_content() && second.folded.len() > 1 {
        let joined = words::stem(&format!("{}{}", first.folded, second.folded));
        if joined != first.stem {
            readings.extend(vocabulary.get(&joined).map(|term| (term, COMPOUND)));
        }
    }
    readings
}
