//! Replaces and removes our copy of the binary, even while it runs.
//!
//! Windows will not overwrite or delete a running program, but it will rename one. So the old
//! file is set aside, and a later run deletes it.

use std::io;
use std::path::{Path, PathBuf};

use crate::base::fs::draft_path;
use crate::base::in_use;

const SET_ASIDE_PREFIX: &str = ".mcp-triage-old-";

pub fn replace(copy: &Path, binary: &Path) -> io::Result<()> {
    let draft = draft_path(copy);
    let outcome = std::fs::copy(binary, &draft).and_then(|_| put_in_place(&draft, copy));
    let _ = std::fs::remove_file(&draft);
    outcome
}

fn put_in_place(draft: &Path, copy: &Path) -> io::Result<()> {
    if std::fs::rename(draft, copy).is_ok() {
        return Ok(());
    }
    if !copy.exists() {
        return in_use::rename(draft, copy);
    }
    let old = set_aside(copy)?;
    in_use::rename(draft, copy).inspect_err(|_| drop(std::fs::rename(&old, copy)))
}

pub fn remove(copy: &Path) {
    if std::fs::remove_file(copy).is_err() {
        let _ = set_aside(copy);
    }
}

/// Gives the file's new path.
fn set_aside(copy: &Path) -> io::Result<PathBuf> {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    let old = copy.with_file_name(format!("{SET_ASIDE_PREFIX}{now}"));
    in_use::rename(copy, &old)?;
    Ok(old)
}

/// Deletes the files that were set aside and have stopped, and then the folder if it is empty.
pub fn sweep(copy: &Path) {
    let Some(folder) = copy.parent() else { return };
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(SET_ASIDE_PREFIX) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
    let _ = std::fs::remove_dir(folder);
}
