//! Turns one source into the layer that it contributes, once.

use super::layer::{AgentEntry, Layer, Lost};
use crate::base::error::Result;
use crate::document::{Fault, Node};
use crate::opencode::Major;
use crate::opencode::expect::Field;
use crate::opencode::v1::markdown;
use crate::opencode::{AgentMode, Format, Source, Sources};

const COMMON_KEYS: [&str; 7] =
    ["variant", "model", "description", "mode", "hidden", "color", "steps"];
const NATIVE_KEYS: [&str; 4] = ["permissions", "request", "system", "disabled"];

pub fn layer(sources: &Sources, index: usize) -> Result<&Layer> {
    let source = &sources.list[index];
    source.check_is_readable()?;
    Ok(source.content.v2_layer.get_or_init(|| read(sources, source)))
}

/// Whether keys of the old shape would be ignored in this front matter, or would cost it its model.
fn has_native_front_matter(root: &Node) -> bool {
    let keys = root.as_map().map(|map| map.entries()).unwrap_or_default();
    let has_variant = root.get("model").and_then(Node::as_str).is_some_and(|id| id.contains('#'));
    NATIVE_KEYS.iter().any(|key| keys.contains_key(key))
        || (has_variant && keys.keys().all(|key| COMMON_KEYS.contains(key)))
}

fn read(sources: &Sources, source: &Source) -> Layer {
    let Some(text) = source.text() else { return Layer::default() };
    let mut layer = Layer::default();
    match &source.format {
        Format::Json if source.document().lacks_root() || text.trim().is_empty() => {}
        Format::Json => {
            let whole = sources.read_json(source, Some(""), |root, pasted, locate| {
                let mut layer = Layer::of_json(&Field::root(root), pasted)?;
                layer
                    .skipped
                    .iter_mut()
                    .for_each(|skipped| skipped.fault.offset = locate(skipped.fault.offset));
                Ok(layer)
            });
            return layer.keep("the whole file", Lost::Rules, whole).unwrap_or(layer);
        }
        Format::Agent(name) | Format::Mode(name) => {
            let data = markdown::data(text, Major::V2)
                .ok_or_else(|| Fault::new(0, "its YAML does not parse"));
            let entry = data.and_then(|data| {
                AgentEntry::read(&Field::root(&data), has_native_front_matter(&data), &|_| false)
            });
            if let Some(mut entry) = layer.keep(&format!("the agent `{name}`"), Lost::Rules, entry)
            {
                if matches!(source.format, Format::Mode(_)) {
                    entry.common.mode = Some(AgentMode::Primary);
                }
                layer.agents.insert(name.clone(), entry);
            }
        }
        Format::Permission | Format::Command(_) | Format::Tool(_) => {}
    }
    layer
}
