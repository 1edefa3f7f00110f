//! The servers that the plugin is to proxy, and the tool by which it does.

use serde::Serialize;
use serde_json::Value;

use crate::mcp::catalog::Tool;
use crate::opencode::{Server, wrap_arguments};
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
    is_listed: bool,
}

pub fn of(live: &Live, snapshot: &Snapshot) -> Offer {
    let Snapshot { workspace, entries, .. } = snapshot;
    let proxied = |server: &Server| {
        let idle_timeout =
            workspace.choices_for(&server.name).iter().find_map(|own| own.idle_timeout);
        Proxied {
            name: server.name.clone(),
            wrap: wrap_arguments(server, idle_timeout).unwrap_or_default(),
            is_listed: entries.contains_key(&server.name),
        }
    };
    // This fixes the servers that we go on serving, whatever happens to their mode.
    live.launch();
    let servers: Vec<&Server> = workspace.proxied_by_plugin(&workspace.config).collect();
    let tool = plugin_tool(workspace, &workspace.config, entries);
    Offer {
        servers: servers.into_iter().map(proxied).collect(),
        description: tool.as_ref().map(|tool| tool.description.to_string()).unwrap_or_default(),
        input_schema: tool
            .as_ref()
            .map(Tool::input_schema)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default(),
    }
}
