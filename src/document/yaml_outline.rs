//! Finds where the keys of YAML front matter stand, which YAML libraries do not report.
//!
//! Only plain maps and lists are opened. Anything else (anchors, block text) is one opaque value,
//! so no edit lands inside it.

use std::ops::Range;

use super::front_matter::{locate, scalar};
use super::jsonc::MAX_DEPTH;
use super::{Fault, Map, Member, Node, Value};

pub fn outline(text: &str) -> Result<Node, Fault> {
    let range = locate(text).ok_or_else(|| Fault::new(0, "there is no front matter"))?;
    let reader = Reader { text: &text[..range.end] };
    let members = reader.indented_members(&reader.lines(range.start), 0);
    Ok(Node { range, value: Value::Map(Map { members, indented: true }) })
}

/// A line that is neither blank nor a comment.
#[derive(Clone)]
struct Line {
    indent: usize,
    /// Without the indentation and trailing space.
    content: Range<usize>,
}

struct Reader<'a> {
    text: &'a str,
}

impl Reader<'_> {
    fn lines(&self, mut start: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        for line in self.text[start..].split_inclusive('\n') {
            let content = line.trim_ascii();
            let indent = line.len() - line.trim_ascii_start().len();
            if !content.is_empty() && !content.starts_with('#') {
                lines
                    .push(Line { indent, content: start + indent..start + indent + content.len() });
            }
            start += line.len();
        }
        lines
    }

    fn indented_members(&self, mut lines: &[Line], depth: usize) -> Vec<Member> {
        let mut members = Vec::new();
        while let [line, rest @ ..] = lines {
            let is_sibling =
                |next: &Line| next.indent <= line.indent && self.key(&next.content).is_some();
            let (children, rest) =
                rest.split_at(rest.iter().position(is_sibling).unwrap_or(rest.len()));
            if let Some((key_range, after_colon)) = self.key(&line.content) {
                let node = self.value(after_colon..line.content.end, children, depth);
                members.push(self.member(key_range, node));
            }
            lines = rest;
        }
        members
    }

    /// The value made of the rest of a key's line and the lines under it.
    fn value(&self, rest: Range<usize>, children: &[Line], depth: usize) -> Node {
        let start = self.skip_space(rest.start).min(rest.end);
        let end = children.last().map_or(rest.end, |line| line.content.end);
        let opens_map = children.first().is_some_and(|line| self.key(&line.content).is_some());
        if start == rest.end && opens_map && depth < MAX_DEPTH {
            let members = self.indented_members(children, depth + 1);
            let end = members.last().map_or(end, |member| member.node.range.end);
            return Node {
                range: rest.start..end,
                value: Value::Map(Map { members, indented: true }),
            };
        }
        if start == rest.end
            && depth < MAX_DEPTH
            && children.first().is_some_and(|line| self.is_item(line))
        {
            let items = self.indented_items(children, depth + 1);
            let end = items.last().map_or(end, |item| item.range.end);
            return Node { range: rest.start..end, value: Value::List(items) };
        }
        let opening = self.skip_space(rest.start).min(end);
        let flow = self.braced(opening, depth).or_else(|| self.bracketed(opening, depth));
        flow.unwrap_or_else(|| match children {
            [] => scalar(self.text, start..self.token_end(start..end, |_| false)),
            _ => Node { range: start..end, value: Value::Null },
        })
    }

    fn is_item(&self, line: &Line) -> bool {
        let content = &self.text[line.content.clone()];
        content == "-" || content.starts_with("- ")
    }

    /// The range of each item starts at its dash.
    fn indented_items(&self, mut lines: &[Line], depth: usize) -> Vec<Node> {
        let mut items = Vec::new();
        while let [line, rest @ ..] = lines {
            let is_sibling = |next: &Line| next.indent <= line.indent;
            let (children, rest) =
                rest.split_at(rest.iter().position(is_sibling).unwrap_or(rest.len()));
            let dash = line.content.start;
            let end = line.content.end;
            let start = self.skip_space(dash + 1).min(end);
            let first = Line { indent: line.indent + start - dash, content: start..end };
            let node = match self.key(&first.content) {
                Some(_) => self.value(dash..dash, &[&[first], children].concat(), depth),
                None => self.value(dash + 1..end, children, depth),
            };
            items.push(Node { range: dash..node.range.end.max(dash + 1), ..node });
            lines = rest;
        }
        items
    }

    /// A `[{ ... }, ...]` list of maps that starts at `start`.
    fn bracketed(&self, start: usize, depth: usize) -> Option<Node> {
        self.text[start..].strip_prefix('[')?;
        let mut items = Vec::new();
        let mut at = self.skip_space(start + 1);
        while !self.text[at..].starts_with(']') {
            let item = self.braced(at, depth + 1)?;
            at = self.skip_space(item.range.end);
            items.push(item);
            if self.text[at..].starts_with(',') {
                at = self.skip_space(at + 1);
            }
        }
        Some(Node { range: start..at + 1, value: Value::List(items) })
    }

    /// A `{ key: value, ... }` map that starts at `start`.
    fn braced(&self, start: usize, depth: usize) -> Option<Node> {
        if !self.text[start..].starts_with('{') || depth >= MAX_DEPTH {
            return None;
        }
        let mut members = Vec::new();
        let mut at = self.skip_space(start + 1);
        while !self.text[at..].starts_with('}') {
            let (key_range, after_colon) = self.key(&(at..self.text.len()))?;
            let value_start = self.skip_space(after_colon);
            let node = if self.text[value_start..].starts_with('{') {
                self.braced(value_start, depth + 1)?
            } else {
                let end = self
                    .token_end(value_start..self.text.len(), |rest| rest.starts_with([',', '}']));
                scalar(self.text, value_start..end)
            };
            at = self.skip_space(node.range.end);
            members.push(self.member(key_range, node));
            if self.text[at..].starts_with(',') {
                at = self.skip_space(at + 1);
            }
        }
        Some(Node { range: start..at + 1, value: Value::Map(Map { members, indented: false }) })
    }

    /// The key at the start of `within`, and the offset after its colon.
    fn key(&self, within: &Range<usize>) -> Option<(Range<usize>, usize)> {
        let source = &self.text[within.clone()];
        if source.starts_with(['{', '[']) || source.starts_with("- ") {
            return None;
        }
        let quoted = source.starts_with(['"', '\'']);
        let end = self.token_end(within.clone(), |rest| {
            let after = rest.strip_prefix(':');
            after.is_some_and(|after| {
                quoted || after.bytes().next().is_none_or(|b| b.is_ascii_whitespace())
            })
        });
        let after = self.text[end..within.end].trim_start_matches([' ', '\t']).strip_prefix(':')?;
        Some((within.start..end, within.end - after.len()))
    }

    fn member(&self, key_range: Range<usize>, node: Node) -> Member {
        let key = scalar(self.text, key_range.clone());
        Member {
            key: key.as_str().unwrap_or(&self.text[key_range.clone()]).to_owned(),
            key_range,
            node,
        }
    }

    /// The end of a one-line scalar: before a comment, the line's end or where `stops` says.
    fn token_end(&self, within: Range<usize>, stops: impl Fn(&str) -> bool) -> usize {
        let source = &self.text[within.clone()];
        let from = quoted_length(source);
        let ends = |(at, _): &(usize, char)| {
            let rest = &source[from + at..];
            rest.starts_with(['\n', '\r'])
                || rest.starts_with(" #")
                || rest.starts_with("\t#")
                || stops(rest)
        };
        let length =
            source[from..].char_indices().find(ends).map_or(source.len(), |(at, _)| from + at);
        within.start + source[..length].trim_ascii_end().len()
    }

    /// Skips white space and comments.
    fn skip_space(&self, at: usize) -> usize {
        let mut rest = self.text[at..].trim_ascii_start();
        while rest.starts_with('#') {
            rest = rest.find('\n').map_or("", |end| rest[end..].trim_ascii_start());
        }
        self.text.len() - rest.len()
    }
}

/// The length of the quoted string that `source` starts with, or 0.
fn quoted_length(source: &str) -> usize {
    let bytes = source.as_bytes();
    let Some(&quote @ (b'"' | b'\'')) = bytes.first() else { return 0 };
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        let escapes = if quote == b'"' { byte == b'\\' } else { bytes[at..].starts_with(b"''") };
        if !escapes && byte == quote {
            return at + 1;
        }
        at += if escapes { 2 } else { 1 };
    }
    0
}
