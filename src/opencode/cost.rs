//! What OpenCode puts in a request for a server or a subagent.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::v2::signature::catalog_line;
use super::{Agent, glob, names};
use crate::mcp::catalog::{Catalog, Tool};
use crate::mcp::tokens::{Counter, Size, tool_on_the_wire};

/// The size of each part of a catalog, as sent.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Sizes {
    pub tools: Vec<Size>,
    /// Each tool in code mode.
    pub lines: Vec<Line>,
    pub instructions: Size,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Line {
    /// What counts against the catalog's budget.
    pub chars: usize,
    /// With the escapes of JSON.
    pub sent: Size,
}

impl Line {
    /// A signature has about one escape in 25 characters, and one token in four.
    pub fn of_length(chars: usize) -> Self {
        Self { chars, sent: Size { chars: chars + chars / 25, tokens: chars / 4 } }
    }
}

impl Sizes {
    pub fn of(server: &str, catalog: &Catalog, counter: &Counter) -> Self {
        Self::counted_by(server, catalog, |text| counter.size(text))
    }

    pub fn counted_by(server: &str, catalog: &Catalog, size: impl Fn(&str) -> Size) -> Self {
        let tool =
            |tool: &Tool| size(&tool_on_the_wire(&names::tool_name(server, &tool.name), tool));
        let line = |tool: &Tool| {
            let text = catalog_line(&names::stem(server), tool);
            let escaped = Value::from(text.as_str()).to_string().chars().count();
            Line { chars: text.chars().count(), sent: Size { chars: escaped, ..size(&text) } }
        };
        let instructions = catalog.instructions.as_deref().filter(|text| !text.trim().is_empty());
        Self {
            tools: catalog.tools.iter().map(tool).collect(),
            lines: catalog.tools.iter().map(line).collect(),
            instructions: instructions
                .map(|text| size(&instructions_on_the_wire(server, text)))
                .unwrap_or_default(),
        }
    }
}

/// What one server adds to each request of an agent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub tools: usize,
    pub size: Size,
}

/// A server that runs, and whose catalog is at hand.
pub struct Listed<'a> {
    pub name: &'a str,
    pub catalog: &'a Catalog,
    pub sizes: Cow<'a, Sizes>,
    pub uses_code_mode: bool,
}

impl Listed<'_> {
    /// The positions of the tools that `agent` is offered.
    pub(super) fn sent_to(&self, agent: &Agent) -> impl Iterator<Item = usize> {
        let prefix = names::prefix(self.name);
        let rules = agent.rules.within(&prefix);
        // Mostly the last rule is for the whole server, and decides for each tool.
        let for_all = rules
            .0
            .last()
            .filter(|rule| {
                glob::is_all_of(&rule.permission, &prefix) || glob::is_all_of(&rule.permission, "")
            })
            .map(|rule| !rule.hides());
        (0..self.catalog.tools.len().min(self.sizes.tools.len()).min(self.sizes.lines.len()))
            .filter(move |at| {
                for_all.unwrap_or_else(|| {
                    rules.sends(&names::tool_name(self.name, &self.catalog.tools[*at].name))
                })
            })
    }

    /// Its cost where every definition is sent.
    pub(super) fn in_full(&self, agent: &Agent) -> Cost {
        let sent: Vec<Size> = self.sent_to(agent).map(|at| self.sizes.tools[at]).collect();
        // A server's instructions go only when the last of its tools does.
        let instructions =
            (!sent.is_empty() || self.catalog.tools.is_empty()).then_some(self.sizes.instructions);
        Cost { tools: sent.len(), size: sent.into_iter().chain(instructions).sum() }
    }
}

/// A subagent's line in the description of the tool that delegates.
pub fn subagent_on_the_wire(name: &str, description: &str) -> String {
    format!("\\n- {name}: {description}")
}

fn instructions_on_the_wire(server: &str, instructions: &str) -> String {
    let block = format!(
        "  <server name=\"{server}\">\n    {}\n  </server>",
        instructions.trim().replace('\n', "\n    ")
    );
    Value::from(block).to_string()
}
