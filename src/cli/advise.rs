//! `advise`.

use std::process::ExitCode;

use serde::Serialize;

use super::args::Advise;
use super::output::{BOLD, as_argument};
use super::plan_report::when_it_applies;
use super::{App, arrange};
use crate::base::error::Result;
use crate::base::text::listed;
use crate::install::Mode;
use crate::report::advice::{Advice, advise};
use crate::report::{NextSync, Overview, Routes, Savings};
use crate::workspace::usage::Usage;
use crate::workspace::{self, Launcher, Workspace};

#[derive(Serialize)]
struct Report<'a> {
    advice: &'a [Advice],
    applied: bool,
}

pub fn run(app: &App, args: &Advise) -> Result<ExitCode> {
    let here = arrange::load(app, &args.edit)?;
    let cached = here.cached_catalogs(&app.cache);
    let scope = here.governing_scope();
    arrange::check_enabled(&here)?;
    let sync = NextSync::of(&here, &cached, &app.cache, Launcher::Choose)?;
    let overview = Overview::of(
        &here,
        &Routes::of(&here, &cached),
        &cached,
        &app.cache,
        Savings::now(&here, &cached, &app.cache),
        &sync,
    );
    let mut advice = advise(&here, &overview, &cached, &Usage::of_project(&app.env));
    let planner = Workspace::for_scope(&app.env, &scope)?;
    let known = planner.cached_catalogs(&app.cache);
    let launcher = planner.launcher(Launcher::Choose);
    // Advice for all servers may be followed by some that puts one back as it is now.
    let is_for_all = advice.first().is_some_and(|first| first.servers.is_empty());
    advice.retain(|item| {
        let plan = || planner.plan(&scope, &item.request, &known, &app.cache, &launcher);
        item.command.is_empty() || plan().is_ok_and(|plan| is_for_all || !plan.is_empty())
    });
    let applies = args.apply && !args.edit.dry_run;
    for item in advice.iter_mut().filter(|item| !item.command.is_empty()) {
        if scope.global {
            item.command.push("--global".to_owned());
        }
        if applies {
            workspace::enable(&app.env, &app.cache, &scope, &item.request)?;
        }
    }
    for item in &advice {
        if item.command.is_empty() {
            app.out.styled(BOLD, "For you to decide");
        } else {
            let words: Vec<String> = item.command.iter().map(|word| as_argument(word)).collect();
            app.out.styled(BOLD, &format!("mcp-triage {}", words.join(" ")));
        }
        app.out.bullets(&item.why.lines().map(String::from).collect::<Vec<_>>());
    }
    app.out.report(&Report { advice: &advice, applied: applies });
    if advice.iter().all(|item| item.command.is_empty()) {
        app.out.say("No mode or pin would cost less, going by the sizes and calls so far.");
    } else if applies {
        app.out.say(&format!("\nDone. {}", when_it_applies(here.running.known())));
    } else {
        app.out.say("\n`mcp-triage advise --apply` runs these commands.");
    }
    let changes = advice.iter().flat_map(|item| &item.request.servers);
    let (going_direct, others): (Vec<_>, Vec<_>) =
        changes.partition(|server| server.mode == Mode::Direct);
    let hidden = overview.servers.iter().filter(|server| server.hidden).count();
    if !is_for_all && others.is_empty() && going_direct.len() == hidden {
        app.out
            .say("With every server in the main prompt, `mcp-triage uninstall` costs less still.");
    }
    if !overview.savings.unmeasured.is_empty() {
        app.out.say(&format!(
            "Not measured: {}. Run `mcp-triage measure`.",
            listed(&overview.savings.unmeasured)
        ));
    }
    Ok(ExitCode::SUCCESS)
}
