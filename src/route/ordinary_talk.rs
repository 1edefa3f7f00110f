//! Tells talk that needs no server: greetings, and work on the code at hand.

use super::query::{Query, Word};
use super::words::{self, WordList};

/// Parts of a program, and what a programmer does to them.
static CODE_WORDS: WordList = WordList::new(
    "function method class variable parameter argument constructor interface enum \
    struct type module package import export component hook handler middleware wrapper adapter client \
    helper util parser generator regex loop callback goroutine thread code codebase syntax compile \
    compiler lint linter refactor implement rename extract scaffold rewrite inline validate mock stub \
    unit test indentation comment docstring readme css html button form modal endpoint route schema \
    migration script bot sdk library dependency fix explain hardcode typo diff widget configurable \
    traversal algorithm",
);

static GREETINGS: WordList = WordList::new(
    "hello hi hey howdy greetings morning afternoon evening thanks thank thx \
    cheers bye goodbye sorry cool awesome perfect",
);

/// Signs of work that an agent does with its built-in tools. `schema` or `form` alone may need a server.
static CHORES: WordList = WordList::new(
    "fix refactor implement rewrite rename explain debug simplify docstring typo \
    indentation unit compile compiler lint linter function method class variable parameter argument \
    constructor enum struct loop callback handler parser regex unused syntax codebase middleware \
    helper util optimize broken async recursion code annotation test",
);
/// What is said around a chore.
static AROUND_CHORES: WordList = WordList::new(
    "write add remove change fail error crash logic line retry build run \
    convert split move clean small smaller cleaner faster slow leak cache null exception warning \
    string array list file logging input case return missing update replace handle pass typescript \
    javascript python rust bug",
);

pub fn is_code_word(word: &Word) -> bool {
    CODE_WORDS.has(&word.stem)
}

/// Whether a task is a greeting, or a coding chore with few words on anything else.
pub fn is_ordinary_talk(query: &Query) -> bool {
    let content: Vec<&Word> = query.content().map(|(_, word)| word).collect();
    let has_any_of = |list: &WordList| content.iter().any(|word| list.has(&word.stem));
    let is_chat = |word: &Word| words::is_weak(&word.stem) || GREETINGS.has(&word.stem);
    if content.iter().all(|word| is_chat(word)) {
        return has_any_of(&GREETINGS);
    }
    let is_coding = |word: &Word| {
        is_chat(word)
            || is_code_word(word)
            || CHORES.has(&word.stem)
            || AROUND_CHORES.has(&word.stem)
    };
    let others = content.iter().filter(|word| !is_coding(word)).count();
    // One word alone, such as `rename`, is a search for a tool.
    query.words.len() > 1 && has_any_of(&CHORES) && 3 * others <= content.len()
}
