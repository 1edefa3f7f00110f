//! Plans one part of an install: the team's, or the personal one.

use super::baseline::{remove_adjustments, without_edited_entries};
use super::choose::SplitChoices;
use super::context::Context;
use super::diff::means_the_same;
use super::install::InstalledFile;
use super::modes::{self, Access};
use super::other_version::OtherVersion;
use super::promise::Breach;
use super::rewrite::{self, Records};
use super::solve::{Solution, solve};
use super::trial::{AsWritten, Trial};
use super::user_edits::UserEdits;
use super::{
    Files, Footprint, Footprints, Inputs, Part, Placement, Request, Router, owned_files, subtask,
};
use crate::base::error::Result;
use crate::base::maps::{HashMap, HashSet, IndexMap};
use crate::install::{Choices, ServerChoices};
use crate::opencode::{
    Config, IntentId, Leaf, Level, Major, Purpose, Server, Sources, names, spelling,
};

/// Every source, as the parts so far have left it.
#[derive(Clone)]
pub struct Progress {
    pub sources: Sources,
    /// The records of this scope's files that those parts have planned.
    pub records: Records,
}

pub struct PartPlan {
    pub progress: Progress,
    pub choices: Choices,
    pub placements: Vec<Placement>,
    /// The config that results, as far as this part sees it.
    pub config: Config,
    /// The same without the user's changes to this part's subagents.
    pub tried: Sources,
    pub footprints: Footprints,
    pub unmended: Vec<Breach>,
    /// It has done all that could be done for the config that it sees, whatever catalogs are at hand.
    pub is_complete: bool,
    pub notes: Vec<String>,
}

/// `baseline` is the config that `part` sees, without any install.
pub fn plan_part(
    inputs: &Inputs,
    request: &Request,
    part: Part,
    baseline: &Config,
    choices: &SplitChoices,
    progress: &Progress,
) -> Result<PartPlan> {
    let (files, dialect) = (&inputs.files, inputs.major_for(part).dialect());
    let sees_all = dialect.major() == inputs.major
        && files
            .sources
            .list
            .iter()
            .all(|source| !source.exists() || files.sharing.sees(part, source));
    let partial = (!sees_all)
        .then(|| dialect.resolve(&files.sources.only(|source| files.sharing.sees(part, source))))
        .transpose()?;
    let current = partial.as_ref().unwrap_or(inputs.config);
    let mut edits = UserEdits::of(files, &inputs.others, part, current);
    loop {
        let planner = Planner { inputs, request, part, baseline, current, progress, edits: &edits };
        let plan = planner.plan(choices)?;
        // A disable can stay in its place only while the agent is to give that server up.
        let hidden = disables(&plan.placements);
        if edits.outranked.is_subset(&hidden) {
            return Ok(plan);
        }
        edits.outranked.retain(|disable| hidden.contains(disable));
    }
}

fn disables(placements: &[Placement]) -> HashSet<IntentId> {
    let of = |placement: &Placement, agent: &String| {
        IntentId::new(Purpose::Hide, &placement.server, Some(agent))
    };
    placements
        .iter()
        .flat_map(|own| own.hidden_from.iter().map(move |agent| of(own, agent)))
        .collect()
}

struct Planner<'a> {
    inputs: &'a Inputs<'a>,
    request: &'a Request,
    part: Part,
    baseline: &'a Config,
    current: &'a Config,
    progress: &'a Progress,
    edits: &'a UserEdits,
}

impl<'a> Planner<'a> {
    fn plan(&self, choices: &SplitChoices) -> Result<PartPlan> {
        let Self { inputs, request, part, baseline, current, progress, edits } = *self;
        let (files, dialect) = (&inputs.files, inputs.major_for(part).dialect());
        let view = |sources: &Sources| sources.only(|source| files.sharing.sees(part, source));
        let base_sources = self.base_sources(view(&progress.sources))?;
        let base = dialect.resolve(&base_sources)?;
        let settings = self.settings(choices);
        let own_leaves = self.own_files().flat_map(|file| &file.record.leaves);
        let router = Router::of(baseline, self.other_leaves().chain(own_leaves));
        let (footprints, named) = self.footprints(&router, &settings);
        let mut kept_descriptions = edits.descriptions.clone();
        for server in inputs.catalogs.keys().filter(|_| request.refresh) {
            let stem = names::stem(server);
            kept_descriptions.retain(|stems, _| !stems.split('+').any(|own| own == stem));
        }
        let own_choices = if part == Part::Shared { &choices.shared } else { &choices.personal };
        let as_written = self.as_written(view(&progress.sources));
        let other = dialect.major().other().dialect();
        let is_read = |index: &usize| files.sources.list[*index].is_read_by(dialect.major());
        let context = Context {
            inputs,
            part,
            dialect,
            other_version: OtherVersion::of(
                other,
                &view(inputs.baseline),
                &base_sources,
                &router,
                &footprints,
            ),
            baseline,
            base_sources: &base_sources,
            base: &base,
            current,
            as_written: as_written.as_ref(),
            editable: files
                .sharing
                .editable(part, files.sources)
                .into_iter()
                .filter(is_read)
                .collect(),
            configs: files
                .sharing
                .configs(part, files.sources)
                .into_iter()
                .filter(is_read)
                .collect(),
            plugin_proxies: self.plugin_proxies(choices),
            has_plugin: choices.wants_plugin(part) && owned_files::has_room_for_plugin(files),
            model: own_choices.model.clone().or(choices.shared.model.clone()),
            choices: own_choices,
            settings,
            edits,
            router,
            footprints,
            inherited_subagents: self.inherited_subagents(&base),
            kept_descriptions,
        };
        let solution = solve(&context)?;
        let (sources, mut records, is_as_tried) = match &solution.trial {
            Trial { is_as_written: true, records, .. } => {
                (progress.sources.clone(), records.clone(), true)
            }
            _ => self.rewrite(&base_sources, &solution)?,
        };
        records
            .values_mut()
            .for_each(|record| record.leaves.retain(|leaf| !spelling::is_checksum(leaf)));
        let progress = Progress {
            sources,
            records: progress.records.clone().into_iter().chain(records).collect(),
        };
        let config = if is_as_tried {
            solution.trial.config
        } else {
            dialect.resolve(&view(&progress.sources))?
        };
        Ok(PartPlan {
            choices: remembered(&context, &solution.placements, &named, &progress.records),
            notes: [self.notes(&context), super::pins::notes(&context, &solution.placements)]
                .concat(),
            progress,
            placements: solution.placements,
            config,
            tried: solution.trial.sources,
            footprints: context.footprints,
            unmended: solution.unmended,
            is_complete: !solution.gave_up && named.is_empty(),
        })
    }

    /// The team's files cannot depend on one person's release of OpenCode.
    fn plugin_proxies(&self, choices: &SplitChoices) -> bool {
        let Inputs { files, has_plugin_proxy, .. } = self.inputs;
        choices.wants_plugin(self.part)
            && owned_files::has_room_for_plugin(files)
            && (*has_plugin_proxy || (self.part == Part::Shared && files.sharing.has_team()))
    }

    fn own_files(&self) -> impl Iterator<Item = &'a InstalledFile> {
        let (files, part) = (&self.inputs.files, self.part);
        files.install.files.iter().filter(move |file| files.sharing.part_of(&file.now) == part)
    }

    /// What the other installs and the other part have written in the files that this part sees.
    fn other_leaves(&self) -> impl Iterator<Item = &'a Leaf> {
        let (sharing, part) = (&self.inputs.files.sharing, self.part);
        let others = self.inputs.others.iter().flat_map(|install| &install.files);
        let others =
            others.filter(move |file| sharing.sees(part, &file.now)).map(|file| &file.record);
        others.chain(self.progress.records.values()).flat_map(|record| &record.leaves)
    }

    fn inherited_subagents(&self, base: &Config) -> IndexMap<String, String> {
        let theirs = self.other_leaves().filter(|leaf| leaf.purpose() == Purpose::Subagent);
        let named = theirs
            .filter_map(|leaf| Some((leaf.intent().agent.clone()?, leaf.intent().subject.clone())));
        named
            .filter(|(name, _)| {
                base.agents.contains_key(name) && !self.baseline.agent_names.contains(name)
            })
            .collect()
    }

    /// A disable that the user has put a rule after stays in its place, so that the rule still wins.
    fn stays(&self, leaf: &Leaf) -> bool {
        self.edits.outranked.contains(leaf.intent())
    }

    fn as_written(&self, sources: Sources) -> Option<AsWritten<'a>> {
        let Files { sources: disk, install, .. } = &self.inputs.files;
        let is_unchanged = sources
            .list
            .iter()
            .zip(&disk.list)
            .all(|(own, disk)| own.is_masked || own.text() == disk.text());
        let is_settled = install.locks.receipts().all(|receipt| !receipt.pending);
        let is_plain = self.own_files().all(|file| file.edited.is_empty() && !file.has_unlisted);
        (is_unchanged && is_settled && is_plain).then(|| AsWritten {
            files: self.own_files().collect(),
            sources,
            config: self.current,
        })
    }

    fn base_sources(&self, mut view: Sources) -> Result<Sources> {
        let mut subagents = Vec::new();
        for file in self.own_files() {
            subagents.extend(file.subagents().into_iter().map(|(name, _)| name));
            let mut bare = self.inputs.baseline.list[file.source].clone();
            if file.record.leaves.iter().any(|leaf| self.stays(leaf)) {
                let undone = rewrite::undo(&file.now, &file.record, |leaf| self.stays(leaf))?;
                bare = without_edited_entries(file, &undone)?;
            }
            view.set(file.source, &bare);
        }
        remove_adjustments(&mut view, &subagents)?;
        Ok(view)
    }

    fn settings(&self, choices: &SplitChoices) -> IndexMap<String, ServerChoices> {
        let Inputs { files, others, signed_in, .. } = self.inputs;
        let is_tracked = self.part == Part::Shared && files.sharing.is_committed;
        let plugin_proxies = self.plugin_proxies(choices);
        let settings_of = |server: &Server| {
            let (name, defined) = (&server.name, &files.sources.list[server.defined.source]);
            let mut settings = match self.part {
                Part::Shared => ServerChoices {
                    mode: choices.shared.mode_of(name),
                    ..choices.shared.server(name)
                },
                Part::Personal => {
                    choices.personal_settings(name, files.sharing.part_of(defined) == Part::Shared)
                }
            };
            let is_private = self.part == Part::Personal || !files.sharing.has_team();
            let outer = others.iter().rev().filter(|install| {
                !install.scope.global || (is_private && defined.level != Level::Project)
            });
            let locks = outer.flat_map(|install| {
                [(&install.locks.personal, is_private), (&install.locks.shared, true)]
            });
            let mut receipts = locks.filter(|(lock, is_seen)| *is_seen && lock.receipt.enabled);
            settings.mode = settings
                .mode
                .or_else(|| receipts.find_map(|(lock, _)| lock.receipt.choices.mode_of(name)));
            // A tracked file follows one person's sign-in only when that person chooses the mode.
            if !is_tracked || self.request.refresh || self.request.sets_mode_of(name) {
                // On version 2 the plugin's calls are OpenCode's own, with its logins.
                let has_logins = plugin_proxies && self.inputs.major == Major::V2;
                // Where the team has chosen the proxy, the plugin leaves the server to OpenCode by itself.
                let is_decided = self.part == Part::Personal
                    && plugin_proxies
                    && files.sharing.part_of(defined) == Part::Shared
                    && !self.request.sets_mode_of(name);
                settings.signs_in = (signed_in.contains(name) && !has_logins && !is_decided)
                    || (settings.signs_in && self.part == Part::Personal);
            }
            (name.clone(), settings)
        };
        self.baseline.enabled_servers().map(settings_of).collect()
    }

    /// Also gives the servers whose exact names the plan depends on.
    fn footprints(
        &self,
        router: &Router,
        settings: &IndexMap<String, ServerChoices>,
    ) -> (Footprints, HashSet<String>) {
        let sharing = &self.inputs.files.sharing;
        let is_for_team = self.part == Part::Shared && sharing.has_team();
        let is_frozen = is_for_team && sharing.is_committed && !self.request.refresh;
        let mut footprints = Footprint::of_all(self.baseline, router, |server| {
            let recorded = Some(settings[server].tools.clone()).filter(|tools| !tools.is_empty());
            let listed = || Footprint::listed_tools(self.inputs.catalogs, server);
            let theirs = || {
                self.inputs
                    .others
                    .iter()
                    .filter(|_| !is_for_team)
                    .find_map(|install| install.recorded_tools(server))
            };
            if is_frozen { recorded.or_else(listed) } else { listed().or(recorded) }
                .or_else(theirs)
                .unwrap_or_default()
        });
        let needs_names = |(server, footprint): &(&String, &Footprint)| {
            footprint.is_entangled()
                || footprints.values().any(|other| other.neighbours.contains(server))
                || self.baseline.tool_users().any(|agent| {
                    subtask::needing(self.baseline, &footprints, server, agent).is_some()
                })
        };
        let named: HashSet<String> =
            footprints.iter().filter(needs_names).map(|(server, _)| server.clone()).collect();
        // A teammate may have no catalog, so the team's plan uses only the names that it records.
        for (_, footprint) in
            footprints.iter_mut().filter(|(server, _)| is_for_team && !named.contains(*server))
        {
            footprint.tools.clear();
        }
        (footprints, named)
    }

    /// Makes the solution's edits in the real files, which may hold changes of the user's that the
    /// trial went without. Also says whether the result is just what was tried.
    fn rewrite(&self, base: &Sources, solution: &Solution) -> Result<(Sources, Records, bool)> {
        let (before, mut sources) = (&self.progress.sources, self.progress.sources.clone());
        let stays = |leaf: &Leaf| self.stays(leaf);
        let mut left: HashMap<usize, _> = HashMap::default();
        for file in self.own_files() {
            let undone = if file.record.leaves.iter().any(stays) {
                rewrite::undo(&file.now, &file.record, stays)?
            } else {
                file.undone.clone()
            };
            left.insert(file.source, rewrite::remainder(&file.record, &undone));
            sources.set(file.source, &undone);
        }
        let is_as_tried = base
            .list
            .iter()
            .zip(&sources.list)
            .all(|(tried, real)| tried.is_masked || tried.text() == real.text());
        let mut records = if is_as_tried {
            solution
                .trial
                .records
                .keys()
                .for_each(|index| sources.set(*index, &solution.trial.sources.list[*index]));
            solution.trial.records.clone()
        } else {
            rewrite::apply(&mut sources, &solution.writes)?
        };
        for file in self.own_files() {
            let record = records.entry(file.source).or_default();
            record.include(&left[&file.source]);
            // Where only layout or position would change, the file stays as it is.
            let old = &before.list[file.source];
            if old.exists() && means_the_same(old, &sources.list[file.source]) {
                sources.set(file.source, old);
                record.gaps.retain(|map, _| file.record.gaps.contains_key(map));
                record.gaps.extend(file.record.gaps.clone());
            }
        }
        Ok((sources, records, is_as_tried))
    }

    fn notes(&self, context: &Context) -> Vec<String> {
        let Inputs { files, .. } = self.inputs;
        let has_server = |stem: &String| {
            self.inputs.config.servers.keys().any(|name| names::stem(name) == *stem)
        };
        let orphans =
            self.edits.edited.iter().filter(|(_, subagent)| !has_server(&subagent.server));
        let groups = context.settings.values().filter_map(|own| own.group.as_ref());
        let taken = groups.filter(|group| self.baseline.agent_names.contains(group));
        orphans
            .map(|(name, subagent)| super::withdraw::kept_subagent(files, name, subagent.source))
            .chain(taken.map(|group| {
                format!("The group {group} is not in use, as an agent of yours has that name.")
            }))
            .collect()
    }
}

/// The choices to save: those that still apply, and what the catalogs supplied.
fn remembered(
    context: &Context,
    placements: &[Placement],
    named: &HashSet<String>,
    records: &Records,
) -> Choices {
    let mut choices = context.choices.clone();
    choices.servers.retain(|name, _| context.baseline.servers.contains_key(name));
    for Placement { server, .. } in placements {
        let (settings, tools) = (&context.settings[server], &context.footprints[server].tools);
        let own = choices.server_mut(server);
        let is_the_teams =
            context.part == Part::Personal && own.tools.is_empty() && settings.tools == *tools;
        own.tools =
            if named.contains(server) && !is_the_teams { tools.clone() } else { Vec::new() };
        let wants_proxy =
            settings.mode.is_some_and(|mode| modes::effects(mode).access == Access::Proxy);
        own.signs_in = context.is_for_team() && wants_proxy && settings.signs_in;
    }
    let written = || records.values().flat_map(|record| &record.leaves);
    choices
        .omitted
        .retain(|name, _| written().any(|leaf| leaf.intent().agent.as_ref() == Some(name)));
    choices.tidy();
    choices
}
