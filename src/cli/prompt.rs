//! Reads an answer from the terminal.

use std::io::{self, Write};
use std::os::fd::AsFd;

use crossterm::terminal;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{FlushArg, tcflush};

use super::output;
use crate::automation::Question;
use crate::blocking;
use crate::model::{Context, Error, ErrorKind, Result, printable};

/// Input that follows within this many milliseconds is part of one paste.
const PASTE_GAP_MS: u16 = 40;
/// Once there has been no input for this long, the typing or the paste is over.
const QUIET_MS: u16 = 350;

const CTRL_C: u8 = 0x03;
const CTRL_D: u8 = 0x04;
const CTRL_H: u8 = 0x08;
const CTRL_U: u8 = 0x15;
const ESCAPE: u8 = 0x1b;
const DELETE: u8 = 0x7f;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Echo {
    Shown,
    Hidden,
}

enum Reply {
    Line(String),
    SeveralLines,
    Cancelled,
}

/// Can be dropped, as when a signal comes first. The process must then end without reading the
/// terminal again, since the thread still waits for a key.
pub(super) async fn ask(question: String, echo: Echo) -> Result<String> {
    let _restore = LeaveRawMode;
    blocking::run(move || read_answer(&question, echo)).await
}

struct LeaveRawMode;

impl Drop for LeaveRawMode {
    fn drop(&mut self) {
        terminal::disable_raw_mode().ok();
    }
}

/// Blocks until it is answered.
pub(super) fn passphrase(question: Question) -> Result<String> {
    match question {
        Question::Passphrase => read_answer("Passphrase for the stack's secrets:", Echo::Hidden),
        Question::PassphraseAgain => read_answer("That is not it. Passphrase:", Echo::Hidden),
        Question::FormerPassphrase => read_answer(
            "These secrets are not under the stack's present key. Their passphrase:",
            Echo::Hidden,
        ),
        // Twice, because a mistyped one would lock everyone out.
        Question::NewPassphrase => loop {
            let passphrase = read_answer("New passphrase for the stack's secrets:", Echo::Hidden)?;
            if passphrase == read_answer("Once more:", Echo::Hidden)? {
                return Ok(passphrase);
            }
            output::note("They differ.");
        },
    }
}

/// Blocks until it is answered.
pub(super) fn key_passphrase(key: &std::path::Path) -> Result<String> {
    read_answer(&format!("Passphrase for {}:", key.display()), Echo::Hidden)
}

/// Reads in raw mode, so that Ctrl-C is an answer rather than a signal, and echo always comes back.
/// Only what is typed after the question is printed answers it.
fn read_answer(question: &str, echo: Echo) -> Result<String> {
    terminal::enable_raw_mode().context("cannot read from the terminal")?;
    let reply = discard_type_ahead().and_then(|()| read_line(question, echo));
    terminal::disable_raw_mode().ok();
    writeln!(io::stderr()).ok();
    match reply.context("cannot read from the terminal")? {
        Reply::Line(answer) => Ok(answer),
        Reply::SeveralLines => {
            Err(Error::new(ErrorKind::Cancelled, "several lines were pasted, and none was taken")
                .with_hint("answer with one line; pipe in a value that has more"))
        }
        Reply::Cancelled => Err(Error::new(ErrorKind::Cancelled, "cancelled")),
    }
}

/// Drops what waits in the terminal, and the rest of it if more is on its way.
fn discard_type_ahead() -> io::Result<()> {
    let mut timeout = PASTE_GAP_MS;
    while byte_within(timeout)?.is_some() {
        tcflush(io::stdin(), FlushArg::TCIFLUSH)?;
        timeout = QUIET_MS;
    }
    Ok(())
}

/// A line is the answer only if no more text comes with it.
fn end_line(line: &[u8]) -> io::Result<Reply> {
    while let Some(byte) = byte_within(PASTE_GAP_MS)? {
        if !byte.is_ascii_whitespace() {
            // Or else the shell would run the other lines.
            discard_type_ahead()?;
            return Ok(Reply::SeveralLines);
        }
    }
    str::from_utf8(line).map(|line| Reply::Line(line.to_owned())).map_err(io::Error::other)
}

/// Reads bytes, since crossterm's events stall after the first 1,024 bytes of a paste.
fn read_line(question: &str, echo: Echo) -> io::Result<Reply> {
    let mut screen = io::stderr();
    write!(screen, "{} ", printable(question).trim_end().replace('\n', "\r\n"))?;
    let mut line = Vec::new();
    loop {
        let drawn = match byte_within(PollTimeout::NONE)? {
            None | Some(CTRL_C | CTRL_D) => return Ok(Reply::Cancelled),
            Some(b'\r' | b'\n') => return end_line(&line),
            Some(CTRL_U) => erase(&std::mem::take(&mut line)),
            Some(CTRL_H | DELETE) => {
                let starts_character = |byte: &u8| byte & 0xc0 != 0x80;
                let last = line.iter().rposition(starts_character).unwrap_or(0);
                erase(&line.split_off(last))
            }
            Some(ESCAPE) => {
                skip_escape_sequence()?;
                continue;
            }
            Some(byte) if byte.is_ascii_control() && byte != b'\t' => continue,
            Some(byte) => {
                line.push(byte);
                vec![byte]
            }
        };
        if echo == Echo::Shown {
            screen.write_all(&drawn)?;
        }
    }
}

/// As an arrow key sends, or a terminal around a paste.
fn skip_escape_sequence() -> io::Result<()> {
    if matches!(byte_within(PASTE_GAP_MS)?, Some(b'[' | b'O')) {
        while byte_within(PASTE_GAP_MS)?.is_some_and(|byte| !(b'@'..=b'~').contains(&byte)) {}
    }
    Ok(())
}

/// `None` if nothing comes in time, or the terminal has closed.
fn byte_within(timeout: impl Into<PollTimeout>) -> io::Result<Option<u8>> {
    let input = io::stdin();
    let timeout = timeout.into();
    loop {
        match poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], timeout) {
            Ok(0) => return Ok(None),
            Ok(_) => break,
            Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let mut byte = [0];
    let length = nix::unistd::read(&input, &mut byte)?;
    Ok(if length == 1 { Some(byte[0]) } else { None })
}

fn erase(text: &[u8]) -> Vec<u8> {
    let width = unicode_width::UnicodeWidthStr::width(&*String::from_utf8_lossy(text));
    b"\x08 \x08".repeat(width)
}
