//! A tool's parameters, as far as a model needs them to make a call.

use std::cell::LazyCell;

use indexmap::IndexMap;
use serde::{Deserialize, de};
use serde_json::Value;
use serde_json::value::RawValue;

/// How many references one parameter may follow. A model may hold itself.
const MOST_REFERENCES: usize = 16;

/// A longer list of allowed values is left out.
pub const MOST_CHOICES: usize = 12;

/// One argument of a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    /// A short type, such as `string`, `number|null` or `{path,content}[]`.
    pub kind: String,
    pub required: bool,
    pub description: String,
    /// The allowed values, where the schema lists them.
    pub choices: Vec<String>,
}

/// The top-level parameters of a JSON Schema, in its order.
pub fn of(schema: &str) -> Vec<Parameter> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Top<'a> {
        #[serde(borrow)]
        properties: IndexMap<String, &'a RawValue>,
        required: Vec<String>,
        #[serde(rename = "$ref")]
        reference: Option<String>,
    }
    let root = LazyCell::new(|| serde_json::from_str::<Value>(schema).unwrap_or_default());
    let follow = |reference: &str| Some(root.pointer(reference.strip_prefix('#')?)?.to_string());
    let top: Top = serde_json::from_str(schema).unwrap_or_default();
    let target = top.reference.as_deref().and_then(follow);
    let top = target.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(top);
    let describe = |(name, raw): (String, &RawValue)| {
        let mut shape: Shape = serde_json::from_str(raw.get()).unwrap_or_default();
        shape.resolve(&follow, &mut { MOST_REFERENCES });
        Parameter {
            required: top.required.contains(&name),
            name,
            kind: shape.kind(),
            choices: shape.choices(),
            description: shape.description.unwrap_or_default(),
        }
    };
    top.properties.into_iter().map(describe).collect()
}

/// The parts of a JSON Schema that say what kind of value it takes.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Shape {
    #[serde(rename = "type")]
    types: Option<Types>,
    description: Option<String>,
    #[serde(rename = "enum")]
    values: Vec<serde_json::Value>,
    items: Option<Box<Shape>>,
    properties: IndexMap<String, de::IgnoredAny>,
    #[serde(rename = "anyOf", alias = "oneOf", alias = "allOf")]
    variants: Vec<Shape>,
    #[serde(rename = "$ref")]
    reference: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Types {
    One(String),
    Several(Vec<String>),
}

impl Shape {
    /// Puts what each reference points to in its place, until `budget` runs out.
    fn resolve(&mut self, follow: &impl Fn(&str) -> Option<String>, budget: &mut usize) {
        while let Some(reference) = self.reference.take().filter(|_| *budget > 0) {
            *budget -= 1;
            if let Some(target) =
                follow(&reference).and_then(|text| serde_json::from_str::<Self>(&text).ok())
            {
                *self =
                    Self { description: self.description.take().or(target.description), ..target };
            }
        }
        let inner = self.items.as_deref_mut().into_iter().chain(&mut self.variants);
        inner.for_each(|shape| shape.resolve(follow, budget));
    }

    fn kind(&self) -> String {
        if let Some(items) = &self.items {
            let choices = items.choices();
            let kind = if choices.is_empty() || choices.len() > MOST_CHOICES {
                items.kind()
            } else {
                format!("('{}')", choices.join("'|'"))
            };
            return format!("{kind}[]");
        }
        if !self.properties.is_empty() {
            let fields: Vec<&str> = self.properties.keys().map(String::as_str).collect();
            return format!("{{{}}}", fields.join(","));
        }
        match &self.types {
            Some(Types::One(name)) => name.clone(),
            Some(Types::Several(names)) => names.join("|"),
            None if self.variants.is_empty() => "any".to_owned(),
            None => {
                let mut kinds: Vec<String> = self.variants.iter().map(Self::kind).collect();
                kinds.dedup();
                kinds.join("|")
            }
        }
    }

    fn choices(&self) -> Vec<String> {
        let own = self.values.iter().map(|value| match value.as_str() {
            Some(text) => text.to_owned(),
            None => value.to_string(),
        });
        own.chain(self.variants.iter().flat_map(Self::choices)).collect()
    }
}
