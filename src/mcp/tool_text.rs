//! Tools described for a model.

use serde_json::{Map, Value};

use crate::base::text::{first_sentence, listed, near_matches, one_line};
use crate::mcp::catalog::Tool;
use crate::mcp::parameters::{MOST_CHOICES, Parameter};

/// json5 recurses, so text that is nested deeper than this is refused first.
const MAX_ARGUMENT_DEPTH: usize = 100;

type Arguments = Map<String, Value>;

/// `name: First sentence.`
pub fn summary(name: &str, tool: &Tool) -> String {
    match one_line(first_sentence(&tool.description), 120) {
        sentence if sentence.is_empty() => one_line(name, 200),
        sentence => format!("{}: {sentence}", one_line(name, 200)),
    }
}

/// The summary, and enough about the parameters to call it. `?` marks an optional one.
pub fn signature(name: &str, tool: &Tool) -> String {
    let parameters: Vec<String> = tool.parameters().iter().map(brief).collect();
    format!("{}\n  ({})", summary(name, tool), parameters.join(", "))
}

fn brief(parameter: &Parameter) -> String {
    let kind = match parameter.choices.len() {
        1..=MOST_CHOICES => parameter
            .choices
            .iter()
            .map(|choice| format!("'{choice}'"))
            .collect::<Vec<_>>()
            .join("|"),
        _ => parameter.kind.clone(),
    };
    one_line(
        &format!("{}{}: {kind}", parameter.name, if parameter.required { "" } else { "?" }),
        240,
    )
}

/// The whole description and schema. OpenCode cuts output by whole lines, so the schema has many.
pub fn in_full(name: &str, tool: &Tool) -> String {
    let mut schema: Arguments = serde_json::from_str(tool.input_schema()).unwrap_or_default();
    let properties = schema.shift_remove("properties");
    schema.retain(|key, _| !matches!(key.as_str(), "type" | "$schema" | "additionalProperties"));
    let lines = |map: &Arguments, indent: &str| {
        map.iter().map(|(key, value)| format!("\n{indent}{key}: {value}")).collect::<String>()
    };
    let parameters = properties
        .as_ref()
        .and_then(Value::as_object)
        .map(|map| lines(map, "  "))
        .filter(|text| !text.is_empty());
    format!(
        "{name}\n{}\nParameters:{}{}",
        tool.description.trim(),
        parameters.as_deref().unwrap_or(" none"),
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

pub(super) fn read_leniently(text: &str) -> Result<Value, String> {
    if nesting(text) > MAX_ARGUMENT_DEPTH {
        return Err(format!("The arguments are nested deeper than {MAX_ARGUMENT_DEPTH}."));
    }
    json5::from_str(text).map_err(|fault| {
        format!("The arguments are not JSON: {}.", one_line(&fault.to_string(), 200))
    })
}

/// How deep JSON5 text goes. Brackets in strings and comments do not count.
fn nesting(mut text: &str) -> usize {
    let (mut depth, mut deepest) = (0_usize, 0);
    while let Some(at) = text.find(['{', '[', '}', ']', '"', '\'', '/']) {
        let (mark, rest) = (text.as_bytes()[at], &text[at + 1..]);
        let mut escaped = false;
        let skipped = match mark {
            b'"' | b'\'' => rest
                .bytes()
                .position(|byte| {
                    let closes = byte == mark && !escaped;
                    escaped = byte == b'\\' && !escaped;
                    closes
                })
                .map(|end| end + 1),
            b'/' if rest.starts_with('/') => rest.find(['\n', '\r', '\u{2028}', '\u{2029}']),
            b'/' if rest.starts_with('*') => rest[1..].find("*/").map(|end| end + 3),
            _ => Some(0),
        };
        depth = match mark {
            b'{' | b'[' => depth + 1,
            b'}' | b']' => depth.saturating_sub(1),
            _ => depth,
        };
        deepest = deepest.max(depth);
        text = skipped.map_or("", |length| &rest[length..]);
    }
    deepest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_arguments_are_read_leniently() {
        let arguments = read_leniently("{id: 'a]', /* c */ n: 2,}").unwrap();
        assert_eq!(arguments, json!({ "id": "a]", "n": 2 }));
    }

    #[test]
    fn closers_in_strings_cannot_hide_deep_nesting() {
        let refused = read_leniently(&"[']',/*]*/".repeat(100_000)).unwrap_err();
        assert!(refused.contains("nested deeper"), "{refused}");
    }
}
