//! Finds a Markdown file's YAML front matter and reads what it means.

use std::ops::Range;

use yaml_serde::Value as Yaml;

use super::jsonc::MAX_DEPTH;
use super::{Fault, Map, Member, Node, Value};

/// The span of the front matter: from the end of the opening line's text to just before the
/// line break of the closing `---`. Front matter that is never closed runs to the end.
pub fn locate(text: &str) -> Option<Range<usize>> {
    let after_dashes = text[super::bom_length(text)..].strip_prefix("---")?;
    let rest = after_dashes.trim_start_matches([' ', '\t']);
    let rest = rest.strip_prefix("yaml").unwrap_or(rest);
    if !rest.starts_with('\n') && !rest.starts_with("\r\n") {
        return None;
    }
    let start = text.len() - rest.len();
    let matter = rest.find("\n---").map_or(rest, |end| &rest[..end]);
    Some(start..start + matter.strip_suffix('\r').unwrap_or(matter).len())
}

/// Refuses brackets that are nested past the limit. The YAML library would too, but only after a
/// time that grows with the square of their number.
pub fn check_depth(text: &str) -> Result<(), Fault> {
    let Some(range) = locate(text) else { return Ok(()) };
    let mut depth = 0_usize;
    // The last byte that was not white space.
    let mut last_mark = b' ';
    let mut bytes = range.clone().zip(text[range].bytes());
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'[' | b'{' if depth == MAX_DEPTH => {
                let cause =
                    format!("the front matter is nested deeper than the limit of {MAX_DEPTH}");
                return Err(Fault::new(offset, cause));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            // Anywhere but at the start of a value in brackets, a quote may be an apostrophe.
            // Two in a row, as in `'it''s'`, go on with the same text.
            b'"' | b'\'' if depth > 0 && b"[{,:'".contains(&last_mark) => skip_to(byte, &mut bytes),
            b'#' if depth > 0 && text[..offset].ends_with([' ', '\t', '\n']) => {
                skip_to(b'\n', &mut bytes);
                continue;
            }
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            last_mark = byte;
        }
    }
    Ok(())
}

/// Passes over the rest of a comment or of a quoted text.
fn skip_to(end: u8, bytes: &mut impl Iterator<Item = (usize, u8)>) {
    while let Some((_, byte)) = bytes.next().filter(|(_, byte)| *byte != end) {
        if byte == b'\\' && end == b'"' {
            bytes.next();
        }
    }
}

/// Parses YAML. Each node's range is that of the same path in `outline`, or of its nearest parent.
pub fn parse(yaml: &str, outline: &Node) -> Option<Node> {
    let mut value: Yaml = yaml_serde::from_str(yaml).ok()?;
    value.apply_merge().ok()?;
    Some(convert(value, Some(outline), &outline.range))
}

/// The value of a lone YAML scalar or flow collection. What does not parse is plain text.
pub(super) fn scalar(text: &str, range: Range<usize>) -> Node {
    let source = &text[range.clone()];
    let value = yaml_serde::from_str(source).ok().filter(|value: &Yaml| !value.is_mapping());
    convert(value.unwrap_or_else(|| source.into()), None, &range)
}

fn convert(yaml: Yaml, place: Option<&Node>, parent: &Range<usize>) -> Node {
    let range = place.map_or(parent, |node| &node.range).clone();
    let value = match yaml {
        Yaml::Null => Value::Null,
        Yaml::Bool(flag) => Value::Bool(flag),
        Yaml::Number(number) => Value::Number(number.as_f64().unwrap_or(f64::NAN)),
        Yaml::String(text) => Value::Text(text),
        Yaml::Tagged(tagged) => return convert(tagged.value, place, parent),
        Yaml::Sequence(items) => {
            let mut places = place.and_then(Node::as_list).unwrap_or_default().iter();
            Value::List(
                items.into_iter().map(|item| convert(item, places.next(), &range)).collect(),
            )
        }
        Yaml::Mapping(mapping) => {
            let places = place.and_then(Node::as_map).map(Map::entries).unwrap_or_default();
            let members = mapping.into_iter().map(|(key, value)| {
                let key = match key {
                    Yaml::String(text) => text,
                    other => yaml_serde::to_string(&other).unwrap_or_default().trim().to_owned(),
                };
                let node = convert(value, places.get(key.as_str()).copied(), &range);
                Member { key, key_range: node.range.clone(), node }
            });
            Value::Map(Map { members: members.collect(), indented: true })
        }
    };
    Node { range, value }
}
