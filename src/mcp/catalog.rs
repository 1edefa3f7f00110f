//! What a server offers: its tools, prompts and resources, as plain data.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

use super::parameters::{self, Parameter};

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

    /// One member, if this is an object that has it.
    pub fn member(&self, name: &str) -> Option<Self> {
        let members: IndexMap<String, &RawValue> = self.parse()?;
        members.get(name).map(|raw| Self((*raw).to_owned().into()))
    }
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

/// One tool. It serializes as the definition that the server sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    /// Shared, since a tool is copied into each list that offers it.
    pub description: Arc<str>,
    /// The server asks, in `_meta.alwaysVisible`, that the tool stays listed.
    pub always_visible: bool,
    definition: Verbatim,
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
}

impl Tool {
    /// Reads a definition; `None` if it lacks a name or an input schema.
    pub fn read(definition: Verbatim) -> Option<Self> {
        let fields: Definition = definition.parse()?;
        if fields.name.is_empty() || !fields.input_schema.get().starts_with('{') {
            return None;
        }
        let marker = fields.meta.and_then(|meta| meta.always_visible);
        Some(Self {
            name: fields.name,
            description: fields.description.unwrap_or_default().into(),
            always_visible: marker.is_some_and(|value| value == true),
            definition,
        })
    }

    pub fn definition(&self) -> &Verbatim {
        &self.definition
    }

    /// The JSON Schema of the arguments, as text.
    pub fn input_schema(&self) -> &str {
        let fields = self.definition.parse::<Definition>();
        fields.map_or("{}", |fields| fields.input_schema.get())
    }

    /// The top-level parameters, in the schema's order.
    pub fn parameters(&self) -> Vec<Parameter> {
        parameters::of(self.input_schema())
    }
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.definition.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tool {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(Verbatim::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("a tool needs a name and an input schema"))
    }
}
