//! What a command prints on one stream, within limits.

use tokio::io::{self, AsyncRead};

use crate::model::Scrubber;
use crate::plugin::{Excerpt, Lines, read_chunks};

const KEPT_BYTES: usize = 1 << 20;
const FIRST_LINES_IN_ERRORS: usize = 50;
const LAST_LINES_IN_ERRORS: usize = 150;

pub struct Captured {
    scrubber: Scrubber,
    /// Goes far enough past [`KEPT_BYTES`] to show whether a secret lies across that place.
    start: Vec<u8>,
    lines: Lines,
    excerpt: Excerpt,
}

impl Captured {
    pub fn new(scrubber: &Scrubber) -> Self {
        Self {
            scrubber: scrubber.clone(),
            start: Vec::new(),
            lines: Lines::new(scrubber),
            excerpt: Excerpt::new(FIRST_LINES_IN_ERRORS, LAST_LINES_IN_ERRORS),
        }
    }

    /// What has been read stays, even if this is dropped before the stream ends.
    pub async fn read(&mut self, stream: Option<impl AsyncRead + Unpin>) -> io::Result<()> {
        let most = KEPT_BYTES + self.scrubber.lookahead();
        read_chunks(stream, |chunk| {
            let room = most - self.start.len();
            self.start.extend_from_slice(&chunk[..room.min(chunk.len())]);
            self.lines.push(chunk, |line| self.excerpt.push(line));
        })
        .await
    }

    /// Its start, without the last newline. A part of a secret would not be recognised, and so
    /// would be stored in plain text.
    pub fn output(&self) -> String {
        let kept = &self.start[..self.scrubber.cut_before(&self.start, KEPT_BYTES)];
        String::from_utf8_lossy(kept.strip_suffix(b"\n").unwrap_or(kept)).into_owned()
    }

    /// Its first and last lines, masked, for an error.
    pub fn excerpt(mut self) -> Vec<String> {
        self.lines.finish(|line| self.excerpt.push(line));
        self.excerpt.lines().into_iter().map(str::to_owned).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn no_part_of_a_secret_at_the_cut_is_kept() {
        let scrubber = Scrubber::default();
        scrubber.learn_text("hush-first-second-half");
        let filler = "x".repeat(KEPT_BYTES - 10);
        let mut captured = Captured::new(&scrubber);
        captured.read(Some(format!("{filler}hush-first-second-half.").as_bytes())).await.unwrap();
        assert!(captured.output() == filler);
        assert!(captured.excerpt()[0].ends_with("x[secret]."));
    }
}
