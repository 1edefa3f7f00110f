//! Keeps a description to plain words. It goes in files that are committed, and no list of secrets
//! is ever whole, so whatever could be an address, an account or a setting is left out.

use std::collections::HashSet;

use crate::route::{thesaurus, words};

/// What follows one of these says who or where the user is.
const INTRODUCERS: &str = "signed logged authenticated authorized authorised connected running \
    behalf owned belonging password passphrase token username tenant host hostname";
/// The same, unless an everyday word follows.
const MAY_INTRODUCE: &str = "as user account workspace organization organisation org team project \
    database server key secret login email named called of for on at in by from to via using with";

/// `word` without the punctuation around it.
fn bare(word: &str) -> &str {
    word.trim_matches(|c: char| ",.;:!?()\"'“”‘’…，。、；：！？（）".contains(c))
}

/// Letters, with a hyphen or an apostrophe between them. `S3` and `Next.js` pass too.
fn is_plain(word: &str) -> bool {
    let word = bare(word);
    let word = word.strip_suffix(".js").unwrap_or(word);
    let is_letter = |c: char| c.is_alphabetic() || "-'’，。、；".contains(c);
    let is_short_name =
        word.len() <= 3 && word.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit());
    let is_pair =
        |(a, b): (&str, &str)| [a, b].iter().all(|half| is_everyday(half) || half.len() == 2);
    let is_long = word.len() > 24 && word.is_ascii();
    // Chinese and Japanese have no spaces, so there a setting is a run of small Latin letters.
    let has_latin_inside = word.contains(|c: char| c >= '\u{2e80}' && c.is_alphabetic())
        && word.as_bytes().windows(4).any(|run| run.iter().all(u8::is_ascii_lowercase));
    is_short_name
        || word == "&"
        || (word.chars().all(is_letter) && !is_long && !has_latin_inside)
        || word.split_once('/').is_some_and(is_pair)
}

fn is_everyday(word: &str) -> bool {
    let folded = words::fold(word);
    words::is_stop_word(&folded) || thesaurus::is_everyday(&words::stem(&folded))
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The user's own text, without the words that are not plain.
pub fn plain_part(text: &str) -> String {
    text.split_whitespace().filter(|word| is_plain(word)).collect::<Vec<_>>().join(" ")
}

/// A server's sentence, up to where it starts on anything particular to one user.
/// `known` holds the stems of the words in its own name and in those of its tools.
pub fn start_of(sentence: &str, known: &HashSet<String>) -> String {
    let all: Vec<&str> = sentence.split_whitespace().collect();
    let is_familiar = |word: &str| {
        let mut parts = bare(word).split(['-', '\'', '’', '/']).filter(|part| part.len() > 1);
        parts.all(|part| is_everyday(part) || known.contains(&words::stem(&words::fold(part))))
    };
    let is_general = |at: &usize| {
        let word = bare(all[*at]);
        let next = all.get(at + 1).copied().unwrap_or_default();
        let is_acronym =
            word.len() <= 5 && word.trim_end_matches('s').chars().all(|c| !c.is_lowercase());
        let starts_a_name = next.starts_with(char::is_uppercase) && !is_familiar(next);
        let is_name =
            (word.contains(char::is_uppercase) && !is_acronym && (*at > 0 || starts_a_name))
                || word.ends_with("'s")
                || word.ends_with("’s");
        is_plain(all[*at])
            && !is_among(INTRODUCERS, word)
            && (is_familiar(next) || !is_among(MAY_INTRODUCE, word))
            && (is_familiar(word) || !is_name)
    };
    let mut length = (0..all.len()).take_while(is_general).count();
    if length == all.len() {
        return all.join(" ");
    }
    while length > 0 && words::is_stop_word(&words::fold(bare(all[length - 1]))) {
        length -= 1;
    }
    all[..length].join(" ").trim_end_matches([',', ';', ':', '(']).to_owned()
}

/// Whether a description that was written for `server` has only what we would write today.
pub fn is_plain_description(text: &str, server: &str) -> bool {
    let is_name = |word: &str| server.to_lowercase().contains(&bare(word).to_lowercase());
    text.split_whitespace()
        .all(|word| (is_plain(word) || is_name(word)) && !is_among(INTRODUCERS, bare(word)))
}
