//! Keeps personal files out of git, with a block at the top of `.git/info/exclude`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::git::{self, Repository};
use crate::base::error::{Error, Result};
use crate::base::fs;
use crate::document::BOM;
use crate::opencode::Scope;
use crate::plan::{FileChange, Plan};

const END: &str = "# end of mcp-triage\n";
/// Ends the first line of the block where we had to make the file.
const NEW_FILE: &str = " (in a new file)";

/// The change that makes the block list just the plan's personal files.
pub fn change_for(plan: &Plan) -> Result<Option<FileChange>> {
    let lock = plan.scope.personal_lock_file();
    let Some(repository) = Repository::around(&lock).filter(|_| !plan.scope.global) else {
        return Ok(None);
    };
    let path = exclude_file(&repository);
    let before = match fs::read_text(&path, fs::MAX_FILE_BYTES) {
        Err(_) if plan.excluded.is_empty() => return Ok(None),
        read => read?,
    };
    let text = before.as_deref().unwrap_or_default();
    let heading = heading(&repository, &lock);
    let block = block_in(text, &heading);
    let start = if text.starts_with(BOM) { BOM.len() } else { 0 };
    let (old, range) = block.map_or(("", start..start), |range| (&text[range.clone()], range));
    let is_new_file =
        before.is_none() || old.lines().next().is_some_and(|line| line.ends_with(NEW_FILE));

    let mut patterns: Vec<String> =
        plan.excluded.iter().map(|file| pattern(&repository, file)).collect();
    // All worktrees share this file.
    let own = git::real_path(&lock);
    let own = own.strip_prefix(&repository.top).unwrap_or(&own);
    if !old.is_empty() && repository.other_worktrees().iter().any(|top| top.join(own).exists()) {
        patterns.extend(old.lines().filter(|line| line.starts_with('/')).map(str::to_owned));
    }
    patterns.sort();
    patterns.dedup();
    let new = match patterns.join("\n") {
        lines if lines.is_empty() => lines,
        lines => format!("{heading}{}\n{lines}\n{END}", if is_new_file { NEW_FILE } else { "" }),
    };
    if new == old {
        return Ok(None);
    }
    if let Some(file) = repository.unignorable(&plan.excluded) {
        return Err(Error::new(format!(
            "{} is for personal settings, but a `!` line in a .gitignore would have git add it",
            file.display()
        ))
        .hint("nothing was written; list that file in the .gitignore, after that line"));
    }
    let after = [&text[..range.start], &new, &text[range.end..]].concat();
    let after = Some(after.as_str()).filter(|after| !after.is_empty() || !is_new_file);
    Ok(Some(FileChange::whole(path, before.as_deref(), after)))
}

/// Whether the block shows that `--personal` was chosen. It outlasts `git clean`, and worktrees share it.
pub fn shows_personal_install(scope: &Scope) -> bool {
    let lock = scope.personal_lock_file();
    Repository::around(&lock).filter(|_| !scope.global).is_some_and(|repository| {
        let text = fs::read_text(&exclude_file(&repository), fs::MAX_FILE_BYTES);
        let text = text.ok().flatten().unwrap_or_default();
        let command = pattern(&repository, &scope.command_file());
        block_in(&text, &heading(&repository, &lock))
            .is_some_and(|block| text[block].lines().any(|line| line == command))
    })
}

fn exclude_file(repository: &Repository) -> PathBuf {
    repository.common_folder().join("info").join("exclude")
}

fn heading(repository: &Repository, lock: &Path) -> String {
    format!("# mcp-triage: the personal files of {}", pattern(repository, lock))
}

fn block_in(text: &str, heading: &str) -> Option<Range<usize>> {
    let start = text.find(heading)?;
    Some(start..start + text[start..].find(END)? + END.len())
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
