//! The files that we write whole: the slash command and the plugin. One that is not as we wrote it
//! is the user's, and stays.

use std::path::PathBuf;

use super::diff::FileChange;
use super::from_npm;
use super::lock;
use super::plan::Removal;
use super::plan::{Draft, Files};
use super::teams::Part;
use crate::base::error::{Error, Result};
use crate::base::text::fingerprint;
use crate::opencode::PROGRAM;

/// How the plugin of every release starts.
pub const PLUGIN_HEADER: &str = "// Written by mcp-triage";

const PLUGIN: &str = include_str!(concat!(env!("OUT_DIR"), "/mcp-triage.js"));
const COMMAND: &str = include_str!("../../commands/mcp-triage.md");

/// In the command, the line that ends in this names the program.
const LAUNCHER: &str = "{launcher}";

/// The fingerprints of the commands that earlier releases wrote, with [`PROGRAM`] as the launcher.
const EARLIER_COMMANDS: [&str; 1] = ["694d6446aacbc93acceea15c8e78149d"];

/// Writes the team's files, once its receipt is made.
pub fn provide_shared(draft: &mut Draft, launcher: &str) -> Result<()> {
    let files = draft.files;
    let launcher = if files.sharing.has_team() { PROGRAM } else { launcher };
    let command = COMMAND.replace(LAUNCHER, launcher);
    OwnedFile::command(files).write(draft, Part::Shared, &command);
    let plugin = OwnedFile::plugin(files, files.install.scope.plugin_file());
    if draft.shared.as_ref().is_some_and(|receipt| !receipt.choices.no_plugin) {
        return plugin.write_plugin(draft, Part::Shared);
    }
    if files.sharing.is_tracked(&plugin.path) && plugin.text().is_some() {
        let note = "The plugin is in git, so committing this removes it for the team.";
        draft.notes.push(note.to_owned());
    }
    plugin.delete(draft);
    Ok(())
}

/// Writes what the team's part does not supply, once the personal receipt is made.
pub fn provide_personal(draft: &mut Draft, launcher: &str) -> Result<()> {
    let files = draft.files;
    let scope = &files.install.scope;
    let sharing = &files.sharing;
    let command = OwnedFile::command(files);
    let plugin = OwnedFile::plugin(files, scope.plugin_file());
    let local_plugin = OwnedFile::plugin(files, scope.personal_plugin_file());
    let has_team_install = draft.shared.is_some();
    let team = draft.shared.as_ref().filter(|receipt| receipt.enabled);
    let is_team_current =
        !draft.leaves_shared || files.install.locks.shared.version == lock::VERSION;
    let is_decided_by_team =
        team.is_some_and(|receipt| is_team_current || receipt.choices.no_plugin);
    if draft.leaves_shared && is_decided_by_team {
        draft.has_plugin = files.install.has_plugin;
    }
    let personal = draft.personal.as_ref();
    let wants_plugin =
        !is_decided_by_team && personal.is_some_and(|receipt| !receipt.choices.no_plugin);
    // The usual path may be the team's, and hold the plugin of an older release.
    let may_use_usual_path = !has_team_install && !sharing.is_tracked(&plugin.path);

    if !has_team_install && draft.personal.is_none() {
        command.delete(draft);
    } else if !has_team_install && !sharing.is_tracked(&command.path) {
        command.write(draft, Part::Personal, &COMMAND.replace(LAUNCHER, launcher));
    }
    if wants_plugin && may_use_usual_path {
        plugin.write_plugin(draft, Part::Personal)?;
    } else if may_use_usual_path {
        plugin.delete(draft);
    }
    if wants_plugin && !may_use_usual_path {
        local_plugin.write_plugin(draft, Part::Personal)?;
    } else {
        local_plugin.delete(draft);
    }
    Ok(())
}

/// `disable` leaves the slash command in place.
pub fn withdraw(draft: &mut Draft, removal: Removal) {
    let files = draft.files;
    let scope = &files.install.scope;
    let personal_files = &files.install.locks.personal.receipt.owned_files;
    let is_personal = |file: &OwnedFile| personal_files.contains_key(&file.name());
    let leaves_shared = draft.leaves_shared;
    for path in [scope.plugin_file(), scope.personal_plugin_file()] {
        let plugin = OwnedFile::plugin(files, path);
        if !leaves_shared || is_personal(&plugin) {
            plugin.delete(draft);
        }
    }
    let command = OwnedFile::command(files);
    if leaves_shared && !is_personal(&command) {
        return;
    }
    if removal == Removal::Uninstall || command.is_npm_plugins() {
        command.delete(draft);
    } else if let Some(text) = command.text().filter(|text| command.is_ours(text)) {
        let is_shared = draft.shared.is_some() && !is_personal(&command);
        command.write(draft, if is_shared { Part::Shared } else { Part::Personal }, text);
    }
}

/// A command's text as it is written for a team, whichever program it names.
fn with_plain_launcher(command: &str) -> String {
    let start = COMMAND.lines().find_map(|line| line.strip_suffix(LAUNCHER));
    let plain = |line: &str| match start {
        Some(start) if line.starts_with(start) => format!("{start}{PROGRAM}\n"),
        _ => format!("{line}\n"),
    };
    command.lines().map(plain).collect()
}

struct OwnedFile<'a> {
    files: &'a Files<'a>,
    path: PathBuf,
    is_script: bool,
}

impl<'a> OwnedFile<'a> {
    fn command(files: &'a Files) -> Self {
        Self { files, path: files.install.scope.command_file(), is_script: false }
    }

    fn plugin(files: &'a Files, path: PathBuf) -> Self {
        Self { files, path, is_script: true }
    }

    fn name(&self) -> String {
        self.files.install.scope.relative(&self.path).unwrap_or_default()
    }

    fn text(&self) -> Option<&'a str> {
        self.files.owned_texts.get(&self.path).map(String::as_str)
    }

    /// git may convert line ends, and a project's formatter may lay out a script anew. Neither is an edit.
    fn fingerprint_of(&self, text: &str) -> String {
        if !self.is_script {
            return fingerprint(&text.replace("\r\n", "\n"));
        }
        let mut kept = text.as_bytes().to_vec();
        kept.retain(|byte| !matches!(byte, 0..=b' ' | b',' | b';' | b'(' | b')' | b'"' | b'\''));
        fingerprint(&String::from_utf8_lossy(&kept))
    }

    fn listed_prints(&self) -> Vec<&'a String> {
        let name = self.name();
        let receipts = self.files.install.locks.receipts();
        receipts.filter_map(|receipt| receipt.owned_files.get(&name)).flatten().collect()
    }

    /// A lock file lists this text, or it is what we would write. Where no lock file lists the
    /// plugin, its header decides.
    fn is_ours(&self, text: &str) -> bool {
        let prints = self.listed_prints();
        if text == PLUGIN || prints.contains(&&self.fingerprint_of(text)) {
            return true;
        }
        if self.is_script {
            return text.is_empty()
                || self.fingerprint_of(text) == self.fingerprint_of(PLUGIN)
                || (prints.is_empty() && text.starts_with(PLUGIN_HEADER));
        }
        let command = with_plain_launcher(text);
        command == with_plain_launcher(COMMAND)
            || EARLIER_COMMANDS.contains(&fingerprint(&command).as_str())
    }

    fn is_npm_plugins(&self) -> bool {
        !self.is_script
            && self.files.install.takes_over
            && self.text().is_some_and(from_npm::is_its_command)
    }

    fn is_users(&self) -> bool {
        self.text().is_some_and(|text| !self.is_ours(text) && !self.is_npm_plugins())
    }

    fn note_as_kept(&self, draft: &mut Draft) {
        let name = self.name();
        draft.notes.push(format!("Kept {name}, because it is not as mcp-triage wrote it."));
    }

    /// Our entries leave tools out of reach until the plugin runs, so another file will not do.
    fn write_plugin(&self, draft: &mut Draft, part: Part) -> Result<()> {
        if self.is_users() {
            let message =
                format!("{} is not the plugin that mcp-triage wrote", self.path.display());
            return Err(Error::new(message)
                .hint("nothing was written; delete or rename that file, or use --no-plugin"));
        }
        self.write(draft, part, PLUGIN);
        draft.has_plugin = true;
        Ok(())
    }

    fn write(&self, draft: &mut Draft, part: Part, text: &str) {
        if self.is_users() {
            return self.note_as_kept(draft);
        }
        let print = self.fingerprint_of(text);
        if self.text().is_none_or(|old| old != text && self.fingerprint_of(old) != print) {
            draft.owned_changes.push(FileChange::whole(self.path.clone(), self.text(), Some(text)));
        }
        let receipt = if part == Part::Shared { &mut draft.shared } else { &mut draft.personal };
        if let Some(receipt) = receipt {
            receipt.owned_files.insert(self.name(), [print].into());
        }
    }

    fn delete(&self, draft: &mut Draft) {
        if self.text().is_none() {
            return;
        }
        if !self.is_users() {
            draft.owned_changes.push(FileChange::whole(self.path.clone(), self.text(), None));
        } else if !self.listed_prints().is_empty() {
            self.note_as_kept(draft);
        }
    }
}
