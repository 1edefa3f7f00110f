//! Turns placements into intents, leaving out what another install already provides.

use super::Part;
use super::confinement::{self, Confinement};
use super::context::Context;
use super::modes::{self, Access};
use super::{Holder, Placement};
use crate::base::maps::IndexSet;
use crate::opencode::spelling::signs;
use crate::opencode::{
    Action, Agent, CALL_TIMEOUT, Config, Intent, IntentId, PROGRAM, Purpose, Rule, Selection,
    Subagent, glob, names, wrap_arguments,
};

/// In the order in which to write them: subagents come before the disables that rely on them.
pub fn intents(context: &Context, placements: &[Placement]) -> Vec<Intent> {
    let subagents = subagents(context, placements);
    let mut intents: Vec<Intent> = router(context, placements).into_iter().collect();
    intents.extend(placements.iter().flat_map(|placement| mode(context, placement)));
    intents.extend(super::pins::intents(context, placements));
    for agent in context.baseline.tool_users() {
        intents.extend(disables(context, placements, agent));
        let barred_from =
            placements.iter().filter(|placement| placement.barred.contains(&agent.key));
        let barred_from: IndexSet<String> =
            barred_from.filter_map(|placement| placement.subagent.clone()).collect();
        for subagent in barred_from {
            // An extension has to be safe without the other install, and so without its bars.
            let is_extended = |intent: &Intent| matches!(intent, Intent::ExtendSubagent(own) if own.name == subagent);
            if context.lets_call(agent, &subagent) || subagents.iter().any(is_extended) {
                intents.push(Intent::Bar { agent: agent.key.clone(), subagent });
            }
        }
    }
    intents.extend(subagents);
    intents.extend(
        revived(context).into_iter().map(|name| Intent::RetireSubagent { name: name.clone() }),
    );
    intents
}

/// The agents that the user disabled, and that come back because another install mentions them.
fn revived<'a>(context: &'a Context) -> IndexSet<&'a String> {
    let other = context.other_version.iter().map(|other| (&other.baseline, &other.base));
    let versions = other.chain([(context.baseline, context.base)]);
    let revived = versions.flat_map(|(baseline, base)| {
        let disabled =
            baseline.agent_names.iter().filter(|name| !baseline.agents.contains_key(*name));
        disabled.filter(|name| base.agents.contains_key(*name))
    });
    revived.filter(|name| !context.baseline.agents.contains_key(*name)).collect()
}

/// Whether an intent has its effect in `config`.
pub fn holds(
    context: &Context,
    placements: &[Placement],
    intent: &Intent,
    config: &Config,
) -> bool {
    let every = |key: &str, test: &dyn Fn(&Agent) -> bool| config.agents.get(key).is_none_or(test);
    match intent {
        Intent::AddRouter { .. } | Intent::AddSubagent(_) => true,
        Intent::Wrap { server, .. } => {
            config.servers[server].endpoint != context.baseline.servers[server].endpoint
        }
        Intent::Switch { server, on } => {
            config.starts(server) == *on && (*on || config.starts(&context.router.name))
        }
        Intent::MarkForProxy { server, on } => config.is_marked_for_proxy(server) == *on,
        Intent::Pin { tool, on } => config.pins().contains(tool.as_str()) == *on,
        Intent::Hide { agent, server, tools: Selection::All } => {
            let footprint = context.footprints.get(server);
            every(agent, &|agent| footprint.is_none_or(|own| !own.may_be_sent(&agent.rules)))
        }
        Intent::Hide { agent, server, tools: Selection::Named(tools) } => every(agent, &|agent| {
            let rules = agent.rules.within(&names::prefix(server));
            !tools.iter().any(|tool| rules.sends(tool))
        }),
        Intent::Unhide { agent, server, keys, .. } => every(agent, &|agent| {
            !keys.iter().any(|key| agent.own.has_key(key)) || has_own_rights(context, agent, server)
        }),
        Intent::Bar { agent, subagent } => every(agent, &|agent| !agent.may_delegate_to(subagent)),
        Intent::ExtendSubagent(own) => suits(context, placements, own, config),
        Intent::RetireSubagent { name } => !config.agents.contains_key(name),
    }
}

/// Whether another install's subagent has the rights that ours would have. The user's edits stand.
fn suits(
    context: &Context,
    placements: &[Placement],
    subagent: &Subagent,
    config: &Config,
) -> bool {
    let placement = placements.iter().find(|placement| placement.server == subagent.server);
    let footprint = &context.footprints[&subagent.server];
    context.edits.edited_elsewhere.contains_key(&subagent.name)
        || placement.zip(config.agents.get(&subagent.name)).is_some_and(|(placement, agent)| {
            let wanted = placement.confinement.rights(context, footprint);
            !footprint.rights(&agent.rules).may_differ(&wanted, &footprint.names)
        })
}

fn is_proxied(placement: &Placement) -> bool {
    modes::effects(placement.mode).access == Access::Proxy
}

fn router(context: &Context, placements: &[Placement]) -> Option<Intent> {
    let (name, launcher) = (context.router.name.clone(), context.launcher().to_owned());
    // A proxied call must get as long as the direct one had.
    let proxied =
        placements.iter().filter(|placement| is_proxied(placement) && !context.plugin_proxies);
    let timeouts =
        proxied.filter_map(|placement| context.baseline.servers[&placement.server].timeout);
    let timeout = timeouts.max().filter(|timeout| *timeout > CALL_TIMEOUT);
    let is_provided = match context.base.servers.get(&name) {
        Some(theirs) => {
            let starts_here = launcher == PROGRAM
                || theirs.endpoint.command().first().is_some_and(|own| own != PROGRAM);
            starts_here && theirs.timeout >= timeout
        }
        None => placements.is_empty(),
    };
    let is_needed = !context.router.by_user && (context.part == Part::Shared || !is_provided);
    is_needed.then_some(Intent::AddRouter { name, launcher, timeout })
}

fn mode(context: &Context, placement: &Placement) -> Vec<Intent> {
    let (server, effects) =
        (&context.baseline.servers[&placement.server], modes::effects(placement.mode));
    let mut intents = Vec::new();
    if effects.is_wrapped
        && !context.is_wrapped(server)
        && let Some(arguments) = wrap_arguments(server, context.settings[&server.name].idle_timeout)
    {
        let words = [vec![context.wrapper().to_owned()], arguments].concat();
        intents.push(Intent::Wrap { server: server.name.clone(), words });
    }
    let is_marked = is_proxied(placement) && context.plugin_proxies;
    let is_on = is_marked || !is_proxied(placement);
    if context.base.starts(&server.name) != is_on {
        intents.push(Intent::Switch { server: server.name.clone(), on: is_on });
    }
    if context.base.is_marked_for_proxy(&server.name) != is_marked {
        intents.push(Intent::MarkForProxy { server: server.name.clone(), on: is_marked });
    }
    intents
}

fn disables(context: &Context, placements: &[Placement], agent: &Agent) -> Vec<Intent> {
    let hidden: IndexSet<&str> = (placements.iter())
        .filter(|placement| placement.hidden_from.contains(&agent.key))
        .map(|placement| placement.server.as_str())
        .collect();
    let mut intents = Vec::new();
    for placement in placements.iter().filter(|own| !is_proxied(own) || context.plugin_proxies) {
        let (server, footprint) =
            (placement.server.clone(), &context.footprints[&placement.server]);
        let keys = keys_of_other_installs(context, agent, &server);
        if context.edits.outranked.contains(&IntentId::new(
            Purpose::Hide,
            &server,
            Some(&agent.key),
        )) && hidden.contains(&*server)
        {
            continue;
        }
        if !hidden.contains(&*server) {
            intents.extend((!keys.is_empty()).then(|| Intent::Unhide {
                agent: agent.key.clone(),
                server,
                keys,
                rights: rights_to_restore(context, agent, &placement.server),
            }));
            continue;
        }
        // Where rules are mirrored by exact name, the tools that come later must stay with the agent.
        let goes_too =
            |other: &str| hidden.contains(other) && placement.confinement.mirrored.is_empty();
        let Some(tools) = footprint.selection(goes_too) else { continue };
        let intent = Intent::Hide { agent: agent.key.clone(), server, tools };
        if keys.is_empty() || !holds(context, placements, &intent, context.base) {
            intents.push(intent);
        }
    }
    // Without `task` the router is of no use, but the proxy is.
    if agent.is_built_in_subagent()
        && !hidden.is_empty()
        && !placements.iter().any(is_proxied)
        && !context.layered(agent).own.has_key(&context.router.glob())
    {
        let server = context.router.name.clone();
        intents.push(Intent::Hide { agent: agent.key.clone(), server, tools: Selection::All });
    }
    intents
}

/// Whether an edited agent has the rights on a server that the user gave it.
fn has_own_rights(context: &Context, edited: &Agent, server: &str) -> bool {
    let footprint = &context.footprints[server];
    context.baseline.agents.get(&edited.key).is_none_or(|own| {
        !footprint.rights(&edited.rules).may_differ(&footprint.rights(&own.rules), &footprint.names)
    })
}

fn rights_to_restore(context: &Context, agent: &Agent, server: &str) -> Vec<(String, Action)> {
    let footprint = &context.footprints[server];
    if has_own_rights(context, context.layered(agent), server) {
        Vec::new()
    } else if footprint.is_entangled() {
        footprint.tools.iter().map(|tool| (tool.clone(), agent.rules.call(tool))).collect()
    } else {
        footprint.rights(&agent.rules).rules().to_vec()
    }
}

/// The keys by which other installs hide a server from an agent.
fn keys_of_other_installs(context: &Context, agent: &Agent, server: &str) -> Vec<String> {
    let (footprint, stem) = (&context.footprints[server], names::stem(server));
    let is_for_it = |key: &String| {
        key.starts_with(&stem)
            && glob::may_start_with(key, footprint.prefix())
            && (!footprint.names.except.iter().any(|other| glob::matches(other, key))
                || footprint.tools.iter().any(|tool| glob::matches(key, tool)))
    };
    let rules = context.layered(agent).own.0.iter().filter(|rule| rule.hides());
    rules
        .map(|rule| &rule.permission)
        .filter(|key| is_for_it(key) && !agent.own.has_key(key))
        .cloned()
        .collect()
}

fn subagents(context: &Context, placements: &[Placement]) -> Vec<Intent> {
    let mut intents = Vec::new();
    let mut used: IndexSet<&String> = IndexSet::default();
    for placement in placements {
        let Some(name) = &placement.subagent else { continue };
        if !used.insert(name) {
            continue;
        }
        let mut own =
            subagent(context, placements, name, &placement.server, &placement.confinement);
        let Some(theirs) = context
            .base
            .agents
            .get(name)
            .filter(|_| context.inherited_subagents.contains_key(name))
        else {
            intents.push(Intent::AddSubagent(own));
            continue;
        };
        let is_edited = context.edits.edited_elsewhere.contains_key(name);
        if is_edited {
            leave_restrictions_standing(&mut own, theirs);
        }
        let has: IndexSet<&String> = theirs.own.0.iter().map(|rule| &rule.permission).collect();
        own.model.clone_from(&context.choices.model);
        if own.model.is_some()
            || (is_edited && !own.rules.is_empty())
            || !own.denied.iter().all(|key| has.contains(key))
            || !suits(context, placements, &own, context.base)
        {
            intents.push(Intent::ExtendSubagent(own));
        }
    }
    // One that the user edited stays even when its server goes, and must not pick up others.
    for (name, edited) in context.edits.edited.iter().filter(|(name, _)| !used.contains(name)) {
        let mut servers = context.baseline.servers.keys();
        let server =
            servers.find(|server| names::stem(server) == edited.server).unwrap_or(&edited.server);
        let confinement = Confinement::of(context, server, name);
        intents.push(Intent::AddSubagent(subagent(
            context,
            placements,
            name,
            server,
            &confinement,
        )));
    }
    let is_spare = |name: &&String| {
        !used.contains(*name)
            && !placements
                .iter()
                .any(|placement| placement.holder == Holder::Existing((*name).clone()))
    };
    let spare = context.inherited_subagents.keys().filter(is_spare);
    intents.extend(spare.map(|name| Intent::RetireSubagent { name: name.clone() }));
    intents
}

/// An extension comes after the user's rules in the `edited` subagent, and must not loosen them:
///
/// ```text
/// theirs: gh_drop deny    ours: gh_* ask    written: gh_* ask, gh?drop deny
/// ```
fn leave_restrictions_standing(extension: &mut Subagent, edited: &Agent) {
    let stricter_than = |key: &str, action: Action| -> Vec<&Rule> {
        edited
            .own
            .0
            .iter()
            .filter(|rule| rule.action < action && glob::overlap(&rule.permission, key))
            .collect()
    };
    extension.rules.retain(|key, action| {
        let is_there =
            edited.own.0.iter().any(|rule| rule.permission == *key && rule.action <= *action);
        !is_there && (*action != Action::Allow || stricter_than(key, *action).is_empty())
    });
    let denies: Vec<&Rule> =
        extension.rules.iter().flat_map(|(key, action)| stricter_than(key, *action)).collect();
    for server in [&extension.server].into_iter().chain(&extension.grouped) {
        let globs =
            denies.iter().flat_map(|rule| glob::narrow(&rule.permission, &names::prefix(server)));
        extension.rules.extend(
            globs.map(|glob| (signs::own_name_key(&names::stem(server), &glob), Action::Deny)),
        );
    }
}

fn subagent(
    context: &Context,
    placements: &[Placement],
    name: &str,
    server: &str,
    confinement: &Confinement,
) -> Subagent {
    let is_moved_in = |placement: &&Placement| matches!(&placement.holder, Holder::Existing(group) if group == name);
    let fellows: Vec<&Placement> = placements
        .iter()
        .filter(|own| own.subagent.as_deref() == Some(name) && own.server != server)
        .collect();
    let confinements =
        || [confinement].into_iter().chain(fellows.iter().map(|own| &own.confinement));
    let (lead, grouped) = (server.to_owned(), fellows.iter().map(|own| &own.server));
    let members: Vec<&String> = [&lead].into_iter().chain(grouped.clone()).collect();
    let carried: Vec<&String> = placements
        .iter()
        .filter(is_moved_in)
        .map(|own| &own.server)
        .chain(grouped.clone())
        .collect();
    let mut denied: IndexSet<String> =
        confinement::other_servers(context, server, &carried).into_iter().collect();
    denied.extend(members.iter().flat_map(|server| context.baseline.marks_for_lookalikes(server)));
    denied.extend(confinements().flat_map(|own| own.denied.iter().cloned()));
    Subagent {
        name: name.to_owned(),
        server: server.to_owned(),
        grouped: grouped.cloned().collect(),
        model: context.model.clone(),
        description: match members[..] {
            _ if context.inherited_subagents.contains_key(name) => String::new(),
            [only] => context.description(only),
            _ => context.group_description(&members),
        },
        denied: denied.into_iter().collect(),
        rules: confinements()
            .flat_map(|own| own.mirrored.clone().into_iter().chain(own.restored.clone()))
            .collect(),
        omitted: context.choices.omitted.get(name).into_iter().flatten().cloned().collect(),
        edited_in: context.edits.edited.get(name).map(|edited| edited.source),
    }
}
