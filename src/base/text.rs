//! Small text helpers shared by the terminal and the answers to a model.

use std::fmt::Write;
use std::time::Duration;

use sha2::{Digest, Sha256};

/// Replaces whatever a terminal would obey rather than show. Line feeds stay.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |c: char| match c {
        '\n' => c,
        '\t' | '\r' => ' ',
        _ if c.is_control() || reorders(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(shown).collect()
}

/// One printable line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(limit).collect();
    let line = printable(&words.join(" "));
    if line.chars().count() <= limit {
        return line;
    }
    let kept: String = line.chars().take(limit.saturating_sub(1)).collect();
    format!("{}…", kept.trim_end())
}

/// `1234567` as `1,234,567`.
pub fn thousands(number: usize) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 tool`, `2 tools`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

/// Items separated by commas.
pub fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<T> = items.into_iter().collect();
    items.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", ")
}

/// `42 s ago`, `3 min ago`, `5 h ago`, `2 d ago`.
pub fn ago(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        seconds @ 0..60 => format!("{seconds} s ago"),
        seconds @ 60..3600 => format!("{} min ago", seconds / 60),
        seconds @ 3600..86_400 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} d ago", seconds / 86_400),
    }
}

/// The line that holds a byte offset, counted from 1.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// A short SHA-256 fingerprint, in hexadecimal.
pub fn fingerprint(text: &str) -> String {
    let digest = Sha256::digest(text.as_bytes());
    digest.iter().take(16).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// Up to `limit` of `names` that look like a mistyped `wanted`, nearest first.
pub fn near_matches<'a>(
    wanted: &str,
    names: impl IntoIterator<Item = &'a str>,
    limit: usize,
) -> Vec<&'a str> {
    let wanted: String = wanted.chars().take(200).flat_map(char::to_lowercase).collect();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let bonus = if wanted.len() > 2 && name.contains(&wanted) { 0.5 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&wanted, &name) + bonus
    };
    let scored = names.into_iter().map(|name| (likeness(name), name));
    let mut near: Vec<(f64, &str)> = scored.filter(|(score, _)| *score >= 0.5).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    near.into_iter().take(limit).map(|(_, name)| name).collect()
}

/// The start of a text, up to the end of its first sentence or paragraph.
pub fn first_sentence(text: &str) -> &str {
    let text = text.trim();
    for (at, letter) in text.char_indices() {
        let (sentence, rest) = text.split_at(at + letter.len_utf8());
        let ends = match letter {
            '。' | '！' | '？' => true,
            '.' | '!' | '?' => {
                rest.starts_with(char::is_whitespace) && !ends_in_abbreviation(sentence)
            }
            // A line that goes on in lower case was only wrapped.
            '\n' => !rest.trim_start_matches([' ', '\t']).starts_with(char::is_lowercase),
            _ => false,
        };
        if ends {
            return sentence.trim_end();
        }
    }
    text
}

fn ends_in_abbreviation(text: &str) -> bool {
    ["e.g.", "i.e.", " vs."].iter().any(|short| text.ends_with(short))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_first_sentence() {
        assert_eq!(first_sentence(" Reads a.txt, e.g. Notes. More."), "Reads a.txt, e.g. Notes.");
        assert_eq!(first_sentence("Reads a\n  file\nArgs: path"), "Reads a\n  file");
        assert_eq!(first_sentence("查询天气。更多"), "查询天气。");
        assert_eq!(first_sentence(""), "");
    }
}
