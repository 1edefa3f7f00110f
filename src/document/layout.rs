//! How a text is laid out: its line ends, indentation, commas and comments.

use std::ops::Range;

use super::lexical::Region;
use super::{Map, Member, Node};

/// How far to look for a comment.
#[derive(Clone, Copy)]
pub enum Reach {
    SameLine,
    AnyLine,
}

/// Replaces a span of the text.
pub type Splice = (Range<usize>, String);

pub fn spliced(text: &str, mut splices: Vec<Splice>) -> String {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    for (range, replacement) in splices {
        result.push_str(&text[copied..range.start.max(copied)]);
        result.push_str(&replacement);
        copied = range.end.max(copied);
    }
    result + &text[copied..]
}

/// The line end that most of the text uses.
pub fn line_end(text: &str) -> &'static str {
    if 2 * text.matches("\r\n").count() > text.matches('\n').count() { "\r\n" } else { "\n" }
}

pub struct Layout<'a> {
    pub text: &'a str,
    pub is_yaml: bool,
    pub eol: &'static str,
    /// One level of indentation.
    pub step: &'a str,
    /// The root has members and no line break.
    pub one_line: bool,
    /// What follows a colon or a comma on one line: nothing in a minified file.
    pub space: &'static str,
}

impl<'a> Layout<'a> {
    pub fn of(text: &'a str, root: &Node) -> Self {
        let mut layout = Self {
            text,
            is_yaml: false,
            eol: line_end(text),
            step: "  ",
            one_line: false,
            space: " ",
        };
        let Some(map @ Map { members, indented }) = root.as_map() else { return layout };
        layout.is_yaml = *indented;
        let nested = || members.iter().find_map(|member| layout.indent_of(member.node.as_map()?));
        let step = if *indented { nested() } else { layout.indent_of(map) };
        layout.step = step.filter(|step| !step.is_empty()).unwrap_or(layout.step);
        if let (Some(last), false) = (members.last(), indented) {
            layout.one_line = layout.indent_of(map).is_none();
            if layout.one_line && last.key_range.end + 1 == last.node.range.start {
                layout.space = "";
            }
        }
        layout
    }

    /// The indentation of a map's members, if they start their own lines.
    pub fn indent_of(&self, map: &Map) -> Option<&'a str> {
        map.members.iter().rev().find_map(|member| {
            let before = self.text[..member.key_range.start].trim_end_matches([' ', '\t']);
            before.ends_with('\n').then(|| &self.text[before.len()..member.key_range.start])
        })
    }

    /// The indentation of the line that holds `offset`.
    pub fn indent_at(&self, offset: usize) -> &'a str {
        let line = &self.text[self.text[..offset].rfind('\n').map_or(0, |at| at + 1)..offset];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// The comment that follows `at`, with only white space between.
    fn comment_after(&self, at: usize, reach: Reach) -> Option<Range<usize>> {
        let rest = &self.text[at..];
        let rest = match reach {
            Reach::SameLine => rest.trim_start_matches([' ', '\t']),
            Reach::AnyLine => rest.trim_ascii_start(),
        };
        let length = if rest.starts_with("//") || rest.starts_with('#') {
            rest.find(['\r', '\n']).unwrap_or(rest.len())
        } else {
            rest.strip_prefix("/*")?.find("*/")? + 4
        };
        let start = self.text.len() - rest.len();
        Some(start..start + length)
    }

    /// The end of the comments that follow `at`, and whether the last one runs to its line's end.
    pub fn past_comments(&self, mut at: usize, reach: Reach) -> (usize, bool) {
        let mut ends_line = false;
        while let Some(comment) = self.comment_after(at, reach) {
            ends_line = !self.text[comment.clone()].starts_with("/*");
            at = comment.end;
        }
        (at, ends_line)
    }

    /// Where the comma after a value stands, if it has one.
    pub fn comma_after(&self, node: &Node) -> Option<usize> {
        let rest =
            self.text[self.past_comments(node.range.end, Reach::AnyLine).0..].trim_ascii_start();
        rest.starts_with(',').then(|| self.text.len() - rest.len())
    }

    /// Whether a member holds nothing but keys, values and punctuation.
    pub fn is_plain(&self, member: &Member) -> bool {
        self.is_punctuation(member.key_range.end..member.node.range.start)
            && self.has_plain_gaps(&member.node)
    }

    pub fn has_comment(&self, node: &Node) -> bool {
        let members = node.as_map().map(|map| &map.members[..]).unwrap_or_default();
        !self.has_plain_gaps(node)
            || members.iter().any(|member| !self.is_plain(member) || self.has_comment(&member.node))
    }

    /// Whether only punctuation stands between the direct children of a map or list.
    pub fn has_plain_gaps(&self, node: &Node) -> bool {
        let children: Vec<Range<usize>> = match (node.as_map(), node.as_list()) {
            (Some(map), _) => {
                map.members.iter().map(|m| m.key_range.start..m.node.range.end).collect()
            }
            (_, Some(items)) => items.iter().map(|item| item.range.clone()).collect(),
            _ => return true,
        };
        let ends = children.iter().map(|child| child.start).chain([node.range.end]);
        let starts = [node.range.start].into_iter().chain(children.iter().map(|child| child.end));
        starts.zip(ends).all(|(start, end)| self.is_punctuation(start..end))
    }

    fn is_punctuation(&self, range: Range<usize>) -> bool {
        let plain = |byte: u8| byte.is_ascii_whitespace() || b"{}[],:".contains(&byte);
        self.text.get(range).is_some_and(|gap| gap.bytes().all(plain))
    }

    /// Splices that take the members at `doomed` (in rising order) out of a map,
    /// each with its comma and the space before it.
    pub fn removal(&self, map: &Map, doomed: &[usize], splices: &mut Vec<Splice>) {
        let comma = |member: &Member| self.comma_after(&member.node).filter(|_| !map.indented);
        for member in doomed.iter().map(|index| &map.members[*index]) {
            let own_comma = comma(member);
            let end = member.node.range.end;
            let after = own_comma
                .filter(|at| self.text[end..*at].trim().is_empty())
                .map_or(end, |at| at + 1);
            splices.push((self.lead_start(member.key_range.start, after)..after, String::new()));
            splices
                .extend(own_comma.filter(|at| *at >= after).map(|at| (at..at + 1, String::new())));
        }
        let last_goes_bare = doomed.last().is_some_and(|index| {
            index + 1 == map.members.len() && comma(&map.members[*index]).is_none()
        });
        let survivor = (0..map.members.len()).rfind(|index| doomed.binary_search(index).is_err());
        if let Some(at) =
            survivor.filter(|_| last_goes_bare).and_then(|index| comma(&map.members[index]))
        {
            splices.push((at..at + 1, String::new()));
        }
    }

    /// Where the space before the member at `start..end` begins. The line break goes with the
    /// member unless something else on its line needs it.
    fn lead_start(&self, start: usize, end: usize) -> usize {
        let before = self.text[..start].trim_end_matches([' ', '\t']);
        let Some(above) = before.strip_suffix('\n') else { return before.len() };
        let rest = self.text[end..].trim_start_matches([' ', '\t']);
        // A brace here closes the map, or opens a placeholder.
        let closes_safely = rest.starts_with(['}', ']', '{']) && !self.ends_in_comment(above);
        if rest.is_empty() || rest.starts_with(['\r', '\n']) || closes_safely {
            above.strip_suffix('\r').unwrap_or(above).len()
        } else {
            start
        }
    }

    /// Whether the last line of `above`, which starts the text, ends in a comment.
    fn ends_in_comment(&self, above: &str) -> bool {
        let above = above.trim_end_matches('\r');
        if self.is_yaml {
            return above.rsplit('\n').next().is_some_and(|line| line.contains('#'));
        }
        above.bytes().fold(Region::Code, Region::after) == Region::LineComment
    }
}
