//! What the plugin shows the model: its proxy tool, and a hint beside a message.

use super::OfferedTools;
use crate::mcp::catalog::Tool;
use crate::mcp::{own_tools, tool_text};
use crate::opencode::{Config, names};
use crate::workspace::{Entries, Workspace};

/// `None` if the plugin proxies nothing under `config`.
pub fn plugin_tool(workspace: &Workspace, config: &Config, entries: &Entries) -> Option<Tool> {
    let servers: Vec<String> =
        workspace.proxied_by_plugin(config).map(|server| names::stem(&server.name)).collect();
    let (pins, rights) = (config.pins(), &workspace.baseline.main_agent().rules);
    let mut signatures = Vec::new();
    for server in workspace.proxied_by_plugin(config).filter(|_| !pins.is_empty()) {
        for tool in entries.get(&server.name).iter().flat_map(|entry| &entry.catalog.tools) {
            let name = names::tool_name(&server.name, &tool.name);
            if pins.contains(name.as_str()) && rights.sends(&name) {
                signatures.push(tool_text::signature(&name, tool));
            }
        }
    }
    own_tools::for_plugin(&servers, &signatures).filter(|_| !servers.is_empty())
}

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
