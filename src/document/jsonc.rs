//! Parses JSON with comments and trailing commas, as strictly as Microsoft's parser does.

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};

use super::lexical::Region;
use super::{Fault, Map, Member, Node, Value};

pub const MAX_DEPTH: usize = 128;

const STRICT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub fn parse(text: &str) -> Result<Node, Fault> {
    let text = prepare(text)?;
    let parsed = jsonc_parser::parse_to_ast(&text, &CollectOptions::default(), &STRICT)
        .map_err(|error| Fault::new(error.range().start, lower_first(&error.kind().to_string())))?;
    let value =
        parsed.value.ok_or_else(|| Fault::new(0, "there is no value, only space or comments"))?;
    Ok(convert(value))
}

/// Settles the points on which the two parsers differ, and keeps every offset.
fn prepare(text: &str) -> Result<String, Fault> {
    let mut bytes = text.as_bytes().to_vec();
    bytes[..super::bom_length(text)].fill(b' ');
    mend_surrogates(&mut bytes);
    let mut region = Region::Code;
    let mut depth = 0_usize;
    for at in 0..bytes.len() {
        let byte = bytes[at];
        let refuse = |cause: &str| Err(Fault::new(at, cause));
        match (region, byte) {
            (Region::Code, b'{' | b'[') if depth == MAX_DEPTH => {
                return refuse(&format!("nested deeper than the limit of {MAX_DEPTH}"));
            }
            (Region::Code, b'{' | b'[') => depth += 1,
            (Region::Code, b'}' | b']') => depth = depth.saturating_sub(1),
            (Region::Code, b'\'') => return refuse("strings need double quotes"),
            (Region::Code, b'<') if bytes[at..].starts_with(b"<<<<<<<") => {
                return refuse("a merge conflict starts here and is not resolved");
            }
            (Region::Code, b'#') => return refuse("comments start with //, not #"),
            (Region::Code, 0x80.. | 0x0b | 0x0c) => {
                return refuse(
                    "a special character, such as a no-break space or a curly quote, stands outside a string",
                );
            }
            (Region::String, b'\n' | b'\r') => return refuse("a string is not closed on its line"),
            (Region::String, ..b' ') => {
                return refuse("a string holds a raw tab or control character");
            }
            (Region::LineComment, b'\r') if bytes.get(at + 1) != Some(&b'\n') => bytes[at] = b'\n',
            _ => {}
        }
        region = region.after(byte);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Turns each escaped half of a surrogate pair into U+FFFD. JavaScript writes and reads
/// such halves, and Rust's strings cannot hold them.
pub fn mend_surrogates(json: &mut [u8]) {
    let escapes = memchr::memmem::find_iter(json, b"\\u");
    let lone_halves: Vec<usize> = escapes.filter(|&at| is_lone_surrogate(json, at)).collect();
    for at in lone_halves {
        json[at + 2..at + 6].copy_from_slice(b"fffd");
    }
}

/// Whether the `\u` escape at `start` is half of a pair whose other half is missing.
fn is_lone_surrogate(bytes: &[u8], start: usize) -> bool {
    let unit = |at: usize| escaped_unit(bytes, at);
    match unit(start) {
        Some(0xd800..0xdc00) => !matches!(unit(start + 6), Some(0xdc00..0xe000)),
        Some(0xdc00..0xe000) => {
            !matches!(start.checked_sub(6).and_then(unit), Some(0xd800..0xdc00))
        }
        _ => false,
    }
}

/// The number in the `\u` escape at `start`. In `\\ud800` there is none, only a backslash and text.
fn escaped_unit(bytes: &[u8], start: usize) -> Option<u16> {
    let digits = bytes.get(start..start + 6)?.strip_prefix(b"\\u")?;
    let backslashes_before = bytes[..start].iter().rev().take_while(|&&byte| byte == b'\\').count();
    if backslashes_before % 2 == 1 {
        return None;
    }
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

fn lower_first(sentence: &str) -> String {
    let mut characters = sentence.chars();
    characters
        .next()
        .map(|first| first.to_ascii_lowercase())
        .into_iter()
        .chain(characters)
        .collect()
}

fn convert(value: ast::Value) -> Node {
    let range = value.start()..value.end();
    let value = match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(flag) => Value::Bool(flag.value),
        ast::Value::NumberLit(number) => Value::Number(number.value.parse().unwrap_or(f64::NAN)),
        ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
        ast::Value::Array(list) => Value::List(list.elements.into_iter().map(convert).collect()),
        ast::Value::Object(object) => {
            let members = object.properties.into_iter().map(|property| Member {
                key_range: property.name.start()..property.name.end(),
                key: property.name.into_string(),
                node: convert(property.value),
            });
            Value::Map(Map { members: members.collect(), indented: false })
        }
    };
    Node { range, value }
}
