//! Brings one config from the entries that it has to those that it should have. What is right
//! already stays where and as it is, so that a diff shows only what changed.

use super::entries::Entries;
use super::find::Found;
use super::receipt::{ConfigRecord, Origin};
use crate::base::error::{Error, Result};
use crate::document::{Change, Document, Edit, EmptyMaps, Fault, KeyPath, Patch};
use crate::opencode::Source;

const NEW_CONFIG: &str = "{\n  \"$schema\": \"https://opencode.ai/config.json\"\n}\n";

/// The edited file, and what its lock file must know to undo that.
pub fn edit(
    file: &Source,
    found: Option<&Found>,
    wanted: &Entries,
) -> Result<(Source, ConfigRecord)> {
    let none = Entries::default();
    let ours = found.map_or(&none, |found| &found.ours);
    let listed = found.and_then(|found| found.record.as_ref());
    let mut record = listed.cloned().unwrap_or_default();
    let mut document = file.document();
    if !wanted.is_empty() {
        if !file.exists() {
            NEW_CONFIG.clone_into(&mut document.text);
            record.origin = Origin::Created;
        } else if document.add_root() {
            record.origin = Origin::Bare;
        } else if found.is_some_and(|found| found.is_unlisted)
            && !edit(file, found, &none)?.0.exists()
        {
            // The record that said so was lost, and the next removal will go by this one.
            record.origin = Origin::Created;
        }
    }
    let mut empty_maps: EmptyMaps = record.empty_maps.into_iter().collect();
    change(&mut document, ours, wanted, &mut empty_maps)
        .map_err(|fault| wrong_shape(file, &fault))?;
    empty_maps.retain(|map, _| wanted.values.keys().any(|path| path.starts_with(map)));
    record.empty_maps = empty_maps.into_iter().collect();
    let timeout =
        wanted.values.iter().find(|(path, _)| path.last().is_some_and(|key| key == "timeout"));
    record.timeout = timeout.and_then(|(_, value)| value.as_u64());
    if !wanted.is_empty() {
        return Ok((file.with_text(Some(&document.text)), record));
    }
    // Without its record, a config that is left just as we create one is taken to be ours.
    if !ours.is_empty()
        && document.text == NEW_CONFIG
        && found.is_some_and(|found| found.is_unlisted)
    {
        record.origin = Origin::Created;
    }
    Ok((file.with_text(without_scaffold(document, record.origin).as_deref()), record))
}

/// Adding comes before taking out, so that a map which keeps some entry of ours keeps its place.
fn change(
    document: &mut Document,
    ours: &Entries,
    wanted: &Entries,
    empty_maps: &mut EmptyMaps,
) -> Result<(), Fault> {
    let outdated =
        ours.wrappers.iter().filter(|(path, words)| wanted.wrappers.get(*path) != Some(words));
    let unwrapping: Vec<Edit> = outdated
        .map(|(path, words)| Edit {
            at: path.clone(),
            change: Change::Prefix { items: words.clone() },
        })
        .collect();
    if !unwrapping.is_empty() {
        document.undo(&document.outline()?, &unwrapping)?;
    }

    let mut patch = Patch::default();
    let mut is_needed =
        wanted.values.iter().any(|(path, value)| ours.values.get(path) != Some(value));
    for (path, words) in &wanted.wrappers {
        if ours.wrappers.get(path) != Some(words) {
            patch.prefix(path, words.clone());
            is_needed = true;
        }
    }
    if is_needed {
        wanted.values.iter().for_each(|(path, value)| patch.set(path, value.clone()));
        empty_maps.extend(document.apply(&patch)?);
    }

    let unwanted: Vec<&KeyPath> =
        ours.values.keys().filter(|path| !wanted.values.contains_key(*path)).collect();
    if !unwanted.is_empty() {
        document.take_out(&unwanted, empty_maps)?;
    }
    Ok(())
}

fn wrong_shape(file: &Source, fault: &Fault) -> Error {
    file.error(fault).hint(
        "mcp-triage edits there, so write it out as an object; {env:} and {file:} may supply only values",
    )
}

/// The text of a file that has nothing of ours left, less the root that we gave it.
/// `None` if we made the file.
pub fn without_scaffold(mut document: Document, origin: Origin) -> Option<String> {
    match origin {
        Origin::Existing => {}
        Origin::Created => {
            if document.holds_only(&["$schema"]) {
                return None;
            }
        }
        Origin::Bare => {
            // OpenCode adds `$schema` to our braces, which it would not have done to an empty file.
            if !document.remove_root()
                && document.holds_only(&["$schema"])
                && document.text.trim_start().starts_with('{')
            {
                document.text.clear();
            }
        }
    }
    Some(document.text)
}
