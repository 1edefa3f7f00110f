//! `status`.

use std::process::ExitCode;

use serde::Serialize;

use super::App;
use super::args::Status;
use super::list::{SubagentReport, print_subagents, say_if_no_servers};
use super::output::{BAD, BOLD};
use crate::base::error::Result;
use crate::base::text::{counted, thousands};
use crate::opencode::{Major, View};
use crate::report::observed::Observed;
use crate::report::{NextSync, Overview, Routes, Savings, ServerStatus};
use crate::workspace::usage::Usage;
use crate::workspace::{Launcher, Workspace};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    enabled: bool,
    /// The major version that we took it to be, if anything tells.
    opencode: Option<u8>,
    opencode_reason: String,
    up_to_date: bool,
    default_agent: &'a str,
    mcp_visibility: Visibility<'a>,
    routing_map: Vec<SubagentReport<'a>>,
    unassigned: &'a [String],
    servers: &'a [ServerStatus],
    tokens_saved: i64,
    savings: &'a Savings,
    notes: &'a [String],
    plugin: bool,
    calls: &'a Usage,
    observed: Option<&'a Observed>,
}

#[derive(Serialize)]
struct Visibility<'a> {
    hidden: Vec<&'a str>,
    exposed: Vec<&'a str>,
}

pub fn run(app: &App, args: &Status) -> Result<ExitCode> {
    let workspace = Workspace::load(&app.env, View::Project)?;
    let cached = workspace.cached_catalogs(&app.cache);
    let routes = Routes::of(&workspace, &cached);
    let savings = Savings::now(&workspace, &cached, &app.cache);
    let sync = NextSync::of(&workspace, &cached, &app.cache, Launcher::Choose)?;
    let mut overview = Overview::of(&workspace, &routes, &cached, &app.cache, savings, &sync);
    let usage = Usage::of_project(&app.env);
    let named = |hidden: bool| {
        overview
            .servers
            .iter()
            .filter(|server| server.hidden == hidden)
            .map(|server| server.name.as_str())
            .collect()
    };
    app.out.report(&Report {
        enabled: overview.enabled,
        opencode: workspace.running.known().map(Major::number),
        opencode_reason: workspace.running.explain(),
        up_to_date: overview.outdated.is_none(),
        default_agent: &workspace.baseline.main_agent().name,
        mcp_visibility: Visibility { hidden: named(true), exposed: named(false) },
        routing_map: SubagentReport::all(&routes),
        unassigned: &overview.unassigned,
        servers: &overview.servers,
        tokens_saved: if overview.savings.before.tokens == 0 {
            0
        } else {
            overview.savings.net_tokens()
        },
        savings: &overview.savings,
        notes: &overview.remarks,
        plugin: workspace.setup.has_plugin,
        calls: &usage,
        observed: overview.observed.as_ref(),
    });
    if overview.trouble.is_some() {
        app.out.say_in(BAD, &overview.remarks.remove(0));
    }
    app.out.styled(BOLD, &overview.state);
    app.out.say(&workspace.running.explain());
    if say_if_no_servers(app, &workspace) {
        let said: Vec<String> = workspace.skipped().collect();
        app.out.bullets(&Vec::from_iter(
            overview.remarks.iter().filter(|remark| !said.contains(remark)).cloned(),
        ));
    } else {
        print(app, &overview, &routes, args.verbose);
    }
    usage.summary().iter().filter(|_| args.verbose).for_each(|calls| app.out.say(calls));
    if let Some(command) = &overview.outdated {
        app.out.say(&format!(
            "Run `{command}` to {}.",
            if overview.enabled { "bring it up to date" } else { "turn it on" }
        ));
    }
    // The process ends here, and freeing the configs piece by piece takes milliseconds.
    std::mem::forget((sync, workspace, cached, routes));
    Ok(if args.check && (overview.outdated.is_some() || overview.lacks_plugin_in_git) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// With eight servers, that many leave the whole within 24 lines of 80 columns.
fn notes_that_fit(overview: &Overview) -> usize {
    const OTHER_LINES: usize = 7;
    let height =
        |text: &str| text.lines().map(|line| line.chars().count().div_ceil(74)).sum::<usize>();
    let taken = OTHER_LINES
        + overview.servers.len().min(8)
        + height(&overview.saving())
        + overview.trouble.as_deref().map_or(0, height)
        + usize::from(overview.outdated.is_some());
    let ends = overview.remarks.iter().scan(taken, |end, note| {
        *end += height(note);
        Some(*end)
    });
    let ends: Vec<usize> = ends.collect();
    // Where some are left out, one line says so.
    let last = if ends.last() <= Some(&24) { 24 } else { 23 };
    ends.iter().filter(|end| **end <= last).count().max(ends.len().min(1))
}

fn print(app: &App, overview: &Overview, routes: &Routes, is_verbose: bool) {
    let row = |server: &ServerStatus| {
        let state = format!("{}: {}", if server.hidden { "hidden" } else { "exposed" }, server.why);
        let tokens = server.tokens.map_or_else(|| "?".to_owned(), thousands);
        let mut cells = vec![server.name.clone(), server.mode.word().to_owned(), tokens, state];
        if is_verbose {
            cells.push(server.defined_in.clone());
        }
        cells
    };
    let mut headings = vec!["Server", "Mode", ">Tokens", "~Main prompt"];
    if is_verbose {
        headings.push("~Defined in");
    }
    app.out.say("");
    app.out.table(&headings, overview.servers.iter().map(row));
    if is_verbose {
        print_subagents(app, routes);
    }
    let shown = if is_verbose { overview.remarks.len() } else { notes_that_fit(overview) };
    if !overview.remarks.is_empty() {
        app.out.say("");
        app.out.bullets(&overview.remarks[..shown]);
    }
    if let more @ 1.. = overview.remarks.len() - shown {
        app.out.bullets(&[format!(
            "`mcp-triage status --verbose` has {}.",
            counted(more, "more note")
        )]);
    }
    app.out.say(&format!("\nCoverage: {}.", overview.coverage()));
    app.out.say(&overview.saving());
}
