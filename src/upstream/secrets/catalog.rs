//! Masks a catalog, and leaves its tools callable.

use serde_json::Value;

use super::{Secrets, is_one_word, looks_random, mask_words, parts};
use crate::base::maps::HashSet;
use crate::mcp::catalog::Catalog;

/// What a string in a catalog is for.
#[derive(Clone, Copy)]
enum Role {
    /// Words for a reader.
    Prose,
    /// A value that a call may have to repeat, such as an item of an `enum`.
    Choice,
    /// Any other value, such as a default or a URI.
    Data,
    /// A name, or a word of JSON Schema.
    Structure,
}

impl Role {
    fn of(key: &str) -> Self {
        match key {
            "description" | "title" | "instructions" => Self::Prose,
            "enum" | "const" => Self::Choice,
            "name" | "type" | "required" | "format" | "$ref" | "$schema" | "protocolVersion" => {
                Self::Structure
            }
            _ => Self::Data,
        }
    }
}

impl Secrets {
    /// A catalog's JSON with the likely secrets hidden, or `None` if it holds none.
    pub fn scrub_catalog(&self, catalog: &Catalog) -> Option<String> {
        let mut value = serde_json::to_value(catalog).unwrap_or_default();
        let secrets = self.with_learned().without_settings(&value);
        secrets.mask(&mut value, Role::Data).then(|| value.to_string())
    }

    /// A value that a schema offers as one choice among several is a setting.
    fn without_settings(mut self, catalog: &Value) -> Self {
        let mut choices = HashSet::default();
        collect_choices(catalog, &mut choices);
        let is_secret = |value: &String| {
            !choices.contains(value.as_str())
                || looks_random(value)
                || (self.passwords.contains(value) && !is_one_word(value))
        };
        self.certain.retain(is_secret);
        self.likely.retain(is_secret);
        self
    }

    /// Returns whether it changed anything.
    fn mask(&self, value: &mut Value, role: Role) -> bool {
        match value {
            Value::String(text) => {
                let masked = self.masked(text, role);
                std::mem::replace(text, masked) != *text
            }
            Value::Array(items) => {
                items.iter_mut().fold(false, |any, item| self.mask(item, role) | any)
            }
            Value::Object(members) => members
                .iter_mut()
                .fold(false, |any, (key, member)| self.mask(member, Role::of(key)) | any),
            _ => false,
        }
    }

    fn masked(&self, text: &str, role: Role) -> String {
        let secrets = match role {
            Role::Prose => &self.likely,
            // A password of `admin` does not make a role of that name a secret.
            Role::Choice if is_one_word(text) && !looks_random(text) => return text.to_owned(),
            // What a server puts in a tool's name is a setting. Hiding it would make the tool uncallable.
            Role::Structure if !text.contains([':', '=', ' ']) => return text.to_owned(),
            Role::Choice | Role::Data | Role::Structure => &self.certain,
        };
        parts::mask_passwords(&mask_words(text, secrets))
    }
}

fn collect_choices<'a>(value: &'a Value, choices: &mut HashSet<&'a str>) {
    let listed = value.get("enum").and_then(Value::as_array).filter(|items| items.len() > 1);
    choices.extend(listed.into_iter().flatten().filter_map(Value::as_str));
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_choices(item, choices)),
        Value::Object(members) => {
            members.values().for_each(|member| collect_choices(member, choices))
        }
        _ => {}
    }
}
