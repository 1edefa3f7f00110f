//! What can go wrong with a connection.

use crate::mcp::catalog::Verbatim;

/// Why a server gave no answer. No public part of it holds a secret.
#[derive(Clone, Debug)]
pub struct Failure {
    pub reason: String,
    /// HTTP codes and system errors.
    pub details: Vec<String>,
    /// The last lines of the server's stderr.
    pub stderr: Vec<String>,
    /// Another transport would fail in the same way.
    pub(super) conclusive: bool,
    pub cause: Cause,
    /// The HTTP status, if it was one of failure.
    pub(super) status: Option<u16>,
    /// The request's own JSON-RPC error, if one came under that status.
    pub(super) rpc_error: Option<Verbatim>,
    pub(super) is_timeout: bool,
}

/// What a failure tells about the next step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The request may have run.
    Unknown,
    /// It never reached a live session, so it is safe to send again.
    NotRun,
    /// HTTP 400, which is how some stateless servers refuse `initialize`.
    BadRequest,
    NeedsLogin,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            details: Vec::new(),
            stderr: Vec::new(),
            conclusive: false,
            cause: Cause::Unknown,
            status: None,
            rpc_error: None,
            is_timeout: false,
        }
    }

    pub(super) fn detail(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    pub(super) fn conclusive(self) -> Self {
        Self { conclusive: true, ..self }
    }

    pub(super) fn because(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    pub(super) fn needs_login(command: &str) -> Self {
        Self::new(format!("it needs you to sign in: run `{command}`"))
            .conclusive()
            .because(Cause::NeedsLogin)
    }

    pub fn too_large() -> Self {
        Self::new(format!("a message was over the limit of {} MiB", super::MAX_MESSAGE_BYTES >> 20))
    }

    /// The reason with the most telling of its details.
    pub fn explained(&self) -> String {
        let complaint = self.stderr.iter().rfind(|line| line.to_lowercase().contains("error"));
        let detail = self.details.first().filter(|detail| !self.reason.contains(*detail));
        match complaint.or(self.stderr.last()).or(detail) {
            Some(detail) => format!("{} ({detail})", self.reason),
            None => self.reason.clone(),
        }
    }
}
