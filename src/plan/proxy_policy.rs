//! What the proxy may run. A call does not say which agent made it, so the strictest one decides.

use super::Footprint;
use crate::opencode::{Action, Agent, Config, Policies, Rights, Rules, names};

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

    pub fn of_one(baseline: &Config, caller: Rules) -> Self {
        Self { callers: vec![caller], policies: baseline.policies.clone() }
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

/// Why reaching a server through the proxy would change someone's rights, if it would.
pub fn obstacle(baseline: &Config, footprint: &Footprint, proxy_tool: &str) -> Option<String> {
    let policy = ProxyPolicy::new(baseline, proxy_tool, |_| false);
    let (names, callers) =
        (&footprint.names, policy.callers.iter().map(|rules| footprint.rights(rules)));
    let callers: Vec<Rights> = callers.collect();
    let allowed = |rights: &Rights| {
        rights.map(|action| if action == Action::Allow { action } else { Action::Deny })
    };
    let asks = |rights: &Rights| rights.may_exceed(&[&allowed(rights)], names);
    baseline.tool_users().find_map(|agent| {
        let (own, gate) = (footprint.rights(&agent.rules), agent.rules.call(proxy_tool));
        // `general` and `explore` may lose MCP tools, but must not come to be asked about them.
        let may_lose = agent.is_built_in_subagent();
        let stricter = callers.iter().find(|caller| own.may_exceed(&[caller], names));
        Some(match gate {
            Action::Deny if !may_lose && own.allow_any(names) => {
                format!("{} may use it, but may not use {proxy_tool}", agent.name)
            }
            Action::Deny => return None,
            _ if !may_lose && (asks(&own) || stricter.is_some_and(asks)) => {
                "one of its tools is set to ask, which the proxy would skip".to_owned()
            }
            _ if !may_lose && stricter.is_some() => {
                "your agents differ in their rights on it, and the proxy cannot tell them apart"
                    .to_owned()
            }
            Action::Ask if allowed(&own).allow_any(names) => {
                format!("{} would be asked before calls that need no approval now", agent.name)
            }
            _ => return None,
        })
    })
}
