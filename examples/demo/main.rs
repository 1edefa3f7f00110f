//! Runs the real `measure`, `enable`, `route` and `uninstall` on a throw-away project.
//!
//! This one program plays three parts: the demo, `mcp-triage` itself, and the sample servers.

mod sample_server;

use std::error::Error;
use std::fs;
use std::process::{Command, ExitCode};

use serde_json::json;

const STEPS: [&[&str]; 5] = [
    &["measure"],
    &["enable"],
    &["route", "file a ticket about the login bug"],
    &["route", "which orders were refunded last week"],
    &["uninstall", "--yes"],
];

fn main() -> Result<ExitCode, Box<dyn Error>> {
    match std::env::args().nth(1).as_deref() {
        None => demo(),
        Some("sample-server") => sample_server::run(&std::env::args().nth(2).unwrap_or_default()),
        Some(_) => Ok(mcp_triage::cli::run()),
    }
}

fn demo() -> Result<ExitCode, Box<dyn Error>> {
    let (program, scratch) = (std::env::current_exe()?, tempfile::tempdir()?);
    let (home, project) = (scratch.path().join("home"), scratch.path().join("project"));
    fs::create_dir_all(&home)?;
    fs::create_dir_all(project.join(".git"))?;
    let entry =
        |name| (name, json!({ "type": "local", "command": [program, "sample-server", name] }));
    let servers: serde_json::Value = sample_server::names().map(entry).collect();
    let (config, original) = (
        project.join("opencode.jsonc"),
        format!("// A sample project\n{:#}\n", json!({ "mcp": servers })),
    );
    fs::write(&config, &original)?;

    for step in STEPS {
        let shown = step
            .iter()
            .map(|word| if word.contains(' ') { format!("\"{word}\"") } else { word.to_string() });
        println!("\n$ mcp-triage {}", shown.collect::<Vec<_>>().join(" "));
        // Nothing of the machine's own set-up may be read or written.
        let outside = std::env::vars()
            .map(|(name, _)| name)
            .filter(|name| name.starts_with("XDG_") || name.starts_with("OPENCODE_"));
        let mut command = Command::new(&program);
        outside.for_each(|name| _ = command.env_remove(name));
        command.envs(
            ["HOME", "USERPROFILE", "OPENCODE_TEST_MANAGED_CONFIG_DIR"].map(|name| (name, &home)),
        );
        if !command.args(step).current_dir(&project).status()?.success() {
            return Err(format!("`{}` failed", step[0]).into());
        }
    }
    if fs::read_to_string(&config)? != original || project.join(".opencode").exists() {
        return Err("the project is not as it was".into());
    }
    println!("\nThe project is as it was, byte for byte.");
    Ok(ExitCode::SUCCESS)
}
