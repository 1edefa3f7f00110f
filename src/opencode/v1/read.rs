//! Turns one source into the layer that it contributes, once.

use super::layer::Layer;
use super::{block, markdown};
use crate::base::error::Result;
use crate::document::{BOM, jsonc};
use crate::opencode::expect::{Checked, Field};
use crate::opencode::{Format, Major, Source, Sources};

/// What the source at `index` contributes on version 1.
pub fn layer(sources: &Sources, index: usize) -> Result<&Layer> {
    let source = &sources.list[index];
    source.check_is_readable()?;
    let hint = "OpenCode cannot load this either; correct it, then run the command again";
    let read = || {
        read(sources, source).map_err(|fault| match source.outline() {
            None if source.is_lossy => source.not_utf8(),
            _ => source.error(&fault).hint(hint),
        })
    };
    source.content.v1_layer.get_or_init(read).as_ref().map_err(Clone::clone)
}

/// What one source contributes.
fn read(sources: &Sources, source: &Source) -> Checked<Layer> {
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
