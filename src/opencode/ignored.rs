//! CachedCatalogs that look like servers, and that OpenCode passes over without a word.

use super::{Config, Format, Major, Skip, Sources};
use crate::base::text::listed;
use crate::document::Node;

pub fn servers(sources: &Sources, config: &Config, major: Major) -> Vec<Skip> {
    let mut skipped = Vec::new();
    for (index, source) in
        sources.list.iter().enumerate().filter(|(_, source)| source.is_read_by(major))
    {
        let (Format::Json, Some(root)) = (&source.format, source.outline()) else { continue };
        let mut skip = |node: &Node, cause| {
            skipped.push(Skip {
                source: index,
                line: source.line_at(node.range.start),
                cause,
                holds_rules: false,
            });
        };
        let misplaced = root.entries_of("mcpServers");
        if let Some(first) = misplaced.values().next() {
            skip(
                first,
                format!(
                    "OpenCode ignores {} under `mcpServers`; it reads servers from `mcp`",
                    listed(misplaced.keys())
                ),
            );
        }
        // The reader of version 2 reports its own.
        for (name, entry) in root.entries_of("mcp").into_iter().filter(|_| major == Major::V1) {
            // An entry with only a switch is for a server that another file defines.
            let mut keys = entry
                .as_map()
                .into_iter()
                .flat_map(|map| &map.members)
                .map(|member| member.key.as_str());
            if name != "servers"
                && name != "timeout"
                && keys.any(|key| key != "enabled")
                && !config.servers.contains_key(name)
            {
                skip(
                    entry,
                    format!(
                        "OpenCode ignores `{name}`, which needs `type` and either a `command` list or a `url`"
                    ),
                );
            }
        }
    }
    skipped
}
