//! A place that can be enabled: a project folder, or OpenCode's global config folder.

use std::path::{Component, Path, PathBuf};

use super::folders::{CONFIG_FILES, project_folders};
use crate::base::env::Env;

#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    pub root: PathBuf,
    pub global: bool,
}

impl Scope {
    pub fn global(env: &Env) -> Self {
        Self { root: env.config_home().join("opencode"), global: true }
    }

    pub fn project(root: &Path) -> Self {
        Self { root: root.to_owned(), global: false }
    }

    /// The project of the working folder: the nearest folder that has OpenCode files, else the
    /// git root, else the working folder. The home folder counts only when one works in it,
    /// because its files apply to other projects too.
    pub fn nearest(env: &Env) -> Self {
        let folders = project_folders(env);
        let has_files = |folder: &Path| {
            CONFIG_FILES.iter().chain(&[".opencode"]).any(|name| folder.join(name).exists())
        };
        let mut inside = folders.iter().filter(|folder| !env.home.starts_with(folder));
        let root = inside.find(|folder| has_files(folder) || folder.join(".git").exists());
        Self::project(root.copied().unwrap_or(&env.cwd))
    }

    /// The folder for agents, commands and the lock file.
    pub fn config_folder(&self) -> PathBuf {
        if self.global { self.root.clone() } else { self.root.join(".opencode") }
    }

    /// The install's lock file. In a git repository it is the team's.
    pub fn lock_file(&self) -> PathBuf {
        self.config_folder().join("mcp-triage.json")
    }

    /// The lock file of what is kept from the team.
    pub fn personal_lock_file(&self) -> PathBuf {
        self.config_folder().join("mcp-triage.local.json")
    }

    pub fn root_configs(&self) -> [PathBuf; 2] {
        CONFIG_FILES.map(|name| self.root.join(name))
    }

    /// The two configs in the config folder, of which one can take personal edits.
    pub fn folder_configs(&self) -> [PathBuf; 2] {
        CONFIG_FILES.map(|name| self.config_folder().join(name))
    }

    pub fn command_file(&self) -> PathBuf {
        self.config_folder().join("commands").join("mcp-triage.md")
    }

    pub fn plugin_file(&self) -> PathBuf {
        self.config_folder().join("plugins").join("mcp-triage.js")
    }

    /// Where a personal install keeps the plugin while the usual path is the team's.
    pub fn personal_plugin_file(&self) -> PathBuf {
        self.config_folder().join("plugins").join("mcp-triage.local.js")
    }

    /// The files that we write whole.
    pub fn owned_files(&self) -> Vec<PathBuf> {
        vec![self.command_file(), self.plugin_file(), self.personal_plugin_file()]
    }

    /// The folders that `enable` may have to create, the innermost first.
    pub fn folders(&self) -> Vec<PathBuf> {
        let outer = self.config_folder();
        vec![outer.join("commands"), outer.join("plugins"), outer]
    }

    /// The flag that picks this scope on the command line, with its leading space.
    pub fn flag(&self) -> &'static str {
        if self.global { " --global" } else { "" }
    }

    /// A path under the root as the lock file spells it.
    pub fn relative(&self, path: &Path) -> Option<String> {
        let parts = path.strip_prefix(&self.root).ok()?.components().map(|part| match part {
            Component::Normal(name) => name.to_str(),
            _ => None,
        });
        Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
    }

    /// Whether `path` is one of this scope's configs or Markdown agents: all that we may edit.
    pub fn owns(&self, path: &Path) -> bool {
        let Some(relative) = self.relative(path) else { return false };
        let inner =
            if self.global { Some(relative.as_str()) } else { relative.strip_prefix(".opencode/") };
        let is_agent =
            inner.and_then(|inner| inner.split_once('/')).is_some_and(|(folder, file)| {
                matches!(folder, "agent" | "agents" | "mode" | "modes") && file.ends_with(".md")
            });
        is_agent
            || CONFIG_FILES.contains(&inner.unwrap_or(&relative))
            || (self.global && relative == "config.json")
    }
}
