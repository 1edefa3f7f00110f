//! The dialect of OpenCode 1.14 and later.

pub(super) mod block;
pub(super) mod built_in;
pub(super) mod layer;
pub(super) mod markdown;
mod merge;
pub(super) mod server_entry;

pub(super) use layer::Layer;
use serde_json::json;

use super::cost::{Cost, Listed};
use super::expect::{Checked, Field};
use super::{Agent, Config, Dialect, Format, Major, Source, Sources};
use crate::base::error::Result;
use crate::document::{BOM, jsonc};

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

/// What one source contributes.
pub(super) fn read(sources: &Sources, source: &Source) -> Checked<Layer> {
    let Some(text) = source.text().filter(|_| source.is_read_by(Major::V1)) else {
        return Ok(Layer::default());
    };
    match &source.format {
        Format::Json if text.is_empty() || **text == *BOM => Ok(Layer::default()),
        Format::Json => {
            sources.read_json(source, None, |root, pasted, _| Layer::read(root, pasted))
        }
        Format::Agent(name) => markdown::agent(text, name),
        Format::Mode(name) => Ok(markdown::mode(text, name)),
        Format::Permission => Ok(read_permission(text).unwrap_or_default()),
        Format::Command(_) | Format::Tool(_) => Ok(Layer::default()),
    }
}

/// OpenCode skips the variable when it is not plain JSON.
fn read_permission(text: &str) -> Option<Layer> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
    let root = jsonc::parse(text).ok().filter(|root| root.as_map().is_some())?;
    let permission = block::Block::read_permission(&Field::root(&root)).ok()?;
    Some(Layer { permission, ..Layer::default() })
}
