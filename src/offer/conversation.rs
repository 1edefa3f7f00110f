//! What a model has been told in one conversation, so that it is not told again.

use super::{Item, ToolLookup};
use crate::base::maps::HashSet;
use crate::base::text::one_line;
use crate::report::ServerTools;

const LONGEST_INSTRUCTIONS: usize = 8000;

#[derive(Default)]
pub struct Conversation {
    /// The servers whose instructions it has had.
    instructed: HashSet<String>,
    last_hint: Option<String>,
}

impl Conversation {
    /// The instructions of those servers of `shown` that the model meets for the first time.
    /// A direct connection would have put them in the system prompt.
    pub fn new_instructions(&mut self, lookup: &ToolLookup, shown: &[&Item]) -> Vec<String> {
        let servers = shown.iter().map(|item| &lookup.offered.servers[item.server]);
        self.new_instructions_of(servers)
    }

    pub fn new_instructions_of<'a>(
        &mut self,
        servers: impl IntoIterator<Item = &'a ServerTools>,
    ) -> Vec<String> {
        let mut texts = Vec::new();
        for server in servers {
            if let Some(text) = instructions_of(server)
                && self.instructed.insert(server.server.clone())
            {
                texts.push(text);
            }
        }
        texts
    }

    /// Takes in what the model was told elsewhere, as in its system prompt.
    pub fn include(&mut self, other: Self) {
        self.instructed.extend(other.instructed);
    }

    /// Whether the last hint was this one too. Either way it is the last one now.
    pub fn repeats(&mut self, hint: &str) -> bool {
        self.last_hint.replace(hint.to_owned()).is_some_and(|last| last == hint)
    }
}

pub(super) fn instructions_of(server: &ServerTools) -> Option<String> {
    let text = one_line(server.instructions.as_deref()?, LONGEST_INSTRUCTIONS);
    (!text.is_empty()).then(|| format!("Instructions of {}: {text}", one_line(&server.server, 100)))
}
