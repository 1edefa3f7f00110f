//! The files and variables that make up a config, each with what it contributes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::expect::{Checked, Field};
use super::layer::Layer;
use super::permission::Block;
use super::placeholder::{self, Substituted};
use super::{Scope, markdown};
use crate::document::{BOM, Document, Fault, Syntax, jsonc};
use crate::env::Env;
use crate::error::{Error, Result};
use crate::fs::{self, MAX_FILE_BYTES};
use crate::text::line_at;

/// The Markdown formats hold the name that the file's path gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    Json,
    Agent(String),
    Mode(String),
    Command(String),
    /// The `OPENCODE_PERMISSION` variable.
    Permission,
}

#[derive(Clone)]
pub struct Source {
    /// A file's path, or the name of an environment variable.
    pub path: PathBuf,
    /// The file behind any links.
    pub real: PathBuf,
    pub format: Format,
    /// It belongs to the project, and not to the person or the machine.
    pub in_project: bool,
    /// `None` for a file that OpenCode would read if it existed.
    pub text: Option<Arc<str>>,
    pub(super) layer: Arc<Layer>,
}

/// Every source, weakest first. Sources that differ only in text keep their positions.
#[derive(Clone)]
pub struct Sources {
    pub list: Vec<Source>,
    /// The file names in `tools` folders. Each defines the tool `NAME` or tools `NAME_*`.
    pub custom_tools: Vec<String>,
    pub(super) view: super::View,
    pub(super) env: Arc<Env>,
    /// What each `{file:}` held when it was read.
    pub(super) included: Arc<HashMap<PathBuf, String>>,
}

type Include<'a> = &'a mut dyn FnMut(&Path) -> Result<String, String>;

impl Source {
    pub fn document(&self) -> Document {
        let syntax = match self.format {
            Format::Json | Format::Permission => Syntax::Jsonc(placeholder::spans),
            _ => Syntax::FrontMatter,
        };
        Document::new(self.text.as_deref().unwrap_or_default(), syntax)
    }

    /// Whether it defines `agent` under the newer `agents` key, which holds no rules and
    /// which an `agent` entry in the same file would replace.
    pub fn has_newer_agent(&self, agent: &str) -> bool {
        self.layer
            .agents
            .get(agent)
            .is_some_and(|entry| entry.path.first().is_some_and(|key| key == "agents"))
    }

    pub fn plugins(&self) -> &[String] {
        &self.layer.plugins
    }

    pub fn error(&self, fault: &Fault) -> Error {
        Error::at(
            &self.path,
            line_at(self.text.as_deref().unwrap_or_default(), fault.offset),
            &fault.cause,
        )
    }

    pub(super) fn load(&mut self, env: &Env, include: Include) -> Result<()> {
        let text = self.text.as_deref().unwrap_or_default();
        let layer = match &self.format {
            Format::Json => read_json(text, self.path.parent().unwrap_or(&env.cwd), env, include),
            Format::Agent(name) => markdown::agent(text, name),
            Format::Mode(name) => Ok(markdown::mode(text, name)),
            Format::Command(name) => markdown::command(text, name),
            Format::Permission => Ok(read_permission(text).unwrap_or_default()),
        };
        let hint = "OpenCode cannot load this either; correct it, then run the command again";
        self.layer = Arc::new(layer.map_err(|fault| self.error(&fault).hint(hint))?);
        Ok(())
    }
}

fn read_json(text: &str, folder: &Path, env: &Env, include: Include) -> Checked<Layer> {
    if text.is_empty() || text == BOM {
        return Ok(Layer::default());
    }
    let filled = Substituted::of(
        text,
        |name| env.var(name).unwrap_or_default().to_owned(),
        |path| {
            include(
                &path
                    .strip_prefix("~/")
                    .map_or_else(|| env.cwd.join(folder).join(path), |rest| env.home.join(rest)),
            )
        },
    )?;
    jsonc::parse(&filled.text)
        .and_then(|root| Layer::read(&root, &|node| filled.is_pasted(&node.range)))
        .map_err(|fault| Fault::new(filled.raw_offset(fault.offset), fault.cause))
}

/// OpenCode skips the variable when it is not plain JSON.
fn read_permission(text: &str) -> Option<Layer> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
    let root = jsonc::parse(text).ok().filter(|root| root.as_map().is_some())?;
    Some(Layer {
        permission: Block::read_permission(&Field::root(&root)).ok()?,
        ..Layer::default()
    })
}

impl Sources {
    pub fn global_scope(&self) -> Scope {
        Scope::global(&self.env)
    }

    pub fn position(&self, path: &Path) -> Option<usize> {
        self.list.iter().position(|source| source.path == path)
    }

    /// Whether a file that decides rights has changed since it was read.
    pub fn differ_from_disk(&self) -> bool {
        let mut files = self.list.iter().filter(|source| {
            source.path.is_absolute() && !matches!(source.format, Format::Command(_))
        });
        files.any(|source| {
            !fs::read_text(&source.path, MAX_FILE_BYTES)
                .is_ok_and(|text| text.as_deref() == source.text.as_deref())
        })
    }

    /// Gives the source at `index`, and every other link to its file, a new text. It reads no file.
    pub fn set_text(&mut self, index: usize, text: Option<&str>) -> Result<()> {
        let (real, included) = (self.list[index].real.clone(), &self.included);
        let mut include = |path: &Path| {
            included.get(path).cloned().ok_or_else(|| "a {file:} is missing".to_owned())
        };
        for source in self
            .list
            .iter_mut()
            .filter(|source| source.real == real && source.text.as_deref() != text)
        {
            source.text = text.map(Arc::from);
            source.load(&self.env, &mut include)?;
        }
        Ok(())
    }
}
