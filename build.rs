//! Converts the profiles and joins the plugin for embedding.

#![allow(clippy::disallowed_methods)]

use std::collections::{BTreeMap, BTreeSet};
use std::env::var;
use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=data/profiles.toml");
    let profiles = std::fs::read_to_string("data/profiles.toml")?.parse::<toml::Table>();
    let profiles = profiles.map_err(|fault| format!("data/profiles.toml: {fault}"))?;
    std::fs::write(
        Path::new(&var("OUT_DIR")?).join("profiles.json"),
        serde_json::to_string(&profiles)?,
    )?;

    println!("cargo::rerun-if-changed=plugin/src");
    std::fs::write(Path::new(&var("OUT_DIR")?).join("mcp-triage.js"), joined_plugin()?)?;
    Ok(())
}

/// The plugin's modules as one file, without the imports and exports between them.
fn joined_plugin() -> Result<String, Box<dyn std::error::Error>> {
    let mut modules = Modules::default();
    modules.add("index.js")?;
    let release = var("CARGO_PKG_VERSION")?;
    let mut joined = format!(
        "// Written by mcp-triage {release}: its OpenCode plugin, which keeps MCP tools out of requests.\n\
         // The config's entries for mcp-triage need it. `mcp-triage uninstall` removes both.\n\
         // Its source is `plugin/src` in the mcp-triage crate.\n"
    );
    for (source, names) in &modules.node_imports {
        let names = Vec::from_iter(names.iter().map(String::as_str)).join(", ");
        joined.push_str(&format!("import {{ {names} }} from \"{source}\";\n"));
    }
    let placeholder = "const RELEASE = \"0.0.0\";";
    if !modules.code.contains(placeholder) {
        return Err(format!("plugin/src lacks `{placeholder}`").into());
    }
    joined.push_str(&modules.code.replace(placeholder, &format!("const RELEASE = \"{release}\";")));
    Ok(joined)
}

#[derive(Default)]
struct Modules {
    added: BTreeSet<String>,
    /// A name may be imported only once in a file, so these are gathered at its top.
    node_imports: BTreeMap<String, BTreeSet<String>>,
    code: String,
}

impl Modules {
    /// Adds a module after those that it imports.
    fn add(&mut self, file: &str) -> std::io::Result<()> {
        if !self.added.insert(file.to_owned()) {
            return Ok(());
        }
        let mut code = String::from("\n");
        for line in std::fs::read_to_string(Path::new("plugin/src").join(file))?.lines() {
            if let Some((names, source)) = import_in(line) {
                if let Some(module) = source.strip_prefix("./") {
                    self.add(module)?;
                } else {
                    let known = self.node_imports.entry(source.to_owned()).or_default();
                    known.extend(names.split(", ").map(str::to_owned));
                }
            } else if !line.starts_with("/** @import ") {
                let bare = line.strip_prefix("export ").filter(|rest| !rest.starts_with("default"));
                code.extend([bare.unwrap_or(line), "\n"]);
            }
        }
        self.code.push_str(&code);
        Ok(())
    }
}

/// `("a, b", "./c.js")` for `import { a, b } from "./c.js";`.
fn import_in(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix("import { ")?.strip_suffix("\";")?.split_once(" } from \"")
}
