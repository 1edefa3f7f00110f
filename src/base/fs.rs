//! Reads that remember what they saw, and writes that land whole or not at all.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::base::error::{Error, Result};
use crate::base::in_use;

/// The largest config, agent or included file that we read.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// Enough of a file's metadata to tell that it changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    inode: u64,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Some(Self { length: metadata.len(), modified: metadata.modified().ok(), inode })
    }
}

/// What a folder keeps when it is renamed, and what no copy or clone of it has.
pub fn identity(folder: &Path) -> String {
    let born = fs::metadata(folder).and_then(|metadata| metadata.created()).ok();
    match (Stamp::of(folder).map(|stamp| stamp.inode), born) {
        (Some(inode), Some(born)) => format!("{inode} {born:?}"),
        // A file system may give a deleted folder's number to the next, so the path must agree too.
        (inode, _) => format!("{inode:?} {}", real_path(folder).display()),
    }
}

/// A file's bytes, or `None` if there is no such file.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let failed = |cause: io::Error| Error::io("read", path, &cause);
    let length = match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => metadata.len().min(limit),
        Ok(_) => {
            let error = Error::new(format!("{} is not a regular file", path.display()));
            return Err(error.hint("move it away, or put a file there"));
        }
        Err(cause) if is_missing(&cause) => return Ok(None),
        Err(cause) => return Err(failed(cause)),
    };
    let mut bytes = Vec::with_capacity(length as usize + 1);
    in_use::retry(|| File::open(path))
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(failed)?;
    if bytes.len() as u64 > limit {
        let message = format!("{} is larger than the limit of {} MiB", path.display(), limit >> 20);
        return Err(Error::new(message).hint("make the file smaller"));
    }
    Ok(Some(bytes))
}

/// A file's text, or `None` if there is no such file.
pub fn read_text(path: &Path, limit: u64) -> Result<Option<String>> {
    let text = read_bytes(path, limit)?.map(String::from_utf8).transpose();
    text.map_err(|fault| {
        let valid = &fault.as_bytes()[..fault.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        Error::at(path, line, "the text is not UTF-8").hint("save the file as UTF-8")
    })
}

/// A file's text as OpenCode reads it, and whether that replaced bytes that are not UTF-8.
pub fn read_lossy(path: &Path) -> Result<Option<(String, bool)>> {
    Ok(read_bytes(path, MAX_FILE_BYTES)?.map(|bytes| {
        let text = String::from_utf8_lossy(&bytes);
        let is_lossy = matches!(text, std::borrow::Cow::Owned(_));
        (text.into_owned(), is_lossy)
    }))
}

pub fn is_missing(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// The file that `path` leads to through any links, or `path` itself if there is none yet.
pub fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Where a new version of `path` is built. The name is fixed, so that the next run
/// can clear away what a killed one left.
pub fn draft_path(path: &Path) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(".mcp-triage-draft");
    path.with_file_name(name)
}

/// A file's next version, written out beside it. Dropping it leaves the file as it was.
pub struct StagedFile {
    draft: PathBuf,
    target: PathBuf,
}

impl StagedFile {
    /// Prepares to replace the file behind `path`, keeping links to it, its permissions and its owner.
    /// The caller must be the only writer.
    pub fn write(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let target = real_path(path);
        let staged = Self { draft: draft_path(&target), target };
        let mut file = create_like(&staged.draft, &staged.target)?;
        file.write_all(bytes)?;
        match file.sync_all() {
            Err(cause) if !is_unsupported(&cause) => Err(cause),
            _ => Ok(staged),
        }
    }

    /// Puts it in place in one step, which needs no free space.
    pub fn commit(self) -> io::Result<()> {
        in_use::rename(&self.draft, &self.target)?;
        if let Some(Ok(folder)) = self.target.parent().map(File::open) {
            // Orders this rename before the next one across a power cut. Not every system can.
            let _ = folder.sync_all();
        }
        Ok(())
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.draft);
    }
}

/// An empty file at `path`, with the owner and permissions of `original` if that exists.
fn create_like(path: &Path, original: &Path) -> io::Result<File> {
    let _ = fs::remove_file(path);
    let mut options = File::options();
    options.write(true).create_new(true);
    let Ok(metadata) = fs::metadata(original) else { return options.open(path) };

    // Private until it has the original's mode, as it is about to hold its secrets.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.open(path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(&file, Some(metadata.uid()), Some(metadata.gid()))
            .or_else(|_| fchown(&file, None, Some(metadata.gid())));
    }
    file.set_permissions(metadata.permissions())?;
    #[cfg(windows)]
    super::windows_acl::copy(original, path)?;
    Ok(file)
}

/// Whether a file system cannot flush a file to disk at all, as with a network share on macOS.
fn is_unsupported(cause: &io::Error) -> bool {
    #[cfg(unix)]
    {
        use rustix::io::Errno;
        if matches!(Errno::from_io_error(cause), Some(Errno::NOTSUP | Errno::NOTTY)) {
            return true;
        }
    }
    matches!(cause.kind(), io::ErrorKind::Unsupported | io::ErrorKind::InvalidInput)
}

/// Any number of processes may write at once: each renames a file of its own into place.
pub fn write_privately(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut folder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(path.parent().unwrap_or(path))?;
    let draft = path.with_extension(std::process::id().to_string());
    let mut file = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    file.write(true)
        .create(true)
        .truncate(true)
        .open(&draft)
        .and_then(|mut file| file.write_all(bytes))
        .and_then(|()| in_use::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

#[cfg(all(test, unix))]
mod tests {
    use rustix::io::Errno;

    use super::*;

    #[test]
    fn only_a_flush_that_the_file_system_lacks_is_forgiven() {
        for lacking in [Errno::NOTSUP, Errno::NOTTY, Errno::INVAL] {
            assert!(is_unsupported(&lacking.into()), "{lacking}");
        }
        for fault in [Errno::IO, Errno::NOSPC] {
            assert!(!is_unsupported(&fault.into()), "{fault}");
        }
    }
}
