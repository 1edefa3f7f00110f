//! The end of what a server wrote to stderr, kept to explain a failure.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use super::secrets::Secrets;
use crate::base::text::one_line;

#[derive(Default)]
pub struct StderrTail(Mutex<VecDeque<u8>>);

impl StderrTail {
    const BYTES: usize = 8 << 10;
    const LINES: usize = 10;

    pub fn push(&self, bytes: &[u8]) {
        let mut tail = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extend(bytes);
        let excess = tail.len().saturating_sub(Self::BYTES);
        tail.drain(..excess);
    }

    pub fn lines(&self, secrets: &Secrets) -> Vec<String> {
        let mut tail = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A cut first line could start in the middle of a secret, which would then go unrecognised.
        let cut = usize::from(tail.len() == Self::BYTES);
        let text = secrets.scrub(
            &anstream::adapter::strip_str(&String::from_utf8_lossy(tail.make_contiguous()))
                .to_string(),
        );
        let lines: Vec<String> = text
            .lines()
            .skip(cut)
            .map(|line| one_line(line, 300))
            .filter(|line| !line.is_empty())
            .collect();
        lines[lines.len().saturating_sub(Self::LINES)..].to_vec()
    }
}
