//! One tool's definition. It is parsed only when needed, since most commands want just the name.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

use super::catalog::Verbatim;
use super::parameters::{self, Parameter};
use super::schema::Reader;

/// It serializes as the definition that the server sent.
#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    /// Shared, since a tool is copied into each list that offers it.
    stored: Arc<Stored>,
}

#[derive(Debug)]
struct Stored {
    /// It may hold other definitions too.
    text: Arc<String>,
    range: Range<usize>,
    description: OnceLock<String>,
}

#[derive(Deserialize)]
struct Definition<'a> {
    name: String,
    description: Option<String>,
    #[serde(borrow, rename = "inputSchema")]
    input_schema: &'a RawValue,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(rename = "alwaysVisible")]
    always_visible: Option<serde_json::Value>,
    #[serde(rename = "anthropic/alwaysLoad")]
    always_load: Option<serde_json::Value>,
}

impl Tool {
    /// Reads a definition; `None` if it lacks a name or an input schema.
    pub fn read(definition: Verbatim) -> Option<Self> {
        let Definition { name, input_schema, .. } = definition.parse()?;
        if name.is_empty() || !input_schema.get().starts_with('{') {
            return None;
        }
        let text = definition.text();
        Self::stored_in(name, &Arc::new(text.to_owned()), 0..text.len())
    }

    /// A tool whose definition was read before, and is now a part of `text`.
    pub fn stored_in(name: String, text: &Arc<String>, range: Range<usize>) -> Option<Self> {
        text.get(range.clone())?;
        let stored = Stored { text: Arc::clone(text), range, description: OnceLock::new() };
        Some(Self { name, stored: Arc::new(stored) })
    }

    /// As JSON.
    pub fn definition(&self) -> &str {
        &self.stored.text[self.stored.range.clone()]
    }

    fn fields(&self) -> Option<Definition<'_>> {
        serde_json::from_str(self.definition()).ok()
    }

    pub fn description(&self) -> &str {
        self.stored
            .description
            .get_or_init(|| self.fields().and_then(|fields| fields.description).unwrap_or_default())
    }

    /// The server asks in `_meta` that the tool stays listed.
    pub fn is_always_visible(&self) -> bool {
        // This is asked of every tool, and nearly all can be told without parsing.
        if memchr::memmem::find(self.definition().as_bytes(), b"\"_meta\"").is_none() {
            return false;
        }
        let Some(meta) = self.fields().and_then(|fields| fields.meta) else { return false };
        [meta.always_visible, meta.always_load].contains(&Some(true.into()))
    }

    /// The JSON Schema of the arguments, as text.
    pub fn input_schema(&self) -> &str {
        self.fields().map_or("{}", |fields| fields.input_schema.get())
    }

    /// Its schema says that it takes keys which it does not name.
    pub fn takes_other_keys(&self) -> bool {
        Reader::new(self.input_schema()).root().other_keys.is_some()
    }

    /// The top-level parameters, in the schema's order.
    pub fn parameters(&self) -> Vec<Parameter> {
        parameters::of(self.input_schema())
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.stored, &other.stored) || self.definition() == other.definition()
    }
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let definition = serde_json::from_str::<&RawValue>(self.definition());
        definition.map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tool {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(Verbatim::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("a tool needs a name and an input schema"))
    }
}
