//! One file's `mcp` block. Each shape has its own switch, and ignores that of the other.

use crate::document::Node;
use crate::opencode::expect::{Checked, Field, flag, positive};
use crate::opencode::v1::server_entry::{ServerEntry, connection};

pub struct DeclaredServer {
    pub common: ServerEntry,
    pub uses_code_mode: bool,
}

/// `None` for an entry that holds only a switch, which version 2 ignores.
pub fn read(
    field: &Field,
    is_nested: bool,
    pasted: &dyn Fn(&Node) -> bool,
) -> Checked<Option<DeclaredServer>> {
    let is_switch = |key: &&str| matches!(*key, "enabled" | "disabled");
    if field.node.as_map().is_some_and(|map| map.entries().keys().all(is_switch)) {
        return Ok(None);
    }
    let enabled = if is_nested {
        field.optional("disabled", flag)?.map(|off| !off)
    } else {
        field.optional("enabled", flag)?
    };
    let timeout = field.optional("timeout", |timeout| match timeout.node.as_map() {
        Some(_) => timeout.optional("execution", positive),
        None => positive(timeout).map(Some),
    })?;
    let description = field.node.get("description").filter(|node| !pasted(node));
    let common = ServerEntry {
        path: field.path(),
        enabled,
        timeout_ms: timeout.flatten(),
        description: description.and_then(Node::as_str).map(str::to_owned),
        ..connection(field)?
    };
    Ok(Some(DeclaredServer {
        common,
        uses_code_mode: field.optional("codemode", flag)? != Some(false),
    }))
}
