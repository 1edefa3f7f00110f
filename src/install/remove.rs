//! The plan for `disable` and `uninstall`. It needs only the scope's own files.

use std::collections::BTreeMap;

use super::choices::is_default;
use super::entries::{self, Entries};
use super::plan::{Draft, Files, Plan, Removal};
use super::receipt::Receipt;
use super::teams::Part;
use super::{decide, files, from_npm, subagents};
use crate::base::error::Result;
use crate::base::text::listed;
use crate::document::key_path;

pub fn remove(files: &Files, removal: Removal) -> Result<Plan> {
    let install = files.install;
    install.check_doubts(|_| true)?;
    if !install.exists() {
        // Our entries may have been reverted in git, which leaves the files that we wrote whole.
        let mut draft = Draft::unchanged(files);
        if removal == Removal::Uninstall {
            files::withdraw(&mut draft, removal);
        }
        let mut plan = draft.into_plan()?;
        if !plan.is_empty() && !install.scope.global {
            plan.old_folders = install.scope.folders();
        }
        return Ok(plan);
    }
    let mut draft = Draft::new(files);
    // Whoever opted out of the team's install has not asked to end it for the team.
    if install.locks.has_opted_out() {
        draft.leave_shared();
        let mut note = "The team's install still applies.".to_owned();
        if removal == Removal::Uninstall {
            note.push_str(" Run `uninstall` again to remove that too.");
        }
        draft.notes.push(note);
    } else {
        draft.shared = take_out(&mut draft, Part::Shared, removal)?;
    }
    draft.personal = take_out(&mut draft, Part::Personal, removal)?;
    files::withdraw(&mut draft, removal);
    if install.takes_over {
        draft.notes.push(from_npm::TOOK_OVER.to_owned());
    }
    draft.into_plan()
}

/// Takes a part's entries out, apart from those that the user has edited. Gives the receipt that
/// `disable` leaves.
pub(super) fn take_out(draft: &mut Draft, part: Part, removal: Removal) -> Result<Option<Receipt>> {
    let files = draft.files;
    let lock = files.install.locks.of(part);
    let mut servers = lock.receipt.servers.clone();
    for record in servers.values_mut() {
        record.disable = false;
        record.denied_to.clear();
    }
    let mut kept: BTreeMap<usize, Entries> = BTreeMap::new();
    for config in files.configs_of(part) {
        let file = files.name_of(config.source);
        let entries = kept.entry(config.source).or_default();
        match &config.router {
            Some(router) if removal == Removal::Disable => entries.append(router.ours.clone()),
            Some(router) if router.is_edited => {
                entries.append(decide::given_to_user(router));
                let path = router.path.join(".");
                draft.notes.push(format!("Kept {path} in {file}, because you changed it."));
            }
            _ => {}
        }
        for subagent in config.subagents.iter().filter(|subagent| subagent.entry.is_edited) {
            entries.append(match removal {
                Removal::Disable => subagents::switched_off(subagent),
                Removal::Uninstall => subagents::given_to_user(subagent),
            });
            subagents::keep_record(subagent, &mut servers);
            draft.notes.push(subagents::note_on_kept(subagent, &file));
        }
        let root = files.install.sources.list[config.source].outline();
        let keys = root.iter().flat_map(|root| root.entries_of("tools").into_keys());
        let is_users = |key: &&str| {
            entries::disabled_stem(key).is_some()
                && !config.ours.values.contains_key(&key_path(&["tools", key]))
        };
        let rules = listed(keys.filter(is_users));
        if !rules.is_empty() {
            draft.notes.push(format!("Kept {rules} under `tools` in {file}, as a rule of yours."));
        }
    }
    let configs = draft.edit(part, kept)?;
    if removal == Removal::Uninstall || (lock.text.is_none() && configs.is_empty()) {
        return Ok(None);
    }
    if part == Part::Personal {
        servers.retain(|_, record| !is_default(record));
    }
    let choices = lock.receipt.choices.clone();
    Ok(Some(Receipt { choices, servers, configs, ..Receipt::default() }))
}
