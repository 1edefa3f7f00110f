//! Finds and reads the sources of a config, in OpenCode's order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use walkdir::WalkDir;

use super::{Format, Scope, Source, Sources};
use crate::document::BOM;
use crate::env::Env;
use crate::error::Result;
use crate::fs::{self, MAX_FILE_BYTES, Watch};

pub(super) const CONFIG_FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    /// What OpenCode loads in the working folder.
    Project,
    /// What it loads in every folder.
    Global,
}

/// The folders that OpenCode searches, from the working folder up to the git root.
/// Outside git the walk goes on to the top of the disk.
pub fn project_folders(env: &Env) -> Vec<&Path> {
    if env.flag("OPENCODE_DISABLE_PROJECT_CONFIG") {
        return Vec::new();
    }
    let mut folders: Vec<&Path> = env.cwd.ancestors().collect();
    if let Some(root) = folders.iter().position(|folder| folder.join(".git").exists()) {
        folders.truncate(root + 1);
    }
    folders
}

pub fn discover(env: &Arc<Env>, view: View, watch: &mut Watch) -> Result<Sources> {
    let mut finder =
        Finder { env, watch, list: Vec::new(), custom_tools: Vec::new(), included: HashMap::new() };
    let global = Scope::global(env).root;
    let project = if view == View::Project { project_folders(env) } else { Vec::new() };

    finder.watch.note(&global);
    finder.file(global.join("config.json"), Format::Json, false)?;
    finder.configs_in(&global, false)?;
    if let Some(path) = env.path("OPENCODE_CONFIG") {
        finder.file(path, Format::Json, false)?;
    }
    for folder in project.iter().rev() {
        finder.configs_in(folder, !env.home.starts_with(folder))?;
    }
    finder.markdown_in(&global, false)?;
    let dot_folders =
        project.iter().copied().chain([env.home.as_path()]).map(|folder| folder.join(".opencode"));
    let folders: IndexSet<PathBuf> = dot_folders.chain(env.path("OPENCODE_CONFIG_DIR")).collect();
    for (index, folder) in folders.iter().enumerate() {
        let in_project = project.get(index).is_some_and(|parent| !env.home.starts_with(parent));
        finder.watch.note(folder);
        finder.configs_in(folder, in_project)?;
        if *folder != global {
            finder.markdown_in(folder, in_project)?;
        }
    }
    finder.variable("OPENCODE_CONFIG_CONTENT", Format::Json)?;
    let managed = managed_folder(env);
    finder.watch.note(&managed);
    finder.configs_in(&managed, false)?;
    finder.variable("OPENCODE_PERMISSION", Format::Permission)?;

    let Finder { list, custom_tools, included, .. } = finder;
    Ok(Sources { list, custom_tools, view, env: Arc::clone(env), included: Arc::new(included) })
}

fn managed_folder(env: &Env) -> PathBuf {
    env.path("OPENCODE_TEST_MANAGED_CONFIG_DIR").unwrap_or_else(|| {
        if cfg!(windows) {
            Path::new(env.var("ProgramData").unwrap_or("C:\\ProgramData")).join("opencode")
        } else if cfg!(target_os = "macos") {
            "/Library/Application Support/opencode".into()
        } else {
            "/etc/opencode".into()
        }
    })
}

struct Finder<'a> {
    env: &'a Env,
    watch: &'a mut Watch,
    list: Vec<Source>,
    custom_tools: Vec<String>,
    included: HashMap<PathBuf, String>,
}

impl Finder<'_> {
    fn configs_in(&mut self, folder: &Path, in_project: bool) -> Result<()> {
        CONFIG_FILES
            .iter()
            .try_for_each(|name| self.file(folder.join(name), Format::Json, in_project))
    }

    fn markdown_in(&mut self, folder: &Path, in_project: bool) -> Result<()> {
        type Kind = (&'static str, usize, fn(String) -> Format);
        let kinds: [Kind; 3] = [
            ("command", usize::MAX, Format::Command),
            ("agent", usize::MAX, Format::Agent),
            ("mode", 1, Format::Mode),
        ];
        for (kind, depth, format) in kinds {
            for (path, name) in self.files_in(folder, kind, depth, &["md"]) {
                self.file(path, format(name), in_project)?;
            }
        }
        let tools = self.files_in(folder, "tool", 1, &["js", "ts"]);
        self.custom_tools.extend(tools.into_iter().map(|(_, name)| name));
        Ok(())
    }

    /// The files under `KIND/` and `KINDs/`, each with its path there less the extension.
    fn files_in(
        &mut self,
        folder: &Path,
        kind: &str,
        depth: usize,
        extensions: &[&str],
    ) -> Vec<(PathBuf, String)> {
        let mut found = Vec::new();
        for top in [folder.join(kind), folder.join(format!("{kind}s"))] {
            if !self.watch.note(&top) {
                continue;
            }
            for entry in
                WalkDir::new(&top).max_depth(depth).follow_links(true).into_iter().flatten()
            {
                let path = entry.path();
                if entry.file_type().is_dir() {
                    self.watch.note(path);
                } else if path
                    .extension()
                    .is_some_and(|own| extensions.iter().any(|wanted| own == *wanted))
                {
                    let name = path.strip_prefix(&top).unwrap_or(path).with_extension("");
                    found.push((path.to_owned(), name.to_string_lossy().replace('\\', "/")));
                }
            }
        }
        found.sort();
        found
    }

    fn file(&mut self, path: PathBuf, format: Format, in_project: bool) -> Result<()> {
        self.watch.note(&path);
        let text = match format {
            // A command is never edited, so it need not be read exactly.
            Format::Command(_) => read_loosely(&path)?,
            _ => fs::read_text(&path, MAX_FILE_BYTES)?,
        };
        let real = if text.is_some() { fs::real_path(&path) } else { path.clone() };
        self.add(Source {
            path,
            real,
            format,
            in_project,
            text: text.map(Arc::from),
            layer: Arc::default(),
        })
    }

    fn variable(&mut self, name: &str, format: Format) -> Result<()> {
        let text = self.env.var(name).map(Arc::from);
        self.add(Source {
            path: name.into(),
            real: name.into(),
            format,
            in_project: false,
            text,
            layer: Arc::default(),
        })
    }

    fn add(&mut self, mut source: Source) -> Result<()> {
        source.load(self.env, &mut |path| {
            self.watch.note(path);
            // The path is left out of the message, since a variable may have supplied part of it.
            let text = read_loosely(path)
                .map_err(|_| "the {file:} here cannot be read, or is over 8 MiB")?;
            let text =
                text.ok_or("the {file:} here does not exist")?.trim_start_matches(BOM).to_owned();
            self.included.insert(path.to_owned(), text.clone());
            Ok(text)
        })?;
        self.list.push(source);
        Ok(())
    }
}

fn read_loosely(path: &Path) -> Result<Option<String>> {
    let bytes = fs::read_bytes(path, MAX_FILE_BYTES)?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}
