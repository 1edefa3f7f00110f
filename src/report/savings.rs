//! What the default agent's requests no longer carry, and what we add to them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::Serialize;

use super::sight::{PLUGIN_PROXY, Proxy, Sight};
use crate::base::maps::IndexMap;
use crate::base::text::thousands;
use crate::install::Setup;
use crate::mcp::catalog::Catalog;
use crate::mcp::own_tools;
use crate::mcp::tokens::{Counter, Size, tool_on_the_wire};
use crate::opencode::cost::{Cost, Listed, Sizes, subagent_on_the_wire};
use crate::opencode::{Action, Agent, Rule, code_mode, names};
use crate::upstream::cache::Cache;
use crate::workspace::{CachedCatalogs, Workspace};

/// What each server that was ever listed adds to a request of one agent.
pub type Costs<'a> = IndexMap<&'a str, Cost>;

/// For the default agent, without triage.
pub fn costs<'a>(workspace: &'a Workspace, cached: &'a CachedCatalogs) -> Costs<'a> {
    costs_of(workspace, workspace.baseline.main_agent(), &listed(workspace, cached))
}

/// The tokens that a server would add if it alone were in the main prompt. In code mode that is
/// more than its share of a catalog that is full.
pub fn cost_alone(workspace: &Workspace, cached: &CachedCatalogs, server: &str) -> Option<usize> {
    let mut alone = listed(workspace, cached);
    alone.retain(|listed| listed.name == server);
    Some(costs_of(workspace, workspace.baseline.main_agent(), &alone).get(server)?.size.tokens)
}

fn costs_of<'a>(workspace: &Workspace, agent: &Agent, servers: &[Listed<'a>]) -> Costs<'a> {
    let costs = if workspace.uses_code_mode_of_version_1() {
        code_mode::costs_on_version_1(agent, servers)
    } else {
        workspace.dialect().costs(agent, servers)
    };
    servers.iter().map(|server| server.name).zip(costs).collect()
}

fn listed<'a>(workspace: &'a Workspace, cached: &'a CachedCatalogs) -> Vec<Listed<'a>> {
    let listed = workspace.servers().filter_map(|server| {
        let entry = cached.get(&server.name)?;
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
}

impl Savings {
    /// Compares the config without triage to the config under `setup`.
    pub fn of(
        workspace: &Workspace,
        setup: &Setup,
        cached: &CachedCatalogs,
        cache: &Cache,
        counter: &Counter,
    ) -> Self {
        let sights: IndexMap<&str, Sight> = (workspace.servers())
            .map(|server| (server.name.as_str(), Sight::of(workspace, setup, server)))
            .collect();
        let total = |agent: &Agent, servers: &[Listed]| {
            costs_of(workspace, agent, servers).values().map(|cost| cost.size).sum::<Size>()
        };
        let mut main = workspace.baseline.main_agent().clone();
        let mut servers = listed(workspace, cached);
        let before = total(&main, &servers);
        let mut pins = workspace.tools_in_sight(setup, cached);
        pins.retain(|_| setup.has_plugin);
        servers
            .retain(|server| !sights[server.name].is_hidden || keep_pins(&mut main, &pins, server));
        let remaining = total(&main, &servers);

        let count = |text: &str| counted(text, cache, counter);
        let behind = |proxy| {
            sights.iter().filter(move |(_, sight)| sight.proxy == Some(proxy) && !sight.is_denied)
        };
        let with_proxy = behind(Proxy::Serve).next().is_some();
        let tools = own_tools::served(own_tools::Naming::Prefixed, with_proxy);
        let catalog = Catalog { tools, ..Catalog::default() };
        if setup.has_router {
            let name = &setup.router.name;
            let sizes = Cow::Owned(Sizes::counted_by(name, &catalog, count));
            servers.push(Listed { name, catalog: &catalog, sizes, uses_code_mode: true });
        }
        let router = total(&main, &servers).less(remaining);

        let callable = setup.subagents.values().filter(|ours| main.may_delegate_to(&ours.name));
        let mut text: String = callable
            .map(|ours| {
                subagent_on_the_wire(&ours.name, ours.description.as_deref().unwrap_or_default())
            })
            .collect();
        let mut with_subagent = Vec::new();
        let mut without_subagent = Vec::new();
        for (name, sight) in behind(Proxy::Plugin) {
            match sight.subagent {
                Some(_) => with_subagent.push(names::stem(name)),
                None => without_subagent.push(names::stem(name)),
            }
        }
        if behind(Proxy::Plugin).next().is_some()
            && let Some(tool) = own_tools::for_plugin(&without_subagent, &with_subagent)
        {
            text.push_str(&tool_on_the_wire(PLUGIN_PROXY, &tool));
        }
        let unmeasured = sights.keys().filter(|name| !cached.contains_key(**name));
        Self {
            before,
            remaining,
            overhead: [router, count(&text)].into_iter().sum(),
            unmeasured: unmeasured.map(ToString::to_string).collect(),
        }
    }

    /// For the config as it is, from the counts that are cached.
    pub fn now(workspace: &Workspace, cached: &CachedCatalogs, cache: &Cache) -> Self {
        Self::of(workspace, &workspace.setup, cached, cache, &Counter::Estimate)
    }

    /// Below zero where the servers cost less than we do.
    pub fn net_tokens(&self) -> i64 {
        self.before.tokens as i64 - (self.remaining.tokens + self.overhead.tokens) as i64
    }

    /// The saving as a clause, such as "saves 1,200 tokens a turn (1,500 down to 300)".
    pub fn clause(&self) -> String {
        let net = self.net_tokens();
        let after = self.remaining.tokens + self.overhead.tokens;
        let (verb, direction) = if net < 0 { ("costs", "up") } else { ("saves", "down") };
        let amount = thousands(net.unsigned_abs() as usize);
        format!(
            "{verb} {amount} tokens a turn ({} {direction} to {})",
            thousands(self.before.tokens),
            thousands(after)
        )
    }

    /// What the user should know where triage costs more than it saves.
    pub fn caveat(&self) -> Option<&'static str> {
        let is_a_loss =
            self.before.tokens > 0 && self.net_tokens() < 0 && self.unmeasured.is_empty();
        is_a_loss.then_some("These servers are too small to gain from it; see `mcp-triage advise`.")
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

/// Leaves `agent` only the pinned tools of a hidden server. Returns whether it has any.
fn keep_pins(agent: &mut Agent, pins: &BTreeSet<String>, server: &Listed) -> bool {
    let prefix = names::prefix(server.name);
    let pins = pins.iter().filter(|tool| tool.starts_with(&prefix));
    let rule = |permission: &str, action| Rule {
        permission: permission.into(),
        pattern: "*".into(),
        action,
    };
    let pinned: Vec<Rule> = pins.map(|tool| rule(tool, agent.rules.call(tool))).collect();
    if pinned.is_empty() {
        return false;
    }
    agent.rules.0.push(rule(&format!("{prefix}*"), Action::Deny));
    agent.rules.0.extend(pinned);
    true
}
