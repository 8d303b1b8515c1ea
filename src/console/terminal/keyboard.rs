//! Reads the terminal, and tells keys that were pressed from text that was pasted.
//!
//! Not every terminal brackets a paste. One that does not sends its characters as keys, but
//! closer together than fingers can.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyEventKind, MouseButton, MouseEventKind};
use nix::sys::termios::{FlushArg, tcflush};
use ratatui::layout::Position;
use tokio::sync::mpsc::UnboundedSender;

use crate::console::input::key::Key;
use crate::console::input::{Input, Moment};

/// Keys that follow each other within this time came together.
const TOGETHER: Duration = Duration::from_millis(40);
/// From this many keys on it is surely a paste, whose parts may come further apart.
const SURELY_PASTED: usize = 8;
const BETWEEN_PARTS: Duration = Duration::from_millis(250);
/// Someone who types on makes no longer pause than this, and someone who reads no shorter one.
const PAUSE: Duration = Duration::from_millis(350);
/// crossterm reads 1,024 bytes at once, and leaves the rest in the terminal until another key
/// comes. This many keys may have filled one such read.
const FULL_READ: usize = 250;

/// What the drawing thread tells the reading one.
#[derive(Default)]
pub struct Shown {
    pub frames: AtomicU64,
    /// Whether one key could answer a question.
    pub is_asking: AtomicBool,
    /// Whether the keys are another program's.
    pub is_lent: AtomicBool,
}

pub struct Keyboard {
    inputs: UnboundedSender<Input>,
    shown: Arc<Shown>,
    latest: Option<Latest>,
    /// How many keys have come since the last pause.
    typed: usize,
}

#[derive(Clone, Copy)]
struct Latest {
    /// `None` for a bracketed paste.
    key: Option<Key>,
    at: Instant,
    moment: Moment,
}

impl Keyboard {
    pub fn new(inputs: UnboundedSender<Input>, shown: Arc<Shown>) -> Self {
        Self { inputs, shown, latest: None, typed: 0 }
    }

    /// Returns once the terminal is gone or lent, or the console is gone.
    pub fn read(mut self) {
        while !self.inputs.is_closed() && !self.shown.is_lent.load(Ordering::SeqCst) {
            if self.read_event().is_err() {
                return self.send(Input::Lost);
            }
        }
    }

    fn read_event(&mut self) -> io::Result<()> {
        let Some(first) = self.key_of(event::read()?) else { return Ok(()) };
        let just_before = self.latest.filter(|latest| latest.at.elapsed() < TOGETHER);
        let moment = self.note(Some(first));
        // Most keys act at once. One that may be part of a paste waits to see what follows it.
        let is_doubtful = match just_before {
            Some(before) => before.key != Some(first),
            None => self.shown.is_asking.load(Ordering::SeqCst),
        };
        let keys = self.gather(first, if is_doubtful { TOGETHER } else { Duration::ZERO })?;
        let ends_paste = just_before.is_some_and(|before| before.key.is_none());
        if keys.len() == 1 && !ends_paste {
            self.send(Input::Key(first, moment));
        } else {
            self.send(Input::Burst(keys, just_before.map_or(moment, |before| before.moment)));
        }
        Ok(())
    }

    /// `first`, and the keys that came with it.
    fn gather(&mut self, first: Key, mut patience: Duration) -> io::Result<Vec<Key>> {
        let mut keys = vec![first];
        let mut is_held_down = true;
        loop {
            if keys.len() >= FULL_READ && !event::poll(Duration::ZERO)? {
                tcflush(io::stdin(), FlushArg::TCIFLUSH).ok();
            }
            let Some(key) = self.key_within(patience)? else { return Ok(keys) };
            self.note(Some(key));
            keys.push(key);
            is_held_down &= key == first && keys.len() < FULL_READ;
            patience = match keys.len() {
                _ if is_held_down => Duration::ZERO,
                ..SURELY_PASTED => TOGETHER,
                _ => BETWEEN_PARTS,
            };
        }
    }

    fn key_within(&mut self, patience: Duration) -> io::Result<Option<Key>> {
        let began = Instant::now();
        while event::poll(patience.saturating_sub(began.elapsed()))? {
            if let Some(key) = self.key_of(event::read()?) {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    fn note(&mut self, key: Option<Key>) -> Moment {
        let frame = self.shown.frames.load(Ordering::SeqCst);
        let before = self.latest.filter(|latest| latest.at.elapsed() < PAUSE);
        self.typed = if before.is_some() { self.typed + 1 } else { 1 };
        // The first key after a pause may be what brings a question up, and the second its answer.
        let attended = match before {
            Some(before) if self.typed > 2 => before.moment.attended,
            _ => frame,
        };
        let moment = Moment { frame, attended };
        self.latest = Some(Latest { key, at: Instant::now(), moment });
        moment
    }

    /// Sends on whatever is not a key.
    fn key_of(&mut self, event: Event) -> Option<Key> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => return Some(key.into()),
            Event::Paste(text) => {
                self.note(None);
                self.send(Input::Paste(text));
            }
            Event::Resize(..) => self.send(Input::Resize),
            Event::Mouse(mouse) => {
                let at = Position::new(mouse.column, mouse.row);
                match mouse.kind {
                    MouseEventKind::Down(MouseButton::Left) => self.send(Input::Click(at)),
                    MouseEventKind::ScrollDown => self.send(Input::Wheel(at, 3)),
                    MouseEventKind::ScrollUp => self.send(Input::Wheel(at, -3)),
                    _ => {}
                }
            }
            _ => {}
        }
        None
    }

    fn send(&self, input: Input) {
        self.inputs.send(input).ok();
    }
}
