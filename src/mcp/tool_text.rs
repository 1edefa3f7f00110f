//! Tools described for a model, in three sizes: a summary, a signature, and in full.

use super::schema::Reader;
use super::stateless::{Members, members};
use super::type_text::{self, Writer, parameter_list};
use crate::base::text::{counted, first_sentence, listed, near_matches, one_line, printable};
use crate::mcp::catalog::Tool;

const LONGEST_NAME: usize = 200;
const HOW_TO_GET_THE_REST: &str = "[shortened: search its name for all]";

/// OpenCode cuts a result at 50 KiB, and these two together stay below that.
const LONGEST_DESCRIPTION: usize = 12_000;
const LONGEST_SCHEMA: usize = 32_000;

/// How many parameters are explained after a failed call.
const MOST_EXPLAINED: usize = 40;

/// `name: First sentence.`
pub fn summary(name: &str, tool: &Tool) -> String {
    let name = one_line(name, LONGEST_NAME);
    match one_line(first_sentence(tool.description()), 120) {
        sentence if sentence.is_empty() => name,
        sentence => format!("{name}: {sentence}"),
    }
}

/// The summary, and enough about the parameters to call it. `?` marks an optional one.
pub fn signature(name: &str, tool: &Tool) -> String {
    format!("{}\n  {}", summary(name, tool), parameters(tool))
}

fn parameters(tool: &Tool) -> String {
    let list = parameter_list(tool.input_schema());
    if list.is_shortened { format!("{} {HOW_TO_GET_THE_REST}", list.text) } else { list.text }
}

/// The whole description and schema, or as much as a result may hold.
pub fn in_full(name: &str, tool: &Tool) -> String {
    let description = tool.description().trim();
    let (shown, rest) = description.split_at(description.floor_char_boundary(LONGEST_DESCRIPTION));
    let mut lines = vec![one_line(name, LONGEST_NAME), shown.to_owned()];
    if !rest.is_empty() {
        lines.push(format!("[Left out: {} of the description.]", counted(rest.len(), "more byte")));
    }
    lines.extend(schema_lines(tool));
    printable(&lines.join("\n"))
}

/// One line for each parameter and each other keyword, since OpenCode cuts output by whole lines.
fn schema_lines(tool: &Tool) -> Vec<String> {
    let list = parameter_list(tool.input_schema());
    if list.text == "()" && !list.is_shortened {
        return vec!["Parameters: none".to_owned()];
    }
    let mut keywords: Members = serde_json::from_str(tool.input_schema()).unwrap_or_default();
    let properties = members(keywords.shift_remove("properties").as_ref());
    keywords.retain(|keyword, value| match keyword.as_str() {
        "type" | "$schema" => false,
        "additionalProperties" => value.text() != "false",
        _ => true,
    });

    let mut lines = vec!["Parameters:".to_owned()];
    let mut left_out = Vec::new();
    let mut bytes_left = LONGEST_SCHEMA;
    for (indent, members) in [("  ", &properties), ("", &keywords)] {
        for (key, value) in members {
            let line = format!("{indent}{key}: {}", value.compact());
            if line.len() <= bytes_left {
                bytes_left -= line.len();
                lines.push(line);
            } else {
                left_out.push(key);
            }
        }
    }
    if !left_out.is_empty() {
        let names = one_line(&listed(left_out), 500);
        lines.push(format!("[Left out, as the schema is too long to show: {names}]"));
        lines.push(format!("In short: {}", list.text));
    }
    lines
}

/// What to tell a model whose call failed.
pub fn expected_parameters(name: &str, tool: &Tool) -> String {
    let root = Reader::new(tool.input_schema()).root();
    let is_plain_list = root.unions.is_empty() && root.other_keys.is_none() && !root.is_incomplete;
    if !is_plain_list || root.properties.len() > MOST_EXPLAINED {
        return format!("Expected parameters of {name}:\n  {}", parameters(tool));
    }
    if root.properties.is_empty() {
        return format!("{name} takes no parameters.");
    }
    let mut writer = Writer::new(tool.input_schema());
    let mut text = format!("Expected parameters of {name}:");
    for (parameter, schemas) in &root.properties {
        text += &format!("\n  {}: {}", type_text::label(parameter, &root), writer.type_of(schemas));
        if let Some(description) = writer.reader.shape(schemas).description {
            text += &format!(" - {}", one_line(&description, 100));
        }
    }
    if writer.is_shortened {
        text += &format!("\n  {HOW_TO_GET_THE_REST}");
    }
    text
}

/// What to tell a model that asked for a tool which is not among `names`.
pub fn no_such_tool<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let help = match listed(near_matches(wanted, names, 5)) {
        near if near.is_empty() => "Use search to find one.".to_owned(),
        near => format!("Near matches: {near}."),
    };
    format!("There is no tool named \"{}\". {help}", one_line(wanted, 100))
}

/// Keeps a server's words from opening or closing a tag. An operator such as `'<='` stays, since
/// a call must give it as it is.
pub fn without_tags(text: &str) -> String {
    let mut pieces = text.split('<');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_operator = piece.starts_with(['\'', '"', '=', '>']);
        safe.push(if is_operator { '<' } else { '‹' });
        safe.push_str(piece);
    }
    safe
}

/// A name with hyphens and underscores made alike.
pub fn loosely(name: &str) -> String {
    name.replace('-', "_")
}
