//! Turns placements into a patch for each file.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::json;

use super::context::Context;
use super::own_server::runs_us;
use super::setbacks::Setbacks;
use super::spots::{Spot, Spots};
use super::{Carrier, Footprint, Placement, subagent};
use crate::document::{Node, Patch};
use crate::opencode::{Action, Agent, AgentMode, CALL_TIMEOUT, Endpoint, Place, Server};
use crate::receipt::Mode;

/// Globs that match only `task`. As new keys they land last, and they do not count as naming
/// the tool, which would let a subagent delegate.
const TASK_ALIASES: [&str; 4] = ["tas?", "ta?k", "t?sk", "?ask"];

#[derive(Default)]
pub struct Draft {
    /// By source position, the file with the subagents first.
    pub patches: IndexMap<usize, Patch>,
    /// Each subagent written, with its server and source.
    pub subagents: BTreeMap<String, (String, usize)>,
    /// The servers for which an agent was given back tools by name.
    pub restored: Vec<String>,
}

pub fn draft(
    context: &Context,
    spots: &Spots,
    setbacks: &Setbacks,
    placements: &[Placement],
) -> Draft {
    let mut drafter = Drafter { context, spots, setbacks, placements, draft: Draft::default() };
    drafter.own_server();
    placements.iter().for_each(|placement| drafter.mode(placement));
    for agent in context.baseline.tool_users() {
        let rung = setbacks.rung.get(&agent.key).copied().unwrap_or_default();
        if let Some(spot) = spots.for_agent(agent).get(rung) {
            drafter.agent(agent, spot);
        }
    }
    drafter.subagents();
    drafter.draft
}

struct Drafter<'a> {
    context: &'a Context<'a>,
    spots: &'a Spots<'a>,
    setbacks: &'a Setbacks,
    placements: &'a [Placement],
    draft: Draft,
}

impl Drafter<'_> {
    fn patch(&mut self, source: usize) -> &mut Patch {
        self.draft.patches.entry(source).or_default()
    }

    fn proxied(&self) -> impl Iterator<Item = &Server> {
        let proxied = self.placements.iter().filter(|placement| placement.mode == Mode::Proxy);
        proxied.map(|placement| &self.context.baseline.servers[&placement.server])
    }

    fn own_server(&mut self) {
        let Context { own, situation, .. } = self.context;
        let longest = self.proxied().filter_map(|server| server.timeout).max();
        let patch = self.patch(self.spots.target());
        if own.by_user {
            return;
        }
        let entry = ["mcp", &own.name];
        patch.add(&entry, "type", "local");
        patch.add(&entry, "command", json!([situation.launcher, "serve", "--prefixed"]));
        // A proxied call must get as long as the direct one had.
        if let Some(timeout) = longest.filter(|timeout| *timeout > CALL_TIMEOUT) {
            patch.add(&entry, "timeout", timeout.as_millis() as u64);
        }
    }

    fn mode(&mut self, placement: &Placement) {
        let Context { situation, ground, choices, .. } = self.context;
        let server = &ground.servers[&placement.server];
        if let (Mode::Lazy, Endpoint::Local { environment, .. }, false) =
            (placement.mode, &server.endpoint, runs_us(server, "wrap"))
        {
            let mut prefix = vec![situation.launcher.clone(), "wrap".to_owned()];
            prefix.extend(
                choices
                    .server(&server.name)
                    .idle_timeout
                    .map(|seconds| format!("--idle-timeout={seconds}")),
            );
            prefix.extend(environment.keys().map(|name| format!("--env={name}")));
            prefix.push("--".to_owned());
            self.patch(server.defined.source).prefix(&server.defined.within(&["command"]), prefix);
        }
        let enabled = placement.mode != Mode::Proxy;
        if server.enabled != enabled {
            let is_ours = |place: &&Place| {
                situation.install.scope.owns(&situation.sources.list[place.source].path)
            };
            let stub = Place {
                source: self.spots.target(),
                path: vec!["mcp".to_owned(), server.name.clone()],
            };
            let place = server.places.iter().rfind(is_ours).unwrap_or(&stub);
            if self.spots.node(place, &["enabled"]).is_some() {
                self.patch(place.source).replace(&place.within(&["enabled"]), enabled.into());
            } else {
                self.patch(place.source).add(&place.within(&[]), "enabled", enabled);
            }
        }
    }

    fn agent(&mut self, agent: &Agent, spot: &Spot) {
        let hides = |server: &str| {
            self.placements.iter().any(|p| p.server == server && p.hidden_from.contains(&agent.key))
        };
        let (mut tools, mut permission, mut bars) = (Vec::new(), Vec::new(), Vec::new());
        // The agent as the other installs leave it, since our keys merge with theirs.
        let grounded = self.context.ground.agents.get(&agent.key).unwrap_or(agent);
        for placement in self.placements.iter().filter(|placement| placement.mode != Mode::Proxy) {
            let footprint = &self.context.footprints[&placement.server];
            if hides(&placement.server) {
                let firm =
                    self.setbacks.firm.contains(&(agent.key.clone(), placement.server.clone()));
                for key in footprint.keys(hides).unwrap_or_default() {
                    if firm || agent.own.has_key(&key) {
                        permission.push((fresh_key(key, grounded, footprint), Action::Deny));
                    } else {
                        tools.push(key);
                    }
                }
            } else {
                let repairs = repairs(agent, grounded, footprint);
                self.draft.restored.extend((!repairs.is_empty()).then(|| placement.server.clone()));
                permission.extend(repairs);
            }
            bars.extend(
                placement.subagent.as_deref().filter(|_| placement.barred.contains(&agent.key)),
            );
        }
        // Without `task` the router is of no use, but the proxy is.
        let router = self.context.own.glob();
        if agent.is_stock_subagent()
            && !tools.is_empty()
            && self.proxied().next().is_none()
            && !agent.own.has_key(&router)
        {
            tools.push(router);
        }
        self.write_rules(agent, spot, &tools, &permission, &bars);
    }

    fn write_rules(
        &mut self,
        agent: &Agent,
        spot: &Spot,
        tools: &[String],
        permission: &[(String, Action)],
        bars: &[&str],
    ) {
        let place = &spot.place;
        if tools.is_empty() && permission.is_empty() && bars.is_empty() {
            return;
        }
        let catch_all = self.spots.node(place, &["permission"]).and_then(Node::as_str);
        let task_key = self.task_key(agent, place);
        let patch = self.draft.patches.entry(place.source).or_default();
        if spot.repeats_mode {
            patch.add(&place.within(&[]), "mode", AgentMode::Primary.word());
        }
        if let Some(action @ ("allow" | "ask" | "deny")) =
            catch_all.filter(|_| !permission.is_empty() || !bars.is_empty())
        {
            patch.replace(&place.within(&["permission"]), json!({ "*": action }));
        }
        tools.iter().for_each(|key| patch.add(&place.within(&["tools"]), key, false));
        permission.iter().for_each(|(key, action)| {
            patch.add(&place.within(&["permission"]), key, action.word())
        });
        bars.iter().for_each(|subagent| {
            patch.add(&place.within(&["permission", task_key]), subagent, "deny")
        });
    }

    /// The permission key under which `agent` is barred from subagents.
    fn task_key(&self, agent: &Agent, place: &Place) -> &'static str {
        let is_map_here =
            self.spots.node(place, &["permission", "task"]).and_then(Node::as_map).is_some();
        let is_harmless =
            !agent.own.has_key("task") && (agent.mode == AgentMode::Primary || agent.names_task());
        if (is_map_here || is_harmless) && !self.setbacks.firm_bars.contains(&agent.key) {
            return "task";
        }
        TASK_ALIASES.into_iter().find(|alias| !agent.own.has_key(alias)).unwrap_or(TASK_ALIASES[0])
    }

    fn subagents(&mut self) {
        let Context { survey, choices, inherited_subagents, .. } = self.context;
        let started = self.placements.iter().filter(|placement| placement.mode != Mode::Proxy);
        let running: Vec<&str> = started.map(|placement| placement.server.as_str()).collect();
        let generated = self.placements.iter().filter_map(|placement| match &placement.carrier {
            Carrier::Generated(name) => Some((name, &placement.server)),
            _ => None,
        });
        // One that the user edited stays even when its server goes, and must not pick up others.
        let edited = survey
            .edited
            .keys()
            .filter_map(|name| Some((name, &choices.subagents.get(name)?.server)));
        for (name, server) in generated.chain(edited).collect::<IndexMap<_, _>>() {
            let is_grouped_in = |other: &str| {
                self.placements.iter().any(|placement| {
                    placement.server == other
                        && placement.carrier == Carrier::Existing(name.clone())
                })
            };
            let running: Vec<&str> =
                running.iter().copied().filter(|other| !is_grouped_in(other)).collect();
            let source = survey.edited.get(name).copied().unwrap_or(self.spots.target());
            subagent::write(
                self.context,
                self.draft.patches.entry(source).or_default(),
                name,
                server,
                &running,
            );
            self.draft.subagents.insert(name.clone(), (server.clone(), source));
        }
        for name in inherited_subagents.values() {
            if !self.draft.subagents.contains_key(name) {
                self.patch(self.spots.target()).add(&["agent", name], "disable", true);
            }
        }
    }
}

/// A key that exists would keep its early position. One more star makes a new key, which lands last.
fn fresh_key(mut key: String, agent: &Agent, footprint: &Footprint) -> String {
    while agent.own.has_key(&key) || key == footprint.glob() {
        key.push('*');
    }
    key
}

/// Rules that give `agent` its own rights back, where another install's disable has upset them:
/// by hiding tools that it must keep here, or by moving one of its denies forward.
fn repairs(agent: &Agent, grounded: &Agent, footprint: &Footprint) -> Vec<(String, Action)> {
    let rights = footprint.rights(&agent.rules);
    if rights == footprint.rights(&grounded.rules) {
        return Vec::new();
    }
    let deny = |key: String| (fresh_key(key, grounded, footprint), Action::Deny);
    if rights.iter().all(|action| *action == Action::Deny) {
        return footprint.own_keys().into_iter().flatten().map(deny).collect();
    }
    let verdicts = footprint.tools.iter().map(|tool| (tool.clone(), agent.rules.call(tool)));
    let upset = verdicts.filter(|(tool, was)| grounded.rules.call(tool) != *was);
    upset.map(|(tool, was)| if was == Action::Deny { deny(tool) } else { (tool, was) }).collect()
}
