//! How often each tool is called in a project: names and counts, never arguments or results.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::env::Env;
use crate::base::fs;
use crate::base::maps::HashSet;
use crate::base::text::{counted, fingerprint, listed};
use crate::opencode::Scope;

const MOST_SHOWN: usize = 10;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Usage {
    pub sessions: usize,
    /// By the name that OpenCode shows.
    pub tools: BTreeMap<String, ToolUsage>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct ToolUsage {
    pub calls: usize,
    /// The sessions with at least one call.
    pub sessions: usize,
}

fn file_of_project(env: &Env) -> PathBuf {
    file_of(env, &Scope::nearest(env).root)
}

fn file_of(env: &Env, project: &Path) -> PathBuf {
    let project = fingerprint(&fs::real_path(project).to_string_lossy());
    env.state_folder().join("calls").join(format!("{project}.json"))
}

impl Usage {
    /// A damaged file counts as an empty one.
    pub fn of_project(env: &Env) -> Self {
        Self::read(&file_of_project(env))
    }

    fn read(file: &Path) -> Self {
        let bytes = fs::read_bytes(file, fs::MAX_FILE_BYTES).ok().flatten().unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// The most called tools, as a sentence.
    pub fn summary(&self) -> Option<String> {
        let mut tools: Vec<_> = self.tools.iter().collect();
        tools.sort_by_key(|(_, own)| std::cmp::Reverse(own.calls));
        let shown =
            tools.iter().take(MOST_SHOWN).map(|(name, own)| format!("{name} {}", own.calls));
        let more = if tools.len() > MOST_SHOWN { ", …" } else { "" };
        (!tools.is_empty()).then(|| {
            format!("Calls in {}: {}{more}.", counted(self.sessions, "session"), listed(shown))
        })
    }
}

pub(super) fn forget(env: &Env) {
    let _ = std::fs::remove_file(file_of_project(env));
}

/// Forgets the counts of every project that is not in one of these folders.
pub(super) fn forget_all_but(env: &Env, folders: &[PathBuf]) {
    let kept: Vec<PathBuf> = folders.iter().map(|folder| file_of(env, folder)).collect();
    let files = env.state_folder().join("calls").read_dir().into_iter().flatten().flatten();
    for file in files.map(|entry| entry.path()).filter(|file| !kept.contains(file)) {
        let _ = std::fs::remove_file(file);
    }
}

pub struct Recorder {
    file: PathBuf,
    /// Each session that is counted, alone and with each tool that it has called.
    seen: HashSet<(String, Option<String>)>,
}

impl Recorder {
    pub fn new(env: &Env) -> Self {
        Self { file: file_of_project(env), seen: HashSet::default() }
    }

    /// Several OpenCodes may run in one project, so each change is made under a lock.
    pub fn record(&mut self, session: String, tool: Option<String>) -> io::Result<()> {
        let lock = self.file.with_file_name("lock");
        std::fs::create_dir_all(lock.parent().unwrap_or(&lock))?;
        let lock = std::fs::File::create(lock)?;
        lock.lock()?;
        let mut usage = Usage::read(&self.file);
        usage.sessions += usize::from(self.seen.insert((session.clone(), None)));
        if let Some(tool) = tool {
            let own = usage.tools.entry(tool.clone()).or_default();
            own.calls += 1;
            own.sessions += usize::from(self.seen.insert((session, Some(tool))));
        }
        fs::write_privately(&self.file, &serde_json::to_vec(&usage)?)
    }
}
