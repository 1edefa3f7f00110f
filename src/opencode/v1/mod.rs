//! The dialect of OpenCode 1.14 and later.

pub(super) mod block;
pub(super) mod built_in;
pub(super) mod layer;
pub(super) mod markdown;
mod merge;
mod read;
pub(super) mod server_entry;

use serde_json::json;

use super::cost::{Cost, Listed};
use super::{Agent, Config, Dialect, Sources};
use crate::base::error::Result;

pub struct V1;

impl Dialect for V1 {
    fn resolve(&self, sources: &Sources) -> Result<Config> {
        merge::resolve(sources)
    }

    fn costs(&self, agent: &Agent, servers: &[Listed]) -> Vec<Cost> {
        servers.iter().map(|server| server.in_full(agent)).collect()
    }

    fn delegation_call(&self, subagent: &str, title: &str, prompt: &str) -> String {
        format!(
            "task({})",
            json!({ "subagent_type": subagent, "description": title, "prompt": prompt })
        )
    }

    fn script_path(&self, _: &Config, _: &str, _: &str) -> Option<String> {
        None
    }

    fn reloads_config(&self) -> bool {
        false
    }
}
