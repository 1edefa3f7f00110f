//! The one error type that reaches users: what went wrong, and what to try next.

use std::fmt::Display;
use std::io;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    /// A fault at a line of a file. The line's text is never quoted, as it may hold a secret.
    pub fn at(path: &Path, line: usize, cause: impl Display) -> Self {
        Self::new(format!("{}:{line}: {cause}", path.display()))
    }

    /// `action` completes "cannot ...", as in "read" or "write".
    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        let hint = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "free some disk space, then run the command again"
            }
            io::ErrorKind::ResourceBusy => {
                "close the program that uses it, such as an editor, then run the command again"
            }
            _ => "check the path and its permissions, then run the command again",
        };
        Self::new(format!("cannot {action} {}: {cause}", path.display())).hint(hint)
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The message and the hint as one text, for a model or a log.
    pub fn with_hint(&self) -> String {
        match &self.hint {
            Some(hint) => format!("{} ({hint})", self.message),
            None => self.message.clone(),
        }
    }
}
