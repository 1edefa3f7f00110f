//! Keeps personal files out of git, with blocks at the top of `.git/info/exclude`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::git::{self, Repository};
use crate::base::error::{Error, Result};
use crate::base::fs;
use crate::document::BOM;
use crate::install::{FileChange, Plan};
use crate::opencode::Scope;

const END: &str = "# end of mcp-triage";
/// Ends the first line of a block where we had to make the file.
const NEW_FILE: &str = " (in a new file)";

/// The changes that make git ignore just the plan's personal files, and each `.npmrc` that it writes.
pub fn changes_for(plan: &Plan) -> Result<Vec<FileChange>> {
    let mut changes = Vec::new();
    if !plan.scope.global {
        set_block(&mut changes, &plan.scope.personal_lock_file(), &plan.excluded)?;
    }
    for change in plan.changes.iter().filter(|change| change.path.ends_with(".npmrc")) {
        let files = if change.after.is_some() { vec![change.path.clone()] } else { Vec::new() };
        set_block(&mut changes, &change.path, &files)?;
    }
    Ok(changes)
}

/// Makes the block that is named after the file `owner` list just `files`.
fn set_block(changes: &mut Vec<FileChange>, owner: &Path, files: &[PathBuf]) -> Result<()> {
    let Some(repository) = Repository::around(owner) else { return Ok(()) };
    let path = exclude_file(&repository);
    let on_disk = match fs::read_text(&path, fs::MAX_FILE_BYTES) {
        Err(_) if files.is_empty() => return Ok(()),
        read => read?,
    };
    let earlier = changes.iter().position(|change| change.path == path);
    let current = match earlier {
        Some(position) => changes[position].after.as_deref(),
        None => on_disk.as_deref(),
    };
    let text = current.unwrap_or_default();
    let heading = heading(&repository, owner);
    let start = if text.starts_with(BOM) { BOM.len() } else { 0 };
    let range = block_in(text, &heading).unwrap_or(start..start);
    let old = &text[range.clone()];
    let is_new_file = current.is_none() || text.lines().any(|line| line.ends_with(NEW_FILE));

    let mut patterns: Vec<String> = files.iter().map(|file| pattern(&repository, file)).collect();
    // All worktrees share this file.
    let real = git::real_path(owner);
    let inner = real.strip_prefix(&repository.top).unwrap_or(&real);
    if !old.is_empty() && repository.other_worktrees().iter().any(|top| top.join(inner).exists()) {
        patterns.extend(old.lines().filter(|line| line.starts_with('/')).map(str::to_owned));
    }
    patterns.sort();
    patterns.dedup();
    let mut new = patterns.join("\n");
    if !new.is_empty() {
        new = format!("{heading}{}\n{new}\n{END}\n", if is_new_file { NEW_FILE } else { "" });
    }
    if text.contains("\r\n") {
        new = new.replace('\n', "\r\n");
    }
    if new.lines().eq(old.lines()) {
        return Ok(());
    }
    if let Some(file) = repository.unignorable(files) {
        return Err(Error::new(format!(
            "{} is for personal settings, but a `!` line in a .gitignore would have git add it",
            file.display()
        ))
        .hint("nothing was written; list that file in the .gitignore, after that line"));
    }
    let after = [&text[..range.start], &new, &text[range.end..]].concat();
    let after = Some(after.as_str()).filter(|after| !after.is_empty() || !is_new_file);
    let change = FileChange::whole(path, on_disk.as_deref(), after);
    match earlier {
        Some(position) => changes[position] = change,
        None => changes.push(change),
    }
    Ok(())
}

/// Whether git would leave a scope's plugin out of a commit, by a rule that is not ours.
pub fn ignores_plugin(scope: &Scope, project: &Repository) -> bool {
    let plugin = scope.plugin_file();
    if Repository::around(&plugin).as_ref() != Some(project) {
        return true;
    }
    // Our own line would hide a weaker rule, so git is also asked about a name that we never list.
    let sibling = plugin.with_extension("other.js");
    let rules = project.ignore_rules(&[plugin.clone(), sibling]);
    let is_listed_by_us = block_lists(scope, project, &plugin);
    rules.iter().any(|rule| {
        let is_ours = is_listed_by_us && rule.pattern == pattern(project, &plugin);
        let is_about_plugin = is_listed_by_us || rule.file == git::real_path(&plugin);
        is_about_plugin && !is_ours && !rule.pattern.starts_with('!')
    })
}

/// Whether the block shows a personal install. It outlasts `git clean`, and worktrees share it.
pub fn shows_personal_install(scope: &Scope) -> bool {
    let repository = Repository::around(&scope.personal_lock_file()).filter(|_| !scope.global);
    repository.is_some_and(|repository| block_lists(scope, &repository, &scope.command_file()))
}

fn block_lists(scope: &Scope, repository: &Repository, file: &Path) -> bool {
    let text = fs::read_text(&exclude_file(repository), fs::MAX_FILE_BYTES);
    let text = text.ok().flatten().unwrap_or_default();
    let wanted = pattern(repository, file);
    block_in(&text, &heading(repository, &scope.personal_lock_file()))
        .is_some_and(|block| text[block].lines().any(|line| line == wanted))
}

fn exclude_file(repository: &Repository) -> PathBuf {
    repository.common_folder().join("info").join("exclude")
}

fn heading(repository: &Repository, owner: &Path) -> String {
    format!("# mcp-triage: the personal files of {}", pattern(repository, owner))
}

fn block_in(text: &str, heading: &str) -> Option<Range<usize>> {
    let start = text.find(heading)?;
    let last_line = start + text[start..].find(END)?;
    let last_line_length = text[last_line..].split_inclusive('\n').next()?.len();
    Some(start..last_line + last_line_length)
}

/// A line that matches this one file.
fn pattern(repository: &Repository, file: &Path) -> String {
    let real = git::real_path(file);
    let parts = real.strip_prefix(&repository.top).unwrap_or(&real).iter();
    let escape = |c: char| match c {
        '*' | '?' | '[' | '\\' => format!("\\{c}"),
        '\n' | '\r' => "?".to_owned(),
        _ => c.to_string(),
    };
    parts
        .map(|part| format!("/{}", part.to_string_lossy().chars().map(escape).collect::<String>()))
        .collect()
}
