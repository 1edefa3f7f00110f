//! What the plugin has seen in a project: names and counts, never arguments or results.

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

/// Why the plugin, though it loads, cannot do its work in this OpenCode.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trouble {
    CannotHide,
    CannotLift,
}

/// A project's file.
#[derive(Default, Deserialize, Serialize)]
struct Record {
    #[serde(flatten)]
    usage: Usage,
    /// As of the last session.
    #[serde(skip_serializing_if = "Option::is_none")]
    trouble: Option<Trouble>,
}

impl Record {
    /// A damaged file counts as an empty one.
    fn read(file: &Path) -> Self {
        let bytes = fs::read_bytes(file, fs::MAX_FILE_BYTES).ok().flatten().unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
}

/// What kept the plugin from its work in this project's last session, as a sentence.
pub fn plugin_trouble(env: &Env) -> Option<String> {
    let sentence = match Record::read(&file_of_project(env)).trouble? {
        Trouble::CannotHide => {
            "In the last session the plugin could not hide tools from this OpenCode, so its \
             requests carried them all. No right has changed. A newer mcp-triage may help."
        }
        Trouble::CannotLift => {
            "In the last session the plugin could not switch the servers' tools back on in this \
             OpenCode, so some were out of reach. Update mcp-triage, or run `mcp-triage disable`."
        }
    };
    Some(sentence.to_owned())
}

fn file_of_project(env: &Env) -> PathBuf {
    file_of(env, &Scope::nearest(env).root)
}

fn file_of(env: &Env, project: &Path) -> PathBuf {
    let project = fingerprint(&fs::real_path(project).to_string_lossy());
    env.state_folder().join("calls").join(format!("{project}.json"))
}

impl Usage {
    pub fn of_project(env: &Env) -> Self {
        Record::read(&file_of_project(env)).usage
    }

    /// The most called tools, as a sentence.
    pub fn summary(&self) -> Option<String> {
        let mut tools: Vec<_> = self.tools.iter().collect();
        tools.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.calls));
        let shown =
            tools.iter().take(MOST_SHOWN).map(|(name, counts)| format!("{name} {}", counts.calls));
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

    /// Counts a call of `tool`, and the session if it is new.
    pub fn count(&mut self, session: String, tool: Option<String>) -> io::Result<()> {
        update(&self.file, |Record { usage, .. }| {
            usage.sessions += usize::from(self.seen.insert((session.clone(), None)));
            if let Some(tool) = tool {
                let counts = usage.tools.entry(tool.clone()).or_default();
                counts.calls += 1;
                counts.sessions += usize::from(self.seen.insert((session, Some(tool))));
            }
        })
    }

    /// `None` says that all is well again.
    pub fn note_trouble(&self, trouble: Option<Trouble>) -> io::Result<()> {
        if Record::read(&self.file).trouble == trouble {
            return Ok(());
        }
        update(&self.file, |record| record.trouble = trouble)
    }
}

/// Several OpenCodes may run in one project, so each change is made under a lock.
fn update(file: &Path, change: impl FnOnce(&mut Record)) -> io::Result<()> {
    let lock = file.with_file_name("lock");
    std::fs::create_dir_all(lock.parent().unwrap_or(&lock))?;
    let lock = std::fs::File::create(lock)?;
    lock.lock()?;
    let mut record = Record::read(file);
    change(&mut record);
    fs::write_privately(file, &serde_json::to_vec(&record)?)
}
