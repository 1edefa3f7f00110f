//! What a server says in `WWW-Authenticate`:
//!
//! ```text
//! Bearer error="insufficient_scope", scope="files:read files:write", resource_metadata="https://…"
//! ```

use std::sync::LazyLock;

use regex::Regex;
use reqwest::Response;
use reqwest::header::WWW_AUTHENTICATE;

#[derive(Debug, Default, PartialEq)]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    pub lacks_scope: bool,
}

/// `name=word` or `name="text"`. Matching the whole text keeps what is inside it from matching.
static PARAMETER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"([A-Za-z0-9_-]+) *= *(?:"((?:[^"\\]|\\.)*)"|([^ ,]*))"#).ok());

impl Challenge {
    /// A server with several schemes may send a header for each.
    pub fn of(response: &Response) -> Option<Self> {
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let texts: Vec<_> = headers.map(|text| String::from_utf8_lossy(text.as_bytes())).collect();
        (!texts.is_empty()).then(|| Self::parse(&texts.join(", ")))
    }

    pub fn parse(header: &str) -> Self {
        let parameter = |name: &str| {
            let mut all = PARAMETER.as_ref()?.captures_iter(header);
            let found = all.find(|found| found[1].eq_ignore_ascii_case(name))?;
            Some(found.get(2).or(found.get(3))?.as_str().replace('\\', ""))
        };
        Self {
            resource_metadata: parameter("resource_metadata").filter(|url| !url.is_empty()),
            scopes: split_scopes(&parameter("scope").unwrap_or_default()),
            lacks_scope: parameter("error").is_some_and(|error| error == "insufficient_scope"),
        }
    }
}

pub fn split_scopes(scope: &str) -> Vec<String> {
    scope.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::Challenge;

    #[test]
    fn a_parameter_is_not_read_out_of_another() {
        let header = r#"Basic realm="a, \"b\" scope=all", Bearer my_scope=x, Scope="read write""#;
        assert_eq!(Challenge::parse(header).scopes, ["read", "write"]);
    }
}
