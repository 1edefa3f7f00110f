//! `stats`.

use std::process::ExitCode;

use super::args::Stats as Args;
use super::output::{BOLD, DIM, GOOD};
use super::{App, chart};
use crate::base::error::Result;
use crate::base::text::{counted, one_line, thousands};
use crate::opencode::View;
use crate::report::observed::{ServerNames, ServerResults};
use crate::report::stats::{SavedOnDay, Stats};
use crate::workspace::Workspace;
use crate::workspace::usage::{self, Record};

const CHART_ROWS: usize = 4;
const CHART_COLUMNS: usize = 60;
const BAR_COLUMNS: usize = 16;

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    // The record is worth showing even while the config is broken.
    let workspace = Workspace::load(&app.env, View::Project).ok();
    let names = workspace.as_ref().map(ServerNames::of).unwrap_or_default();
    let (record, place) = if args.global {
        (Record::of_all_projects(&app.env, &names.stems()), "all projects")
    } else {
        (Record::of_project(&app.env, &names.stems()), "this project")
    };
    let stats = Stats::of(&record, &names, usage::today(), args.days);
    app.out.report(&stats);
    if stats.total.requests == 0 && stats.results.is_empty() {
        app.out.say(&format!("No request has been seen in {place} yet."));
        app.out.say("The figures start with the first OpenCode session after `mcp-triage enable`.");
        return Ok(ExitCode::SUCCESS);
    }

    app.out.styled(BOLD, &format!("Tokens saved in {place}"));
    app.out.say(&format!(
        "Today {}    This week {}    In all {}, over {}",
        chart::rounded(stats.today.tokens_saved),
        chart::rounded(stats.week.tokens_saved),
        chart::rounded(stats.total.tokens_saved),
        counted(stats.total.requests as usize, "request")
    ));
    app.out.say("");
    print_days(app, &stats.days);
    print_results(app, &stats, args.days);
    Ok(ExitCode::SUCCESS)
}

fn print_days(app: &App, days: &[SavedOnDay]) {
    let (Some(first), Some(last)) = (days.first(), days.last()) else { return };
    let days_in_a_column = days.len().div_ceil(CHART_COLUMNS);
    let sum = |days: &[SavedOnDay]| {
        days.iter().fold(0, |sum: i64, day| sum.saturating_add(day.saved.tokens_saved))
    };
    let values: Vec<i64> = days.rchunks(days_in_a_column).rev().map(sum).collect();
    let highest = chart::rounded(values.iter().copied().max().unwrap_or(0).max(0));
    let rows = chart::columns(&values, CHART_ROWS, CHART_COLUMNS);
    for (number, row) in rows.iter().enumerate() {
        let label = if number == 0 { highest.as_str() } else { "" };
        app.out.styled(GOOD, format!("{label:>6} │{row}").trim_end());
    }

    let width = rows.first().map_or(0, |row| row.chars().count());
    let [from, to] = [first, last].map(|day| day.date.format("%-d %b").to_string());
    let scale = match days_in_a_column {
        1 => "by day".to_owned(),
        several => format!("by {several} days"),
    };
    let middle = width.saturating_sub(from.len() + to.len()).max(scale.len() + 2);
    app.out.styled(DIM, &format!("{:>6} └{from}{scale:^middle$}{to}", 0));
}

fn print_results(app: &App, stats: &Stats, last_days: Option<u16>) {
    let period = match last_days {
        Some(days) => format!(" in the last {}", counted(days.into(), "day")),
        None => String::new(),
    };
    let Some(highest) = stats.results.values().map(|server| server.tokens).max() else {
        return app.out.say(&format!("\nNo MCP tool was called{period}."));
    };
    app.out.heading(&format!("Tokens that results cost{period}"));
    let row = |(name, server): (&String, &ServerResults)| {
        vec![
            one_line(name, 16),
            thousands(server.calls as usize),
            chart::rounded(i64::try_from(server.tokens).unwrap_or(i64::MAX)),
            chart::bar(server.tokens, highest, BAR_COLUMNS),
            one_line(&server.dearest_tool, 24),
        ]
    };
    let headings = ["Server", ">Calls", ">Tokens", "", "Dearest tool"];
    app.out.table(&headings, stats.results.iter().map(row));
    app.out.styled(DIM, "\nTokens are estimated from the characters that were counted.");
}
