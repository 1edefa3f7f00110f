//! Numbers the stems that the servers use, and the pairs of them that stand side by side.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

use super::words::{self, Token};

/// A stem, or a pair of neighbouring stems.
pub type Term = u32;

#[derive(Default)]
pub struct Vocabulary {
    stems: BTreeMap<Box<str>, Term>,
    pairs: HashMap<(Term, Term), Term>,
}

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.stems.len() + self.pairs.len()
    }

    /// The term for one stem, or for two with a space between them.
    pub fn get(&self, stems: &str) -> Option<Term> {
        match stems.split_once(' ') {
            Some((first, second)) => {
                let pair = (self.get(first)?, self.get(second)?);
                self.pairs.get(&pair).copied()
            }
            None => self.stems.get(stems).copied(),
        }
    }

    pub fn starting_with<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, Term)> {
        let onwards = (Bound::Included(prefix), Bound::Unbounded);
        let stems = self.stems.range::<str, _>(onwards);
        let stems = stems.map(|(stem, &term)| (&**stem, term));
        stems.take_while(move |(stem, _)| stem.starts_with(prefix))
    }
}

/// Reads text into terms, and grows a [`Vocabulary`] as it goes.
#[derive(Default)]
pub struct Reader {
    vocabulary: Vocabulary,
    /// Stemming is the slow step, and most words repeat.
    seen: HashMap<Box<str>, Option<Term>>,
}

impl Reader {
    pub fn finish(self) -> Vocabulary {
        self.vocabulary
    }

    /// The terms of running text, where `GitHub` is one word.
    pub fn prose(&mut self, text: &str) -> Vec<Term> {
        let tokens = words::split(text).filter(|token| !words::is_number(token.text));
        tokens.filter_map(|token| self.term(token.text)).collect()
    }

    /// The terms of the words that stand alone and in lower case, which names seldom do.
    pub fn plain_words(&mut self, text: &str) -> Vec<Term> {
        let is_plain = |token: &Token| {
            let after = text[token.end()..].trim_start_matches([',', '.']);
            token.text.chars().all(char::is_lowercase)
                && text[..token.start].ends_with(' ')
                && after.chars().next().is_none_or(char::is_whitespace)
        };
        let tokens = words::split(text).filter(is_plain);
        tokens.filter_map(|token| self.term(token.text)).collect()
    }

    /// The terms of an identifier: the parts of each camelCase word, then those words whole.
    pub fn identifier(&mut self, text: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        let mut joined = Vec::new();
        for token in words::split(text) {
            let parts = words::camel_parts(token.text);
            if parts.len() > 1 {
                joined.extend(self.term(token.text));
            }
            terms.extend(parts.into_iter().filter_map(|part| self.term(part)));
        }
        terms.append(&mut joined);
        terms
    }

    /// The terms, followed by one for each pair of neighbours.
    pub fn with_pairs(&mut self, mut terms: Vec<Term>) -> Vec<Term> {
        for second in 1..terms.len() {
            let next = self.vocabulary.len() as Term;
            let pair = (terms[second - 1], terms[second]);
            terms.push(*self.vocabulary.pairs.entry(pair).or_insert(next));
        }
        terms
    }

    /// The term of one word. A stop word has none.
    pub fn term(&mut self, word: &str) -> Option<Term> {
        if let Some(&term) = self.seen.get(word) {
            return term;
        }
        let folded = words::fold(word);
        let term = (!words::is_stop_word(&folded)).then(|| {
            let next = self.vocabulary.len() as Term;
            let stem = words::stem(&folded).into();
            *self.vocabulary.stems.entry(stem).or_insert(next)
        });
        self.seen.insert(word.into(), term);
        term
    }
}
