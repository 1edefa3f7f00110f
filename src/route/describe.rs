//! The one line that tells the main agent what a subagent is for.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::profiles::{Clues, Profile};
use super::{plain_words, words};
use crate::base::text::first_sentence;
use crate::mcp::catalog::{Catalog, Tool};

const MOST_CHARS: usize = 100;
/// A line is sent on every turn, so one that we compose stops growing here.
const AIM_CHARS: usize = 85;
/// With so few tools there is room to say what each one does.
const FEW_TOOLS: usize = 4;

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
    let name = name.replace(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'), " ");
    let name = shorten(&one_line(&name), AIM_CHARS / 2);
    let mut given = own.into_iter().chain(profile.map(|profile| profile_line(&name, profile)));
    if let Some(line) = given.find(|line| !line.is_empty()) {
        return shorten(&line, MOST_CHARS);
    }
    let distilled = catalog.and_then(|catalog| distil(&name, catalog));
    distilled.unwrap_or_else(|| format!("{PLACEHOLDER} {name} or need its MCP tools"))
}

/// Whether a description was made without knowing anything of the server.
pub fn is_placeholder_description(text: &str) -> bool {
    text.starts_with(PLACEHOLDER)
}

/// A name of the user's own, such as `notes` for a file server, says what the server is there for.
fn profile_line(name: &str, profile: &Profile) -> String {
    let is_usual_name = profile_named(name).is_some_and(|named| named.id == profile.id);
    match profile.description.split_once(": ") {
        Some((product, rest)) if !is_usual_name && !says(&profile.description, name) => {
            format!("{name} ({product}): {rest}")
        }
        _ => profile.description.clone(),
    }
}

fn profile_named(name: &str) -> Option<&'static Profile> {
    Profile::recognise(&Clues { name, ..Clues::default() })
}

fn distil(name: &str, catalog: &Catalog) -> Option<String> {
    let product = product(catalog).filter(|product| !says(name, product));
    let opening = opening(name, product, catalog);
    let sentence = opening.as_deref().unwrap_or_default();
    let label = match product.filter(|product| !says(sentence, product)) {
        Some(product) => format!("{name} ({product})"),
        None => name.to_owned(),
    };
    let mut line = match &opening {
        Some(sentence) if says(sentence, &label) => shorten(sentence, MOST_CHARS),
        Some(sentence) => shorten(&format!("{label}: {sentence}"), MOST_CHARS),
        None => label,
    };
    if line.ends_with('…') {
        return Some(line);
    }
    let mut listed = topics(&line, &catalog.tools);
    // A verb needs its object, even one that the line has already.
    if listed.iter().any(|topic| is_among(NOT_TOPICS, topic)) {
        let is_told = opening.is_some() && catalog.tools.len() == 1;
        listed = topics("", &catalog.tools);
        listed.retain(|topic| !is_told && !says(sentence, topic));
    }
    let mut separator = if opening.is_some() { "; " } else { ": " };
    for topic in listed {
        let longer = format!("{line}{separator}{topic}");
        if longer.chars().count() <= AIM_CHARS {
            line = longer;
            separator = ", ";
        }
    }
    (line != name).then_some(line)
}

/// A sentence on what the server is for, from its instructions or else from a tool.
fn opening(name: &str, product: Option<&str>, catalog: &Catalog) -> Option<String> {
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

/// The product that every tool's description names.
///
/// The user's company could be named as often, so the word must also be in the name that the
/// server gives itself, or have a profile.
fn product(catalog: &Catalog) -> Option<&str> {
    const LONGEST: usize = 20;
    const NOT_PRODUCTS: &str = "server service client";
    let (first, others) = catalog.tools.split_first().filter(|(_, others)| !others.is_empty())?;
    let own_name = catalog.product_name().unwrap_or_default();
    let has = |text: &str, word: &str| {
        words::split(text).any(|token| token.text.eq_ignore_ascii_case(word))
    };
    // The first word has a capital whatever it is.
    let mut candidates = words::split(first_sentence(first.description())).skip(1);
    let found = candidates.find(|token| {
        let (word, folded) = (token.text, words::fold(token.text));
        word.len() <= LONGEST
            && word.chars().all(char::is_alphabetic)
            && word.contains(char::is_uppercase)
            && !words::is_stop_word(&folded)
            && !is_among(NOT_TOPICS, &folded)
            && !is_among(NOT_PRODUCTS, &folded)
            && (has(&own_name, word) || profile_named(word).is_some())
            && others.iter().all(|tool| has(tool.description(), word))
    });
    found.map(|token| token.text)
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

/// Whether a text has every word of a name, in some form.
fn says(text: &str, name: &str) -> bool {
    let stems = |text: &str| -> Vec<String> {
        name_words(text).iter().map(|word| words::stem(word)).collect()
    };
    let has_all = |text: &str, name: &str| {
        let said = stems(text);
        stems(name).iter().all(|stem| said.contains(stem))
    };
    // Capitals split `GitHub` in two, and `github` is the same name.
    has_all(text, name) || has_all(&words::fold(text), &words::fold(name))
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
    let keeps_verbs = tools.len() <= FEW_TOOLS;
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
    use serde_json::json;

    use super::*;
    use crate::mcp::catalog::Verbatim;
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
            describe("github", Some(" \n"), profile, Some(&shop())),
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

    fn distilled(name: &str, tools: &[(&str, &str)]) -> String {
        describe(name, None, None, Some(&catalog(tools)))
    }

    #[test]
    fn says_the_name_once_and_gives_a_verb_its_object() {
        let told = [("get_tides", "Shows the tides near a harbour.")];
        assert_eq!(distilled("tides", &told), "Shows the tides near a harbour");
        assert_eq!(distilled("tides", &[("get_tides", "")]), "tides: get tides");
    }

    #[test]
    fn loose_words_get_a_purpose() {
        let tools = [("export_pdf", "Export a drawing as PDF."), ("export_svg", "")];
        assert_eq!(distilled("my_export", &tools), "Export a drawing as PDF; svg");
    }

    #[test]
    fn drops_filler_rather_than_content() {
        let text = "Shows comprehensive timetable information for various ferries including \
            night crossings and island hoppers.";
        assert_eq!(
            distilled("port", &[("ferries", text)]),
            "port: Shows timetable for ferries including night crossings and island hoppers"
        );
    }

    #[test]
    fn names_the_product_but_not_a_name_that_may_be_the_users() {
        let mut catalog = catalog(&[
            ("get_puzzle", "Shows a ZorbQuest puzzle."),
            ("list_badges", "Lists the badges won on ZorbQuest."),
        ]);
        assert_eq!(describe("fun", None, None, Some(&catalog)), "fun: get puzzle, list badges");
        catalog.server_info = Some(Verbatim::of(&json!({ "name": "zorbquest-mcp" })));
        assert_eq!(
            describe("fun", None, None, Some(&catalog)),
            "fun (ZorbQuest): get puzzle, list badges"
        );
        assert!(describe("zorbquest", None, None, Some(&catalog)).starts_with("zorbquest: "));
    }

    #[test]
    fn a_profile_keeps_the_users_own_name() {
        let line = |name| describe(name, None, profile_named("filesystem"), None);
        assert!(line("recipes").starts_with("recipes (Filesystem): "));
        assert!(line("recipes").ends_with("its own directories"));
        assert!(line("fs-local").starts_with("Filesystem: "));
    }

    #[test]
    fn cuts_long_text_between_words() {
        let line = describe("x", Some(&"lengthy ".repeat(40)), None, None);
        assert!(line.ends_with("lengthy…") && line.chars().count() <= MOST_CHARS);
    }
}
