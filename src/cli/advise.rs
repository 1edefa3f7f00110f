//! `advise`.

use std::process::ExitCode;

use serde::Serialize;

use super::App;
use super::args::Advise;
use super::output::BOLD;
use crate::base::error::{Error, Result};
use crate::base::text::listed;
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
    let (here, entries) = Workspace::with_entries(&app.env, &app.cache)?;
    let scope = here.governing_scope();
    if !here.is_enabled(&scope) {
        return Err(Error::new("triage is not enabled here").hint("run `mcp-triage enable` first"));
    }
    let sync = NextSync::of(&here, &entries, &app.cache, Launcher::Choose)?;
    let overview = Overview::of(
        &here,
        &Routes::of(&here, &entries),
        &entries,
        &app.cache,
        Savings::now(&here, &entries, &app.cache),
        &sync,
    );
    let mut advice = advise(&here, &overview, &entries, &Usage::of_project(&app.env));
    let planner = Workspace::for_scope(&app.env, &scope)?;
    let (known, launcher) = (planner.entries(&app.cache), planner.launcher(Launcher::Choose));
    advice.retain(|own| {
        let plan = planner.plan(&scope, &own.request, &known, &app.cache, &launcher);
        plan.is_ok_and(|plan| {
            !plan.changes.is_empty() && super::enable::check_mode(&plan, &own.request).is_ok()
        })
    });
    for own in &mut advice {
        own.command.extend(scope.global.then(|| "--global".to_owned()));
        if args.apply {
            workspace::enable(&app.env, &app.cache, &scope, &own.request)?;
        }
        app.out.styled(BOLD, &format!("mcp-triage {}", own.command.join(" ")));
        app.out.bullets(std::slice::from_ref(&own.why));
    }
    app.out.report(&Report { advice: &advice, applied: args.apply });
    app.out.say(match (advice.is_empty(), args.apply) {
        (true, _) => "No mode or pin would cost less, going by the sizes and calls so far.",
        (false, true) => "\nDone. Restart OpenCode to apply it.",
        (false, false) => "\n`mcp-triage advise --apply` does all of this.",
    });
    if !overview.savings.unmeasured.is_empty() {
        app.out.say(&format!(
            "Not measured: {}. Run `mcp-triage measure`.",
            listed(&overview.savings.unmeasured)
        ));
    }
    Ok(ExitCode::SUCCESS)
}
