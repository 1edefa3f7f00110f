//! The files that we write whole. One that is not as we wrote it is the user's, and stays.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::outcome::Outcome;
use super::withdraw::Removal;
use super::{FileChange, Files, Inputs, Part, npm_takeover};
use crate::base::text::fingerprint;
use crate::opencode::{PROGRAM, Scope};

struct OwnedFile {
    path: PathBuf,
    template: &'static str,
    /// `disable` leaves it in place.
    outlasts_disable: bool,
}

/// In a template, the line that ends in this names the program.
const LAUNCHER: &str = "{launcher}";

fn list(scope: &Scope) -> Vec<OwnedFile> {
    let template = include_str!("../../commands/mcp-triage.md");
    vec![OwnedFile { path: scope.command_file(), template, outlasts_disable: true }, plugin(scope)]
}

fn plugin(scope: &Scope) -> OwnedFile {
    let template = include_str!(concat!(env!("OUT_DIR"), "/mcp-triage.js"));
    OwnedFile { path: scope.plugin_file(), template, outlasts_disable: false }
}

/// Whether the plugin's path is free, or has a plugin of ours.
pub fn has_room_for_plugin(files: &Files) -> bool {
    let file = plugin(&files.install.scope);
    files.owned_texts.get(&file.path).is_none_or(|text| file.is_ours(files, text))
}

/// Writes each file for the team if there is a shared install, and otherwise for this person.
pub fn provide(outcome: &mut Outcome, inputs: &Inputs, wants_plugin: bool) {
    let files = outcome.files;
    let global =
        inputs.others.iter().find(|install| install.scope.global && install.locks.are_enabled());
    for file in list(&files.install.scope) {
        let is_plugin = file.path == files.install.scope.plugin_file();
        let is_global = global
            .is_some_and(|install| !is_plugin || !install.locks.shared.receipt.choices.no_plugin);
        let owner = match (&outcome.shared, &outcome.personal) {
            (Some(_), _) if outcome.leaves_shared => continue,
            (Some(_), _) => Some(Part::Shared),
            (None, _) if files.sharing.is_tracked(&file.path) => continue,
            (None, Some(_)) if !is_global => Some(Part::Personal),
            (None, _) => None,
        };
        let owner = owner.filter(|_| wants_plugin || !is_plugin);
        if is_plugin && !wants_plugin && files.sharing.is_tracked(&file.path) {
            outcome.notes.push(
                "The plugin is in git, so committing this removes it for the team.".to_owned(),
            );
        }
        let is_for_team = owner == Some(Part::Shared) && files.sharing.has_team();
        let text =
            file.template.replace(LAUNCHER, if is_for_team { PROGRAM } else { &inputs.launcher });
        file.settle(outcome, owner.map(|part| (part, text)));
    }
}

pub fn withdraw(outcome: &mut Outcome, removal: Removal) {
    let files = outcome.files;
    for file in list(&files.install.scope) {
        let is_listed = |part: &Part| {
            files.install.locks.of(*part).receipt.owned_files.contains_key(&file.name(files))
        };
        let owner = [Part::Shared, Part::Personal].into_iter().find(is_listed);
        if outcome.leaves_shared && owner != Some(Part::Personal) {
            continue;
        }
        let stays =
            removal == Removal::Disable && file.outlasts_disable && !file.is_npm_plugins(files);
        match files.owned_texts.get(&file.path) {
            Some(text) if stays && file.is_ours(files, text) => {
                let fallback = if outcome.shared.is_some() { Part::Shared } else { Part::Personal };
                file.settle(outcome, Some((owner.unwrap_or(fallback), text.clone())));
            }
            Some(_) if stays => {}
            _ => file.settle(outcome, None),
        }
    }
}

impl OwnedFile {
    /// git may convert line ends, and a project's formatter may lay out a script anew. Neither is an edit.
    fn print_of(&self, text: &str) -> String {
        if self.path.extension().is_none_or(|extension| extension != "js") {
            return fingerprint(&text.replace("\r\n", "\n"));
        }
        let mut kept = text.as_bytes().to_vec();
        kept.retain(|byte| !matches!(byte, 0..=b' ' | b',' | b';' | b'(' | b')' | b'"' | b'\''));
        fingerprint(&String::from_utf8_lossy(&kept))
    }

    fn name(&self, files: &Files) -> String {
        files.install.scope.relative(&self.path).unwrap_or_default()
    }

    fn prints<'a>(&self, files: &'a Files) -> BTreeSet<&'a String> {
        let receipts = files.install.locks.receipts();
        receipts
            .filter_map(|receipt| receipt.owned_files.get(&self.name(files)))
            .flatten()
            .collect()
    }

    /// A lock file lists this text, or it is our template for some launcher.
    fn is_ours(&self, files: &Files, text: &str) -> bool {
        let fits = |(line, ours): (&str, &str)| {
            ours.strip_suffix(LAUNCHER).map_or(line == ours, |start| line.starts_with(start))
        };
        text == self.template
            || self.prints(files).contains(&self.print_of(text))
            || (text.lines().count() == self.template.lines().count()
                && text.lines().zip(self.template.lines()).all(fits))
    }

    fn is_npm_plugins(&self, files: &Files) -> bool {
        let text = files
            .owned_texts
            .get(&self.path)
            .filter(|_| self.path == files.install.scope.command_file());
        files.install.takes_over() && text.is_some_and(|text| npm_takeover::is_its_command(text))
    }

    /// Gives the file the wanted text and lists it in that part's receipt, or else removes it.
    fn settle(&self, outcome: &mut Outcome, wanted: Option<(Part, String)>) {
        let files = outcome.files;
        let before = files.owned_texts.get(&self.path).map(String::as_str);
        if before.is_some_and(|text| !self.is_ours(files, text) && !self.is_npm_plugins(files)) {
            if wanted.is_some() || !self.prints(files).is_empty() {
                outcome.notes.push(format!(
                    "Kept {}, because it is not as mcp-triage wrote it.",
                    self.name(files)
                ));
            }
            return;
        }
        let after = wanted.as_ref().map(|(_, text)| text.as_str());
        let print_of = |text| self.print_of(text);
        if before != after && before.map(print_of) != after.map(print_of) {
            outcome.owned_changes.push(FileChange::whole(self.path.clone(), before, after));
        }
        let Some((part, text)) = wanted else { return };
        let receipt =
            if part == Part::Shared { &mut outcome.shared } else { &mut outcome.personal };
        if let Some(receipt) = receipt {
            receipt.owned_files.insert(self.name(files), [self.print_of(&text)].into());
        }
    }
}
