//! What a command prints on one stream, within limits.

use std::collections::VecDeque;

use tokio::io::{self, AsyncRead, AsyncReadExt};

use crate::model::Scrubber;

const START_BYTES: usize = 1 << 20;
const END_BYTES: usize = 64 << 10;
const FIRST_LINES_IN_ERRORS: usize = 50;
const LAST_LINES_IN_ERRORS: usize = 150;
const GAP: &str = "[lines left out]";

#[derive(Default)]
pub struct Printed {
    start: Vec<u8>,
    /// The last of what came after `start`.
    end: VecDeque<u8>,
    has_gap: bool,
}

impl Printed {
    /// What has been read stays, even if this is dropped before the stream ends.
    pub async fn read(&mut self, stream: Option<impl AsyncRead + Unpin>) -> io::Result<()> {
        let Some(mut stream) = stream else { return Ok(()) };
        let mut buffer = Vec::with_capacity(END_BYTES);
        while stream.read_buf(&mut buffer).await? > 0 {
            let room = START_BYTES - self.start.len();
            let (early, late) = buffer.split_at(room.min(buffer.len()));
            self.start.extend(early);
            self.end.extend(late);
            let excess = self.end.len().saturating_sub(END_BYTES);
            self.end.drain(..excess);
            self.has_gap |= excess > 0;
            buffer.clear();
        }
        Ok(())
    }

    /// Its start, without the last newline.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(self.start.strip_suffix(b"\n").unwrap_or(&self.start)).into_owned()
    }

    /// Its first and last lines, for an error.
    pub fn excerpt(&self, scrubber: &Scrubber) -> Vec<String> {
        let (mut start, mut end) = (self.start.clone(), Vec::from(self.end.clone()));
        if self.has_gap {
            // A line that was cut could hold a part of a secret, which would not be masked.
            let is_newline = |byte: &u8| *byte == b'\n';
            start.truncate(start.iter().rposition(is_newline).map_or(0, |at| at + 1));
            start.extend(GAP.as_bytes());
            end.drain(..end.iter().position(is_newline).unwrap_or(end.len()));
        }
        start.append(&mut end);
        // Masked before lines are left out, since a secret may have several.
        let text = String::from_utf8_lossy(&start);
        let mut lines = Vec::from_iter(scrubber.scrub(&text).lines().map(str::to_owned));
        if lines.len() > FIRST_LINES_IN_ERRORS + LAST_LINES_IN_ERRORS {
            let middle = FIRST_LINES_IN_ERRORS..lines.len() - LAST_LINES_IN_ERRORS;
            lines.splice(middle, [GAP.to_owned()]);
        }
        lines
    }
}
