//! `disable` and `uninstall`.

use std::io::IsTerminal;
use std::process::ExitCode;

use super::App;
use super::args::{Edit, Uninstall};
use super::changes::PlanReport;
use crate::apply::changed_meanwhile;
use crate::error::{Error, Result};
use crate::fs::Watch;
use crate::opencode::{Scope, View};
use crate::plan::{Goal, Plan};
use crate::workspace::{self, Launcher, Workspace};

pub fn disable(app: &App, args: &Edit) -> Result<ExitCode> {
    let Some(scope) = installed_scope(app, args.global)? else { return Ok(ExitCode::SUCCESS) };
    let plan = if args.dry_run {
        preview(app, &scope, Goal::Disable)?
    } else {
        workspace::change(&app.env, &app.cache, &scope, Goal::Disable, |_| Ok(()))?
    };
    let verdict = if plan.is_empty() {
        "Already disabled."
    } else {
        "The tools are back. `mcp-triage enable` restores your set-up."
    };
    finish(app, &plan, !args.dry_run, verdict)
}

pub fn uninstall(app: &App, args: &Uninstall) -> Result<ExitCode> {
    let Some(scope) = installed_scope(app, args.global)? else { return Ok(ExitCode::SUCCESS) };
    let agreed = if args.yes { None } else { Some(preview(app, &scope, Goal::Uninstall)?) };
    if let Some(plan) = &agreed
        && !confirm(app, plan)?
    {
        return Ok(ExitCode::FAILURE);
    }
    let texts = |plan: &Plan| {
        plan.changes
            .iter()
            .map(|change| (change.path.clone(), change.after.clone()))
            .collect::<Vec<_>>()
    };
    let plan =
        workspace::change(&app.env, &app.cache, &scope, Goal::Uninstall, |plan| match &agreed {
            Some(agreed) if texts(agreed) != texts(plan) => Err(changed_meanwhile("the config")),
            _ => Ok(()),
        })?;
    finish(app, &plan, true, "Uninstalled.")
}

/// The global install, or the nearest project's. If there is none, it says so.
fn installed_scope(app: &App, global: bool) -> Result<Option<Scope>> {
    let view = if global { View::Global } else { View::Project };
    let installs = workspace::read_installs(&app.env, view, &mut Watch::default())?;
    let applies = |scope: &&Scope| {
        scope.global == global
            && (global
                || app.env.cwd.starts_with(&scope.root)
                    && (scope.root != app.env.home || app.env.cwd == app.env.home))
    };
    if let Some(scope) = installs.iter().map(|install| &install.scope).rfind(applies) {
        return Ok(Some(scope.clone()));
    }
    // A killed first run may have left a draft, and a killed uninstall its record of consent.
    let scope = if global { Scope::global(&app.env) } else { Scope::nearest(&app.env) };
    workspace::tidy(&app.env, &scope)?;
    app.out.report(&PlanReport { applied: false, files: Vec::new(), notes: Vec::new() });
    app.out.say(if global {
        "Triage is not installed globally."
    } else {
        "Triage is not installed in this project."
    });
    if !global && installs.iter().any(|install| install.scope.global) {
        app.out.hint("it is installed globally; add --global");
    }
    Ok(None)
}

fn preview(app: &App, scope: &Scope, goal: Goal) -> Result<Plan> {
    Workspace::for_scope(&app.env, scope)?.plan(
        scope,
        goal,
        &workspace::Entries::new(),
        Launcher::Keep,
    )
}

fn confirm(app: &App, plan: &Plan) -> Result<bool> {
    let report = PlanReport::of(app, plan, false);
    report.print_outline(app);
    report.print_notes(app);
    if app.out.json || !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        app.out.report(&report);
        app.out.hint(&format!(
            "nothing was changed; to go ahead, run `mcp-triage uninstall{} --yes`",
            plan.scope.flag()
        ));
        return Ok(false);
    }
    let agreed =
        dialoguer::Confirm::new().with_prompt("Remove all of this?").default(false).interact();
    let agreed =
        agreed.map_err(|cause| Error::new(format!("cannot ask: {cause}")).hint("pass --yes"))?;
    if !agreed {
        app.out.say("Nothing was changed.");
    }
    Ok(agreed)
}

fn finish(app: &App, plan: &Plan, applied: bool, verdict: &str) -> Result<ExitCode> {
    let mut report = PlanReport::of(app, plan, applied);
    report.sync_project_after(app, plan);
    let others = workspace::read_installs(&app.env, View::Project, &mut Watch::default())
        .unwrap_or_default();
    if !plan.scope.global
        && others.iter().any(|install| install.scope.global && install.receipt.enabled)
    {
        report.notes.push("The global install still applies here.".to_owned());
    }
    app.out.report(&report);
    report.print_files(app);
    report.print_notes(app);
    if applied || plan.is_empty() {
        app.out.say(verdict);
    }
    report.print_restart(app);
    Ok(ExitCode::SUCCESS)
}
