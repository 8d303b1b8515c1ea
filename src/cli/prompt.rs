//! Reads an answer from the terminal.

use std::io::{self, Write};

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use crossterm::terminal;

use super::output;
use crate::automation::Question;
use crate::model::{Context, Error, ErrorKind, Result, printable};

pub(super) fn passphrase(question: Question) -> Result<String> {
    match question {
        Question::Passphrase => ask("Passphrase for the stack's secrets:", true),
        Question::PassphraseAgain => ask("That is not it. Passphrase:", true),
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
pub(super) fn ask(question: &str, hidden: bool) -> Result<String> {
    terminal::enable_raw_mode().context("cannot read from the terminal")?;
    let answer = read_line(question, hidden);
    terminal::disable_raw_mode().ok();
    writeln!(io::stderr()).ok();
    let answer = answer.context("cannot read from the terminal")?;
    answer.ok_or_else(|| Error::new(ErrorKind::Cancelled, "cancelled"))
}

fn read_line(question: &str, hidden: bool) -> io::Result<Option<String>> {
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
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => return Ok(Some(answer)),
            (KeyCode::Char('c' | 'd'), true) => return Ok(None),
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
