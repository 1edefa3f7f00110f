//! The config as the user wrote it: the sources with our edits undone.

use super::takeover;
use crate::document::{Document, Fault, Node, leaves};
use crate::error::Result;
use crate::opencode::{Scope, Source, Sources};
use crate::receipt::{FileRecord, Origin, Receipt};

/// A scope and its lock file.
#[derive(Clone, Debug)]
pub struct Install {
    pub scope: Scope,
    pub receipt: Receipt,
    /// `None` if there is no lock file.
    pub text: Option<String>,
    /// The receipt has followed a renamed file, which the lock file does not say yet.
    pub is_amended: bool,
}

impl Install {
    /// A scope that was never enabled. If the npm plugin is loaded, enabling it takes over.
    pub fn fresh(scope: Scope, sources: &Sources) -> Self {
        let plugin = takeover::is_loaded(sources).then(Vec::new);
        Self {
            scope,
            receipt: Receipt { plugin, ..Receipt::default() },
            text: None,
            is_amended: false,
        }
    }

    /// The position of the source that the lock file calls `file`.
    pub(super) fn source_of(&self, sources: &Sources, file: &str) -> Option<usize> {
        sources.position(&self.scope.root.join(file))
    }

    /// Each recorded file that may hold our edits, with its position.
    pub(super) fn records<'a>(
        &'a self,
        sources: &'a Sources,
    ) -> impl Iterator<Item = (usize, &'a str, &'a FileRecord)> {
        self.receipt.files.iter().filter_map(|(file, record)| {
            let index = self.source_of(sources, file)?;
            let source = &sources.list[index];
            // A takeover that was cut short lists entries that the plugin's own resemble.
            let is_unwritten = takeover::has_entries(source, &self.receipt);
            (source.text.is_some() && !is_unwritten).then_some((index, file.as_str(), record))
        })
    }

    /// The entries of `file` that only make sense whole: our subagents, and our entries under
    /// `mcp`. Half of one would be an unrestricted agent, or a config that OpenCode rejects.
    pub(super) fn wholes(&self, file: &str, record: &FileRecord, root: &Node) -> Vec<[String; 2]> {
        let mut wholes = Vec::new();
        let created =
            record.edits.iter().filter(|edit| edit.at.len() < 2).cloned().collect::<Vec<_>>();
        for (path, _) in leaves(&created) {
            if let [block, name, ..] = &path[..]
                && block == "mcp"
            {
                wholes.push([block.clone(), name.clone()]);
            }
        }
        for (path, value) in leaves(&record.edits) {
            // An agent that keeps nothing of ours but the mode is the user's own, under the same name.
            if let [block, name, key, ..] = &path[..]
                && block == "agent"
                && key != "mode"
                && wholes.last().is_none_or(|[_, last]| last != name)
                && self.receipt.subagents.get(name).is_some_and(|subagent| subagent.file == file)
                && root.at(&path).is_some_and(|node| node.equals(&value))
            {
                wholes.push([block.clone(), name.clone()]);
            }
        }
        wholes.dedup();
        wholes
    }
}

/// `sources` without anything that these installs, or the npm plugin before them, wrote.
pub fn baseline<'a>(
    sources: &Sources,
    installs: impl IntoIterator<Item = &'a Install>,
) -> Result<Sources> {
    let mut bare = sources.clone();
    for install in installs {
        for (index, file, record) in install.records(sources) {
            let source = &bare.list[index];
            let text =
                stripped(install, file, record, source).map_err(|fault| source.error(&fault))?;
            bare.set_text(index, text.as_deref())?;
        }
        takeover::strip(&mut bare, install, takeover::Customised::Remove)?;
    }
    Ok(bare)
}

fn stripped(
    install: &Install,
    file: &str,
    record: &FileRecord,
    source: &Source,
) -> Result<Option<String>, Fault> {
    let mut document = source.document();
    if document.lacks_root() {
        return Ok(Some(document.text));
    }
    let wholes = install.wholes(file, record, &document.outline()?);
    document.undo(&record.edits, &|_| false)?;
    let residue = document.outline()?;
    if wholes.iter().any(|whole| residue.at(whole).is_some()) {
        for block in ["agent", "mcp"] {
            document.remove_members(&[block], |member| {
                wholes.iter().any(|whole| *whole == [block, &member.key])
            })?;
        }
    }
    Ok(without_scaffold(document, record.origin))
}

/// The text of an undone file, less the root that we gave it. `None` if we made the file.
pub(super) fn without_scaffold(mut document: Document, origin: Origin) -> Option<String> {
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
