//! What the proxy may run. A call does not say which agent made it, so the strictest one decides.

use super::Footprint;
use crate::opencode::{Action, Agent, Config, Rules, names};

/// The rules of each agent that is offered the proxy tool.
pub struct ProxyPolicy {
    callers: Vec<Rules>,
}

impl ProxyPolicy {
    /// `still_has_it` picks agents that have the tool although their rules now deny it,
    /// because OpenCode has not read those rules yet.
    pub fn new(baseline: &Config, proxy_tool: &str, still_has_it: impl Fn(&Agent) -> bool) -> Self {
        let callers = baseline
            .tool_users()
            .filter(|agent| agent.rules.call(proxy_tool) != Action::Deny || still_has_it(agent));
        Self { callers: callers.map(|agent| agent.rules.clone()).collect() }
    }

    /// Only `Allow` lets a tool run. An approval of the proxy tool does not answer an `ask`,
    /// because one "always" there would cover every tool behind it.
    pub fn tool(&self, name: &str) -> Action {
        self.strictest(|rules| rules.call(name))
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
    for probe in &footprint.probes {
        let verdict = policy.tool(probe);
        for agent in baseline.tool_users() {
            let (was, gate) = (agent.rules.call(probe), agent.rules.call(proxy_tool));
            let now = if verdict == Action::Allow { gate } else { Action::Deny };
            if now == was || (now == Action::Deny && agent.is_stock_subagent()) {
                continue;
            }
            return Some(match (verdict, gate) {
                (_, Action::Deny) => {
                    format!("{} may use it, but may not use {proxy_tool}", agent.name)
                }
                (Action::Ask, _) => {
                    "one of its tools is set to ask, which the proxy would skip".to_owned()
                }
                (Action::Deny, _) => {
                    "your agents differ in their rights on it, and the proxy cannot tell them apart"
                        .to_owned()
                }
                (Action::Allow, _) => {
                    format!("{} would be asked before calls that need no approval now", agent.name)
                }
            });
        }
    }
    None
}
