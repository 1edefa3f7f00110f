//! `pin`, `unpin`, `group` and `ungroup`: each is `enable` with one choice changed.

use std::process::ExitCode;

use super::args::{Connect, Edit, Group, Pin, Ungroup};
use super::progress::list_all;
use super::{App, INTERRUPTED, enable};
use crate::base::error::{Error, Result};
use crate::base::maps::IndexMap;
use crate::base::text::near_matches;
use crate::install::Mode;
use crate::opencode::{Server, View, names};
use crate::plan::{PinRequest, Request};
use crate::workspace::Workspace;

fn load(app: &App, edit: &Edit) -> Result<Workspace> {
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

pub fn pin(app: &App, args: &Pin, on: bool) -> Result<ExitCode> {
    let here = load(app, &args.edit)?;
    let may_own = |server: &&Server| {
        args.tools.iter().any(|tool| tool.starts_with(&names::prefix(&server.name)))
    };
    let owners: Vec<&Server> = here.servers().filter(may_own).collect();
    if on && !args.connect.offline && list_all(app, &owners, args.connect.timeout)?.is_none() {
        return Ok(INTERRUPTED.into());
    }
    let (entries, mut server_of) = (here.entries(&app.cache), IndexMap::default());
    for server in here.servers() {
        // A pin whose tool has gone can still be taken out.
        let pins = here
            .config
            .pins()
            .into_iter()
            .filter(|tool| !on && tool.starts_with(&names::prefix(&server.name)));
        for tool in pins {
            server_of.entry(tool.to_owned()).or_insert(server);
        }
        let tools = entries.get(&server.name).into_iter().flat_map(|entry| &entry.catalog.tools);
        server_of.extend(tools.map(|tool| (names::tool_name(&server.name, &tool.name), server)));
    }
    let mut request = Request::default();
    for tool in &args.tools {
        let server = server_of.get(tool).ok_or_else(|| {
            unknown(
                "tool",
                tool,
                server_of.keys(),
                "`mcp-triage list SERVER` shows a server's tools",
            )
        })?;
        request.pins.push(PinRequest { server: server.name.clone(), tool: tool.clone(), on });
    }
    let offline = Connect { offline: true, ..args.connect };
    let servers: Vec<&str> = request.pins.iter().map(|pin| pin.server.as_str()).collect();
    enable::change(app, &here, &servers, (&args.edit, &offline), &request)
}

fn group_of(here: &Workspace, server: &Server) -> Option<String> {
    here.choices_for(&server.name).into_iter().find_map(|own| own.group)
}

pub fn group(app: &App, args: &Group) -> Result<ExitCode> {
    let (here, name) = (load(app, &args.edit)?, &args.name);
    if crate::plan::naming::free_name(name, false, &Default::default()) != *name {
        return Err(Error::new(format!("`{name}` cannot be the name of a subagent"))
            .hint("use a word, or words joined by hyphens"));
    }
    let is_in_it = |server: &&Server| group_of(&here, server).as_ref() == Some(name);
    let former: Vec<&Server> = here.servers().filter(is_in_it).collect();
    let mut agents = here.config.agent_names.iter();
    if former.is_empty() && agents.any(|agent| agent.eq_ignore_ascii_case(name)) {
        return Err(Error::new(format!("there is already an agent named `{name}`"))
            .hint("give the group another name"));
    }
    for server in &args.servers {
        if let Some(other) = group_of(&here, here.server(server)?).filter(|other| other != name) {
            return Err(Error::new(format!("`{server}` is already in the group `{other}`"))
                .hint(format!("run `mcp-triage ungroup {other}` first")));
        }
        let is_direct = here.choices_for(server).iter().any(|own| own.mode == Some(Mode::Direct));
        if here.is_proxied(server) || is_direct {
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
    let groups: IndexMap<&str, String> = here
        .servers()
        .filter_map(|server| Some((server.name.as_str(), group_of(&here, server)?)))
        .collect();
    let servers: Vec<&str> = groups
        .iter()
        .filter(|(_, group)| **group == args.name)
        .map(|(server, _)| *server)
        .collect();
    if servers.is_empty() {
        return Err(unknown(
            "group",
            &args.name,
            groups.values(),
            "`mcp-triage list` shows the subagents",
        ));
    }
    let request = Request {
        groups: servers.iter().map(|server| (server.to_string(), None)).collect(),
        ..Request::default()
    };
    enable::change(app, &here, &servers, (&args.edit, &args.connect), &request)
}
