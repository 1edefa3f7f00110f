//! The plan for `enable`, `mode` and a sync: first the team's part, then the personal one on top.

use std::collections::BTreeSet;

use super::choose::SplitChoices;
use super::outcome::{Outcome, Plan};
use super::part::{PartPlan, Progress, plan_part};
use super::promise::{Breach, breaches};
use super::withdraw::{self, Removal};
use super::{
    FileChange, Files, Inputs, Part, Request, Standing, npm_takeover, owned_files, user_edits,
};
use crate::base::error::{Error, Result};
use crate::base::maps::HashSet;
use crate::base::text::{listed, thousands};
use crate::install::{Receipt, Version};
use crate::opencode::{Config, Format, Level, PROGRAM, Purpose, Skip, Source, Sources};

/// Each subagent denies every other server, so a config grows with the square of their number.
const MOST_SERVERS: usize = 200;

/// What a run does with the team's part of the install.
#[derive(Clone, Copy, Debug, PartialEq)]
enum TeamPart {
    Sync,
    Leave,
    Remove,
}

/// Refuses a config that has too many servers.
pub fn check_size(baseline: &Config) -> Result<()> {
    match baseline.servers.len() {
        count if count > MOST_SERVERS => Err(Error::new(format!(
            "the config has {} MCP servers, and the limit is {MOST_SERVERS}",
            thousands(count)
        ))
        .hint("nothing was written; move some to the projects that need them")),
        _ => Ok(()),
    }
}

pub fn enable(inputs: &Inputs, request: &Request) -> Result<Plan> {
    let files = &inputs.files;
    files.install.check_doubts(files.sources, true)?;
    let baseline_of = |part| {
        let seen = inputs.baseline.only(|source| files.sharing.sees(part, source));
        inputs.major_for(part).dialect().resolve(&seen)
    };
    let everything = baseline_of(Part::Personal)?;
    check_size(&everything)?;
    // The team's files alone need not make a config that works.
    let team = baseline_of(Part::Shared).ok();
    let is_personal = request.personal.unwrap_or_else(|| is_personal(files));
    let run = Run { inputs, request, everything: &everything, team: team.as_ref(), is_personal };

    let team_part = run.team_part();
    tracing::debug!(?team_part, is_personal, "planning");
    let plan = run.plan(team_part)?;
    let changes_tracked = plan.paths().any(|path| files.sharing.is_tracked(path));
    if request.is_automatic && changes_tracked {
        let plan = run.plan(TeamPart::Leave)?;
        return Ok(Plan { awaits_enable: true, ..plan });
    }
    Ok(plan)
}

/// The last choice. Release 0.1 had none, but kept out of a tracked config what named personal servers.
fn is_personal(files: &Files) -> bool {
    let (locks, sharing) = (&files.install.locks, &files.sharing);
    locks.personal.receipt.choices.personal
        || (locks.shared.receipt.version == Version::FirstRelease
            && sharing.is_committed
            && !sharing.is_tracked(&locks.shared.path)
            && !edits_tracked_files(files))
}

fn edits_tracked_files(files: &Files) -> bool {
    let mut edited = files.install.files.iter().filter(|file| !file.record.leaves.is_empty());
    edited.any(|file| files.sharing.is_tracked(&file.now.path))
}

struct Run<'a> {
    inputs: &'a Inputs<'a>,
    request: &'a Request,
    /// The baseline, without what only this run's environment supplies.
    everything: &'a Config,
    team: Option<&'a Config>,
    is_personal: bool,
}

impl Run<'_> {
    fn team_part(&self) -> TeamPart {
        let Files { install, sharing, sources, .. } = &self.inputs.files;
        let lock = &install.locks.shared;
        let is_committed = match sharing.standing(&lock.path) {
            Standing::Tracked => true,
            Standing::Untracked => false,
            // An ignored lock file says nothing of whether the edits were committed.
            Standing::Unseen => edits_tracked_files(&self.inputs.files),
        };
        let has_servers = self.team.is_some_and(|team| team.enabled_servers().next().is_some());
        let can_sync = self.team.is_some() && !sharing.configs(Part::Shared, sources).is_empty();
        match () {
            () if !sharing.has_team() => TeamPart::Sync,
            () if self.request.is_automatic && !lock.receipt.enabled => TeamPart::Leave,
            () if self.is_personal && is_committed => TeamPart::Leave,
            () if self.is_personal => TeamPart::Remove,
            () if can_sync && (has_servers || is_committed) => TeamPart::Sync,
            () if is_committed => TeamPart::Leave,
            () => TeamPart::Remove,
        }
    }

    fn choices(&self, team_part: TeamPart) -> SplitChoices {
        let files = &self.inputs.files;
        let mut choices = SplitChoices::of(&files.install.locks);
        let servers: Vec<&String> = self.everything.servers.keys().collect();
        user_edits::note_choices(files, Part::Shared, &servers, &mut choices.shared);
        user_edits::note_choices(files, Part::Personal, &servers, &mut choices.personal);
        choices.personal.personal = self.is_personal;
        let team_servers: Option<HashSet<&String>> = self
            .team
            .filter(|_| team_part == TeamPart::Sync)
            .map(|team| team.servers.keys().collect());
        match &team_servers {
            Some(servers) => choices.share(servers, files.install.locks.shared.text.is_none()),
            None if team_part == TeamPart::Remove => choices.end_sharing(),
            None => {}
        }
        choices.apply(self.request, team_servers.as_ref());
        choices
    }

    fn plan(&self, team_part: TeamPart) -> Result<Plan> {
        let (inputs, files) = (self.inputs, &self.inputs.files);
        let mut choices = self.choices(team_part);
        let mut outcome = Outcome::new(files);
        let plan_part = |part,
                         baseline,
                         choices: &SplitChoices,
                         outcome: &mut Outcome|
         -> Result<_> {
            let mut plan =
                plan_part(inputs, self.request, part, baseline, choices, &outcome.progress)?;
            outcome.progress = plan.progress.clone();
            outcome.notes.append(&mut plan.notes);
            Ok((
                Receipt { enabled: true, choices: plan.choices.clone(), ..outcome.receipt(part) },
                plan,
            ))
        };
        let mut shared = None;
        match (team_part, self.team) {
            (TeamPart::Sync, Some(team)) => {
                let (receipt, plan) = plan_part(Part::Shared, team, &choices, &mut outcome)?;
                choices.shared = receipt.choices.clone();
                (outcome.shared, shared) = (Some(receipt), Some(plan));
            }
            (TeamPart::Remove, _) => {
                withdraw::undo_part(&mut outcome, Part::Shared, Removal::Uninstall)?
            }
            _ => outcome.leave_shared(),
        }
        let last = match shared.filter(|shared| !self.needs_personal_part(shared, &choices)) {
            Some(shared) => shared,
            None => {
                let (receipt, plan) =
                    plan_part(Part::Personal, self.everything, &choices, &mut outcome)?;
                let says_something = !receipt.files.is_empty()
                    || !receipt.choices.servers.is_empty()
                    || receipt.choices.personal
                    || receipt.choices.no_plugin
                    || receipt.choices.model.is_some()
                    || (receipt.choices.mode.is_some() && outcome.shared.is_none());
                outcome.personal = says_something.then_some(receipt);
                plan
            }
        };
        let wants_plugin = choices.wants_plugin(Part::Personal);
        owned_files::provide(&mut outcome, inputs, wants_plugin);
        outcome.notes.extend(npm_takeover::notes(inputs, self.everything, &last.config));
        outcome.notes.extend(self.notes(&outcome.progress, &last.unmended));

        let mut plan = outcome.into_plan(false)?;
        self.check(&plan, &last, team_part)?;
        plan.after = Some(self.with_environment(&last.progress.sources, last.config)?);
        plan.placements = last.placements;
        plan.has_plugin = wants_plugin && owned_files::has_room_for_plugin(files);
        Ok(plan)
    }

    /// Whether anything sets this machine apart from what the shared part was planned for.
    fn needs_personal_part(&self, shared: &PartPlan, choices: &SplitChoices) -> bool {
        let Inputs { files, others, signed_in, launcher, .. } = self.inputs;
        let is_alike = shared.is_complete
            && self.team == Some(self.everything)
            && launcher == PROGRAM
            && others.is_empty()
            && signed_in.is_empty()
            && self.inputs.has_plugin_proxy
            && choices.personal.servers.is_empty()
            && choices.personal.model.is_none()
            && self.inputs.instructions.iter().all(|own| files.sharing.has_all(&own.files))
            && files
                .install
                .files
                .iter()
                .all(|file| files.sharing.part_of(&file.now) == Part::Shared);
        files.sharing.has_team() && !is_alike
    }

    fn uses_environment(&self) -> bool {
        self.inputs.files.sources.list.iter().any(is_from_environment)
    }

    fn with_environment(&self, sources: &Sources, without: Config) -> Result<Config> {
        if self.uses_environment() {
            self.inputs.major.dialect().resolve(sources)
        } else {
            Ok(without)
        }
    }

    /// Refuses a plan that is right for the files that it was made from, and wrong on this machine.
    fn check(&self, plan: &Plan, last: &PartPlan, team_part: TeamPart) -> Result<()> {
        let (inputs, files) = (self.inputs, &self.inputs.files);
        if plan.changes.is_empty() {
            return Ok(());
        }
        self.check_skipped(plan)?;
        let is_new = |baseline: &Config, found: Vec<Breach>| {
            let known = breaches(baseline, inputs.config, &last.footprints);
            found.into_iter().find(|breach| !known.contains(breach))
        };
        let is_the_teams = |change: &FileChange| {
            let source =
                files.sources.position(&change.path).map(|index| &files.sources.list[index]);
            source.is_some_and(|source| files.sharing.part_of(source) == Part::Shared)
        };
        if team_part == TeamPart::Sync
            && files.sharing.has_team()
            && !last.unmended.is_empty()
            && plan.changes.iter().any(is_the_teams)
            && let Some(breach) = is_new(self.everything, last.unmended.clone())
        {
            return Err(Error::new(format!(
                "with the team's install and your own settings together, {}",
                breach.describe()
            ))
            .hint(
                "nothing was written; `mcp-triage enable --personal` plans for your settings alone",
            ));
        }
        if self.uses_environment() && !self.request.is_automatic {
            let mut tried = last.tried.clone();
            for (index, source) in inputs
                .baseline
                .list
                .iter()
                .enumerate()
                .filter(|(_, source)| is_from_environment(source))
            {
                tried.list[index] = source.clone();
            }
            let dialect = inputs.major.dialect();
            let (baseline, tried) = (dialect.resolve(inputs.baseline)?, dialect.resolve(&tried)?);
            if let Some(breach) = is_new(&baseline, breaches(&baseline, &tried, &last.footprints)) {
                return Err(Error::new(format!("under the OPENCODE_* variables that are set now, {}", breach.describe()))
                    .hint("nothing was written; move those settings into a config file, or unset the variables"));
            }
        }
        let tracked = plan.paths().find(|path| files.sharing.is_tracked(path));
        let is_undoing = team_part == TeamPart::Remove
            && files.install.locks.shared.receipt.npm_subagents.is_none();
        if let Some(path) = tracked.filter(|_| self.is_personal && !is_undoing) {
            return Err(Error::new(format!(
                "a personal install would have to change {}, which git tracks",
                path.display()
            ))
            .hint("nothing was written; use `mcp-triage enable --shared`"));
        }
        self.check_wrapper(&last.progress)?;
        self.check_older_global_install(&last.progress)
    }

    /// Our edits must not land where OpenCode would skip them, or beside rules that it skips.
    fn check_skipped(&self, plan: &Plan) -> Result<()> {
        let sources = &self.inputs.files.sources.list;
        let scope = &self.inputs.files.install.scope;
        let is_in_the_way = |skip: &&Skip| {
            let source = &sources[skip.source];
            let is_unread = source.format == Format::Json && source.outline().is_none();
            skip.holds_rules
                && ((is_unread && scope.owns(&source.path))
                    || plan.changes.iter().any(|change| change.path == source.path))
        };
        self.inputs.config.skipped.iter().find(is_in_the_way).map_or(Ok(()), |skip| {
            Err(Error::at(&sources[skip.source].path, skip.line, &skip.cause)
                .hint("nothing was written; correct it, then run the command again"))
        })
    }

    /// A tracked entry can name us only as `mcp-triage`, and no personal edit can mend that.
    fn check_wrapper(&self, progress: &Progress) -> Result<()> {
        let Inputs { files, launcher, .. } = self.inputs;
        let mut tracked = progress
            .records
            .iter()
            .filter(|(index, _)| files.sharing.is_tracked(&files.sources.list[**index].path));
        let is_new = |leaf| !files.install.leaves().any(|old| old == leaf);
        if launcher != PROGRAM
            && tracked.any(|(_, record)| {
                record.leaves.iter().any(|leaf| leaf.purpose() == Purpose::Wrap && is_new(leaf))
            })
        {
            return Err(Error::new("in a tracked config, lazy mode needs mcp-triage on your PATH")
                .hint(
                    "nothing was written; install it, or use `mcp-triage enable --mode subagent`",
                ));
        }
        Ok(())
    }

    /// The disables of release 0.1 read as the user's own denies, which would bind a new subagent.
    fn check_older_global_install(&self, progress: &Progress) -> Result<()> {
        let older = self.inputs.others.iter().filter(|install| install.is_older_global());
        let theirs: HashSet<&str> =
            older.flat_map(|install| install.subagents()).map(|(_, server)| server).collect();
        let mut ours = progress.records.values().flat_map(|record| &record.leaves);
        match ours.find(|leaf| {
            leaf.purpose() == Purpose::Subagent && theirs.contains(&*leaf.intent().subject)
        }) {
            Some(leaf) => Err(Error::new(format!(
                "the global install is from an older release, and also covers {}",
                leaf.intent().subject
            ))
            .hint("run `mcp-triage enable --global` first")),
            None => Ok(()),
        }
    }

    fn notes(&self, progress: &Progress, unmended: &[Breach]) -> Vec<String> {
        let Inputs { files, others, launcher, .. } = self.inputs;
        let mut notes: Vec<String> = (unmended.iter())
            .map(|breach| {
                format!(
                    "Here, {}. The cause is in the global or the team's install; run `enable` for that one.",
                    breach.describe()
                )
            })
            .collect();
        if others.iter().any(|install| install.is_older_global()) {
            notes.push("The global install is from an older release. Run `mcp-triage enable --global` to update it.".to_owned());
        }
        for (index, record) in &progress.records {
            let source = &files.sources.list[*index];
            let (file, has) = (files.name_of(source), |purpose| {
                record.leaves.iter().any(|leaf| leaf.purpose() == purpose)
            });
            if files.sharing.is_tracked(&source.path)
                && (has(Purpose::Wrap) || has(Purpose::SwitchOff))
            {
                notes.push(format!("git tracks {file}. In lazy or proxy mode, its servers work only for teammates who have mcp-triage."));
            } else if files.sharing.standing(&source.path) == Standing::Untracked
                && has(Purpose::Wrap)
                && launcher != PROGRAM
            {
                notes.push(format!("{file} names a path on this machine. Before you commit it, put mcp-triage on your PATH and run `enable` again."));
            }
        }
        let personal = progress.records.iter().filter(|(index, _)| {
            files.sharing.part_of(&files.sources.list[**index]) == Part::Personal
        });
        let bars = personal.flat_map(|(_, record)| &record.leaves);
        let barred = bars.filter(|leaf| leaf.purpose() == Purpose::Bar && !self.is_personal);
        let places = barred
            .filter_map(|leaf| self.everything.agents.get(leaf.intent().agent.as_ref()?))
            .flat_map(|agent| &agent.places);
        let uncommitted: BTreeSet<String> = (places.map(|place| &files.sources.list[place.source]))
            .filter(|source| files.sharing.standing(&source.path) == Standing::Untracked)
            .map(|source| files.name_of(source))
            .collect();
        notes.extend(uncommitted.iter().map(|file| {
            format!("{file} is not in git. If you `git add` it, run `enable` again before you commit, or its denies will not hold for teammates.")
        }));
        let unplanned = self
            .inputs
            .config
            .enabled_servers()
            .filter(|server| is_from_environment(&files.sources.list[server.defined.source]));
        let unplanned = listed(
            unplanned
                .map(|server| &server.name)
                .filter(|name| !self.everything.servers.contains_key(*name)),
        );
        notes.extend((!unplanned.is_empty()).then(|| {
            format!("Left {unplanned} alone: what an OPENCODE_* variable supplies is never written down.")
        }));
        notes
    }
}

fn is_from_environment(source: &Source) -> bool {
    source.level == Level::Environment && source.exists()
}
