//! `policies`: denies that stand above every agent's rules.

use crate::opencode::expect::{Checked, Field, text};
use crate::opencode::{Action, Rule};

pub const MCP_USE: &str = "mcp.use";

pub fn read(field: &Field) -> Checked<Rule> {
    let effect = field.required("effect", |effect| effect.one_of(&["deny", "allow"]))?;
    Ok(Rule {
        permission: field.required("action", text)?,
        pattern: field.required("resource", text)?,
        action: [Action::Deny, Action::Allow][effect],
    })
}
