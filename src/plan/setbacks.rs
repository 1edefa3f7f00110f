//! Learns from an attempt what the next one must do differently.

use std::collections::{HashMap, HashSet};

use super::context::Context;
use super::promise::{Breach, Kind};
use super::spots::Spots;
use super::{Carrier, Placement, Reason, runs_us};
use crate::opencode::{Action, Agent, Config};
use crate::receipt::Mode;

/// What earlier attempts have taught. It only grows, so the attempts come to an end.
#[derive(Clone, Default, PartialEq)]
pub struct Setbacks {
    /// For each agent, how many of its spots have failed.
    pub rung: HashMap<String, usize>,
    /// The agent and server for which a `tools` key loses to another rule.
    pub firm: HashSet<(String, String)>,
    /// The agents for which a bar under `task` loses.
    pub firm_bars: HashSet<String>,
    /// The agent and server for which no disable works.
    pub stuck: HashMap<(String, String), Reason>,
    /// The servers whose subagent in another install has rules that do not suit this project.
    pub unadopted: HashSet<String>,
    pub unmovable: HashMap<String, Reason>,
    /// The servers whose entry did not take the edit that their mode needs.
    pub modeless: HashSet<String>,
}

/// One attempt, as OpenCode would see it.
pub struct Trial<'a> {
    pub context: &'a Context<'a>,
    pub spots: &'a Spots<'a>,
    pub before: &'a Setbacks,
    pub after: &'a Config,
}

impl Trial<'_> {
    pub fn check_edits_took(&self, placement: &Placement, learned: &mut Setbacks) {
        let Context { baseline, footprints, own, .. } = self.context;
        let (name, footprint) = (&placement.server, &footprints[&placement.server]);
        let took = match placement.mode {
            Mode::Proxy => !self.after.starts(name) && self.after.starts(&own.name),
            Mode::Lazy => self.after.servers.get(name).is_some_and(|now| {
                now.endpoint != baseline.servers[name].endpoint || runs_us(now, "wrap")
            }),
            Mode::Subagent | Mode::Direct => true,
        };
        if !took {
            learned.modeless.insert(name.clone());
        }
        let agents = |keys: &'_ [String]| {
            keys.iter().filter_map(|key| self.after.agents.get(key)).collect::<Vec<_>>()
        };
        for agent in agents(&placement.hidden_from).into_iter().filter(|agent| {
            footprint.is_sent(&agent.rules)
                || footprint.rights(&agent.rules).iter().any(|action| *action != Action::Deny)
        }) {
            let pair = (agent.key.clone(), name.clone());
            if !learned.firm.insert(pair.clone())
                && let Some(reason) = self.next_spot(agent, learned)
            {
                learned.stuck.insert(pair, reason);
            }
        }
        let Some(subagent) = &placement.subagent else { return };
        let rights = |agent: &Agent| footprint.rights(&agent.rules);
        if self.context.inherited_subagents.get(name) == Some(subagent)
            && self.after.agents.get(subagent).map(rights) != Some(rights(baseline.default_agent()))
        {
            learned.unadopted.insert(name.clone());
        }
        for agent in
            agents(&placement.barred).into_iter().filter(|agent| agent.may_delegate_to(subagent))
        {
            learned.firm_bars.insert(agent.key.clone());
            if self.before.firm_bars.contains(&agent.key)
                && self.next_spot(agent, learned).is_some()
            {
                learned.unmovable.insert(name.clone(), Reason::CannotBar(agent.name.clone()));
            }
        }
    }

    /// Moves an agent's rules to its next spot, or says why there is none.
    fn next_spot(&self, agent: &Agent, learned: &mut Setbacks) -> Option<Reason> {
        let next = self.before.rung.get(&agent.key).copied().unwrap_or_default() + 1;
        match self
            .context
            .baseline
            .agents
            .get(&agent.key)
            .map_or(0, |agent| self.spots.for_agent(agent).len())
        {
            0 => Some(Reason::OutOfReach),
            count if next >= count => Some(Reason::RulesWin),
            _ => {
                learned.rung.insert(agent.key.clone(), next);
                None
            }
        }
    }
}

/// Leaves in place the server whose move caused a breach.
pub fn retreat(breach: &Breach, placements: &[Placement], learned: &mut Setbacks) {
    let is_cause = |placement: &&Placement| match &breach.kind {
        Kind::Gains { via: Some(via), .. } => placement.carrier == Carrier::Generated(via.clone()),
        Kind::Gains { server, .. } | Kind::Loses { server } => placement.server == *server,
        Kind::Altered => {
            placement.hidden_from.contains(&breach.agent)
                || placement.barred.contains(&breach.agent)
        }
    };
    for placement in placements.iter().filter(is_cause) {
        learned
            .unmovable
            .entry(placement.server.clone())
            .or_insert_with(|| Reason::WouldChangeRights(breach.agent.clone()));
    }
}
