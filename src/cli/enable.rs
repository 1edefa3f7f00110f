//! `enable`, and `mode`, which is `enable` with some servers' choices changed.

use std::process::ExitCode;

use serde::Serialize;

use super::args::{Connect, Edit, Enable, SetMode};
use super::output::{PLAIN, as_argument};
use super::plan_report::PlanReport;
use super::progress::list_all;
use super::{App, INTERRUPTED};
use crate::base::error::{Error, Result};
use crate::base::maps::IndexMap;
use crate::base::text::{counted, listed};
use crate::install::{self, Mode, Plan, Request, ServerRequest, Setup};
use crate::mcp::tokens::Counter;
use crate::opencode::{Level, Scope, Server, View, project_folders};
use crate::report::notes::{clash_notes, danger_notes, obstacle_notes, pin_notes};
use crate::report::{Explanation, Savings, explain};
use crate::workspace::{self, Changed, Workspace};

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    plan: PlanReport,
    servers: Vec<ServerReport>,
    failures: IndexMap<String, String>,
    #[serde(rename = "tokensSaved")]
    tokens_saved: i64,
    savings: Savings,
    /// The team's files, if git does not track them all yet.
    #[serde(rename = "toCommit")]
    to_commit: Vec<String>,
}

#[derive(Serialize)]
struct ServerReport {
    name: String,
    mode: Mode,
    /// The subagent or the proxy tool, unless the server stays where it is.
    through: Option<String>,
    /// The default agent's requests carry none of its tools.
    hidden: bool,
    /// Every way to it, or why it has not moved.
    why: String,
}

pub fn enable(app: &App, args: &Enable) -> Result<ExitCode> {
    let scope = if args.edit.global { Scope::global(&app.env) } else { project(app)? };
    let workspace = Workspace::for_scope(&app.env, &scope)?;
    if workspace.servers().next().is_none() && workspace.install(&scope).is_none() {
        let error = workspace.no_servers();
        if scope.global {
            return Err(error.hint("for a project's own servers, run this there without --global"));
        }
        return Err(error);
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
    let for_server = |name: &String| ServerRequest {
        idle_timeout: args.idle_timeout,
        resources: args.resources,
        ..ServerRequest::new(name, args.mode)
    };
    let request =
        Request { servers: args.servers.iter().map(for_server).collect(), ..Request::default() };
    let named: Vec<&str> = args.servers.iter().map(String::as_str).collect();
    change(app, &here, &named, (&args.edit, &args.connect), &request)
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
    install::check_size(&before.baseline)?;
    let (failures, counter) = if connect.offline {
        (Vec::new(), Counter::Estimate)
    } else {
        let Some(listing) = list_all(app, to_list, connect.timeout)? else {
            return Ok(INTERRUPTED.into());
        };
        (listing.failures, listing.counter)
    };
    let (planned_from, changed) = if edit.dry_run {
        let plan = before.plan_command(scope, request, &app.cache)?;
        (None, Changed { plan, followers: Vec::new() })
    } else {
        let (workspace, changed) = workspace::enable(&app.env, &app.cache, scope, request)?;
        (Some(workspace), changed)
    };
    let workspace = planned_from.as_ref().unwrap_or(before);
    let plan = &changed.plan;
    let cached = workspace.cached_catalogs(&app.cache);
    let after = workspace.setup_after(plan)?;
    let setup = after.as_ref().unwrap_or(&workspace.setup);

    let mut summary = PlanReport::of_all(app, &changed, !edit.dry_run && !plan.is_pointless);
    summary.notes.splice(..0, clash_notes(workspace, setup));
    summary.notes.extend(danger_notes(workspace, setup));
    summary.notes.extend(workspace.skipped());
    summary.notes.extend(obstacle_notes(plan.obstacles.iter()));
    summary.notes.extend(pin_notes(workspace, setup, &cached));
    if plan.is_pointless {
        let why = if plan.obstacles.is_empty() { "needs to" } else { "can" };
        summary.notes.push(format!("No server {why} move."));
    }
    let savings = Savings::of(workspace, setup, &cached, &app.cache, &counter);
    let report = Report {
        plan: summary,
        servers: workspace
            .servers()
            .map(|server| ServerReport::of(workspace, setup, plan, server))
            .collect(),
        failures: failures.into_iter().map(|(name, failure)| (name, failure.reason)).collect(),
        tokens_saved: savings.net_tokens(),
        savings,
        to_commit: plan.to_commit.iter().map(|path| app.env.show(path)).collect(),
    };
    print(app, &report, request, plan, workspace);
    Ok(ExitCode::SUCCESS)
}

impl ServerReport {
    fn of(workspace: &Workspace, setup: &Setup, plan: &Plan, server: &Server) -> Self {
        let explanation = explain(workspace, setup, server, &plan.obstacles);
        let hidden = !matches!(explanation, Explanation::Stays(_));
        let (through, why) = match explanation {
            Explanation::Through(ways) => (ways.first().cloned(), ways.join(" or ")),
            Explanation::Stays(why) => (None, format!("not moved: {why}")),
            Explanation::Denied => (None, "not moved: your rules already deny it".to_owned()),
        };
        Self {
            name: server.name.clone(),
            mode: setup.servers[&server.name].mode,
            through,
            hidden,
            why,
        }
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

fn print(app: &App, report: &Report, request: &Request, made: &Plan, workspace: &Workspace) {
    let Report { plan, servers, failures, savings, .. } = report;
    app.out.report(report);
    for (name, reason) in failures {
        app.out.warn(&format!("{name} could not be listed: {reason}"));
    }
    if made.is_pointless {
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
            vec![server.name.clone(), server.mode.word().to_owned(), server.why.clone()]
        };
        app.out.table(&["~Server", "Mode", "~Reached through"], servers.iter().map(row));
    }
    plan.print_notes(app);
    app.out.say("");
    what_changed(request).iter().filter(|_| plan.applied).for_each(|line| app.out.say(line));
    let hidden = servers.iter().filter(|server| server.hidden).count();
    let verb = if !plan.applied {
        "would be"
    } else if hidden == 1 {
        "is"
    } else {
        "are"
    };
    let lead = format!("{} {verb} out of the main prompt.", counted(hidden, "server"));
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
    plan.print_when_it_applies(app, workspace.running.known());
    if plan.applied && !report.to_commit.is_empty() {
        let paths: Vec<String> = report.to_commit.iter().map(|path| as_argument(path)).collect();
        app.out.say("\nThese files are for the team, and belong in one commit (`enable --personal` keeps all out of git):");
        app.out.styled(PLAIN, &format!("  {} {}", made.git_add(), paths.join(" ")));
    }
}
