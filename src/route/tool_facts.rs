//! What a tool's name and parameters say about it: its verb, what it acts on, and what it takes.

use super::action::Action;
use super::values::Value;
use super::vocabulary::{Reader, Term};
use super::{thesaurus, words};
use crate::mcp::catalog::Tool;
use crate::mcp::parameters::Parameter;

const ID_WORDS: [&str; 5] = ["id", "ids", "uid", "uuid", "iid"];
/// These mean an ID only at the end of a parameter's name. `press_key` is about a key.
const OTHER_ID_ENDINGS: [&str; 3] = ["key", "slug", "number"];
/// So many tools must start with a word for it to be a prefix.
const FEWEST_WITH_PREFIX: usize = 3;

/// The examples are for `jira_get_issue_watchers(issue_key)`.
pub struct ToolFacts {
    /// The prefix that it shares with other tools of its server: `jira`.
    pub prefix: Option<Term>,
    /// `get`, if the name has a verb that we know.
    pub verb: Option<Term>,
    pub action: Option<Action>,
    /// The rest of its name: `issue`, `watchers`.
    pub nouns: Vec<Term>,
    /// The kinds of value that it has a parameter for: [`Value::IssueKey`].
    pub takes: Vec<Value>,
    pub ids: Vec<IdParameter>,
}

pub struct IdParameter {
    /// What it is the ID of: `issue`. For a bare `id`, the tool's nouns.
    pub of: Vec<Term>,
    pub is_required: bool,
    /// The kind of value that would fill it.
    pub value: Option<Value>,
}

/// A word that starts the names of several tools of a server, and is no verb.
pub struct Prefix {
    pub word: String,
    /// It is a name, as `jira` is and `browser` is not.
    pub is_product: bool,
}

impl ToolFacts {
    pub fn read(
        tool: &Tool,
        parameters: &[Parameter],
        prefixes: &[Prefix],
        reader: &mut Reader,
    ) -> Self {
        let mut name = words::of_identifier(&tool.name);
        let mut prefix = None;
        if name.len() > 1 && prefixes.iter().any(|prefix| prefix.word == name[0]) {
            prefix = reader.term(&name.remove(0));
        }
        // In `post_search`, the first verb is only the HTTP method.
        if name.len() > 1 && name[0] == "post" && name[1] == "search" {
            name.remove(0);
        }
        let mut verb = None;
        let mut action = None;
        let mut nouns = Vec::new();
        for word in name.iter().filter(|word| !ID_WORDS.contains(&word.as_str())) {
            if action.is_none()
                && let Some(found) = Action::of_tool_word(&words::stem(word))
            {
                action = Some(found);
                verb = reader.term(word);
            } else {
                nouns.extend(reader.term(word));
            }
        }
        let ids = parameters.iter().filter_map(|one| IdParameter::read(one, &nouns, reader));
        let ids = ids.collect();
        let takes = parameters.iter().filter_map(Value::taken_by).collect();
        Self { prefix, verb, action, nouns, takes, ids }
    }
}

impl IdParameter {
    fn read(parameter: &Parameter, tool_nouns: &[Term], reader: &mut Reader) -> Option<Self> {
        let name = words::of_identifier(&parameter.name);
        let (last, before) = name.split_last()?;
        if !ID_WORDS.contains(&last.as_str()) && !OTHER_ID_ENDINGS.contains(&last.as_str()) {
            return None;
        }
        let of = if before.is_empty() {
            tool_nouns.to_vec()
        } else {
            before.iter().filter_map(|word| reader.term(word)).collect()
        };
        Some(Self { of, is_required: parameter.required, value: Value::taken_by(parameter) })
    }
}

pub fn prefixes(tools: &[&Tool]) -> Vec<Prefix> {
    let first_word = |tool: &Tool| words::of_identifier(&tool.name).into_iter().next();
    let mut by_first_word: Vec<(String, &Tool)> =
        tools.iter().filter_map(|&tool| Some((first_word(tool)?, tool))).collect();
    by_first_word.sort_by(|a, b| a.0.cmp(&b.0));
    let mut prefixes = Vec::new();
    for group in by_first_word.chunk_by(|a, b| a.0 == b.0) {
        let word = &group[0].0;
        let stem = words::stem(word);
        if group.len() < FEWEST_WITH_PREFIX || Action::of_tool_word(&stem).is_some() {
            continue;
        }
        let capitalised = group.iter().filter(|(_, tool)| capitalises(tool.description(), word));
        let is_everyday = thesaurus::is_everyday(&stem) || words::is_weak(&stem);
        let is_product = !is_everyday && word.len() > 3 && 2 * capitalised.count() >= group.len();
        if is_product || 2 * group.len() > tools.len() {
            prefixes.push(Prefix { word: word.clone(), is_product });
        }
    }
    prefixes
}

/// Whether a description writes a word as a name: "Get a Jira issue". Its first word always has a capital.
fn capitalises(description: &str, word: &str) -> bool {
    const MOST_WORDS: usize = 30;
    words::split(description).skip(1).take(MOST_WORDS).any(|token| {
        token.text.starts_with(char::is_uppercase) && token.text.eq_ignore_ascii_case(word)
    })
}
