//! Reads a JSON Schema one level at a time.
//!
//! A schema stays text, so that no number in it is rounded and one odd keyword spoils no other.

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::base::maps::{HashMap, IndexMap, IndexSet};

/// How many `$ref` and `allOf` may lead into one another. A schema may hold itself.
const MOST_HOPS: usize = 12;

/// References let a short schema stand for a huge one, so reading stops after this much text.
const TIMES_ITS_OWN_LENGTH: usize = 8;
const EXTRA_BYTES: usize = 1 << 20;

/// What a schema says of one value. The schemas inside it are not read yet.
#[derive(Default)]
pub struct Shape<'a> {
    pub types: IndexSet<String>,
    pub description: Option<String>,
    /// The only values that are allowed, if the schema lists them.
    pub values: Vec<&'a RawValue>,
    pub items: Vec<&'a str>,
    /// The schemas of an array's first items, by position.
    pub tuple: Vec<&'a str>,
    /// A property has several schemas where `allOf` describes it twice. All of them hold.
    pub properties: IndexMap<String, Vec<&'a str>>,
    pub required: IndexSet<String>,
    /// The schema of the keys that are not among `properties`, if it says that there may be some.
    pub other_keys: Option<&'a str>,
    /// It says that there may be none.
    pub is_closed: bool,
    /// The branches of each `oneOf` and `anyOf`.
    pub unions: Vec<Vec<&'a str>>,
    /// The schema says more than this holds: a condition, or a reference that was not followed.
    pub is_incomplete: bool,
}

type Object<'a> = IndexMap<String, &'a RawValue>;

pub struct Reader<'a> {
    root: &'a str,
    /// The objects that references lead through, by pointer.
    objects: HashMap<String, Object<'a>>,
    bytes_left: usize,
}

fn parse<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Option<T> {
    serde_json::from_str(raw.get()).ok()
}

fn one_or_many(raw: &RawValue) -> Vec<&RawValue> {
    parse(raw).unwrap_or_else(|| vec![raw])
}

fn schemas_in(raw: &RawValue) -> Vec<&str> {
    one_or_many(raw).into_iter().map(RawValue::get).collect()
}

impl<'a> Reader<'a> {
    pub fn new(root: &'a str) -> Self {
        let bytes_left = root.len() * TIMES_ITS_OWN_LENGTH + EXTRA_BYTES;
        Self { root, objects: HashMap::default(), bytes_left }
    }

    pub fn root(&mut self) -> Shape<'a> {
        self.shape(&[self.root])
    }

    /// The shape of a value that must meet each of `schemas`.
    pub fn shape(&mut self, schemas: &[&'a str]) -> Shape<'a> {
        let mut shape = Shape::default();
        for schema in schemas {
            self.add_to(&mut shape, schema, 0);
        }
        // A key may be required and described nowhere. In a union, a branch may describe it.
        if shape.unions.is_empty() {
            for name in &shape.required {
                shape.properties.entry(name.clone()).or_default();
            }
        }
        shape
    }

    fn add_to(&mut self, shape: &mut Shape<'a>, schema: &'a str, hops: usize) {
        if hops > MOST_HOPS || schema.len() > self.bytes_left {
            shape.is_incomplete = true;
            return;
        }
        self.bytes_left -= schema.len();
        let mut parts = Vec::new();
        for (keyword, raw) in serde_json::from_str::<Object>(schema).unwrap_or_default() {
            match keyword.as_str() {
                "allOf" => parts.extend(schemas_in(raw)),
                "$ref" => match parse::<String>(raw).and_then(|target| self.follow(&target)) {
                    Some(part) => parts.push(part),
                    None => shape.is_incomplete = true,
                },
                _ => shape.note(&keyword, raw),
            }
        }
        for part in parts {
            self.add_to(shape, part, hops + 1);
        }
    }

    fn follow(&mut self, reference: &str) -> Option<&'a str> {
        let pointer = percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
        let mut text = self.root;
        let mut passed = String::new();
        for step in pointer.split('/').skip(1) {
            let object = self.objects.entry(passed.clone()).or_insert_with(|| members_of(text));
            text = object.get(&step.replace("~1", "/").replace("~0", "~"))?.get();
            passed.extend(["/", step]);
        }
        Some(text)
    }
}

/// A pointer names an array's items by their positions.
fn members_of(text: &str) -> Object<'_> {
    match serde_json::from_str::<Vec<&RawValue>>(text) {
        Ok(items) => (0..).map(|position: usize| position.to_string()).zip(items).collect(),
        Err(_) => serde_json::from_str(text).unwrap_or_default(),
    }
}

impl<'a> Shape<'a> {
    fn note(&mut self, keyword: &str, raw: &'a RawValue) {
        match keyword {
            "type" if self.types.is_empty() => {
                self.types = one_or_many(raw).into_iter().filter_map(parse).collect();
            }
            "description" if self.description.is_none() => self.description = parse(raw),
            "enum" => self.narrow_to(one_or_many(raw)),
            "const" => self.narrow_to(vec![raw]),
            "items" | "prefixItems" if raw.get().starts_with('[') => self.tuple = schemas_in(raw),
            "items" if raw.get() != "false" => self.items.push(raw.get()),
            "anyOf" | "oneOf" => self.unions.push(schemas_in(raw)),
            "required" => self.required.extend(parse::<Vec<String>>(raw).unwrap_or_default()),
            "properties" => {
                for (name, schema) in parse::<Object>(raw).unwrap_or_default() {
                    self.properties.entry(name).or_default().push(schema.get());
                }
            }
            "additionalProperties" if raw.get() == "false" => self.is_closed = true,
            "additionalProperties" => self.other_keys = Some(raw.get()),
            "patternProperties" => {
                self.other_keys.get_or_insert("true");
                self.is_incomplete = true;
            }
            "if" | "dependencies" | "dependentRequired" | "dependentSchemas" => {
                self.is_incomplete = true;
            }
            _ => {}
        }
    }

    fn narrow_to(&mut self, values: Vec<&'a RawValue>) {
        if self.values.is_empty() || values.len() < self.values.len() {
            self.values = values;
        }
    }
}
