//! What a task can be routed to, and the words that name it.

use super::words;

/// Words in a name that tell no server from another.
const NAME_FILLERS: [&str; 6] = ["server", "servers", "tool", "tools", "api", "agent"];

/// A subagent that a task can be routed to.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub agent: String,
    pub description: String,
    pub servers: Vec<String>,
}

/// A name as the words that someone would say for it.
pub struct Name {
    pub words: Vec<String>,
    /// An alias counts only if all of it is said.
    pub is_alias: bool,
}

impl Name {
    /// `the-notes-server` is just "notes".
    fn new(name: &str) -> Self {
        let mut words = words::of_identifier(name);
        let tells = |word: &String| !words::is_stop_word(word) && !NAME_FILLERS.contains(&&**word);
        if words.iter().any(tells) {
            words.retain(tells);
        }
        Self { words, is_alias: false }
    }

    fn of_alias(alias: &str) -> Self {
        Self { words: words::of_identifier(alias), is_alias: true }
    }
}

/// A target's names and description, ready to compare.
pub struct TargetWords {
    /// Their positions in the index.
    pub servers: Vec<usize>,
    pub agent_names: Vec<Name>,
    pub server_names: Vec<Name>,
    /// Its folded words.
    pub description: Vec<String>,
}

impl TargetWords {
    /// `aliases` are those of all its servers.
    pub fn new(target: &Target, servers: Vec<usize>, aliases: &[&String]) -> Self {
        let aliases = aliases.iter().map(|alias| Name::of_alias(alias));
        let names = target.servers.iter().map(|name| Name::new(name));
        let mut agent_names = vec![Name::new(&target.agent)];
        // A subagent that stands for one server answers to all of that server's names.
        if target.servers.len() == 1 {
            agent_names.extend(aliases.clone());
        }
        Self {
            agent_names,
            server_names: names.chain(aliases).collect(),
            description: words::split(&words::fold(&target.description))
                .map(|token| token.text.to_owned())
                .collect(),
            servers,
        }
    }

    pub fn name_words(&self) -> impl Iterator<Item = &String> {
        let names = self.agent_names.iter().chain(&self.server_names);
        names.flat_map(|name| &name.words)
    }
}
