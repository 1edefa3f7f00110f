//! A schema as a short type, in the manner of TypeScript: `(id: string, order?: 'asc'|'desc')`.
//!
//! What is shown is true, and what had to be left out is reported.

use serde_json::value::RawValue;

use super::schema::{Reader, Shape};
use crate::base::maps::IndexSet;
use crate::base::text::{listed, one_line, printable};

/// How much of an object's inside is written.
#[derive(Clone, Copy)]
enum Detail {
    /// Types for this many levels. Below them, `{kind: 'move', from, to?}`.
    Levels(usize),
    /// Only what tells the branches of a union apart: `{kind: 'move', …}`.
    Constants,
}

/// Each parameter gets the first of these with which it fits in so many bytes.
const ATTEMPTS: [(Detail, usize); 4] = [
    (Detail::Levels(3), 240),
    (Detail::Levels(1), 240),
    (Detail::Levels(0), 400),
    (Detail::Constants, 1500),
];
const LONGEST_LIST_OF_VALUES: usize = 400;
const LONGEST_PARAMETER_LIST: usize = 3000;
const LONGEST_NAME: usize = 100;
/// An array may be of arrays of its own type, with no object between them.
const MOST_NESTING: usize = 12;

pub struct TypeText {
    pub text: String,
    pub is_shortened: bool,
}

/// A tool's parameters in brackets.
pub fn parameter_list(schema: &str) -> TypeText {
    let mut writer = Writer::new(schema);
    let root = writer.reader.root();
    let text = writer.parameter_list(&root, 0);
    TypeText { text, is_shortened: writer.is_shortened }
}

/// Writes the types of one schema.
pub struct Writer<'a> {
    pub reader: Reader<'a>,
    pub is_shortened: bool,
    /// For the parameters of all branches together.
    list_bytes_left: usize,
    /// For the type that is being tried. A method gives `None` once they are spent.
    type_bytes_left: usize,
}

impl<'a> Writer<'a> {
    pub fn new(schema: &'a str) -> Self {
        Self {
            reader: Reader::new(schema),
            is_shortened: false,
            list_bytes_left: LONGEST_PARAMETER_LIST,
            type_bytes_left: 0,
        }
    }

    fn parameter_list(&mut self, shape: &Shape<'a>, nesting: usize) -> String {
        self.is_shortened |= shape.is_incomplete;
        let mut parts = Vec::new();
        if has_keys(shape) || shape.unions.is_empty() {
            parts.push(format!("({})", self.parameters(shape)));
        }
        for union in &shape.unions {
            let mut branches = IndexSet::default();
            for schema in union {
                if self.list_bytes_left == 0 || nesting == MOST_NESTING {
                    branches.insert(self.ellipsis());
                    break;
                }
                self.list_bytes_left = self.list_bytes_left.saturating_sub("() or ".len());
                let branch = self.branch(shape, schema);
                branches.insert(self.parameter_list(&branch, nesting + 1));
            }
            parts.push(Vec::from_iter(branches).join(" or "));
        }
        parts.join(" and one of ")
    }

    /// Where there is no room for all, the required ones have it first.
    fn parameters(&mut self, shape: &Shape<'a>) -> String {
        let mut by_need: Vec<_> = shape.properties.iter().enumerate().collect();
        by_need.sort_by_key(|(_, (name, _))| !shape.required.contains(*name));
        let mut written = Vec::new();
        for (position, (name, schemas)) in by_need {
            if self.list_bytes_left == 0 {
                break;
            }
            let parameter = format!("{}: {}", label(name, shape), self.type_of(schemas));
            self.list_bytes_left = self.list_bytes_left.saturating_sub(parameter.len());
            written.push((position, parameter));
        }
        written.sort();
        let left_out = shape.properties.len() - written.len();
        let mut parameters: Vec<String> = written.into_iter().map(|(_, text)| text).collect();
        if left_out > 0 {
            parameters.push(format!("{} {left_out} more", self.ellipsis()));
        }
        if let Some(schema) = shape.other_keys {
            parameters.push(format!("{}: {}", other_keys_label(shape), self.type_of(&[schema])));
        }
        listed(parameters)
    }

    /// The type of a value that must meet each of `schemas`.
    pub fn type_of(&mut self, schemas: &[&'a str]) -> String {
        let shape = self.reader.shape(schemas);
        let was_shortened = self.is_shortened;
        for (detail, room) in ATTEMPTS {
            (self.is_shortened, self.type_bytes_left) = (was_shortened, room);
            if let Some(text) = self.any_type(&shape, detail, 0) {
                return text;
            }
        }
        self.ellipsis()
    }

    fn any_type(&mut self, shape: &Shape<'a>, detail: Detail, nesting: usize) -> Option<String> {
        if nesting > MOST_NESTING {
            return self.counted_ellipsis();
        }
        self.is_shortened |= shape.is_incomplete;
        if !shape.values.is_empty() {
            let values = self.values(&shape.values);
            return self.spend(values);
        }
        let mut parts = Vec::new();
        if has_keys(shape) || shape.unions.is_empty() {
            parts.push(self.plain_type(shape, detail, nesting)?);
        }
        for union in &shape.unions {
            let mut branches = IndexSet::default();
            for schema in union {
                let branch = self.branch(shape, schema);
                branches.insert(self.any_type(&branch, detail, nesting + 1)?);
            }
            parts.push(Vec::from_iter(branches).join("|"));
        }
        Some(parts.join(" and one of "))
    }

    /// The type of a shape, apart from its unions.
    fn plain_type(&mut self, shape: &Shape<'a>, detail: Detail, nesting: usize) -> Option<String> {
        let mut types: Vec<&str> = shape.types.iter().map(String::as_str).collect();
        if types.is_empty() {
            types.push(implied_type(shape));
        }
        let mut written = Vec::new();
        for name in types {
            written.push(match name {
                "array" if !shape.tuple.is_empty() => self.tuple(shape, detail, nesting)?,
                "array" => self.array(shape, detail, nesting)?,
                "object" => self.object(shape, detail, nesting)?,
                _ => self.spend(one_line(name, LONGEST_NAME))?,
            });
        }
        Some(written.join("|"))
    }

    fn array(&mut self, shape: &Shape<'a>, detail: Detail, nesting: usize) -> Option<String> {
        let mut types = IndexSet::default();
        for schema in &shape.items {
            let item = self.reader.shape(&[schema]);
            types.insert(self.any_type(&item, detail, nesting + 1)?);
        }
        let item = Vec::from_iter(types).join("|");
        if item.is_empty() {
            self.spend("any[]".to_owned())
        } else if item.contains('|') {
            Some(format!("({item})[]"))
        } else {
            Some(format!("{item}[]"))
        }
    }

    fn tuple(&mut self, shape: &Shape<'a>, detail: Detail, nesting: usize) -> Option<String> {
        let mut types = Vec::new();
        for schema in &shape.tuple {
            let item = self.reader.shape(&[schema]);
            types.push(self.any_type(&item, detail, nesting + 1)?);
        }
        if !shape.items.is_empty() {
            types.push(format!("...{}", self.array(shape, detail, nesting)?));
        }
        Some(format!("[{}]", listed(types)))
    }

    fn object(&mut self, shape: &Shape<'a>, detail: Detail, nesting: usize) -> Option<String> {
        let inner_detail = match detail {
            Detail::Levels(levels) => Detail::Levels(levels.saturating_sub(1)),
            Detail::Constants => Detail::Constants,
        };
        let mut fields = Vec::new();
        for (name, schemas) in &shape.properties {
            let value = self.reader.shape(schemas);
            if value.values.len() == 1 || matches!(detail, Detail::Levels(1..)) {
                let label = self.spend(label(name, shape))?;
                let value = self.any_type(&value, inner_detail, nesting + 1)?;
                fields.push(format!("{label}: {value}"));
            } else if matches!(detail, Detail::Levels(0)) {
                self.is_shortened = true;
                fields.push(self.spend(label(name, shape))?);
            }
        }
        if fields.len() < shape.properties.len() {
            fields.push(self.counted_ellipsis()?);
        }
        // An object whose schema names no key is meant to take any.
        let is_open = shape.properties.is_empty() && !shape.is_closed;
        if let Some(schema) = shape.other_keys.or(is_open.then_some("true")) {
            let label = self.spend(other_keys_label(shape).to_owned())?;
            let value = self.reader.shape(&[schema]);
            fields.push(format!("{label}: {}", self.any_type(&value, inner_detail, nesting + 1)?));
        }
        Some(format!("{{{}}}", listed(fields)))
    }

    /// One branch of a union, with what the schema around it says of the same value.
    ///
    /// `{"required": ["id"]}` beside `"properties": {"id": …}` is shown as `(id: string)`.
    fn branch(&mut self, around: &Shape<'a>, schema: &'a str) -> Shape<'a> {
        let mut branch = self.reader.shape(&[schema]);
        if branch.types.is_empty() {
            branch.types.clone_from(&around.types);
        }
        if branch.items.is_empty() {
            branch.items.clone_from(&around.items);
        }
        for name in &branch.required {
            branch.properties.entry(name.clone()).or_default();
        }
        for (name, schemas) in &mut branch.properties {
            schemas.extend(around.properties.get(name).into_iter().flatten());
            if around.required.contains(name) {
                branch.required.insert(name.clone());
            }
        }
        branch
    }

    fn values(&mut self, values: &[&RawValue]) -> String {
        let mut literals = Vec::new();
        let mut length = 0;
        for value in values {
            length += value.get().len() + 1;
            if length > LONGEST_LIST_OF_VALUES {
                literals.push(self.ellipsis());
                break;
            }
            literals.push(literal(value));
        }
        literals.join("|")
    }

    /// Counts `text`, and a separator, against the room of the type that is being tried.
    fn spend(&mut self, text: String) -> Option<String> {
        self.type_bytes_left = self.type_bytes_left.checked_sub(text.len() + 2)?;
        Some(text)
    }

    fn ellipsis(&mut self) -> String {
        self.is_shortened = true;
        "…".to_owned()
    }

    fn counted_ellipsis(&mut self) -> Option<String> {
        let ellipsis = self.ellipsis();
        self.spend(ellipsis)
    }
}

fn has_keys(shape: &Shape) -> bool {
    !shape.properties.is_empty() || shape.other_keys.is_some()
}

fn implied_type(shape: &Shape) -> &'static str {
    if has_keys(shape) {
        "object"
    } else if !shape.items.is_empty() || !shape.tuple.is_empty() {
        "array"
    } else if shape.is_incomplete {
        "…"
    } else {
        "any"
    }
}

/// `name`, or `name?` for one that may be left out.
pub fn label(name: &str, object: &Shape) -> String {
    let mark = if object.required.contains(name) { "" } else { "?" };
    format!("{}{mark}", one_line(name, LONGEST_NAME))
}

fn other_keys_label(object: &Shape) -> &'static str {
    if object.properties.is_empty() { "[any key]" } else { "[any other key]" }
}

/// `'text'` where that is unambiguous, and otherwise JSON.
fn literal(value: &RawValue) -> String {
    let is_plain = |text: &String| !text.contains(|c: char| c == '\'' || c.is_control());
    let written = match serde_json::from_str::<String>(value.get()).ok().filter(is_plain) {
        Some(text) => format!("'{text}'"),
        None => value.get().replace('\n', " "),
    };
    printable(&written)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::parameter_list;

    /// The text, and whether it is whole.
    fn shown(schema: &str) -> (String, bool) {
        let list = parameter_list(schema);
        (list.text, !list.is_shortened)
    }

    fn whole(text: &str) -> (String, bool) {
        (text.to_owned(), true)
    }

    #[test]
    fn the_root_may_be_made_of_other_schemas() {
        let definitions = r##""$defs": {"A": {"$ref": "#/$defs/B%20b"}, "B b": {"properties": {"id": {"type": "string"}}, "required": ["id"]}}"##;
        for root in
            [r##""$ref": "#/$defs/A""##, r##""allOf": [{"$ref": "#/$defs/A"}], "required": null"##]
        {
            assert_eq!(shown(&format!("{{{root}, {definitions}}}")), whole("(id: string)"));
        }
    }

    #[test]
    fn each_branch_of_a_union_is_shown_with_its_constants() {
        let branch = |action: &str, field: &str| json!({"properties": {"action": {"const": action}, field: {"type": "string"}}, "required": ["action", field]});
        let union = json!({"oneOf": [branch("start", "command"), branch("stop", "ticket")]});
        assert_eq!(
            shown(&union.to_string()),
            whole("(action: 'start', command: string) or (action: 'stop', ticket: string)")
        );
        assert_eq!(
            shown(&json!({"properties": {"job": union}}).to_string()),
            whole("(job?: {action: 'start', command: string}|{action: 'stop', ticket: string})")
        );
    }

    #[test]
    fn a_choice_between_required_parameters_is_shown() {
        let schema = r#"{"properties": {"id": {"type": "integer"}, "url": {"type": "string"}}, "anyOf": [{"required": ["id"]}, {"required": ["url"]}]}"#;
        assert_eq!(
            shown(schema),
            whole("(id?: integer, url?: string) and one of (id: integer) or (url: string)")
        );
    }

    #[test]
    fn an_object_that_takes_any_keys_says_so() {
        assert_eq!(shown(r#"{"type": "object"}"#), whole("()"));
        assert_eq!(
            shown(r#"{"additionalProperties": {"type": "string"}}"#),
            whole("([any key]: string)")
        );
        assert_eq!(
            shown(r#"{"properties": {"p": {"type": "object"}}, "additionalProperties": true}"#),
            whole("(p?: {[any key]: any}, [any other key]: any)")
        );
    }

    #[test]
    fn a_required_key_that_is_not_described_is_shown() {
        assert_eq!(shown(r#"{"type": "object", "required": ["id"]}"#), whole("(id: any)"));
    }

    #[test]
    fn values_are_shown_as_a_call_must_give_them() {
        for (schema, text) in [
            (r#"{"enum": [1, 12345678901234567890123]}"#, "1|12345678901234567890123"),
            (r#"{"enum": ["it's", "a\nb"]}"#, r#""it's"|"a\nb""#),
            (r#"{"anyOf": [{"type": "integer"}, {"enum": ["auto"]}]}"#, "integer|'auto'"),
            (r#"{"type": "string", "oneOf": [{"const": "a"}, {"const": "b"}]}"#, "'a'|'b'"),
            (r#"{"items": [{"type": "number"}, {"type": "string"}]}"#, "[number, string]"),
            (r#"{"prefixItems": [{"const": "in"}], "items": {}}"#, "['in', ...any[]]"),
            (r#"{"type": ["array", "null"], "items": true}"#, "any[]|null"),
        ] {
            let list = shown(&format!(r#"{{"properties": {{"p": {schema}}}}}"#));
            assert_eq!(list, whole(&format!("(p?: {text})")));
        }
    }

    #[test]
    fn a_long_list_of_values_is_not_shown_as_any_string() {
        let values: Vec<String> = (0..500).map(|number| format!("zone-{number}")).collect();
        let (text, is_whole) = shown(&json!({"properties": {"p": {"enum": values}}}).to_string());
        assert!(text.starts_with("(p?: 'zone-0'|'zone-1'|") && text.ends_with("|…)"), "{text}");
        assert!(!is_whole);
    }

    #[test]
    fn a_large_union_keeps_every_constant() {
        let branch = |number: usize| json!({"properties": {"op": {"const": format!("op{number}")}, "parameters_of_it": {"type": "string"}}});
        let branches: Vec<_> = (0..40).map(branch).collect();
        let (text, is_whole) =
            shown(&json!({"properties": {"p": {"anyOf": branches}}}).to_string());
        assert!(text.ends_with("{op?: 'op38', …}|{op?: 'op39', …})"), "{text}");
        assert!(!is_whole);
    }

    #[test]
    fn required_parameters_come_before_the_cut() {
        let names = (0..2000).map(|number| (format!("p{number}"), json!({"type": "string"})));
        let schema = json!({"properties": serde_json::Map::from_iter(names), "required": ["p999"]});
        let (text, is_whole) = shown(&schema.to_string());
        assert!(text.contains("p999: string, … ") && text.len() < 4000, "{text}");
        assert!(!is_whole);
    }

    #[test]
    fn a_schema_that_holds_itself_is_short_and_says_that_it_is_cut() {
        for schema in [
            r##"{"properties": {"p": {"$ref": "#/properties/p"}}}"##,
            r##"{"properties": {"left": {"$ref": "#"}, "right": {"$ref": "#"}}}"##,
            r##"{"properties": {"p": {"items": {"$ref": "#/properties/p"}}}}"##,
            r##"{"oneOf": [{"$ref": "#"}, {"$ref": "#"}, {"$ref": "#"}]}"##,
            r##"{"allOf": [{"$ref": "#"}, {"$ref": "#"}, {"$ref": "#"}, {"$ref": "#"}]}"##,
        ] {
            let (text, is_whole) = shown(schema);
            assert!(text.len() < 4000 && !is_whole, "{schema}: {text}");
        }
    }
}
