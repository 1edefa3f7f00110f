//! Tools described for a model.

use super::stateless::{Members, members};
use crate::base::text::{first_sentence, listed, near_matches, one_line};
use crate::mcp::catalog::Tool;
use crate::mcp::parameters::Parameter;

/// `name: First sentence.`
pub fn summary(name: &str, tool: &Tool) -> String {
    match one_line(first_sentence(tool.description()), 120) {
        sentence if sentence.is_empty() => one_line(name, 200),
        sentence => format!("{}: {sentence}", one_line(name, 200)),
    }
}

/// The summary, and enough about the parameters to call it. `?` marks an optional one.
pub fn signature(name: &str, tool: &Tool) -> String {
    let parameters: Vec<String> = tool.parameters().iter().map(brief).collect();
    format!("{}\n  ({})", summary(name, tool), parameters.join(", "))
}

fn brief(Parameter { name, kind, required, .. }: &Parameter) -> String {
    one_line(&format!("{name}{}: {kind}", if *required { "" } else { "?" }), 240)
}

/// The whole description and schema. OpenCode cuts output by whole lines, so the schema has many.
pub fn in_full(name: &str, tool: &Tool) -> String {
    let mut schema: Members = serde_json::from_str(tool.input_schema()).unwrap_or_default();
    let properties = members(schema.shift_remove("properties").as_ref());
    schema.retain(|key, _| !matches!(key.as_str(), "type" | "$schema" | "additionalProperties"));
    let lines = |map: &Members, indent: &str| {
        map.iter()
            .map(|(key, value)| format!("\n{indent}{key}: {}", value.compact()))
            .collect::<String>()
    };
    format!(
        "{name}\n{}\nParameters:{}{}{}",
        tool.description().trim(),
        if tool.parameters().is_empty() { " none" } else { "" },
        lines(&properties, "  "),
        lines(&schema, "")
    )
}

/// What to tell a model whose call failed.
pub fn expected_parameters(name: &str, tool: &Tool) -> String {
    let line = |parameter: &Parameter| match one_line(&parameter.description, 100) {
        description if description.is_empty() => format!("\n  {}", brief(parameter)),
        description => format!("\n  {} - {description}", brief(parameter)),
    };
    match tool.parameters().iter().map(line).collect::<String>() {
        lines if lines.is_empty() => format!("{name} takes no parameters."),
        lines => format!("Expected parameters of {name}:{lines}"),
    }
}

/// What to tell a model that asked for a tool which is not among `names`.
pub fn no_such_tool<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let help = match listed(near_matches(wanted, names, 5)) {
        near if near.is_empty() => "Use search to find one.".to_owned(),
        near => format!("Near matches: {near}."),
    };
    format!("There is no tool named \"{}\". {help}", one_line(wanted, 100))
}

/// A name with hyphens and underscores made alike.
pub fn loosely(name: &str) -> String {
    name.replace('-', "_")
}
