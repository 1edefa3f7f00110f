//! What a plan is made from, worked out once for all its attempts.

use std::collections::BTreeMap;
use std::path::Path;

use super::promise::{Breach, Kind};
use super::survey::Survey;
use super::{Footprint, Footprints, Install, OwnServer, Placement, Situation, baseline, subagent};
use crate::error::Result;
use crate::opencode::{Config, Sources};
use crate::receipt::{Mode, Receipt};

pub struct Context<'a> {
    pub situation: &'a Situation<'a>,
    pub survey: &'a Survey,
    pub choices: Receipt,
    /// The config with every install undone: the rights to keep.
    pub baseline: Config,
    /// The config with only this install undone: what our edits land on.
    pub ground: Config,
    pub ground_sources: Sources,
    pub own: OwnServer,
    pub footprints: Footprints,
    /// The other installs' subagents, by server. Ours take the same names and merge with them,
    /// so that the model sees each once and either install can be removed alone.
    pub inherited_subagents: BTreeMap<String, String>,
}

impl<'a> Context<'a> {
    pub fn new(situation: &'a Situation<'a>, survey: &'a Survey, choices: Receipt) -> Result<Self> {
        let bare = situation.baseline.resolve()?;
        let ground_sources = if situation.others.is_empty() {
            situation.baseline.clone()
        } else {
            baseline(situation.sources, [situation.install])?
        };
        let ground = ground_sources.resolve()?;
        let installs: Vec<&Install> =
            situation.others.iter().copied().chain([situation.install]).collect();
        let own = OwnServer::of(&bare, installs.iter().copied());
        let theirs = situation.others.iter().flat_map(|install| &install.receipt.subagents);
        let theirs = theirs.filter(|(name, _)| {
            ground.agents.contains_key(*name) && !bare.agent_names.contains(name)
        });
        Ok(Self {
            footprints: Footprint::of_all(&bare, &own, situation.catalogs, &installs),
            inherited_subagents: theirs
                .map(|(name, record)| (record.server.clone(), name.clone()))
                .collect(),
            situation,
            survey,
            choices,
            baseline: bare,
            ground,
            ground_sources,
            own,
        })
    }

    /// This scope's choice, else that of another install.
    pub fn wanted_mode(&self, server: &str) -> Mode {
        let theirs = self.situation.others.iter().rev().filter(|install| install.receipt.enabled);
        let mut theirs = theirs.filter(|install| {
            let defined =
                &self.situation.sources.list[self.baseline.servers[server].defined.source];
            !(install.scope.global && defined.in_project)
        });
        self.choices
            .mode_of(server)
            .or_else(|| theirs.find_map(|install| install.receipt.mode_of(server)))
            .unwrap_or_default()
    }

    /// Whether an agent loses tools because another install hides them where it must keep them.
    /// We give back those that we know by name, and can do no more without a blanket allow.
    pub fn is_hidden_by_others(&self, breach: &Breach, placements: &[Placement]) -> bool {
        let Kind::Loses { server } = &breach.kind else { return false };
        let rights = |config: &Config| {
            config
                .agents
                .get(&breach.agent)
                .map(|agent| self.footprints[server].rights(&agent.rules))
        };
        let we_hide = |placement: &Placement| {
            placement.server == *server && placement.hidden_from.contains(&breach.agent)
        };
        rights(&self.ground) != rights(&self.baseline) && !placements.iter().any(we_hide)
    }

    pub fn edited_subagent_of(&self, server: &str) -> Option<&String> {
        self.survey.edited.keys().find(|name| {
            self.choices.subagents.get(*name).is_some_and(|record| record.server == server)
        })
    }

    /// Whether the plan would name something that the user has and teammates do not.
    pub fn is_personal(&self, placements: &[Placement]) -> bool {
        let is_shared = |source: usize| self.situation.sources.list[source].in_project;
        let is_personal_agent = |key: &String| {
            let agent = &self.baseline.agents[key];
            !agent.is_built_in() && !agent.places.iter().any(|place| is_shared(place.source))
        };
        let lead = self.baseline.default_agent();
        let is_personal = |placement: &Placement| {
            !is_shared(self.baseline.servers[&placement.server].defined.source)
                || placement.hidden_from.iter().chain(&placement.barred).any(is_personal_agent)
                || (lead.places.iter().any(|place| !is_shared(place.source))
                    && !subagent::mirror(lead, &self.footprints[&placement.server]).is_empty())
        };
        !self.situation.tracked.is_empty()
            && (Path::new(&self.situation.launcher).is_absolute()
                || !self.inherited_subagents.is_empty()
                || placements.iter().any(is_personal))
    }
}
