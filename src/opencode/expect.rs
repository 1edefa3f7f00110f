//! Reads typed values out of a parsed config. A fault names the key, never its value.

use super::Action;
use crate::base::maps::IndexMap;
use crate::base::text::listed;
use crate::document::{Fault, Node, Value};

pub type Checked<T> = Result<T, Fault>;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub node: &'a Node,
    pub key: &'a str,
    parent: Option<&'a Field<'a>>,
}

impl<'a> Field<'a> {
    pub fn root(node: &'a Node) -> Self {
        Self { node, key: "", parent: None }
    }

    pub fn path(&self) -> Vec<String> {
        let Some(parent) = self.parent else { return Vec::new() };
        let mut path = parent.path();
        path.push(self.key.to_owned());
        path
    }

    pub fn fault(&self, problem: &str) -> Fault {
        let path = self.path().join(".");
        let subject =
            if path.is_empty() { "the top level".to_owned() } else { format!("`{path}`") };
        Fault::new(self.node.range.start, format!("{subject} {problem}"))
    }

    pub fn get(&'a self, key: &'a str) -> Option<Field<'a>> {
        self.node.get(key).map(|node| Field { node, key, parent: Some(self) })
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Field) -> Checked<T>,
    ) -> Checked<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    pub fn required<T>(&self, key: &str, read: impl FnOnce(&Field) -> Checked<T>) -> Checked<T> {
        self.optional(key, read)?.ok_or_else(|| self.fault(&format!("lacks `{key}`")))
    }

    pub fn entries(&'a self) -> Checked<Vec<Field<'a>>> {
        let map = self.node.as_map().ok_or_else(|| self.fault("must be an object"))?;
        Ok(map
            .entries()
            .into_iter()
            .map(|(key, node)| Field { node, key, parent: Some(self) })
            .collect())
    }

    /// A fault in an item names the list.
    pub fn items(&self) -> Checked<Vec<Field<'a>>> {
        let items = self.node.as_list().ok_or_else(|| self.fault("must be a list"))?;
        Ok(items.iter().map(|node| Field { node, ..*self }).collect())
    }

    pub fn map_of<T>(&self, read: impl Fn(&Field) -> Checked<T>) -> Checked<IndexMap<String, T>> {
        self.entries()?.iter().map(|field| Ok((field.key.to_owned(), read(field)?))).collect()
    }

    pub fn one_of(&self, words: &[&str]) -> Checked<usize> {
        let found = words.iter().position(|word| self.node.as_str() == Some(word));
        found.ok_or_else(|| self.fault(&format!("must be one of: {}", listed(words))))
    }
}

pub fn object(field: &Field) -> Checked<()> {
    field.entries().map(drop)
}

pub fn text(field: &Field) -> Checked<String> {
    field.node.as_str().map(str::to_owned).ok_or_else(|| field.fault("must be a string"))
}

pub fn flag(field: &Field) -> Checked<bool> {
    field.node.as_bool().ok_or_else(|| field.fault("must be true or false"))
}

pub fn number(field: &Field) -> Checked<f64> {
    match field.node.value {
        Value::Number(number) if number.is_finite() => Ok(number),
        _ => Err(field.fault("must be a number")),
    }
}

pub fn natural(field: &Field) -> Checked<u64> {
    let whole = number(field).ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    whole.map(|number| number as u64).ok_or_else(|| field.fault("must be a whole number"))
}

pub fn positive(field: &Field) -> Checked<u64> {
    let value = natural(field).ok().filter(|number| *number > 0);
    value.ok_or_else(|| field.fault("must be a whole number above 0"))
}

pub fn texts(field: &Field) -> Checked<Vec<String>> {
    let items = field.node.as_list().and_then(|items| {
        items.iter().map(|item| item.as_str().map(str::to_owned)).collect::<Option<Vec<_>>>()
    });
    items.ok_or_else(|| field.fault("must be a list of strings"))
}

pub fn action(field: &Field) -> Checked<Action> {
    let all = [Action::Deny, Action::Ask, Action::Allow];
    Ok(all[field.one_of(&all.map(Action::word))?])
}

/// Says whether a value came out of a placeholder, and so may be a secret.
pub type Pasted<'a> = &'a dyn Fn(&Node) -> bool;
