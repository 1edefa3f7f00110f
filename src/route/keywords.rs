//! Keyword points: query words found in a subagent's name, its servers' names and its description.

use std::collections::BTreeSet;

use super::index::Index;
use super::query::{Query, Word};
use super::target::{Name, Target, TargetWords};
use super::{cues, words};

const WHOLE_WORD: f64 = 15.0;
const PARTIAL_WORD: f64 = 10.0;
const IN_NAME: f64 = 3.0;
const IN_DESCRIPTION: f64 = 1.0;
const SHORTEST_KEYWORD: usize = 3;

/// What is left of a name's points when it is also an everyday word.
const EVERYDAY_NAME: f64 = 0.4;
/// Likewise when the task is about the product, and when the name is a word such as `now`.
const SUBJECT_NAME: f64 = 0.2;
const STOP_WORD_NAME: f64 = 0.1;
/// What is left of a word's points when the rest of the name is missing.
const PART_OF_NAME: f64 = 0.5;

#[derive(Clone, Debug, PartialEq)]
pub struct Points {
    pub reason: String,
    pub points: f64,
}

/// One target's keyword points.
#[derive(Default)]
pub struct Keywords {
    pub points: Vec<Points>,
    /// The positions of the query words that earned points.
    pub matched: BTreeSet<usize>,
    /// The positions of the query words that name the target.
    pub naming: BTreeSet<usize>,
}

/// A query word found in a name.
struct Mention {
    word: usize,
    base: f64,
    /// How surely the word means the name, from 0 to 1.
    certainty: f64,
    names_it: bool,
}

struct Scorer<'a> {
    query: &'a Query<'a>,
    index: &'a Index,
    /// Query words that are the start or a typo of one name alone, each with that name's word.
    near_misses: Vec<(usize, &'a str)>,
}

/// The keyword points of each target, in the targets' order.
pub fn score(query: &Query, targets: &[Target], index: &Index) -> Vec<Keywords> {
    let target_words = index.words_of(targets);
    let scorer = Scorer { query, index, near_misses: near_misses(query, &target_words, index) };
    let mut scores: Vec<Keywords> =
        target_words.iter().map(|target| scorer.names(target)).collect();
    let content =
        query.content().filter(|(_, word)| word.folded.chars().count() >= SHORTEST_KEYWORD);
    // A word that most servers use says little, whichever description happens to have it.
    let share = |word: &Word| index.rarity(&word.stem).powi(3) * word.weight();
    let content: Vec<_> = content.map(|(at, word)| (at, word, share(word))).collect();
    for (target, score) in target_words.iter().zip(&mut scores) {
        for &(at, word, share) in &content {
            if let Some(base) = match_in(&target.description, word) {
                score.points.push(points(
                    &word.folded,
                    "the description",
                    base,
                    IN_DESCRIPTION,
                    share,
                ));
                score.matched.insert(at);
            }
        }
    }
    // "github work" names `github-work`, and not `github` as well.
    let namings = scores.iter().map(|score| score.naming.clone());
    let namings: Vec<_> = namings.filter(|naming| !naming.is_empty()).collect();
    for score in &mut scores {
        let naming = &score.naming;
        if namings.iter().any(|other| other.len() > naming.len() && naming.is_subset(other)) {
            score.naming.clear();
        }
    }
    scores
}

fn near_misses<'a>(
    query: &Query,
    target_words: &'a [TargetWords],
    index: &Index,
) -> Vec<(usize, &'a str)> {
    let name_words = target_words.iter().flat_map(TargetWords::name_words);
    let name_words: BTreeSet<&str> = name_words.map(String::as_str).collect();
    let near_miss = |(at, word): (usize, &Word)| {
        let typed = word.folded.as_str();
        if name_words.contains(typed) || word.is_everyday() {
            return None;
        }
        let is_prefix = |name: &str| {
            typed.chars().count() > SHORTEST_KEYWORD
                && name.starts_with(typed)
                && index.plain_users(&word.stem, &[]) == 0
        };
        let is_typo = |name: &str| !index.knows(&word.stem) && is_misspelling(typed, name);
        let mut fitting = name_words.iter().filter(|name| is_prefix(name) || is_typo(name));
        let name = *fitting.next()?;
        fitting.next().is_none().then_some((at, name))
    };
    query.content().filter_map(near_miss).collect()
}

/// Names are spelled by ear, so a long one may also end wrongly.
fn is_misspelling(typed: &str, name: &str) -> bool {
    let shared = typed.chars().zip(name.chars()).take_while(|(a, b)| a == b).count();
    let longest = typed.chars().count().max(name.chars().count());
    words::is_typo_of(typed, name) || (shared >= 7 && longest - shared <= 3)
}

/// Whether a query word is this folded word or another form of it.
fn is_form_of(word: &Word, other: &str) -> bool {
    // Comparing the start first spares stemming nearly every word.
    word.folded == other
        || (word.folded.bytes().take(3).eq(other.bytes().take(3))
            && word.stem == words::stem(other))
}

impl Scorer<'_> {
    fn names(&self, target: &TargetWords) -> Keywords {
        let mut keywords = Keywords::default();
        let places = [
            ("the subagent's name", &target.agent_names),
            ("a server's name", &target.server_names),
        ];
        for (place, names) in places {
            let mentions = names.iter().flat_map(|name| self.mentions(name, target));
            let mut mentions: Vec<Mention> = mentions.collect();
            let naming = mentions.iter().filter(|mention| mention.names_it);
            keywords.naming.extend(naming.map(|mention| mention.word));
            let worth = |mention: &Mention| mention.base * mention.certainty;
            mentions.sort_by(|a, b| a.word.cmp(&b.word).then(worth(b).total_cmp(&worth(a))));
            mentions.dedup_by_key(|mention| mention.word);
            for Mention { word, base, certainty, .. } in mentions {
                let text = &self.query.words[word].folded;
                keywords.points.push(points(text, place, base, IN_NAME, certainty));
                keywords.matched.insert(word);
            }
        }
        keywords
    }

    fn mentions(&self, name: &Name, target: &TargetWords) -> Vec<Mention> {
        let mut found: Vec<(usize, f64)> =
            name.words.iter().filter_map(|word| self.find(word)).collect();
        let mut is_whole = found.len() == name.words.len();
        if !is_whole && let Some(spelled) = self.find_respaced(&name.words.concat()) {
            found = spelled.map(|at| (at, WHOLE_WORD)).collect();
            is_whole = true;
        }
        let is_phrase =
            is_whole && found.len() > 1 && found.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
        let is_whole = is_phrase || (is_whole && found.len() == 1);
        if name.is_alias && !is_whole {
            return Vec::new();
        }
        let mention = |(at, base): (usize, f64)| {
            let certainty = if is_phrase { 1.0 } else { self.certainty(at, target) };
            let long_enough = self.query.words[at].folded.chars().count() >= SHORTEST_KEYWORD;
            (is_whole || long_enough).then_some(Mention {
                word: at,
                base,
                certainty: certainty * if is_whole { 1.0 } else { PART_OF_NAME },
                names_it: is_whole && certainty >= EVERYDAY_NAME,
            })
        };
        found.into_iter().filter_map(mention).collect()
    }

    /// The query word that stands for one word of a name, and its points.
    fn find(&self, name_word: &str) -> Option<(usize, f64)> {
        let words = &self.query.words;
        if let Some(at) = words.iter().position(|word| word.folded == name_word) {
            return Some((at, WHOLE_WORD));
        }
        let near_miss = self.near_misses.iter().find(|(_, name)| *name == name_word);
        let other_form = words.iter().position(|word| is_form_of(word, name_word));
        Some((other_form.or(near_miss.map(|&(at, _)| at))?, PARTIAL_WORD))
    }

    /// Finds a name that the query spaces differently: `circle ci`, or `googlemaps`.
    fn find_respaced(&self, joined: &str) -> Option<std::ops::Range<usize>> {
        let words = &self.query.words;
        (0..words.len()).find_map(|at| match joined.strip_prefix(&words[at].folded)? {
            "" => Some(at..at + 1),
            rest => (words.get(at + 1)?.folded == rest && !words[at + 1].is_stop_word)
                .then_some(at..at + 2),
        })
    }

    /// How surely a word that matches a name means that name, and not what it usually means.
    fn certainty(&self, at: usize, target: &TargetWords) -> f64 {
        let word = &self.query.words[at];
        if cues::marks_as_subject(self.query, at) {
            return SUBJECT_NAME;
        }
        if cues::marks_as_name(self.query, at) {
            return 1.0;
        }
        if word.is_stop_word {
            return STOP_WORD_NAME;
        }
        let users = self.index.plain_users(&word.stem, &target.servers) as f64;
        if word.is_everyday() {
            EVERYDAY_NAME / (1.0 + users)
        } else {
            // A server or two may just be careless with a product's capitals.
            1.0 / (users - 1.0).max(1.0)
        }
    }
}

/// The points for a query word among some folded words.
fn match_in(words: &[String], word: &Word) -> Option<f64> {
    if words.contains(&word.folded) {
        return Some(WHOLE_WORD);
    }
    words.iter().any(|other| is_form_of(word, other)).then_some(PARTIAL_WORD)
}

fn points(word: &str, place: &str, base: f64, weight: f64, share: f64) -> Points {
    // Rounded, so that the figures in the reason multiply to the points.
    let share = (share * 100.0).round().max(1.0) / 100.0;
    let discount = if share < 1.0 { format!(" x {share:.2}") } else { String::new() };
    Points {
        reason: format!("\"{word}\" in {place} ({base} x {weight}{discount})"),
        points: base * weight * share,
    }
}
