//! The modes and pins that would cost less, from the measured sizes and the call counts.

use serde::Serialize;

use super::{Overview, ServerStatus};
use crate::base::text::{counted, thousands};
use crate::install::Mode;
use crate::opencode::names;
use crate::plan::{PinRequest, Request, ServerRequest};
use crate::workspace::usage::Usage;
use crate::workspace::{Entries, Workspace};

/// What is in the main prompt is sent this many times in a session.
const REQUESTS_A_SESSION: f64 = 20.0;
/// A delegation takes two more requests, each with OpenCode's own prompt.
const DELEGATION_TOKENS: f64 = 2.0 * 4000.0;
/// Fewer sessions than this say nothing about habits.
const ENOUGH_SESSIONS: usize = 5;
/// Until then, a server is taken to be used in every second session.
const ASSUMED_SHARE: f64 = 0.5;
const HEAVY_TOKENS: usize = 2000;
const DOZENS: usize = 24;

#[derive(Serialize)]
pub struct Advice {
    /// `None` where it is about all of them.
    pub server: Option<String>,
    pub command: Vec<String>,
    pub why: String,
    #[serde(skip)]
    pub request: Request,
}

/// Whether `tokens` in every request cost less than a delegation in this share of the sessions.
fn is_cheaper_in_sight(tokens: usize, share: f64) -> bool {
    tokens as f64 * REQUESTS_A_SESSION < share * DELEGATION_TOKENS
}

pub fn advise(
    workspace: &Workspace,
    overview: &Overview,
    entries: &Entries,
    usage: &Usage,
) -> Vec<Advice> {
    let delegated: Vec<&ServerStatus> = (overview.servers.iter())
        .filter(|server| server.hidden && !overview.unassigned.contains(&server.name))
        .filter(|server| matches!(server.mode, Mode::Subagent | Mode::Lazy))
        .collect();
    // On version 1 a proxied call would skip the hooks of other plugins.
    if delegated.len() >= DOZENS && workspace.bypassed_plugins_note().is_none() {
        return vec![Advice {
            server: None,
            command: ["enable", "--mode", "proxy"].map(String::from).into(),
            why: format!(
                "Every request lists the subagents of {} servers. The proxy is one tool, and needs no delegation.",
                delegated.len()
            ),
            request: Request { mode: Some(Mode::Proxy), ..Request::default() },
        }];
    }
    delegated.into_iter().flat_map(|server| for_server(workspace, server, entries, usage)).collect()
}

fn for_server(
    workspace: &Workspace,
    server: &ServerStatus,
    entries: &Entries,
    usage: &Usage,
) -> Vec<Advice> {
    let (name, Some(tokens), Some(entry)) =
        (&server.name, server.tokens, entries.get(&server.name))
    else {
        return Vec::new();
    };
    let tools = entry.catalog.tools.iter().map(|tool| names::tool_name(name, &tool.name));
    let sessions_of = |tool: &String| usage.tools.get(tool).map_or(0, |own| own.sessions);
    let knows_habits = usage.sessions >= ENOUGH_SESSIONS;
    let share_of = |sessions: usize| sessions as f64 / usage.sessions as f64;
    let busiest = tools.clone().map(|tool| sessions_of(&tool)).max().unwrap_or_default();
    let in_mode = |mode: Mode, why: String| {
        let server =
            ServerRequest { name: name.clone(), mode, idle_timeout: None, resources: None };
        vec![Advice {
            server: Some(name.clone()),
            command: ["mode", name, mode.word()].map(String::from).into(),
            why,
            request: Request { server: Some(server), ..Request::default() },
        }]
    };
    if is_cheaper_in_sight(tokens, if knows_habits { share_of(busiest) } else { ASSUMED_SHARE }) {
        return in_mode(
            Mode::Direct,
            format!(
                "{name} adds only {} a turn, less than the two more requests that each delegation takes.",
                counted(tokens, "token")
            ),
        );
    }
    if !knows_habits {
        return Vec::new();
    }
    if busiest == 0 && tokens >= HEAVY_TOKENS && server.mode == Mode::Subagent {
        return in_mode(
            Mode::Lazy,
            format!(
                "{name} was not called in {} sessions, yet starts with each of them.",
                thousands(usage.sessions)
            ),
        );
    }
    let (pins, mut advice) = (workspace.config.pins(), Vec::new());
    for (tool, size) in tools.zip(entry.sizes.iter().flat_map(|sizes| &sizes.tools)) {
        let (sessions, choices) = (sessions_of(&tool), workspace.choices_for(name));
        let is_decided =
            pins.contains(tool.as_str()) || choices.iter().any(|own| own.pins.contains_key(&tool));
        if sessions * 2 > usage.sessions
            && is_cheaper_in_sight(size.tokens, share_of(sessions))
            && !is_decided
            && workspace.has_plugin()
        {
            advice.push(Advice {
                server: Some(name.clone()),
                command: vec!["pin".to_owned(), tool.clone()],
                why: format!("{tool} was called in {sessions} of {} sessions. Pinned, it adds {} a turn and needs no delegation.", usage.sessions, counted(size.tokens, "token")),
                request: Request { pins: vec![PinRequest { server: name.clone(), tool, on: true }], ..Request::default() },
            });
        }
    }
    advice
}
