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
        // A line may end in CR, LF or both.
        let mut with_line_feeds = move |byte: &u8| {
            let is_second =
                std::mem::replace(&mut follows_return, *byte == b'\r') && *byte == b'\n';
            (!is_second).then_some(if *byte == b'\r' { b'\n' } else { *byte })
        };
        let chunks = response.bytes_stream().map_err(io::Error::other).map_ok(move |chunk| {
            io::Cursor::new(Vec::from_iter(chunk.iter().filter_map(&mut with_line_feeds)))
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
        let (mut name, mut data) = (String::new(), Vec::new());
        loop {
            let line = match self.lines.next().await? {
                Line::Whole(line) if data.len() <= MAX_MESSAGE_BYTES => line,
                Line::Whole(_) => return None,
                too_long @ Line::TooLong(_) => return Some((name, too_long)),
            };
            let line = line.strip_prefix(BOM.to_string().as_bytes()).unwrap_or(&line);
            let field = |name: &[u8]| {
                Some(String::from_utf8_lossy(line.strip_prefix(name)?.trim_ascii()).into_owned())
            };
            match line.trim_ascii_end() {
                [] if data.trim_ascii().is_empty() => name.clear(),
                [] => return Some((name, Line::Whole(data))),
                line if let Some(more) = line.strip_prefix(b"data:") => data.extend(more),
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
