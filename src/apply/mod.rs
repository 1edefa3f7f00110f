//! Carries out a [`Plan`]. No other module writes the user's files.
//!
//! The receipt is saved before any config, and each file changes in one step. So whenever a run
//! is cut short, each config is as it was or fully edited, and every edit is on record.

mod binary_copy;
mod consent;
mod folders;
pub mod launcher;
mod steps;
mod write_lock;

use std::path::{Path, PathBuf};

pub use consent::Consent;
pub use folders::{bare_folders, is_opencodes_gitignore, sweep};
pub use write_lock::WriteLock;

use self::steps::Steps;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fs::{self, StagedFile};
use crate::base::in_use;
use crate::install::{FileChange, LockChange, MAX_LOCK_BYTES, Plan};

/// The caller made the plan while holding the lock.
pub fn apply(env: &Env, plan: &Plan, _lock: &WriteLock) -> Result<()> {
    if plan.is_empty() {
        return Ok(());
    }
    plan.locks.iter().try_for_each(|lock| check(&lock.path, lock.before.as_deref()))?;
    let mut changes = plan.changes.iter().chain(&plan.exclude);
    changes.try_for_each(|change| check(&change.path, change.before.as_deref()))?;

    let mut run = Run { plan, steps: Steps::new(env), pending: Vec::new(), done: Vec::new() };
    // git must not see a personal file at any moment.
    let hides_files = !plan.excluded.is_empty() || !plan.new_folders.is_empty();
    let (first, last) = plan.exclude.split_at(if hides_files { plan.exclude.len() } else { 0 });
    run.change_all(first).and_then(|()| run.write()).inspect_err(|_| run.roll_back())?;
    // OpenCode works without these folders, and one that it has filled is its own.
    plan.new_folders.iter().for_each(|folder| drop(std::fs::create_dir(folder)));
    plan.old_folders.iter().for_each(|folder| drop(std::fs::remove_dir(folder)));
    let doomed: Vec<PathBuf> = plan
        .locks
        .iter()
        .filter(|lock| lock.after.is_none())
        .map(|lock| lock.path.clone())
        .collect();
    folders::remove_locks(&plan.scope, &doomed, &plan.kept_folders, &mut run.steps)?;
    run.change_all(last)
}

/// Refuses a file that is not as the plan found it, or that we should not replace.
fn check(path: &Path, expected: Option<&str>) -> Result<()> {
    if fs::read_bytes(path, MAX_LOCK_BYTES)?.as_deref() != expected.map(str::as_bytes) {
        return Err(changed_meanwhile(&path.display().to_string()));
    }
    if expected.is_some() {
        return check_writable(path);
    }
    if path.is_symlink() {
        let message = format!("{} is a link to a file that does not exist", path.display());
        return Err(Error::new(message).hint("mend or remove the link"));
    }
    Ok(())
}

/// A rename would replace a read-only file all the same, so this is asked first.
fn check_writable(path: &Path) -> Result<()> {
    // Root can open any file, so the mark counts too.
    let is_marked = path.metadata().is_ok_and(|metadata| metadata.permissions().readonly());
    match in_use::retry(|| std::fs::File::options().append(true).open(path)) {
        Ok(_) if !is_marked => Ok(()),
        Err(cause) if cause.kind() == std::io::ErrorKind::ResourceBusy => {
            Err(Error::io("write", path, &cause))
        }
        _ => Err(Error::new(format!("{} is read-only", path.display()))
            .hint("nothing was written; make it writable, then run the command again")),
    }
}

pub fn changed_meanwhile(what: &str) -> Error {
    Error::new(format!("{what} changed while mcp-triage was working"))
        .hint("nothing was written; run the command again")
}

struct Run<'a> {
    plan: &'a Plan,
    steps: Steps,
    pending: Vec<&'a LockChange>,
    done: Vec<&'a FileChange>,
}

fn stage(path: &Path, text: Option<&str>) -> std::io::Result<Option<StagedFile>> {
    let write = |text: &str| {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        StagedFile::write(path, text.as_bytes())
    };
    text.map(write).transpose()
}

fn commit(path: &Path, staged: Option<StagedFile>) -> std::io::Result<()> {
    match staged {
        Some(staged) => staged.commit(),
        None => in_use::retry(|| std::fs::remove_file(path)),
    }
}

/// Gives a file this text, or removes it.
fn put(path: &Path, text: Option<&str>) -> std::io::Result<()> {
    commit(path, stage(path, text)?)
}

impl<'a> Run<'a> {
    fn change_all(&mut self, changes: &'a [FileChange]) -> Result<()> {
        for change in changes {
            self.steps.take(&change.path, || put(&change.path, change.after.as_deref()))?;
            self.done.push(change);
        }
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        let Plan { scope, changes, locks, .. } = self.plan;
        for lock in locks {
            self.steps.take(&lock.path, || folders::save_lock(scope, &lock.path, &lock.pending))?;
            self.pending.push(lock);
        }

        // All that needs disk space comes first, so that a full disk changes nothing.
        let mut stage_all = |files: Vec<(&Path, Option<&str>)>| -> Result<Vec<_>> {
            files
                .into_iter()
                .map(|(path, text)| self.steps.take(path, || stage(path, text)))
                .collect()
        };
        let staged = stage_all(
            changes.iter().map(|change| (&*change.path, change.after.as_deref())).collect(),
        )?;
        let staged_locks =
            stage_all(locks.iter().map(|lock| (&*lock.path, lock.after.as_deref())).collect())?;

        for (change, staged) in changes.iter().zip(staged) {
            check(&change.path, change.before.as_deref())?;
            self.steps.take(&change.path, || commit(&change.path, staged))?;
            tracing::debug!(path = ?change.path, "changed");
            self.done.push(change);
        }
        let mut kept =
            locks.iter().zip(staged_locks).filter_map(|(lock, staged)| Some((lock, staged?)));
        kept.try_for_each(|(lock, staged)| self.steps.take(&lock.path, || staged.commit()))
    }

    /// If a file cannot be put back, the pending lock files stay, and a later run sorts it out.
    fn roll_back(&mut self) {
        if !self.done.iter().rev().all(|change| put(&change.path, change.before.as_deref()).is_ok())
        {
            return;
        }
        let mut new = Vec::new();
        for LockChange { path, before, .. } in &self.pending {
            match before {
                Some(text) => drop(put(path, Some(text))),
                None => new.push(path.clone()),
            }
        }
        let _ = folders::remove_locks(
            &self.plan.scope,
            &new,
            &self.plan.kept_folders,
            &mut Steps::default(),
        );
    }
}
