//! What the plugin shows the model: a hint beside a message.

use std::collections::BTreeMap;

use super::OfferedTools;
use super::tool_lines::{leaves_something_out, tool_line};
use crate::mcp::tool_text::without_tags;
use crate::opencode::names;
use crate::route::{Detail, ToolHit};

const HOW_TO_CALL: &str = "If one fits, call it with triage_mcp_proxy({tool, args}).";
const HOW_TO_SEE_MORE: &str = "Search its name for the parameters behind \"…\".";

pub struct Hint {
    pub text: String,
    /// The tools that it shows with their whole signature.
    pub signed: Vec<ToolHit>,
}

/// The tools that a message probably needs. `calls` has the project's call counts, by full name.
pub fn hint(
    offered: &OfferedTools,
    message: &str,
    calls: &BTreeMap<String, usize>,
) -> Option<Hint> {
    let calls_of = |server: &str, tool: &str| {
        calls.get(&names::tool_name(server, tool)).copied().unwrap_or_default()
    };
    let hinted = offered.index().hint(message, calls_of);
    let lines: Vec<String> =
        hinted.iter().filter_map(|tool| tool_line(offered, &tool.hit, tool.detail)).collect();
    if lines.is_empty() {
        return None;
    }
    let mut heading = HOW_TO_CALL.to_owned();
    if lines.iter().any(|line| leaves_something_out(line)) {
        heading = format!("{heading} {HOW_TO_SEE_MORE}");
    }
    let tools = without_tags(&lines.join("\n"));
    let signed = hinted.into_iter().filter(|tool| tool.detail == Detail::Signature);
    Some(Hint {
        text: format!("<mcp-hint>\n{heading}\n{tools}\n</mcp-hint>"),
        signed: signed.map(|tool| tool.hit).collect(),
    })
}
