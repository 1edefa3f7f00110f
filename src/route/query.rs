//! Reads a task into the things it asks about, and the terms that may stand for each.

use std::collections::BTreeSet;
use std::ops::Range;

use super::vocabulary::{Term, Vocabulary};
use super::{thesaurus, words};

/// A task says what it needs early; this bounds the work for a pasted log.
const MOST_WORDS: usize = 400;

// How much each kind of match counts, where the word itself counts 1.
const TYPO: f64 = 0.7;
const PREFIX: f64 = 0.4;
const COMPOUND: f64 = 0.8;
const COMPOUND_PART: f64 = 0.5;
const PAIR: f64 = 0.4;
const WEAK: f64 = 0.4;
const KIND_OF_VALUE: f64 = 0.7;

pub struct Query<'a> {
    pub text: &'a str,
    pub words: Vec<Word<'a>>,
}

#[derive(Clone)]
pub struct Word<'a> {
    pub written: words::Token<'a>,
    pub folded: String,
    pub stem: String,
    pub is_stop_word: bool,
}

impl Word<'_> {
    /// How much a match on this very word counts.
    pub fn weight(&self) -> f64 {
        if words::is_weak(&self.stem) { WEAK } else { 1.0 }
    }

    pub fn is_everyday(&self) -> bool {
        words::is_weak(&self.stem) || thesaurus::is_everyday(&self.stem)
    }

    pub fn is_content(&self) -> bool {
        !self.is_stop_word && !words::is_number(&self.folded)
    }
}

/// One thing that the task asks about. A document scores for its best reading alone.
pub struct Concept {
    /// The position of the query word that it stands for; phrases and hints have none.
    pub word: Option<usize>,
    /// The word as it was written, if any server uses it.
    pub literal: Option<Term>,
    pub readings: Vec<(Term, f64)>,
}

impl<'a> Query<'a> {
    pub fn parse(text: &'a str) -> Self {
        let word = |written: words::Token<'a>| {
            let folded = words::fold(written.text);
            Word {
                written,
                stem: words::stem(&folded),
                is_stop_word: words::is_stop_word(&folded),
                folded,
            }
        };
        let words = words::split(text).take(MOST_WORDS).map(word).collect();
        Self { text, words }
    }

    /// The same task with some of its words struck out.
    pub fn without(&self, struck: &BTreeSet<usize>) -> Self {
        let is_struck = |word: &Word| struck.iter().any(|&at| self.words[at].stem == word.stem);
        let kept = self.words.iter().filter(|word| !is_struck(word));
        Self { text: self.text, words: kept.cloned().collect() }
    }

    /// The words that carry meaning, each stem once, with their positions.
    pub fn content(&self) -> impl Iterator<Item = (usize, &Word<'a>)> {
        let words = self.words.iter().enumerate();
        words.filter(|&(at, word)| word.is_content() && self.is_first(at..at + 1))
    }

    /// Whether these stems have not come earlier in the task.
    fn is_first(&self, span: Range<usize>) -> bool {
        let stems = self.words[span.clone()].iter().map(|word| &word.stem);
        let mut earlier = self.words.windows(span.len()).take(span.start);
        !earlier.any(|words| words.iter().map(|word| &word.stem).eq(stems.clone()))
    }

    pub fn concepts(&self, vocabulary: &Vocabulary) -> Vec<Concept> {
        let mut concepts = Vec::new();
        if self.words.iter().all(|word| word.is_stop_word) {
            return concepts;
        }
        let mut add = |word, literal, readings: Vec<_>| {
            if !readings.is_empty() {
                concepts.push(Concept { word, literal, readings });
            }
        };
        for (at, word) in self.words.iter().enumerate() {
            if !self.is_first(at..at + 1) {
                continue;
            }
            if word.is_stop_word {
                // It can still hint at a kind of tool: `which` asks for a list.
                add(None, None, synonyms(&word.stem, vocabulary));
                continue;
            }
            let literal = vocabulary.get(&word.stem);
            add(Some(at), literal, readings(word, literal, vocabulary));
            for part in parts(word, literal, vocabulary) {
                add(Some(at), None, vec![(part, COMPOUND_PART)]);
            }
        }
        for (at, pair) in self.words.windows(2).enumerate() {
            if self.is_first(at..at + 2) {
                add(None, None, phrase(&pair[0], &pair[1], vocabulary));
            }
        }
        let content: Vec<&Word> = self.content().map(|(_, word)| word).collect();
        for pair in content.windows(2) {
            let term = vocabulary.get(&format!("{} {}", pair[0].stem, pair[1].stem));
            add(None, None, Vec::from_iter(term.map(|term| (term, PAIR))));
        }
        for kinds in self.kinds_of_values() {
            let terms = kinds.iter().filter_map(|kind| vocabulary.get(&words::stem(kind)));
            add(None, None, terms.map(|term| (term, KIND_OF_VALUE)).collect());
        }
        concepts
    }

    fn kinds_of_values(&self) -> Vec<&'static [&'static str]> {
        let values = self.text.split_whitespace().take(MOST_WORDS);
        let mut kinds: Vec<_> = values.filter_map(kind_of_value).collect();
        kinds.sort_unstable();
        kinds.dedup();
        kinds
    }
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

/// What tools call a value of this shape. A task gives the address and never says "URL".
fn kind_of_value(value: &str) -> Option<&'static [&'static str]> {
    let value = value.trim_matches(|letter| "\"'`()<>,;:?!".contains(letter));
    let value = value.trim_end_matches('.');
    let is_number = |text: &str| !text.is_empty() && words::is_number(text);
    let is_key = |(project, number): (&str, &str)| {
        project.len() > 1 && project.chars().all(char::is_uppercase) && is_number(number)
    };
    let is_hour = |hour: &str| hour.split(':').all(is_number);
    let before_slash = value.split('/').next().unwrap_or_default();
    let ending = before_slash.rsplit_once('.').map(|(_, ending)| ending);
    if value.contains("://") {
        Some(&["url", "webpage"])
    } else if ending.is_some_and(|ending| !ending.is_empty()) && value.contains('@') {
        Some(&["email"])
    } else if matches!(ending, Some("com" | "org" | "net" | "io" | "dev" | "ai" | "edu" | "gov")) {
        Some(&["url", "website", "domain"])
    } else if ["/", "./", "../", "~/"].iter().any(|root| value.starts_with(root)) {
        Some(&["file", "directory", "path"])
    } else if let Some(tag) = value.strip_prefix('#').filter(|tag| !tag.is_empty()) {
        Some(if is_number(tag) { &["issue"] } else { &["channel"] })
    } else if value.split_once('-').is_some_and(is_key) {
        Some(&["issue", "ticket"])
    } else if ["am", "pm"].iter().any(|half| value.strip_suffix(half).is_some_and(is_hour)) {
        Some(&["time"])
    } else {
        None
    }
}
