//! Works out the new text of each real file, keeping what the user has changed in it.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use super::arrange::Arrangement;
use super::baseline::without_scaffold;
use super::difference::{FileChange, means_the_same};
use super::survey::Survey;
use super::{Situation, takeover};
use crate::document::{Patch, leaves};
use crate::error::Result;
use crate::opencode::{Config, Format, Sources};
use crate::receipt::{FileRecord, Origin, Receipt};
use crate::text::{fingerprint, listed};

const NEW_CONFIG: &str = "{\n  \"$schema\": \"https://opencode.ai/config.json\"\n}\n";

/// Applies each patch to its source, and returns what was done.
pub fn apply_patches(
    sources: &mut Sources,
    patches: &IndexMap<usize, Patch>,
) -> Result<BTreeMap<usize, FileRecord>> {
    let mut records = BTreeMap::new();
    for (index, patch) in patches {
        let source = &sources.list[*index];
        let mut document = source.document();
        let origin = if source.text.is_none() {
            NEW_CONFIG.clone_into(&mut document.text);
            Origin::Created
        } else if document.add_root() {
            Origin::Bare
        } else {
            Origin::Existing
        };
        let hint = "a placeholder supplies part of the file's structure; put only values in {env:} and {file:}";
        let edits = document.apply(patch).map_err(|fault| source.error(&fault).hint(hint))?;
        if edits.is_empty() {
            continue;
        }
        let (before, is_markdown) = (source.text.clone(), source.format != Format::Json);
        match sources.set_text(*index, Some(&document.text)) {
            // OpenCode rereads faulty front matter line by line, which an inline map does not survive.
            // The edit then counts as one that had no effect, and the plan tries another.
            Err(_) if is_markdown => sources.set_text(*index, before.as_deref())?,
            Err(error) => return Err(error),
            Ok(()) => {
                let original = before.filter(|_| is_markdown).map(|text| fingerprint(&text));
                records.insert(*index, FileRecord { origin, original, edits });
            }
        }
    }
    Ok(records)
}

pub struct Rewrite<'a> {
    situation: &'a Situation<'a>,
    survey: &'a Survey,
    /// The receipt as the survey left it.
    old: &'a Receipt,
    sources: Sources,
    records: BTreeMap<usize, FileRecord>,
    /// The files in the order in which to write them.
    order: Vec<usize>,
}

impl<'a> Rewrite<'a> {
    pub fn new(situation: &'a Situation<'a>, survey: &'a Survey, old: &'a Receipt) -> Self {
        Self {
            situation,
            survey,
            old,
            sources: situation.sources.clone(),
            records: BTreeMap::new(),
            order: Vec::new(),
        }
    }

    pub fn enable(&mut self, arrangement: &Arrangement) -> Result<Receipt> {
        self.undo(false, None)?;
        for (index, new) in apply_patches(&mut self.sources, &arrangement.draft.patches)? {
            self.records
                .entry(index)
                .or_insert(FileRecord { edits: Vec::new(), original: new.original, ..new })
                .edits
                .extend(new.edits);
        }
        self.records
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|index| self.keep_if_alike(index))?;
        // Subagents come before the disables that rely on them.
        self.order = arrangement.draft.patches.keys().copied().collect();
        Ok(Receipt { files: self.files(), ..arrangement.receipt.clone() })
    }

    /// Where only layout or position would change, the file and its record stay as they are.
    fn keep_if_alike(&mut self, index: usize) -> Result<()> {
        let (old, new) = (&self.situation.sources.list[index], &self.sources.list[index]);
        if old.text.is_some() && means_the_same(&old.document(), &new.document()) {
            self.sources.set_text(index, old.text.as_deref())?;
            let written =
                |record: &FileRecord| leaves(&record.edits).into_iter().collect::<HashMap<_, _>>();
            let earlier = self.old.files.get(&self.name_of(index)).filter(|_| !self.old.pending);
            if let Some(earlier) =
                earlier.filter(|earlier| written(earlier) == written(&self.records[&index]))
            {
                self.records.insert(index, earlier.clone());
            }
        }
        Ok(())
    }

    /// Takes out our edits, except for our own server if `keep_server`.
    pub fn withdraw(&mut self, mut receipt: Receipt, keep_server: bool) -> Result<Receipt> {
        self.undo(true, receipt.own_server.as_deref().filter(|_| keep_server))?;
        // Disables go before the subagents that they rely on.
        let holds_subagents = |index: &usize| {
            receipt.subagents.values().any(|record| {
                self.situation.install.source_of(&self.sources, &record.file) == Some(*index)
            })
        };
        self.order = (0..self.sources.list.len()).filter(|index| !holds_subagents(index)).collect();
        receipt.subagents.retain(|name, _| self.survey.edited.contains_key(name));
        receipt.servers.values_mut().for_each(|record| record.proxied = false);
        Ok(Receipt { enabled: false, files: self.files(), ..receipt })
    }

    /// When `withdrawing`, an edited subagent keeps our rules, and the bars that guard it.
    fn undo(&mut self, withdrawing: bool, own_server: Option<&str>) -> Result<()> {
        let Situation { install, sources, .. } = self.situation;
        let stays = |name: &str| withdrawing && self.survey.edited.contains_key(name);
        for (index, _, record) in install.records(sources) {
            let spare = |path: &[String]| match path {
                [block, name] if block == "mcp" => {
                    own_server == Some(name)
                        || self.survey.edited_servers.contains(&(index, name.clone()))
                }
                [block, name] if block == "agent" => stays(name),
                [.., rules, _, name] => rules == "permission" && stays(name),
                _ => false,
            };
            let source = &self.sources.list[index];
            let mut document = source.document();
            if document.lacks_root() {
                continue;
            }
            let edits =
                document.undo(&record.edits, &spare).map_err(|fault| source.error(&fault))?;
            let text = without_scaffold(document, record.origin);
            if !edits.is_empty() || (record.origin == Origin::Created && text.is_some()) {
                self.records.insert(index, FileRecord { edits, ..record.clone() });
            }
            self.sources.set_text(index, text.as_deref())?;
        }
        takeover::strip(&mut self.sources, install, takeover::Customised::Keep)?;
        takeover::unload(&mut self.sources, install)
    }

    fn name_of(&self, index: usize) -> String {
        self.situation.install.scope.relative(&self.sources.list[index].path).unwrap_or_default()
    }

    fn files(&self) -> BTreeMap<String, FileRecord> {
        self.records.iter().map(|(index, record)| (self.name_of(*index), record.clone())).collect()
    }

    pub fn config(&self) -> Result<Config> {
        self.sources.resolve()
    }

    /// What stays because the user changed it. A sync mentions only subagents whose server is gone.
    pub fn notes(&self, receipt: &Receipt, after: &Config, withdrawing: bool) -> Vec<String> {
        let mut notes = Vec::new();
        let is_gone = |name: &String| {
            receipt
                .subagents
                .get(name)
                .is_some_and(|record| !after.servers.contains_key(&record.server))
        };
        for (name, index) in
            self.survey.edited.iter().filter(|(name, _)| withdrawing || is_gone(name))
        {
            notes.push(format!(
                "Kept the subagent {name} in {}, because you changed it.",
                self.name_of(*index)
            ));
        }
        if withdrawing {
            let servers = self
                .survey
                .edited_servers
                .iter()
                .map(|(index, name)| (*index, format!("mcp.{name}")));
            let leaves =
                self.survey.overridden.iter().map(|leaf| (leaf.source, leaf.path.join(".")));
            let mut kept: BTreeMap<usize, Vec<String>> = BTreeMap::new();
            servers
                .chain(leaves)
                .for_each(|(index, path)| kept.entry(index).or_default().push(path));
            for (index, mut paths) in kept {
                paths.sort();
                notes.push(format!(
                    "Kept what you changed in {}: {}.",
                    self.name_of(index),
                    listed(paths)
                ));
            }
        }
        notes
    }

    pub fn changes(&self) -> Vec<FileChange> {
        let mut indexes: Vec<usize> = (0..self.sources.list.len()).collect();
        indexes.sort_by_key(|index| {
            self.order.iter().position(|first| first == index).unwrap_or(usize::MAX)
        });
        let mut changes: Vec<FileChange> = Vec::new();
        let mut written = Vec::new();
        for index in indexes {
            let (old, new) = (&self.situation.sources.list[index], &self.sources.list[index]);
            if old.text != new.text && !written.contains(&&old.real) {
                written.push(&old.real);
                let records = self
                    .old
                    .files
                    .get(&self.name_of(index))
                    .into_iter()
                    .chain(self.records.get(&index));
                let ours = records.flat_map(|record| leaves(&record.edits)).collect::<Vec<_>>();
                changes.push(FileChange::between(old, new, &ours));
            }
        }
        changes
    }
}
