//! A tool's top-level parameters, as a flat list to search.

use serde_json::value::RawValue;

use super::schema::{Reader, Shape};
use crate::base::maps::IndexMap;

/// One argument of a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    /// Every call needs it, whichever branch of a union it takes.
    pub required: bool,
    pub description: String,
    /// The allowed values, where the schema lists them.
    pub choices: Vec<String>,
    /// It is an object with named keys, or a list of such.
    pub is_nested: bool,
}

/// In the schema's order. Where the schema is a union, those of every branch are among them.
pub fn of(schema: &str) -> Vec<Parameter> {
    let mut reader = Reader::new(schema);
    let root = reader.root();
    let branches = branches_of(&root, &mut reader);
    let is_required = |name: &str| {
        let in_each_branch = branches.iter().all(|branch| branch.required.contains(name));
        root.required.contains(name) || (in_each_branch && !branches.is_empty())
    };

    let mut parameters: IndexMap<&str, Parameter> = IndexMap::default();
    for (name, schemas) in [&root].into_iter().chain(&branches).flat_map(|shape| &shape.properties)
    {
        let shape = reader.shape(schemas);
        let parameter = parameters.entry(name).or_insert_with(|| Parameter {
            name: name.clone(),
            required: is_required(name),
            description: shape.description.clone().unwrap_or_default(),
            choices: Vec::new(),
            is_nested: false,
        });
        let alternatives = branches_of(&shape, &mut reader);
        let values = [&shape].into_iter().chain(&alternatives).flat_map(|shape| &shape.values);
        parameter.choices.extend(values.map(|value| as_text(value)));
        let item = reader.shape(&shape.items);
        let mut inner = [&shape, &item].into_iter().chain(&alternatives);
        parameter.is_nested |= inner.any(|shape| !shape.properties.is_empty());
    }
    parameters.into_values().collect()
}

fn branches_of<'a>(shape: &Shape<'a>, reader: &mut Reader<'a>) -> Vec<Shape<'a>> {
    shape.unions.iter().flatten().map(|branch| reader.shape(&[branch])).collect()
}

fn as_text(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_parameter_of_a_union_is_required_only_if_each_branch_needs_it() {
        let schema = r#"{"oneOf": [
            {"properties": {"action": {"const": "start"}, "command": {}}, "required": ["action", "command"]},
            {"properties": {"action": {"const": "stop"}}, "required": ["action"]}
        ]}"#;
        let [action, command] = &super::of(schema)[..] else { panic!("there are two") };
        assert_eq!((action.required, command.required), (true, false));
        assert_eq!(action.choices, ["start", "stop"]);
    }
}
