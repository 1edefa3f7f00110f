//! `list`, and the parts of it that `status` shares.

use std::process::ExitCode;

use serde::Serialize;

use super::App;
use super::args::List;
use crate::base::error::{Error, Result};
use crate::base::text::first_sentence;
use crate::base::text::{ago, counted, listed, one_line};
use crate::mcp::catalog::Tool;
use crate::opencode::{Server, View};
use crate::report::Routes;
use crate::upstream::cache;
use crate::workspace::Workspace;

#[derive(Serialize)]
struct Report<'a> {
    servers: Vec<ServerReport<'a>>,
    subagents: Vec<SubagentReport<'a>>,
    /// The servers that the user has switched off.
    disabled: Vec<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ServerReport<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    kind: &'static str,
    enabled: bool,
    /// The program or the host.
    location: String,
    defined_in: String,
    tools: Option<usize>,
}

#[derive(Serialize)]
pub struct SubagentReport<'a> {
    name: &'a str,
    mcps: &'a [String],
    description: &'a str,
}

impl<'a> SubagentReport<'a> {
    pub fn all(routes: &'a Routes) -> Vec<Self> {
        routes
            .subagents()
            .map(|to| Self { name: &to.name, mcps: &to.servers, description: &to.description })
            .collect()
    }
}

#[derive(Serialize)]
struct ToolsReport<'a> {
    server: &'a str,
    tools: Vec<ToolReport<'a>>,
}

#[derive(Serialize)]
struct ToolReport<'a> {
    name: &'a str,
    description: &'a str,
}

pub fn run(app: &App, args: &List) -> Result<ExitCode> {
    let workspace = Workspace::load(&app.env, View::Project)?;
    match &args.server {
        Some(name) => tools(app, workspace.server(name)?)?,
        None => servers(app, &workspace),
    }
    Ok(ExitCode::SUCCESS)
}

fn servers(app: &App, workspace: &Workspace) {
    let cached = workspace.cached_catalogs(&app.cache);
    let routes = Routes::of(workspace, &cached);
    let theirs = workspace
        .baseline
        .servers
        .values()
        .filter(|server| server.name != workspace.setup.router.name);
    let servers = theirs.map(|server| ServerReport {
        name: &server.name,
        kind: server.endpoint.kind(),
        enabled: server.enabled,
        location: server.endpoint.location(),
        defined_in: workspace.file_of(server),
        tools: cached.get(&server.name).map(|entry| entry.catalog.tools.len()),
    });
    let servers: Vec<ServerReport> = servers.collect();
    let disabled =
        servers.iter().filter(|server| !server.enabled).map(|server| server.name).collect();
    let report = Report { servers, subagents: SubagentReport::all(&routes), disabled };
    app.out.report(&report);
    if report.servers.is_empty() && say_if_no_servers(app, workspace) {
        return;
    }
    let row = |server: &ServerReport| {
        let tools = if server.enabled {
            server.tools.map_or_else(|| "?".to_owned(), |count| count.to_string())
        } else {
            "off".to_owned()
        };
        vec![
            server.name.to_owned(),
            server.kind.to_owned(),
            server.location.clone(),
            tools,
            server.defined_in.clone(),
        ]
    };
    app.out.table(
        &["~Server", "Type", "~Program or host", ">Tools", "~Defined in"],
        report.servers.iter().map(row),
    );
    print_subagents(app, &routes);
}

fn tools(app: &App, server: &Server) -> Result<()> {
    let entry = app.cache.get(&cache::key(server, &app.env)).ok_or_else(|| {
        let hint = if server.enabled {
            "run `mcp-triage measure`"
        } else {
            "switch it on, then run `mcp-triage measure`"
        };
        Error::new(format!("the tools of `{}` are not in the cache", server.name)).hint(hint)
    })?;
    let tools = &entry.catalog.tools;
    let reports =
        tools.iter().map(|tool| ToolReport { name: &tool.name, description: tool.description() });
    app.out.report(&ToolsReport { server: &server.name, tools: reports.collect() });
    app.out.table(
        &["~Tool", "~Description"],
        tools.iter().map(|tool| vec![one_line(&tool.name, 200), gist(tool)]),
    );
    app.out.say(&format!("\n{}, listed {}.", counted(tools.len(), "tool"), ago(entry.age())));
    Ok(())
}

pub fn gist(tool: &Tool) -> String {
    one_line(first_sentence(tool.description()), 100)
}

pub fn print_subagents(app: &App, routes: &Routes) {
    let rows: Vec<_> = routes
        .subagents()
        .map(|to| vec![format!("@{}", to.name), listed(&to.servers), to.description.clone()])
        .collect();
    if !rows.is_empty() {
        app.out.say("");
        app.out.table(&["~Subagent", "~Servers", "~Description"], rows);
    }
}

/// Returns whether there are none.
pub fn say_if_no_servers(app: &App, workspace: &Workspace) -> bool {
    let none = workspace.servers().next().is_none();
    if none {
        let Error { message, hint } = workspace.no_servers();
        app.out.styled(super::output::PLAIN, &message.replacen("no", "No", 1));
        hint.iter().for_each(|hint| app.out.hint(hint));
    }
    none
}
