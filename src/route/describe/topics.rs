//! What a server's tools act on, going by their names: `orders, refund, stock levels`.

use indexmap::IndexMap;

use super::{is_among, name_words};
use crate::mcp::catalog::Tool;
use crate::route::words;

/// With so few tools there is room to say what each one does.
pub const FEW_TOOLS: usize = 4;

/// Words of tool names that say what is done, or how, rather than to what.
pub const NOT_TOPICS: &str = "get list create update delete add remove set read write search find fetch \
    retrieve show edit modify patch post put run execute make generate check manage batch bulk \
    info information detail details id ids tool tools api new multiple single current";

/// What the tools act on, commonest first, leaving out what `said` already says.
pub fn topics(said: &str, tools: &[Tool]) -> Vec<String> {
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
