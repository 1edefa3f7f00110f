//! Finds the tools that a query gives by their very names.

use super::index::{Index, IndexedTool};
use super::words::comparable;

const MOST_EXACT_NAMES: usize = 50;

impl Index {
    /// For each tool, whether the query gives its very name.
    pub(super) fn exact_tools(&self, query: &str) -> Vec<bool> {
        let pieces = query.split([' ', ',', '\n']).filter(|piece| !piece.is_empty());
        let mut names: Vec<String> = pieces.take(MOST_EXACT_NAMES).map(comparable).collect();
        // `fetch` is a name in "fetch, list_pods", and a word in "fetch the list_pods docs".
        let is_a_tool = |name: &String| self.tools.iter().any(|tool| self.is_name_of(name, tool));
        let is_list = names.iter().any(|name| name.contains('_')) && names.iter().all(is_a_tool);
        if !is_list {
            names.retain(|name| name.contains('_'));
        }
        names.push(comparable(query));
        names.retain(|name| name.contains(char::is_alphanumeric));
        let is_named = |tool| names.iter().any(|name| self.is_name_of(name, tool));
        self.tools.iter().map(is_named).collect()
    }

    /// Whether a comparable name is the tool's, bare or after its server's.
    fn is_name_of(&self, name: &str, tool: &IndexedTool) -> bool {
        name.strip_suffix(&tool.comparable_name).is_some_and(|before| {
            before.is_empty()
                || before.strip_suffix('_') == Some(&self.servers[tool.server].comparable_name)
        })
    }
}
