//! Linux's notices of changed files. A notice is queued before the change returns, so none comes late.

use std::ffi::OsString;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

use super::fs::is_missing;
use super::maps::HashSet;

/// ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS and F2FS. Another machine can change a network's files unnoticed.
const LOCAL_FILE_SYSTEMS: [u32; 7] =
    [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x794C_7630, 0x2FC1_2FC1, 0xF2F5_2010];

#[derive(Default)]
pub struct Notices {
    queue: Option<OwnedFd>,
    /// The folders in which every entry counts, and the names that count in any other.
    whole_folders: HashSet<i32>,
    names: HashSet<OsString>,
}

impl Notices {
    /// Returns whether every change to `path`, its coming and going included, will be reported.
    pub fn ask_for(&mut self, path: &Path) -> bool {
        path.is_absolute() && self.watch_from_the_top(path).is_some()
    }

    fn watch_from_the_top(&mut self, path: &Path) -> Option<()> {
        let create = || inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok();
        self.queue = self.queue.take().or_else(create);
        self.names.extend(path.iter().map(ToOwned::to_owned));
        for step in path.ancestors().collect::<Vec<_>>().into_iter().rev() {
            let kind = match step.symlink_metadata() {
                Ok(metadata) => metadata.file_type(),
                Err(cause) => return is_missing(&cause).then_some(()),
            };
            let file_system = rustix::fs::statfs(step).ok()?.f_type as u32;
            (!kind.is_symlink() && LOCAL_FILE_SYSTEMS.contains(&file_system)).then_some(())?;
            let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            let changes = if kind.is_dir() { entries } else { WatchFlags::MODIFY };
            let watch =
                inotify::add_watch(self.queue.as_ref()?, step, changes | WatchFlags::ATTRIB)
                    .ok()?;
            if step == path {
                self.whole_folders.insert(watch);
            }
        }
        Some(())
    }

    /// Empties the queue, and says whether anything in it may concern a path that was asked for.
    pub fn take_any(&mut self) -> bool {
        let Some(queue) = &self.queue else { return false };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(queue, &mut buffer);
        let mut found = false;
        loop {
            let notice = match reader.next() {
                Ok(notice) => notice,
                Err(cause) => return found || cause != Errno::AGAIN,
            };
            let name = notice.file_name().map(|name| std::ffi::OsStr::from_bytes(name.to_bytes()));
            found |= self.whole_folders.contains(&notice.wd())
                || name.is_none_or(|name| self.names.contains(name));
        }
    }
}
