//! The remarks of `enable` and `status`. One fact gets one note, however many share it.

use std::collections::BTreeSet;

use super::costs;
use crate::base::maps::{HashMap, IndexMap, IndexSet};
use crate::base::text::{counted, listed};
use crate::opencode::{Action, Config, Server, names};
use crate::plan::promise::{Breach, Kind};
use crate::plan::{Holder, Placement, Plan, Reason};
use crate::upstream::cache::Cache;
use crate::workspace::{Entries, Workspace};

/// Each fact, with all the servers or agents that share it.
type Groups = IndexMap<String, IndexSet<String>>;

/// Which agent still carries what, why, and the cost. `with_lead` includes the default agent.
pub fn notes_on_carriers(
    plan: &Plan,
    workspace: &Workspace,
    entries: &Entries,
    with_lead: bool,
) -> Vec<String> {
    let (mut refused, mut bars) = (Groups::default(), Groups::default());
    let (mut carried, mut relieved) =
        (IndexMap::<_, (Vec<&String>, Option<usize>)>::default(), BTreeSet::new());
    let (lead, mut costs_by_agent) = (&workspace.baseline.default_agent.key, HashMap::default());
    for Placement { server, refused_mode, holder, subagent, barred, kept_by, .. } in
        &plan.placements
    {
        if let Some((mode, why)) = refused_mode {
            refused
                .entry(format!("cannot be in {} mode: {why}", mode.word()))
                .or_default()
                .insert(server.clone());
        }
        let unmoved = match holder {
            Holder::Nobody(reason)
                if with_lead && !matches!(reason, Reason::AlreadyDenied | Reason::DirectMode) =>
            {
                Some((lead, reason))
            }
            _ => None,
        };
        for (agent, reason) in
            unmoved.into_iter().chain(kept_by.iter().map(|(agent, reason)| (agent, reason)))
        {
            if plan.has_plugin && reason.is_lifted_by_plugin() {
                relieved.insert(agent);
                continue;
            }
            let own = costs_by_agent.entry(agent).or_insert_with(|| {
                let after = plan.after.as_ref()?;
                Some(costs(workspace, after, after.agents.get(agent)?, entries))
            });
            let cost = own.as_ref().and_then(|costs| costs.get(server.as_str()));
            let (servers, tokens) =
                carried.entry((agent, reason.to_string())).or_insert((Vec::new(), Some(0)));
            servers.push(server);
            *tokens = tokens.zip(cost).map(|(sum, cost)| sum + cost.size.tokens);
        }
        if let (Some(subagent), false) = (subagent, barred.is_empty()) {
            bars.entry(listed(barred)).or_default().insert(format!("@{subagent}"));
        }
    }
    let mut carriers = Groups::default();
    for ((agent, reason), (servers, tokens)) in carried {
        let cost = tokens.map(|tokens| format!(" ({} a turn)", counted(tokens, "token")));
        let fact = format!("{}{}: {reason}", listed(servers), cost.unwrap_or_default());
        carriers.entry(fact).or_default().insert(agent.clone());
    }
    let mut remarks: Vec<String> =
        refused.iter().map(|(fact, servers)| format!("{} {fact}.", listed(servers))).collect();
    remarks.extend(carriers.iter().map(|(fact, agents)| {
        format!(
            "{} still {} {fact}.",
            listed(agents),
            if agents.len() == 1 { "carries" } else { "carry" }
        )
    }));
    remarks.extend(bars.iter().map(|(agents, subagents)| {
        format!("{agents} may not call {}, which would get round your rules.", listed(subagents))
    }));
    remarks.extend((!relieved.is_empty()).then(|| {
        format!(
            "The plugin hides the tools from {} when that is the main agent and may delegate.",
            listed(relieved)
        )
    }));
    remarks
}

/// Which tools are pinned in `config`, and which of those pins do nothing.
pub fn pin_notes(workspace: &Workspace, config: &Config, entries: &Entries) -> Vec<String> {
    let may_exist = |tool: &str| {
        let mut owners =
            workspace.servers().filter(|server| tool.starts_with(&names::prefix(&server.name)));
        owners.any(|Server { name, .. }| {
            entries.get(name).is_none_or(|entry| {
                entry.catalog.tools.iter().any(|own| names::tool_name(name, &own.name) == tool)
            })
        })
    };
    let mut groups = Groups::default();
    for tool in config.pins() {
        let fact = match workspace.baseline.main_agent().rules.call(tool) {
            _ if !may_exist(tool) => {
                "Pinned, but no longer offered (`mcp-triage unpin` takes a pin out)"
            }
            Action::Deny => "Pinned, but denied by your rules",
            Action::Ask | Action::Allow => "In the main prompt by a pin",
        };
        groups.entry(fact.to_owned()).or_default().insert(tool.to_owned());
    }
    groups.iter().map(|(fact, tools)| format!("{fact}: {}.", listed(tools))).collect()
}

/// A clause, such as "the instructions name gh_get, which the global install hides".
pub fn missing_pins_note(
    workspace: &Workspace,
    entries: &Entries,
    cache: &Cache,
) -> Option<String> {
    let tools = listed(workspace.missing_pins(entries, cache));
    (!tools.is_empty()).then(|| {
        format!("AGENTS.md or other instructions name {tools}, which the global install hides")
    })
}

pub fn failure_notes<'a>(
    workspace: &Workspace,
    servers: impl Iterator<Item = &'a Server>,
    cache: &Cache,
) -> Vec<String> {
    let mut failures = Groups::default();
    for server in servers {
        if let Some(failure) = workspace.failure_of(server, cache) {
            failures.entry(failure.reason).or_default().insert(server.name.clone());
        }
    }
    failures
        .iter()
        .map(|(reason, servers)| format!("{} failed when last tried: {reason}.", listed(servers)))
        .collect()
}

/// The breaches as clauses, with like losses in one.
pub fn breach_notes(breaches: &[Breach]) -> Vec<String> {
    let (mut losses, mut others) = (Groups::default(), IndexSet::default());
    for breach in breaches {
        match &breach.kind {
            Kind::Loses { server } => {
                losses.entry(breach.agent.clone()).or_default().insert(server.clone())
            }
            _ => others.insert(breach.describe()),
        };
    }
    let mut losers = Groups::default();
    for (agent, servers) in losses {
        losers.entry(listed(servers)).or_default().insert(agent);
    }
    let loss = |(servers, agents): (String, IndexSet<String>)| {
        format!(
            "{} {} rights on {servers}",
            listed(&agents),
            if agents.len() == 1 { "loses" } else { "lose" }
        )
    };
    others.into_iter().chain(losers.into_iter().map(loss)).collect()
}
