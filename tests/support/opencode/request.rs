//! One request of OpenCode's, as the model gets it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request(pub Value);

impl Request {
    /// The names in its list of tools.
    pub fn functions(&self) -> Vec<&str> {
        self.definitions().map(|function| function["name"].as_str().unwrap()).collect()
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Value> {
        self.0["tools"].as_array().into_iter().flatten().map(|tool| &tool["function"])
    }

    /// Its tools and those in the catalog of code mode, sorted, without `execute` itself.
    pub fn offered(&self) -> Vec<String> {
        static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m)^\s*- tools[.\["]+([\w-]+)[\].\["]+([\w-]+)"#).unwrap()
        });
        let mut names: Vec<String> = self.functions().into_iter().map(str::to_owned).collect();
        names.retain(|name| name != "execute");
        // Version 2 has the catalog in the system prompt, and version 1 in the tool's description.
        let execute = self.definitions().filter(|function| function["name"] == "execute");
        let catalogs = execute.map(|function| &function["description"]);
        for catalog in catalogs.chain([&self.0["messages"][0]["content"]]) {
            let paths = SIGNATURE.captures_iter(catalog.as_str().unwrap_or_default());
            names.extend(paths.map(|path| format!("{}_{}", &path[1], &path[2])));
        }
        names.sort_unstable();
        names
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.offered().iter().any(|name| name == tool)
    }

    /// The tools of the mock servers among those offered.
    pub fn server_tools(&self) -> Vec<String> {
        self.offered().into_iter().filter(|name| name.ends_with("_item")).collect()
    }

    /// The text of all messages with this role.
    pub fn said_by(&self, role: &str) -> String {
        let messages = self.0["messages"].as_array().unwrap().iter();
        let mut texts = Vec::new();
        for message in messages.filter(|message| message["role"] == role) {
            match &message["content"] {
                Value::Array(parts) => {
                    texts.extend(parts.iter().filter_map(|part| part["text"].as_str()));
                }
                content => texts.extend(content.as_str()),
            }
        }
        texts.join("\n")
    }

    /// All of it, as it went over the wire.
    pub fn text(&self) -> String {
        self.0.to_string()
    }
}
