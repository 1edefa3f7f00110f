//! Presents us to a server as OpenCode would present itself.

use std::sync::Arc;

use serde_json::json;

use super::Message;
use super::inbox::Listener;
use crate::base::env::Env;
use crate::mcp::catalog::Verbatim;

/// The last revision of MCP that begins with `initialize`.
pub const NEWEST_PROTOCOL: &str = "2025-11-25";

/// The `initialize` parameters that get the same tools from a server as OpenCode's do.
pub fn opencode_hello() -> Verbatim {
    let client = json!({ "name": "mcp-triage", "version": env!("CARGO_PKG_VERSION") });
    let capabilities = json!({ "roots": {} });
    Verbatim::of(
        &json!({ "protocolVersion": NEWEST_PROTOCOL, "capabilities": capabilities, "clientInfo": client }),
    )
}

/// Answers a server as OpenCode does: the working folder is the one root.
pub fn opencode_listener(env: &Env) -> Listener {
    let roots = json!({ "roots": [{ "uri": url::Url::from_file_path(&env.cwd).map(String::from).unwrap_or_default() }] });
    Arc::new(move |message| {
        let reply = match message.method.as_deref() {
            Some("ping") => Message::empty_result(),
            Some("roots/list") => Ok(Verbatim::of(&roots)),
            _ => Message::unknown_method(),
        };
        Some(Message::response(message.id?, reply))
    })
}
