//! Borrows the terminal, and gives it back however the console ends. Nothing here waits for it.

mod borrower;
mod keyboard;
mod output;

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::style::Print;
use crossterm::terminal::{
    BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen,
    disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute, queue};
use nix::sys::signal::{Signal, raise};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use tokio::sync::mpsc::UnboundedSender;

pub use self::borrower::Borrower;
use self::keyboard::{Keyboard, Shown};
use self::output::{Job, Output};
use super::input::Input;
use crate::blocking;

/// xterm's stack of titles, which other terminals follow or pass over.
const PUSH_TITLE: &str = "\x1b[22;2t";
const POP_TITLE: &str = "\x1b[23;2t";

/// Shared with the panic hook, which may run on any thread.
static BORROWED: AtomicBool = AtomicBool::new(false);

pub struct Screen {
    terminal: Terminal<CrosstermBackend<Output>>,
    output: Output,
    shown: Arc<Shown>,
    /// How many frames have been drawn, though the last may still be on its way.
    frames: u64,
    title: String,
    has_mouse: bool,
    inputs: UnboundedSender<Input>,
    /// Absent while the terminal is lent.
    keyboard: Option<JoinHandle<()>>,
}

impl Screen {
    /// Starts sending what the operator does to `inputs`. A panic anywhere restores the terminal
    /// before it is reported, and is sent as [`Input::Lost`].
    pub fn enter(has_mouse: bool, inputs: UnboundedSender<Input>) -> io::Result<Self> {
        restore_on_panic(inputs.clone());
        let shown = Arc::<Shown>::default();
        let output = Output::start(shown.clone(), inputs.clone())?;
        let terminal = Terminal::new(CrosstermBackend::new(output.clone()))?;
        let title = String::new();
        let mut screen =
            Self { terminal, output, shown, frames: 0, title, has_mouse, inputs, keyboard: None };
        screen.borrow()?;
        Ok(screen)
    }

    fn borrow(&mut self) -> io::Result<()> {
        enable_raw_mode()?;
        BORROWED.store(true, Ordering::SeqCst);
        execute!(
            self.output,
            Print(PUSH_TITLE),
            EnterAlternateScreen,
            EnableBracketedPaste,
            cursor::Hide
        )?;
        if self.has_mouse {
            execute!(self.output, EnableMouseCapture)?;
        }
        let keyboard = Keyboard::new(self.inputs.clone(), self.shown.clone());
        self.keyboard = Some(std::thread::spawn(move || keyboard.read()));
        Ok(())
    }

    /// Returns once another program can have the screen and the keys.
    pub async fn lend(&mut self) {
        self.shown.is_lent.store(true, Ordering::SeqCst);
        // Only an event ends a read.
        raise(Signal::SIGWINCH).ok();
        if let Some(keyboard) = self.keyboard.take() {
            blocking::run(move || keyboard.join().ok()).await;
        }
        self.leave();
        self.caught_up().await;
    }

    pub fn take_back(&mut self) -> io::Result<()> {
        // A new one takes the screen for blank, and so draws all of it.
        self.terminal = Terminal::new(CrosstermBackend::new(self.output.clone()))?;
        self.title.clear();
        self.shown.is_lent.store(false, Ordering::SeqCst);
        self.borrow()
    }

    /// Whether one key could answer what the next frame shows.
    pub fn set_asking(&self, is_asking: bool) {
        self.shown.is_asking.store(is_asking, Ordering::SeqCst);
    }

    /// `view` gets the frame's number.
    pub fn draw(&mut self, view: impl FnOnce(&mut Buffer, u64)) -> io::Result<()> {
        self.frames += 1;
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.draw(|frame| view(frame.buffer_mut(), self.frames))?;
        self.output.send(Job::CountFrame);
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate)
    }

    /// Through the terminal itself (OSC 52), so that it works over SSH.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(self.output, CopyToClipboard::to_clipboard_from(text))
    }

    pub fn ring(&mut self) -> io::Result<()> {
        execute!(self.output, Print('\x07'))
    }

    /// It ends without a bell, which a multiplexer could take for one.
    pub fn set_title(&mut self, title: String) -> io::Result<()> {
        if title != self.title {
            let text = title.replace(char::is_control, " ");
            execute!(self.output, Print(format_args!("\x1b]2;{text}\x1b\\")))?;
            self.title = title;
        }
        Ok(())
    }

    /// Whether the terminal has taken all that was sent to it.
    pub fn has_caught_up(&self) -> bool {
        self.output.has_caught_up()
    }

    pub async fn caught_up(&self) {
        self.output.caught_up().await;
    }

    /// Gives the terminal back, so that Ctrl-C is a signal again.
    pub fn leave(&self) {
        disable_raw_mode().ok();
        self.output.send(Job::Restore);
        if !io::stdout().is_terminal() {
            self.abandon();
        }
    }

    /// For after [`Self::leave`].
    pub fn say(&self, line: &str) {
        self.output.send(Job::Say(line.to_owned()));
    }

    /// For after [`Self::leave`]. Nothing of this process has the terminal open afterwards.
    pub fn close(&self) {
        self.abandon();
        self.output.send(Job::Close);
    }

    /// Keeps whatever the process still prints from waiting for the terminal.
    pub fn abandon(&self) {
        detach_streams().ok();
    }
}

fn restore_on_panic(inputs: UnboundedSender<Input>) {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if let Ok(mut stdout) = output::without_lock(io::stdout()) {
            restore_screen(&mut stdout).ok();
        }
        disable_raw_mode().ok();
        tracing::error!("{panic}");
        report(panic);
        inputs.send(Input::Lost).ok();
    }));
}

fn restore_screen(terminal: &mut impl Write) -> io::Result<()> {
    if BORROWED.swap(false, Ordering::SeqCst) {
        queue!(terminal, EndSynchronizedUpdate, DisableMouseCapture, DisableBracketedPaste)?;
        execute!(terminal, LeaveAlternateScreen, Print(POP_TITLE), cursor::Show)?;
    }
    Ok(())
}

/// Points the standard streams away from a terminal that is closed or stuck. crossterm retries a failed
/// read for ever, so input becomes a pipe that stays silent; `eprintln!` panics on a failed write.
fn detach_streams() -> io::Result<()> {
    let (silent, never_written) = io::pipe()?;
    nix::unistd::dup2_stdin(silent)?;
    std::mem::forget(never_written);
    let nowhere = std::fs::File::options().write(true).open("/dev/null")?;
    nix::unistd::dup2_stdout(&nowhere)?;
    Ok(nix::unistd::dup2_stderr(&nowhere)?)
}

#[cfg(test)]
mod tests {
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Runs itself again in a pseudo-terminal, where it is the one that panics.
    #[test]
    fn a_panic_on_any_thread_is_reported_on_a_restored_terminal() {
        const IN_TERMINAL: &str = "PLUMB_TEST_IN_TERMINAL";
        if std::env::var_os(IN_TERMINAL).is_some() {
            let (sender, mut inputs) = tokio::sync::mpsc::unbounded_channel();
            let screen = Screen::enter(true, sender).unwrap();
            while !screen.has_caught_up() {
                std::thread::yield_now();
            }
            std::thread::spawn(|| panic!("on purpose")).join().unwrap_err();
            return assert!(matches!(inputs.blocking_recv(), Some(Input::Lost)));
        }
        let terminal = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_on_any_thread_is_reported", "--nocapture"]);
        command.env(IN_TERMINAL, "1");
        command.env("RUST_BACKTRACE", "0");
        let mut child = terminal.slave.spawn_command(command).unwrap();
        drop(terminal.slave);
        let mut parser = vt100::Parser::default();
        let mut output = Vec::new();
        io::copy(&mut terminal.master.try_clone_reader().unwrap(), &mut output).ok();
        parser.process(&output);

        let screen = parser.screen();
        assert!(child.wait().unwrap().success(), "{}", screen.contents());
        assert!(screen.contents().contains("on purpose"));
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        let modes = format!("{:?}", terminal.master.get_termios().unwrap().local_flags);
        assert!(modes.contains("ICANON"), "{modes}");
    }
}
