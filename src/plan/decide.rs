//! Decides from the baseline's rights who carries each server.

use super::backoff::Backoff;
use super::confinement::Confinement;
use super::context::Context;
use super::modes::{self, Access};
use super::{Footprint, Holder, Placement, Reason, naming, promise, subtask};
use crate::base::maps::HashSet;
use crate::install::Mode;
use crate::opencode::{Action, Agent, AgentMode, IntentId, Purpose, Rights, Server, glob, names};

pub fn decide(context: &Context, backoff: &Backoff) -> Vec<Placement> {
    let in_use = context.baseline.agent_names.iter().chain(&context.base.agent_names);
    let groups = context.footprints.keys().filter_map(|server| context.group_of(server));
    let in_use = in_use.chain(context.edits.edited.keys()).chain(groups);
    let mut taken: HashSet<String> = in_use.map(|name| name.to_lowercase()).collect();
    let place = |(name, footprint)| {
        let server = &context.baseline.servers[name];
        Decider { context, backoff, server, footprint }.place(&mut taken)
    };
    let mut placements: Vec<Placement> = context.footprints.iter().map(place).collect();
    share_bars(&mut placements);
    placements
}

/// An agent that may not call a group for the sake of one server cannot reach the others there.
fn share_bars(placements: &mut [Placement]) {
    let bars: HashSet<(String, String)> = (placements.iter())
        .filter_map(|own| Some((own.subagent.as_ref()?, &own.barred)))
        .flat_map(|(subagent, barred)| barred.iter().map(|agent| (subagent.clone(), agent.clone())))
        .collect();
    for placement in placements.iter_mut().filter(|_| !bars.is_empty()) {
        let Holder::Generated(subagent) = &placement.holder else { continue };

        let is_cut_off = |agent: &mut String| {
            !placement.barred.contains(agent) && bars.contains(&(subagent.clone(), agent.clone()))
        };
        let keepers = placement.hidden_from.extract_if(.., is_cut_off);
        placement.kept_by.extend(keepers.map(|agent| (agent, Reason::OtherRights)));
    }
}

struct Decider<'a> {
    context: &'a Context<'a>,
    backoff: &'a Backoff,
    server: &'a Server,
    footprint: &'a Footprint,
}

/// A subagent that would have the server's tools.
struct Offer<'a> {
    subagent: &'a str,
    rights: Rights,
    /// The agents that must not call it, each with the reason that it then keeps the tools.
    barred: Vec<(&'a String, Reason)>,
}

impl<'a> Decider<'a> {
    /// `taken` holds the agents' names in lower case.
    fn place(&self, taken: &mut HashSet<String>) -> Placement {
        let (context, name) = (self.context, &self.server.name);
        let wanted = context.settings[name].mode.unwrap_or_default();
        let obstacle = modes::obstacle(context, self.backoff, self.server, wanted);
        let mode = if obstacle.is_some() { Mode::Subagent } else { wanted };
        let access = modes::effects(mode).access;
        let inherited =
            context.inherited_subagent_of(name).filter(|own| !self.backoff.is_unusable(own));
        let existing = context.edits.edited_subagent_of(name).or(inherited);
        let existing =
            existing.filter(|own| context.group_of(name).is_none_or(|group| group == *own));
        let is_global = context.inputs.files.install.scope.global;
        let subagent = context
            .group_of(name)
            .or(existing)
            .cloned()
            .unwrap_or_else(|| naming::free_name(name, is_global, taken));
        let confinement = Confinement::of(context, name, &subagent);
        let generated = self.offer_of_ours(&subagent, &confinement);

        let holder = self.holder(access, &generated);
        let has_subagent = access != Access::Proxy
            && (existing.is_some() || matches!(holder, Holder::Generated(_)));
        let barred = generated
            .barred
            .iter()
            .filter(|_| has_subagent)
            .map(|(agent, _)| (*agent).clone())
            .collect();
        let (hidden_from, kept_by) = match &holder {
            Holder::Generated(_) => self.relieve(&generated),
            Holder::Existing(theirs) => self.relieve(&self.offer_of_theirs(theirs)),
            Holder::Proxy | Holder::Nobody(_) => Default::default(),
        };
        taken.extend(has_subagent.then(|| subagent.to_lowercase()));
        Placement {
            server: name.clone(),
            mode,
            refused_mode: obstacle.map(|why| (wanted, why)),
            holder,
            subagent: has_subagent.then_some(subagent),
            confinement,
            hidden_from,
            barred,
            kept_by,
        }
    }

    fn offer_of_ours<'b>(&self, subagent: &'b str, confinement: &Confinement) -> Offer<'b>
    where
        'a: 'b,
    {
        let (baseline, footprint) = (self.context.baseline, self.footprint);
        let rights = confinement.rights(self.context, footprint);
        let why_barred = |agent: &Agent| {
            if !agent.may_delegate_to(subagent) {
                self.backoff.must_bar(&agent.key, &self.server.name).then_some(Reason::OtherVersion)
            } else if promise::would_gain(agent, &rights, footprint, baseline) {
                Some(Reason::OtherRights)
            } else if agent.mode == AgentMode::Primary
                && confinement.would_outrank_later_deny(footprint, agent)
            {
                Some(Reason::MirroredAllow)
            } else if self.backoff.must_bar(&agent.key, &self.server.name) {
                Some(Reason::OtherVersion)
            } else {
                confinement.too_strict.contains(&agent.key).then_some(Reason::StricterElsewhere)
            }
        };
        let barred = baseline
            .tool_users()
            .filter_map(|agent| Some((&agent.key, why_barred(agent)?)))
            .collect();
        Offer { subagent, rights, barred }
    }

    /// One that serves in place of ours has the default agent's rights.
    fn offer_of_theirs<'b>(&self, subagent: &'b str) -> Offer<'b> {
        let rights = self.footprint.rights(&self.context.baseline.default_agent.rules);
        Offer { subagent, rights, barred: Vec::new() }
    }

    fn holder(&self, access: Access, generated: &Offer) -> Holder {
        let Context { baseline, footprints, edits, .. } = self.context;
        let (name, lead, footprint) = (&self.server.name, &baseline.default_agent, self.footprint);
        let covers_it = |tools: &String| glob::may_start_with(tools, footprint.prefix());
        let varies = |agent: &&Agent| agent.varying.iter().any(covers_it);
        let blocks_it =
            |other: &Footprint| other.neighbours.contains(name) && !other.can_be_singled_out();
        let reason = match access {
            Access::Proxy => return Holder::Proxy,
            Access::Direct => Reason::DirectMode,
            _ if !footprint.is_sent(&lead.rules) => Reason::AlreadyDenied,
            _ if let Some(reason) = self.backoff.why_unmovable(name) => reason,
            _ if baseline.primary_only.iter().any(covers_it) => Reason::PrimaryOnly,
            _ if let Some(agent) = baseline.tool_users().find(varies) => {
                Reason::VaryingRule(agent.name.clone())
            }
            _ if footprint.shares_a_name => Reason::SharedNames,
            _ if !footprint.can_be_singled_out() => Reason::NeedsToolNames,
            _ if let Some(theirs) = self
                .users_subagent()
                .filter(|_| edits.edited_subagent_of(name).is_none())
                .or_else(|| self.edited_group()) =>
            {
                let reason = self.reason_to_keep(lead, &self.offer_of_theirs(theirs));
                return reason.map_or_else(|| Holder::Existing(theirs.clone()), Holder::Nobody);
            }
            _ if self.is_deleted() => Reason::SubagentDeleted,
            _ if footprints.values().any(blocks_it) => Reason::NeedsToolNames,
            _ if let Some(reason) = self.reason_to_keep(lead, generated) => reason,
            _ => return Holder::Generated(generated.subagent.to_owned()),
        };
        Holder::Nobody(reason)
    }

    /// The user deleted its subagent, or switched that off.
    fn is_deleted(&self) -> bool {
        let Context { edits, current, settings, .. } = self.context;
        let stem = names::stem(&self.server.name);
        let mut edited = edits.edited.iter().chain(&edits.edited_elsewhere);
        settings[&self.server.name].deleted
            || edited.any(|(name, own)| own.server == stem && !current.agents.contains_key(name))
    }

    /// A subagent of the user's that allows the whole server by name, with the default agent's rights.
    fn users_subagent(&self) -> Option<&'a String> {
        let (lead, footprint) = (&self.context.baseline.default_agent, self.footprint);
        // Once ours is deleted, a rule that only asks is a sign enough.
        let least = if self.is_deleted() { Action::Ask } else { Action::Allow };
        let serves = |agent: &&Agent| {
            agent.mode == AgentMode::Subagent
                && !agent.is_built_in()
                && !agent.hidden
                && agent.name == agent.key
                && agent.right_on_all_of(footprint.prefix()) >= least
                && lead.may_delegate_to(&agent.key)
                && !footprint
                    .rights(&agent.rules)
                    .may_differ(&footprint.rights(&lead.rules), &footprint.names)
        };
        self.context.baseline.tool_users().find(serves).map(|agent| &agent.key)
    }

    /// Another subagent of ours, into which the user has moved the server after deleting its own.
    fn edited_group(&self) -> Option<&'a String> {
        let (Context { baseline, edits, current, .. }, footprint) = (self.context, self.footprint);
        let is_safe = |group: &str| {
            let inherited = footprint.rights(&baseline.inherited);
            let mut callers = baseline.tool_users().filter(|agent| agent.may_delegate_to(group));
            baseline.default_agent.may_delegate_to(group)
                && !callers.any(|agent| {
                    footprint.rights(&agent.rules).may_differ(&inherited, &footprint.names)
                })
        };
        let has_it = |group: &&String| {
            current
                .agents
                .get(*group)
                .is_some_and(|agent| agent.right_on_all_of(footprint.prefix()) != Action::Deny)
        };
        let mut groups = edits.edited.keys().chain(edits.edited_elsewhere.keys()).filter(has_it);
        groups.find(|group| self.is_deleted() && is_safe(group))
    }

    /// The agents that give the server up, and those that keep it although they might have.
    fn relieve(&self, offer: &Offer) -> (Vec<String>, Vec<(String, Reason)>) {
        let (mut hidden_from, mut kept_by) = (Vec::new(), Vec::new());
        let may_give_up =
            |agent: &&Agent| agent.mode != AgentMode::Subagent || agent.is_built_in_subagent();
        for agent in self.context.baseline.tool_users().filter(may_give_up) {
            match self.reason_to_keep(agent, offer) {
                None => hidden_from.push(agent.key.clone()),
                Some(reason) if self.footprint.is_sent(&agent.rules) => {
                    kept_by.push((agent.key.clone(), reason))
                }
                Some(_) => {}
            }
        }
        (hidden_from, kept_by)
    }

    /// Why `agent` must go on carrying the server.
    fn reason_to_keep(&self, agent: &Agent, offer: &Offer) -> Option<Reason> {
        let (context, footprint, server) = (self.context, self.footprint, &self.server.name);
        let disable = IntentId::new(Purpose::Hide, server, Some(&agent.key));
        if let Some(reason) = self.backoff.why_not_hidden(&agent.key, server) {
            return Some(reason);
        }
        if self.backoff.must_keep(&agent.key, server) {
            return Some(Reason::OtherVersion);
        }
        if context.edits.flipped.contains(&disable) {
            return Some(Reason::Overridden);
        }
        if let Some(command) =
            subtask::needing(context.baseline, &context.footprints, server, agent)
        {
            return Some(Reason::Command(command.clone()));
        }
        if agent.is_built_in_subagent() {
            let opted_in = agent.opts_into(footprint.prefix()).then_some(Reason::OptedIn);
            return opted_in.or_else(|| {
                self.dependant_of(agent).map(|other| Reason::OnlyWayFor(other.name.clone()))
            });
        }
        if let Some((_, reason)) = offer.barred.iter().find(|(barred, _)| **barred == agent.key) {
            return Some(reason.clone());
        }
        let delegation = context.layered(agent).delegation(offer.subagent);
        if delegation == Action::Deny {
            return Some(Reason::CannotDelegate);
        }
        if promise::may_run_as_subagent(agent, context.baseline) {
            return Some(Reason::AlsoSubagent);
        }
        let own = footprint.rights(&agent.rules);
        // With a rule of the user's after our disable, the agent keeps part of the server.
        let left = context
            .current
            .agents
            .get(&agent.key)
            .filter(|_| context.edits.outranked.contains(&disable));
        let left =
            left.map_or_else(|| own.map(|_| Action::Deny), |now| footprint.rights(&now.rules));
        let left = self.beyond_exact_names(&own).unwrap_or(left);
        let loses_with = |most: Action| {
            own.may_exceed(&[&left, &offer.rights.map(|action| action.min(most))], &footprint.names)
        };
        if loses_with(Action::Allow) || offer.rights.may_exceed(&[&own], &footprint.names) {
            return Some(Reason::OtherRights);
        }
        (delegation == Action::Ask && loses_with(Action::Ask)).then_some(Reason::DelegationAsks)
    }

    /// What an agent keeps of a server that is hidden by exact names: the tools that come later.
    fn beyond_exact_names(&self, own: &Rights) -> Option<Rights> {
        self.footprint.is_entangled().then(|| own.without(&self.footprint.tools))
    }

    /// An agent that is denied a tool itself, and reaches it by calling `built_in`.
    fn dependant_of(&self, built_in: &Agent) -> Option<&Agent> {
        let footprint = self.footprint;
        let reachable =
            |agent: &Agent| footprint.rights(&agent.rules).map(|action| action.min(Action::Ask));
        let theirs = reachable(built_in);
        self.context.baseline.tool_users().find(|agent| {
            // Version 2 lets `plan` call `general` unasked. Nobody means that as a way round its denies.
            let is_by_default = agent.key == "plan" && !agent.own.has_key(agent.delegation_tool);
            agent.mode != AgentMode::Subagent
                && !(is_by_default && built_in.key == "general")
                && agent.may_delegate_to(&built_in.key)
                && theirs.may_exceed(&[&reachable(agent)], &footprint.names)
        })
    }
}
