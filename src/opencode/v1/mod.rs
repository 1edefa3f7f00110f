//! The dialect of OpenCode 1.14 and later.

mod block;
mod built_in;
pub mod first_release;
mod layer;
mod markdown;
mod merge;
mod places;
mod recognise;
mod server_entry;
mod settings;
pub mod signs;
mod spell;
mod subagent;

pub(super) use layer::Layer;

use super::expect::{Checked, Field};
use super::{
    Config, Dialect, Format, Intent, Leaf, Recognised, Recorded, Scope, Site, Source, Sources,
    Write,
};
use crate::base::error::Result;
use crate::document::{BOM, KeyPath, jsonc, key_path};

pub struct V1;

impl Dialect for V1 {
    fn resolve(&self, sources: &Sources) -> Result<Config> {
        merge::resolve(sources)
    }

    fn spell(&self, site: &Site, intent: &Intent, attempt: usize) -> Result<Option<Vec<Write>>> {
        spell::spell(site, intent, attempt)
    }

    fn recognise(&self, sources: &Sources, scope: &Scope, recorded: &Recorded) -> Recognised {
        recognise::recognise(sources, scope, recorded)
    }

    fn optional_setting(&self, leaf: &Leaf) -> Option<String> {
        subagent::optional_setting(leaf.keys())
    }

    fn is_marker(&self, leaf: &Leaf) -> bool {
        leaf.keys().last().is_some_and(|key| signs::is_subagent_sign(key) || key == signs::MANAGED)
    }

    fn is_checksum(&self, leaf: &Leaf) -> bool {
        leaf.keys().last().is_some_and(|key| signs::is_checksum(key))
    }

    fn description<'a>(&self, source: &'a Source, leaf: &Leaf) -> Option<&'a str> {
        let root = source.outline().filter(|_| leaf.keys() == ["description"])?;
        root.at(&leaf.path).filter(|_| leaf.is_intact(root))?.as_str()
    }

    fn adjustment(&self, sources: &Sources, source: usize, agent: &str) -> Option<KeyPath> {
        let source = Some(&sources.list[source]).filter(|source| source.format == Format::Json)?;
        let entry = source.outline()?.at(&["agent", agent])?;
        entry.get("mode").or(entry.get("prompt")).is_none().then(|| key_path(&["agent", agent]))
    }
}

/// What one source contributes.
pub(super) fn read(sources: &Sources, source: &Source) -> Checked<Layer> {
    let Some(text) = source.text() else { return Ok(Layer::default()) };
    match &source.format {
        Format::Json if text.is_empty() || **text == *BOM => Ok(Layer::default()),
        Format::Json => sources.read_json(source, Layer::read),
        Format::Agent(name) => markdown::agent(text, name),
        Format::Mode(name) => Ok(markdown::mode(text, name)),
        Format::Command(name) => markdown::command(text, name),
        Format::Permission => Ok(read_permission(text).unwrap_or_default()),
        Format::Tool(_) => Ok(Layer::default()),
    }
}

/// OpenCode skips the variable when it is not plain JSON.
fn read_permission(text: &str) -> Option<Layer> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
    let root = jsonc::parse(text).ok().filter(|root| root.as_map().is_some())?;
    let permission = block::Block::read_permission(&Field::root(&root)).ok()?;
    Some(Layer { permission, ..Layer::default() })
}
