//! What a server offers: its tools, prompts and resources, as plain data.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use super::tool::Tool;
use crate::base::maps::{HashSet, IndexMap};

/// Everything that a server says about itself when asked.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Catalog {
    pub protocol_version: Option<String>,
    pub server_info: Option<Verbatim>,
    pub capabilities: Option<Verbatim>,
    pub instructions: Option<String>,
    pub tools: Vec<Tool>,
    pub prompts: Vec<Verbatim>,
    pub resources: Vec<Verbatim>,
    pub resource_templates: Vec<Verbatim>,
    /// Tools left out because their definitions could not be read.
    pub malformed_tools: usize,
    /// The methods of the lists that the server has, but did not give.
    pub missing_lists: Vec<String>,
}

impl Catalog {
    /// The name that the server gives itself.
    pub fn product_name(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Info {
            name: String,
        }
        Some(self.server_info.as_ref()?.parse::<Info>()?.name)
    }
}

/// JSON kept as text, so that it passes through unchanged and costs little memory.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Verbatim(Arc<RawValue>);

impl Verbatim {
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        let raw = serde_json::value::to_raw_value(value);
        Self(raw.unwrap_or_else(|_| RawValue::NULL.to_owned()).into())
    }

    pub fn text(&self) -> &str {
        self.0.get()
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
        members.get(name).map(|raw| Self((*raw).to_owned().into()))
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
