//! Which version of OpenCode runs here.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::base::env::{Env, VersionFlag};
use crate::base::error::{Error, Result};
use crate::base::fs::{self, Stamp};
use crate::base::text::fingerprint;
use crate::opencode::{Major, Release, Scope, Sources};

/// It answers in under a second, unless the disk is cold.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub enum Running {
    Told(Major),
    /// It started `serve`.
    Client(Release),
    /// This file has a shape that only version 2 reads.
    Shape(String),
    OnPath(Release),
    /// It is on the `PATH`, and did not tell its version.
    Silent,
    Unknown,
}

impl Running {
    pub fn detect(env: &Env, sources: &Sources) -> Self {
        let remembered = || {
            let scopes = [Scope::nearest(env), Scope::global(env)];
            let choice =
                scopes.iter().find_map(|scope| fs::read_text(&choice_file(env, scope), 16).ok()?);
            Some(if choice? == "1" { Major::V1 } else { Major::V2 })
        };
        // A client knows what it is, and a remembered choice may be from before an upgrade.
        env.opencode_flag
            .and_then(named_by)
            .map(Self::Told)
            .or_else(|| Release::parse(env.opencode_client.get()?).map(Self::Client))
            .or_else(|| env.opencode_flag.is_none().then(remembered)?.map(Self::Told))
            .or_else(|| Some(Self::Shape(env.show(&sources.first_for_version_2()?.path))))
            .or_else(|| on_path(env).map(Self::OnPath))
            .or_else(|| env.opencode_on_path.get().map(|_| Self::Silent))
            .unwrap_or(Self::Unknown)
    }

    pub fn known(&self) -> Option<Major> {
        match self {
            Self::Told(major) => Some(*major),
            Self::Client(release) | Self::OnPath(release) => Some(release.major),
            Self::Shape(_) => Some(Major::V2),
            Self::Silent | Self::Unknown => None,
        }
    }

    /// The version to plan and report for.
    pub fn major(&self) -> Major {
        self.known().unwrap_or(Major::V1)
    }

    pub fn explain(&self) -> String {
        match self {
            Self::Told(major) => {
                format!("OpenCode {}, as you chose with --opencode.", major.number())
            }
            Self::Client(release) => format!("OpenCode {release}, which started this server."),
            Self::Shape(file) => format!("OpenCode 2, as {file} has a `permissions` list."),
            Self::OnPath(release) => format!("OpenCode {release}, found on your PATH."),
            Self::Silent => {
                "`opencode --version` failed, so the figures are for 1. Or give --opencode 2."
                    .to_owned()
            }
            Self::Unknown => {
                "OpenCode is not on your PATH, so the figures are for version 1.".to_owned()
            }
        }
    }
}

fn named_by(flag: VersionFlag) -> Option<Major> {
    match flag {
        VersionFlag::One => Some(Major::V1),
        VersionFlag::Two => Some(Major::V2),
        VersionFlag::Auto => None,
    }
}

fn choice_file(env: &Env, scope: &Scope) -> PathBuf {
    let name = fingerprint(&fs::real_path(&scope.root).to_string_lossy());
    env.state_folder().join(format!("opencode-{name}"))
}

/// Keeps one person's choice of version for a scope.
pub(super) fn remember(env: &Env, scope: &Scope, flag: VersionFlag) -> Result<()> {
    let file = choice_file(env, scope);
    let saved = match named_by(flag) {
        Some(major) => fs::write_privately(&file, major.number().to_string().as_bytes()),
        None if file.exists() => std::fs::remove_file(&file),
        None => Ok(()),
    };
    saved.map_err(|cause| Error::io("write", &file, &cause))
}

/// A shim stays the same file when the program behind it is upgraded, so an answer also grows old.
const LIFE_OF_AN_ANSWER: Duration = Duration::from_secs(24 * 3600);

/// An answer is kept until the program's file changes, and a failure is not kept at all.
fn on_path(env: &Env) -> Option<Release> {
    let find = |name| which::which_in(name, env.var("PATH"), &env.cwd).ok();
    let program = ["opencode", "opencode2"].into_iter().find_map(find)?;
    let real = fs::real_path(&program);
    let identity = fingerprint(&format!("{} {:?}", real.display(), Stamp::of(&real)));
    let note = env.cache_folder().join("versions").join(identity);
    let is_trusted = !may_be_a_shim(&real) || (!env.is_enabling && is_recent(&note));
    if is_trusted
        && let Ok(Some(answer)) = fs::read_text(&note, 1024)
        && let Some(release) = Release::parse(&answer)
    {
        return Some(release);
    }
    let answer = env.opencode_on_path.get_or_init(|| ask(env, &program));
    let release = Release::parse(answer.as_deref()?)?;
    if !env.is_dry_run {
        let _ = fs::write_privately(&note, release.to_string().as_bytes());
    }
    Some(release)
}

/// OpenCode itself is a file of about 100 MB. A script is far smaller, and a version manager has
/// another name. The script in its npm package is small too, but is replaced with each upgrade.
fn may_be_a_shim(program: &Path) -> bool {
    const SMALLEST_OPENCODE: u64 = 70 << 20;
    let is_in_a_package = program.iter().any(|folder| folder == "node_modules");
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let is_large = program.metadata().is_ok_and(|file| file.len() >= SMALLEST_OPENCODE);
    let is_opencode_itself = is_large && name.contains("opencode");
    !is_in_a_package && !is_opencode_itself
}

fn is_recent(note: &Path) -> bool {
    let written = note.metadata().and_then(|file| file.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < LIFE_OF_AN_ANSWER))
}

/// Even `--version` makes OpenCode create its folders, so it gets scratch ones.
fn ask(env: &Env, program: &Path) -> Option<String> {
    let scratch = tempfile::tempdir().ok()?;
    let output = scratch.path().join("version");
    let mut command = Command::new(program);
    command.arg("--version").current_dir(scratch.path()).env_clear();
    command.envs(env.vars().filter(|(name, _)| !name.starts_with("OPENCODE_")));
    for folder in ["CONFIG", "DATA", "STATE", "CACHE"] {
        command.env(format!("XDG_{folder}_HOME"), scratch.path());
    }
    for name in ["HOME", "USERPROFILE", "TMPDIR"] {
        command.env(name, scratch.path());
    }
    command.stdin(Stdio::null()).stderr(Stdio::null());
    let mut child = command.stdout(std::fs::File::create(&output).ok()?).spawn().ok()?;
    let started = Instant::now();
    while child.try_wait().ok()?.is_none() {
        if started.elapsed() > PATIENCE {
            child.kill().and_then(|()| child.wait()).ok()?;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    // A failing shim may print the version of something else, such as Node.js.
    child.wait().ok()?.success().then(|| fs::read_text(&output, 1024).ok()?)?
}
