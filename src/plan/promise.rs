//! The promise as a check: nobody gains a right, and nobody loses one.

use super::{Footprint, Footprints};
use crate::opencode::{Action, Agent, AgentMode, Config, names};

#[derive(Clone, Debug, PartialEq)]
pub struct Breach {
    pub agent: String,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// It can do more on `server`, by itself or by calling the subagent `via`.
    Gains {
        server: String,
        via: Option<String>,
    },
    Loses {
        server: String,
    },
    /// Something about it changed that has nothing to do with MCP tools.
    Altered,
}

impl Breach {
    pub fn describe(&self) -> String {
        match &self.kind {
            Kind::Gains { server, via: Some(via) } => {
                format!("{} gains rights on {server} through @{via}", self.agent)
            }
            Kind::Gains { server, via: None } => format!("{} gains rights on {server}", self.agent),
            Kind::Loses { server } => format!("{} loses rights on {server}", self.agent),
            Kind::Altered => format!("the mode or permissions of {} change", self.agent),
        }
    }
}

/// Every way in which `after` departs from the rights of `baseline`.
/// Servers that `after` leaves to the proxy are judged by [`super::proxy_policy`].
pub fn breaches(baseline: &Config, after: &Config, footprints: &Footprints) -> Vec<Breach> {
    let mut found = Vec::new();
    let mut pairs = Vec::new();
    for old in baseline.tool_users() {
        match after.agents.get(&old.key).filter(|new| is_unaltered(old, new, baseline)) {
            Some(new) => pairs.push((old, new)),
            None => found.push(Breach { agent: old.key.clone(), kind: Kind::Altered }),
        }
    }
    let subagents: Vec<&Agent> =
        after.tool_users().filter(|agent| agent.mode != AgentMode::Primary).collect();
    for (server, footprint) in footprints {
        if !after.starts(server) {
            continue;
        }
        let carriers = subagents.iter().filter_map(|agent| {
            let is_new = !baseline.agents.contains_key(&agent.key);
            let rights = (is_new || agent.opts_into(&footprint.prefix))
                .then(|| footprint.rights(&agent.rules))?;
            rights.iter().any(|action| *action != Action::Deny).then_some(Carrier {
                key: &agent.key,
                is_new,
                rights,
            })
        });
        let carriers: Vec<Carrier> = carriers.collect();
        for (old, new) in &pairs {
            let kinds = compare(old, new, server, footprint, &carriers, baseline);
            found.extend(kinds.into_iter().map(|kind| Breach { agent: old.key.clone(), kind }));
        }
    }
    found
}

/// A subagent that can use a server.
struct Carrier<'a> {
    key: &'a str,
    is_new: bool,
    rights: Vec<Action>,
}

fn compare(
    old: &Agent,
    new: &Agent,
    server: &str,
    footprint: &Footprint,
    carriers: &[Carrier],
    baseline: &Config,
) -> Vec<Kind> {
    let (was, now) = (footprint.rights(&old.rules), footprint.rights(&new.rules));
    let callable = || carriers.iter().filter(|carrier| new.may_delegate_to(carrier.key));
    let gain =
        |via: Option<&str>| Kind::Gains { server: server.to_owned(), via: via.map(str::to_owned) };
    let ceiling = ceiling(old, footprint, baseline);
    let gains = callable().filter(|carrier| carrier.is_new && exceeds(&carrier.rights, &ceiling));
    let mut kinds: Vec<Kind> = gains.map(|carrier| gain(Some(carrier.key))).collect();
    if exceeds(&now, &was) {
        kinds.push(gain(None));
    }
    let lost = |(probe, was): (usize, &Action)| {
        now[probe] < *was
            && (old.mode == AgentMode::Subagent
                || !callable().any(|carrier| carrier.rights[probe] >= *was))
    };
    if !old.is_stock_subagent() && was.iter().enumerate().any(lost) {
        kinds.push(Kind::Loses { server: server.to_owned() });
    }
    kinds
}

/// The most that calling a new subagent may give an agent: its own rights. A subagent that may
/// call `general`, as older releases of OpenCode let it, already had those of `general` too.
pub(super) fn ceiling(agent: &Agent, footprint: &Footprint, baseline: &Config) -> Vec<Action> {
    let own = footprint.rights(&agent.rules);
    match baseline.agents.get("general") {
        Some(general) if agent.mode == AgentMode::Subagent && agent.may_delegate_to("general") => {
            own.into_iter()
                .zip(footprint.rights(&general.rules))
                .map(|(own, theirs)| own.max(theirs))
                .collect()
        }
        _ => own,
    }
}

pub(super) fn exceeds(rights: &[Action], limit: &[Action]) -> bool {
    rights.iter().zip(limit).any(|(action, limit)| action > limit)
}

fn is_unaltered(old: &Agent, new: &Agent, baseline: &Config) -> bool {
    let built_in = names::WORKING_TOOLS.iter().chain(&names::OTHER_PERMISSIONS).copied();
    let mut permissions = built_in.chain(baseline.custom_tools.iter().map(String::as_str));
    old.mode == new.mode
        && (old.mode == AgentMode::Primary || old.names_task() == new.names_task())
        && permissions.all(|name| old.rules.call(name) == new.rules.call(name))
        && baseline
            .agents
            .keys()
            .all(|key| old.rules.action("task", key) == new.rules.action("task", key))
}
