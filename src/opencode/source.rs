//! One of the files and variables that make up a config.
//!
//! A source that cannot be read or understood is no error until someone asks what it means,
//! so that `uninstall` works beside it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::expect::Checked;
use super::placeholder::{self, Substituted};
use super::{Major, v1, v2};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::text::line_at;
use crate::document::{Document, Fault, Node, Syntax};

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
    pub v1_layer: OnceLock<Result<v1::layer::Layer>>,
    pub v2_layer: OnceLock<v2::layer::Layer>,
}

impl Content {
    pub fn of(text: Result<Option<&str>>) -> Arc<Self> {
        Arc::new(match text {
            Ok(text) => Self { text: text.map(Arc::from), ..Self::default() },
            Err(error) => Self { unreadable: Some(error), ..Self::default() },
        })
    }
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

    /// Whether it has a `permissions` list, which only version 2 understands.
    pub fn needs_version_2(&self) -> bool {
        let has_list = |entry: &Node| entry.get("permissions").and_then(Node::as_list).is_some();
        self.outline().is_some_and(|root| match self.format {
            Format::Json => has_list(root) || root.entries_of("agents").into_values().any(has_list),
            Format::Agent(_) | Format::Mode(_) => has_list(root),
            Format::Permission | Format::Command(_) | Format::Tool(_) => false,
        })
    }

    pub(super) fn check_is_readable(&self) -> Result<()> {
        self.content.unreadable.clone().map_or(Ok(()), Err)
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
        self.check_is_readable()?;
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
        if self.text().map(|known| &**known) == text {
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
