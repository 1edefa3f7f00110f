//! The dialect of OpenCode 2.

pub(super) mod built_in;
pub mod code_mode;
pub(super) mod layer;
mod merge;
mod policies;
mod read;
mod server_entry;
pub(super) mod signature;

use serde_json::json;
pub use signature::path as script_path;

use super::cost::{Cost, Listed};
use super::{Agent, Config, Dialect, Sources, names};
use crate::base::error::Result;

pub struct V2;

impl Dialect for V2 {
    fn resolve(&self, sources: &Sources) -> Result<Config> {
        merge::resolve(sources)
    }

    fn costs(&self, agent: &Agent, servers: &[Listed]) -> Vec<Cost> {
        code_mode::costs(agent, servers)
    }

    fn delegation_call(&self, subagent: &str, title: &str, prompt: &str) -> String {
        format!(
            "subagent({})",
            json!({ "agent": subagent, "description": title, "prompt": prompt })
        )
    }

    fn script_path(&self, config: &Config, server: &str, tool: &str) -> Option<String> {
        let is_scripted = config.servers.get(server).is_none_or(|server| server.uses_code_mode)
            && code_mode::is_on_for(config.main_agent());
        is_scripted.then(|| signature::path(&names::stem(server), tool))
    }

    fn reloads_config(&self) -> bool {
        true
    }
}
