//! Prepares a client's lines for rmcp, which leaves a request that it cannot parse unanswered.

use std::io::{self, Cursor};

use tokio::io::{AsyncRead, BufReader};
use tokio_util::io::StreamReader;

use crate::document::jsonc::mend_surrogates;
use crate::upstream::{Line, Lines, Message};

/// The method of the request that stands in for one over the size limit.
pub const TOO_LARGE: &str = "mcp-triage/too-large";

pub fn mended(input: impl AsyncRead + Send + Unpin + 'static) -> impl AsyncRead + Send + Unpin {
    let lines = futures::stream::unfold(Lines::new(BufReader::new(input)), |mut lines| async {
        let bytes = match lines.next().await? {
            Line::Whole(mut bytes) => {
                mend_surrogates(&mut bytes);
                bytes.push(b'\n');
                bytes
            }
            Line::TooLong(envelope) => {
                let mut stand_in = Message::notification(TOO_LARGE, None);
                stand_in.id = envelope.and_then(|envelope| envelope.request_id().cloned());
                stand_in.encode()
            }
        };
        Some((io::Result::Ok(Cursor::new(bytes)), lines))
    });
    StreamReader::new(Box::pin(lines))
}
