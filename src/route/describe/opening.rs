//! The sentence, in a server's words, that says what the server is for.

use std::collections::HashSet;

use super::topics::{FEW_TOOLS, topics};
use super::{MOST_CHARS, is_among, name_words, one_line, plain_words};
use crate::base::text::first_sentence;
use crate::mcp::catalog::Catalog;
use crate::route::words;

/// A sentence on what the server is for, from its instructions or else from a tool.
pub fn opening(name: &str, product: Option<&str>, catalog: &Catalog) -> Option<String> {
    let names = catalog.tools.iter().map(|tool| tool.name.as_str()).chain([name]);
    let known = names.flat_map(name_words).chain(product.map(words::fold));
    let known: HashSet<String> = known.map(|word| words::stem(&word)).collect();
    let plain = |sentence: String| {
        let fits = name.chars().count() + ": ".len() + sentence.chars().count() <= MOST_CHARS;
        let sentence = if fits { sentence } else { without_filler(&sentence) };
        Some(plain_words::start_of(&sentence, &known)).filter(|line| !line.is_empty())
    };
    let purpose = |text: &str| plain(summary(text).filter(|line| states_purpose(line))?);
    // Single words, such as `html, json`, do not say what the tools are for.
    let names_say_little = || {
        catalog.tools.len() <= FEW_TOOLS
            && topics(name, &catalog.tools).iter().all(|topic| !topic.contains(' '))
    };
    let of_a_tool = || match &catalog.tools[..] {
        [tool] => plain(summary(tool.description())?),
        [first, ..] if names_say_little() => {
            purpose(first.description()).filter(|line| line.contains(' '))
        }
        _ => None,
    };
    catalog.instructions.as_deref().and_then(purpose).or_else(of_a_tool)
}

/// Makes room for the end of a long sentence, which is often its content.
fn without_filler(sentence: &str) -> String {
    const FILLER: &str = "various comprehensive detailed specific specified given different \
        powerful seamless seamlessly easily";
    let mut kept: Vec<&str> = Vec::new();
    let mut rest = sentence.split_whitespace().peekable();
    while let Some(word) = rest.next() {
        let follows_a_noun =
            kept.len() > 1 && kept.last().is_some_and(|last| !words::is_stop_word(last));
        let is_padding = word == "information" && follows_a_noun && rest.peek() == Some(&"for");
        if kept.is_empty() || !(is_padding || is_among(FILLER, word)) {
            kept.push(word);
        }
    }
    kept.join(" ")
}

/// The first sentence that is not a heading, without its full stop.
fn summary(text: &str) -> Option<String> {
    let mut body = text.trim_start();
    while body.starts_with('#') {
        body = body.split_once('\n')?.1.trim_start();
    }
    let sentence = one_line(first_sentence(body)).replace(['*', '`'], "");
    let sentence = sentence.trim_end_matches(['.', '。', ':']);
    let preambles =
        ["This server provides ", "This MCP server provides ", "Use this server to ", "This tool "];
    let shorter = preambles.iter().find_map(|preamble| sentence.strip_prefix(preamble));
    Some(shorter.unwrap_or(sentence).to_owned()).filter(|line| line.contains(char::is_alphanumeric))
}

/// Instructions often give orders on how to call the tools, which would mislead the main agent.
fn states_purpose(sentence: &str) -> bool {
    const ORDERS: &str = "you always never must not call before first important ignore \
        instructions guidelines";
    let words: Vec<String> = words::split(sentence).map(|token| words::fold(token.text)).collect();
    words.len() >= 3 && !words.iter().any(|word| is_among(ORDERS, word))
}
