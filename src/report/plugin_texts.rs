//! What the plugin shows the model: a hint beside a message.

use super::OfferedTools;
use crate::mcp::tool_text;

/// The signatures of the tools that a message plainly needs.
pub fn hint(offered: &OfferedTools, message: &str) -> Option<String> {
    let hits = offered.index().hint(message);
    let signatures = hits.iter().filter_map(|hit| {
        let signature =
            tool_text::signature(&offered.shown_name(&hit.server, &hit.name), offered.tool(hit)?);
        // A server's words must not be able to close the tag.
        Some(signature.replace('<', "‹").replace('>', "›"))
    });
    let lines = signatures.collect::<Vec<_>>().join("\n");
    (!lines.is_empty()).then(|| {
        format!("<mcp-hint>\nIf one of these fits, call it with triage_mcp_proxy({{tool, args}}).\n{lines}\n</mcp-hint>")
    })
}
