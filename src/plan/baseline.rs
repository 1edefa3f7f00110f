//! The config as the user wrote it: the sources with our edits undone.

use super::install::{Install, InstalledFile};
use crate::base::error::Result;
use crate::document::KeyPath;
use crate::opencode::{Source, Sources, spelling};

/// `sources` without anything that these installs, or the npm plugin before them, wrote.
/// What the user has added to our entries goes with them, as it means nothing alone.
pub fn baseline(sources: &Sources, installs: &[Install]) -> Result<Sources> {
    let mut bare = sources.clone();
    for file in installs.iter().flat_map(|install| &install.files) {
        bare.set(file.source, &without_edited_entries(file, &file.undone)?);
    }
    let subagents: Vec<&str> =
        installs.iter().flat_map(Install::subagents).map(|(name, _)| name).collect();
    remove_adjustments(&mut bare, &subagents)?;
    Ok(bare)
}

pub fn without_edited_entries(file: &InstalledFile, undone: &Source) -> Result<Source> {
    without(undone, file.edited.iter().map(|label| label.entry.clone()))
}

/// Takes out the entries by which the user adjusts these subagents of ours from other files.
pub fn remove_adjustments(sources: &mut Sources, subagents: &[&str]) -> Result<()> {
    for index in 0..sources.list.len() {
        let entries =
            subagents.iter().filter_map(|name| spelling::adjustment(&sources.list[index], name));
        let source = without(&sources.list[index], entries)?;
        if source.text() != sources.list[index].text() {
            sources.set(index, &source);
        }
    }
    Ok(())
}

fn without(source: &Source, entries: impl Iterator<Item = KeyPath>) -> Result<Source> {
    let entries: Vec<KeyPath> = entries.collect();
    if entries.is_empty() {
        return Ok(source.clone());
    }
    let mut maps: Vec<&[String]> = entries.iter().map(|entry| &entry[..entry.len() - 1]).collect();
    maps.dedup();
    let mut document = source.document();
    for map in maps {
        let is_doomed =
            |key: &String| entries.iter().any(|entry| entry.split_last() == Some((key, map)));
        document
            .remove_members(map, |member| is_doomed(&member.key))
            .map_err(|fault| source.error(&fault))?;
    }
    Ok(source.with_text(Some(&document.text)))
}
