//! Finds and checks the lock files that apply in the working folder.

use crate::document::leaves;
use crate::env::Env;
use crate::error::Result;
use crate::fs::{self, Watch};
use crate::opencode::{Scope, Source, Sources, View, project_folders};
use crate::plan::Install;
use crate::receipt::{FileRecord, MAX_LOCK_BYTES, Origin, Receipt, damaged, line_of};
use crate::text::fingerprint;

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
    let receipt = Receipt::parse(&text, &path)?;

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
    Ok(Some(Install { scope, receipt, text: Some(text), is_amended: false }))
}

/// Points the record of a file that is gone at the file that it has become. Otherwise our
/// disables in it would pass for the user's own.
pub fn follow_renames(install: &mut Install, sources: &Sources) {
    let Install { scope, receipt, is_amended, .. } = install;
    let gone: Vec<String> =
        receipt.files.keys().filter(|file| !scope.root.join(file).exists()).cloned().collect();
    for old in gone {
        let successors = sources.list.iter().filter(|source| {
            scope.owns(&source.path) && is_successor(source, &receipt.files[&old])
        });
        let Some(new) = successors
            .filter_map(|source| scope.relative(&source.path))
            .find(|new| !receipt.files.contains_key(new))
        else {
            continue;
        };
        let moved = receipt.subagents.values_mut().filter(|subagent| subagent.file == old);
        moved.for_each(|subagent| subagent.file.clone_from(&new));
        let record = receipt.files.remove(&old).unwrap_or_default();
        receipt.files.insert(new, record);
        *is_amended = true;
    }
}

/// A disable alone proves nothing, since users write the very same ones.
fn is_successor(source: &Source, record: &FileRecord) -> bool {
    let mut document = source.document();
    let Ok(root) = document.outline() else { return false };
    let mut intact = leaves(&record.edits)
        .into_iter()
        .filter(|(path, value)| root.at(path).is_some_and(|node| node.equals(value)));
    match &record.original {
        None => intact
            .any(|(path, _)| path.last().is_some_and(|key| key == "prompt" || key == "command")),
        Some(original) => {
            let is_undone =
                intact.next().is_some() && document.undo(&record.edits, &|_| false).is_ok();
            is_undone
                && (record.origin != Origin::Bare || document.remove_root())
                && fingerprint(&document.text) == *original
        }
    }
}
