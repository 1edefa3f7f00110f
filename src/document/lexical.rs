//! Tells code from strings and comments in JSONC, ahead of parsing.

use std::ops::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Region {
    #[default]
    Code,
    String,
    /// Just after a backslash in a string.
    Escape,
    /// Just after a slash in code.
    Slash,
    LineComment,
    BlockComment,
    /// Just after a star in a block comment.
    Star,
}

impl Region {
    /// The region that follows `byte`.
    pub fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (Self::Code, b'"') | (Self::Escape, _) => Self::String,
            (Self::Code, b'/') => Self::Slash,
            (Self::String, b'\\') => Self::Escape,
            (Self::Slash, b'/') => Self::LineComment,
            (Self::Slash, b'*') => Self::BlockComment,
            (Self::String, b'"')
            | (Self::LineComment, b'\n' | b'\r')
            | (Self::Star, b'/')
            | (Self::Slash, _) => Self::Code,
            (Self::BlockComment | Self::Star, b'*') => Self::Star,
            (Self::Star, _) => Self::BlockComment,
            _ => self,
        }
    }
}

/// Makes a text with holes parse, and keeps every offset. A hole where a value belongs
/// becomes a string, one between members becomes space, and one in a string stays.
pub fn fill_holes(text: &str, holes: &[Range<usize>]) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let mut holes = holes.iter().peekable();
    let mut region = Region::Code;
    let mut open = Vec::new();
    let mut value_due = false;
    let mut at = 0;
    while at < bytes.len() {
        if let Some(hole) = holes.next_if(|hole| hole.start == at) {
            let span = &mut bytes[hole.clone()];
            match region {
                Region::Code if value_due => {
                    span.fill(b'_');
                    (span[0], span[span.len() - 1]) = (b'"', b'"');
                }
                Region::Code => span.fill(b' '),
                Region::String => {
                    let breaks_string = |byte: &&mut u8| matches!(**byte, b'"' | b'\\' | ..b' ');
                    span.iter_mut().filter(breaks_string).for_each(|byte| *byte = b'_');
                }
                _ => {}
            }
        }
        let byte = bytes[at];
        if region == Region::Code && !byte.is_ascii_whitespace() && byte != b'/' {
            match byte {
                b'{' | b'[' => open.push(byte),
                b'}' | b']' => drop(open.pop()),
                _ => {}
            }
            value_due = matches!((byte, open.last()), (b':' | b'[', _) | (b',', Some(b'[')));
        }
        region = region.after(byte);
        at += 1;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
