//! The modes and pins that would cost less, from the measured sizes and the call counts.

use serde::Serialize;

use super::savings::cost_alone;
use super::{Overview, ServerStatus};
use crate::base::text::{counted, thousands};
use crate::install::{Mode, PinRequest, Request, ServerChoices, ServerRequest};
use crate::opencode::names;
use crate::workspace::usage::Usage;
use crate::workspace::{Entries, Workspace};

/// What is in the main prompt is sent this many times in a session.
const REQUESTS_A_SESSION: usize = 20;
/// A delegation takes two more requests, each with OpenCode's own prompt.
const DELEGATION_TOKENS: usize = 2 * 4000;
/// Fewer sessions than this say nothing about habits.
const ENOUGH_SESSIONS: usize = 5;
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

pub fn advise(
    workspace: &Workspace,
    overview: &Overview,
    entries: &Entries,
    usage: &Usage,
) -> Vec<Advice> {
    let advisers = overview.servers.iter().filter_map(|server| {
        let entry = entries.get(&server.name)?;
        let names =
            entry.catalog.tools.iter().map(|tool| names::tool_name(&server.name, &tool.name));
        let sizes = entry.sizes.iter().flat_map(|sizes| &sizes.tools).map(|size| size.tokens);
        Some(Adviser {
            workspace,
            usage,
            server,
            is_delegated: server.hidden
                && matches!(server.mode, Mode::Subagent | Mode::Lazy)
                && !overview.unassigned.contains(&server.name),
            choices: &workspace.setup.servers[&server.name].choices,
            tokens: cost_alone(workspace, entries, &server.name)?,
            tools: names.zip(sizes.chain(std::iter::repeat(0))).collect(),
        })
    });
    let advisers: Vec<Adviser> = advisers.collect();
    let delegated = advisers.iter().filter(|own| own.is_delegated).count();
    if delegated < DOZENS {
        return advisers.iter().flat_map(Adviser::advice).collect();
    }
    let for_all = Advice {
        server: None,
        command: ["enable", "--mode", "proxy"].map(String::from).into(),
        why: format!(
            "Every request lists the subagents of {delegated} servers. The proxy is one tool, and needs no delegation."
        ),
        request: Request { mode: Some(Mode::Proxy), ..Request::default() },
    };
    let chosen = advisers.iter().filter(|own| own.is_direct_by_choice());
    let kept = chosen
        .map(|own| own.in_mode(Mode::Direct, "This keeps the mode that you chose.".to_owned()));
    [for_all].into_iter().chain(kept).collect()
}

/// What is known of one server.
struct Adviser<'a> {
    workspace: &'a Workspace,
    usage: &'a Usage,
    server: &'a ServerStatus,
    is_delegated: bool,
    choices: &'a ServerChoices,
    /// What it would add to each request in direct mode.
    tokens: usize,
    /// Each tool's full name, and the tokens of its definition.
    tools: Vec<(String, usize)>,
}

impl Adviser<'_> {
    fn is_direct_by_choice(&self) -> bool {
        self.choices.mode == Some(Mode::Direct)
    }

    fn knows_habits(&self) -> bool {
        self.usage.sessions >= ENOUGH_SESSIONS
    }

    fn sessions_of(&self, tool: &str) -> usize {
        self.usage.tools.get(tool).map_or(0, |own| own.sessions)
    }

    /// What delegations cost in an average session. Without counts, every second one has one.
    fn cost_of_delegating(&self, sessions: usize) -> usize {
        if self.knows_habits() {
            DELEGATION_TOKENS * sessions / self.usage.sessions
        } else {
            DELEGATION_TOKENS / 2
        }
    }

    fn advice(&self) -> Vec<Advice> {
        match self.better_mode() {
            Some(advice) => vec![advice],
            None => {
                self.tools.iter().filter_map(|(tool, tokens)| self.on_pin(tool, *tokens)).collect()
            }
        }
    }

    fn better_mode(&self) -> Option<Advice> {
        let (name, mode) = (&self.server.name, self.server.mode);
        let busiest = self.tools.iter().map(|(tool, _)| self.sessions_of(tool)).max()?;
        let (in_sight, delegating) =
            (self.tokens * REQUESTS_A_SESSION, self.cost_of_delegating(busiest));
        let sessions = format!("{} in this project", counted(self.usage.sessions, "session"));
        let basis = if self.knows_habits() {
            format!("going by {sessions}")
        } else {
            "if every second session uses it".to_owned()
        };
        let comparison = format!(
            "In the main prompt, {name} costs about {} a session. Delegating to it costs about {}, {basis}.",
            counted(in_sight, "token"),
            thousands(delegating)
        );
        let is_heavy = self.tools.iter().map(|(_, tokens)| tokens).sum::<usize>() >= HEAVY_TOKENS;
        Some(match () {
            // A choice of the user's is questioned only where it is clearly the dearer one.
            () if self.is_direct_by_choice() && in_sight > 2 * DELEGATION_TOKENS => {
                self.in_mode(Mode::Subagent, comparison)
            }
            () if !self.is_delegated => return None,
            () if in_sight < delegating && !self.is_grouped() => {
                self.in_mode(Mode::Direct, comparison)
            }
            () if self.knows_habits() && busiest == 0 && is_heavy && mode == Mode::Subagent => self
                .in_mode(
                    Mode::Lazy,
                    format!("{name} was not called in {sessions}, yet starts with each of them."),
                ),
            () => return None,
        })
    }

    fn is_grouped(&self) -> bool {
        self.choices.group.is_some()
    }

    fn on_pin(&self, tool: &String, tokens: usize) -> Option<Advice> {
        (self.knows_habits() && self.server.hidden && self.workspace.setup.has_plugin)
            .then_some(())?;
        let (sessions, all) = (self.sessions_of(tool), self.usage.sessions);
        let is_worth_it =
            sessions * 2 > all && tokens * REQUESTS_A_SESSION < self.cost_of_delegating(sessions);
        let chosen = self.choices.pins.get(tool);
        let (on, effect) = match chosen {
            None if is_worth_it && self.is_delegated => (true, "and needs no delegation"),
            Some(true) if sessions == 0 => (false, "for nothing"),
            _ => return None,
        };
        let server = self.server.name.clone();
        Some(Advice {
            server: Some(server.clone()),
            command: vec![if on { "pin" } else { "unpin" }.to_owned(), tool.clone()],
            why: format!(
                "{tool} was called in {sessions} of {all} sessions in this project. Pinned, it adds {} a turn {effect}.",
                counted(tokens, "token")
            ),
            request: Request {
                pins: vec![PinRequest { server, tool: tool.clone(), on }],
                ..Request::default()
            },
        })
    }

    fn in_mode(&self, mode: Mode, why: String) -> Advice {
        let name = &self.server.name;
        let server =
            ServerRequest { name: name.clone(), mode, idle_timeout: None, resources: None };
        Advice {
            server: Some(name.clone()),
            command: ["mode", name, mode.word()].map(String::from).into(),
            why,
            request: Request { server: Some(server), ..Request::default() },
        }
    }
}
