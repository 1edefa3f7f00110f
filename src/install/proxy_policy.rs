//! What the proxy of `serve` may run. A call does not say which agent made it, so the strictest one decides.

use crate::opencode::{Action, Agent, Config, Policies, Rules, names};

/// The rules of each agent that is offered the proxy tool.
pub struct ProxyPolicy {
    callers: Vec<Rules>,
    policies: Policies,
}

impl ProxyPolicy {
    /// `still_has_it` picks agents that have the tool although their rules now deny it,
    /// because OpenCode has not read those rules yet.
    pub fn new(baseline: &Config, proxy_tool: &str, still_has_it: impl Fn(&Agent) -> bool) -> Self {
        let callers = baseline
            .tool_users()
            .filter(|agent| agent.rules.call(proxy_tool) != Action::Deny || still_has_it(agent));
        Self {
            callers: callers.map(|agent| agent.rules.clone()).collect(),
            policies: baseline.policies.clone(),
        }
    }

    /// What both allow.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.callers.extend(other.callers);
        self.policies.0.extend(other.policies.0);
        self
    }

    /// Only `Allow` lets a tool run. An approval of the proxy tool does not answer an `ask`,
    /// because one "always" there would cover every tool behind it.
    pub fn tool(&self, name: &str) -> Action {
        if self.policies.deny_tool(name) {
            Action::Deny
        } else {
            self.strictest(|rules| rules.call(name))
        }
    }

    /// OpenCode checks a resource as a `read`.
    pub fn resource(&self, server: &str, uri: &str) -> Action {
        let subject = names::resource_subject(server, uri);
        self.strictest(|rules| rules.action("read", &subject))
    }

    fn strictest(&self, verdict: impl Fn(&Rules) -> Action) -> Action {
        self.callers.iter().map(verdict).min().unwrap_or(Action::Deny)
    }
}
