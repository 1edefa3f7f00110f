//! Finds and checks the lock files that apply in the working folder.

use crate::env::Env;
use crate::error::Result;
use crate::fs::{self, Watch};
use crate::opencode::{Scope, View, project_folders};
use crate::plan::Install;
use crate::receipt::{MAX_LOCK_BYTES, Receipt, damaged, line_of};

/// The outermost first.
pub fn read_installs(env: &Env, view: View, watch: &mut Watch) -> Result<Vec<Install>> {
    let mut folders = if view == View::Project { project_folders(env) } else { Vec::new() };
    // OpenCode reads `~/.opencode` wherever it runs.
    if !folders.contains(&env.home.as_path()) {
        folders.push(&env.home);
    }
    let scopes =
        [Scope::global(env)].into_iter().chain(folders.into_iter().rev().map(Scope::project));
    scopes.filter_map(|scope| read(scope, watch).transpose()).collect()
}

fn read(scope: Scope, watch: &mut Watch) -> Result<Option<Install>> {
    let path = scope.lock_file();
    watch.note(&path);
    let Some(text) = fs::read_text(&path, MAX_LOCK_BYTES)? else { return Ok(None) };
    let mut receipt = Receipt::parse(&text, &path)?;

    let mut files =
        receipt.files.keys().chain(receipt.subagents.values().map(|subagent| &subagent.file));
    let stray_file = files.find(|file| !scope.owns(&scope.root.join(file)));
    let stray_folder =
        receipt.folders.iter().find(|folder| !scope.may_create(&scope.root.join(folder)));
    if let Some(stray) = stray_file.or(stray_folder) {
        return Err(damaged(
            &path,
            line_of(&text, stray),
            "it names a path that is not one of OpenCode's files in its scope",
        ));
    }
    follow_renames(&scope, &mut receipt);
    Ok(Some(Install { scope, receipt, text: Some(text) }))
}

/// People rename `opencode.json` to `opencode.jsonc` when they first want a comment in it.
fn follow_renames(scope: &Scope, receipt: &mut Receipt) {
    for old in receipt.files.keys().cloned().collect::<Vec<_>>() {
        let new = old.strip_suffix('c').map_or_else(|| format!("{old}c"), str::to_owned);
        let is_renamed = !scope.root.join(&old).exists()
            && scope.root.join(&new).exists()
            && scope.owns(&scope.root.join(&new));
        // A file that we made may simply have been deleted, or not yet written.
        let was_the_users = receipt.files[&old].origin != crate::receipt::Origin::Created;
        if is_renamed && was_the_users && !receipt.files.contains_key(&new) {
            let record = receipt.files.remove(&old).unwrap_or_default();
            receipt.files.insert(new.clone(), record);
            receipt
                .subagents
                .values_mut()
                .filter(|subagent| subagent.file == old)
                .for_each(|subagent| subagent.file.clone_from(&new));
        }
    }
}
