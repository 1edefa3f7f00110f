//! `pin`, `unpin`, `group` and `ungroup`: each is `enable` with one choice changed.

use std::process::ExitCode;

use super::args::{Connect, Edit, Group, Pin, Ungroup};
use super::progress::list_all;
use super::{App, INTERRUPTED, enable};
use crate::base::error::{Error, Result};
use crate::base::maps::IndexMap;
use crate::base::text::near_matches;
use crate::install::{Lock, PinRequest, Request, Subagent, naming};
use crate::opencode::{Level, Scope, Server, View, names};
use crate::workspace::Workspace;

pub fn load(app: &App, edit: &Edit) -> Result<Workspace> {
    Workspace::load(&app.env, if edit.global { View::Global } else { View::Project })
}

fn unknown<'a>(
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a String>,
    otherwise: &str,
) -> Error {
    let near = near_matches(name, known.map(String::as_str), 1);
    let hint =
        near.first().map_or_else(|| otherwise.to_owned(), |near| format!("did you mean `{near}`?"));
    Error::new(format!("there is no {kind} named `{name}`")).hint(hint)
}

fn unknown_tool<'a>(
    app: &App,
    here: &Workspace,
    tool: &str,
    known: impl Iterator<Item = &'a String>,
) -> Error {
    let error = unknown("tool", tool, known, "`mcp-triage list SERVER` shows a server's tools");
    let bare = format!("{}_", tool.trim_end_matches(['*', '_']));
    let owners = here
        .baseline
        .servers
        .values()
        .filter(|server| bare.starts_with(&names::prefix(&server.name)));
    let Some(server @ Server { name, .. }) = owners.max_by_key(|server| server.name.len()) else {
        return error;
    };
    if bare == names::prefix(name) {
        return error.hint(format!(
            "to keep a whole server in the main prompt, run `mcp-triage mode {name} direct`"
        ));
    }
    if !server.enabled {
        return error.hint(format!("{name} is switched off in {}", here.file_of(server)));
    }
    if here.cached_catalogs(&app.cache).contains_key(name) {
        return error;
    }
    error.hint(match here.failure_of(server, &app.cache) {
        Some(failure) => format!("{name} could not be listed: {}", failure.reason),
        None => format!("the tools of {name} are not known yet; run `mcp-triage measure`"),
    })
}

/// For a command that must not turn triage on.
pub fn check_enabled(here: &Workspace) -> Result<()> {
    if here.is_enabled(&here.governing_scope()) {
        return Ok(());
    }
    Err(Error::new("triage is not enabled here").hint("run `mcp-triage enable` first"))
}

pub fn pin(app: &App, args: &Pin) -> Result<ExitCode> {
    let here = load(app, &args.edit)?;
    let may_own = |server: &&Server| {
        args.tools.iter().any(|tool| tool.starts_with(&names::prefix(&server.name)))
    };
    let owners: Vec<&Server> = here.servers().filter(may_own).collect();
    if !args.connect.offline && list_all(app, &owners, args.connect.timeout)?.is_none() {
        return Ok(INTERRUPTED.into());
    }
    let request = |server, tool| PinRequest { server, tool, on: true };
    change_pins(app, &here, args, &server_of_each_tool(app, &here), request)
}

pub fn unpin(app: &App, args: &Pin) -> Result<ExitCode> {
    let here = load(app, &args.edit)?;
    check_enabled(&here)?;
    let mut server_of = server_of_each_tool(app, &here);
    // A pin whose tool has gone can still be taken out.
    for server in here.servers() {
        for tool in here.setup.servers[&server.name].choices.pins.keys() {
            server_of.entry(tool.clone()).or_insert(server);
        }
    }
    let request = |server, tool| PinRequest { server, tool, on: false };
    change_pins(app, &here, args, &server_of, request)
}

/// By the tools' full names.
fn server_of_each_tool<'a>(app: &App, here: &'a Workspace) -> IndexMap<String, &'a Server> {
    let cached = here.cached_catalogs(&app.cache);
    let mut server_of = IndexMap::default();
    for server in here.servers() {
        let tools = cached.get(&server.name).into_iter().flat_map(|entry| &entry.catalog.tools);
        server_of.extend(tools.map(|tool| (names::tool_name(&server.name, &tool.name), server)));
    }
    server_of
}

fn change_pins(
    app: &App,
    here: &Workspace,
    args: &Pin,
    server_of: &IndexMap<String, &Server>,
    pin_request: impl Fn(String, String) -> PinRequest,
) -> Result<ExitCode> {
    let mut request = Request::default();
    for tool in &args.tools {
        let Some(server) = server_of.get(tool) else {
            return Err(unknown_tool(app, here, tool, server_of.keys()));
        };
        request.pins.push(pin_request(server.name.clone(), tool.clone()));
    }
    let offline = Connect { offline: true, ..args.connect };
    let servers: Vec<&str> = request.pins.iter().map(|pin| pin.server.as_str()).collect();
    enable::change(app, here, &servers, (&args.edit, &offline), &request)
}

fn group_of(here: &Workspace, server: &Server) -> Option<String> {
    here.setup.servers.get(&server.name)?.choices.group.clone()
}

fn has_group(lock: &Lock, name: &String) -> bool {
    lock.receipt.choices.servers.values().any(|server| server.group.as_ref() == Some(name))
}

pub fn group(app: &App, args: &Group) -> Result<ExitCode> {
    let here = load(app, &args.edit)?;
    let name = &args.name;
    if !naming::is_usable(name) {
        return Err(Error::new(format!("`{name}` cannot be the name of a subagent"))
            .hint("start it with a letter, and join words with hyphens"));
    }
    let is_in_it = |server: &&Server| group_of(&here, server).as_ref() == Some(name);
    let former: Vec<&Server> = here.servers().filter(is_in_it).collect();
    let is_a_projects = |server: &String| {
        let source = here.server(server).map(|server| &here.sources.list[server.defined.source]);
        source.is_ok_and(|source| source.level == Level::Project)
    };
    let scope = if args.servers.iter().any(is_a_projects) {
        Scope::nearest(&app.env)
    } else {
        here.governing_scope()
    };
    let mut locks = here.install(&scope).into_iter().flat_map(|install| install.locks.existing());
    if !former.is_empty() && !locks.any(|lock| has_group(lock, name)) {
        return Err(Error::new(format!("the group `{name}` belongs to an outer install"))
            .hint("give this group another name, or add --global to change that one"));
    }
    // A group may take the name of the subagent that one of its servers has in this install.
    let is_replaced = |subagent: &Subagent| {
        subagent.servers.iter().all(|server| args.servers.contains(server)) || !former.is_empty()
    };
    let ours = here.setup.subagents.values().filter(|subagent| !is_replaced(subagent));
    let mut agents = here.baseline.agent_names.iter().chain(ours.map(|subagent| &subagent.name));
    if agents.any(|agent| agent.eq_ignore_ascii_case(name)) {
        return Err(Error::new(format!("there is already an agent named `{name}`"))
            .hint("give the group another name"));
    }
    for server in &args.servers {
        if let Some(other) = group_of(&here, here.server(server)?).filter(|other| other != name) {
            return Err(Error::new(format!("`{server}` is already in the group `{other}`"))
                .hint(format!("run `mcp-triage ungroup {other}` first")));
        }
        let chosen = here.setup.servers.get(server).and_then(|state| state.choices.mode);
        if chosen.is_some_and(|mode| !mode.has_subagent()) {
            return Err(Error::new(format!("`{server}` is in a mode that uses no subagent"))
                .hint(format!("run `mcp-triage mode {server} subagent` first")));
        }
    }
    let leaving = former.iter().map(|server| (server.name.clone(), None));
    let joining = args.servers.iter().map(|server| (server.clone(), Some(name.clone())));
    let request = Request { groups: leaving.chain(joining).collect(), ..Request::default() };
    let servers: Vec<&str> = args.servers.iter().map(String::as_str).collect();
    enable::change(app, &here, &servers, (&args.edit, &args.connect), &request)
}

pub fn ungroup(app: &App, args: &Ungroup) -> Result<ExitCode> {
    let here = load(app, &args.edit)?;
    let name = &args.name;
    let all = here.baseline.servers.values();
    let groups: Vec<(&Server, String)> =
        all.filter_map(|server| Some((server, group_of(&here, server)?))).collect();
    let members: Vec<&Server> =
        groups.iter().filter(|(_, group)| group == name).map(|(server, _)| *server).collect();
    if members.is_empty() {
        let known = groups.iter().map(|(_, group)| group);
        return Err(unknown("group", name, known, "`mcp-triage list` shows the subagents"));
    }
    check_enabled(&here)?;
    let has_it = |lock: &Lock| has_group(lock, name);
    let refusal = |whose: &str, hint: &str| {
        Err(Error::new(format!("the group `{name}` belongs to {whose} install")).hint(hint))
    };
    match here.install(&here.governing_scope()).map(|install| &install.locks) {
        Some(locks) if locks.personal.receipt.choices.personal && has_it(&locks.shared) => {
            return refusal("the team's", "run `mcp-triage enable --shared` first");
        }
        Some(locks) if !locks.existing().any(has_it) => {
            return refusal("an outer", "add --global, or run this in the outer project");
        }
        _ => {}
    }
    let request = Request {
        groups: members.iter().map(|server| (server.name.clone(), None)).collect(),
        ..Request::default()
    };
    let enabled: Vec<&str> =
        members.iter().filter(|server| server.enabled).map(|server| server.name.as_str()).collect();
    enable::change(app, &here, &enabled, (&args.edit, &args.connect), &request)
}
