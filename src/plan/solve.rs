//! Spells the intents, tries them on the model of the config, and backs off until the promise holds.

use super::backoff::Backoff;
use super::context::Context;
use super::decide::decide;
use super::intents::{holds, intents};
use super::promise::{Breach, Kind, breaches};
use super::trial::Trial;
use super::{Install, Placement};
use crate::base::error::{Error, Result};
use crate::opencode::{Intent, IntentId, Purpose, Write};

pub struct Solution {
    pub placements: Vec<Placement>,
    pub writes: Vec<Write>,
    pub trial: Trial,
    /// The breaches that other installs cause, and that this one cannot mend.
    pub unmended: Vec<Breach>,
    /// Some intent could not be spelled in this part's files.
    pub gave_up: bool,
}

pub fn solve(context: &Context) -> Result<Solution> {
    let (dialect, site) = (context.dialect, context.site());
    let mut backoff = Backoff::default();
    let mut inherited = None;
    loop {
        let placements = decide(context, &backoff);
        let mut wanted = intents(context, &placements);
        wanted.retain(|intent| !backoff.is_exhausted(&intent.id()));
        let (mut writes, mut has_failed) = (Vec::new(), false);
        for intent in &wanted {
            match dialect.spell(&site, intent, backoff.attempt(&intent.id()))? {
                Some(edits) => writes.extend(edits),
                None => {
                    tracing::debug!(intent = ?intent.id(), "no spelling is left");
                    backoff.give_up(intent.id());
                    has_failed = true;
                }
            }
        }
        if has_failed {
            continue;
        }

        let trial = match context.as_written.and_then(|files| files.trial(&writes)) {
            Some(trial) if is_sound(context, &placements, &wanted, &trial) => {
                return Ok(Solution {
                    placements,
                    writes,
                    trial,
                    unmended: Vec::new(),
                    gave_up: backoff.gave_up(),
                });
            }
            _ => Trial::of(context, &writes)?,
        };
        let config = &trial.config;
        for intent in wanted.iter().filter(|intent| !holds(context, &placements, intent, config)) {
            tracing::debug!(intent = ?intent.id(), "a spelling lost to another rule");
            backoff.try_next_spelling(intent.id());
            has_failed = true;
        }
        if has_failed {
            continue;
        }

        let edited = &context.edits.edited_elsewhere;
        let mut found = breaches(context.baseline, config, &context.footprints);
        let installs = context.inputs.others.iter().copied().chain([context.inputs.files.install]);
        let restricted = installs
            .flat_map(Install::restricted_subagents)
            .filter(|own| edited.contains_key(*own));
        found.retain(|breach| !breach.is_users_doing(config, restricted.clone()));
        let mut is_inherited = |breach: &Breach| {
            let known = || breaches(context.baseline, context.base, &context.footprints);
            // Where another install's subagent has to go and its disable cannot, a loss is the lesser harm.
            let is_stuck = |server: &String| {
                backoff.is_exhausted(&IntentId::new(Purpose::Unhide, server, Some(&breach.agent)))
            };
            (matches!(breach.kind, Kind::Loses { .. }) && context.footprints.keys().any(is_stuck))
                || inherited.get_or_insert_with(known).contains(breach)
        };
        let (unmended, ours): (Vec<Breach>, Vec<Breach>) =
            found.into_iter().partition(&mut is_inherited);
        let mendable = unmended
            .iter()
            .filter(|breach| breach.via().is_some_and(|via| !edited.contains_key(via)));
        for breach in ours.iter().chain(mendable) {
            tracing::debug!(breach = ?breach.describe(), "the plan would break the promise");
            has_failed |= backoff.retreat(breach, &placements);
        }
        if !has_failed && ours.is_empty() {
            for breach in on_other_version(context, &wanted, &trial) {
                tracing::debug!(breach = ?breach.describe(), "it would break on the other version");
                let is_users = breach.via().is_some_and(|via| edited.contains_key(via))
                    || breach.is_users_doing(config, restricted.clone());
                has_failed |=
                    !is_users && backoff.make_room_for_other_version(&breach, &placements);
            }
        }
        match ours.first() {
            _ if has_failed => {}
            None => {
                return Ok(Solution {
                    placements,
                    writes,
                    trial,
                    unmended,
                    gave_up: backoff.gave_up(),
                });
            }
            Some(breach) => {
                return Err(Error::new(format!("no safe edit was found: {}", breach.describe()))
                    .hint("nothing was written; `mcp-triage mode SERVER direct` leaves a server where it is"));
            }
        }
    }
}

fn is_sound(context: &Context, placements: &[Placement], wanted: &[Intent], trial: &Trial) -> bool {
    wanted.iter().all(|intent| holds(context, placements, intent, &trial.config))
        && breaches(context.baseline, &trial.config, &context.footprints).is_empty()
        && on_other_version(context, wanted, trial).is_empty()
}

/// Only an allow cancels a disable on version 2, and none is written until that version runs here.
fn on_other_version(context: &Context, wanted: &[Intent], trial: &Trial) -> Vec<Breach> {
    let awaits_upgrade = |breach: &Breach| {
        let Kind::Loses { server } = &breach.kind else { return false };
        let unhide = IntentId::new(Purpose::Unhide, server, Some(&breach.agent));
        wanted.iter().any(|intent| intent.id() == unhide)
    };
    let found = context.other_version.iter().flat_map(|other| other.breaches(&trial.sources));
    found.filter(|breach| !awaits_upgrade(breach)).collect()
}
