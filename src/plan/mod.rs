//! Config, receipt and goal in; a [`Plan`] out. Nothing here touches a file.
//!
//! Every plan starts from the baseline: the config with our edits undone. Its rights are the
//! ones to keep, so a plan never depends on what an earlier run wrote.

mod arrange;
mod baseline;
mod context;
mod decide;
mod difference;
mod draft;
mod footprint;
mod own_server;
mod placement;
pub mod promise;
pub mod proxy_policy;
mod rewrite;
mod setbacks;
mod slash_command;
mod spots;
mod subagent;
mod subtask;
mod survey;
mod takeover;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

pub use baseline::{Install, baseline};
pub use difference::FileChange;
pub use footprint::{Footprint, Footprints};
pub use own_server::{OwnServer, runs_us};
pub use placement::{Carrier, Placement, Reason};
pub use subagent::profile_of;

use crate::catalog::Catalog;
use crate::error::Result;
use crate::opencode::{Config, Scope, Sources};
use crate::receipt::{Receipt, ServerRecord, VERSION};
use rewrite::Rewrite;
use survey::Survey;

/// The catalogs at hand, by server name.
pub type Catalogs = HashMap<String, Arc<Catalog>>;

/// All that a plan depends on.
pub struct Situation<'a> {
    pub sources: &'a Sources,
    /// The same with every install undone.
    pub baseline: &'a Sources,
    /// The scope to change, with an empty receipt if it was never enabled.
    pub install: &'a Install,
    /// The other installs that apply here: the global one, and those of outer folders.
    pub others: Vec<&'a Install>,
    pub catalogs: &'a Catalogs,
    /// The servers that use OAuth.
    pub oauth: HashSet<String>,
    /// The scope's files that git tracks.
    pub tracked: HashSet<PathBuf>,
    /// The program that a config names to start us.
    pub launcher: String,
    /// What the slash command's file holds now.
    pub command_text: Option<String>,
    /// The folders that the lock file and the slash command need, and that do not exist.
    pub missing_folders: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// Enable or sync, after this change to the user's choices.
    Enable(&'a dyn Fn(&mut Receipt)),
    Disable,
    Uninstall,
}

pub struct Plan {
    pub scope: Scope,
    /// In the order in which to write them.
    pub changes: Vec<FileChange>,
    /// The lock file's text now.
    pub lock_before: Option<String>,
    /// Saved before the first change, so that a crash leaves no edit untracked.
    pub bridge: Receipt,
    /// Saved after the last change. `None` removes the lock file.
    pub receipt: Option<Receipt>,
    pub changes_lock: bool,
    /// The program that the edits name to start us.
    pub launcher: String,
    /// The config that results.
    pub after: Config,
    pub placements: Vec<Placement>,
    pub notes: Vec<String>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && !self.changes_lock
    }
}

pub fn plan(situation: &Situation, goal: Goal) -> Result<Plan> {
    let Install { scope, receipt: old, text, .. } = situation.install;
    let mut choices = old.clone();
    takeover::adopt_choices(situation, &mut choices)?;
    let survey = Survey::of(situation, &mut choices)?;
    let adopted = choices.clone();
    let mut rewrite = Rewrite::new(situation, &survey, &adopted);
    let (mut placements, mut notes) = (Vec::new(), Vec::new());
    let mut receipt = match goal {
        Goal::Enable(choose) => {
            choose(&mut choices);
            let arrangement = arrange::arrange(situation, &survey, choices)?;
            let receipt = rewrite.enable(&arrangement)?;
            (placements, notes) = (arrangement.placements, arrangement.notes);
            receipt
        }
        Goal::Disable => rewrite.withdraw(choices, true)?,
        Goal::Uninstall => rewrite.withdraw(choices, false)?,
    };
    let after = rewrite.config()?;
    notes.extend(takeover::notes(situation, &after)?);
    notes.extend(rewrite.notes(&receipt, &after, !matches!(goal, Goal::Enable(_))));
    let mut changes = rewrite.changes();
    changes.extend(slash_command::settle(situation, goal, &mut receipt, &mut notes));
    let missing = situation.missing_folders.iter().filter(|_| matches!(goal, Goal::Enable(_)));
    receipt.folders.extend(missing.filter_map(|folder| scope.relative(folder)));
    receipt.folders.sort();
    receipt.folders.dedup();
    receipt.plugin = None;
    receipt.pending = false;
    receipt.version = VERSION;
    receipt.servers.retain(|_, record| *record != ServerRecord::default());
    Ok(Plan {
        scope: scope.clone(),
        changes,
        lock_before: text.clone(),
        launcher: situation.launcher.clone(),
        changes_lock: if matches!(goal, Goal::Uninstall) {
            text.is_some()
        } else {
            receipt != *old || situation.install.is_amended
        },
        bridge: adopted.bridge_to(&receipt),
        receipt: Some(receipt).filter(|_| !matches!(goal, Goal::Uninstall)),
        after,
        placements,
        notes,
    })
}
