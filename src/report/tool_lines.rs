//! A ranked tool as the model reads it: its whole signature, or one short line.

use super::OfferedTools;
use crate::base::text::{listed, one_line};
use crate::mcp::catalog::Tool;
use crate::mcp::parameters::Parameter;
use crate::mcp::tool_text;
use crate::route::{Detail, ToolHit};

/// A tool that requires nothing is of little use without its first optional parameters.
const FEWEST_PARAMETERS: usize = 2;
const MOST_PARAMETERS: usize = 12;
/// Few calls do without one of these, even where the schema allows it.
const MAIN_TEXTS: [&str; 5] = ["query", "search", "content", "body", "text"];

pub fn tool_line(offered: &OfferedTools, hit: &ToolHit, detail: Detail) -> Option<String> {
    let name = offered.shown_name(&hit.server, &hit.name);
    let tool = offered.tool(hit)?;
    Some(match detail {
        Detail::Signature => tool_text::signature(&name, tool),
        Detail::Line => short_line(&name, tool),
    })
}

/// `github_create_issue(owner, repo, title, body?, …)`, or `grafana_search_dashboards(query?, tag?, …)`.
fn short_line(name: &str, tool: &Tool) -> String {
    let parameters = tool.parameters();
    let required = parameters.iter().filter(|parameter| parameter.required);
    let mut shown: Vec<String> = required.take(MOST_PARAMETERS).map(required_parameter).collect();
    let is_main_text = |parameter: &Parameter| MAIN_TEXTS.contains(&parameter.name.as_str());
    let mut optional: Vec<&Parameter> = parameters.iter().filter(|one| !one.required).collect();
    optional.sort_by_key(|parameter| !is_main_text(parameter));
    let has_main_text = optional.first().is_some_and(|parameter| is_main_text(parameter));
    let room = FEWEST_PARAMETERS.saturating_sub(shown.len()).max(usize::from(has_main_text));
    for parameter in optional.into_iter().take(room) {
        shown.push(format!("{}?", one_line(&parameter.name, 60)));
    }
    if shown.len() < parameters.len() {
        shown.push("…".to_owned());
    }
    format!("{}({})", one_line(name, 200), listed(shown))
}

/// A name alone would invite a guess at a value that must be one of a list, or have certain keys.
fn required_parameter(parameter: &Parameter) -> String {
    let name = one_line(&parameter.name, 60);
    if parameter.is_nested || !parameter.choices.is_empty() { format!("{name}: …") } else { name }
}

pub fn leaves_something_out(line: &str) -> bool {
    line.ends_with("…)") || line.contains(": …, ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::mcp::catalog::Verbatim;

    #[test]
    fn a_short_line_marks_the_values_that_cannot_be_guessed() {
        let properties = json!({
            "job": { "anyOf": [{ "properties": { "operation": { "const": "start" } } }] },
            "size": { "enum": ["s", "m"] },
            "title": { "type": "string" },
        });
        let schema = json!({ "properties": properties, "required": ["job", "size", "title"] });
        let tool = Tool::read(Verbatim::of(&json!({ "name": "run", "inputSchema": schema })));
        let line = short_line("run", &tool.unwrap());
        assert_eq!(line, "run(job: …, size: …, title)");
        assert!(leaves_something_out(&line));
    }
}
