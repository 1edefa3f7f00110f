//! What every other folder needs: the process environment, files, errors and text.

pub mod env;
pub mod error;
pub mod fs;
pub mod in_use;
pub mod maps;
#[cfg(target_os = "linux")]
mod notices;
pub mod text;
pub mod watch;
#[cfg(windows)]
mod windows_acl;
