//! `advise`.

use std::process::ExitCode;

use serde::Serialize;

use super::args::Advise;
use super::output::BOLD;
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
    let entries = here.entries(&app.cache);
    let scope = here.governing_scope();
    arrange::check_enabled(&here)?;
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
    // Advice for all servers may be followed by some that puts one back as it is now.
    let is_for_all = advice.first().is_some_and(|own| own.server.is_none());
    advice.retain(|own| {
        let plan = planner.plan(&scope, &own.request, &known, &app.cache, &launcher);
        plan.is_ok_and(|plan| is_for_all || !plan.is_empty())
    });
    let applies = args.apply && !args.edit.dry_run;
    for own in &mut advice {
        own.command.extend(scope.global.then(|| "--global".to_owned()));
        if applies {
            workspace::enable(&app.env, &app.cache, &scope, &own.request)?;
        }
    }
    for alike in advice.chunk_by(|one, next| one.why == next.why) {
        for own in alike {
            app.out.styled(BOLD, &format!("mcp-triage {}", own.command.join(" ")));
        }
        app.out.bullets(&[alike[0].why.clone()]);
    }
    app.out.report(&Report { advice: &advice, applied: applies });
    app.out.say(match (advice.is_empty(), applies) {
        (true, _) => "No mode or pin would cost less, going by the sizes and calls so far.",
        (false, true) => "\nDone. Restart OpenCode to apply it.",
        (false, false) => "\n`mcp-triage advise --apply` does all of this.",
    });
    let goes_direct =
        |own: &&Advice| own.request.server.as_ref().is_some_and(|own| own.mode == Mode::Direct);
    let hidden = overview.servers.iter().filter(|server| server.hidden).count();
    if !is_for_all && advice.iter().filter(goes_direct).count() == hidden {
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
