//! What the default agent's requests no longer carry, and what we add to them.

use std::borrow::Cow;

use serde::Serialize;

use super::plugin_tool;
use crate::base::maps::IndexMap;
use crate::base::text::thousands;
use crate::mcp::catalog::Catalog;
use crate::mcp::own_tools;
use crate::mcp::tokens::{Counter, Size, tool_on_the_wire};
use crate::opencode::cost::{Cost, Listed, Sizes, subagent_on_the_wire};
use crate::opencode::{Agent, AgentMode, Config, Rule};
use crate::upstream::cache::Cache;
use crate::workspace::{Entries, Workspace};

/// A delegation takes two more requests, which a smaller saving than this may not repay.
const LITTLE: i64 = 2000;

/// What each server that was ever listed adds to a request of one agent.
pub type Costs<'a> = IndexMap<&'a str, Cost>;

pub fn costs<'a>(
    workspace: &'a Workspace,
    config: &Config,
    agent: &Agent,
    entries: &'a Entries,
) -> Costs<'a> {
    costs_of(workspace, agent, &listed(workspace, config, entries))
}

/// The tokens that a server would add if it alone were in the main prompt. In code mode that is
/// more than its share of a catalog that is full.
pub fn cost_alone(workspace: &Workspace, entries: &Entries, server: &str) -> Option<usize> {
    let mut own = listed(workspace, &workspace.baseline, entries);
    own.retain(|own| own.name == server);
    Some(costs_of(workspace, workspace.baseline.main_agent(), &own).get(server)?.size.tokens)
}

fn costs_of<'a>(workspace: &Workspace, agent: &Agent, servers: &[Listed<'a>]) -> Costs<'a> {
    let costs = workspace.dialect().costs(agent, servers);
    servers.iter().map(|server| server.name).zip(costs).collect()
}

fn listed<'a>(workspace: &'a Workspace, config: &Config, entries: &'a Entries) -> Vec<Listed<'a>> {
    let running = workspace.servers().filter(|server| !workspace.is_proxied_in(config, server));
    let listed = running.filter_map(|server| {
        let entry = entries.get(&server.name)?;
        let estimate = || Cow::Owned(Sizes::of(&server.name, &entry.catalog, &Counter::Estimate));
        Some(Listed {
            name: &server.name,
            catalog: &entry.catalog,
            sizes: entry.sizes.as_ref().map_or_else(estimate, Cow::Borrowed),
            uses_code_mode: server.uses_code_mode,
        })
    });
    listed.collect()
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Savings {
    /// What the servers add without triage.
    pub before: Size,
    /// What they still add.
    pub remaining: Size,
    /// Our tools, and a line for each subagent.
    pub overhead: Size,
    /// The servers that are in none of these figures, because they were never listed.
    pub unmeasured: Vec<String>,
    /// A server that is not proxied uses code mode, which keeps most definitions out of the request.
    #[serde(skip)]
    delegates_from_code_mode: bool,
}

impl Savings {
    /// Compares the baseline with `after`.
    pub fn of(
        workspace: &Workspace,
        after: &Config,
        entries: &Entries,
        cache: &Cache,
        counter: &Counter,
    ) -> Self {
        let (baseline, lead, router) =
            (&workspace.baseline, &with_pins(workspace, after), &workspace.router.name);
        let total = |costs: Costs| costs.values().map(|cost| cost.size).sum::<Size>();
        let mut servers = listed(workspace, after, entries);
        let remaining = total(costs_of(workspace, lead, &servers));

        let any_proxied = workspace.servers().any(|server| !after.starts(&server.name));
        let own = Catalog { tools: own_tools::served(true, any_proxied), ..Catalog::default() };
        let count = |text: &str| counted(text, cache, counter);
        servers.extend(after.servers.get(router).filter(|server| server.enabled).map(|server| {
            Listed {
                name: router,
                catalog: &own,
                sizes: Cow::Owned(Sizes::counted_by(router, &own, count)),
                uses_code_mode: server.uses_code_mode,
            }
        }));
        let tools = total(costs_of(workspace, lead, &servers)).less(remaining);
        let generated = after.agents.values().filter(|agent| {
            agent.mode != AgentMode::Primary
                && !baseline.agents.contains_key(&agent.key)
                && lead.may_delegate_to(&agent.key)
        });
        let lines = generated.map(|agent| {
            subagent_on_the_wire(&agent.name, agent.description.as_deref().unwrap_or_default())
        });
        let proxy_tool = plugin_tool(workspace, after, entries)
            .map(|tool| tool_on_the_wire("triage_mcp_proxy", &tool));
        let names = || workspace.servers().map(|server| &server.name);
        Self {
            before: total(costs(workspace, baseline, baseline.main_agent(), entries)),
            remaining,
            overhead: [tools, count(&lines.chain(proxy_tool).collect::<String>())]
                .into_iter()
                .sum(),
            unmeasured: names().filter(|name| !entries.contains_key(*name)).cloned().collect(),
            delegates_from_code_mode: names()
                .filter(|name| after.starts(name) && !after.is_marked_for_proxy(name))
                .any(|name| workspace.dialect().script_path(baseline, name, "").is_some()),
        }
    }

    /// For the config as it is, from the counts that are cached.
    pub fn now(workspace: &Workspace, entries: &Entries, cache: &Cache) -> Self {
        Self::of(workspace, &workspace.config, entries, cache, &Counter::Estimate)
    }

    /// Below zero where the servers cost less than we do.
    pub fn net_tokens(&self) -> i64 {
        self.before.tokens as i64 - (self.remaining.tokens + self.overhead.tokens) as i64
    }

    /// The saving as a clause, such as "saves 1,200 tokens a turn (1,500 down to 300)".
    pub fn clause(&self) -> String {
        let (net, after) = (self.net_tokens(), self.remaining.tokens + self.overhead.tokens);
        let (verb, direction) = if net < 0 { ("costs", "up") } else { ("saves", "down") };
        let amount = thousands(net.unsigned_abs() as usize);
        format!(
            "{verb} {amount} tokens a turn ({} {direction} to {})",
            thousands(self.before.tokens),
            thousands(after)
        )
    }

    /// What the user should know where the figure flatters us.
    pub fn caveat(&self) -> Option<&'static str> {
        match self.net_tokens() {
            _ if self.before.tokens == 0 => None,
            ..LITTLE if self.delegates_from_code_mode => Some(
                "That is little, as code mode is small already. `enable --mode proxy` takes fewer requests.",
            ),
            ..0 if self.unmeasured.is_empty() => {
                Some("These servers are too small to gain from it; see `mcp-triage advise`.")
            }
            _ => None,
        }
    }
}

/// A real count is kept, so that a command without the tokenizer can report the same figure.
fn counted(text: &str, cache: &Cache, counter: &Counter) -> Size {
    let size = counter.size(text);
    match counter {
        Counter::Tokenizer(_) => cache.remember_tokens(text, size.tokens),
        Counter::Estimate => {
            return Size { tokens: cache.recall_tokens(text).unwrap_or(size.tokens), ..size };
        }
    }
    size
}

/// The main agent as the plugin leaves it, with its own rights on the pinned tools.
fn with_pins(workspace: &Workspace, config: &Config) -> Agent {
    let (mut lead, rights) = (config.main_agent().clone(), &workspace.baseline.main_agent().rules);
    let pinned = config.pins().into_iter().map(|tool| Rule {
        permission: tool.into(),
        pattern: "*".into(),
        action: rights.call(tool),
    });
    lead.rules.0.extend(pinned);
    lead
}
