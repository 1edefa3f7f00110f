//! Converts the profiles for embedding, and sets the link order where the linker accepts it.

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
