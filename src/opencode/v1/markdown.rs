//! Agents that are defined in Markdown files.

use super::layer::{AgentEntry, Layer};
use crate::document::{BOM, Document, Map, Node, Syntax, Value, front_matter};
use crate::opencode::AgentMode;
use crate::opencode::Major;
use crate::opencode::expect::{Checked, Field};

pub fn agent(text: &str, file_name: &str) -> Checked<Layer> {
    let mut layer = Layer::default();
    if let Some(data) = data(text, Major::V1) {
        let entry = AgentEntry::read(&Field::root(&data), &|_| false)?;
        layer.agents.insert(name(&data, file_name), entry);
    }
    Ok(layer)
}

/// A file in the legacy `modes` folder: a primary agent, skipped if it is malformed.
pub fn mode(text: &str, file_name: &str) -> Layer {
    let mut layer = agent(text, file_name).unwrap_or_default();
    layer.agents.values_mut().for_each(|entry| entry.mode = Some(AgentMode::Primary));
    layer
}

fn name(data: &Node, file_name: &str) -> String {
    data.get("name").and_then(Node::as_str).unwrap_or(file_name).to_owned()
}

/// The front matter as OpenCode reads it, or `None` where it skips the file.
///
/// YAML that does not parse is tried again with unquoted colons forgiven. If there is nothing
/// to forgive, version 1 takes the file to have no front matter, and version 2 skips it.
pub fn data(text: &str, major: Major) -> Option<Node> {
    let empty =
        || Node { range: 0..0, value: Value::Map(Map { members: Vec::new(), indented: true }) };
    let Ok(outline) = Document::new(text, Syntax::FrontMatter).outline() else {
        return Some(empty());
    };
    let yaml = &text[outline.range.clone()];
    let parsed = front_matter::parse(yaml, &outline).or_else(|| {
        let forgiven = forgive_colons(yaml);
        if major == Major::V1 && (forgiven == yaml || text.starts_with(BOM)) {
            Some(empty())
        } else {
            front_matter::parse(&forgiven, &outline)
        }
    })?;
    Some(if parsed.as_map().is_some() { parsed } else { empty() })
}

/// Turns each top-level `key: text: with a colon` into block text.
fn forgive_colons(yaml: &str) -> String {
    let forgive = |line: &str| {
        let (key, value) = line.split_once(':')?;
        let key = key.trim_end();
        let value = value.trim();
        let is_word = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        (is_word && value.contains(':') && !value.starts_with(['"', '\'']))
            .then(|| format!("{key}: |-\n  {value}"))
    };
    yaml.lines()
        .map(|line| forgive(line).unwrap_or_else(|| line.to_owned()))
        .collect::<Vec<_>>()
        .join("\n")
}
