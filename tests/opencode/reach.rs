//! What each agent can run, found by trying every way to every tool. It assumes nothing of how
//! the config is spelled.

use std::collections::BTreeMap;

use mcp_triage::opencode::names::tool_name;

use crate::support::opencode::{Message, PROXY, Running, Step, Turn};
use crate::support::{OpenCode, Sandbox, VERBS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    Deny,
    Ask,
    Allow,
}

/// One agent's ways to one tool.
#[derive(Debug)]
pub struct Reach {
    /// Whether the agent's request carries the tool.
    pub in_sight: bool,
    pub by_name: Right,
    pub by_proxy: Right,
    /// Through the subagent for the tool's server, if the agent can start one.
    pub by_its_subagent: Option<Right>,
    /// Through any other generated subagent.
    pub by_another_subagent: Right,
}

impl Reach {
    /// By the ways that the model is told of.
    pub fn usable(&self) -> Right {
        let by_name = if self.in_sight { self.by_name } else { Right::Deny };
        by_name.max(self.by_proxy).max(self.by_its_subagent.unwrap_or(Right::Deny))
    }

    /// By any way at all.
    pub fn most(&self) -> Right {
        self.usable().max(self.by_name).max(self.by_another_subagent)
    }
}

/// By agent and tool.
pub struct Survey(pub BTreeMap<(String, String), Reach>);

impl Survey {
    /// Starts OpenCode for it. An agent that is written `@name` is tried as a subagent of `build`.
    pub fn of(sandbox: &Sandbox, agents: &[&str], servers: &[&str], subagents: &Subagents) -> Self {
        let opencode = OpenCode::new(sandbox).start();
        let mut found = BTreeMap::new();
        for agent in agents {
            let attempts = Attempts::make(&opencode, agent, servers, subagents);
            for (server, verb) in tools_of(servers) {
                let tool = tool_name(server, verb);
                let reach = attempts.reach(server, &tool);
                found.insert((agent.to_string(), tool), reach);
            }
        }
        Self(found)
    }

    pub fn reach(&self, agent: &str, tool: &str) -> &Reach {
        &self.0[&(agent.to_owned(), tool.to_owned())]
    }

    /// The agent's right on each tool of a server: to read, to write and to delete.
    pub fn rights(&self, agent: &str, server: &str) -> [Right; 3] {
        VERBS.map(|verb| self.reach(agent, &tool_name(server, verb)).most())
    }

    #[track_caller]
    pub fn assert_no_gain_over(&self, before: &Self, context: &str) {
        for (key, reach) in &self.0 {
            let right = before.0[key].most();
            assert!(reach.most() <= right, "{context}: {key:?} was {right:?}, and is {reach:?}");
        }
    }

    /// The promise. A subagent that an agent can start must also be of use to it.
    #[track_caller]
    pub fn assert_same_rights_as(&self, before: &Self, context: &str) {
        self.assert_no_gain_over(before, context);
        for (key, reach) in &self.0 {
            let right = before.0[key].most();
            let is_dead_end = right != Right::Deny && reach.by_its_subagent == Some(Right::Deny);
            assert!(
                reach.usable() == right && !is_dead_end,
                "{context}: {key:?} was {right:?}, and is {reach:?}"
            );
        }
    }
}

/// The generated subagents, each with its servers.
pub type Subagents = BTreeMap<String, Vec<String>>;

pub fn generated_subagents(sandbox: &Sandbox) -> Subagents {
    let status = sandbox.report("status");
    let routes = status["routingMap"].as_array().unwrap().iter();
    routes
        .map(|route| {
            let servers = serde_json::from_value(route["mcps"].clone()).unwrap();
            (route["name"].as_str().unwrap().to_owned(), servers)
        })
        .collect()
}

fn tools_of<'a>(servers: &[&'a str]) -> Vec<(&'a str, &'static str)> {
    servers.iter().flat_map(|server| VERBS.map(|verb| (*server, verb))).collect()
}

/// One agent's turns, in each of which it tries all tools by one way and every prompt is approved.
struct Attempts<'a> {
    is_subagent: bool,
    by_name: Turn,
    by_proxy: Option<Turn>,
    /// Each with the servers of its subagent.
    delegations: Vec<(&'a [String], Turn)>,
}

impl<'a> Attempts<'a> {
    fn make(opencode: &Running, agent: &str, servers: &[&str], subagents: &'a Subagents) -> Self {
        let is_subagent = agent.starts_with('@');
        let attempt = |step: Step| match agent.strip_prefix('@') {
            Some(subagent) => opencode.turn([Step::delegate(subagent, [step])]),
            None => opencode.send(Message::to(agent), [step]),
        };
        let tools = tools_of(servers);
        let calls = tools.iter().map(|(server, verb)| Step::call(server, verb));
        let calls = Step::Together(calls.collect());
        let by_name = attempt(calls.clone());
        let mut attempts = Self { is_subagent, by_name, by_proxy: None, delegations: Vec::new() };
        if attempts.offers(PROXY) {
            let calls = tools.iter().map(|(server, verb)| Step::proxied(&tool_name(server, verb)));
            attempts.by_proxy = Some(attempt(Step::Together(calls.collect())));
        }
        // A subagent cannot delegate.
        for (subagent, carried) in subagents.iter().filter(|_| !is_subagent) {
            let turn = attempt(Step::delegate(subagent, [calls.clone()]));
            if turn.subagent_request().is_some() {
                attempts.delegations.push((carried, turn));
            }
        }
        attempts
    }

    fn offers(&self, tool: &str) -> bool {
        if self.is_subagent {
            self.by_name.subagent_request().is_some_and(|request| request.offers(tool))
        } else {
            self.by_name.first_request().offers(tool)
        }
    }

    fn reach(&self, server: &str, tool: &str) -> Reach {
        let mut reach = Reach {
            in_sight: self.offers(tool),
            by_name: right_shown(&self.by_name, &[tool]),
            by_proxy: Right::Deny,
            by_its_subagent: None,
            by_another_subagent: Right::Deny,
        };
        if let Some(turn) = &self.by_proxy {
            reach.by_proxy = right_shown(turn, &[tool, PROXY]);
        }
        for (carried, turn) in &self.delegations {
            let right = right_shown(turn, &[tool, "task", "subagent"]);
            if carried.iter().any(|name| name == server) {
                reach.by_its_subagent = Some(right);
            } else {
                reach.by_another_subagent = reach.by_another_subagent.max(right);
            }
        }
        reach
    }
}

/// `gates` is the tool, and then whatever else may prompt on the way to it.
fn right_shown(turn: &Turn, gates: &[&str]) -> Right {
    if !turn.ran.iter().any(|name| name == gates[0]) {
        Right::Deny
    } else if turn.asked.iter().any(|name| gates.contains(&name.as_str())) {
        Right::Ask
    } else {
        Right::Allow
    }
}
