//! `disable` and `uninstall`.

use std::io::IsTerminal;
use std::process::ExitCode;

use super::App;
use super::args::{Edit, Uninstall};
use super::plan_report::PlanReport;
use crate::apply::changed_meanwhile;
use crate::base::error::{Error, Result};
use crate::base::watch::Watch;
use crate::install::{Plan, Removal};
use crate::opencode::{Scope, View};
use crate::workspace::{self, Changed, Running, ScopeFiles};

pub fn disable(app: &App, args: &Edit) -> Result<ExitCode> {
    let scope = scope_of(app, args.global);
    let files = ScopeFiles::load(&app.env, &scope)?;
    if !files.install.exists() && !files.install.has_doubts() {
        return Ok(say_not_installed(app, &scope));
    }
    let changed = if args.dry_run {
        Changed { plan: files.plan(Removal::Disable)?, followers: Vec::new() }
    } else {
        workspace::withdraw(&app.env, &app.cache, &scope, Removal::Disable, |_| Ok(()))?
    };
    let verdict = if changed.plan.is_empty() {
        "Already disabled."
    } else if files.install.locks.has_opted_out() {
        "Your own part is disabled. `mcp-triage enable` restores it."
    } else {
        "The tools are back. `mcp-triage enable` restores your set-up."
    };
    finish(app, &changed, verdict)
}

pub fn uninstall(app: &App, args: &Uninstall) -> Result<ExitCode> {
    let scope = scope_of(app, args.global);
    let agreed = if args.yes {
        None
    } else {
        Some(ScopeFiles::load(&app.env, &scope)?.plan(Removal::Uninstall)?)
    };
    if let Some(plan) = agreed.as_ref().filter(|plan| !plan.is_empty())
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
    // It runs even with nothing to remove, since a killed run may have left a draft.
    let changed =
        workspace::withdraw(
            &app.env,
            &app.cache,
            &scope,
            Removal::Uninstall,
            |plan| match &agreed {
                Some(agreed) if texts(agreed) != texts(plan) => {
                    Err(changed_meanwhile("the config"))
                }
                _ => Ok(()),
            },
        )?;
    if changed.plan.is_empty() {
        return Ok(say_not_installed(app, &scope));
    }
    finish(app, &changed, "Uninstalled.")
}

/// The global scope, else the nearest project that has a lock file, else the nearest project.
fn scope_of(app: &App, global: bool) -> Scope {
    let applies = |scope: &Scope| {
        !scope.global
            && app.env.cwd.starts_with(&scope.root)
            && (scope.root != app.env.home || app.env.cwd == app.env.home)
            && (scope.lock_file().exists() || scope.personal_lock_file().exists())
    };
    if global {
        return Scope::global(&app.env);
    }
    let installed = workspace::scopes(&app.env, View::Project).into_iter().rfind(applies);
    installed.unwrap_or_else(|| Scope::nearest(&app.env))
}

fn is_enabled_globally(app: &App) -> bool {
    workspace::read_locks(&Scope::global(&app.env), &mut Watch::default())
        .is_ok_and(|locks| locks.are_enabled())
}

fn say_not_installed(app: &App, scope: &Scope) -> ExitCode {
    app.out.report(&PlanReport { applied: false, files: Vec::new(), notes: Vec::new() });
    app.out.say(if scope.global {
        "Triage is not installed globally."
    } else {
        "Triage is not installed in this project."
    });
    if !scope.global && Scope::global(&app.env).lock_file().exists() {
        app.out.hint("it is installed globally; add --global");
    }
    ExitCode::SUCCESS
}

fn confirm(app: &App, plan: &Plan) -> Result<bool> {
    let report = PlanReport::preview(app, plan);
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

fn finish(app: &App, changed: &Changed, verdict: &str) -> Result<ExitCode> {
    let applied = !app.env.is_dry_run;
    let plan = &changed.plan;
    let mut report = PlanReport::of_all(app, changed, applied);
    if !plan.scope.global && is_enabled_globally(app) {
        report.notes.push("The global install still applies here.".to_owned());
    }
    app.out.report(&report);
    report.print_files(app);
    report.print_notes(app);
    if applied || plan.is_empty() {
        app.out.say(verdict);
    }
    report.print_when_it_applies(app, Running::detect(&app.env, &plan.sources).known());
    Ok(ExitCode::SUCCESS)
}
