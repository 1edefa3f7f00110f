//! `enable`, and `mode`, which is `enable` with one server's choice changed.

use std::process::ExitCode;

use indexmap::IndexMap;
use serde::Serialize;

use super::args::{Connect, Edit, Enable, SetMode};
use super::changes::PlanReport;
use super::listing::list_all;
use super::{App, INTERRUPTED};
use crate::error::{Error, Result};
use crate::opencode::{Scope, Server, View, project_folders};
use crate::overview::{Directory, Overview, Savings};
use crate::plan::{Carrier, Goal, Placement};
use crate::receipt::{Mode, Receipt};
use crate::text::{counted, listed};
use crate::tokens::Counter;
use crate::workspace::{self, Launcher, Workspace};

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    plan: PlanReport,
    servers: Vec<ServerReport>,
    failures: IndexMap<String, String>,
    #[serde(rename = "tokensSaved")]
    tokens_saved: i64,
    savings: Savings,
}

#[derive(Serialize)]
struct ServerReport {
    name: String,
    mode: Mode,
    /// The subagent or the proxy tool, unless the server stays where it is.
    through: Option<String>,
}

pub fn enable(app: &App, args: &Enable) -> Result<ExitCode> {
    let scope = if args.edit.global { Scope::global(&app.env) } else { project(app)? };
    let workspace = Workspace::for_scope(&app.env, &scope)?;
    if workspace.servers().next().is_none() && workspace.install(&scope).is_none() {
        return Err(workspace.no_servers());
    }
    let choose = |receipt: &mut Receipt| {
        if args.mode.is_some() {
            receipt.mode = args.mode;
            receipt.servers.values_mut().for_each(|record| record.mode = None);
        }
    };
    let servers: Vec<&Server> = workspace.servers().collect();
    run(app, &workspace, &scope, &servers, (&args.edit, &args.connect), &choose)
}

pub fn mode(app: &App, args: &SetMode) -> Result<ExitCode> {
    let here =
        Workspace::load(&app.env, if args.edit.global { View::Global } else { View::Project })?;
    let server = here.server(&args.server)?;
    if !here.servers().any(|enabled| enabled.name == server.name) {
        return Err(Error::new(format!("`{}` is switched off", server.name))
            .hint(format!("enable it in {} first", here.file_of(server))));
    }
    // Without a project install, a server that the global install covers is changed there.
    let is_global =
        here.governing_scope().global && !here.sources.list[server.defined.source].in_project;
    let scope = if args.edit.global || is_global { Scope::global(&app.env) } else { project(app)? };
    let choose = |receipt: &mut Receipt| {
        let record = receipt.servers.entry(args.server.clone()).or_default();
        record.mode = Some(args.mode);
        record.deleted &= !matches!(args.mode, Mode::Subagent | Mode::Lazy);
        record.idle_timeout =
            args.idle_timeout.or(record.idle_timeout).filter(|seconds| *seconds > 0);
        record.no_resources = args.resources.map_or(record.no_resources, |on| !on);
    };
    let workspace = Workspace::for_scope(&app.env, &scope)?;
    let is_first_run = workspace.install(&scope).is_none();
    let servers: Vec<&Server> =
        workspace.servers().filter(|server| is_first_run || server.name == args.server).collect();
    run(app, &workspace, &scope, &servers, (&args.edit, &args.connect), &choose)
}

fn project(app: &App) -> Result<Scope> {
    if project_folders(&app.env).is_empty() {
        return Err(Error::new(
            "OPENCODE_DISABLE_PROJECT_CONFIG is set, so OpenCode would ignore this project",
        )
        .hint("unset it, or use --global"));
    }
    Ok(Scope::nearest(&app.env))
}

fn run(
    app: &App,
    before: &Workspace,
    scope: &Scope,
    to_list: &[&Server],
    (edit, connect): (&Edit, &Connect),
    choose: &dyn Fn(&mut Receipt),
) -> Result<ExitCode> {
    let (failures, counter) = if connect.offline {
        (Vec::new(), Counter::Estimate)
    } else {
        let Some(listing) = list_all(app, to_list, connect.timeout)? else {
            return Ok(INTERRUPTED.into());
        };
        (listing.failures, listing.counter)
    };
    let (goal, entries) = (Goal::Enable(choose), before.entries(&app.cache));
    let plan = if edit.dry_run {
        before.plan(scope, goal, &entries, Launcher::Choose)?
    } else {
        workspace::change(&app.env, &app.cache, scope, goal, |_| Ok(()))?
    };
    let mut summary = PlanReport::of(app, &plan, !edit.dry_run);
    summary.sync_project_after(app, &plan);
    summary.notes.extend(Overview::remarks_on(&plan, before, &entries, true));
    if summary.applied && scope.global {
        summary.notes.extend(unsafe_here(app));
    }
    let savings = Savings::of(before, &plan.after, &entries, &app.cache, &counter);
    let report = Report {
        plan: summary,
        servers: plan
            .placements
            .iter()
            .map(|placement| ServerReport::of(placement, before))
            .collect(),
        failures: failures.into_iter().map(|(name, failure)| (name, failure.reason)).collect(),
        tokens_saved: savings.net_tokens(),
        savings,
    };
    print(app, &report);
    Ok(ExitCode::SUCCESS)
}

/// A global install cannot see this project, whose own rules may need more.
fn unsafe_here(app: &App) -> Option<String> {
    let here = Workspace::load(&app.env, View::Project)
        .ok()
        .filter(|here| here.governing_scope().global)?;
    let breach = Directory::of(&here, &here.entries(&app.cache)).breaches.first()?.describe();
    Some(format!("In this project, {breach}. Run `mcp-triage enable` here too, which mends that."))
}

impl ServerReport {
    fn of(placement: &Placement, workspace: &Workspace) -> Self {
        let through = match &placement.carrier {
            Carrier::Generated(name) | Carrier::Existing(name) => Some(format!("@{name}")),
            Carrier::Proxy => Some(workspace.own.proxy_tool()),
            Carrier::Nobody(_) => None,
        };
        Self { name: placement.server.clone(), mode: placement.mode, through }
    }
}

fn print(app: &App, report: &Report) {
    let Report { plan, servers, failures, savings, .. } = report;
    app.out.report(report);
    for (name, reason) in failures {
        app.out.warn(&format!("{name} could not be listed: {reason}"));
    }
    if plan.files.is_empty() {
        app.out.say("Already up to date.");
    }
    plan.print_files(app);
    if !servers.is_empty() {
        app.out.say("");
        let row = |server: &ServerReport| {
            vec![
                server.name.clone(),
                server.mode.word().to_owned(),
                server.through.clone().unwrap_or_else(|| "not moved".to_owned()),
            ]
        };
        app.out.table(&["~Server", "Mode", "~Reached through"], servers.iter().map(row));
    }
    plan.print_notes(app);
    app.out.say("");
    let moved = counted(servers.iter().filter(|server| server.through.is_some()).count(), "server");
    let lead = if plan.applied {
        format!("Moved {moved} out of the main prompt.")
    } else {
        format!("Would move {moved} out of the main prompt.")
    };
    match savings.unmeasured.len() {
        0 => app.out.say(&format!("{lead} That {}.", savings.clause())),
        unmeasured if unmeasured == servers.len() => {
            app.out.say(&format!("{lead} `mcp-triage measure` shows what that saves."))
        }
        _ => app.out.say(&format!(
            "{lead} That {}, not counting {}.",
            savings.clause(),
            listed(&savings.unmeasured)
        )),
    }
    plan.print_restart(app);
}
