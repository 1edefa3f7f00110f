//! JSON kept as text, so that it passes through unchanged and costs little memory.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::base::maps::{HashSet, IndexMap};

/// One valid JSON value. It may be a part of a longer text, so that a result of megabytes stays in
/// the line that brought it.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Box<RawValue>")]
pub struct Verbatim {
    source: Arc<String>,
    range: Range<usize>,
}

impl From<Box<RawValue>> for Verbatim {
    fn from(value: Box<RawValue>) -> Self {
        let text = String::from(Box::<str>::from(value));
        Self { range: 0..text.len(), source: Arc::new(text) }
    }
}

impl Serialize for Verbatim {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parse::<&RawValue>().serialize(serializer)
    }
}

impl Verbatim {
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        let raw = serde_json::value::to_raw_value(value);
        Self::from(raw.unwrap_or_else(|_| RawValue::NULL.to_owned()))
    }

    /// `value` must have been parsed from `source`.
    pub(super) fn within(source: &Arc<String>, value: &RawValue) -> Self {
        // A small part must not keep a long text in memory.
        if value.get().len() < source.len() / 2 {
            return Self::from(value.to_owned());
        }
        let start = value.get().as_ptr().addr() - source.as_ptr().addr();
        Self { source: Arc::clone(source), range: start..start + value.get().len() }
    }

    pub fn text(&self) -> &str {
        &self.source[self.range.clone()]
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(self.text()).ok()
    }

    /// The text without spacing and needless escapes, unless that would round a number.
    pub fn compact(&self) -> String {
        let compact = self.parse::<serde_json::Value>().map(|value| value.to_string());
        compact
            .filter(|compact| !rounds_a_number(self.text(), compact))
            .unwrap_or_else(|| self.text().to_owned())
    }

    /// One member, if this is an object that has it.
    pub fn member(&self, name: &str) -> Option<Self> {
        let members: IndexMap<String, &RawValue> = self.parse()?;
        members.get(name).map(|raw| Self::from((*raw).to_owned()))
    }
}

/// Whether `given` has a number that is too long for a float, and that `read` no longer has.
pub(super) fn rounds_a_number(given: &str, read: &str) -> bool {
    fn long_numbers(text: &str) -> HashSet<&str> {
        text.split(|c: char| !c.is_ascii_digit() && c != '.')
            .filter(|digits| digits.len() > 15)
            .collect()
    }
    !long_numbers(given).is_subset(&long_numbers(read))
}

impl Eq for Verbatim {}

impl Hash for Verbatim {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

impl PartialEq for Verbatim {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}
