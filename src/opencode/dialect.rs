//! The boundary between the planner and one version of OpenCode.

use std::collections::BTreeMap;

use super::cost::{Cost, Listed};
use super::{Agent, Config, Intent, Leaf, Major, Sources, spelling};
use crate::base::error::Result;
use crate::base::maps::HashSet;
use crate::document::KeyPath;

pub trait Dialect: Sync {
    fn major(&self) -> Major;

    /// Reads and merges the sources.
    fn resolve(&self, sources: &Sources) -> Result<Config>;

    /// The edits for an intent. A higher `attempt` gives another spelling or place, for when the
    /// earlier ones lost to other rules. `None` if there is no further one.
    fn spell(&self, site: &Site, intent: &Intent, attempt: usize) -> Result<Option<Vec<Write>>> {
        spelling::spell(site, self.major(), intent, attempt)
    }

    /// What each of these servers adds to a request of `agent`, when all of them run.
    fn costs(&self, agent: &Agent, servers: &[Listed]) -> Vec<Cost>;

    /// The call by which a model hands a task to a subagent.
    fn delegation_call(&self, subagent: &str, title: &str, prompt: &str) -> String;

    /// Where `agent` finds a tool of a server, such as `gh_search` or `tools.gh.search`.
    /// `None` if it calls that tool by its plain name.
    fn script_path(&self, config: &Config, server: &str, tool: &str) -> Option<String>;

    /// Whether a running OpenCode notices edits to its config.
    fn reloads_config(&self) -> bool;
}

/// Where edits are to land.
pub struct Site<'a> {
    /// The sources without the install that is being planned.
    pub sources: &'a Sources,
    /// What those amount to.
    pub config: &'a Config,
    /// The config without any install.
    pub baseline: &'a Config,
    /// The positions of the sources that may be edited.
    pub editable: &'a [usize],
    /// The configs among them that may take new entries, best first.
    pub configs: &'a [usize],
}

pub struct Write {
    pub source: usize,
    pub leaf: Leaf,
    /// It goes before what its map already holds, which so keeps the last word.
    pub goes_first: bool,
}

/// What a scope's lock files list, by the position of the source.
#[derive(Default)]
pub struct Recorded<'a> {
    pub leaves: BTreeMap<usize, &'a [Leaf]>,
    /// What is spelled like ours, and was there before us.
    pub lookalikes: HashSet<(usize, &'a [String])>,
    /// Whether a lock file is from a release that marks its entries.
    pub is_marked: bool,
    pub has_lock: bool,
}

#[derive(Default)]
pub struct Recognised {
    /// Our leaves, with their sources, whether or not a lock file lists them.
    pub leaves: Vec<(usize, Leaf)>,
    /// Our subagents that are exactly as we wrote them, so that `leaves` has all of each.
    pub untouched: Vec<(usize, KeyPath)>,
    /// What is spelled like ours in a scope that shows no sign of us.
    pub lookalikes: Vec<(usize, KeyPath)>,
    pub doubts: Vec<Doubt>,
}

/// An entry that may be ours or the user's.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub source: usize,
    pub path: KeyPath,
    /// Otherwise `enable` may take it for the user's, and only a removal has to stop.
    pub stops_enable: bool,
}
