//! The command line: arguments in, exit code out. Only this module prints.

mod advise;
mod args;
mod arrange;
mod chart;
mod completions;
mod debug_log;
mod enable;
mod list;
mod login;
mod measure;
mod output;
mod plan_report;
mod progress;
mod remove;
mod route;
mod search;
mod servers;
mod stats;
mod status;

use std::process::ExitCode;
use std::sync::Arc;

use args::{Cli, Command};
use clap::Parser;
use output::Output;

use crate::base::env::{Env, VersionFlag};
use crate::base::error::{Error, Result};
use crate::upstream::cache::Cache;

/// What every command needs.
struct App {
    env: Arc<Env>,
    cache: Arc<Cache>,
    out: Output,
}

/// The exit code of a command that was stopped by a signal, as shells report Ctrl-C.
const INTERRUPTED: u8 = 130;

pub fn run() -> ExitCode {
    let (out, code) = match Cli::try_parse() {
        Ok(Cli { json, opencode, command }) => {
            let mut out = Output::of_terminal();
            out.json = json;
            (out, run_command(out, opencode, command))
        }
        Err(usage) => {
            let out = Output::of_terminal();
            if usage.use_stderr() {
                usage.exit();
            }
            out.raw(usage.render().ansi().to_string().as_bytes());
            (out, ExitCode::SUCCESS)
        }
    };
    out.finish(code)
}

fn run_command(out: Output, opencode: Option<VersionFlag>, command: Command) -> ExitCode {
    let outcome = Env::of_process().and_then(|mut env| {
        env.opencode_flag = opencode;
        env.is_dry_run = command.is_dry_run();
        env.is_enabling = matches!(command, Command::Enable(_));
        env.is_plugin_helper = matches!(command, Command::Plugin);
        debug_log::start(&env);
        let app = App { cache: Arc::new(Cache::new(&env)), env: Arc::new(env), out };
        dispatch(&app, command)
    });
    outcome.unwrap_or_else(|error| {
        out.error(&error);
        ExitCode::FAILURE
    })
}

fn dispatch(app: &App, command: Command) -> Result<ExitCode> {
    match command {
        Command::Enable(args) => enable::enable(app, &args),
        Command::Mode(args) => enable::mode(app, &args),
        Command::Pin(args) => arrange::pin(app, &args),
        Command::Unpin(args) => arrange::unpin(app, &args),
        Command::Group(args) => arrange::group(app, &args),
        Command::Ungroup(args) => arrange::ungroup(app, &args),
        Command::Advise(args) => advise::run(app, &args),
        Command::Disable(args) => remove::disable(app, &args),
        Command::Uninstall(args) => remove::uninstall(app, &args),
        Command::Status(args) => status::run(app, &args),
        Command::Stats(args) => stats::run(app, &args),
        Command::List(args) => list::run(app, &args),
        Command::Measure(args) => measure::run(app, &args),
        Command::Route(args) => route::run(app, &args),
        Command::Search(args) => search::run(app, &args),
        Command::Serve(args) => servers::serve(app, &args),
        Command::Login(args) => login::login(app, &args),
        Command::Logout(args) => login::logout(app, &args),
        Command::Plugin => servers::plugin(app),
        Command::BackgroundSync { client } => Ok(servers::start_up(app, client)),
        Command::Wrap(args) => servers::wrap(app, args),
        Command::Completions(args) => Ok(completions::run(app, &args)),
    }
}

/// Runs on this thread alone: all our asynchronous work is waiting.
fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::new(format!("cannot start: {cause}")))?;
    let result = runtime.block_on(work);
    // A read of stdin cannot be cancelled, so waiting for it could take for ever.
    runtime.shutdown_background();
    Ok(result)
}
