//! Drafts edits, tries them on the model of the config, and backs off until the promise holds.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::decide::decide;
use super::draft::{Draft, draft};
use super::promise::{Breach, Kind, breaches};
use super::rewrite::apply_patches;
use super::spots::Spots;
use super::survey::Survey;
use super::{
    Carrier, Footprint, Footprints, Install, OwnServer, Placement, Reason, Situation, baseline,
    subagent,
};
use crate::error::{Error, Result};
use crate::opencode::{Agent, Config, Sources};
use crate::receipt::{Mode, Receipt, SubagentRecord};

/// What stays the same from one attempt to the next.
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

pub struct Arrangement {
    pub placements: Vec<Placement>,
    pub draft: Draft,
    /// The receipt to be, except for its files.
    pub receipt: Receipt,
    pub notes: Vec<String>,
}

pub fn arrange(situation: &Situation, survey: &Survey, choices: Receipt) -> Result<Arrangement> {
    let context = Context::new(situation, survey, choices)?;
    let inherited = breaches(&context.baseline, &context.ground, &context.footprints);
    let mut setbacks = Setbacks::default();
    loop {
        let placements = decide(&context, &setbacks);
        let personal = context.is_personal(&placements);
        let spots = Spots::new(&context, personal)?;
        let draft = draft(&context, &spots, &setbacks, &placements);
        let mut sources = context.ground_sources.clone();
        apply_patches(&mut sources, &draft.patches)?;
        let after = sources.resolve()?;
        let (theirs, ours): (Vec<Breach>, Vec<Breach>) =
            breaches(&context.baseline, &after, &context.footprints).into_iter().partition(
                |breach| {
                    inherited.contains(breach) || context.is_hidden_by_others(breach, &placements)
                },
            );

        let mut learned = setbacks.clone();
        let trial = Trial { context: &context, spots: &spots, before: &setbacks, after: &after };
        placements.iter().for_each(|placement| trial.check_edits_took(placement, &mut learned));
        if learned == setbacks {
            ours.iter().for_each(|breach| retreat(breach, &placements, &mut learned));
        }
        if learned != setbacks {
            setbacks = learned;
        } else if let Some(breach) = ours.first() {
            let message = format!("no safe edit was found: {}", breach.describe());
            return Err(Error::new(message)
                .hint("nothing was written; please report this, with the rules of that agent"));
        } else {
            let notes =
                context.notes(&placements, &draft, &theirs, personal.then(|| spots.target()));
            return Ok(Arrangement {
                receipt: context.receipt(&placements, &draft),
                placements,
                draft,
                notes,
            });
        }
    }
}

/// One attempt, as OpenCode would see it.
struct Trial<'a> {
    context: &'a Context<'a>,
    spots: &'a Spots<'a>,
    before: &'a Setbacks,
    after: &'a Config,
}

impl Trial<'_> {
    fn check_edits_took(&self, placement: &Placement, learned: &mut Setbacks) {
        let Context { baseline, footprints, own, .. } = self.context;
        let (name, footprint) = (&placement.server, &footprints[&placement.server]);
        let is_on =
            |server: &str| self.after.servers.get(server).is_some_and(|server| server.enabled);
        let took = match placement.mode {
            Mode::Proxy => !is_on(name) && is_on(&own.name),
            Mode::Lazy => self.after.servers.get(name).is_some_and(|now| {
                now.endpoint != baseline.servers[name].endpoint
                    || super::own_server::runs_us(now, "wrap")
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
                || footprint
                    .rights(&agent.rules)
                    .iter()
                    .any(|action| *action != crate::opencode::Action::Deny)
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
fn retreat(breach: &Breach, placements: &[Placement], learned: &mut Setbacks) {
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

impl<'a> Context<'a> {
    fn new(situation: &'a Situation<'a>, survey: &'a Survey, choices: Receipt) -> Result<Self> {
        let ground_sources = baseline(situation.sources, [situation.install])?;
        let bare = baseline(&ground_sources, situation.others.iter().copied())?.resolve()?;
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
    fn is_hidden_by_others(&self, breach: &Breach, placements: &[Placement]) -> bool {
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
    fn is_personal(&self, placements: &[Placement]) -> bool {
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

    fn receipt(&self, placements: &[Placement], draft: &Draft) -> Receipt {
        let mut receipt = Receipt {
            enabled: true,
            own_server: Some(self.own.name.clone()),
            ..self.choices.clone()
        };
        receipt.servers.retain(|name, _| self.baseline.servers.contains_key(name));
        receipt.servers.values_mut().for_each(|record| record.proxied = false);
        for placement in placements {
            let footprint = &self.footprints[&placement.server];
            let record = receipt.servers.entry(placement.server.clone()).or_default();
            record.proxied = placement.mode == Mode::Proxy;
            let needs_names =
                footprint.is_entangled() || draft.restored.contains(&placement.server);
            record.tools = if needs_names { footprint.tools.clone() } else { Vec::new() };
        }
        let record = |(name, (server, source)): (&String, &(String, usize))| {
            let file = self
                .situation
                .install
                .scope
                .relative(&self.situation.sources.list[*source].path)
                .unwrap_or_default();
            let omit =
                self.choices.subagents.get(name).map(|old| old.omit.clone()).unwrap_or_default();
            (name.clone(), SubagentRecord { server: server.clone(), file, omit })
        };
        receipt.subagents = draft.subagents.iter().map(record).collect();
        receipt
    }

    /// `left` are the breaches of other installs that this one cannot mend.
    fn notes(
        &self,
        placements: &[Placement],
        draft: &Draft,
        left: &[Breach],
        private_file: Option<usize>,
    ) -> Vec<String> {
        let Situation { sources, tracked, install, .. } = self.situation;
        let is_mended = |breach: &&Breach| matches!(&breach.kind, Kind::Loses { server } if draft.restored.contains(server));
        let unmended = left.iter().filter(|breach| !is_mended(breach));
        let mut notes: Vec<String> = unmended
            .map(|breach| {
                format!("Because of another install of mcp-triage, {} here.", breach.describe())
            })
            .collect();
        let name_of =
            |source: usize| install.scope.relative(&sources.list[source].path).unwrap_or_default();
        if let Some(file) = private_file.map(name_of) {
            notes.push(format!("The edits name your personal set-up, so they are in {file}, which git does not track. Keep it and the lock file out of commits."));
        }
        let needs_us =
            placements.iter().any(|placement| matches!(placement.mode, Mode::Lazy | Mode::Proxy));
        for source in draft
            .patches
            .keys()
            .filter(|source| needs_us && tracked.contains(&sources.list[**source].path))
        {
            notes.push(format!("git tracks {}. In lazy or proxy mode, its servers work only for teammates who have mcp-triage.", name_of(*source)));
        }
        notes
    }
}
