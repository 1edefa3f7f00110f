//! The names of generated subagents.

use crate::base::maps::HashSet;

const OBJECT_MEMBERS: [&str; 7] = [
    "constructor",
    "hasOwnProperty",
    "isPrototypeOf",
    "propertyIsEnumerable",
    "toLocaleString",
    "toString",
    "valueOf",
];

/// Whether a subagent in a project can have this name just as it is.
pub fn is_usable(name: &str) -> bool {
    let is_global = false;
    free_name(name, is_global, &HashSet::default()) == name
}

/// The server's name, made safe to @-mention. A global one always ends in `-mcp`, which
/// keeps it clear of the agents of projects that we cannot see.
pub fn free_name(server: &str, is_global: bool, taken: &HashSet<String>) -> String {
    let words =
        server.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let stem = Some(words.collect::<Vec<_>>().join("-"))
        .filter(|stem| !stem.is_empty())
        .unwrap_or_else(|| "server".to_owned());
    // JavaScript treats a number, and the members of every object, as special keys.
    let special = stem.chars().all(|c| c.is_ascii_digit())
        || stem.starts_with("__")
        || OBJECT_MEMBERS.contains(&stem.as_str());
    let plain = (!is_global && !special).then(|| stem.clone());
    let mut names = plain
        .into_iter()
        .chain([format!("{stem}-mcp")])
        .chain((2..).map(|n| format!("{stem}-mcp-{n}")));
    names.find(|name| !taken.contains(&name.to_lowercase())).unwrap_or(stem)
}
