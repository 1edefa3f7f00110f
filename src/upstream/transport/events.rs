//! Reads a stream of server-sent events. Going through [`Lines`] bounds the size of an event,
//! and lets one that is too large fail only its own call.

use std::io;
use std::pin::Pin;
use std::time::Duration;

use futures::TryStreamExt;
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;

use crate::document::BOM;
use crate::upstream::inbox::Inbox;
use crate::upstream::{Line, Lines, MAX_MESSAGE_BYTES};

const DATA: &[u8] = b"data:";

pub struct Events {
    lines: Lines<Pin<Box<dyn AsyncBufRead + Send>>>,
    /// Where a broken stream can be taken up again.
    pub last_id: Option<String>,
    /// How long the server wants us to wait before that.
    pub retry: Option<Duration>,
}

impl Events {
    pub fn of(response: reqwest::Response) -> Self {
        let mut follows_return = false;
        let chunks = response.bytes_stream().map_err(io::Error::other).map_ok(move |chunk| {
            if !follows_return && memchr::memchr(b'\r', &chunk).is_none() {
                return chunk;
            }
            with_line_feeds(&chunk, &mut follows_return).into()
        });
        let reader = StreamReader::new(chunks);
        Self { lines: Lines::new(Box::pin(reader)), last_id: None, retry: None }
    }

    #[must_use]
    pub fn continued_in(self, response: reqwest::Response) -> Self {
        Self { last_id: self.last_id, retry: self.retry, ..Self::of(response) }
    }

    /// The next event's name and data.
    pub async fn next(&mut self) -> Option<(String, Line)> {
        let mut name = String::new();
        let mut data = Vec::new();
        loop {
            let line = match self.lines.next().await? {
                Line::Whole(line) if data.len() <= MAX_MESSAGE_BYTES => line,
                Line::Whole(_) => return None,
                too_long @ Line::TooLong(_) => return Some((name, too_long)),
            };
            // The usual event has one line of data, which may be large, so it is not copied.
            if data.is_empty() && line.starts_with(DATA) {
                data = line;
                data.truncate(data.trim_ascii_end().len());
                // JSON may begin with spaces.
                data[..DATA.len()].fill(b' ');
                continue;
            }
            let line = line.strip_prefix(BOM.to_string().as_bytes()).unwrap_or(&line);
            let field = |name: &[u8]| {
                Some(String::from_utf8_lossy(line.strip_prefix(name)?.trim_ascii()).into_owned())
            };
            match line.trim_ascii_end() {
                [] if data.trim_ascii().is_empty() => name.clear(),
                [] => return Some((name, Line::Whole(data))),
                line if let Some(more) = line.strip_prefix(DATA) => data.extend_from_slice(more),
                _ => {
                    name = field(b"event:").unwrap_or(name);
                    self.last_id = field(b"id:").or(self.last_id.take());
                    self.retry = field(b"retry:")
                        .and_then(|ms| ms.parse().ok())
                        .map(Duration::from_millis)
                        .or(self.retry);
                }
            }
        }
    }

    /// Hands each message to `inbox`, until the stream ends or `is_done` says so.
    pub async fn deliver(&mut self, inbox: &Inbox, is_done: impl Fn() -> bool) {
        while !is_done()
            && let Some((name, data)) = self.next().await
        {
            if matches!(name.as_str(), "" | "message") {
                inbox.deliver_line(data);
                inbox.backlog.room().await;
            }
        }
    }
}

/// A line may end in CR, LF or both, and a chunk may end between the two.
fn with_line_feeds(chunk: &[u8], follows_return: &mut bool) -> Vec<u8> {
    let mut converted = Vec::with_capacity(chunk.len());
    let mut start = 0;
    for end in memchr::memchr_iter(b'\r', chunk).chain([chunk.len()]) {
        let mut piece = &chunk[start..end];
        if *follows_return && !piece.is_empty() {
            piece = piece.strip_prefix(b"\n").unwrap_or(piece);
            *follows_return = false;
        }
        converted.extend_from_slice(piece);
        if end < chunk.len() {
            converted.push(b'\n');
            *follows_return = true;
        }
        start = end + 1;
    }
    converted
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_kind_of_line_end_becomes_one_line_feed_wherever_a_chunk_ends() {
        let text = b"a\r\n\r\nb\r\rc\n\n";
        for cut in 0..=text.len() {
            let mut follows_return = false;
            let chunks = [&text[..cut], &text[cut..]]
                .map(|chunk| super::with_line_feeds(chunk, &mut follows_return));
            assert_eq!(chunks.concat(), b"a\n\nb\n\nc\n\n", "{cut}");
        }
    }
}
