//! The plan for `enable`, `mode` and a sync: first the team's part, then the personal one on top.

use std::rc::Rc;

use super::choices::is_default;
use super::choices::{Choices, Mode, ScopeChoices};
use super::decider::{Covered, Decider, Decision, Inherited};
use super::inputs::Inputs;
use super::installed::Install;
use super::plan::Removal;
use super::plan::{Draft, Files, Plan};
use super::receipt::Receipt;
use super::remove;
use super::request::{Request, SplitChoices};
use super::teams::{Part, Standing};
use super::{files, refusals};
use crate::base::error::{Error, Result};
use crate::base::text::thousands;
use crate::opencode::{Config, names};

const MOST_SERVERS: usize = 2000;

/// What a run does with the team's part of the install.
#[derive(Clone, Copy, Debug, PartialEq)]
enum TeamPart {
    Sync,
    Leave,
    Remove,
}

/// Refuses a config that has too many servers.
pub fn check_size(config: &Config) -> Result<()> {
    if config.servers.len() <= MOST_SERVERS {
        return Ok(());
    }
    let count = thousands(config.servers.len());
    let limit = thousands(MOST_SERVERS);
    Err(Error::new(format!("the config has {count} MCP servers, and the limit is {limit}"))
        .hint("nothing was written; move some to the projects that need them"))
}

pub fn enable(inputs: &Inputs, request: &Request) -> Result<Plan> {
    let files = &inputs.files;
    files.install.check_doubts(|doubt| doubt.stops_enable)?;
    check_size(inputs.everything)?;
    // The team's files alone need not make a config that works.
    let team_config = inputs.config_of(Part::Shared);
    let team = team_config.as_ref().ok().map(|config| config.as_ref().unwrap_or(inputs.everything));
    let is_personal = request.personal.unwrap_or_else(|| was_personal(files));
    let run = Run { inputs, request, team, is_personal };

    let mut team_part = run.team_part();
    tracing::debug!(?team_part, is_personal, "planning");
    let mut progress = run.plan_team_part(team_part)?;
    let awaits_enable = request.is_automatic && progress.draft.changes_tracked_file();
    if awaits_enable {
        team_part = TeamPart::Leave;
        progress = run.plan_team_part(team_part)?;
    }
    if files.sharing.has_team() {
        run.plan_personal_part(&mut progress)?;
    }

    let Progress { mut draft, obstacles, choices, .. } = progress;
    draft.notes.extend(refusals::takeover_notes(inputs));
    draft.notes.extend(refusals::notes(inputs));
    if team_part == TeamPart::Remove && !is_personal && run.plugin_cannot_travel() {
        let note = "git ignores the plugin's path, so the install is personal: its entries must not reach teammates without it.";
        draft.notes.push(note.to_owned());
    }
    if is_personal && draft.has_plugin && choices.personal.no_plugin {
        draft.notes.push("The team's plugin stays, and OpenCode still loads it.".to_owned());
    }
    let uses_plugin = !choices.shared.no_plugin && !choices.personal.no_plugin;
    let is_pointless = run.is_pointless(&draft, uses_plugin);
    let mut plan = Plan { obstacles, awaits_enable, ..draft.into_plan()? };
    refusals::check(inputs, request, &plan, uses_plugin)?;
    if is_personal && (team_part != TeamPart::Remove || files.install.takes_over) {
        refusals::check_nothing_tracked_changes(files, &plan)?;
    }
    // An older personal part builds on the team's, so the two are upgraded together.
    if awaits_enable && files.install.is_older() {
        plan.drop_changes();
    }
    if is_pointless {
        plan.drop_changes();
        plan.notes.clear();
        plan.is_pointless = true;
    }
    Ok(plan)
}

/// The last choice. Release 0.1 had none, but kept out of a tracked config what named personal servers.
fn was_personal(files: &Files) -> bool {
    let locks = &files.install.locks;
    let sharing = &files.sharing;
    locks.personal.receipt.choices.personal
        || (locks.shared.version == 2
            && sharing.is_committed
            && !sharing.is_tracked(&locks.shared.path)
            && !edits_tracked_files(files))
}

fn edits_tracked_files(files: &Files) -> bool {
    let mut edited = files.install.edited_sources();
    edited.any(|source| files.sharing.is_tracked(&files.sources.list[source].path))
}

struct Run<'a> {
    inputs: &'a Inputs<'a>,
    request: &'a Request,
    /// What the team's files amount to alone.
    team: Option<&'a Config>,
    is_personal: bool,
}

/// What the team's part hands on to the personal one.
struct Progress<'a> {
    draft: Draft<'a>,
    choices: SplitChoices<'a>,
    /// What the other installs and the team's part supply.
    covered: Covered,
    obstacles: Vec<super::Obstacle>,
}

impl<'a> Run<'a> {
    /// Direct mode is a choice to keep, and lazy mode delays a start even where nothing moves.
    fn is_pointless(&self, draft: &Draft, uses_plugin: bool) -> bool {
        let Inputs { files, others, everything, .. } = self.inputs;
        let mode = self.request.servers.first().map(|server| server.mode).or(self.request.mode);
        if files.install.exists()
            || !others.is_empty()
            || matches!(mode, Some(Mode::Direct | Mode::Lazy))
        {
            return false;
        }
        if uses_plugin {
            let mut prefixes =
                everything.enabled_servers().map(|server| names::prefix(&server.name));
            return prefixes.all(|prefix| {
                everything.tool_users().all(|agent| agent.rules.deny_all_of(&prefix))
            });
        }
        let receipts = draft.shared.iter().chain(&draft.personal);
        receipts.flat_map(|receipt| receipt.servers.values()).all(is_default)
    }

    fn plugin_cannot_travel(&self) -> bool {
        let Files { install, sharing, .. } = &self.inputs.files;
        let has_opted_out = install.locks.existing().any(|lock| lock.receipt.choices.no_plugin);
        sharing.ignores_plugin && self.request.plugin.unwrap_or(!has_opted_out)
    }

    fn team_part(&self) -> TeamPart {
        let files = &self.inputs.files;
        let lock = &files.install.locks.shared;
        let sharing = &files.sharing;
        if !sharing.has_team() {
            return TeamPart::Sync;
        }
        if self.request.is_automatic && !lock.receipt.enabled {
            return TeamPart::Leave;
        }
        if self.plugin_cannot_travel() && !sharing.is_tracked(&lock.path) {
            return TeamPart::Remove;
        }
        let is_committed = match sharing.standing(&lock.path) {
            Standing::Tracked | Standing::Skipped => true,
            Standing::Untracked => false,
            // An ignored lock file says nothing of whether the edits were committed.
            Standing::Unseen => edits_tracked_files(files),
        };
        let has_servers = self.team.is_some_and(|team| team.enabled_servers().next().is_some());
        let can_sync = self.team.is_some()
            && !sharing.configs(Part::Shared).is_empty()
            && !sharing.has_skipped_config;
        if !self.is_personal && can_sync && (has_servers || is_committed) {
            TeamPart::Sync
        } else if is_committed {
            TeamPart::Leave
        } else {
            TeamPart::Remove
        }
    }

    fn plan_team_part(&self, team_part: TeamPart) -> Result<Progress<'a>> {
        let files = &self.inputs.files;
        let locks = &files.install.locks;
        let mut progress = Progress {
            draft: Draft::new(files),
            choices: SplitChoices::of(locks),
            covered: self.covered_by_others(Part::Personal),
            obstacles: Vec::new(),
        };
        let Progress { draft, choices, covered, obstacles } = &mut progress;
        choices.personal.personal = self.is_personal;
        match (team_part, self.team) {
            (TeamPart::Sync, Some(team)) => {
                choices.share(team.servers.keys().collect(), locks);
                choices.apply(self.request);
                let this_scope = self.this_scope(Some(&choices.shared), None);
                let by_others = self.covered_by_others(Part::Shared);
                let decision = self.decide(Part::Shared, team, this_scope, &by_others)?;
                covered.add_decided(&decision, !choices.shared.no_plugin);
                obstacles.extend(decision.obstacles.iter().cloned());
                draft.shared = Some(write(draft, Part::Shared, decision, &choices.shared)?);
                files::provide_shared(draft, &self.inputs.launcher)?;
            }
            (TeamPart::Remove, _) => {
                choices.end_sharing();
                choices.apply(self.request);
                remove::take_out(draft, Part::Shared, Removal::Uninstall)?;
                let kept = files.configs_of(Part::Shared).flat_map(|config| &config.subagents);
                let kept = kept.filter(|subagent| subagent.entry.is_edited);
                covered.kept_names.extend(kept.map(|subagent| subagent.entry.name.clone()));
            }
            _ => {
                choices.apply(self.request);
                draft.leave_shared();
                covered.add_found(files.install, |source| files.part_of(source) == Part::Shared);
            }
        }
        Ok(progress)
    }

    fn plan_personal_part(&self, progress: &mut Progress) -> Result<()> {
        let Progress { draft, choices, covered, obstacles } = progress;
        let partial = self.inputs.config_of(Part::Personal)?;
        let config = partial.as_ref().unwrap_or(self.inputs.everything);
        choices.personal.servers.retain(|name, _| config.servers.contains_key(name));
        let shared = draft.shared.as_ref().filter(|receipt| receipt.enabled);
        let this_scope = self.this_scope(shared.map(|_| &choices.shared), Some(&choices.personal));
        let mut decision = self.decide(Part::Personal, config, this_scope, covered)?;
        decision.servers.retain(|_, record| !is_default(record));
        obstacles.append(&mut decision.obstacles);
        let receipt = write(draft, Part::Personal, decision, &choices.personal)?;
        draft.personal = Some(receipt).filter(Receipt::says_something);
        files::provide_personal(draft, &self.inputs.launcher)
    }

    fn this_scope<'c>(
        &self,
        shared: Option<&'c Choices>,
        personal: Option<&'c Choices>,
    ) -> ScopeChoices<'c> {
        ScopeChoices { is_global: self.inputs.files.install.scope.global, shared, personal }
    }

    fn decide(
        &self,
        part: Part,
        config: &Config,
        this_scope: ScopeChoices,
        covered: &Covered,
    ) -> Result<Decision> {
        let Self { inputs, request, .. } = *self;
        let is_for_team = part == Part::Shared && inputs.files.sharing.has_team();
        let mut scopes = vec![this_scope];
        for install in inputs.others.iter().rev() {
            let outer = install.locks.choices(&install.scope);
            if !is_for_team {
                scopes.push(outer);
            } else if !outer.is_global && outer.shared.is_some() {
                scopes.push(ScopeChoices { personal: None, ..outer });
            }
        }
        let none = Choices::default();
        let chosen = this_scope.personal.into_iter().chain(this_scope.shared);
        let decider = Decider {
            inputs,
            request,
            part,
            config,
            choices: chosen.clone().next().unwrap_or(&none),
            model: chosen.clone().find_map(|choices| choices.model.as_ref()),
            scopes,
            found: inputs.files.configs_of(part).collect(),
            covered,
        };
        decider.decide()
    }

    fn covered_by_others(&self, part: Part) -> Covered {
        let Files { sharing, sources, .. } = &self.inputs.files;
        let mut covered = Covered::default();
        for install in &self.inputs.others {
            covered.add_found(install, |source| sharing.sees(part, &sources.list[source]));
        }
        covered
    }
}

/// Edits a part's configs, and gives its receipt.
fn write(draft: &mut Draft, part: Part, decision: Decision, choices: &Choices) -> Result<Receipt> {
    draft.notes.extend(decision.notes);
    Ok(Receipt {
        enabled: true,
        choices: choices.clone(),
        servers: decision.servers,
        configs: draft.edit(part, decision.entries)?,
        ..Receipt::default()
    })
}

impl Covered {
    /// `is_seen` picks among the install's configs by their position.
    fn add_found(&mut self, install: &Install, is_seen: impl Fn(usize) -> bool) {
        for config in install.configs.iter().filter(|config| is_seen(config.source)) {
            self.disables.extend(config.disables.iter().cloned());
            // An older release's proxy mode has the server off, which serves as a disable.
            self.disables.extend(install.older.switched_off.iter().cloned());
            if let Some((router, launcher)) = config.router.as_ref().zip(config.launcher()) {
                self.router = Some((router.name.clone(), launcher.to_owned()));
            }
            for subagent in &config.subagents {
                if subagent.is_off && !subagent.entry.is_users(&["disable"]) {
                    self.kept_names.insert(subagent.entry.name.clone());
                    continue;
                }
                let keys = subagent.entry.ours.values.keys().filter_map(|path| path.last());
                let denied = keys.filter_map(|key| key.strip_suffix("_*")).map(str::to_owned);
                let inherited = Inherited {
                    knows: Rc::new(denied.chain(subagent.servers.clone()).collect()),
                    name: subagent.entry.name.clone(),
                    is_closed: subagent.is_closed && !install.is_older(),
                    description: subagent.description.clone(),
                    model: subagent.model.clone(),
                };
                let servers = subagent.servers.iter();
                self.subagents.extend(servers.map(|stem| (stem.clone(), inherited.clone())));
            }
        }
    }

    fn add_decided(&mut self, decision: &Decision, is_closed: bool) {
        self.router = decision.router.clone().or(self.router.take());
        let all = Rc::new(decision.servers.keys().map(|server| names::stem(server)).collect());
        for (server, record) in &decision.servers {
            if record.disable {
                self.disables.insert(names::stem(server));
            }
            if let Some(name) = record.subagent.clone() {
                let model = record.model.clone();
                let knows = Rc::clone(&all);
                let inherited = Inherited { name, is_closed, description: None, model, knows };
                self.subagents.insert(names::stem(server), inherited);
            }
        }
    }
}
