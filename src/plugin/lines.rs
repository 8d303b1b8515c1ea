//! Turns what a child prints into lines. Secrets are masked first, so that no cut can split one.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::model::{Scrubber, StreamScrubber};

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 4 << 20;
/// How much is read before other tasks get their turn.
const CHUNK: usize = 16 << 10;

/// Hands `take` each piece that is read, until the pipe closes.
pub(crate) async fn read_chunks(
    pipe: Option<impl AsyncRead + Unpin>,
    mut take: impl FnMut(&[u8]),
) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let mut chunk = Vec::with_capacity(CHUNK);
    while pipe.read_buf(&mut chunk).await? > 0 {
        take(&chunk);
        chunk.clear();
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// The lines of one stream, masked and without their line endings.
pub(crate) struct Lines {
    scrubber: StreamScrubber,
    /// The start of the next line, already masked.
    partial: Vec<u8>,
}

impl Lines {
    pub fn new(scrubber: &Scrubber) -> Self {
        Self { scrubber: StreamScrubber::new(scrubber.clone()), partial: Vec::new() }
    }

    pub fn push(&mut self, bytes: &[u8], mut take: impl FnMut(&str)) {
        let masked = self.scrubber.push(bytes);
        self.split(&masked, &mut take);
    }

    /// Passes on the rest, at the end of the stream.
    pub fn finish(mut self, mut take: impl FnMut(&str)) {
        let masked = self.scrubber.finish();
        self.split(&masked, &mut take);
        if !self.partial.is_empty() {
            take(String::from_utf8_lossy(&self.partial).trim_end_matches('\r'));
        }
    }

    fn split(&mut self, masked: &[u8], take: &mut impl FnMut(&str)) {
        let mut rest = masked;
        if let Some(newline) = masked.iter().rposition(|byte| *byte == b'\n') {
            self.partial.extend_from_slice(&masked[..newline]);
            for line in String::from_utf8_lossy(&self.partial).split('\n') {
                take(line.trim_end_matches('\r'));
            }
            self.partial.clear();
            rest = &masked[newline + 1..];
        }
        self.partial.extend_from_slice(rest);
        while self.partial.len() > LONGEST_LINE {
            let cut = Scrubber::default().cut_before(&self.partial, LONGEST_LINE);
            take(&String::from_utf8_lossy(&self.partial[..cut]));
            self.partial.drain(..cut);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(text: &str, secret: &str) -> Vec<String> {
        let scrubber = Scrubber::default();
        scrubber.learn_text(secret);
        let mut lines = Lines::new(&scrubber);
        let mut taken = Vec::new();
        for chunk in text.as_bytes().chunks(CHUNK) {
            lines.push(chunk, |line| taken.push(line.to_owned()));
        }
        lines.finish(|line| taken.push(line.to_owned()));
        taken
    }

    #[test]
    fn a_long_line_is_cut_between_characters_and_after_it_is_masked() {
        let secret = "hush-first-second-half";
        for middle in [secret, "€€€€€€"] {
            let text = ["x".repeat(LONGEST_LINE - 4), middle.into(), "y".repeat(2 << 20)].concat();
            let pieces = lines_of(&text, secret);
            assert_eq!(pieces.len(), 2);
            assert!(pieces.concat() == text.replace(secret, "[secret]"), "{middle}");
        }
    }

    #[test]
    fn the_short_lines_of_a_secret_are_masked_too() {
        assert_eq!(
            lines_of("a\r\n\nit is me\n1234\nb", "me\n1234\n"),
            ["a", "", "it is [secret]", "b"]
        );
    }
}
