//! The modes and pins that would cost less, from the measured sizes and the record of calls.

use serde::Serialize;

use super::observed::{Observed, ServerResults};
use super::savings::cost_alone;
use super::{Overview, PLUGIN_PROXY, ServerStatus};
use crate::base::maps::IndexMap;
use crate::base::text::{counted, listed, thousands};
use crate::install::{Mode, PinRequest, Request, ServerRequest, ServerSetup};
use crate::opencode::{Endpoint, names};
use crate::workspace::usage::Usage;
use crate::workspace::{CachedCatalogs, Workspace};

/// What is in the main prompt is sent this many times in a session.
const REQUESTS_A_SESSION: usize = 20;
/// A search for a hidden tool takes one more request, with all of OpenCode's own prompt.
const SEARCH_TOKENS: usize = 8000;
/// Fewer sessions than this say nothing about habits.
const ENOUGH_SESSIONS: usize = 5;
/// A pin of a larger tool is a loss in each session that does not call it.
const LARGEST_PIN_TOKENS: usize = 2000;
/// Results of this size in an average session outweigh OpenCode's own prompt.
const HEAVY_RESULT_TOKENS: u64 = 8000;
const DOZENS: usize = 24;

#[derive(Serialize)]
pub struct Advice {
    /// `None` unless it is about exactly one.
    pub server: Option<String>,
    pub servers: Vec<String>,
    /// Empty where no command can follow it.
    pub command: Vec<String>,
    pub why: String,
    #[serde(skip)]
    pub request: Request,
}

/// One command may serve several servers, if they need the same.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Mode(Mode),
    Pin,
    Unpin,
}

struct Finding {
    server: String,
    /// The server's name for a mode, and the tool's for a pin.
    argument: String,
    change: Change,
    why: String,
}

pub fn advise(
    workspace: &Workspace,
    overview: &Overview,
    cached: &CachedCatalogs,
    usage: &Usage,
) -> Vec<Advice> {
    let adviser =
        |server| Adviser::of(workspace, cached, usage, overview.observed.as_ref(), server);
    let advisers: Vec<Adviser> = overview.servers.iter().filter_map(adviser).collect();
    let with_subagent = advisers.iter().filter(|adviser| adviser.has_subagent()).count();
    if with_subagent >= DOZENS {
        let kept = advisers.iter().filter_map(Adviser::exception_from_proxy_mode);
        return [proxy_for_all(with_subagent)]
            .into_iter()
            .chain(commands(kept.collect()))
            .collect();
    }
    let mut advice = commands(advisers.iter().flat_map(Adviser::findings).collect());
    advice.extend(advisers.iter().filter_map(Adviser::on_heavy_results));
    advice
}

fn proxy_for_all(servers: usize) -> Advice {
    Advice {
        server: None,
        servers: Vec::new(),
        command: ["enable", "--mode", "proxy"].map(String::from).into(),
        why: format!(
            "Every request lists the subagents of {servers} servers. The proxy tool alone reaches them all."
        ),
        request: Request { mode: Some(Mode::Proxy), ..Request::default() },
    }
}

/// One command for each kind of change.
fn commands(mut findings: Vec<Finding>) -> Vec<Advice> {
    let mut advice = Vec::new();
    while let Some(change) = findings.first().map(|finding| finding.change) {
        let alike: Vec<Finding> = findings.extract_if(.., |next| next.change == change).collect();
        advice.push(command_for(change, &alike));
    }
    advice
}

fn command_for(change: Change, findings: &[Finding]) -> Advice {
    let arguments = findings.iter().map(|finding| finding.argument.as_str());
    let mut request = Request::default();
    let command: Vec<&str> = match change {
        Change::Mode(mode) => {
            request.servers =
                arguments.clone().map(|name| ServerRequest::new(name, mode)).collect();
            ["mode"].into_iter().chain(arguments).chain([mode.word()]).collect()
        }
        Change::Pin | Change::Unpin => {
            let on = change == Change::Pin;
            let pin = |finding: &Finding| PinRequest {
                server: finding.server.clone(),
                tool: finding.argument.clone(),
                on,
            };
            request.pins = findings.iter().map(pin).collect();
            [if on { "pin" } else { "unpin" }].into_iter().chain(arguments).collect()
        }
    };
    let mut by_reason: IndexMap<&str, Vec<&str>> = IndexMap::default();
    for finding in findings {
        by_reason.entry(&finding.why).or_default().push(&finding.argument);
    }
    let reasons = by_reason.iter().map(|(why, names)| format!("{}: {why}.", listed(names)));
    let mut servers: Vec<String> = findings.iter().map(|finding| finding.server.clone()).collect();
    servers.dedup();
    Advice {
        server: servers.first().filter(|_| servers.len() == 1).cloned(),
        servers,
        command: command.into_iter().map(String::from).collect(),
        why: reasons.collect::<Vec<_>>().join("\n"),
        request,
    }
}

/// What is known of one server.
struct Adviser<'a> {
    workspace: &'a Workspace,
    usage: &'a Usage,
    server: &'a ServerStatus,
    setup: &'a ServerSetup,
    results: Option<&'a ServerResults>,
    /// What it would add to each request in direct mode.
    tokens: usize,
    /// Each tool's full name, and the tokens of its definition.
    tools: Vec<(String, usize)>,
}

impl<'a> Adviser<'a> {
    /// `None` for a server that was never measured.
    fn of(
        workspace: &'a Workspace,
        cached: &CachedCatalogs,
        usage: &'a Usage,
        observed: Option<&'a Observed>,
        server: &'a ServerStatus,
    ) -> Option<Self> {
        let entry = cached.get(&server.name)?;
        let tools = entry.catalog.tools.iter();
        let names = tools.map(|tool| names::tool_name(&server.name, &tool.name));
        let sizes = entry.sizes.iter().flat_map(|sizes| &sizes.tools).map(|size| size.tokens);
        Some(Self {
            workspace,
            usage,
            server,
            setup: &workspace.setup.servers[&server.name],
            results: observed.and_then(|observed| observed.results.get(&server.name)),
            tokens: cost_alone(workspace, cached, &server.name)?,
            tools: names.zip(sizes.chain(std::iter::repeat(0))).collect(),
        })
    }

    fn has_subagent(&self) -> bool {
        self.server.hidden && self.setup.subagent.is_some()
    }

    fn is_direct_by_choice(&self) -> bool {
        self.setup.choices.mode == Some(Mode::Direct)
    }

    fn knows_habits(&self) -> bool {
        self.usage.sessions >= ENOUGH_SESSIONS
    }

    fn sessions_of(&self, tool: &str) -> usize {
        self.usage.tools.get(tool).map_or(0, |usage| usage.sessions)
    }

    /// The tokens of its results in an average main conversation, if they are many.
    fn heavy_results(&self) -> Option<String> {
        let tokens = self.results?.main_tokens.checked_div(self.usage.sessions as u64)?;
        (tokens >= HEAVY_RESULT_TOKENS).then(|| counted(tokens as usize, "token"))
    }

    fn exception_from_proxy_mode(&self) -> Option<Finding> {
        if self.is_direct_by_choice() {
            return Some(self.in_mode(Mode::Direct, "stays as you chose".into()));
        }
        self.subagent_for_heavy_results()
    }

    fn subagent_for_heavy_results(&self) -> Option<Finding> {
        let why = format!(
            "its results put {} a session into the main conversation, and a subagent keeps them out",
            self.heavy_results()?
        );
        Some(self.in_mode(Mode::Subagent, why))
    }

    fn findings(&self) -> Vec<Finding> {
        if let Some(finding) = self.better_mode() {
            return vec![finding];
        }
        self.tools.iter().filter_map(|(tool, tokens)| self.on_pin(tool, *tokens)).collect()
    }

    fn better_mode(&self) -> Option<Finding> {
        let busiest = self.tools.iter().map(|(tool, _)| self.sessions_of(tool)).max()?;
        let in_sight = self.tokens * REQUESTS_A_SESSION;
        // Without a record, we take it that every second session uses the server.
        let searching = if self.knows_habits() {
            SEARCH_TOKENS.saturating_mul(busiest) / self.usage.sessions
        } else {
            SEARCH_TOKENS / 2
        };
        let comparison = format!(
            "about {} a session in the main prompt, against {} to search for its tools",
            counted(in_sight, "token"),
            thousands(searching)
        );

        if let Some(finding) = self.subagent_for_heavy_results() {
            return (!self.server.mode.has_subagent()).then_some(finding);
        }
        // A choice of the user's is questioned only where it is clearly the dearer one.
        if self.is_direct_by_choice() && in_sight > 2 * SEARCH_TOKENS {
            return Some(self.in_mode(Mode::Subagent, comparison));
        }
        if !self.has_subagent() {
            return None;
        }
        if in_sight < searching && self.setup.choices.group.is_none() {
            return Some(self.in_mode(Mode::Direct, comparison));
        }
        let is_never_called = self.knows_habits() && busiest == 0 && self.results.is_none();
        if is_never_called && self.server.mode == Mode::Subagent && self.is_local() {
            let sessions = counted(self.usage.sessions, "session");
            let why = format!("started with each of {sessions} in this project, and never called");
            return Some(self.in_mode(Mode::Lazy, why));
        }
        None
    }

    fn is_local(&self) -> bool {
        let server = &self.workspace.baseline.servers[&self.server.name];
        matches!(server.endpoint, Endpoint::Local { .. })
    }

    fn on_pin(&self, tool: &String, tokens: usize) -> Option<Finding> {
        if !self.knows_habits() || !self.server.hidden || !self.workspace.setup.has_plugin {
            return None;
        }
        let sessions = self.sessions_of(tool);
        let all = self.usage.sessions;
        let is_worth_it =
            sessions > all / 2 && tokens <= LARGEST_PIN_TOKENS && self.heavy_results().is_none();
        let (change, effect) = match self.setup.choices.pins.get(tool) {
            None if is_worth_it => (Change::Pin, "and needs no search"),
            Some(true) if sessions == 0 => (Change::Unpin, "for nothing"),
            _ => return None,
        };
        let tokens = counted(tokens, "token");
        Some(Finding {
            server: self.server.name.clone(),
            argument: tool.clone(),
            change,
            why: format!(
                "called in {sessions} of {all} sessions; pinned, it adds {tokens} a turn {effect}"
            ),
        })
    }

    /// The subagent is there already, and only the model's habit can change.
    fn on_heavy_results(&self) -> Option<Advice> {
        let name = &self.server.name;
        let tokens = self.heavy_results()?;
        let subagent = self.setup.subagent.as_ref()?;
        let tool = &self.results?.dearest_tool;
        Some(Advice {
            server: Some(name.clone()),
            servers: vec![name.clone()],
            command: Vec::new(),
            why: format!(
                "{name}: its results put {tokens} a session into the main conversation, most from {tool}. \
                 Write in AGENTS.md that such work goes to @{subagent}, or deny {PLUGIN_PROXY} to the agent."
            ),
            request: Request::default(),
        })
    }

    fn in_mode(&self, mode: Mode, why: String) -> Finding {
        let server = self.server.name.clone();
        Finding { argument: server.clone(), server, change: Change::Mode(mode), why }
    }
}
