//! What differs between the versions of OpenCode.

use super::cost::{Cost, Listed};
use super::{Agent, Config, Sources};
use crate::base::error::Result;

pub trait Dialect: Sync {
    /// Reads and merges the sources.
    fn resolve(&self, sources: &Sources) -> Result<Config>;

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
