//! Finds tools by regular expression.

use regex::{Regex, RegexBuilder};

use super::documents::ServerDoc;
use super::search::ToolHit;
use crate::mcp::catalog::Tool;
use crate::mcp::parameters::Parameter;

const LONGEST_PATTERN_BYTES: usize = 1000;
const LARGEST_PROGRAM_BYTES: usize = 1 << 20;

const IN_NAME: f64 = 3.0;
const IN_DESCRIPTION: f64 = 2.0;
const IN_PARAMETERS: f64 = 1.0;

#[derive(Debug, thiserror::Error)]
#[error("invalid regular expression: {0}")]
pub struct BadPattern(String);

/// The tools that match a pattern, whatever its case: by name, then description, then parameters.
pub fn search_regex(
    servers: &[ServerDoc],
    pattern: &str,
    server: Option<&str>,
    limit: usize,
) -> Result<Vec<ToolHit>, BadPattern> {
    let regex = compile(pattern)?;
    let mut hits = Vec::new();
    for doc in servers.iter().filter(|doc| server.is_none_or(|name| name == doc.name)) {
        hits.extend(doc.tools.iter().filter_map(|tool| {
            Some(ToolHit {
                score: score(&regex, doc.name, tool)?,
                server: doc.name.to_owned(),
                name: tool.name.clone(),
            })
        }));
    }
    hits.sort_by(|a, b| {
        let by_name = (&a.server, &a.name).cmp(&(&b.server, &b.name));
        b.score.total_cmp(&a.score).then(by_name)
    });
    hits.truncate(limit);
    Ok(hits)
}

fn compile(pattern: &str) -> Result<Regex, BadPattern> {
    if pattern.len() > LONGEST_PATTERN_BYTES {
        return Err(BadPattern(format!("it is longer than {LONGEST_PATTERN_BYTES} bytes")));
    }
    let mut builder = RegexBuilder::new(pattern);
    builder
        .case_insensitive(true)
        .size_limit(LARGEST_PROGRAM_BYTES)
        .dfa_size_limit(LARGEST_PROGRAM_BYTES);
    builder.build().map_err(|error| match error {
        // The lines before the last repeat the pattern and point into it.
        regex::Error::Syntax(report) => {
            let cause = report.lines().last().unwrap_or_default();
            BadPattern(cause.trim_start_matches("error: ").to_owned())
        }
        _ => BadPattern("it is too complex; use fewer or smaller repetitions".to_owned()),
    })
}

fn score(regex: &Regex, server: &str, tool: &Tool) -> Option<f64> {
    let in_parameter = |parameter: &Parameter| {
        let texts = [&parameter.name, &parameter.description].into_iter();
        texts.chain(&parameter.choices).any(|text| regex.is_match(text))
    };
    if regex.is_match(&tool.name) || regex.is_match(&format!("{server}_{}", tool.name)) {
        Some(IN_NAME)
    } else if regex.is_match(tool.description()) {
        Some(IN_DESCRIPTION)
    } else {
        tool.parameters().iter().any(in_parameter).then_some(IN_PARAMETERS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::route::samples::Setup;

    fn names(pattern: &str, server: Option<&str>, limit: usize) -> Vec<String> {
        let hits = search_regex(&Setup::cached().docs(), pattern, server, limit).unwrap();
        hits.into_iter().map(|hit| hit.name).collect()
    }

    #[test]
    fn names_come_before_descriptions_and_parameters() {
        assert_eq!(
            names("SPRINT|canary", None, 9),
            ["delete_sprint", "create_issue", "scale-workload"]
        );
        assert_eq!(names("^github_list", None, 9), ["list_issues"]);
        assert_eq!(names("issue", Some("github"), 1), ["create_issue"]);
    }

    #[test]
    fn a_bad_pattern_gets_one_line() {
        let error = |pattern: &str| search_regex(&[], pattern, None, 1).unwrap_err().to_string();
        assert_eq!(error("(a\nb"), "invalid regular expression: unclosed group");
        assert!(error(r"(\w{999}){999}").contains("too complex"));
        assert!(error(&"a".repeat(2000)).contains("longer than"));
    }
}
