//! Finds and reads the sources of a config, in OpenCode's order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::folders::{CONFIG_FILES, project_folders};
use super::source::Content;
use super::sources::Included;
use super::{Format, Level, Scope, Source, Sources};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fs;
use crate::base::maps::IndexMap;
use crate::base::text::line_at;
use crate::base::watch::Watch;
use crate::document::{BOM, front_matter};

/// For all configs, agents and `{file:}` texts together, which are held in memory.
const MOST_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    /// What OpenCode loads in the working folder.
    Project,
    /// What it loads in every folder.
    Global,
}

pub fn discover(env: &Arc<Env>, view: View, watch: &mut Watch) -> Sources {
    let mut finder = Finder {
        env,
        watch,
        list: Vec::new(),
        included: Included::default(),
        next_rank: None,
        bytes_read: 0,
    };
    finder.for_version_1(view);
    finder.next_rank = Some(0);
    finder.for_version_2(view);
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
    /// Set once the sources of version 1 are all found.
    next_rank: Option<usize>,
    bytes_read: usize,
}

impl Finder<'_> {
    fn for_version_1(&mut self, view: View) {
        let env = self.env;
        let global = Scope::global(self.env).root;
        let project = if view == View::Project { project_folders(env) } else { Vec::new() };
        let level_of =
            |folder: &Path| if env.home.starts_with(folder) { Level::User } else { Level::Project };

        self.watch.note(&global);
        self.file(global.join("config.json"), Format::Json, Level::User);
        self.configs_in(&global, Level::User);
        self.named_config();
        project.iter().rev().for_each(|folder| self.configs_in(folder, level_of(folder)));
        self.markdown_in(&global, Level::User);
        let mut folders: IndexMap<PathBuf, Level> = (project.iter().copied().chain([&*env.home]))
            .map(|folder| (folder.join(".opencode"), level_of(folder)))
            .collect();
        if let Some(folder) = env.path("OPENCODE_CONFIG_DIR") {
            folders.entry(folder).or_insert(Level::Environment);
        }
        for (folder, level) in folders {
            self.watch.note(&folder);
            self.configs_in(&folder, level);
            if folder != global {
                self.markdown_in(&folder, level);
            }
        }
        self.strongest();
        self.variable("OPENCODE_PERMISSION", Format::Permission);
    }

    /// Its walk does not stop at the git root, and an inner `.opencode` beats an outer one.
    fn for_version_2(&mut self, view: View) {
        let env = self.env;
        let named = env.path("OPENCODE_CONFIG_DIR").map(|folder| (folder, Level::Environment));
        let (global, level) = named.unwrap_or((Scope::global(env).root, Level::User));
        self.configs_in(&global, level);
        self.markdown_in(&global, level);
        self.named_config();
        let is_walked = view == View::Project && !project_folders(env).is_empty();
        let mut folders: Vec<&Path> = env.cwd.ancestors().filter(|_| is_walked).collect();
        folders.reverse();
        // Those in the project are found already, and keep their level.
        folders.iter().for_each(|folder| self.configs_in(folder, Level::User));
        for folder in folders.iter().map(|folder| folder.join(".opencode")) {
            let exists = self.watch.note(&folder);
            self.configs_in(&folder, Level::User);
            if exists {
                self.markdown_in(&folder, Level::User);
            }
        }
        self.strongest();
    }

    fn named_config(&mut self) {
        if let Some(path) = self.env.path("OPENCODE_CONFIG") {
            self.file(path, Format::Json, Level::Environment);
        }
    }

    fn strongest(&mut self) {
        self.variable("OPENCODE_CONFIG_CONTENT", Format::Json);
        let managed = managed_folder(self.env);
        self.watch.note(&managed);
        self.configs_in(&managed, Level::User);
    }

    fn take_rank(&mut self) -> Option<usize> {
        self.next_rank.inspect(|rank| self.next_rank = Some(rank + 1))
    }

    /// Gives a source that version 1 reads too its rank on version 2. Returns whether there is one.
    fn rank_known(&mut self, path: &Path, level: Level) -> bool {
        let is_it = |source: &Source| {
            source.path.as_os_str() == path.as_os_str()
                && (source.level == Level::Environment) == (level == Level::Environment)
        };
        let known = self.next_rank.and_then(|_| self.list.iter().position(is_it));
        known.map(|index| self.list[index].v2_rank = self.take_rank()).is_some()
    }

    fn configs_in(&mut self, folder: &Path, level: Level) {
        CONFIG_FILES.iter().for_each(|name| self.file(folder.join(name), Format::Json, level));
    }

    fn markdown_in(&mut self, folder: &Path, level: Level) {
        type Kind = (&'static str, usize, &'static [&'static str], fn(String) -> Format);
        let kinds: [Kind; 3] = [
            ("agent", usize::MAX, &["md"], Format::Agent),
            ("mode", 1, &["md"], Format::Mode),
            ("tool", 1, &["js", "ts"], Format::Tool),
        ];
        // The only command that matters is the one that the npm plugin or we have written.
        for commands in ["command", "commands"] {
            let path = folder.join(commands).join("mcp-triage.md");
            if path.exists() {
                self.file(path, Format::Command("mcp-triage".to_owned()), level);
            }
        }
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
                    .is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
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
        if self.rank_known(&path, level) {
            return;
        }
        let exists = self.watch.note(&path);
        if !exists && self.next_rank.is_some() {
            return;
        }
        let read = match format {
            Format::Tool(_) => Ok(Some((String::new(), false))),
            Format::Json | Format::Permission | Format::Command(_) => self.read(&path),
            Format::Agent(_) | Format::Mode(_) => self.read_agent(&path),
        };
        let text = read.as_ref().map(|read| read.as_ref().map(|(text, _)| text.as_str()));
        self.add(Source {
            real: if exists { fs::real_path(&path) } else { path.clone() },
            path,
            format,
            level,
            is_lossy: matches!(read, Ok(Some((_, true)))),
            is_masked: false,
            is_read_by_v1: true,
            v2_rank: None,
            content: Content::of(text.map_err(Clone::clone)),
        });
    }

    fn read(&mut self, path: &Path) -> Result<Option<(String, bool)>> {
        if self.bytes_read > MOST_BYTES && path.exists() {
            let file = path.display();
            let limit = MOST_BYTES >> 20;
            return Err(Error::new(format!(
                "{file} was not read: the configs and agents together are over the limit of {limit} MiB"
            ))
            .hint("move the large files out of OpenCode's folders"));
        }
        let read = fs::read_lossy(path)?;
        self.bytes_read += read.as_ref().map_or(0, |(text, _)| text.len());
        Ok(read)
    }

    fn read_agent(&mut self, path: &Path) -> Result<Option<(String, bool)>> {
        let read = self.read(path)?;
        if let Some((text, _)) = &read
            && let Err(fault) = front_matter::check_depth(text)
        {
            let error = Error::at(path, line_at(text, fault.offset), &fault.cause);
            return Err(error.hint("flatten it, then run the command again"));
        }
        Ok(read)
    }

    fn variable(&mut self, name: &str, format: Format) {
        if self.rank_known(Path::new(name), Level::Environment) {
            return;
        }
        self.add(Source {
            path: name.into(),
            real: name.into(),
            format,
            level: Level::Environment,
            is_lossy: false,
            is_masked: false,
            is_read_by_v1: true,
            v2_rank: None,
            content: Content::of(Ok(self.env.var(name))),
        });
    }

    fn add(&mut self, mut source: Source) {
        source.v2_rank = self.take_rank();
        source.is_read_by_v1 = source.v2_rank.is_none();
        if source.exists() {
            tracing::debug!(path = ?source.path, level = ?source.level, "found a source");
        }
        if source.format == Format::Json && source.exists() {
            // Only the reading is wanted here. A fault shows when the source is resolved.
            let _ = source.filled(self.env, |path| {
                if let Some(known) = self.included.get(&path) {
                    return known.clone();
                }
                self.watch.note(&path);
                // The path is left out of the message, since a variable may have supplied part of it.
                let text = match self.read(&path) {
                    Ok(Some((text, _))) => Ok(text.trim_start_matches(BOM).to_owned()),
                    Ok(None) => return Ok(String::new()),
                    Err(_) => Err("the {file:} here cannot be read, or is over 8 MiB, or takes all files past 64 MiB".to_owned()),
                };
                self.included.insert(path, text.clone());
                text
            });
        }
        self.list.push(source);
    }
}
