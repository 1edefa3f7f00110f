//! Finds and reads the sources of a config, in OpenCode's order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::source::{Content, Included};
use super::{Format, Level, Scope, Source, Sources};
use crate::base::env::Env;
use crate::base::fs::{self, Watch};
use crate::base::maps::IndexMap;
use crate::document::BOM;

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

pub fn discover(env: &Arc<Env>, view: View, watch: &mut Watch) -> Sources {
    let mut finder = Finder { env, watch, list: Vec::new(), included: Included::default() };
    let global = Scope::global(env).root;
    let project = if view == View::Project { project_folders(env) } else { Vec::new() };
    let level_of =
        |folder: &Path| if env.home.starts_with(folder) { Level::User } else { Level::Project };

    finder.watch.note(&global);
    finder.file(global.join("config.json"), Format::Json, Level::User);
    finder.configs_in(&global, Level::User);
    if let Some(path) = env.path("OPENCODE_CONFIG") {
        finder.file(path, Format::Json, Level::Environment);
    }
    project.iter().rev().for_each(|folder| finder.configs_in(folder, level_of(folder)));
    finder.markdown_in(&global, Level::User);
    let mut folders: IndexMap<PathBuf, Level> = (project.iter().copied().chain([&*env.home]))
        .map(|folder| (folder.join(".opencode"), level_of(folder)))
        .collect();
    if let Some(folder) = env.path("OPENCODE_CONFIG_DIR") {
        folders.entry(folder).or_insert(Level::Environment);
    }
    for (folder, level) in folders {
        finder.watch.note(&folder);
        finder.configs_in(&folder, level);
        if folder != global {
            finder.markdown_in(&folder, level);
        }
    }
    finder.variable("OPENCODE_CONFIG_CONTENT", Format::Json);
    let managed = managed_folder(env);
    finder.watch.note(&managed);
    finder.configs_in(&managed, Level::User);
    finder.variable("OPENCODE_PERMISSION", Format::Permission);

    Sources { list: finder.list, env: Arc::clone(env), included: Arc::new(finder.included) }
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
    included: Included,
}

impl Finder<'_> {
    fn configs_in(&mut self, folder: &Path, level: Level) {
        CONFIG_FILES.iter().for_each(|name| self.file(folder.join(name), Format::Json, level));
    }

    fn markdown_in(&mut self, folder: &Path, level: Level) {
        type Kind = (&'static str, usize, &'static [&'static str], fn(String) -> Format);
        let kinds: [Kind; 4] = [
            ("command", usize::MAX, &["md"], Format::Command),
            ("agent", usize::MAX, &["md"], Format::Agent),
            ("mode", 1, &["md"], Format::Mode),
            ("tool", 1, &["js", "ts"], Format::Tool),
        ];
        for (kind, depth, extensions, format) in kinds {
            for (path, name) in self.files_in(folder, kind, depth, extensions) {
                self.file(path, format(name), level);
            }
        }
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

    fn file(&mut self, path: PathBuf, format: Format, level: Level) {
        let exists = self.watch.note(&path);
        let read = match format {
            Format::Tool(_) => Ok(Some((String::new(), false))),
            _ => fs::read_lossy(&path),
        };
        let text = read.as_ref().map(|read| read.as_ref().map(|(text, _)| text.as_str()));
        self.add(Source {
            real: if exists { fs::real_path(&path) } else { path.clone() },
            path,
            format,
            level,
            is_lossy: matches!(read, Ok(Some((_, true)))),
            is_masked: false,
            content: Content::of(text.map_err(Clone::clone)),
        });
    }

    fn variable(&mut self, name: &str, format: Format) {
        self.add(Source {
            path: name.into(),
            real: name.into(),
            format,
            level: Level::Environment,
            is_lossy: false,
            is_masked: false,
            content: Content::of(Ok(self.env.var(name))),
        });
    }

    fn add(&mut self, source: Source) {
        if source.exists() {
            tracing::debug!(path = ?source.path, level = ?source.level, "found a source");
        }
        if source.format == Format::Json && source.exists() {
            // Only the reading is wanted here. A fault shows when the source is resolved.
            let _ = source.filled(self.env, |path| {
                self.watch.note(&path);
                // The path is left out of the message, since a variable may have supplied part of it.
                let text = match fs::read_lossy(&path) {
                    Ok(Some((text, _))) => Ok(text.trim_start_matches(BOM).to_owned()),
                    Ok(None) => return Ok(String::new()),
                    Err(_) => Err("the {file:} here cannot be read, or is over 8 MiB".to_owned()),
                };
                self.included.insert(path, text.clone());
                text
            });
        }
        self.list.push(source);
    }
}
