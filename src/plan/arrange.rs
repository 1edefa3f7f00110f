//! Drafts edits, tries them on the model of the config, and backs off until the promise holds.

use super::context::Context;
use super::decide::decide;
use super::draft::{Draft, draft};
use super::promise::{Breach, Kind, breaches};
use super::rewrite::apply_patches;
use super::setbacks::{Setbacks, Trial, retreat};
use super::spots::Spots;
use super::survey::Survey;
use super::{Placement, Situation};
use crate::error::{Error, Result};
use crate::receipt::{Mode, Receipt, SubagentRecord};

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

impl Context<'_> {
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
