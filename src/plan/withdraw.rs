//! The plan for `disable` and `uninstall`. It needs only the lock files and the files that they name.

use super::choose::SplitChoices;
use super::outcome::{Outcome, Plan};
use super::{Files, Part, owned_files, rewrite, user_edits};
use crate::base::error::Result;
use crate::base::maps::HashSet;
use crate::base::text::listed;
use crate::install::Receipt;
use crate::opencode::{Leaf, Major, Purpose, spelling};

#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    /// Our server, the slash command and the choices stay.
    Disable,
    Uninstall,
}

pub fn withdraw(files: &Files, removal: Removal) -> Result<Plan> {
    let locks = &files.install.locks;
    files.install.check_doubts(files.sources, false)?;
    if !files.install.exists() {
        return Outcome::starting_from(files, files.sources).into_plan(true);
    }
    let mut outcome = Outcome::new(files);
    // Whoever opted out of the team's install has not asked to end it for the team.
    if locks.personal.receipt.choices.personal && locks.shared.text.is_some() {
        outcome.leave_shared();
        outcome.notes.push(
            match removal {
                Removal::Disable => "The team's install still applies.",
                Removal::Uninstall => {
                    "The team's install still applies. Run `uninstall` again to remove that too."
                }
            }
            .to_owned(),
        );
    } else {
        undo_part(&mut outcome, Part::Shared, removal)?;
    }
    undo_part(&mut outcome, Part::Personal, removal)?;

    if removal == Removal::Disable {
        let mut choices = SplitChoices::of(locks);
        let config = [Major::V1, Major::V2].map(|major| major.dialect().resolve(files.sources));
        let servers: Vec<&String> =
            config.iter().flatten().flat_map(|config| config.servers.keys()).collect();
        for (part, choices) in
            [(Part::Shared, &mut choices.shared), (Part::Personal, &mut choices.personal)]
        {
            user_edits::note_choices(files, part, &servers, choices);
            choices.tidy();
            let receipt = Receipt { choices: choices.clone(), ..outcome.receipt(part) };
            let receipt = (locks.of(part).text.is_some() || receipt.leaves().next().is_some())
                .then_some(receipt);
            match part {
                Part::Shared if outcome.leaves_shared => {}
                Part::Shared => outcome.shared = receipt,
                Part::Personal => outcome.personal = receipt,
            }
        }
    }
    owned_files::withdraw(&mut outcome, removal);
    if files.install.takes_over() {
        outcome.notes.push(super::npm_takeover::TOOK_OVER.to_owned());
    }
    outcome.into_plan(true)
}

/// Takes out a part's edits. An entry that the user has changed stays whole, and a subagent among
/// those keeps the bars that guard it.
pub(super) fn undo_part(outcome: &mut Outcome, part: Part, removal: Removal) -> Result<()> {
    let files = outcome.files;
    let edited = files.install.files.iter().flat_map(|file| &file.edited);
    let subagents: HashSet<&String> =
        edited.filter_map(|label| label.intent.agent.as_ref()).collect();
    for file in files.install.files.iter().filter(|file| files.sharing.part_of(&file.now) == part) {
        let is_spared = |leaf: &Leaf| match leaf.purpose() {
            Purpose::Router if removal == Removal::Disable => true,
            // What stays for good is the user's from now on.
            _ if removal == Removal::Uninstall && spelling::is_marker(leaf) => false,
            Purpose::Bar => subagents.contains(&leaf.intent().subject),
            _ => file.edited.iter().any(|label| label.entry == leaf.label.entry),
        };
        let now = &outcome.progress.sources.list[file.source];
        let undone = rewrite::undo(now, &file.record, is_spared)?;
        if removal == Removal::Disable {
            let mut left = rewrite::remainder(&file.record, &undone);
            left.leaves.retain(|leaf| !spelling::is_checksum(leaf));
            outcome.progress.records.insert(file.source, left);
        }
        outcome.progress.sources.set(file.source, &undone);

        let mut changed: Vec<String> =
            file.changed_leaves().iter().map(|leaf| leaf.path.join(".")).collect();
        for label in &file.edited {
            match &label.intent.agent {
                Some(name) => outcome.notes.push(kept_subagent(files, name, file.source)),
                None => changed.push(label.entry.join(".")),
            }
        }
        changed.sort();
        changed.dedup();
        if !changed.is_empty() {
            outcome.notes.push(format!(
                "Kept what you changed in {}: {}.",
                files.name_of(&file.now),
                listed(changed)
            ));
        }
    }
    Ok(())
}

pub(super) fn kept_subagent(files: &Files, name: &str, source: usize) -> String {
    let file = files.name_of(&files.sources.list[source]);
    format!("Kept the subagent {name} in {file}, because you changed it.")
}
