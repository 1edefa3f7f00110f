//! The one line that tells the main agent what a subagent is for.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::profiles::Profile;
use super::{plain_words, words};
use crate::base::text::first_sentence;
use crate::mcp::catalog::{Catalog, Tool};

const MOST_CHARS: usize = 100;
/// A line is sent on every turn, so one that we compose stops growing here.
const AIM_CHARS: usize = 85;

const PLACEHOLDER: &str = "Tasks that mention";

/// Words of tool names that say what is done, or how, rather than to what.
const NOT_TOPICS: &str = "get list create update delete add remove set read write search find fetch \
    retrieve show edit modify patch post put run execute make generate check manage batch bulk \
    info information detail details id ids tool tools api new multiple single current";

/// One line of at most 100 characters, in plain words.
///
/// It is the user's own text, else the profile's, else what the catalog shows the server to do.
pub fn describe(
    name: &str,
    own: Option<&str>,
    profile: Option<&Profile>,
    catalog: Option<&Catalog>,
) -> String {
    let own = own.map(|text| plain_words::own_text(&one_line(text)));
    let mut given = own.into_iter().chain(profile.map(|profile| profile.description.clone()));
    if let Some(line) = given.find(|line| !line.is_empty()) {
        return shorten(&line, MOST_CHARS);
    }
    let name = name.replace(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'), " ");
    let name = shorten(&one_line(&name), AIM_CHARS / 2);
    let distilled = catalog.and_then(|catalog| distil(&name, catalog));
    distilled.unwrap_or_else(|| format!("{PLACEHOLDER} {name} or need its MCP tools"))
}

/// Whether a description was made without knowing anything of the server.
pub fn is_placeholder_description(text: &str) -> bool {
    text.starts_with(PLACEHOLDER)
}

fn distil(name: &str, catalog: &Catalog) -> Option<String> {
    let instructions = catalog.instructions.as_deref().unwrap_or_default();
    let names = catalog.tools.iter().map(|tool| tool.name.as_str()).chain([name]);
    let known: HashSet<String> =
        names.flat_map(name_words).map(|word| words::stem(&word)).collect();
    let plain = |text: &str| {
        Some(plain_words::start_of(&summary(text)?, &known)).filter(|line| !line.is_empty())
    };
    let purpose = plain(instructions)
        .filter(|_| summary(instructions).is_some_and(|line| states_purpose(&line)));
    let only_tool = match &catalog.tools[..] {
        [tool] => plain(&tool.description),
        _ => None,
    };
    let opening = purpose.or(only_tool);
    let mut line = match &opening {
        Some(sentence) if words::fold(sentence).starts_with(&format!("{} ", words::fold(name))) => {
            shorten(sentence, MOST_CHARS)
        }
        Some(sentence) => shorten(&format!("{name}: {sentence}"), MOST_CHARS),
        None => name.to_owned(),
    };
    if line.ends_with('…') {
        return Some(line);
    }
    let mut separator = if opening.is_some() { "; " } else { ": " };
    for topic in topics(&line, &catalog.tools) {
        let longer = format!("{line}{separator}{topic}");
        if longer.chars().count() <= AIM_CHARS {
            line = longer;
            separator = ", ";
        }
    }
    (line != name).then_some(line)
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

/// What the tools act on, commonest first, leaving out what `said` already says.
fn topics(said: &str, tools: &[Tool]) -> Vec<String> {
    let said: Vec<String> = name_words(said).iter().map(|word| words::stem(word)).collect();
    let names: Vec<Vec<String>> = tools.iter().map(|tool| name_words(&tool.name)).collect();
    let mut openers: IndexMap<&String, usize> = IndexMap::new();
    for first in names.iter().filter_map(|name| name.first()) {
        *openers.entry(first).or_default() += 1;
    }
    // A word that starts many of the names, as in `jira_get_issue`, is said once.
    let is_prefix =
        |word: &String| openers.get(word).is_some_and(|&count| count > 2.max(names.len() / 4));
    // With few tools there is room to say what each one does.
    let keeps_verbs = tools.len() <= 4;
    let is_topic = |word: &&str| {
        word.chars().all(char::is_alphabetic)
            && (keeps_verbs || !is_among(NOT_TOPICS, word))
            && !said.contains(&words::stem(word))
    };
    let mut prefixes = Vec::new();
    let mut counts: IndexMap<Vec<String>, (String, usize)> = IndexMap::new();
    for name in &names {
        let mut name = &name[..];
        if let Some((first, rest)) = name.split_first().filter(|(first, _)| is_prefix(first)) {
            if is_topic(&first.as_str()) && !prefixes.contains(first) {
                prefixes.push(first.clone());
            }
            name = rest;
        }
        let kept: Vec<&str> = name.iter().map(String::as_str).filter(is_topic).take(3).collect();
        if !kept.is_empty() {
            let stems = kept.iter().map(|word| words::stem(word)).collect();
            counts.entry(stems).or_insert((kept.join(" "), 0)).1 += 1;
        }
    }
    prefixes.extend(broadest_first(&counts));
    prefixes
}

/// Folds `issue comment` into `issue`, and orders what is left by its number of tools.
fn broadest_first(counts: &IndexMap<Vec<String>, (String, usize)>) -> Vec<String> {
    let mut topics: IndexMap<&str, usize> = IndexMap::new();
    for (stems, (_, count)) in counts {
        if let Some((text, _)) = (1..=stems.len()).find_map(|length| counts.get(&stems[..length])) {
            *topics.entry(text).or_default() += count;
        }
    }
    topics.sort_by(|_, a, _, b| b.cmp(a));
    topics.into_keys().map(str::to_owned).collect()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

fn name_words(name: &str) -> Vec<String> {
    let runs = name.split(|letter: char| !letter.is_alphanumeric());
    let parts = runs.flat_map(words::camel_parts).map(str::to_lowercase);
    parts.filter(|word| !words::is_stop_word(word)).collect()
}

/// The text with single spaces, and nothing that a terminal obeys or a reader cannot see.
fn one_line(text: &str) -> String {
    let is_gap = |letter: char| {
        letter.is_whitespace()
            || letter.is_control()
            || matches!(letter, '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}'
                | '\u{2060}'..='\u{2069}' | '\u{FEFF}' | '\u{E0000}'..='\u{E007F}')
    };
    let words = text.split(is_gap).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// Cuts a line to a number of characters, between words where that loses little.
fn shorten(line: &str, most: usize) -> String {
    if line.chars().nth(most).is_none() {
        return line.to_owned();
    }
    let kept: String = line.chars().take(most - 1).collect();
    let gap = kept.rfind(' ').filter(|&at| at > kept.len() / 2);
    let kept = kept[..gap.unwrap_or(kept.len())].trim_end_matches([',', ';', ':', ' ']);
    format!("{kept}…")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::route::Clues;
    use crate::route::samples::catalog;

    fn shop() -> Catalog {
        let names = [
            "shop_refund",
            "shop_list_orders",
            "shop_get_order",
            "shop_add_order_note",
            "shop_getStockLevels",
        ];
        catalog(&names.map(|name| (name, "")))
    }

    #[test]
    fn prefers_the_users_text_then_the_profile() {
        let profile = Profile::recognise(&Clues { name: "github", ..Clues::default() });
        assert_eq!(describe("x", Some(" Our\n\u{1b}code "), profile, None), "Our code");
        assert_eq!(
            describe("x", Some(" \n"), profile, Some(&shop())),
            profile.unwrap().description
        );
    }

    #[test]
    fn distils_what_the_tools_act_on() {
        assert_eq!(
            describe("acme", None, None, Some(&shop())),
            "acme: shop, orders, refund, stock levels"
        );
        let single = catalog(&[("roll", "Roll some dice. Any number of sides.")]);
        assert_eq!(describe("d6", None, None, Some(&single)), "d6: Roll some dice");
        assert!(describe("acme", None, None, None).contains("acme"));
    }

    #[test]
    fn takes_a_purpose_from_instructions_but_no_orders() {
        let line = |instructions: &str| {
            let catalog = Catalog { instructions: Some(instructions.to_owned()), ..shop() };
            describe("acme", None, None, Some(&catalog))
        };
        assert_eq!(
            line("# Acme\n\nRuns the web shop. More."),
            "acme: Runs the web shop; orders, refund, stock levels"
        );
        assert_eq!(line("Always call refund first."), line(""));
    }

    #[test]
    fn cuts_long_text_between_words() {
        let line = describe("x", Some(&"lengthy ".repeat(40)), None, None);
        assert!(line.ends_with("lengthy…") && line.chars().count() <= MOST_CHARS);
    }
}
