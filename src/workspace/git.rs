//! What git says of a project's files.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::fs;
use crate::base::maps::HashMap;
use crate::install::Standing;

/// The variables by which a git hook would point git at some other repository or index.
const REDIRECTIONS: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub struct Repository {
    /// The top of the working tree, with links resolved.
    pub top: PathBuf,
}

/// The file behind `path`, which need not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    match (path.exists(), path.parent(), path.file_name()) {
        (false, Some(parent), Some(name)) => real_path(parent).join(name),
        _ => fs::real_path(path),
    }
}

impl Repository {
    /// The innermost one that holds the file behind `path`.
    pub fn around(path: &Path) -> Option<Self> {
        let real = real_path(path);
        let top = real.ancestors().find(|folder| folder.join(".git").exists())?;
        Some(Self { top: top.to_owned() })
    }

    /// The `.git` folder that all its worktrees share. It is found without git, which may refuse.
    pub fn common_folder(&self) -> PathBuf {
        let pointer = |file: PathBuf| fs::read_text(&file, 1 << 20).ok().flatten();
        let mut folder = self.top.join(".git");
        if let Some(git_folder) =
            pointer(folder.clone()).as_ref().and_then(|text| text.strip_prefix("gitdir:"))
        {
            folder = self.top.join(git_folder.trim());
        }
        let common = pointer(folder.join("commondir")).map(|text| folder.join(text.trim()));
        fs::real_path(&common.unwrap_or(folder))
    }

    /// The tops of its other working trees.
    pub fn other_worktrees(&self) -> Vec<PathBuf> {
        let common = self.common_folder();
        let linked = common.join("worktrees").read_dir().into_iter().flatten().flatten();
        let linked = linked.filter_map(|entry| {
            let link = fs::read_text(&entry.path().join("gitdir"), 1 << 20).ok()??;
            Some(entry.path().join(link.trim()))
        });
        let linked = linked.filter_map(|link| Some(fs::real_path(link.parent()?)));
        linked.chain(main_worktree(&common)).filter(|top| *top != self.top).collect()
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        REDIRECTIONS.iter().for_each(|name| _ = git.env_remove(name));
        git.args(["-c", "core.fsmonitor=false"]).current_dir(&self.top).stderr(Stdio::null());
        git
    }

    /// `files` are real paths. Those that git does not see are left out. `None` if it cannot answer.
    fn standings(&self, files: &[&PathBuf]) -> Option<HashMap<PathBuf, Standing>> {
        let mut standings = HashMap::default();
        // A command line has a limit on its length.
        for some in files.chunks(100) {
            let mut git = self.git();
            git.args([
                "--literal-pathspecs",
                "ls-files",
                "-z",
                "-v",
                "--cached",
                "--others",
                "--exclude-standard",
                "--",
            ]);
            let output = git
                .args(some)
                .stdin(Stdio::null())
                .output()
                .ok()
                .filter(|output| output.status.success())?;
            for (tag, name) in String::from_utf8_lossy(&output.stdout)
                .split('\0')
                .filter_map(|line| line.split_once(' '))
            {
                let standing = match tag {
                    "?" => Standing::Untracked,
                    "S" | "s" | "h" => Standing::Skipped,
                    _ => Standing::Tracked,
                };
                standings.insert(self.top.join(name), standing);
            }
        }
        Some(standings)
    }

    /// A path as git spells it.
    pub fn inner_path(&self, path: &Path) -> String {
        let real = real_path(path);
        real.strip_prefix(&self.top).unwrap_or(&real).to_string_lossy().replace('\\', "/")
    }

    /// A file's text as it is in the index: what a commit would have.
    pub fn staged_text(&self, file: &Path) -> Option<String> {
        self.ask(&["cat-file", "blob", &format!(":0:{}", self.inner_path(file))], "")
    }

    /// The ignore rule that decides on each of `files`, for those that have one and are not tracked.
    pub fn ignore_rules(&self, files: &[PathBuf]) -> Vec<IgnoreRule> {
        let names: String =
            files.iter().map(|file| format!("{}\0", real_path(file).display())).collect();
        let output = self.ask(&["check-ignore", "-v", "-z", "--stdin"], &names).unwrap_or_default();
        let fields: Vec<&str> = output.split('\0').collect();
        let rule = |row: &[&str]| IgnoreRule { pattern: row[2].to_owned(), file: row[3].into() };
        fields.chunks_exact(4).map(rule).collect()
    }

    /// Whether this is a sparse checkout of some folders, and `git add` would refuse `file` as
    /// outside them. The deprecated kind with patterns is not judged.
    pub fn is_outside_checkout(&self, file: &Path) -> bool {
        let is_on = |setting| {
            self.ask(&["config", "--bool", setting], "").is_some_and(|value| value.trim() == "true")
        };
        if !is_on("core.sparseCheckout") || !is_on("core.sparseCheckoutCone") {
            return false;
        }
        let listing = self.ask(&["-c", "core.quotePath=false", "sparse-checkout", "list"], "");
        let file = PathBuf::from(self.inner_path(file));
        // A listed folder also brings the files that lie directly in each folder above it.
        let brings_file = |folder: &str| {
            let is_beside = file.parent().is_some_and(|own| Path::new(folder).starts_with(own));
            file.starts_with(folder) || is_beside
        };
        listing.is_some_and(|folders| !folders.lines().any(brings_file))
    }

    /// What git prints, given `input`. `None` if it fails.
    fn ask(&self, arguments: &[&str], input: &str) -> Option<String> {
        let mut git = self.git();
        let mut child =
            git.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
        let _ = child.stdin.take()?.write_all(input.as_bytes());
        let output = child.wait_with_output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The first of `files` that a `!pattern` in a `.gitignore` would keep from being excluded.
    pub fn unignorable(&self, files: &[PathBuf]) -> Option<PathBuf> {
        let mut rules = self.ignore_rules(files).into_iter();
        rules.find(|rule| rule.pattern.starts_with('!')).map(|rule| rule.file)
    }
}

/// A submodule keeps its `.git` folder inside its superproject's, and names its working tree there.
fn main_worktree(common_folder: &Path) -> Option<PathBuf> {
    if common_folder.ends_with(".git") {
        return common_folder.parent().map(Path::to_owned);
    }
    let mut git = Command::new("git");
    git.args(["config", "--file"]).arg(common_folder.join("config")).arg("core.worktree");
    let output = git.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    Some(fs::real_path(&common_folder.join(String::from_utf8_lossy(&output.stdout).trim())))
}

pub struct IgnoreRule {
    pub pattern: String,
    pub file: PathBuf,
}

pub struct Answer {
    pub standing: Standing,
    pub is_assumed: bool,
}

/// The standing of each of `paths` in the repository that holds it. Where git cannot answer, a file
/// that exists counts as tracked.
pub fn standings<'a>(
    paths: impl Iterator<Item = &'a PathBuf>,
    is_wanted: impl Fn(&Repository) -> bool,
) -> HashMap<PathBuf, Answer> {
    let mut by_repository: BTreeMap<Repository, Vec<(&PathBuf, PathBuf)>> = BTreeMap::new();
    for path in paths {
        if let Some(repository) = Repository::around(path).filter(&is_wanted) {
            by_repository.entry(repository).or_default().push((path, real_path(path)));
        }
    }
    let mut standings = HashMap::default();
    for (repository, files) in by_repository {
        let answer = repository.standings(&files.iter().map(|(_, real)| real).collect::<Vec<_>>());
        if answer.is_none() {
            tracing::debug!(top = ?repository.top, "git cannot answer");
        }
        for (path, real) in files {
            let standing = match &answer {
                Some(known) => known.get(&real).copied(),
                None => real.exists().then_some(Standing::Tracked),
            };
            standings.extend(
                standing.map(|standing| {
                    (path.clone(), Answer { standing, is_assumed: answer.is_none() })
                }),
            );
        }
    }
    standings
}
