//! Reads an answer from the terminal.

use std::io::{self, Write};
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use crossterm::terminal;
use nix::sys::termios::{FlushArg, tcflush};

use super::output;
use crate::automation::Question;
use crate::model::{Context, Error, ErrorKind, Result, printable};

/// Input that follows within this time is part of one paste.
const TOGETHER: Duration = Duration::from_millis(40);
/// Once there has been no input for this long, the typing or the paste is over.
const PAUSE: Duration = Duration::from_millis(350);

enum Reply {
    Line(String),
    SeveralLines,
    Cancelled,
}

pub(super) fn passphrase(question: Question) -> Result<String> {
    match question {
        Question::Passphrase => ask("Passphrase for the stack's secrets:", true),
        Question::PassphraseAgain => ask("That is not it. Passphrase:", true),
        Question::FormerPassphrase => {
            ask("These secrets are not under the stack's present key. Their passphrase:", true)
        }
        // Twice, because a mistyped one would lock everyone out.
        Question::NewPassphrase => loop {
            let passphrase = ask("New passphrase for the stack's secrets:", true)?;
            if passphrase == ask("Once more:", true)? {
                return Ok(passphrase);
            }
            output::note("They differ.");
        },
    }
}

/// Reads in raw mode, so that Ctrl-C is an answer rather than a signal, and echo always comes back.
/// Only what is typed after the question is printed answers it.
pub(super) fn ask(question: &str, hidden: bool) -> Result<String> {
    terminal::enable_raw_mode().context("cannot read from the terminal")?;
    let reply = discard_type_ahead().and_then(|()| read_line(question, hidden));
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
    let mut patience = TOGETHER;
    while event::poll(patience)? {
        while event::poll(Duration::ZERO)? {
            event::read()?;
        }
        // crossterm leaves the rest of a long paste in the terminal until another key comes.
        tcflush(io::stdin(), FlushArg::TCIFLUSH)?;
        patience = PAUSE;
    }
    Ok(tcflush(io::stdin(), FlushArg::TCIFLUSH)?)
}

/// A line is the answer only if no more text comes with it.
fn end_line(answer: String) -> io::Result<Reply> {
    while event::poll(TOGETHER)? {
        if let Event::Key(KeyEvent { code: KeyCode::Char(_), modifiers, .. }) = event::read()?
            && !modifiers.contains(KeyModifiers::CONTROL)
        {
            // Or else the shell would run the other lines.
            discard_type_ahead()?;
            return Ok(Reply::SeveralLines);
        }
    }
    Ok(Reply::Line(answer))
}

fn read_line(question: &str, hidden: bool) -> io::Result<Reply> {
    let mut screen = io::stderr();
    write!(screen, "{} ", printable(question).trim_end().replace('\n', "\r\n"))?;
    let mut answer = String::new();
    loop {
        let Event::Key(KeyEvent { code, modifiers, kind: KeyEventKind::Press, .. }) =
            event::read()?
        else {
            continue;
        };
        let echo = match (code, modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => return end_line(answer),
            (KeyCode::Char('c' | 'd'), true) => return Ok(Reply::Cancelled),
            (KeyCode::Char('u'), true) => erase(&std::mem::take(&mut answer)),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => {
                erase(&String::from_iter(answer.pop()))
            }
            (KeyCode::Char(typed), false) => {
                answer.push(typed);
                typed.to_string()
            }
            _ => continue,
        };
        if !hidden {
            screen.write_all(echo.as_bytes())?;
        }
    }
}

fn erase(text: &str) -> String {
    "\u{8} \u{8}".repeat(unicode_width::UnicodeWidthStr::width(text))
}
