//! Turns text in any script into comparable words.

use std::collections::HashSet;
use std::sync::{LazyLock, OnceLock};

use rust_stemmers::{Algorithm, Stemmer};

/// Longer runs are hashes or encoded data, which nobody searches for.
const LONGEST_WORD_BYTES: usize = 64;

static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| listed(include_str!("../../data/stop-words.txt")).collect());

static WEAK_WORDS: WordList = WordList::new(include_str!("../../data/weak-words.txt"));

fn listed(list: &str) -> impl Iterator<Item = &str> {
    let lines = list.lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace)
}

/// Words with spaces between them, which match in any form: `test` also stands for `tests`.
pub struct WordList {
    words: &'static str,
    stems: OnceLock<HashSet<String>>,
}

impl WordList {
    pub const fn new(words: &'static str) -> Self {
        Self { words, stems: OnceLock::new() }
    }

    pub fn has(&self, wanted_stem: &str) -> bool {
        self.stems.get_or_init(|| listed(self.words).map(stem).collect()).contains(wanted_stem)
    }
}

/// A word as it was written, and the byte at which it starts.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The runs of letters and digits. Scripts written without spaces give overlapping pairs.
pub fn split(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut at = 0;
    let mut inside_pair = false;
    let tokens = std::iter::from_fn(move || {
        loop {
            let start = at + text[at..].find(char::is_alphanumeric)?;
            let rest = &text[start..];
            let mut letters = rest.chars();
            let first = letters.next()?;
            let length = if is_unspaced(first) {
                at = start + first.len_utf8();
                let second = letters.next().filter(|&letter| is_unspaced(letter));
                let ends_pair = std::mem::replace(&mut inside_pair, second.is_some());
                if ends_pair && second.is_none() {
                    continue;
                }
                first.len_utf8() + second.map_or(0, char::len_utf8)
            } else {
                let length = rest.find(ends_word).unwrap_or(rest.len());
                at = start + length;
                length
            };
            let text = &rest[..length];
            return Some(Token { text, start });
        }
    });
    tokens.filter(|token| token.text.len() <= LONGEST_WORD_BYTES)
}

fn ends_word(letter: char) -> bool {
    is_unspaced(letter) || !(letter.is_alphanumeric() || is_accent(letter))
}

/// Whether this is a letter of Thai, Lao, Khmer, Japanese, Chinese or Korean.
pub fn is_unspaced(letter: char) -> bool {
    matches!(letter,
        '\u{0E00}'..='\u{0EFF}' | '\u{1780}'..='\u{17FF}' | '\u{3040}'..='\u{30FF}'
        | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{F900}'..='\u{FAFF}'
        | '\u{20000}'..='\u{3FFFF}')
        && letter.is_alphanumeric()
}

fn is_accent(letter: char) -> bool {
    ('\u{0300}'..='\u{036F}').contains(&letter)
}

/// The parts of a camelCase word: `getHTTPStatus` gives `get`, `HTTP` and `Status`.
pub fn camel_parts(word: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut previous = None::<char>;
    for (at, letter) in word.char_indices() {
        if let Some(previous) = previous.filter(|_| letter.is_uppercase()) {
            // Two small letters must follow, or the plural in `URLs` would start a part.
            let following = word[at..].chars().skip(1).take(2);
            let starts_word = following.filter(|next| next.is_lowercase()).count() == 2;
            if previous.is_lowercase() || starts_word {
                parts.push(&word[start..at]);
                start = at;
            }
        }
        previous = Some(letter);
    }
    parts.push(&word[start..]);
    parts
}

/// The folded words of a name: `jira_getIssue` gives `jira`, `get` and `issue`.
pub fn of_identifier(name: &str) -> Vec<String> {
    split(name).flat_map(|token| camel_parts(token.text)).map(fold).collect()
}

/// The word in lower case and without accents.
pub fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    let lower = word.chars().flat_map(char::to_lowercase);
    let letters = lower.filter(|&letter| !is_accent(letter)).map(plain_letter);
    letters.collect::<String>().replace('ß', "ss")
}

fn plain_letter(letter: char) -> char {
    const FULL_WIDTH_OFFSET: u32 = 0xFEE0;
    match letter {
        'à'..='å' | 'ā' | 'ă' | 'ą' | 'ạ'..='ặ' => 'a',
        'ç' | 'ć' | 'č' => 'c',
        'ď' | 'đ' => 'd',
        'è'..='ë' | 'ē' | 'ė' | 'ę' | 'ě' | 'ẹ'..='ệ' => 'e',
        'ğ' => 'g',
        'ì'..='ï' | 'ī' | 'į' | 'ı' | 'ỉ' | 'ị' => 'i',
        'ł' | 'ľ' => 'l',
        'ñ' | 'ń' | 'ň' => 'n',
        'ò'..='ö' | 'ø' | 'ō' | 'ő' | 'ơ' | 'ọ'..='ợ' => 'o',
        'ř' => 'r',
        'ś' | 'ş' | 'š' | 'ș' => 's',
        'ţ' | 'ť' | 'ț' => 't',
        'ù'..='ü' | 'ū' | 'ů' | 'ű' | 'ư' | 'ụ'..='ự' => 'u',
        'ý' | 'ÿ' => 'y',
        'ź' | 'ż' | 'ž' => 'z',
        'ё' => 'е',
        'ς' => 'σ',
        '０'..='ｚ' => char::from_u32(u32::from(letter) - FULL_WIDTH_OFFSET).unwrap_or(letter),
        _ => letter,
    }
}

/// Whether a folded word says nothing about a task.
pub fn is_stop_word(folded: &str) -> bool {
    folded.len() < 2 || STOP_WORDS.contains(folded)
}

/// Whether a stem is common in speech whatever the subject.
pub fn is_weak(stem: &str) -> bool {
    WEAK_WORDS.has(stem)
}

pub fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

/// The stem of a folded word.
pub fn stem(folded: &str) -> String {
    let cyrillic = folded.starts_with(|letter| ('а'..='я').contains(&letter));
    let language = if cyrillic { Algorithm::Russian } else { Algorithm::English };
    Stemmer::create(language).stem(folded).into_owned()
}

/// Whether one letter added, dropped, changed or swapped turns one word into the other.
///
/// The first letter must agree: people seldom mistype it, and many real words differ only there.
pub fn is_typo_of(typed: &str, word: &str) -> bool {
    let length = typed.chars().count();
    // Among words of four letters, a changed letter makes another word too often.
    let same_letters =
        || typed.chars().all(|letter| word.contains(letter)) && typed.len() == word.len();
    (length >= 5 || (length == 4 && same_letters()))
        && typed.chars().next() == word.chars().next()
        && length.abs_diff(word.chars().count()) <= 1
        && strsim::osa_distance(typed, word) == 1
}

/// A name with case and the choice of separator taken out.
pub fn comparable(name: &str) -> String {
    fold(name.trim()).replace(['-', '.', '/'], "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_any_script() {
        let texts = |text| split(text).map(|token| token.text).collect::<Vec<_>>();
        assert_eq!(texts("get_file-info, v2!"), ["get", "file", "info", "v2"]);
        assert_eq!(texts("查天气api 雨"), ["查天", "天气", "api", "雨"]);
        assert_eq!(texts("cafe\u{301} ok"), ["cafe\u{301}", "ok"]);
    }

    #[test]
    fn splits_camel_case_around_acronyms() {
        assert_eq!(camel_parts("getHTTPStatus"), ["get", "HTTP", "Status"]);
        assert_eq!(camel_parts("listURLs"), ["list", "URLs"]);
    }

    #[test]
    fn folds_case_accents_and_width() {
        for word in ["CAFÉ", "cafe\u{301}", "ＣＡＦＥ"] {
            assert_eq!(fold(word), "cafe");
        }
    }

    #[test]
    fn short_words_allow_only_swapped_letters() {
        assert!(is_typo_of("gihub", "github"));
        assert!(is_typo_of("jria", "jira"));
        assert!(!is_typo_of("jura", "jira"));
        assert!(!is_typo_of("motion", "notion"));
    }
}
