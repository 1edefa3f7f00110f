//! What OpenCode puts in a request for a server or a subagent.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::names;
use crate::mcp::catalog::{Catalog, Tool};
use crate::mcp::tokens::{Counter, Size, tool_on_the_wire};

/// The size of each part of a catalog, as sent.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Sizes {
    pub tools: Vec<Size>,
    pub instructions: Size,
}

impl Sizes {
    pub fn of(server: &str, catalog: &Catalog, counter: &Counter) -> Self {
        let tool = |tool: &Tool| {
            counter.size(&tool_on_the_wire(&names::tool_name(server, &tool.name), tool))
        };
        let instructions = catalog.instructions.as_deref().filter(|text| !text.trim().is_empty());
        Self {
            tools: catalog.tools.iter().map(tool).collect(),
            instructions: instructions
                .map(|text| counter.size(&instructions_on_the_wire(server, text)))
                .unwrap_or_default(),
        }
    }
}

/// A subagent's line in the description of the `task` tool.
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
