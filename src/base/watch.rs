//! Tells a long-lived process when the files that it has read have changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::fs::Stamp;
#[cfg(target_os = "linux")]
use super::notices::Notices;

/// Other systems report nothing in time, so each path is looked at.
#[cfg(not(target_os = "linux"))]
#[derive(Default)]
struct Notices {}

#[cfg(not(target_os = "linux"))]
impl Notices {
    fn ask_for(&mut self, _: &Path) -> bool {
        false
    }

    fn take_any(&mut self) -> bool {
        false
    }
}

/// Every path that was looked at, as it was then.
#[derive(Clone, Debug, Default)]
pub struct Watch(BTreeMap<PathBuf, Option<Stamp>>);

impl Watch {
    /// Remembers `path` and says whether it exists.
    pub fn note(&mut self, path: &Path) -> bool {
        let stamp = Stamp::of(path);
        // A watched folder changes when a file appears in it, which saves a check on each call.
        let covered = stamp.is_none() && path.parent().is_some_and(|dir| self.0.contains_key(dir));
        if !covered {
            self.0.entry(path.to_owned()).or_insert(stamp);
        }
        stamp.is_some()
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    fn differs(&self, path: &PathBuf) -> bool {
        self.0.get(path) != Some(&Stamp::of(path))
    }
}

/// Checks one `Watch` again and again. It skips the paths whose changes the system would report.
#[derive(Default)]
pub struct Watcher {
    notices: Notices,
    /// The paths that need a look each time. `None` until that is worked out.
    unreported: Option<Vec<PathBuf>>,
}

impl Watcher {
    /// The next check is of another `Watch`.
    pub fn start_over(&mut self) {
        self.unreported = None;
    }

    pub fn has_changed(&mut self, watch: &Watch) -> bool {
        if let (false, Some(paths)) = (self.notices.take_any(), &self.unreported) {
            return paths.iter().any(|path| watch.differs(path));
        }
        // Asking for notices comes first, so that no change falls between that and the look.
        let unreported = watch.0.keys().filter(|path| !self.notices.ask_for(path));
        self.unreported = Some(unreported.cloned().collect());
        watch.0.keys().any(|path| watch.differs(path))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn each_way_to_change_a_file_is_seen_at_the_next_check() {
        type Change = fn(&Path) -> std::io::Result<()>;
        let changes: [(&str, Change); 8] = [
            ("a/b/file", |top| fs::write(top.join("a/b/file"), "longer")),
            ("a/b/file", |top| fs::write(top.join("hard"), "longer")),
            ("a/b/file", |top| fs::rename(top.join("other"), top.join("a/b/file"))),
            ("a/b/file", |top| fs::rename(top.join("a"), top.join("moved"))),
            ("a/new/file", |top| fs::rename(top.join("a/b"), top.join("a/new"))),
            ("link/file", |top| fs::write(top.join("a/b/file"), "longer")),
            ("link/file", |top| fs::rename(top.join("a"), top.join("moved"))),
            ("dangling", |top| fs::write(top.join("a/later"), "")),
        ];
        for (number, (watched, change)) in changes.into_iter().enumerate() {
            let folder = tempfile::tempdir().unwrap();
            let top = folder.path();
            fs::create_dir_all(top.join("a/b")).unwrap();
            fs::write(top.join("a/b/file"), "x").unwrap();
            fs::write(top.join("other"), "x").unwrap();
            fs::hard_link(top.join("a/b/file"), top.join("hard")).unwrap();
            symlink("a/b", top.join("link")).unwrap();
            symlink("a/later", top.join("dangling")).unwrap();
            let mut watch = Watch::default();
            let mut watcher = Watcher::default();
            watch.note(&top.join(watched));
            assert!(!watcher.has_changed(&watch));
            fs::write(top.join("a/unrelated"), "").unwrap();
            assert!(!watcher.has_changed(&watch));
            change(top).unwrap();
            assert!(watcher.has_changed(&watch), "change {number}");
        }
    }

    #[test]
    fn a_file_is_seen_in_folders_that_appear_one_by_one() {
        let folder = tempfile::tempdir().unwrap();
        let mut watch = Watch::default();
        let mut watcher = Watcher::default();
        watch.note(&folder.path().join("a/b/file"));
        for made in ["a", "a/b"] {
            assert!(!watcher.has_changed(&watch));
            fs::create_dir(folder.path().join(made)).unwrap();
        }
        assert!(!watcher.has_changed(&watch));
        fs::write(folder.path().join("a/b/file"), "").unwrap();
        assert!(watcher.has_changed(&watch));
    }
}
