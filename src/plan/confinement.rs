//! The rules of a generated subagent: what it may do with its server, and what it goes without.

use super::Footprint;
use super::context::Context;
use crate::base::maps::{IndexMap, IndexSet};
use crate::opencode::{
    Action, Agent, AgentMode, IntentId, NameSet, Purpose, Rights, Rule, Rules, Selection, glob,
    names,
};

#[derive(Clone, Debug, Default)]
pub struct Confinement {
    /// Globs for what its callers are kept from, and what no subagent of ours needs.
    pub denied: IndexSet<String>,
    /// The default agent's own rules, narrowed to the server. It inherits all the others.
    pub mirrored: IndexMap<String, Action>,
    /// What OpenCode needs to run a call, where one of `denied` covers that too.
    pub restored: IndexMap<String, Action>,
    /// The callers that are kept from something else which the subagent cannot be kept from.
    pub too_strict: Vec<String>,
}

impl Confinement {
    pub fn of(context: &Context, server: &str, subagent: &str) -> Self {
        let (baseline, footprint) = (context.baseline, context.footprints.get(server));
        let lead = &baseline.default_agent;
        let mut confinement = Self::default();
        confinement.denied.insert(context.router.glob());
        for file in &baseline.custom_tools {
            let exports = format!("{file}_*");
            confinement.denied.insert(file.clone());
            confinement.denied.extend(
                (!glob::may_start_with(&exports, &names::prefix(server))).then_some(exports),
            );
        }
        let callers: Vec<&Agent> =
            baseline.tool_users().filter(|agent| agent.may_delegate_to(subagent)).collect();
        if callers.iter().any(|caller| reads_less(context, caller)) {
            confinement.denied.extend(baseline.built_ins.reading.first().map(ToString::to_string));
        }
        let Some(footprint) = footprint else { return confinement };
        confinement.mirrored = mirror(context, server, footprint);
        // A subagent that may call `general` already has all that `general` has.
        let is_confined = |caller: &&Agent| {
            caller.mode != AgentMode::Subagent || !caller.may_delegate_to("general")
        };
        let others = callers.iter().copied().filter(|caller| caller.key != lead.key);
        for caller in [lead].into_iter().chain(others).filter(is_confined) {
            confinement.follow(context, footprint, caller);
        }
        for permission in baseline.built_ins.plumbing {
            let least = callers.iter().map(|caller| caller.rules.call(permission)).min();
            if let Some(action) = least.filter(|action| *action != Action::Deny)
                && confinement.denied.iter().any(|denied| glob::matches(denied, permission))
            {
                confinement.restored.insert((*permission).to_owned(), action);
            }
        }
        confinement
    }

    /// What the subagent may do with its server.
    pub fn rights(&self, context: &Context, footprint: &Footprint) -> Rights {
        let denies = self.denied.iter().map(|key| (key, &Action::Deny));
        let inherited = context.baseline.inherited.within(footprint.prefix());
        footprint.rights(&inherited.then(denies.chain(&self.mirrored)))
    }

    /// Denies whatever `caller`'s own rules restrict outside the server.
    fn follow(&mut self, context: &Context, footprint: &Footprint, caller: &Agent) {
        let built_ins = context.baseline.built_ins;
        let is_elsewhere = |rule: &&Rule| {
            let key = rule.permission.as_str();
            rule.action != Action::Allow
                && !built_ins.all().any(|name| name == key)
                && !context
                    .footprints
                    .values()
                    .any(|any| key.starts_with(any.prefix()) && !any.is_entangled())
                && !footprint.tools.contains(&rule.permission)
        };
        for Rule { permission: key, pattern, .. } in caller.own.0.iter().filter(is_elsewhere) {
            let overlaps = glob::may_start_with(key, footprint.prefix());
            if key.starts_with(footprint.prefix())
                || self.denied.contains(key)
                || (overlaps && !glob::matches(pattern, "*"))
            {
                continue;
            }
            // The mirrored rules come later, and say again what the default agent's say of the server.
            let is_said_again = caller.key == context.baseline.default_agent.key;
            let before = (overlaps && !is_said_again).then(|| self.rights(context, footprint));
            self.denied.insert(key.clone());
            if before.is_some_and(|before| {
                before.may_exceed(&[&self.rights(context, footprint)], &footprint.names)
            }) {
                self.denied.pop();
                if self.gives_more_elsewhere(context, footprint, caller) {
                    return self.too_strict.push(caller.key.clone());
                }
            }
        }
    }

    fn gives_more_elsewhere(
        &self,
        context: &Context,
        footprint: &Footprint,
        caller: &Agent,
    ) -> bool {
        let servers =
            context.footprints.values().chain([footprint]).map(|any| format!("{}*", any.prefix()));
        let built_in = context.baseline.built_ins.all().map(str::to_owned);
        let except = servers.chain(built_in).chain(self.denied.iter().cloned()).collect();
        let names = NameSet { except, ..NameSet::default() };
        Rights::of(&context.baseline.inherited, "")
            .may_exceed(&[&Rights::of(&caller.rules, "")], &names)
    }

    /// Whether the mirrored rules would let `agent` past a top-level deny that the user adds later.
    pub fn would_outrank_later_deny(&self, footprint: &Footprint, agent: &Agent) -> bool {
        let prefix = footprint.prefix();
        let mirrored =
            Rights::or_else(Action::Deny, &Rules::default().then(&self.mirrored), prefix);
        let mut own = agent.own.within(prefix);
        own.0.iter_mut().for_each(|rule| rule.action = Action::Allow);
        mirrored.may_exceed(&[&Rights::or_else(Action::Deny, &own, prefix)], &footprint.names)
    }
}

/// Globs for the tools of every other server, on or off, except those in `grouped`.
/// A server that is off can be switched on in the middle of a session.
pub fn other_servers(context: &Context, server: &str, grouped: &[&String]) -> Vec<String> {
    let (own_prefix, mut keys) = (names::prefix(server), Vec::new());
    let versions =
        [context.baseline].into_iter().chain(context.other_version.iter().map(|own| &own.baseline));
    let others: IndexSet<&String> = versions
        .flat_map(|config| context.router.others(config))
        .map(|other| &other.name)
        .collect();
    for other in others.into_iter().filter(|other| *other != server && !grouped.contains(other)) {
        let (footprint, prefix) = (context.footprints.get(other), names::prefix(other));
        match footprint.and_then(|other| other.selection(|neighbour| neighbour != server)) {
            Some(Selection::Named(tools)) => keys.extend(tools),
            _ if own_prefix.starts_with(&prefix) => {}
            _ => keys.push(prefix + "*"),
        }
    }
    keys
}

/// Whether `caller` is kept from a file that a subagent could read for it.
fn reads_less(context: &Context, caller: &Agent) -> bool {
    let inherited = &context.baseline.inherited;
    context.baseline.built_ins.reading.iter().any(|permission| {
        let own = caller.own.0.iter().filter(|rule| glob::matches(&rule.permission, permission));
        let on_subjects = |rules: &Rules| Rights::on_subjects(rules, permission);
        own.clone().any(|rule| rule.action != Action::Allow)
            && on_subjects(inherited)
                .may_exceed(&[&on_subjects(&caller.rules)], &NameSet::default())
    })
}

/// The default agent's own rules, narrowed to one server.
fn mirror(context: &Context, server: &str, footprint: &Footprint) -> IndexMap<String, Action> {
    let lead = &context.baseline.default_agent;
    let mut own: Vec<&Rule> =
        lead.own.0.iter().filter(|rule| glob::matches(&rule.pattern, "*")).collect();
    // The tools that the user has let back in stay with the agent, so the subagent needs no allow.
    if context.edits.outranked.contains(&IntentId::new(Purpose::Hide, server, Some(&lead.key))) {
        let on_server = |rule: &&Rule| glob::may_start_with(&rule.permission, footprint.prefix());
        own.retain(on_server);
        while own.last().is_some_and(|rule| {
            rule.action == Action::Allow && !glob::is_all_of(&rule.permission, "")
        }) {
            own.pop();
        }
    }
    let mut mirrored = IndexMap::default();
    let mut put = |key: String, action: Action| {
        mirrored.shift_remove(&key);
        mirrored.insert(key, action);
    };
    for Rule { permission, action, .. } in own {
        let globs = glob::narrow(permission, footprint.prefix());
        if !footprint.is_entangled() || *action == Action::Deny {
            globs.into_iter().for_each(|key| put(key, *action));
            continue;
        }
        // Here a glob would reach beyond the server, so only exact names may give anything.
        globs.into_iter().filter(|_| *action == Action::Ask).for_each(|key| put(key, Action::Deny));
        let named = footprint.tools.iter().filter(|tool| glob::matches(permission, tool));
        named.for_each(|tool| put(tool.clone(), *action));
    }
    mirrored
}
