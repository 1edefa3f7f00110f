//! Signs, apart from the catalogs' words, that a sentence is about the world outside the code.

use super::mentions::{Mention, Role};
use super::message;
use crate::route::action;
use crate::route::index::Index;
use crate::route::ordinary_talk::is_code_word;
use crate::route::query::{Query, Word};
use crate::route::values::Value;
use crate::route::words::{self, WordList};

/// Code is timeless. What happened yesterday is kept by a server.
static DATES: WordList = WordList::new(
    "yesterday today tomorrow tonight morning afternoon evening ago overnight currently latest recent \
    monday tuesday wednesday thursday friday saturday sunday utc",
);
/// These are dates only as in "last week". "Cache it for an hour" has none.
static PERIODS: WordList =
    WordList::new("minute min hour day night week weekend month quarter year");
/// What is not in the working folder.
static ELSEWHERE: WordList = WordList::new(
    "prod production staging deployed hosted cluster online web internet browser ci \
    company people someone anyone everyone colleague",
);
/// Verbs that open an order to change the code.
static EDITS: WordList = WordList::new(
    "add make write fix implement refactor rename convert replace swap change rewrite remove \
    extract split use handle support draft explain simplify move",
);
/// Verbs that open an order which no edit fulfils.
static ERRANDS: WordList = WordList::new(
    "remember forget recall google search research look ask ping notify reply post book schedule \
    assign merge approve deploy restart scrape crawl visit open click hover navigate download pull",
);
/// What may follow "this" when the user means what is in the working folder.
static AT_HAND: WordList =
    WordList::new("repo repository project file folder directory query line app");
/// What is said of how a program ought to behave: "it should retry on every error".
const WISHES: [&str; 6] = ["should", "shouldn", "shouldnt", "instead", "whenever", "every"];
const ASKS_FOR_ADVICE: [&str; 8] = [
    "should we",
    "should i ",
    "your opinion",
    "help me word",
    "how would you",
    "what's wrong with",
    "better fit",
    "pros and cons",
];
const FEWEST_WORDS: usize = 3;
const MOST_CODE_WORDS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sign {
    /// The strongest role in which it names a server.
    Names(Role),
    /// `ENG-2041` or `#general`, where some tool takes such a value.
    Reference,
    /// A clause opens with a verb such as "ping" or "deploy".
    Errand,
    /// Two of its words stand side by side in a tool's name too: "flaky tests".
    ToolName,
    /// It names a server in a language in which we cannot read the name's role.
    Foreign,
    Address,
    Date,
    Elsewhere,
    /// A question of fact.
    Question,
    /// A capital inside the sentence, mostly a person or a place.
    ProperName,
    /// It opens with a verb such as "add" or "fix".
    Edit,
    /// It opens as a report of a fault does: "the tooltip overlaps the legend".
    Report,
    Wish,
    /// "it crashes when the file is empty"
    Condition,
    /// "this repo", "what you changed"
    AtHand,
    /// "in src/cart.ts", with no server named as the place.
    InTheCode,
    CodeWord,
    FewWords,
    // The rest are found anywhere in the message, and count for each of its sentences.
    Advice,
    Paste,
    /// `cart.ts` or `parseAddress`.
    NameInCode,
}

impl Sign {
    /// What it adds to the score of the sentence's best tool. These are rounded from a logistic regression
    /// on the tuning halves of the tasks and messages in `docs/routing.md`, and on 293 further messages.
    pub fn weight(self) -> f64 {
        match self {
            Self::Names(Role::Addressed) => 1.4,
            Self::Names(Role::Place) | Self::Reference => 0.85,
            Self::Names(Role::Thing) => 0.65,
            Self::Address => 0.55,
            Self::Date | Self::Elsewhere | Self::Foreign => 0.4,
            Self::Names(Role::Plain) | Self::Errand => 0.35,
            Self::Question | Self::ProperName | Self::ToolName => 0.2,
            Self::Names(Role::Topic)
            | Self::Condition
            | Self::AtHand
            | Self::FewWords
            | Self::NameInCode => -0.2,
            Self::CodeWord | Self::Edit => -0.3,
            Self::Report | Self::Advice => -0.4,
            Self::Paste | Self::InTheCode => -0.5,
            Self::Wish => -0.7,
        }
    }
}

pub fn of_message(message: &message::Message, prose: &str) -> Vec<Sign> {
    let lower_case = prose.to_lowercase();
    present([
        (Sign::Advice, ASKS_FOR_ADVICE.iter().any(|phrase| lower_case.contains(phrase))),
        (Sign::Paste, message.has_paste),
        (Sign::NameInCode, message::names_code(prose)),
    ])
}

pub fn of_sentence(index: &Index, query: &Query, mentions: &[Mention]) -> Vec<Sign> {
    let has_stem_of = |list: &WordList| query.words.iter().any(|word| list.has(&word.stem));
    let has_word_of = |list: &[&str]| query.words.iter().any(|word| list.contains(&&*word.folded));
    let has_value = |value| query.values.contains(&value);
    let openers: Vec<&Word> =
        action::clause_openers(query).into_iter().map(|at| &query.words[at]).collect();
    let is_question = query.text.ends_with('?')
        || openers.first().is_some_and(|word| action::is_question_word(&word.folded));
    let pairs = || query.words.windows(2);
    let mut servers = 0..index.servers.len();
    let mut signs = present([
        (Sign::Reference, servers.any(|server| index.takes_a_reference(server, query))),
        (
            Sign::Errand,
            openers.iter().any(|word| {
                ERRANDS.has(&word.stem) && !query.text[word.written.end()..].starts_with('-')
            }),
        ),
        (
            Sign::ToolName,
            pairs().any(|pair| index.has_tool_named_for_pair(&pair[0].stem, &pair[1].stem)),
        ),
        (
            Sign::Foreign,
            mentions.iter().any(|one| one.role == Role::Plain) && is_foreign(index, query),
        ),
        (Sign::Address, has_value(Value::Address) || has_value(Value::LocalAddress)),
        (Sign::Date, has_stem_of(&DATES) || names_a_period(query) || has_value(Value::Hour)),
        (Sign::Elsewhere, has_stem_of(&ELSEWHERE)),
        (Sign::Question, is_question && !asks_to_explain(query)),
        (Sign::ProperName, query.content().any(|(at, _)| is_proper_name(query, at, mentions))),
        (Sign::Edit, openers.first().is_some_and(|word| EDITS.has(&word.stem))),
        (
            Sign::Report,
            openers.first().is_some_and(|word| ["the", "our", "it"].contains(&&*word.folded)),
        ),
        (Sign::Wish, has_word_of(&WISHES)),
        (Sign::Condition, !is_question && has_word_of(&["when", "while"])),
        (Sign::AtHand, pairs().any(|pair| is_at_hand(&pair[0], &pair[1]))),
        (Sign::InTheCode, is_in_the_code(query, mentions)),
        (Sign::FewWords, query.content().count() < FEWEST_WORDS),
    ]);
    signs.extend(mentions.iter().map(|mention| mention.role).max().map(Sign::Names));
    let code_words = query.content().filter(|&(at, _)| is_about_code(index, query, at, mentions));
    signs.extend(code_words.take(MOST_CODE_WORDS).map(|_| Sign::CodeWord));
    signs
}

fn is_in_the_code(query: &Query, mentions: &[Mention]) -> bool {
    let pieces = query.text.split_whitespace();
    let mut pairs = pieces.clone().zip(pieces.skip(1));
    mentions.iter().all(|mention| mention.role == Role::Topic)
        && pairs.any(|(first, second)| first == "in" && message::names_code(second))
}

fn is_foreign(index: &Index, query: &Query) -> bool {
    let unknown =
        query.content().filter(|(_, word)| !word.is_everyday() && !index.knows(&word.stem));
    let is_english = |word: &Word| ["the", "is", "to", "of", "and", "it"].contains(&&*word.folded);
    !query.words.iter().any(is_english) && 2 * unknown.count() > query.content().count()
}

/// "this week", "the last 30 min"
fn names_a_period(query: &Query) -> bool {
    let words = query.words.iter().filter(|word| !words::is_number(&word.folded));
    words.clone().zip(words.skip(1)).any(|(first, second)| {
        matches!(first.folded.as_str(), "last" | "past" | "this" | "next")
            && PERIODS.has(&second.stem)
    })
}

/// "Why…", "where is…" and "how does…" are mostly asked of the code. "How many…" is not.
fn asks_to_explain(query: &Query) -> bool {
    let start: Vec<&str> = query.words.iter().take(2).map(|word| word.folded.as_str()).collect();
    matches!(start[..], ["why" | "where", ..] | ["how", "does" | "is" | "can"] | ["can", "we"])
}

/// `Priya` or `Lisbon`. A server's name is a sign of its own.
fn is_proper_name(query: &Query, at: usize, mentions: &[Mention]) -> bool {
    let word = &query.words[at];
    let mut letters = word.written.text.chars();
    let is_capitalised =
        letters.next().is_some_and(char::is_uppercase) && letters.all(char::is_lowercase);
    let names_a_server = mentions.iter().any(|mention| mention.words.contains(&at));
    at > 0 && is_capitalised && !word.is_everyday() && !names_a_server
}

/// A word of code is none where tools are named for it: "edge function", or "comment" beside "Jira".
fn is_about_code(index: &Index, query: &Query, at: usize, mentions: &[Mention]) -> bool {
    let word = &query.words[at];
    let is_term_of = |mention: &Mention| {
        mention.role > Role::Topic && index.has_tool_named_for(mention.server, &word.stem)
    };
    let ends_tool_phrase = || {
        query.words[..at]
            .last()
            .is_some_and(|previous| index.has_tool_named_for_pair(&previous.stem, &word.stem))
    };
    is_code_word(word) && !mentions.iter().any(is_term_of) && !ends_tool_phrase()
}

/// "this repo", "you changed", "your edit"
fn is_at_hand(first: &Word, second: &Word) -> bool {
    match first.folded.as_str() {
        "this" => AT_HAND.has(&second.stem),
        "you" => second.folded.ends_with("ed"),
        "your" => true,
        _ => false,
    }
}

fn present<const COUNT: usize>(signs: [(Sign, bool); COUNT]) -> Vec<Sign> {
    signs.into_iter().filter(|(_, is_present)| *is_present).map(|(sign, _)| sign).collect()
}
