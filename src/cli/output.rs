//! Data goes to stdout, and everything else to stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::{SFlag, fstat};
use serde::Serialize;

use super::advice;
pub(super) use crate::model::shell_word;
use crate::model::{Context, Error, ErrorKind, Result, printable, printable_json};

/// Writes data exactly as it is. A reader that has gone away is no error, so that a run goes on
/// to save its state.
pub(super) fn raw(bytes: &[u8]) -> Result<()> {
    match write_all(io::stdout().lock(), bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) if error.raw_os_error() == Some(Errno::EIO as i32) && is_a_device() => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// A terminal that has hung up no longer says that it is one.
fn is_a_device() -> bool {
    fstat(io::stdout()).is_ok_and(|it| it.st_mode & SFlag::S_IFMT.bits() == SFlag::S_IFCHR.bits())
}

/// Waits for a slow reader even where another process has made the pipe non-blocking, as Node does.
pub(super) fn write_all(stream: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match nix::unistd::write(&stream, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::EAGAIN) => {
                // Whatever ends this wait, the next write tells how things stand.
                let writable = PollFd::new(stream.as_fd(), PollFlags::POLLOUT);
                poll(&mut [writable], PollTimeout::NONE).ok();
            }
            Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Writes a line of text, with its control characters made visible.
pub(super) fn line(text: impl Display) -> Result<()> {
    raw(format!("{}\n", printable(&text.to_string())).as_bytes())
}

/// Writes one value for a script to capture: as it is into a pipe, made safe on a terminal.
pub(super) fn value(text: &str) -> Result<()> {
    if io::stdout().is_terminal() { line(text) } else { raw(format!("{text}\n").as_bytes()) }
}

pub(super) fn json(value: &impl Serialize) -> Result<()> {
    json_text(&(serde_json::to_string_pretty(value).context("cannot write JSON")? + "\n"))
}

/// JSON escapes only some of the characters that steer a terminal, so there the rest are too.
pub(super) fn json_text(json: &str) -> Result<()> {
    let json = if io::stdout().is_terminal() { printable_json(json) } else { json.into() };
    raw(json.as_bytes())
}

/// Writes rows in aligned columns.
pub(super) fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> Result<()> {
    use unicode_width::UnicodeWidthStr;

    let one_line = |cell: &String| printable(cell).replace('\n', "\\n").replace('\t', " ");
    let rows = rows.iter().map(|row| row.each_ref().map(one_line));
    let rows: Vec<_> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].width()).max().unwrap_or_default()
    });
    let mut text = String::new();
    for row in &rows {
        let cells = row.iter().zip(widths);
        let padded =
            cells.map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        text.extend([padded.collect::<String>().trim_end(), "\n"]);
    }
    raw(text.as_bytes())
}

/// [`line`] for plumb's own words, which may advise a command.
pub(super) fn advise(text: impl Display) -> Result<()> {
    line(advice::scoped(&text.to_string()))
}

/// Tells the user something that is not the command's data.
pub(super) fn note(text: impl Display) {
    let line = format!("{}\n", printable(&advice::scoped(&text.to_string())));
    write_all(io::stderr().lock(), line.as_bytes()).ok();
}

pub(super) fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// A change that was made is no failure, whatever failed after it. `None` stands for its result.
pub(super) fn warn_if_applied<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Applied => {
            warn(error.message_and_hint());
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

pub(super) fn report(error: &Error) {
    if error.kind() != ErrorKind::Reported {
        note(format_args!("error: {error}"));
    }
    if let Some(hint) = error.hint() {
        note(format_args!("hint: {hint}"));
    }
}
