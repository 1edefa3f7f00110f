//! Carries out a [`Plan`]. No other module writes the user's files.
//!
//! The receipt is saved before any config, and each file changes in one step. So whenever a run
//! is cut short, each config is as it was or fully edited, and every edit is on record.

mod folders;
pub mod launcher;
pub mod state;

use std::path::Path;

use crate::env::Env;
use crate::error::{Error, Result};
use crate::fs::{self, Draft};
use crate::plan::{FileChange, Plan};
use crate::receipt::MAX_LOCK_BYTES;

/// The caller holds the [`state::Turn`], and made the plan while holding it.
pub fn apply(env: &Env, plan: &Plan, _turn: &state::Turn) -> Result<()> {
    if plan.is_empty() {
        return Ok(());
    }
    let lock = plan.scope.lock_file();
    check(&lock, plan.lock_before.as_deref())?;
    plan.changes.iter().try_for_each(|change| check(&change.path, change.before.as_deref()))?;

    let mut run = Run { plan, steps: Steps::new(env), done: Vec::new() };
    run.write().inspect_err(|_| run.roll_back())?;
    if plan.receipt.is_none() {
        folders::remove_lock(&plan.scope, &plan.bridge.folders, &mut run.steps)?;
    }
    Ok(())
}

pub use folders::sweep;

/// Refuses a file that is not as the plan found it, or that we should not replace.
fn check(path: &Path, expected: Option<&str>) -> Result<()> {
    if fs::read_bytes(path, MAX_LOCK_BYTES)?.as_deref() != expected.map(str::as_bytes) {
        return Err(changed_meanwhile(&path.display().to_string()));
    }
    let refuse = |problem: &str, hint: &str| {
        Err(Error::new(format!("{} {problem}", path.display())).hint(hint))
    };
    if expected.is_none() {
        return if path.is_symlink() {
            refuse("is a link to a file that does not exist", "mend or remove the link")
        } else {
            Ok(())
        };
    }
    // A rename would replace a read-only file all the same, and root can open any file.
    let marked = path.metadata().is_ok_and(|metadata| metadata.permissions().readonly());
    if marked || std::fs::File::options().append(true).open(path).is_err() {
        return refuse(
            "is read-only",
            "nothing was written; make it writable, then run the command again",
        );
    }
    Ok(())
}

pub fn changed_meanwhile(what: &str) -> Error {
    Error::new(format!("{what} changed while mcp-triage was working"))
        .hint("nothing was written; run the command again")
}

struct Run<'a> {
    plan: &'a Plan,
    steps: Steps,
    done: Vec<&'a FileChange>,
}

impl Run<'_> {
    fn write(&mut self) -> Result<()> {
        let Plan { scope, changes, bridge, receipt, .. } = self.plan;
        let lock = scope.lock_file();
        self.steps.take(&lock, || folders::save_lock(scope, &bridge.to_text()))?;

        // All that needs disk space comes first, so that a full disk changes nothing.
        let mut drafts = Vec::new();
        for FileChange { path, after, .. } in changes {
            let draft = |text: &str| {
                std::fs::create_dir_all(path.parent().unwrap_or(path))?;
                Draft::write(path, text.as_bytes())
            };
            drafts.push(self.steps.take(path, || after.as_deref().map(draft).transpose())?);
        }
        let last = receipt.as_ref().map(|receipt| {
            self.steps.take(&lock, || Draft::write(&lock, receipt.to_text().as_bytes()))
        });
        let last = last.transpose()?;

        for (change, draft) in changes.iter().zip(drafts) {
            check(&change.path, change.before.as_deref())?;
            self.steps.take(&change.path, || {
                draft.map_or_else(|| std::fs::remove_file(&change.path), Draft::commit)
            })?;
            self.done.push(change);
        }
        last.map_or(Ok(()), |draft| self.steps.take(&lock, || draft.commit()))
    }

    /// If a file cannot be put back, the bridging receipt stays, and a later run sorts it out.
    fn roll_back(&mut self) {
        let restore = |path: &Path, text: Option<&str>| match text {
            Some(text) => Draft::write(path, text.as_bytes()).and_then(Draft::commit),
            None => std::fs::remove_file(path),
        };
        if self
            .done
            .iter()
            .rev()
            .all(|change| restore(&change.path, change.before.as_deref()).is_ok())
        {
            let Plan { scope, lock_before, bridge, .. } = self.plan;
            match lock_before {
                Some(text) => drop(restore(&scope.lock_file(), Some(text))),
                None => drop(folders::remove_lock(scope, &bridge.folders, &mut Steps::default())),
            }
        }
    }
}

/// Counts the steps that change the disk. In a debug build a test can make any one of them fail
/// or die, with `MCP_TRIAGE_FAULT=fail:N` or `die:N`.
#[derive(Default)]
struct Steps {
    taken: usize,
    fault: Option<(bool, usize)>,
}

impl Steps {
    fn new(env: &Env) -> Self {
        let fault =
            env.var("MCP_TRIAGE_FAULT").filter(|_| cfg!(debug_assertions)).and_then(|fault| {
                let (kind, step) = fault.split_once(':')?;
                Some((kind == "die", step.parse().ok()?))
            });
        Self { taken: 0, fault }
    }

    fn take<T>(&mut self, path: &Path, step: impl FnOnce() -> std::io::Result<T>) -> Result<T> {
        self.taken += 1;
        let outcome = match self.fault.filter(|(_, at)| *at == self.taken) {
            Some((true, _)) => std::process::exit(137),
            Some((false, _)) => Err(std::io::ErrorKind::StorageFull.into()),
            None => step(),
        };
        outcome.map_err(|cause| Error::io("write", path, &cause))
    }
}
