//! How OpenCode names tools.

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Each UTF-16 unit that a tool name may not hold becomes `_`.
fn push_sanitized(safe: &mut String, name: &str) {
    if name.bytes().all(|byte| is_name_character(byte.into())) {
        return safe.push_str(name);
    }
    for c in name.chars() {
        match c {
            _ if is_name_character(c) => safe.push(c),
            _ => safe.push_str(&"__"[..c.len_utf16()]),
        }
    }
}

/// A server's name as it stands in the names of its tools.
pub fn stem(server: &str) -> String {
    let mut stem = String::with_capacity(server.len());
    push_sanitized(&mut stem, server);
    stem
}

/// What the names of a server's tools start with.
pub fn prefix(server: &str) -> String {
    tool_name(server, "")
}

/// The name under which the model sees a server's tool.
pub fn tool_name(server: &str, tool: &str) -> String {
    let mut name = String::with_capacity(server.len() + 1 + tool.len());
    push_sanitized(&mut name, server);
    name.push('_');
    push_sanitized(&mut name, tool);
    name
}

/// A name that keeps apart the tools which [`tool_name`] would merge, such as `a.b` and `a_b`.
pub fn exact_name(server: &str, tool: &str) -> String {
    format!("{server}/{tool}")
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
