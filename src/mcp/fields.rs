//! The arguments that a model gave one of our tools. A slip in them must never run a call that it
//! did not mean, and what is meant for a server stays text, so that no number is rounded.

use serde::Deserialize;
use serde_json::Value;

use super::catalog::{Tool, Verbatim};
use super::lenient::read_leniently;
use crate::base::maps::IndexMap;
use crate::base::text::{listed, one_line};

/// How many tools a search gives unless it is told otherwise, and the most it gives.
const USUAL_HITS: usize = 5;
const MOST_HITS: usize = 50;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Fields(IndexMap<String, Verbatim>);

/// The parameters of `tools/call`.
#[derive(Default, Deserialize)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Option<Fields>,
    #[serde(rename = "_meta")]
    pub meta: Option<Verbatim>,
}

/// Models often fill in every field, so an empty one counts as absent.
fn is_empty(value: &Verbatim) -> bool {
    let bare =
        value.text().trim_matches(|c: char| matches!(c, ' ' | '\t' | '"' | '{' | '}' | '[' | ']'));
    bare.is_empty() || value.text() == "null"
}

impl Fields {
    fn get(&self, key: &str) -> Option<&Verbatim> {
        // There are a few fields, so this beats hashing.
        self.0
            .iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
            .filter(|value| !is_empty(value))
    }

    pub fn text(&self, key: &str) -> Result<Option<String>, String> {
        let given = self.get(key).filter(|value| value.text() != "false");
        let text = given
            .map(|value| value.parse::<String>().ok_or_else(|| format!("{key} must be a string.")));
        Ok(text.transpose()?.map(|text| text.trim().to_owned()))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.text().trim_matches('"').parse().ok()
    }

    pub fn limit(&self) -> usize {
        let number = self
            .get("limit")
            .and_then(|value| value.text().trim_matches(['"', ' ']).parse::<f64>().ok());
        number
            .filter(|number| *number >= 1.0)
            .map_or(USUAL_HITS, |number| (number as usize).min(MOST_HITS))
    }

    pub fn has_call_arguments(&self) -> bool {
        self.get("args").or(self.get("arguments")).is_some()
    }

    /// The fields that say something, and are neither among `known` nor a call's arguments.
    pub fn strays(&self, known: &[&str]) -> Option<String> {
        let is_stray = |key: &&String| {
            !known.contains(&key.as_str())
                && !matches!(key.as_str(), "args" | "arguments")
                && !is_empty(&self.0[*key])
        };
        let names: Vec<&String> = self.0.keys().filter(is_stray).collect();
        (!names.is_empty()).then(|| one_line(&listed(names), 200))
    }

    /// The object for `tool` itself, from `args` or `arguments`. Of our own fields, those in
    /// `naming` choose the tool, and those in `unused` mean nothing in a call.
    pub fn call_arguments(
        &self,
        tool: &Tool,
        naming: &[&str],
        unused: &[&str],
    ) -> Result<Verbatim, String> {
        let [args, arguments] =
            ["args", "arguments"].map(|key| self.get(key).map(as_object).transpose());
        let given = match (args?, arguments?) {
            (Some(one), Some(other)) if one.compact() != other.compact() => {
                return Err(
                    "Nothing was run: args and arguments differ. Give only args.".to_owned()
                );
            }
            (one, other) => one.or(other).unwrap_or_else(|| Verbatim::of(&serde_json::Map::new())),
        };
        // A `limit` beside `tool` is that tool's own, if it takes one and has not got it.
        let is_misplaced = |key: &str| {
            self.get(key).is_some_and(|value| value.text() != "false")
                && given.member(key).is_none()
                && tool.parameters().iter().any(|parameter| parameter.name == key)
        };
        let harmless = unused.iter().filter(|key| !is_misplaced(key));
        match self.strays(&Vec::from_iter(naming.iter().chain(harmless).copied())) {
            Some(strays) => Err(format!(
                "Nothing was run. Put the tool's parameters ({strays}) inside args, and call again."
            )),
            None => Ok(given),
        }
    }
}

/// An object, or text that nearly is one.
fn as_object(given: &Verbatim) -> Result<Verbatim, String> {
    let text = given.text().starts_with('"').then(|| given.parse::<String>()).flatten();
    let value = match text {
        // A message is one line, and JSON has line breaks only as spacing.
        Some(text) if serde_json::from_str::<Verbatim>(&text).is_ok() => {
            serde_json::from_str(&text.replace(['\n', '\r'], " "))
                .map_err(|fault| fault.to_string())?
        }
        Some(text) => Verbatim::of::<Value>(&read_leniently(&text)?),
        None => given.clone(),
    };
    let problem = || "The arguments must be an object, such as {\"id\": \"1\"}.".to_owned();
    Some(value).filter(|value| value.text().starts_with('{')).ok_or_else(problem)
}
