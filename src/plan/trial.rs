//! The config that a set of edits leads to.

use super::context::Context;
use super::install::InstalledFile;
use super::rewrite::{self, Records};
use crate::base::error::Result;
use crate::base::maps::HashMap;
use crate::opencode::{Change, Config, Leaf, Sources, Write};

pub struct Trial {
    pub sources: Sources,
    pub records: Records,
    pub config: Config,
    /// The files had these very edits already.
    pub is_as_written: bool,
}

impl Trial {
    /// Makes the edits in the context's base.
    pub fn of(context: &Context, writes: &[Write]) -> Result<Self> {
        let mut sources = context.base_sources.clone();
        let records = rewrite::apply(&mut sources, writes)?;
        let dialect = context.dialect;
        let config =
            if records.is_empty() { context.base.clone() } else { dialect.resolve(&sources)? };
        Ok(Self { sources, records, config, is_as_written: false })
    }
}

/// A part's files, where the user has changed none of its entries. Most runs find nothing to do,
/// and then need not write every entry again to learn that.
pub struct AsWritten<'a> {
    pub files: Vec<&'a InstalledFile>,
    pub sources: Sources,
    pub config: &'a Config,
}

impl AsWritten<'_> {
    /// The files as they are, if they hold just these edits.
    pub fn trial(&self, writes: &[Write]) -> Option<Trial> {
        let mut wanted: HashMap<(usize, &[String]), &Leaf> = writes
            .iter()
            .rev()
            .map(|write| ((write.source, &write.leaf.path[..]), &write.leaf))
            .collect();
        for file in &self.files {
            let root = file.now.outline()?;
            for leaf in &file.record.leaves {
                let twin = wanted.remove(&(file.source, &leaf.path[..]))?;
                let is_same = match (&leaf.change, &twin.change) {
                    (Change::Replace { now, .. }, Change::Replace { now: wanted, .. }) => {
                        now == wanted
                    }
                    (own, wanted) => own == wanted,
                };
                (is_same && leaf.label == twin.label && leaf.is_intact(root)).then_some(())?;
            }
        }
        wanted.is_empty().then(|| Trial {
            sources: self.sources.clone(),
            records: self.files.iter().map(|file| (file.source, file.record.clone())).collect(),
            config: self.config.clone(),
            is_as_written: true,
        })
    }
}
