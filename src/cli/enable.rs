//! `enable`, and `mode`, which is `enable` with one server's choice changed.

use std::process::ExitCode;

use serde::Serialize;

use super::args::{Connect, Edit, Enable, SetMode};
use super::plan_report::PlanReport;
use super::progress::list_all;
use super::{App, INTERRUPTED, outcome_check};
use crate::base::error::{Error, Result};
use crate::base::maps::IndexMap;
use crate::base::text::{counted, listed};
use crate::install::Mode;
use crate::mcp::tokens::Counter;
use crate::opencode::{Level, Scope, Server, View, project_folders};
use crate::plan::{self, Holder, Placement, Request, ServerRequest};
use crate::report::notes::{missing_pins_note, notes_on_carriers, pin_notes};
use crate::report::{Routes, Savings};
use crate::workspace::{self, Changed, Launcher, Workspace};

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
    let request = Request {
        mode: args.mode,
        personal: (args.personal || args.shared).then_some(args.personal),
        plugin: (args.plugin || args.no_plugin).then_some(args.plugin),
        refresh: args.refresh,
        model: args.model.clone().map(|model| Some(model).filter(|model| model != "default")),
        ..Request::default()
    };
    let servers: Vec<&Server> = workspace.servers().collect();
    run(app, &workspace, &scope, &servers, (&args.edit, &args.connect), &request)
}

pub fn mode(app: &App, args: &SetMode) -> Result<ExitCode> {
    let here =
        Workspace::load(&app.env, if args.edit.global { View::Global } else { View::Project })?;
    let server = ServerRequest {
        name: args.server.clone(),
        mode: args.mode,
        idle_timeout: args.idle_timeout,
        resources: args.resources,
    };
    let request = Request { server: Some(server), ..Request::default() };
    change(app, &here, &[&args.server], (&args.edit, &args.connect), &request)
}

/// Carries out a request about the `named` servers, in the scope that covers them.
pub fn change(
    app: &App,
    here: &Workspace,
    named: &[&str],
    (edit, connect): (&Edit, &Connect),
    request: &Request,
) -> Result<ExitCode> {
    // Without a project install, a server that the global install covers is changed there.
    let mut is_global = here.governing_scope().global;
    for name in named {
        let server = here.server(name)?;
        if !here.servers().any(|enabled| enabled.name == server.name) {
            return Err(Error::new(format!("`{name}` is switched off"))
                .hint(format!("enable it in {} first", here.file_of(server))));
        }
        let level = here.sources.list[server.defined.source].level;
        if level == Level::Environment {
            return Err(Error::new(format!(
                "`{name}` comes from an OPENCODE_* variable, and those are never written down"
            ))
            .hint("define it in a config file first"));
        }
        is_global &= level != Level::Project;
    }
    let scope = if edit.global || is_global { Scope::global(&app.env) } else { project(app)? };
    let workspace = Workspace::for_scope(&app.env, &scope)?;
    let is_first_run = workspace.install(&scope).is_none();
    let servers: Vec<&Server> = workspace
        .servers()
        .filter(|server| is_first_run || named.contains(&&*server.name))
        .collect();
    run(app, &workspace, &scope, &servers, (edit, connect), request)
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
    request: &Request,
) -> Result<ExitCode> {
    plan::check_size(&before.baseline)?;
    let (failures, counter) = if connect.offline {
        (Vec::new(), Counter::Estimate)
    } else {
        let Some(listing) = list_all(app, to_list, connect.timeout)? else {
            return Ok(INTERRUPTED.into());
        };
        (listing.failures, listing.counter)
    };
    let entries = before.entries(&app.cache);
    let preview = |request: &Request| {
        before.plan(scope, request, &entries, &app.cache, &before.launcher(Launcher::Choose))
    };
    let mut plan = preview(request)?;
    outcome_check::check(&plan, request)?;
    let proxied = || preview(&Request { mode: Some(Mode::Proxy), ..request.clone() });
    let standstill = outcome_check::why_nothing_moves(&plan, proxied);
    // Direct mode is a choice to keep, and lazy mode delays a start even where nothing moves.
    let keeps_a_choice =
        plan.placements.iter().any(|own| matches!(own.mode, Mode::Direct | Mode::Lazy));
    let is_pointless = standstill.is_some() && before.installs.is_empty() && !keeps_a_choice;
    if is_pointless {
        plan.postpone();
        (plan.after, plan.notes) = (None, Vec::new());
    }
    let changed = if edit.dry_run || is_pointless {
        Changed { plan, followers: Vec::new() }
    } else {
        workspace::enable(&app.env, &app.cache, scope, request)?
    };
    let (plan, mut summary) =
        (&changed.plan, PlanReport::of_all(app, &changed, !edit.dry_run && !is_pointless));
    summary.notes.extend(before.skipped());
    summary.notes.extend(notes_on_carriers(plan, before, &entries, true));
    let after = plan.after.as_ref().unwrap_or(&before.config);
    summary.notes.extend(pin_notes(before, after, &entries));
    if plan.has_plugin && !is_pointless {
        summary.notes.extend(before.npm_wait_note());
    }
    let chooses_proxy =
        request.mode.or(request.server.as_ref().map(|own| own.mode)) == Some(Mode::Proxy);
    summary.notes.extend(before.bypassed_plugins_note().filter(|_| chooses_proxy));
    if summary.applied && scope.global {
        summary.notes.extend(unsafe_here(app));
    }
    summary.notes.extend(standstill.map(str::to_owned));
    let savings = Savings::of(before, after, &entries, &app.cache, &counter);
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
    print(app, &report, request, is_pointless);
    Ok(ExitCode::SUCCESS)
}

/// A global install cannot see this project, whose own rules may need more.
fn unsafe_here(app: &App) -> Option<String> {
    let here = Workspace::load(&app.env, View::Project)
        .ok()
        .filter(|here| here.governing_scope().global)?;
    let entries = here.entries(&app.cache);
    let breach = Routes::of(&here, &entries).breaches.first().map(|breach| breach.describe());
    let problem = breach.or_else(|| missing_pins_note(&here, &entries, &app.cache))?;
    Some(format!("In this project, {problem}. Run `mcp-triage enable` here too."))
}

impl ServerReport {
    fn of(placement: &Placement, workspace: &Workspace) -> Self {
        let through = match &placement.holder {
            Holder::Generated(name) | Holder::Existing(name) => Some(format!("@{name}")),
            Holder::Proxy => Some(workspace.router.proxy_tool()),
            Holder::Nobody(_) => None,
        };
        Self { name: placement.server.clone(), mode: placement.mode, through }
    }
}

/// What the table of servers does not show.
fn what_changed(request: &Request) -> Option<String> {
    let tools = listed(request.pins.iter().map(|pin| &pin.tool));
    match (request.pins.first(), &request.model) {
        (Some(pin), _) => Some(format!("{} {tools}.", if pin.on { "Pinned" } else { "Unpinned" })),
        (None, Some(Some(model))) => Some(format!("The subagents run on {model}.")),
        (None, _) => None,
    }
}

fn print(app: &App, report: &Report, request: &Request, is_pointless: bool) {
    let Report { plan, servers, failures, savings, .. } = report;
    app.out.report(report);
    for (name, reason) in failures {
        app.out.warn(&format!("{name} could not be listed: {reason}"));
    }
    if is_pointless {
        app.out.bullets(&plan.notes);
        return app.out.say("Nothing was written.");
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
    what_changed(request).iter().filter(|_| plan.applied).for_each(|line| app.out.say(line));
    let moved = servers.iter().filter(|server| server.through.is_some()).count();
    let verb = if !plan.applied {
        "would be"
    } else if moved == 1 {
        "is"
    } else {
        "are"
    };
    let lead = format!("{} {verb} out of the main prompt.", counted(moved, "server"));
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
    savings.caveat().iter().for_each(|caveat| app.out.say(caveat));
    plan.print_restart(app);
}
