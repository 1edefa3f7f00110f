//! All the sources of a config together, and views of them with some texts changed or left out.

use super::expect::Checked;
use super::source::{Content, Format, Level, Source};
use super::{Major, Scope};
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::fs;
use crate::base::maps::HashMap;
use crate::document::{Fault, Node, jsonc};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What each `{file:}` held when it was read, or why it could not be.
pub(super) type Included = HashMap<PathBuf, Result<String, String>>;

/// Every source of either version, weakest first. Copies that differ in their texts keep the same positions.
#[derive(Clone)]
pub struct Sources {
    pub list: Vec<Source>,
    pub(super) env: Arc<Env>,
    pub(super) included: Arc<Included>,
}

impl Sources {
    pub fn global_scope(&self) -> Scope {
        Scope::global(&self.env)
    }

    /// A source's path as a message spells it.
    pub fn show(&self, source: &Source) -> String {
        self.env.show(&source.path)
    }

    pub fn position(&self, path: &Path) -> Option<usize> {
        self.list
            .iter()
            .position(|source| source.path == path && source.level != Level::Environment)
    }

    /// The existing files that `scope` may edit, each with its position.
    pub fn files_of<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = (usize, &'a Source)> {
        self.list.iter().enumerate().filter(|(_, source)| {
            source.exists() && source.level != Level::Environment && scope.owns(&source.path)
        })
    }

    pub(super) fn custom_tools(&self) -> Vec<String> {
        let name = |source: &Source| match &source.format {
            Format::Tool(name) if source.exists() => Some(name.clone()),
            _ => None,
        };
        self.list.iter().filter_map(name).collect()
    }

    /// Fills in the placeholders of a JSON source, and has `read` make sense of the result.
    /// `read` is told whether a value was pasted in, and so may be a secret, and where an offset
    /// is in the source. `absent` stands for a `{file:}` that does not exist.
    pub(super) fn read_json<T>(
        &self,
        source: &Source,
        absent: Option<&str>,
        read: impl Fn(&Node, &dyn Fn(&Node) -> bool, &dyn Fn(usize) -> usize) -> Checked<T>,
    ) -> Checked<T> {
        let missing = || {
            absent.map(str::to_owned).ok_or_else(|| "the {file:} here does not exist".to_owned())
        };
        let filled = source
            .filled(&self.env, |path| self.included.get(&path).cloned().unwrap_or_else(missing))?;
        if let Some(root) = source.outline().filter(|_| filled.is_unchanged()) {
            return read(root, &|_| false, &|offset| offset);
        }
        jsonc::parse(&filled.text)
            .and_then(|root| {
                read(&root, &|node| filled.is_pasted(&node.range), &|offset| {
                    filled.raw_offset(offset)
                })
            })
            .map_err(|fault| Fault::new(filled.raw_offset(fault.offset), fault.cause))
    }

    /// Whether a file that decides rights has changed since it was read.
    pub fn differ_from_disk(&self) -> bool {
        let mut files = self.list.iter().filter(|source| {
            source.path.is_absolute()
                && source.check_is_readable().is_ok()
                && !matches!(source.format, Format::Command(_) | Format::Tool(_))
        });
        files.any(|source| {
            let text = fs::read_lossy(&source.path).map(|read| read.map(|(text, _)| text));
            !text.is_ok_and(|text| text.as_deref() == source.text().map(|known| &**known))
        })
    }

    /// The view that has only the sources that `is_seen` picks.
    #[must_use]
    pub fn only(&self, is_seen: impl Fn(&Source) -> bool) -> Self {
        let mut view = self.clone();
        for source in view.list.iter_mut().filter(|source| !is_seen(source)) {
            source.content = Arc::default();
            source.is_masked = true;
        }
        view
    }

    /// Gives the source at `index`, and every other link to its file, the text of `new`.
    pub fn set(&mut self, index: usize, new: &Source) {
        let same_file = |(_, source): &(usize, &mut Source)| source.real == new.real;
        for (position, source) in self.list.iter_mut().enumerate().filter(same_file) {
            if source.is_masked {
                continue;
            }
            source.content = if position == index {
                Arc::clone(&new.content)
            } else {
                Content::of(Ok(new.text().map(|text| &**text)))
            };
        }
    }

    pub fn set_text(&mut self, index: usize, text: Option<&str>) {
        self.set(index, &self.list[index].with_text(text));
    }

    /// A source that version 1 would read, and would not understand.
    pub fn first_for_version_2(&self) -> Option<&Source> {
        self.list.iter().find(|source| source.is_read_by(Major::V1) && source.needs_version_2())
    }
}
