//! The real binary in a pseudo-terminal, and the screen that a terminal would make of its output.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::support::{PLUMB, Sandbox, wait_until};

/// Only a test that hangs ever waits it out.
const PATIENCE: Duration = Duration::from_secs(180);
/// The console takes keys that come faster for a paste, and for more of what was being typed.
const BETWEEN_KEYS: Duration = Duration::from_millis(75);
const BEFORE_AN_ANSWER: Duration = Duration::from_millis(360);
const APPROVE_HINT: &str = " a approve ";

pub const ENTER: &str = "\r";
/// In the form that cannot be mistaken for Alt and the key that follows.
pub const ESC: &str = "\x1b[27u";
pub const SHIFT_TAB: &str = "\x1b[Z";
pub const CTRL_C: &str = "\x03";
/// What the console writes after each frame.
const FRAME_END: &[u8] = b"\x1b[?2026l";

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    /// Absent once the terminal is closed.
    link: Option<Link>,
    seen: Arc<(Mutex<Seen>, Condvar)>,
    /// How many frames had been drawn when something was last sent.
    sent_at: Option<usize>,
}

struct Link {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    reader: JoinHandle<()>,
}

struct Seen {
    parser: vt100::Parser,
    /// The latest whole frame.
    frame: String,
    frames: usize,
    bytes: Vec<u8>,
    is_stuck: bool,
    ended: bool,
}

impl Terminal {
    pub fn open(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::of(PLUMB.as_ref(), sandbox, arguments)
    }

    pub fn of(binary: &std::path::Path, sandbox: &Sandbox, arguments: &str) -> Self {
        let size = PtySize { rows: 40, cols: 160, ..PtySize::default() };
        let pair = native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::new(binary);
        command.args(shlex::split(arguments).unwrap());
        command.cwd(sandbox.path(""));
        command.env_clear();
        command.env("TERM", "xterm-256color");
        command.env(
            "PLUMB_CONFIG_DIR",
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/console"),
        );
        sandbox.environment().iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();

        let parser = vt100::Parser::new(cells(size.rows), cells(size.cols), 0);
        let (frame, bytes) = Default::default();
        let seen = Seen { parser, frame, frames: 0, bytes, is_stuck: false, ended: false };
        let seen = Arc::new((Mutex::new(seen), Condvar::new()));
        let (output, shared) = (pair.master.try_clone_reader().unwrap(), seen.clone());
        let reader = std::thread::spawn(move || watch(output, &shared));
        let link =
            Link { keyboard: pair.master.take_writer().unwrap(), master: pair.master, reader };
        Self { child, link: Some(link), seen, sent_at: None }
    }

    /// Opens the console and waits for its plan.
    #[track_caller]
    pub fn reviewing(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut terminal = Self::open(sandbox, arguments);
        terminal.sees("Review the ");
        terminal
    }

    /// One key after another, as fingers do. An escape sequence is one key.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        let mut rest = keys;
        while let Some(first) = rest.chars().next() {
            let length = match first {
                '\x1b' => rest.find(char::is_alphabetic).map_or(rest.len(), |end| end + 1),
                _ => first.len_utf8(),
            };
            // While it asks, the console waits after each key to see whether a paste follows.
            let frame = self.frame();
            let is_asked =
                frame.contains("held") || frame.contains("esc back") && !frame.contains("go on");
            self.rest(if first == 'y' || is_asked { BEFORE_AN_ANSWER } else { BETWEEN_KEYS });
            let asks_to_approve = first == 'a' && self.frame().contains(APPROVE_HINT);
            self.send(&rest[..length]);
            if asks_to_approve {
                // The dialog takes the footer's hints away, and no key counts until it is there.
                self.loses(APPROVE_HINT);
            }
            rest = &rest[length..];
        }
        self
    }

    /// All in one write.
    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.rest(BETWEEN_KEYS);
        self.send(text)
    }

    pub fn send(&mut self, bytes: &str) -> &mut Self {
        self.sent_at = Some(self.seen.0.lock().unwrap().frames);
        self.link.as_mut().unwrap().keyboard.write_all(bytes.as_bytes()).unwrap();
        self
    }

    /// Counts from when the console has taken the last key, which on a busy machine may be late.
    fn rest(&self, time: Duration) {
        let Some(sent_at) = self.sent_at else { return };
        let (seen, changed) = &*self.seen;
        let is_behind = |seen: &mut Seen| {
            seen.frames == sent_at && seen.parser.screen().alternate_screen() && !seen.ended
        };
        drop(changed.wait_timeout_while(seen.lock().unwrap(), PATIENCE, is_behind));
        std::thread::sleep(time);
    }

    /// Types a line into a prompt.
    pub fn answer(&mut self, line: &str) -> &mut Self {
        self.press(line).press(ENTER)
    }

    /// Puts the cursor on the first row that a filter matches, and lists every row again.
    pub fn find(&mut self, words: &str) -> &mut Self {
        self.press("/").answer(words).press("g").press(ESC)
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, condition: impl Fn(&str) -> bool) -> &mut Self {
        let (seen, changed) = &*self.seen;
        let waiting = |seen: &mut Seen| !condition(&seen.frame) && !seen.ended;
        let (seen, _) =
            changed.wait_timeout_while(seen.lock().unwrap(), PATIENCE, waiting).unwrap();
        let (met, screen) = (condition(&seen.frame), seen.parser.screen().contents());
        drop(seen);
        assert!(met, "never saw {what}:\n{screen}");
        self
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.until(&format!("{text:?}"), |frame| frame.contains(text))
    }

    #[track_caller]
    pub fn loses(&mut self, text: &str) -> &mut Self {
        self.until(&format!("{text:?} go"), |frame| !frame.contains(text))
    }

    /// Waits for text outside the console's frames.
    #[track_caller]
    pub fn prints(&mut self, text: &str) -> &mut Self {
        let (seen, changed) = &*self.seen;
        let has_text = |seen: &Seen| seen.parser.screen().contents().contains(text);
        let waiting = |seen: &mut Seen| !has_text(seen) && !seen.ended;
        let (seen, _) =
            changed.wait_timeout_while(seen.lock().unwrap(), PATIENCE, waiting).unwrap();
        let (is_there, screen) = (has_text(&seen), seen.parser.screen().contents());
        drop(seen);
        assert!(is_there, "never saw {text:?}:\n{screen}");
        self
    }

    pub fn frame(&self) -> String {
        self.seen.0.lock().unwrap().frame.clone()
    }

    /// The next whole frame, with its colours.
    pub fn screen(&self) -> vt100::Screen {
        let (seen, changed) = &*self.seen;
        let drawing = |seen: &mut Seen| !seen.bytes.ends_with(FRAME_END);
        let seen = changed.wait_timeout_while(seen.lock().unwrap(), PATIENCE, drawing).unwrap().0;
        seen.parser.screen().clone()
    }

    /// Everything that was ever written to the terminal.
    pub fn transcript(&self) -> String {
        String::from_utf8_lossy(&self.seen.0.lock().unwrap().bytes).into_owned()
    }

    /// Each text that was put on the clipboard.
    pub fn clipboard(&self) -> Vec<String> {
        let decode = |write: &str| {
            let encoded = write.split(['\x1b', '\x07']).next().unwrap();
            String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
        };
        self.transcript().split("\x1b]52;c;").skip(1).map(decode).collect()
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.seen.0.lock().unwrap().parser.set_size(cells(rows), cells(cols));
        let size = PtySize { rows, cols, ..PtySize::default() };
        self.link.as_ref().unwrap().master.resize(size).unwrap();
        self
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.process_id().unwrap() as i32)
    }

    /// The process that does the work, for which [`Self::pid`] only stands in.
    pub fn working_pid(&self) -> String {
        let mut search = std::process::Command::new("pgrep");
        let found = search.args(["-P", &self.pid().to_string()]).output().unwrap();
        String::from_utf8(found.stdout).unwrap().trim().to_owned()
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(self.pid(), signal).unwrap();
        self
    }

    /// As when its window is closed. The console must be drawing, for the reader to wake.
    pub fn hang_up(&mut self) {
        self.seen.0.lock().unwrap().ended = true;
        self.link.take().unwrap().reader.join().unwrap();
    }

    /// Stops reading, and has the console draw far more than the terminal has room for.
    pub fn get_stuck(&mut self) {
        self.seen.0.lock().unwrap().is_stuck = true;
        for turn in 0..20 {
            self.resize(400 + turn % 2, 120);
            std::thread::sleep(Duration::from_millis(150));
        }
    }

    pub fn read_on(&mut self) -> &mut Self {
        self.seen.0.lock().unwrap().is_stuck = false;
        self.seen.1.notify_all();
        self
    }

    /// Waits for the exit code, whatever has become of the terminal.
    #[track_caller]
    pub fn wait(&mut self) -> u32 {
        wait_until("plumb exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().exit_code()
    }

    /// Waits for the exit code, and checks that the terminal was left as it was found.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        let code = self.wait();
        if let Some(link) = &self.link {
            wait_until("its output ends", || link.reader.is_finished());
            let modes = format!("{:?}", link.master.get_termios().unwrap().local_flags);
            assert!(modes.contains("ICANON"), "still in raw mode: {modes}");
            let screen = self.seen.0.lock().unwrap().parser.screen().clone();
            assert!(
                !screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste()
            );
            assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        }
        code
    }

    #[track_caller]
    pub fn quit(&mut self) -> u32 {
        self.press("q").exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            // Left to itself, the working process would notice and end in good order.
            if let Ok(working) = self.working_pid().parse() {
                kill(Pid::from_raw(working), Signal::SIGKILL).ok();
            }
            kill(self.pid(), Signal::SIGKILL).ok();
            self.child.wait().ok();
        }
    }
}

fn cells(count: u16) -> NonZeroU16 {
    count.try_into().unwrap()
}

fn watch(mut output: impl Read, (seen, changed): &(Mutex<Seen>, Condvar)) {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = output.read(&mut buffer).unwrap_or(0);
        let mut seen = changed.wait_while(seen.lock().unwrap(), |seen| seen.is_stuck).unwrap();
        for part in buffer[..length].split_inclusive(|byte| Some(byte) == FRAME_END.last()) {
            seen.parser.process(part);
            seen.bytes.extend(part);
            if seen.bytes.ends_with(FRAME_END) {
                seen.frame = seen.parser.screen().contents();
                seen.frames += 1;
            }
        }
        seen.ended |= length == 0;
        changed.notify_all();
        if seen.ended {
            return;
        }
    }
}
