//! Decides from the baseline's rights who carries each server.

use std::collections::HashSet;

use super::context::Context;
use super::own_server::runs_us;
use super::promise::{ceiling, exceeds};
use super::setbacks::Setbacks;
use super::{Carrier, Footprint, Placement, Reason, proxy_policy, subtask};
use crate::opencode::{Action, Agent, AgentMode, Endpoint, Server, glob};
use crate::receipt::Mode;

const OBJECT_MEMBERS: [&str; 7] = [
    "constructor",
    "hasOwnProperty",
    "isPrototypeOf",
    "propertyIsEnumerable",
    "toLocaleString",
    "toString",
    "valueOf",
];

pub fn decide(context: &Context, setbacks: &Setbacks) -> Vec<Placement> {
    let mut taken: HashSet<String> =
        context.baseline.agent_names.iter().map(|name| name.to_lowercase()).collect();
    let reserved = context.inherited_subagents.values().chain(context.survey.edited.keys());
    taken.extend(reserved.map(|name| name.to_lowercase()));
    let place = |(name, footprint)| {
        let decider =
            Decider { context, setbacks, server: &context.baseline.servers[name], footprint };
        decider.place(&mut taken)
    };
    context.footprints.iter().map(place).collect()
}

struct Decider<'a> {
    context: &'a Context<'a>,
    setbacks: &'a Setbacks,
    server: &'a Server,
    footprint: &'a Footprint,
}

impl Decider<'_> {
    fn place(&self, taken: &mut HashSet<String>) -> Placement {
        let wanted = self.context.wanted_mode(&self.server.name);
        let obstacle = self.obstacle_to(wanted);
        let mode = if obstacle.is_some() { Mode::Subagent } else { wanted };
        let carrier = self.carrier(mode, taken);
        let subagent = match &carrier {
            Carrier::Generated(name) => Some(name.clone()),
            Carrier::Proxy => None,
            _ => self.context.edited_subagent_of(&self.server.name).cloned(),
        };
        let mut placement = Placement {
            server: self.server.name.clone(),
            mode,
            refused_mode: obstacle.map(|why| (wanted, why)),
            barred: subagent.as_deref().map(|name| self.agents_to_bar(name)).unwrap_or_default(),
            carrier,
            subagent,
            hidden_from: Vec::new(),
            kept_by: Vec::new(),
        };
        let (Carrier::Generated(subagent) | Carrier::Existing(subagent)) = &placement.carrier
        else {
            return placement;
        };
        let baseline = &self.context.baseline;
        let rights = self.footprint.rights(&baseline.default_agent().rules);
        let is_to_be_relieved = |agent: &&Agent| {
            agent.mode == AgentMode::Primary
                || agent.is_stock_subagent()
                || agent.key == baseline.default_agent().key
        };
        for agent in baseline.tool_users().filter(is_to_be_relieved) {
            let is_barred = placement.barred.contains(&agent.key) && !agent.is_stock_subagent();
            match self
                .reason_to_keep(agent, subagent, &rights)
                .or(is_barred.then_some(Reason::MirroredAllow))
            {
                None => placement.hidden_from.push(agent.key.clone()),
                Some(reason) if self.footprint.is_sent(&agent.rules) => {
                    placement.kept_by.push((agent.key.clone(), reason))
                }
                Some(_) => {}
            }
        }
        placement
    }

    /// Those to which a subagent with the default agent's rights would give more, now or once
    /// the user adds a top-level deny that the mirrored rules would beat.
    fn agents_to_bar(&self, subagent: &str) -> Vec<String> {
        let baseline = &self.context.baseline;
        let lead = baseline.default_agent();
        let (rights, mirrored) = (self.footprint.rights(&lead.rules), lead.own.rules());
        let would_gain_later = |agent: &Agent| {
            let own = agent.own.rules();
            let is_unguarded = |probe: &String| {
                mirrored.ruling(probe, "*") > Some(Action::Deny) && own.ruling(probe, "*").is_none()
            };
            agent.mode == AgentMode::Primary && self.footprint.probes.iter().any(is_unguarded)
        };
        let would_gain = |agent: &&Agent| {
            exceeds(&rights, &ceiling(agent, self.footprint, baseline)) || would_gain_later(agent)
        };
        let callers = baseline.tool_users().filter(|agent| agent.may_delegate_to(subagent));
        callers.filter(would_gain).map(|agent| agent.key.clone()).collect()
    }

    fn obstacle_to(&self, mode: Mode) -> Option<String> {
        let Context { situation, baseline, own, .. } = self.context;
        let why = match mode {
            Mode::Subagent | Mode::Direct => return None,
            _ if self.setbacks.modeless.contains(&self.server.name) => {
                "its entry cannot be changed from this scope"
            }
            Mode::Proxy if situation.oauth.contains(&self.server.name) => {
                "it signs in with OAuth, which only OpenCode can refresh"
            }
            Mode::Proxy => {
                return proxy_policy::obstacle(baseline, self.footprint, &own.proxy_tool());
            }
            Mode::Lazy if matches!(self.server.endpoint, Endpoint::Remote { .. }) => {
                "it is remote, so there is no process to delay"
            }
            Mode::Lazy if runs_us(&self.context.ground.servers[&self.server.name], "wrap") => {
                return None;
            }
            Mode::Lazy
                if situation
                    .install
                    .scope
                    .owns(&situation.sources.list[self.server.defined.source].path) =>
            {
                return None;
            }
            Mode::Lazy => "it is defined outside this scope; try --global",
        };
        Some(why.to_owned())
    }

    fn carrier(&self, mode: Mode, taken: &mut HashSet<String>) -> Carrier {
        let Context { baseline, choices, footprints, .. } = self.context;
        let (name, lead) = (&self.server.name, baseline.default_agent());
        let own_name = self.context.edited_subagent_of(name);
        let reason = match mode {
            Mode::Proxy => return Carrier::Proxy,
            Mode::Direct => Reason::DirectMode,
            _ if !self.footprint.is_sent(&lead.rules) => Reason::AlreadyDenied,
            _ if let Some(reason) = self.setbacks.unmovable.get(name) => reason.clone(),
            _ if baseline
                .primary_only
                .iter()
                .any(|tools| glob::may_start_with(tools, &self.footprint.prefix)) =>
            {
                Reason::PrimaryOnly
            }
            _ if self.footprint.shares_a_name => Reason::SharedNames,
            _ if self.footprint.own_keys().is_none() => Reason::NeedsToolNames,
            _ if let Some(agent) = self.users_subagent().filter(|_| own_name.is_none()) => {
                return Carrier::Existing(agent.key.clone());
            }
            _ if let Some(group) = self.edited_group() => return Carrier::Existing(group.clone()),
            _ if choices.server(name).deleted
                || own_name.is_some_and(|own| self.context.survey.switched_off.contains(own)) =>
            {
                Reason::SubagentDeleted
            }
            _ if footprints
                .values()
                .any(|other| other.neighbours.contains(name) && other.own_keys().is_none()) =>
            {
                Reason::NeedsToolNames
            }
            _ => {
                let inherited = self
                    .context
                    .inherited_subagents
                    .get(name)
                    .filter(|_| !self.setbacks.unadopted.contains(name));
                let subagent =
                    own_name.or(inherited).cloned().unwrap_or_else(|| self.free_name(taken));
                let rights = self.footprint.rights(&lead.rules);
                let Some(reason) = self.reason_to_keep(lead, &subagent, &rights) else {
                    taken.insert(subagent.to_lowercase());
                    return Carrier::Generated(subagent);
                };
                reason
            }
        };
        Carrier::Nobody(reason)
    }

    /// A subagent of the user's that allows the server by name, with the default agent's rights.
    fn users_subagent(&self) -> Option<&Agent> {
        let lead = self.context.baseline.default_agent();
        // Once ours is deleted, a rule that only asks is a sign enough.
        let least = if self.context.choices.server(&self.server.name).deleted {
            Action::Ask
        } else {
            Action::Allow
        };
        self.context.baseline.tool_users().find(|agent| {
            agent.mode == AgentMode::Subagent
                && !agent.is_built_in()
                && agent.name == agent.key
                && agent.named_right(&self.footprint.prefix) >= least
                && lead.may_delegate_to(&agent.key)
                && self.footprint.rights(&agent.rules) == self.footprint.rights(&lead.rules)
        })
    }

    /// Another subagent of ours, into which the user has moved the server after deleting its own.
    fn edited_group(&self) -> Option<&String> {
        let Context { baseline, survey, choices, .. } = self.context;
        let inherited = self.footprint.rights(&baseline.inherited);
        let is_safe = |group: &str| {
            let mut callers = baseline.tool_users().filter(|agent| agent.may_delegate_to(group));
            baseline.default_agent().may_delegate_to(group)
                && callers.all(|agent| self.footprint.rights(&agent.rules) == inherited)
        };
        let mut groups =
            survey.allows.iter().filter(|(_, key)| key.starts_with(&self.footprint.prefix));
        groups
            .find(|(group, _)| choices.server(&self.server.name).deleted && is_safe(group))
            .map(|(group, _)| group)
    }

    /// The server's name, made safe to @-mention. A global one always ends in `-mcp`, which
    /// keeps it clear of the agents of projects that we cannot see.
    fn free_name(&self, taken: &HashSet<String>) -> String {
        let words = self
            .server
            .name
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty());
        let stem = Some(words.collect::<Vec<_>>().join("-"))
            .filter(|stem| !stem.is_empty())
            .unwrap_or_else(|| "server".to_owned());
        // JavaScript treats a number, and the members of every object, as special keys.
        let special = stem.chars().all(|c| c.is_ascii_digit())
            || stem.starts_with("__")
            || OBJECT_MEMBERS.contains(&stem.as_str());
        let plain =
            (!self.context.situation.install.scope.global && !special).then(|| stem.clone());
        let mut names = plain
            .into_iter()
            .chain([format!("{stem}-mcp")])
            .chain((2..).map(|n| format!("{stem}-mcp-{n}")));
        names.find(|name| !taken.contains(&name.to_lowercase())).unwrap_or(stem)
    }

    /// Why `agent` must go on carrying the server, when `subagent` has `rights` on it.
    fn reason_to_keep(&self, agent: &Agent, subagent: &str, rights: &[Action]) -> Option<Reason> {
        if let Some(reason) =
            self.setbacks.stuck.get(&(agent.key.clone(), self.server.name.clone()))
        {
            return Some(reason.clone());
        }
        if self.is_overridden(agent) {
            return Some(Reason::Overridden);
        }
        if let Some(command) = subtask::needing(self.context, &self.server.name, agent) {
            return Some(Reason::Command(command.clone()));
        }
        if agent.is_stock_subagent() {
            let opted_in = agent.opts_into(&self.footprint.prefix).then_some(Reason::OptedIn);
            return opted_in.or_else(|| {
                self.dependant_of(agent).map(|other| Reason::OnlyWayFor(other.name.clone()))
            });
        }
        if !agent.may_delegate_to(subagent) {
            return Some(Reason::CannotDelegate);
        }
        (self.footprint.rights(&agent.rules) != rights).then_some(Reason::OtherRights)
    }

    fn is_overridden(&self, agent: &Agent) -> bool {
        self.context.survey.overridden.iter().any(|leaf| {
            leaf.path.last().is_some_and(|key| key.starts_with(&self.footprint.prefix))
                && agent
                    .places
                    .iter()
                    .any(|place| place.source == leaf.source && leaf.path.starts_with(&place.path))
        })
    }

    /// An agent that is denied a tool itself, and reaches it by calling `stock`.
    fn dependant_of(&self, stock: &Agent) -> Option<&Agent> {
        let theirs = self.footprint.rights(&stock.rules);
        self.context.baseline.tool_users().find(|agent| {
            let gains =
                |(own, theirs): (&Action, &Action)| *own == Action::Deny && *theirs != Action::Deny;
            agent.mode != AgentMode::Subagent
                && agent.may_delegate_to(&stock.key)
                && self.footprint.rights(&agent.rules).iter().zip(&theirs).any(gains)
        })
    }
}
