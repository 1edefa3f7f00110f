//! What a model is sent for a tool, and how many tokens a text has.

use std::collections::HashSet;
use std::iter::Sum;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::base::error::{Error, Result};
use crate::mcp::catalog::Tool;

/// The tokenizer slows down on, and can give up on, one very long run of a character.
const LONGEST_PIECE: usize = 16 << 10;

/// Tool definitions average about this many characters to a token.
pub const CHARS_PER_TOKEN: f64 = 4.5;

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Size {
    pub chars: usize,
    pub tokens: usize,
}

impl Size {
    #[must_use]
    pub fn less(self, other: Self) -> Self {
        Self {
            chars: self.chars.saturating_sub(other.chars),
            tokens: self.tokens.saturating_sub(other.tokens),
        }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |a, b| Self {
            chars: a.chars + b.chars,
            tokens: a.tokens + b.tokens,
        })
    }
}

/// A tool in a request. Its title, annotations and output schema stay behind.
pub fn tool_on_the_wire(name: &str, tool: &Tool) -> String {
    let mut schema: Map<String, Value> =
        serde_json::from_str(tool.input_schema()).unwrap_or_default();
    schema.entry("properties").or_insert_with(|| json!({}));
    schema.insert("additionalProperties".to_owned(), false.into());
    let function = json!({ "name": name, "description": tool.description(), "parameters": schema });
    format!("{},", json!({ "type": "function", "function": function }))
}

/// Counts with OpenAI's o200k vocabulary, or estimates where loading that would take too long.
pub enum Counter {
    Tokenizer(Box<tiktoken_rs::CoreBPE>),
    Estimate,
}

impl Counter {
    pub fn load() -> Result<Self> {
        let tokenizer = tiktoken_rs::o200k_base()
            .map_err(|cause| Error::new(format!("cannot load the tokenizer: {cause}")))?;
        Ok(Self::Tokenizer(Box::new(tokenizer)))
    }

    pub fn size(&self, mut text: &str) -> Size {
        let mut size = Size { chars: text.chars().count(), tokens: 0 };
        while !text.is_empty() {
            let piece;
            (piece, text) = text.split_at(text.floor_char_boundary(LONGEST_PIECE));
            let counted = match self {
                Self::Tokenizer(tokenizer) => tokenizer.count(piece, &HashSet::new()).ok(),
                Self::Estimate => None,
            };
            size.tokens +=
                counted.unwrap_or_else(|| (piece.len() as f64 / CHARS_PER_TOKEN).ceil() as usize);
        }
        size
    }
}
