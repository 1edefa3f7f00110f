//! The one line that tells the main agent what a subagent is for.

mod opening;
mod plain_words;
mod topics;

use opening::opening;
pub use plain_words::is_plain_description;
use topics::{NOT_TOPICS, topics};

use super::profiles::{Clues, Profile};
use super::words;
use crate::base::text::first_sentence;
use crate::mcp::catalog::Catalog;

const MOST_CHARS: usize = 100;
/// A line is sent on every turn, so one that we compose stops growing here.
const AIM_CHARS: usize = 85;
const PLACEHOLDER: &str = "Tasks that mention";

/// One line of at most 100 characters, in plain words.
///
/// It is the user's own text, else the profile's, else what the catalog shows the server to do.
pub fn describe(
    name: &str,
    users_text: Option<&str>,
    profile: Option<&Profile>,
    catalog: Option<&Catalog>,
) -> String {
    let users_text = users_text.map(|text| plain_words::plain_part(&one_line(text)));
    let name = name.replace(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'), " ");
    let name = shorten(&one_line(&name), AIM_CHARS / 2);
    let mut given =
        users_text.into_iter().chain(profile.map(|profile| profile_line(&name, profile)));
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

/// The product that every tool's description names.
///
/// The user's company could be named as often, so the word must also be in the name that the
/// server gives itself, or have a profile.
fn product(catalog: &Catalog) -> Option<&str> {
    const LONGEST: usize = 20;
    const NOT_PRODUCTS: &str = "server service client";
    let (first, others) = catalog.tools.split_first().filter(|(_, others)| !others.is_empty())?;
    let reported_name = catalog.product_name().unwrap_or_default();
    let has = |text: &str, word: &str| {
        words::split(text).any(|token| token.text.eq_ignore_ascii_case(word))
    };
    // The first word has a capital whatever it is.
    let mut candidates = words::split(first_sentence(first.description())).skip(1);
    let found = candidates.find(|token| {
        let word = token.text;
        let folded = words::fold(token.text);
        word.len() <= LONGEST
            && word.chars().all(char::is_alphabetic)
            && word.contains(char::is_uppercase)
            && !words::is_stop_word(&folded)
            && !is_among(NOT_TOPICS, &folded)
            && !is_among(NOT_PRODUCTS, &folded)
            && (has(&reported_name, word) || profile_named(word).is_some())
            && others.iter().all(|tool| has(tool.description(), word))
    });
    found.map(|token| token.text)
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
    fn says_the_name_once() {
        let told = [("get_tides", "Shows the tides near a harbour.")];
        assert_eq!(distilled("tides", &told), "Shows the tides near a harbour");
    }

    #[test]
    fn gives_a_verb_its_object() {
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
    fn a_profile_keeps_the_users_reported_name() {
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
