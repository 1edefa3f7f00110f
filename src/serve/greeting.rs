//! A client's `initialize`: our answer to it, and what of it the servers behind us are told.

use crate::mcp::catalog::Verbatim;
use crate::upstream::NEWEST_PROTOCOL;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hello {
    protocol_version: Option<String>,
    capabilities: Map<String, Value>,
    client_info: Value,
}

impl Hello {
    /// `None` for any other client.
    pub fn opencode_version(&self) -> Option<&str> {
        let is_opencode = self.client_info["name"] == "opencode";
        is_opencode.then(|| self.client_info["version"].as_str().unwrap_or_default())
    }

    pub fn answer_as(&self, server_name: &str) -> Verbatim {
        // Revisions are dates, so they compare as text.
        let offered = self.protocol_version.as_deref().unwrap_or(NEWEST_PROTOCOL);
        Verbatim::of(&json!({
            "protocolVersion": offered.min(NEWEST_PROTOCOL),
            "capabilities": { "tools": { "listChanged": true } },
            "serverInfo": { "name": server_name, "version": env!("CARGO_PKG_VERSION") },
        }))
    }

    /// The client's name, and the questions that we can pass on to it. `None` if it gave no name.
    pub fn for_servers(mut self) -> Option<Verbatim> {
        self.capabilities
            .retain(|key, _| matches!(key.as_str(), "roots" | "elicitation" | "sampling"));
        self.protocol_version = Some(NEWEST_PROTOCOL.to_owned());
        self.client_info.is_object().then(|| Verbatim::of(&self))
    }
}
