//! Writes new members in the style of the text around them.

use serde_json::Value as Json;

use super::Tree;
use super::layout::Layout;

/// From this depth on, a map is written on one line.
pub const ONE_LINE_DEPTH: usize = 3;

/// A JSON string. Braces are escaped so that no text can turn into a placeholder.
pub fn quoted(text: &str) -> String {
    Json::from(text).to_string().replace('{', "\\u007b")
}

impl Layout<'_> {
    pub fn inline(&self, value: &Json) -> String {
        let space = self.space;
        let joined = |parts: Vec<String>| parts.join(&format!(",{space}"));
        match value {
            Json::String(text) => quoted(text),
            Json::Array(items) => {
                format!("[{}]", joined(items.iter().map(|item| self.inline(item)).collect()))
            }
            Json::Object(members) if !members.is_empty() => {
                let members =
                    members.iter().map(|(key, value)| self.braced_member(key, value, None, 0));
                format!("{{{space}{}{space}}}", joined(members.collect()))
            }
            other => other.to_string(),
        }
    }

    /// `"key": value` at `depth`. With an `indent`, a map at the top and a map of maps get a line
    /// for each member.
    pub fn braced_member(
        &self,
        key: &str,
        value: &Json,
        indent: Option<&str>,
        depth: usize,
    ) -> String {
        let value = match (value, indent) {
            (Json::Object(members), Some(indent))
                if depth == 1
                    || (depth < ONE_LINE_DEPTH && members.values().any(Json::is_object)) =>
            {
                format!("{{{}}}", self.spread(members, indent, depth))
            }
            _ => self.inline(value),
        };
        format!("{}:{}{value}", quoted(key), self.space)
    }

    /// The inside of a map at `depth`, with a line for each member.
    pub fn spread(&self, members: &Tree, indent: &str, depth: usize) -> String {
        let eol = self.eol;
        let inner = format!("{indent}{}", self.step);
        let line = |(key, value): (&String, _)| {
            format!("{eol}{inner}{}", self.braced_member(key, value, Some(&inner), depth + 1))
        };
        format!("{}{eol}{indent}", members.iter().map(line).collect::<Vec<_>>().join(","))
    }
}
