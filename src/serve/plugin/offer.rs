//! The servers that the plugin is to proxy, and the tool by which it does.

use serde::Serialize;
use serde_json::Value;

use crate::base::maps::IndexMap;
use crate::mcp::catalog::Tool;
use crate::opencode::{Endpoint, Server, names, wrap_arguments};
use crate::report::plugin_tool;
use crate::serve::live::{Live, Snapshot};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    servers: Vec<Proxied>,
    description: String,
    input_schema: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Proxied {
    name: String,
    /// Our arguments that go before a local server's command.
    wrap: Vec<String>,
    entry: Entry,
    /// The full names of its tools, as far as we know them.
    tools: Vec<String>,
}

/// What the files say that a server is. The plugin compares it with OpenCode's own view.
#[derive(Serialize)]
#[serde(untagged)]
enum Entry {
    Local { command: Vec<String>, environment: IndexMap<String, String> },
    Remote { url: String, headers: IndexMap<String, String> },
}

pub fn of(live: &Live, snapshot: &Snapshot) -> Offer {
    let Snapshot { workspace, entries, .. } = snapshot;
    let proxied = |server: &Server| {
        let idle_timeout =
            workspace.choices_for(&server.name).iter().find_map(|own| own.idle_timeout);
        let tools = entries.get(&server.name).into_iter().flat_map(|entry| &entry.catalog.tools);
        Proxied {
            name: server.name.clone(),
            wrap: wrap_arguments(server, idle_timeout).unwrap_or_default(),
            entry: match workspace.config.servers[&server.name].endpoint.clone() {
                Endpoint::Local { command, environment, .. } => {
                    Entry::Local { command, environment }
                }
                Endpoint::Remote { url, headers, .. } => Entry::Remote { url, headers },
            },
            tools: tools.map(|tool| names::tool_name(&server.name, &tool.name)).collect(),
        }
    };
    // This fixes the servers that we go on serving, whatever happens to their mode.
    live.launch();
    let servers: Vec<&Server> = workspace.proxied_by_plugin(&workspace.config).collect();
    let tool = plugin_tool(workspace, &workspace.config, entries);
    Offer {
        servers: servers.into_iter().map(proxied).collect(),
        description: tool.as_ref().map(|tool| tool.description().to_string()).unwrap_or_default(),
        input_schema: tool
            .as_ref()
            .map(Tool::input_schema)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default(),
    }
}
