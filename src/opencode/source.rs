//! The files and variables that make up a config.
//!
//! A source that cannot be read or understood is no error until someone asks what it means,
//! so that `uninstall` works beside it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::expect::Checked;
use super::placeholder::{self, Substituted};
use super::{Major, Scope, v1, v2};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fs;
use crate::base::maps::HashMap;
use crate::base::text::line_at;
use crate::document::{Document, Fault, Node, Syntax, jsonc};

/// All but the first two hold the name that the file's path gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    Json,
    /// The `OPENCODE_PERMISSION` variable.
    Permission,
    Agent(String),
    Mode(String),
    Command(String),
    /// A script that defines the tool `NAME` or tools `NAME_*`. It is not read.
    Tool(String),
}

/// Whose settings a source holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Project,
    /// The person's or the machine's.
    User,
    /// An `OPENCODE_*` variable supplies or names it, perhaps for one run only.
    Environment,
}

#[derive(Clone)]
pub struct Source {
    /// A file's path, or the name of an environment variable.
    pub path: PathBuf,
    /// The file behind any links.
    pub real: PathBuf,
    pub format: Format,
    pub level: Level,
    /// The file is not UTF-8. Its text is what OpenCode makes of it, and must not be written back.
    pub is_lossy: bool,
    /// It is left out of this view of the config, as if it did not exist.
    pub is_masked: bool,
    pub(super) is_read_by_v1: bool,
    /// Its place among the sources of version 2, which reads other files, and in another order.
    pub(super) v2_rank: Option<usize>,
    pub(super) content: Arc<Content>,
}

/// A text, and what it was parsed to. Copies of a source share it.
#[derive(Default)]
pub(super) struct Content {
    text: Option<Arc<str>>,
    unreadable: Option<Error>,
    outline: OnceLock<Result<Node, Fault>>,
    layer: OnceLock<Result<v1::Layer>>,
    v2_layer: OnceLock<v2::Layer>,
}

impl Content {
    pub fn of(text: Result<Option<&str>>) -> Arc<Self> {
        Arc::new(match text {
            Ok(text) => Self { text: text.map(Arc::from), ..Self::default() },
            Err(error) => Self { unreadable: Some(error), ..Self::default() },
        })
    }
}

/// What each `{file:}` held when it was read, or why it could not be.
pub(super) type Included = HashMap<PathBuf, Result<String, String>>;

/// Every source of either version, weakest first. Copies that differ in their texts keep the same positions.
#[derive(Clone)]
pub struct Sources {
    pub list: Vec<Source>,
    pub(super) env: Arc<Env>,
    pub(super) included: Arc<Included>,
}

impl Source {
    /// `None` for a file that OpenCode would read if it existed.
    pub fn text(&self) -> Option<&Arc<str>> {
        self.content.text.as_ref()
    }

    pub fn is_read_by(&self, major: Major) -> bool {
        match major {
            Major::V1 => self.is_read_by_v1,
            Major::V2 => self.v2_rank.is_some(),
        }
    }

    pub fn exists(&self) -> bool {
        self.text().is_some() || self.content.unreadable.is_some()
    }

    pub fn document(&self) -> Document {
        let syntax = match self.format {
            Format::Json | Format::Permission => Syntax::Jsonc(placeholder::spans),
            _ => Syntax::FrontMatter,
        };
        Document::new(self.text().map_or("", |text| text), syntax)
    }

    /// The text as written, with its placeholders. `None` if it has no JSON or front matter.
    pub fn try_outline(&self) -> Result<Option<&Node>> {
        self.content.unreadable.clone().map_or(Ok(()), Err)?;
        match self.content.outline.get_or_init(|| self.document().outline()) {
            Ok(root) => Ok(Some(root)),
            Err(_) if self.document().lacks_root() => Ok(None),
            Err(fault) => Err(self.error(fault).hint("correct it, then run the command again")),
        }
    }

    pub fn outline(&self) -> Option<&Node> {
        self.text()?;
        self.content.outline.get_or_init(|| self.document().outline()).as_ref().ok()
    }

    pub fn line_at(&self, offset: usize) -> usize {
        line_at(self.text().map_or("", |text| text), offset)
    }

    pub fn error(&self, fault: &Fault) -> Error {
        Error::at(&self.path, self.line_at(fault.offset), &fault.cause)
    }

    pub fn not_utf8(&self) -> Error {
        let offset = self.text().and_then(|text| text.find(char::REPLACEMENT_CHARACTER));
        self.error(&Fault::new(offset.unwrap_or(0), "the text is not UTF-8"))
            .hint("save the file as UTF-8")
    }

    #[must_use]
    pub fn with_text(&self, text: Option<&str>) -> Self {
        if self.text().map(|own| &**own) == text {
            return self.clone();
        }
        Self { content: Content::of(Ok(text)), ..self.clone() }
    }

    /// The text with its placeholders filled in.
    pub(super) fn filled(
        &self,
        env: &Env,
        mut include: impl FnMut(PathBuf) -> Result<String, String>,
    ) -> Checked<Substituted> {
        let folder = env.cwd.join(self.path.parent().unwrap_or(&env.cwd));
        let locate = |path: &str| {
            path.strip_prefix("~/").map_or_else(|| folder.join(path), |rest| env.home.join(rest))
        };
        Substituted::of(
            self.text().map_or("", |text| text),
            |name| env.var(name).unwrap_or_default().to_owned(),
            |path| include(locate(path)),
        )
    }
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

    /// The plugins that the configs name, and the files beside ours. A path gives only its last part.
    pub fn other_plugins(&self) -> BTreeSet<String> {
        let configs = || self.list.iter().filter(|source| source.format == Format::Json);
        let named =
            configs().filter_map(|source| source.outline()?.get("plugin")?.as_list()).flatten();
        let named =
            named.filter_map(|item| item.as_str().or_else(|| item.as_list()?.first()?.as_str()));
        let short = |name: &str| {
            let name = name.split(['?', '#']).next().unwrap_or_default();
            if name.starts_with('@') { name } else { name.rsplit('/').next().unwrap_or(name) }
                .to_owned()
        };
        let global = self.global_scope().root;
        let folders = configs().filter_map(|source| source.path.parent());
        let folders = folders.filter(|folder| folder.ends_with(".opencode") || *folder == global);
        let files = folders
            .flat_map(|folder| ["plugin", "plugins"].map(|name| folder.join(name).read_dir()));
        let files = files
            .flatten()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let files = files.filter(|name| {
            (name.ends_with(".js") || name.ends_with(".ts"))
                && !matches!(&**name, "mcp-triage.js" | "mcp-triage.local.js")
        });
        named.map(short).chain(files).collect()
    }

    pub(super) fn custom_tools(&self) -> Vec<String> {
        let name = |source: &Source| match &source.format {
            Format::Tool(name) if source.exists() => Some(name.clone()),
            _ => None,
        };
        self.list.iter().filter_map(name).collect()
    }

    /// What the source at `index` contributes on version 1.
    pub(super) fn layer(&self, index: usize) -> Result<&v1::Layer> {
        let source = &self.list[index];
        source.content.unreadable.clone().map_or(Ok(()), Err)?;
        let hint = "OpenCode cannot load this either; correct it, then run the command again";
        let read = || {
            v1::read(self, source).map_err(|fault| match source.outline() {
                None if source.is_lossy => source.not_utf8(),
                _ => source.error(&fault).hint(hint),
            })
        };
        source.content.layer.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    pub(super) fn v2_layer(&self, index: usize) -> Result<&v2::Layer> {
        let source = &self.list[index];
        source.content.unreadable.clone().map_or(Ok(()), Err)?;
        Ok(source.content.v2_layer.get_or_init(|| v2::read(self, source)))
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
                && source.content.unreadable.is_none()
                && !matches!(source.format, Format::Command(_) | Format::Tool(_))
        });
        files.any(|source| {
            let text = fs::read_lossy(&source.path).map(|read| read.map(|(text, _)| text));
            !text.is_ok_and(|text| text.as_deref() == source.text().map(|own| &**own))
        })
    }

    /// The view that has only the sources that `is_seen` picks.
    #[must_use]
    pub fn only(&self, is_seen: impl Fn(&Source) -> bool) -> Self {
        let mut view = self.clone();
        for source in view.list.iter_mut().filter(|source| !is_seen(source)) {
            (source.content, source.is_masked) = (Arc::default(), true);
        }
        view
    }

    /// Gives the source at `index`, and every other link to its file, the text of `new`.
    pub fn set(&mut self, index: usize, new: &Source) {
        let same_file = |(_, source): &(usize, &mut Source)| source.real == new.real;
        for (position, source) in self.list.iter_mut().enumerate().filter(same_file) {
            source.content = match position {
                _ if source.is_masked => continue,
                _ if position == index => Arc::clone(&new.content),
                _ => Content::of(Ok(new.text().map(|text| &**text))),
            };
        }
    }

    pub fn set_text(&mut self, index: usize, text: Option<&str>) {
        self.set(index, &self.list[index].with_text(text));
    }
}
