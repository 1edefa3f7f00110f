//! What a task asks to have done, and what a tool does, going by their verbs.

use super::query::Query;
use super::words::WordList;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Read,
    Create,
    Change,
    Delete,
}

// The verbs of tool names. People use them too.
static READS: WordList = WordList::new(
    "get list search find read reader fetch retrieve query show view describe lookup check count",
);
static CREATES: WordList = WordList::new("create add new post insert send generate");
static CHANGES: WordList = WordList::new("update updater edit set patch modify move rename assign");
static DELETES: WordList = WordList::new("delete remove drop archive uninstall clear");

// What only people say.
static ASKS_TO_READ: WordList =
    WordList::new("look see pull grab dig summarize summarise inspect compare review tell give");
static ASKS_TO_CREATE: WordList = WordList::new(
    "make file open raise write draft save put log book leave drop tell review comment reply",
);
static ASKS_TO_CHANGE: WordList =
    WordList::new("change mark close reopen bump make put add raise reschedule");
static ASKS_TO_DELETE: WordList = WordList::new("cancel wipe forget purge erase kill");

const QUESTION_WORDS: [&str; 21] = [
    "what", "whats", "which", "who", "whos", "when", "where", "why", "how", "is", "are", "was",
    "were", "did", "does", "has", "any", "anything", "anyone", "whose", "am",
];
/// A verb may follow these and still open its clause: "ok, can you please close it".
const LEAD_INS: [&str; 17] = [
    "and", "then", "please", "pls", "can", "could", "would", "you", "just", "now", "also", "ok",
    "okay", "so", "let", "lets", "s",
];

impl Action {
    /// What a word of a tool's name says that the tool does.
    pub fn of_tool_word(stem: &str) -> Option<Self> {
        let lists = [
            (&READS, Self::Read),
            (&CREATES, Self::Create),
            (&CHANGES, Self::Change),
            (&DELETES, Self::Delete),
        ];
        lists.into_iter().find(|(list, _)| list.has(stem)).map(|(_, action)| action)
    }

    /// All that the task's clauses may ask for. "Add a panel" creates a panel or changes a dashboard.
    pub fn asked_by(query: &Query) -> Vec<Self> {
        let lists = [
            (&ASKS_TO_READ, Self::Read),
            (&ASKS_TO_CREATE, Self::Create),
            (&ASKS_TO_CHANGE, Self::Change),
            (&ASKS_TO_DELETE, Self::Delete),
        ];
        let mut actions = Vec::new();
        for at in clause_openers(query) {
            let word = &query.words[at];
            actions.extend(Self::of_tool_word(&word.stem));
            for (list, action) in lists {
                if list.has(&word.stem) {
                    actions.push(action);
                }
            }
            if is_question_word(&word.folded) {
                actions.push(Self::Read);
            }
        }
        actions
    }
}

/// Whether the word at this position only says to create something: `file` in "file a ticket".
pub fn means_create(query: &Query, at: usize) -> bool {
    ASKS_TO_CREATE.has(&query.words[at].stem)
        && query.words.get(at + 1).is_some_and(|next| matches!(next.folded.as_str(), "a" | "an"))
}

pub fn is_question_word(folded: &str) -> bool {
    QUESTION_WORDS.contains(&folded)
}

/// The positions where an order has its verb: `find` and `close` in "find the bug and close it".
pub fn clause_openers(query: &Query) -> Vec<usize> {
    let mut openers = Vec::new();
    let mut is_at_start = true;
    for (at, word) in query.words.iter().enumerate() {
        let follows_a_pause = query.text[..word.written.start]
            .strip_suffix(char::is_whitespace)
            .is_some_and(|before| before.ends_with(['.', ',', ':', ';', '?', '!']));
        if follows_a_pause || matches!(word.folded.as_str(), "and" | "then") {
            is_at_start = true;
        }
        if is_at_start && !LEAD_INS.contains(&word.folded.as_str()) {
            openers.push(at);
            is_at_start = false;
        }
    }
    openers
}
