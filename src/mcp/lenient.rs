//! Reads arguments that a model wrote as text which is nearly JSON.

use serde_json::Value;

use super::verbatim::rounds_a_number;
use crate::base::text::one_line;

/// json5 recurses, so text that is nested deeper than this is refused first.
const MAX_ARGUMENT_DEPTH: usize = 100;

pub(super) fn read_leniently(text: &str) -> Result<Value, String> {
    if nesting(text) > MAX_ARGUMENT_DEPTH {
        return Err(format!("The arguments are nested deeper than {MAX_ARGUMENT_DEPTH}."));
    }
    let value: Value = json5::from_str(text).map_err(|fault| {
        format!("The arguments are not JSON: {}.", one_line(&fault.to_string(), 200))
    })?;
    let read = value.to_string();
    let is_lost = |word: &&str| text.matches(word).count() > read.matches(word).count();
    if rounds_a_number(text, &read) || ["NaN", "Infinity"].iter().any(is_lost) {
        return Err("Nothing was run: a number would have changed. Give strict JSON.".to_owned());
    }
    Ok(value)
}

/// How deep JSON5 text goes. Brackets in strings and comments do not count.
fn nesting(mut text: &str) -> usize {
    let mut depth = 0_usize;
    let mut deepest = 0;
    while let Some(at) = text.find(['{', '[', '}', ']', '"', '\'', '/']) {
        let mark = text.as_bytes()[at];
        let rest = &text[at + 1..];
        let mut escaped = false;
        let skipped = match mark {
            b'"' | b'\'' => rest
                .bytes()
                .position(|byte| {
                    let closes = byte == mark && !escaped;
                    escaped = byte == b'\\' && !escaped;
                    closes
                })
                .map(|end| end + 1),
            b'/' if rest.starts_with('/') => rest.find(['\n', '\r', '\u{2028}', '\u{2029}']),
            b'/' if rest.starts_with('*') => rest[1..].find("*/").map(|end| end + 3),
            _ => Some(0),
        };
        depth = match mark {
            b'{' | b'[' => depth + 1,
            b'}' | b']' => depth.saturating_sub(1),
            _ => depth,
        };
        deepest = deepest.max(depth);
        text = skipped.map_or("", |length| &rest[length..]);
    }
    deepest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_arguments_are_read_leniently() {
        let arguments = read_leniently("{id: 'a]', /* c */ n: 2,}").unwrap();
        assert_eq!(arguments, json!({ "id": "a]", "n": 2 }));
    }

    #[test]
    fn a_number_that_would_change_is_refused() {
        for number in ["12345678901234567890123", "0.12345678901234567890123", "NaN"] {
            assert!(read_leniently(&format!("{{id: {number}}}")).is_err(), "{number}");
            assert_eq!(read_leniently(&format!("{{id: '{number}'}}")).unwrap()["id"], number);
        }
    }

    #[test]
    fn closers_in_strings_cannot_hide_deep_nesting() {
        let refused = read_leniently(&"[']',/*]*/".repeat(100_000)).unwrap_err();
        assert!(refused.contains("nested deeper"), "{refused}");
    }
}
