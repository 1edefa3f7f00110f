//! A task, read into words and values.

use std::collections::{BTreeSet, HashSet};

use super::values::Value;
use super::{thesaurus, words};

// A task says what it needs early. These bound the work for a pasted log.
const MOST_WORDS: usize = 400;
const MOST_BYTES: usize = 16_000;

/// How much a word of everyday speech counts, where any other counts 1.
const WEAK: f64 = 0.4;

pub struct Query<'a> {
    pub text: &'a str,
    pub words: Vec<Word<'a>>,
    pub values: Vec<Value>,
}

#[derive(Clone)]
pub struct Word<'a> {
    pub written: words::Token<'a>,
    pub folded: String,
    pub stem: String,
    pub is_stop_word: bool,
    /// An earlier word has the same stem.
    pub is_repeat: bool,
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

impl<'a> Query<'a> {
    pub fn parse(text: &'a str) -> Self {
        let text = &text[..text.floor_char_boundary(MOST_BYTES)];
        let mut seen_stems = HashSet::new();
        let word = |written: words::Token<'a>| {
            let folded = words::fold(written.text);
            let stem = words::stem(&folded);
            Word {
                written,
                is_stop_word: words::is_stop_word(&folded),
                is_repeat: !seen_stems.insert(stem.clone()),
                folded,
                stem,
            }
        };
        let words = words::split(text).take(MOST_WORDS).map(word).collect();
        Self { text, words, values: Value::all_in(text) }
    }

    /// The same task without the words at these positions, wherever else they stand too.
    pub fn without(&self, struck: &BTreeSet<usize>) -> Self {
        let is_struck = |word: &Word| struck.iter().any(|&at| self.words[at].stem == word.stem);
        let kept = self.words.iter().filter(|word| !is_struck(word));
        Self { text: self.text, words: kept.cloned().collect(), values: self.values.clone() }
    }

    /// The words that carry meaning, each stem once, with their positions.
    pub fn content(&self) -> impl Iterator<Item = (usize, &Word<'a>)> {
        self.words.iter().enumerate().filter(|(_, word)| word.is_content() && !word.is_repeat)
    }
}
