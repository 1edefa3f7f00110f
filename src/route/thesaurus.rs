//! Words that mean the same or nearly so, from `data/synonyms.txt`.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::words;

// How much a match counts on each kind of line, where the word itself counts 1.
const SAME: f64 = 0.9;
const SIMILAR: f64 = 0.5;
const RELATED: f64 = 0.6;

static THESAURUS: LazyLock<Thesaurus> =
    LazyLock::new(|| Thesaurus::parse(include_str!("../../data/synonyms.txt")));

/// Words and phrases are kept as stems with a space between them.
#[derive(Default)]
struct Thesaurus {
    groups: Vec<Group>,
    groups_of: HashMap<String, Vec<usize>>,
    everyday: HashSet<String>,
}

struct Group {
    weight: f64,
    suggestions: Vec<String>,
}

impl Thesaurus {
    fn parse(text: &str) -> Self {
        let mut thesaurus = Self::default();
        let lines = text.lines().map(str::trim);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let stemmed = |list| entries(list).map(stems).collect::<Vec<_>>();
            let (triggers, suggestions, weight) = match line.split_once('>') {
                Some((from, to)) => (stemmed(from), stemmed(to), RELATED),
                None => {
                    let members = stemmed(line);
                    let weight = if line.contains('=') { SAME } else { SIMILAR };
                    (members.clone(), members, weight)
                }
            };
            let everyday = entries(line).filter(|entry| !entry.starts_with(char::is_uppercase));
            thesaurus.everyday.extend(everyday.map(stems));
            for trigger in triggers {
                let groups = thesaurus.groups_of.entry(trigger).or_default();
                groups.push(thesaurus.groups.len());
            }
            thesaurus.groups.push(Group { weight, suggestions });
        }
        thesaurus
    }

    fn groups(&self, stems: &str) -> impl Iterator<Item = &Group> + use<'_> {
        let positions = self.groups_of.get(stems).into_iter().flatten();
        positions.map(|&position| &self.groups[position])
    }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split_whitespace().filter(|entry| !matches!(*entry, "=" | ">"))
}

fn stems(entry: &str) -> String {
    let stems = words::split(entry).map(|token| words::stem(&words::fold(token.text)));
    stems.collect::<Vec<_>>().join(" ")
}

/// What else a word or phrase may be called, and how much a match on that counts.
pub fn alternatives(stems: &str) -> impl Iterator<Item = (&'static str, f64)> {
    let suggestions = THESAURUS.groups(stems).flat_map(|group| {
        let suggestions = group.suggestions.iter();
        suggestions.map(|suggestion| (suggestion.as_str(), group.weight))
    });
    suggestions.filter(move |&(suggestion, _)| suggestion != stems)
}

/// Whether this is the stem of an everyday word, rather than of a name or a typo.
pub fn is_everyday(stem: &str) -> bool {
    THESAURUS.everyday.contains(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suggests(word: &str, other: &str) -> bool {
        alternatives(&words::stem(word)).any(|(stems, _)| stems == other)
    }

    #[test]
    fn only_an_arrow_is_one_way() {
        assert!(suggests("remove", "drop") && suggests("drop", "remov"));
        assert!(suggests("umbrella", "weather") && !suggests("weather", "umbrella"));
        assert!(suggests("pr", "pull request"));
    }

    #[test]
    fn products_are_not_everyday_words() {
        assert!(is_everyday("time"));
        assert!(!is_everyday("mongodb"));
    }

    #[test]
    fn every_entry_is_one_or_two_words() {
        let suggestions = THESAURUS.groups.iter().flat_map(|group| &group.suggestions);
        for entry in suggestions.chain(THESAURUS.groups_of.keys()) {
            assert!(matches!(entry.split_whitespace().count(), 1 | 2), "{entry:?}");
        }
    }
}
