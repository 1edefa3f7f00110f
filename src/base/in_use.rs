//! Waits for a file that another program has open. Only Windows refuses to touch such a file.
//!
//! A virus scanner or an indexer lets go within a moment, so a short wait usually helps.

use std::io;
use std::path::Path;
use std::time::Duration;

const ACCESS_DENIED: i32 = 5;
const SHARING_VIOLATION: i32 = 32;
const LOCK_VIOLATION: i32 = 33;

const RETRIES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(100);

/// Runs `step`, and again for up to two seconds while its file is in use.
pub fn retry<T>(step: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    retry_on(&[SHARING_VIOLATION, LOCK_VIOLATION], step)
}

/// Windows says "access denied" when `to` is open, or when `from` is a folder with an open file.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    retry_on(&[ACCESS_DENIED, SHARING_VIOLATION], || std::fs::rename(from, to))
}

fn retry_on<T>(codes: &[i32], mut step: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let is_in_use = |cause: &io::Error| {
        cfg!(windows) && cause.raw_os_error().is_some_and(|code| codes.contains(&code))
    };
    for _ in 0..RETRIES {
        match step() {
            Err(cause) if is_in_use(&cause) => std::thread::sleep(PAUSE),
            outcome => return outcome,
        }
    }
    Err(io::Error::new(io::ErrorKind::ResourceBusy, "another program has it open"))
}
