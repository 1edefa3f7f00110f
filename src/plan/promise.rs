//! The promise as a check: nobody gains a right, and nobody loses one.

use super::{Footprint, Footprints, Placement};
use crate::opencode::{Action, Agent, AgentMode, Config, Rights, names};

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
    /// An entry of ours has taken the name of this server.
    Replaced {
        server: String,
    },
    /// Something about it changed that has nothing to do with MCP tools.
    Altered,
}

impl Breach {
    /// The subagent that grants the right.
    pub fn via(&self) -> Option<&String> {
        if let Kind::Gains { via, .. } = &self.kind { via.as_ref() } else { None }
    }

    /// Whether it is a loss that the user has chosen, by restricting one of these subagents.
    pub fn is_users_doing<'a>(
        &self,
        config: &Config,
        mut restricted: impl Iterator<Item = &'a String>,
    ) -> bool {
        let (Kind::Loses { server }, Some(agent)) = (&self.kind, config.agents.get(&self.agent))
        else {
            return false;
        };
        restricted.any(|own| {
            config.is_marked_for(own, &names::stem(server))
                && agent.delegation(own) == Action::Allow
        })
    }

    pub(super) fn is_caused_by(&self, placement: &Placement) -> bool {
        match &self.kind {
            Kind::Gains { via: Some(via), .. } => placement.subagent.as_ref() == Some(via),
            Kind::Gains { server, .. } | Kind::Loses { server } | Kind::Replaced { server } => {
                placement.server == *server
            }
            Kind::Altered => {
                placement.hidden_from.contains(&self.agent)
                    || placement.barred.contains(&self.agent)
            }
        }
    }

    pub fn describe(&self) -> String {
        match &self.kind {
            Kind::Gains { server, via: Some(via) } => {
                format!("{} gains rights on {server} through @{via}", self.agent)
            }
            Kind::Gains { server, via: None } => format!("{} gains rights on {server}", self.agent),
            Kind::Loses { server } => format!("{} loses rights on {server}", self.agent),
            Kind::Replaced { server } => {
                format!("an entry of mcp-triage replaces your server {server}")
            }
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
        let own = baseline.servers[server].endpoint.command();
        if after.servers.get(server).is_some_and(|now| {
            !now.endpoint.command().ends_with(own)
                || now.endpoint.kind() != baseline.servers[server].endpoint.kind()
        }) {
            let kind = Kind::Replaced { server: server.clone() };
            found.push(Breach { agent: baseline.default_agent.key.clone(), kind });
        }
        if !after.starts(server) {
            continue;
        }
        let carriers = subagents.iter().filter_map(|agent| {
            let is_new = !baseline.agents.contains_key(&agent.key);
            let is_for_it = || {
                !agent.is_built_in() && agent.right_on_all_of(footprint.prefix()) != Action::Deny
            };
            let rights = (is_new || is_for_it()).then(|| footprint.rights(&agent.rules))?;
            rights.allow_any(&footprint.names).then_some(Carrier {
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
    rights: Rights,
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
    let callable: Vec<(&Carrier, Action)> = (carriers.iter())
        .map(|carrier| (carrier, new.delegation(carrier.key)))
        .filter(|(_, delegation)| *delegation != Action::Deny)
        .collect();
    let gain =
        |via: Option<&str>| Kind::Gains { server: server.to_owned(), via: via.map(str::to_owned) };
    let generous = callable.iter().filter(|(carrier, _)| {
        carrier.is_new && would_gain(old, &carrier.rights, footprint, baseline)
    });
    let mut kinds: Vec<Kind> = generous.map(|(carrier, _)| gain(Some(carrier.key))).collect();
    if now.may_exceed(&[&was], &footprint.names) {
        kinds.push(gain(None));
    }
    // A call is no freer than the delegation that leads to it.
    let delegated =
        callable.iter().map(|(carrier, most)| carrier.rights.map(|action| action.min(*most)));
    let delegated: Vec<Rights> =
        if may_run_as_subagent(old, baseline) { Vec::new() } else { delegated.collect() };
    let ways: Vec<&Rights> = [&now].into_iter().chain(&delegated).collect();
    if !old.is_built_in_subagent() && was.may_exceed(&ways, &footprint.names) {
        kinds.push(Kind::Loses { server: server.to_owned() });
    }
    kinds
}

/// Whether an agent must have its tools itself, as a subagent cannot delegate. The default agent
/// counts as the main one, whatever its mode.
pub(super) fn may_run_as_subagent(agent: &Agent, baseline: &Config) -> bool {
    match agent.mode {
        AgentMode::Primary => false,
        AgentMode::Subagent => true,
        AgentMode::All => {
            agent.key != baseline.default_agent.key
                && baseline.tool_users().any(|caller| caller.may_delegate_to(&agent.key))
        }
    }
}

/// Whether calling a new subagent with `rights` would give an agent more than it has. A subagent
/// that may call `general`, as older releases of OpenCode let it, has the rights of `general` too.
pub(super) fn would_gain(
    agent: &Agent,
    rights: &Rights,
    footprint: &Footprint,
    baseline: &Config,
) -> bool {
    let general = baseline.agents.get("general");
    let general =
        general.filter(|_| agent.mode == AgentMode::Subagent && agent.may_delegate_to("general"));
    let had: Vec<Rights> =
        [agent].into_iter().chain(general).map(|own| footprint.rights(&own.rules)).collect();
    rights.may_exceed(&had.iter().collect::<Vec<_>>(), &footprint.names)
}

fn is_unaltered(old: &Agent, new: &Agent, baseline: &Config) -> bool {
    let custom = baseline.custom_tools.iter().map(String::as_str);
    let is_same = |name: &str| old.rules.call(name) == new.rules.call(name);
    old.mode == new.mode
        && (old.mode == AgentMode::Primary || old.nests == new.nests)
        && baseline.built_ins.all().all(is_same)
        && custom.into_iter().all(is_same)
        && baseline.agents.keys().all(|key| old.delegation(key) == new.delegation(key))
}
