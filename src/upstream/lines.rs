//! Reads lines in bounded memory.

use tokio::io::{AsyncBufRead, AsyncBufReadExt};

use super::Message;

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub enum Line {
    Whole(Vec<u8>),
    /// Too long to keep. If it was a message, this is its envelope, so its call alone can fail.
    TooLong(Option<Message>),
}

pub struct Lines<R> {
    reader: R,
    line: Vec<u8>,
    overflow: Option<Envelope>,
}

impl<R: AsyncBufRead + Unpin> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, line: Vec::new(), overflow: None }
    }

    /// The next line, or `None` at the end. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            let available = self.reader.fill_buf().await.unwrap_or_default();
            if available.is_empty() {
                return (!self.line.is_empty())
                    .then(|| Line::Whole(std::mem::take(&mut self.line)));
            }
            let end = memchr::memchr(b'\n', available);
            let length = end.unwrap_or(available.len());
            self.line.extend_from_slice(&available[..length]);
            self.reader.consume(length + usize::from(end.is_some()));
            if self.line.len() > MAX_MESSAGE_BYTES || self.overflow.is_some() {
                self.overflow.get_or_insert_default().read(&std::mem::take(&mut self.line));
            }
            if end.is_some() {
                let whole = Line::Whole(std::mem::take(&mut self.line));
                return Some(self.overflow.take().map_or(whole, |envelope| {
                    Line::TooLong(Message::decode(envelope.kept).pop())
                }));
            }
        }
    }
}

/// Keeps the outer object of a JSON text, with its nested values emptied.
/// The `id` may come after the result, so the whole text has to be read.
#[derive(Default)]
struct Envelope {
    kept: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Envelope {
    const MAX_BYTES: usize = 4096;

    fn read(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if (before == 1 || self.depth == 1) && self.kept.len() < Self::MAX_BYTES {
                self.kept.push(byte);
            }
        }
    }
}
