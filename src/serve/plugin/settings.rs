//! The answer to `triage/settings`: what the config and the lock files tell the plugin.

use std::path::PathBuf;

use serde::Serialize;

use crate::base::error::Result;
use crate::base::maps::IndexMap;
use crate::install::Mode;
use crate::serve::live::Live;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// Every server that a file names, on or off, apart from ours.
    servers: IndexMap<String, ServerSettings>,
    /// For a server that no file names.
    default_mode: Mode,
    /// The full names of the tools that stay in sight.
    pins: Vec<String>,
    /// The top-level keys that are ours, which the plugin lifts.
    disables: Vec<String>,
    /// The name of our entry under `mcp`.
    router: String,
    /// The answer may change when one of these does.
    watch: Vec<PathBuf>,
}

#[derive(Serialize)]
struct ServerSettings {
    mode: Mode,
    /// Our arguments that go before a local server's command.
    wrap: Option<Vec<String>>,
}

pub fn of(live: &Live) -> Result<Settings> {
    let workspace = &live.snapshot()?.workspace;
    let as_default = || ServerSettings { mode: Mode::default(), wrap: None };
    Ok(Settings {
        servers: workspace.servers().map(|server| (server.name.clone(), as_default())).collect(),
        default_mode: Mode::default(),
        pins: Vec::new(),
        disables: Vec::new(),
        router: workspace.router.name.clone(),
        watch: Vec::new(),
    })
}
