//! Borrows the terminal, and gives it back however the console ends.

mod keyboard;

use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::terminal::{
    BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen,
    disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute, queue};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use tokio::sync::mpsc;

use self::keyboard::{Keyboard, Shown};
use super::message::Input;

/// Shared with the panic hook, which may run on any thread.
static BORROWED: AtomicBool = AtomicBool::new(false);

pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    shown: Arc<Shown>,
}

impl Screen {
    /// Starts sending what the operator does to `inputs`. A panic anywhere restores the terminal
    /// before it is reported, and is sent as [`Input::Lost`].
    pub fn enter(mouse: bool, inputs: mpsc::UnboundedSender<Input>) -> io::Result<Self> {
        let (report, alarm) = (std::panic::take_hook(), inputs.clone());
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            tracing::error!("{panic}");
            report(panic);
            alarm.send(Input::Lost).ok();
        }));

        let output = BufWriter::with_capacity(1 << 16, io::stdout());
        let terminal = Terminal::new(CrosstermBackend::new(output))?;
        let screen = Self { terminal, shown: Arc::default() };
        enable_raw_mode()?;
        BORROWED.store(true, Ordering::SeqCst);
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, cursor::Hide)?;
        if mouse {
            execute!(io::stdout(), EnableMouseCapture)?;
        }
        let keyboard = Keyboard::new(inputs, screen.shown.clone());
        std::thread::spawn(move || keyboard.read());
        Ok(screen)
    }

    /// Returns the frame's number. With `is_asking`, one key could answer what it shows.
    pub fn draw(&mut self, is_asking: bool, view: impl FnOnce(&mut Frame)) -> io::Result<u64> {
        if !BORROWED.load(Ordering::SeqCst) {
            return Ok(u64::MAX);
        }
        self.shown.is_asking.store(is_asking, Ordering::SeqCst);
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.draw(view)?;
        let number = self.shown.frames.fetch_add(1, Ordering::SeqCst) + 1;
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate)?;
        Ok(number)
    }

    /// Through the terminal itself (OSC 52), so that it works over SSH.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(self.terminal.backend_mut(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        if !io::stdout().is_terminal() {
            abandon().ok();
        }
        restore();
    }
}

fn restore() {
    if BORROWED.swap(false, Ordering::SeqCst) {
        let mut output = io::stdout();
        queue!(output, EndSynchronizedUpdate, DisableMouseCapture, DisableBracketedPaste).ok();
        execute!(output, LeaveAlternateScreen, cursor::Show).ok();
        disable_raw_mode().ok();
    }
}

/// Points the standard streams away from a terminal that has closed. crossterm retries a failed
/// read for ever, so input becomes a pipe that stays silent; `eprintln!` panics on a failed write.
fn abandon() -> io::Result<()> {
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
            let (sender, mut inputs) = mpsc::unbounded_channel();
            // Never dropped, so that only the hook can restore anything.
            std::mem::forget(Screen::enter(true, sender).unwrap());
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
