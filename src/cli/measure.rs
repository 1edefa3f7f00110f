//! `measure`.

use std::process::ExitCode;

use serde::Serialize;

use super::args::Measure;
use super::list::say_if_no_servers;
use super::output::{BAD, DIM};
use super::progress::{Listing, list_all};
use super::{App, INTERRUPTED};
use crate::base::error::Result;
use crate::base::maps::IndexMap;
use crate::base::text::{counted, thousands};
use crate::install::Request;
use crate::opencode::cost::Cost;
use crate::opencode::{Server, View};
use crate::report::{Savings, costs};
use crate::upstream::Failure;
use crate::workspace::{Launcher, Workspace};

const BAR_WIDTH: usize = 24;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    /// Largest first.
    savings: IndexMap<&'a str, Row>,
    failures: IndexMap<&'a str, &'a str>,
    total: Row,
    /// Net of our own tools and subagent lines.
    tokens_saved: i64,
    net: &'a Savings,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    tools: usize,
    chars: usize,
    tokens_est: usize,
}

pub fn run(app: &App, args: &Measure) -> Result<ExitCode> {
    let workspace = Workspace::load(&app.env, View::Project)?;
    let servers: Vec<&Server> = workspace.servers().collect();
    let Some(Listing { failures, counter }) = list_all(app, &servers, args.timeout)? else {
        return Ok(INTERRUPTED.into());
    };
    let mut cached = workspace.cached_catalogs(&app.cache);
    cached.retain(|name, _| !failures.iter().any(|(failed, _)| failed == name));

    let scope = workspace.governing_scope();
    let is_on = workspace.is_enabled(&scope);
    let project = crate::opencode::Scope::nearest(&app.env);
    let if_enabled = || {
        let launcher = workspace.launcher(Launcher::Keep);
        let plan = workspace.plan(&project, &Request::default(), &cached, &app.cache, &launcher);
        workspace.setup_after(&plan.ok()?).ok()?
    };
    let projected = if is_on { None } else { if_enabled() };
    let setup = projected.as_ref().unwrap_or(&workspace.setup);
    let net = Savings::of(&workspace, setup, &cached, &app.cache, &counter);

    let costs = costs(&workspace, &cached);
    let row = |Cost { tools, size }| Row { tools, chars: size.chars, tokens_est: size.tokens };
    let mut savings: IndexMap<&str, Row> =
        costs.into_iter().map(|(name, cost)| (name, row(cost))).collect();
    savings
        .sort_by(|a_name, a, b_name, b| b.tokens_est.cmp(&a.tokens_est).then(a_name.cmp(b_name)));
    let report = Report {
        total: row(Cost { tools: savings.values().map(|row| row.tools).sum(), size: net.before }),
        savings,
        failures: failures
            .iter()
            .map(|(name, failure)| (name.as_str(), failure.reason.as_str()))
            .collect(),
        tokens_saved: net.net_tokens(),
        net: &net,
    };
    app.out.report(&report);
    if !say_if_no_servers(app, &workspace) && !report.savings.is_empty() {
        print(app, &report, is_on);
    }
    for (name, row) in &report.savings {
        let catalog = &cached[*name].catalog;
        if catalog.malformed_tools > 0 {
            app.out.warn(&format!(
                "{name} lists {}, which makes OpenCode drop the server",
                counted(catalog.malformed_tools, "malformed tool")
            ));
        }
        if let denied @ 1.. = catalog.tools.len() - row.tools {
            app.out.say(&format!(
                "Not counted: {} of {name} that your rules deny.",
                counted(denied, "tool")
            ));
        }
    }
    print_failures(app, &failures, args.verbose);
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print(app: &App, report: &Report, is_on: bool) {
    let largest =
        report.savings.values().map(|row| row.tokens_est).max().unwrap_or_default().max(1);
    let cells = |name: &str, row: &Row, bar: String| {
        vec![
            name.to_owned(),
            thousands(row.tools),
            thousands(row.chars),
            thousands(row.tokens_est),
            bar,
        ]
    };
    let rows = report.savings.iter().map(|(name, row)| {
        cells(name, row, "█".repeat((row.tokens_est * BAR_WIDTH).div_ceil(largest)))
    });
    app.out.table(
        &["~Server", ">Tools", ">Characters", ">Tokens", ""],
        rows.chain([cells("Total", &report.total, String::new())]),
    );
    let subject = if is_on { "Triage" } else { "`mcp-triage enable`" };
    app.out.say(&format!(
        "\n{subject} {}, net of its own tools and subagent lines.",
        report.net.clause()
    ));
    report.net.caveat().iter().for_each(|caveat| app.out.say(caveat));
}

fn print_failures(app: &App, failures: &[(String, Failure)], verbose: bool) {
    for (name, failure) in failures {
        app.out.styled(BAD, &format!("{name} failed: {}", failure.reason));
        if verbose {
            failure
                .details
                .iter()
                .for_each(|detail| app.out.diagnostic(DIM, "  ", &format!("{name}: {detail}")));
            failure
                .stderr
                .iter()
                .for_each(|line| app.out.diagnostic(DIM, "  ", &format!("{name} stderr: {line}")));
        }
    }
    if !verbose
        && failures
            .iter()
            .any(|(_, failure)| !failure.details.is_empty() || !failure.stderr.is_empty())
    {
        app.out.hint("--verbose shows more");
    }
}
