//! How OpenCode names tools, and the names it keeps for itself.

/// Built-in tools that a generated subagent goes without. Only `read` is left.
pub const WORKING_TOOLS: [&str; 13] = [
    "bash",
    "edit",
    "glob",
    "grep",
    "list",
    "lsp",
    "skill",
    "task",
    "todowrite",
    "question",
    "webfetch",
    "websearch",
    "codesearch",
];

/// The other permissions that do not belong to an MCP tool.
pub const OTHER_PERMISSIONS: [&str; 5] =
    ["read", "external_directory", "doom_loop", "plan_enter", "plan_exit"];

/// Each UTF-16 unit that a tool name may not hold becomes `_`.
fn sanitize(name: &str) -> String {
    let kept =
        |unit: u16| u8::try_from(unit).ok().filter(|b| b.is_ascii_alphanumeric() || *b == b'-');
    name.encode_utf16().map(|unit| kept(unit).map_or('_', char::from)).collect()
}

/// What the names of a server's tools start with.
pub fn prefix(server: &str) -> String {
    sanitize(server) + "_"
}

/// The name under which the model sees a server's tool.
pub fn tool_name(server: &str, tool: &str) -> String {
    prefix(server) + &sanitize(tool)
}

/// What the `read` permission is asked about when a server's resource is read.
pub fn resource_subject(server: &str, uri: &str) -> String {
    format!("mcp:{server}:{uri}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_made_safe_unit_by_unit() {
        assert_eq!(super::tool_name("@a/B-é", "x.🧾"), "_a_B-__x___");
    }
}
