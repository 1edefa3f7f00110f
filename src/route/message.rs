//! Reads a chat message to a coding agent: what in it is prose, and what is talk about the code.

use super::query::{Query, Word};
use super::words;

/// Parts of a program, and what a programmer does to them.
const CODE_WORDS: &str = "function method class variable parameter argument constructor interface enum \
    struct type module package import export component hook handler middleware wrapper adapter client \
    helper util parser generator regex loop callback goroutine thread code codebase syntax compile \
    compiler lint linter refactor implement rename extract scaffold rewrite inline validate mock stub \
    unit test indentation comment docstring readme css html button form modal endpoint route schema \
    migration script bot sdk library dependency bug fix explain hardcode typo diff widget configurable traversal algorithm";

const SMALL_TALK: &str = "hello hi hey howdy greetings morning afternoon evening thanks thank thx \
    cheers bye goodbye sorry cool awesome perfect";

/// Signs of work that an agent does with its own tools. `schema` or `form` alone may need a server.
const CHORES: &str = "fix refactor implement rewrite rename explain debug simplify docstring typo \
    indentation unit compile compiler lint linter function method class variable parameter argument \
    constructor enum struct loop callback handler parser regex unused syntax codebase middleware \
    helper util optimize broken async recursion code annotation test";
/// What is said around a chore.
const AROUND_CHORES: &str = "write add remove change fail error crash logic line retry build run \
    convert split move clean small smaller cleaner faster slow leak cache null exception warning \
    string array list file logging input case return missing update replace handle pass typescript javascript python rust";

const FILE_ENDINGS: &str = "ts tsx js jsx mjs py rs go rb java kt swift c h cpp cs php sh sql css scss \
    html vue svelte json jsonc yaml yml toml md env example lock tf";

/// The sentences of a message, without fenced code and what else looks pasted.
pub fn sentences(message: &str) -> Vec<&str> {
    let prose =
        message.split("```").step_by(2).flat_map(str::lines).filter(|line| !looks_pasted(line));
    let parts =
        prose.flat_map(|line| line.split_inclusive(['?', '!'])).flat_map(|part| part.split(". "));
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

pub fn has_pasted_code(message: &str) -> bool {
    message.contains("```") || message.lines().any(looks_pasted)
}

fn looks_pasted(line: &str) -> bool {
    let marks = line.chars().filter(|c| "{}[]<>=;|\\$".contains(*c)).count();
    let has_link = line.contains("://");
    line.starts_with([' ', '\t'])
        && !line.trim_start().starts_with(['-', '*'])
        && !line.trim().is_empty()
        || (marks > 2 && !has_link)
        || line.contains("   ")
}

pub fn is_code_word(word: &str) -> bool {
    let stem = words::stem(&words::fold(word));
    CODE_WORDS
        .split_whitespace()
        .any(|own| own.as_bytes().first() == stem.as_bytes().first() && words::stem(own) == stem)
}

/// Whether a text names a source file, a path in the project or something in a program.
pub fn names_code(text: &str) -> bool {
    text.split_whitespace().filter(|word| !word.contains("://")).any(|word| {
        let is_call = word.contains("()");
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        let ending = word.rsplit_once('.').map(|(_, ending)| ending);
        let is_camel_case = word.starts_with(char::is_lowercase)
            && word.len() > 6
            && word.contains(char::is_uppercase);
        is_call
            || (is_camel_case && word.chars().all(char::is_alphanumeric))
            || ["src/", "lib/", "tests/", "test/", "app/"]
                .iter()
                .any(|folder| word.starts_with(folder))
            || (ending
                .is_some_and(|ending| FILE_ENDINGS.split_whitespace().any(|own| own == ending))
                && !(word.starts_with(char::is_uppercase) && ending == Some("js")))
    })
}

/// Whether a message asks for the model's own words or judgement.
pub fn asks_for_advice(message: &str) -> bool {
    const SIGNS: [&str; 8] = [
        "should we",
        "should i ",
        "your opinion",
        "help me word",
        "how would you",
        "what's wrong with",
        "better fit",
        "pros and cons",
    ];
    let message = message.to_lowercase();
    SIGNS.iter().any(|sign| message.contains(sign))
}

/// Whether a task is a greeting, or a coding chore with few words on anything else.
pub fn is_ordinary_talk(query: &Query) -> bool {
    let is_in =
        |list: &str, word: &Word| list.split_whitespace().any(|own| words::stem(own) == word.stem);
    let content: Vec<&Word> = query.content().map(|(_, word)| word).collect();
    let has = |list: &str| content.iter().any(|word| is_in(list, word));
    let is_chat = |word: &Word| words::is_weak(&word.stem) || is_in(SMALL_TALK, word);
    if content.iter().all(|word| is_chat(word)) {
        return has(SMALL_TALK);
    }
    let is_coding = |word: &Word| {
        is_chat(word)
            || is_code_word(&word.folded)
            || is_in(CHORES, word)
            || is_in(AROUND_CHORES, word)
    };
    let others = content.iter().filter(|word| !is_coding(word)).count();
    // One word alone, such as `rename`, is a search for a tool.
    query.words.len() > 1 && has(CHORES) && 3 * others <= content.len()
}

/// Whether a text is about the program at hand.
pub fn is_about_code(text: &str) -> bool {
    names_code(text) || words::split(text).any(|token| is_code_word(token.text))
}
