//! The answer to `triage/settings`: what the config and the lock files tell the plugin.

use std::path::PathBuf;

use serde::Serialize;

use crate::base::error::Result;
use crate::base::maps::IndexMap;
use crate::install::Mode;
use crate::opencode::{OwnSubcommand, wrap_arguments};
use crate::serve::live::Live;
use crate::serve::snapshot::Snapshot;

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
    let Snapshot { workspace, cached, .. } = &*live.snapshot()?;
    let setup = &workspace.setup;
    let mut servers = IndexMap::default();
    for (name, state) in &setup.servers {
        let server = &workspace.baseline.servers[name];
        let is_wrapped = state.is_wrapped || server.own_subcommand == Some(OwnSubcommand::Wrap);
        let mut wrap = None;
        if state.mode.starts_on_first_call() && !is_wrapped {
            wrap = wrap_arguments(server, state.choices.idle_timeout);
        }
        servers.insert(name.clone(), ServerSettings { mode: state.mode, wrap });
    }
    let catalogs = live.gateway.cache.catalog_folder();
    Ok(Settings {
        servers,
        default_mode: setup.default_mode,
        pins: workspace.tools_in_sight(setup, cached).into_iter().collect(),
        disables: setup.disables.clone(),
        router: setup.router.name.clone(),
        watch: workspace.watch.paths().filter(|path| **path != catalogs).cloned().collect(),
    })
}
