//! Makes edits in a file's text and undoes them, keeping its record in step.

use serde_json::Value as Json;

use crate::base::error::{Error, Result};
use crate::base::maps::{HashMap, HashSet, IndexMap};
use crate::document::{self, Document, Edit, Fault, Node, Patch, walk};
use crate::install::{FileRecord, Origin};
use crate::opencode::{Change, Format, Leaf, Source, Sources, Write};

pub const NEW_CONFIG: &str = "{\n  \"$schema\": \"https://opencode.ai/config.json\"\n}\n";

/// Each edited source's record, in the order of the first edit in it.
pub type Records = IndexMap<usize, FileRecord>;

/// Makes the edits that are not there yet.
pub fn apply(sources: &mut Sources, writes: &[Write]) -> Result<Records> {
    let mut by_source: IndexMap<usize, Vec<&Write>> = IndexMap::default();
    writes.iter().for_each(|write| by_source.entry(write.source).or_default().push(write));
    let mut records = Records::default();
    for (index, writes) in by_source {
        let source = sources.list[index].clone();
        let mut document = source.document();
        let origin = if !source.exists() {
            NEW_CONFIG.clone_into(&mut document.text);
            Origin::Created
        } else if document.add_root() {
            Origin::Bare
        } else {
            Origin::Existing
        };
        // Valid YAML can be beyond our editor, as an anchor is. An edit that does not work there
        // counts as one that had no effect, and the plan tries another.
        let is_markdown = source.format != Format::Json;
        let readers = if is_markdown { sources.readers_of(index) } else { 0 };
        let edits = match document.apply(&patch_of(&writes)) {
            Ok(edits) if !edits.is_empty() => edits,
            Err(fault) if !is_markdown => return Err(wrong_shape(&source, &fault)),
            _ => continue,
        };
        sources.set_text(index, Some(&document.text));
        if is_markdown && sources.readers_of(index) < readers {
            sources.set(index, &source);
        } else {
            records.insert(index, FileRecord { origin, ..record_of(edits, &writes) });
        }
    }
    Ok(records)
}

fn wrong_shape(source: &Source, fault: &Fault) -> Error {
    source.error(fault).hint(
        "mcp-triage edits there, so write it out as an object; {env:} and {file:} may supply only values",
    )
}

fn patch_of(writes: &[&Write]) -> Patch {
    let mut patch = Patch::default();
    for Write { leaf, goes_first, .. } in writes {
        let Some((key, map)) = leaf.path.split_last() else { continue };
        match &leaf.change {
            Change::Add(value) => patch.add(map, key, value.clone()),
            Change::AddProse(prose) => patch.add(map, key, prose.text.clone()),
            Change::Replace { now, .. } => patch.replace(&leaf.path, now.clone()),
            Change::Prefix(items) => patch.prefix(&leaf.path, items.clone()),
            Change::Append(item) => patch.append(map, item.clone()),
        }
        if *goes_first {
            patch.add_in_front_of(map);
        }
    }
    patch
}

/// Labels what was really written. A value that two intents ask for belongs to the first.
fn record_of(edits: Vec<Edit>, writes: &[&Write]) -> FileRecord {
    let wanted: HashMap<&[String], &Leaf> =
        writes.iter().rev().map(|write| (&write.leaf.path[..], &write.leaf)).collect();
    let mut record = FileRecord::default();
    for Edit { mut at, change } in edits {
        let leaf = wanted.get(&at[..]).copied().cloned();
        match change {
            document::Change::Add { members, gap } => {
                record.gaps.extend(gap.map(|gap| (at.clone(), gap)));
                walk(&mut at, &members, &mut |path, value: &Json| match wanted.get(path) {
                    Some(leaf) => record.leaves.push((*leaf).clone()),
                    None => record
                        .created
                        .extend((value.is_object() || value.is_array()).then(|| path.to_vec())),
                });
            }
            document::Change::Replace { was, now } => {
                record
                    .leaves
                    .extend(leaf.map(|leaf| Leaf { change: Change::Replace { was, now }, ..leaf }));
            }
            document::Change::Prefix { .. } => record.leaves.extend(leaf),
            document::Change::Append { items } => {
                let path = |item: &Json| [&at[..], &[item.to_string()]].concat();
                let leaves = items.iter().filter_map(|item| wanted.get(&path(item)[..]).copied());
                record.leaves.extend(leaves.cloned());
            }
        }
    }
    record
}

/// Refuses a file in which a map that held our leaves has become something else.
pub fn check_shapes(source: &Source, root: &Node, record: &FileRecord) -> Result<()> {
    let maps: HashSet<&[String]> = (record.leaves.iter())
        .flat_map(|leaf| {
            let is_item = matches!(leaf.change, Change::Append(_));
            (1..leaf.path.len() - usize::from(is_item)).map(|depth| &leaf.path[..depth])
        })
        .collect();
    let is_wrong = |node: &&Node| {
        node.as_map().is_none() && !matches!(node.as_str(), Some("allow" | "ask" | "deny"))
    };
    let wrong = maps.into_iter().filter_map(|map| Some((map, root.at(map).filter(is_wrong)?)));
    wrong.min_by_key(|(_, node)| node.range.start).map_or(Ok(()), |(map, node)| {
        let cause = format!("`{}` must be an object", map.join("."));
        Err(wrong_shape(source, &Fault::new(node.range.start, cause)))
    })
}

/// The file without those of its record's leaves that are intact and not spared.
pub fn undo(
    source: &Source,
    record: &FileRecord,
    is_spared: impl Fn(&Leaf) -> bool,
) -> Result<Source> {
    let Some(root) = source.try_outline()? else { return Ok(source.clone()) };
    let mut document = source.document();
    document.undo(root, &record.edits(root, is_spared)).map_err(|fault| source.error(&fault))?;
    Ok(source.with_text(without_scaffold(document, record.origin).as_deref()))
}

/// What is left of a record once its file has been undone to `undone`.
pub fn remainder(record: &FileRecord, undone: &Source) -> FileRecord {
    let mut left = undone.outline().map(|root| record.remainder(root)).unwrap_or_default();
    if left.origin == Origin::Bare && left.leaves.is_empty() && left.created.is_empty() {
        left.origin = Origin::Existing;
    }
    left
}

/// The text of an undone file, less the root that we gave it. `None` if we made the file.
fn without_scaffold(mut document: Document, origin: Origin) -> Option<String> {
    match origin {
        Origin::Existing => {}
        Origin::Created if document.holds_only(&["$schema"]) => return None,
        Origin::Created => {}
        // OpenCode adds `$schema` to our braces, which it would not have done to an empty file.
        Origin::Bare
            if !document.remove_root()
                && document.holds_only(&["$schema"])
                && document.text.trim_start().starts_with('{') =>
        {
            document.text.clear();
        }
        Origin::Bare => {}
    }
    Some(document.text)
}
