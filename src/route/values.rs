//! Tells what a value is from its shape. A task gives `ENG-2041` and never says "issue key".

use super::words;
use crate::mcp::parameters::Parameter;

/// These look like issue keys: `UTF-8`, `SHA-256`.
const STANDARDS: [&str; 16] = [
    "UTF", "SHA", "ISO", "RFC", "AES", "RSA", "CVE", "CWE", "GPT", "PEP", "IEEE", "TLS", "HTTP",
    "GPL", "BSD", "CRC",
];

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Value {
    /// `#318`, `acme/api#318` or `PR 318`.
    IssueNumber,
    /// `!45` or `MR 45`.
    MergeRequestNumber,
    /// `ENG-2041`.
    IssueKey,
    /// `#general`.
    Channel,
    /// `https://example.com/a` or `example.com`.
    Address,
    /// `localhost:3000`, which only a browser on this machine can open.
    LocalAddress,
    Email,
    Path,
    /// `3pm`.
    Hour,
}

impl Value {
    /// The kinds of value in a text, each once.
    pub fn all_in(text: &str) -> Vec<Self> {
        let mut values = Vec::new();
        let mut previous = "";
        for piece in pieces(text) {
            values.extend(Self::read(piece, previous));
            previous = piece;
        }
        values.sort_unstable();
        values.dedup();
        values
    }

    fn read(piece: &str, previous: &str) -> Option<Self> {
        Self::read_address(piece).or_else(|| Self::read_reference(piece, previous)).or_else(|| {
            let hour = piece.strip_suffix("am").or_else(|| piece.strip_suffix("pm"))?;
            hour.split(':').all(is_number).then_some(Self::Hour)
        })
    }

    fn read_address(piece: &str) -> Option<Self> {
        let without_scheme = piece.split_once("://").map_or(piece, |(_, rest)| rest);
        let host = without_scheme.split(['/', ':']).next().unwrap_or_default();
        let ending = host.rsplit_once('.').map_or("", |(_, ending)| ending);
        if matches!(host, "localhost" | "127.0.0.1") {
            Some(Self::LocalAddress)
        } else if piece.contains("://") {
            Some(Self::Address)
        } else if !ending.is_empty() && host.contains('@') {
            Some(Self::Email)
        } else if matches!(ending, "com" | "org" | "net" | "io" | "dev" | "ai" | "edu" | "gov") {
            Some(Self::Address)
        } else if ["/", "./", "../", "~/"].iter().any(|root| piece.starts_with(root)) {
            Some(Self::Path)
        } else {
            None
        }
    }

    fn read_reference(piece: &str, previous: &str) -> Option<Self> {
        let follows = |nouns: &[&str]| nouns.iter().any(|noun| noun.eq_ignore_ascii_case(previous));
        if is_number(piece.trim_start_matches('#')) {
            if follows(&["mr"]) {
                return Some(Self::MergeRequestNumber);
            }
            if follows(&["pr", "issue"]) {
                return Some(Self::IssueNumber);
            }
        }
        if let Some((repository, tag)) = piece.split_once('#') {
            // `#2` is mostly an item of a list, and `#336699` or `#fff` a colour.
            if is_number(tag) && (2..=5).contains(&tag.len()) && !tag.starts_with('0') {
                return Some(Self::IssueNumber);
            }
            let is_colour = tag.chars().all(|letter| letter.is_ascii_hexdigit());
            let is_name =
                tag.chars().all(|c| c.is_lowercase() || c.is_numeric() || "-_".contains(c));
            return (repository.is_empty() && is_name && !is_colour).then_some(Self::Channel);
        }
        if piece.split_once('!').is_some_and(|(_, number)| is_number(number)) {
            return Some(Self::MergeRequestNumber);
        }
        is_issue_key(piece).then_some(Self::IssueKey)
    }

    /// The kind of value that a tool's parameter is for.
    pub fn taken_by(parameter: &Parameter) -> Option<Self> {
        let name = parameter.name.to_ascii_lowercase().replace(['_', '-'], "");
        let has_key_as_example = || pieces(&parameter.description).any(is_issue_key);
        match name.as_str() {
            "issuenumber" | "issueiid" | "pullnumber" | "prnumber" | "pullrequestid" => {
                Some(Self::IssueNumber)
            }
            "mergerequestiid" | "mergerequestid" | "mriid" => Some(Self::MergeRequestNumber),
            "issuekey" | "issueid" | "issueidorkey" | "ticketid" => Some(Self::IssueKey),
            "id" | "key" | "identifier" | "issue" if has_key_as_example() => Some(Self::IssueKey),
            "channel" | "channelid" | "channelname" if parameter.required => Some(Self::Channel),
            "url" | "urls" if parameter.required => Some(Self::Address),
            _ => None,
        }
    }

    /// Whether it points at one thing that a server keeps.
    pub fn is_reference(self) -> bool {
        matches!(
            self,
            Self::IssueNumber | Self::MergeRequestNumber | Self::IssueKey | Self::Channel
        )
    }

    /// What tools call such a value, as stems. Each inner list holds alternatives.
    pub fn stems(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::IssueNumber => &[&["issu", "pull request"]],
            Self::MergeRequestNumber => &[&["merg request"]],
            Self::IssueKey => &[&["issu", "ticket"]],
            Self::Channel => &[&["channel"]],
            Self::Address => &[&["url", "webpag", "websit"]],
            Self::LocalAddress => &[&["browser"], &["navig"]],
            Self::Email => &[&["email"]],
            Self::Path => &[&["file", "directori", "path"]],
            Self::Hour => &[&["time"]],
        }
    }
}

/// What stands between spaces, without the punctuation around it.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |c: char| c.is_whitespace() || words::is_unspaced(c) || "，。、？！".contains(c);
    text.split(is_gap).filter(|piece| !piece.is_empty()).map(|piece| {
        let piece = piece.trim_start_matches(['"', '\'', '`', '(', '<', '[']);
        let piece = piece.trim_end_matches(|c| "\"'`)>],;:?!.".contains(c));
        piece.strip_suffix("'s").unwrap_or(piece)
    })
}

fn is_issue_key(piece: &str) -> bool {
    piece.split_once('-').is_some_and(|(project, number)| {
        project.len() > 1
            && project.starts_with(char::is_uppercase)
            && project.chars().all(|letter| letter.is_uppercase() || letter.is_ascii_digit())
            && !STANDARDS.contains(&project)
            && is_number(number)
    })
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && words::is_number(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_known_by_its_shape() {
        for (text, value) in [
            ("see (#318).", Value::IssueNumber),
            ("acme/api#318", Value::IssueNumber),
            ("merge PR 7", Value::IssueNumber),
            ("is !45 ready?", Value::MergeRequestNumber),
            ("ENG-2041's owner", Value::IssueKey),
            ("请看ENG-2041，谢谢", Value::IssueKey),
            ("in #team-web", Value::Channel),
            ("https://example.com/a#12", Value::Address),
            ("http://localhost:3000/a", Value::LocalAddress),
            ("ann@example.com", Value::Email),
        ] {
            assert_eq!(Value::all_in(text), [value], "{text}");
        }
    }

    #[test]
    fn a_lookalike_is_no_value() {
        assert_eq!(Value::all_in("UTF-8 SHA-256 #336699 #fff option #2 C# x!=45 #"), []);
    }
}
