//! A tool's parameters, as far as a model needs them to make a call.
//! A schema stays text, so that no number in it is rounded and one odd keyword spoils no other.

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::base::maps::{HashMap, IndexMap, IndexSet};

/// How many references one parameter may follow. A model may hold itself.
const MOST_REFERENCES: usize = 16;
const MOST_DEPTH: usize = 12;

/// A longer list of allowed values is left out.
const MOST_CHOICES: usize = 12;

/// One argument of a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    /// A short type, such as `string`, `'asc'|'desc'` or `{path,content}[]`.
    pub kind: String,
    pub required: bool,
    pub description: String,
    /// The allowed values, where the schema lists them.
    pub choices: Vec<String>,
}

/// The top-level parameters of a JSON Schema, in its order.
pub fn of(schema: &str) -> Vec<Parameter> {
    let mut reader = Reader { root: schema, objects: HashMap::default(), references_left: 0 };
    let top = reader.shape(schema);
    let mut properties = top.properties.clone();
    for (name, own) in top.variants.iter().flat_map(|variant| &variant.properties) {
        properties.entry(name.clone()).or_insert(own);
    }
    let mut parameters = Vec::new();
    for (name, raw) in properties {
        let shape = reader.shape(raw.get());
        parameters.push(Parameter {
            required: top.requires(&name),
            name,
            kind: shape.kind(),
            choices: shape.choices(),
            description: shape.description.unwrap_or_default(),
        });
    }
    parameters
}

type Object<'a> = IndexMap<String, &'a RawValue>;

fn read<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Option<T> {
    serde_json::from_str(raw.get()).ok()
}

struct Reader<'a> {
    root: &'a str,
    /// The objects that references lead through, by pointer.
    objects: HashMap<String, Object<'a>>,
    references_left: usize,
}

impl<'a> Reader<'a> {
    fn shape(&mut self, schema: &'a str) -> Shape<'a> {
        self.references_left = MOST_REFERENCES;
        self.merged(Shape::default(), schema, 0)
    }

    /// `shape` with what `schema` says besides.
    fn merged(&mut self, mut shape: Shape<'a>, schema: &'a str, depth: usize) -> Shape<'a> {
        let keywords = serde_json::from_str::<Object>(schema).ok().filter(|_| depth < MOST_DEPTH);
        let list = |raw: &'a RawValue| read::<Vec<&RawValue>>(raw).unwrap_or_else(|| vec![raw]);
        let mut parts = Vec::new();
        for (keyword, raw) in keywords.into_iter().flatten() {
            let mut inner = |raw: &'a RawValue| self.merged(Shape::default(), raw.get(), depth + 1);
            match keyword.as_str() {
                "type" => shape.types.extend(list(raw).into_iter().filter_map(read::<String>)),
                "description" => shape.description = shape.description.or_else(|| read(raw)),
                "enum" => shape.values.extend(list(raw)),
                "const" => shape.values.push(raw),
                "items" | "prefixItems" => shape.items.extend(list(raw).into_iter().map(inner)),
                "anyOf" | "oneOf" => shape.variants.extend(list(raw).into_iter().map(&mut inner)),
                "properties" => shape.properties.extend(read::<Object>(raw).unwrap_or_default()),
                "required" => shape.required.extend(read::<Vec<String>>(raw).unwrap_or_default()),
                "allOf" => parts.extend(list(raw).into_iter().map(RawValue::get)),
                "$ref" => parts.extend(read::<String>(raw).and_then(|own| self.follow(&own))),
                _ => {}
            }
        }
        parts.into_iter().fold(shape, |shape, part| self.merged(shape, part, depth + 1))
    }

    fn follow(&mut self, reference: &str) -> Option<&'a str> {
        self.references_left = self.references_left.checked_sub(1)?;
        let pointer = percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
        let (mut text, mut passed) = (self.root, String::new());
        for step in pointer.split('/').skip(1) {
            let object = self.objects.entry(passed.clone()).or_insert_with(|| {
                let items = || serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default();
                let numbered =
                    || items().into_iter().zip(0..).map(|(own, at)| (format!("{at}"), own));
                serde_json::from_str(text).unwrap_or_else(|_| numbered().collect())
            });
            text = object.get(&step.replace("~1", "/").replace("~0", "~"))?.get();
            passed.extend(["/", step]);
        }
        Some(text)
    }
}

/// The parts of a JSON Schema that say what kind of value it takes.
#[derive(Default)]
struct Shape<'a> {
    types: IndexSet<String>,
    description: Option<String>,
    values: Vec<&'a RawValue>,
    items: Vec<Self>,
    properties: Object<'a>,
    required: IndexSet<String>,
    variants: Vec<Self>,
}

impl Shape<'_> {
    fn requires(&self, name: &str) -> bool {
        let in_each = self.variants.iter().all(|variant| variant.requires(name));
        self.required.contains(name) || (in_each && !self.variants.is_empty())
    }

    fn kind(&self) -> String {
        let either = |kinds: IndexSet<String>| Vec::from_iter(kinds).join("|");
        let is_listed = |shape: &Self| (1..=MOST_CHOICES).contains(&shape.choices().len());
        let literal = |raw: &&RawValue| {
            read::<String>(raw).map_or_else(|| raw.get().to_owned(), |text| format!("'{text}'"))
        };
        let has_variants = !self.variants.is_empty() && (self.types.is_empty() || is_listed(self));
        match () {
            () if !self.values.is_empty() && is_listed(self) => {
                either(self.values.iter().map(literal).collect())
            }
            () if !self.items.is_empty() => {
                match either(self.items.iter().map(Self::kind).collect()) {
                    several if several.contains('|') => format!("({several})[]"),
                    one => format!("{one}[]"),
                }
            }
            () if !self.properties.is_empty() => {
                format!(
                    "{{{}}}",
                    Vec::from_iter(self.properties.keys().map(String::as_str)).join(",")
                )
            }
            () if has_variants => either(self.variants.iter().map(Self::kind).collect()),
            () if self.types.is_empty() => "any".to_owned(),
            () => either(self.types.clone()),
        }
    }

    fn choices(&self) -> Vec<String> {
        let text = |raw: &&RawValue| read(raw).unwrap_or_else(|| raw.get().to_owned());
        self.values.iter().map(text).chain(self.variants.iter().flat_map(Self::choices)).collect()
    }
}

#[cfg(test)]
mod tests {
    fn shown(schema: &str) -> String {
        let line = |own: super::Parameter| {
            format!("{}{}: {}", own.name, if own.required { "" } else { "?" }, own.kind)
        };
        super::of(schema).into_iter().map(line).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn the_root_may_be_made_of_other_schemas() {
        let input = r##""$defs": {"A": {"$ref": "#/$defs/B%20b"}, "B b": {"properties": {"id": {"type": "string"}}, "required": ["id"]}}"##;
        for root in
            [r##""$ref": "#/$defs/A""##, r##""allOf": [{"$ref": "#/$defs/A"}], "required": null"##]
        {
            assert_eq!(shown(&format!("{{{root}, {input}}}")), "id: string");
        }
        let either = r#"{"oneOf": [{"properties": {"a": {}, "b": {}}, "required": ["a", "b"]}, {"properties": {"a": {}}, "required": ["a"]}]}"#;
        assert_eq!(shown(either), "a: any, b?: any");
    }

    #[test]
    fn values_are_shown_as_a_call_must_give_them() {
        for (schema, kind) in [
            (r#"{"enum": [1, 12345678901234567890123]}"#, "1|12345678901234567890123"),
            (r#"{"anyOf": [{"type": "integer"}, {"enum": ["auto"]}]}"#, "integer|'auto'"),
            (r#"{"type": "string", "oneOf": [{"const": "a"}, {"const": "b"}]}"#, "'a'|'b'"),
            (
                r#"{"type": "array", "items": [{"type": "number"}, {"type": "string"}]}"#,
                "(number|string)[]",
            ),
            (r#"{"type": "array", "items": true}"#, "any[]"),
            (r##"{"$ref": "#/properties/p"}"##, "any"),
        ] {
            assert_eq!(
                shown(&format!(r#"{{"properties": {{"p": {schema}}}}}"#)),
                format!("p?: {kind}")
            );
        }
    }
}
