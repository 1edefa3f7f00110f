//! `{env:NAME}` and `{file:PATH}`, which OpenCode pastes into the raw text before it parses.

use std::ops::Range;

use crate::document::Fault;

/// Where each placeholder stands in a raw text, in order.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    let mut variables = find(text, "{env:");
    // A path may hold a variable, so look for files with the variables blanked out.
    let mut blanked = text.as_bytes().to_vec();
    variables.iter().for_each(|span| blanked[span.clone()].fill(b'_'));
    let mut all = find(&String::from_utf8_lossy(&blanked), "{file:");
    variables.retain(|variable| {
        let next = all.partition_point(|file| file.end <= variable.start);
        !all.get(next).is_some_and(|file| file.contains(&variable.start))
    });
    all.append(&mut variables);
    all.sort_by_key(|span| span.start);
    all
}

fn find(text: &str, opener: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut from = 0;
    while let Some(start) = text[from..].find(opener).map(|at| from + at) {
        let name = start + opener.len();
        let Some(length) = text[name..].find('}') else { break };
        from = name + length + 1;
        if length > 0 {
            spans.push(start..from);
        }
    }
    spans
}

/// One round of pasting: each pasted span, with the span that it replaced.
#[derive(Default)]
struct Round(Vec<(Range<usize>, Range<usize>)>);

impl Round {
    fn offset_before(&self, offset: usize) -> usize {
        match self.0[..self.0.partition_point(|(new, _)| new.start <= offset)].last() {
            Some((new, old)) if offset < new.end => old.start,
            Some((new, old)) => old.end + (offset - new.end),
            None => offset,
        }
    }

    fn touches(&self, range: &Range<usize>) -> bool {
        let next = self.0.partition_point(|(new, _)| new.end < range.start);
        self.0.get(next).is_some_and(|(new, _)| new.start < range.end)
    }
}

/// A text with its placeholders filled in. It may hold secrets.
pub struct Substituted {
    pub text: String,
    variables: Round,
    files: Round,
}

impl Substituted {
    /// `file` gives a file's content, or why it cannot.
    pub fn of(
        raw: &str,
        variable: impl Fn(&str) -> String,
        mut file: impl FnMut(&str) -> Result<String, String>,
    ) -> Result<Self, Fault> {
        let (text, variables) = paste(raw, "{env:", |name, _| Ok(Some(variable(name))))?;
        let mut line = LineTracker::default();
        let (text, files) = paste(&text, "{file:", |path, start| {
            if line.is_comment(&text, start) {
                return Ok(None);
            }
            let quoted = serde_json::Value::from(file(path)?.trim()).to_string();
            Ok(Some(quoted[1..quoted.len() - 1].to_owned()))
        })
        .map_err(|fault| Fault::new(variables.offset_before(fault.offset), fault.cause))?;
        Ok(Self { text, variables, files })
    }

    pub fn is_unchanged(&self) -> bool {
        self.variables.0.is_empty() && self.files.0.is_empty()
    }

    /// Where an offset of the filled text stands in the raw one.
    pub fn raw_offset(&self, offset: usize) -> usize {
        self.variables.offset_before(self.files.offset_before(offset))
    }

    /// Whether any of `range` was pasted in.
    pub fn is_pasted(&self, range: &Range<usize>) -> bool {
        let earlier = self.files.offset_before(range.start)..self.files.offset_before(range.end);
        self.files.touches(range) || self.variables.touches(&earlier)
    }
}

/// Tells whether rising offsets are on a `//` line, reading each byte once.
#[derive(Default)]
struct LineTracker {
    seen: usize,
    start: usize,
}

impl LineTracker {
    fn is_comment(&mut self, text: &str, offset: usize) -> bool {
        if let Some(at) = text[self.seen..offset].rfind('\n') {
            self.start = self.seen + at + 1;
        }
        self.seen = offset;
        text[self.start..offset]
            .trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
            .starts_with("//")
    }
}

fn paste(
    text: &str,
    opener: &str,
    mut value: impl FnMut(&str, usize) -> Result<Option<String>, String>,
) -> Result<(String, Round), Fault> {
    let mut filled = String::new();
    let mut round = Round::default();
    let mut copied = 0;
    for span in find(text, opener) {
        let found = value(&text[span.start + opener.len()..span.end - 1], span.start);
        let Some(value) = found.map_err(|cause| Fault::new(span.start, cause))? else { continue };
        filled.push_str(&text[copied..span.start]);
        copied = span.end;
        round.0.push((filled.len()..filled.len() + value.len(), span.clone()));
        filled.push_str(&value);
        if filled.len() as u64 > 2 * crate::base::fs::MAX_FILE_BYTES {
            return Err(Fault::new(span.start, "placeholders make the config larger than 16 MiB"));
        }
    }
    Ok((filled + &text[copied..], round))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fill(raw: &str) -> Substituted {
        Substituted::of(raw, |name| format!("<{name}\n>"), |path| Ok(format!(" \"{path}\" ")))
            .unwrap()
    }

    #[test]
    fn variables_come_first_and_only_files_are_escaped() {
        let filled = fill("{file:{env:A}} {env:}\n // {file:x} {env:B}");
        assert_eq!(filled.text, "\\\"<A\\n>\\\" {env:}\n // {file:x} <B\n>");
        assert_eq!(spans("{file:{env:A}} {env:B}"), [0..14, 15..22]);
    }

    #[test]
    fn offsets_lead_back_to_the_raw_text() {
        let filled = fill("{env:A}{file:b} here");
        let here = filled.text.find("here").unwrap();
        assert_eq!(filled.raw_offset(here), 16);
        assert!(!filled.is_pasted(&(here..here + 4)) && filled.is_pasted(&(0..2)));
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn any_text_maps_back_within_bounds(raw in r"(\{env:|\{file:|\}|é|\n|//|a){0,12}") {
            let filled = fill(&raw);
            prop_assert!((0..=filled.text.len()).all(|offset| filled.raw_offset(offset) <= raw.len()));
            prop_assert!(spans(&raw).windows(2).all(|pair| pair[0].end <= pair[1].start));
        }
    }
}
