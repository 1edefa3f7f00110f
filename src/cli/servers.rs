//! `serve` with its `background-sync`, `plugin` and `wrap`. Their stdout is the protocol alone.

use std::process::ExitCode;
use std::sync::Arc;

use super::args::{Serve, Wrap};
use super::{App, block_on};
use crate::base::error::{Error, Result};
use crate::mcp::own_tools::Naming;
use crate::opencode::Endpoint;
use crate::opencode::placeholder::Substituted;
use crate::upstream::ServerSpec;

pub fn serve(app: &App, args: &Serve) -> Result<ExitCode> {
    let naming = if args.prefixed { Naming::Prefixed } else { Naming::AsListed };
    block_on(crate::serve::serve(Arc::clone(&app.env), naming)).map(|()| ExitCode::SUCCESS)
}

pub fn plugin(app: &App) -> Result<ExitCode> {
    block_on(crate::serve::help_plugin(Arc::clone(&app.env))).map(|()| ExitCode::SUCCESS)
}

pub fn start_up(app: &App, client: Option<String>) -> ExitCode {
    if let Some(version) = client {
        app.env.opencode_client.get_or_init(|| version);
    }
    crate::serve::start_up::sync(Arc::clone(&app.env), |report| {
        app.out.raw(format!("{}\n", serde_json::json!(report)).as_bytes());
    });
    ExitCode::SUCCESS
}

pub fn wrap(app: &App, args: Wrap) -> Result<ExitCode> {
    let variable = |name: &str| app.env.var(name).unwrap_or_default().to_owned();
    // With a placeholder, a token need not stand on a command line, where other users can see it.
    let header = |text: &String| {
        let filled = Substituted::of(text, variable, |_| Err(String::new())).ok();
        let parts = filled.as_ref().and_then(|filled| filled.text.split_once(':'));
        parts.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).ok_or_else(
            || {
                Error::new("a --header is not of the form NAME: VALUE")
                    .hint("for example, --header 'Authorization: Bearer {env:TOKEN}'")
            },
        )
    };
    let endpoint = match args.url {
        Some(url) => Endpoint::Remote {
            url,
            headers: args.header.iter().map(header).collect::<Result<_>>()?,
            oauth: None,
        },
        None => {
            let environment = args
                .env
                .iter()
                .filter_map(|name| Some((name.clone(), app.env.var(name)?.to_owned())))
                .collect();
            Endpoint::Local { command: args.command, cwd: None, environment }
        }
    };
    let mut spec = ServerSpec::wrapped(endpoint, &app.env);
    spec.start_timeout = args.timeout;
    spec.idle_timeout = args.idle_timeout;
    let lite = args.lite.then_some(args.always_visible);
    block_on(crate::serve::wrap::wrap(Arc::clone(&app.env), spec, lite)).map(|()| ExitCode::SUCCESS)
}
