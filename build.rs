//! Converts the profiles and joins the plugin for embedding, and sets the link order where the linker accepts it.

#![allow(clippy::disallowed_methods)]

use std::env::var;
use std::path::Path;
use std::process::Command;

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

    println!("cargo::rerun-if-changed=link-order.ld");
    let script = Path::new(&var("CARGO_MANIFEST_DIR").unwrap_or_default()).join("link-order.ld");
    let argument = format!("-T{}", script.display());
    if var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux")
        && links_with(&argument) == Some(true)
    {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// Each comes after those that it imports.
const PLUGIN_MODULES: [&str; 15] = [
    "glob",
    "rules",
    "signs",
    "guard",
    "reach",
    "binary",
    "helper",
    "v1_config",
    "v1_proxy",
    "v1_servers",
    "v1",
    "v2_catalog",
    "v2_proxy",
    "v2",
    "index",
];

/// One file, without the imports and exports between the modules.
fn joined_plugin() -> std::io::Result<String> {
    let mut joined =
        "// Written by mcp-triage. `mcp-triage enable --no-plugin` removes it.\n".to_owned();
    for module in PLUGIN_MODULES {
        joined.push('\n');
        for line in std::fs::read_to_string(format!("plugin/src/{module}.js"))?.lines() {
            if !line.contains(" from \"./") {
                let bare = line.strip_prefix("export ").filter(|rest| !rest.starts_with("default"));
                joined.extend([bare.unwrap_or(line), "\n"]);
            }
        }
    }
    Ok(joined)
}

/// Tries it on an empty program, since mold and gold do not read such scripts.
fn links_with(argument: &str) -> Option<bool> {
    let folder = var("OUT_DIR").ok()?;
    std::fs::write(Path::new(&folder).join("probe.rs"), "fn main() {}").ok()?;
    let flags = var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let probe = Command::new(var("RUSTC").ok()?)
        .current_dir(folder)
        .args(["probe.rs", "--target", &var("TARGET").ok()?, &format!("-Clink-arg={argument}")])
        .args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(flags.split('\x1f').filter(|flag| !flag.is_empty()))
        .output();
    Some(probe.ok()?.status.success())
}
