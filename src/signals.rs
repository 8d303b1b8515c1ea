//! The signals that stop plumb, and the process that stands in for a console in its shell.
//!
//! A shell waits for the process that it started, and a process with threads cannot fork. So a
//! console runs in a child from the start, and detaches by letting its parent exit.

use std::io::{self, Read};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{SigHandler, SigSet, Signal, kill, signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, getpgrp, getpid, setpgid, tcgetpgrp};
use tokio::signal::unix::{self, SignalKind};

use crate::model::{Context, Result};

/// What the stand-in passes SIGINT and SIGTERM on as.
const PASSED_INTERRUPT: Signal = Signal::SIGUSR1;
const PASSED_TERMINATE: Signal = Signal::SIGUSR2;
/// Tells the stand-in to exit.
const RELEASE: Signal = Signal::SIGUSR1;

static STAND_IN: OnceLock<Pid> = OnceLock::new();
static IS_DETACHED: AtomicBool = AtomicBool::new(false);

/// Returns in a new child. The process that called it stays behind: it passes signals on, exits as
/// the child does, and takes the child along if it is killed. Call it before any thread starts.
pub fn leave_stand_in() -> io::Result<()> {
    let (mut lifeline, held_by_stand_in) = io::pipe()?;
    let stand_in = getpid();
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, RELEASE]);
    signals.thread_block()?;
    // SAFETY: the process has one thread, so no lock is held across the fork.
    let forked = unsafe { fork() };
    if let Ok(ForkResult::Parent { child }) = forked {
        stand_in_for(child, signals);
    }
    signals.thread_unblock()?;
    forked?;

    STAND_IN.get_or_init(|| stand_in);
    drop(held_by_stand_in);
    std::thread::spawn(move || {
        if lifeline.read_to_end(&mut Vec::new()).is_ok() && !IS_DETACHED.load(Ordering::SeqCst) {
            kill(getpid(), Signal::SIGKILL).ok();
        }
    });
    Ok(())
}

fn stand_in_for(child: Pid, signals: SigSet) -> ! {
    std::thread::spawn(move || {
        while let Ok(signal) = signals.wait() {
            let passed = match signal {
                RELEASE => std::process::exit(0),
                Signal::SIGINT => PASSED_INTERRUPT,
                Signal::SIGTERM => PASSED_TERMINATE,
                other => other,
            };
            kill(child, passed).ok();
        }
    });
    std::process::exit(match waitpid(child, None) {
        Ok(WaitStatus::Exited(_, code)) => code,
        Ok(WaitStatus::Signaled(_, PASSED_INTERRUPT, _)) => Stop::Interrupt.exit_code(),
        Ok(WaitStatus::Signaled(_, PASSED_TERMINATE, _)) => Stop::Terminate.exit_code(),
        Ok(WaitStatus::Signaled(_, signal, _)) => 128 + signal as i32,
        _ => 1,
    })
}

/// Gives the shell its prompt back, and leaves the job that the terminal's signals go to.
pub fn release_stand_in() {
    if let Some(stand_in) = STAND_IN.get() {
        IS_DETACHED.store(true, Ordering::SeqCst);
        setpgid(Pid::from_raw(0), Pid::from_raw(0)).ok();
        kill(*stand_in, RELEASE).ok();
    }
}

/// While it lasts, Ctrl-Z stops the rest of the job and not this process, whose runs and locks have
/// to stay alive. The shell sees only the stand-in.
pub struct Unstoppable(());

impl Unstoppable {
    pub fn begin() -> Self {
        extern "C" fn pass_over(_: i32) {}
        // An editor would inherit an ignored signal, but not a handler.
        // SAFETY: the handler does nothing.
        unsafe { signal(Signal::SIGTSTP, SigHandler::Handler(pass_over)) }.ok();
        Self(())
    }

    pub fn stop_the_job(&self) {
        kill(Pid::from_raw(0), Signal::SIGTSTP).ok();
    }
}

impl Drop for Unstoppable {
    fn drop(&mut self) {
        // SAFETY: no handler is installed.
        unsafe { signal(Signal::SIGTSTP, SigHandler::SigDfl) }.ok();
    }
}

pub fn is_in_foreground() -> bool {
    tcgetpgrp(io::stdin()) == Ok(getpgrp())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Interrupt,
    Terminate,
    /// Often comes twice for one closed terminal.
    HangUp,
}

impl Stop {
    /// As a shell reports a process that the signal has ended.
    pub fn exit_code(self) -> i32 {
        let signal = match self {
            Self::Interrupt => Signal::SIGINT,
            Self::Terminate => Signal::SIGTERM,
            Self::HangUp => Signal::SIGHUP,
        };
        128 + signal as i32
    }
}

pub struct Signals {
    interrupt: Twofold,
    terminate: Twofold,
    hang_up: unix::Signal,
}

impl Signals {
    /// They lose their default effect for good.
    pub fn catch() -> Result<Self> {
        Ok(Self {
            interrupt: Twofold::catch(Signal::SIGINT, PASSED_INTERRUPT)?,
            terminate: Twofold::catch(Signal::SIGTERM, PASSED_TERMINATE)?,
            hang_up: listen(Signal::SIGHUP)?,
        })
    }

    /// Safe to use in `select!`.
    pub async fn next(&mut self) -> Stop {
        tokio::select! {
            () = self.interrupt.next() => Stop::Interrupt,
            () = self.terminate.next() => Stop::Terminate,
            _ = self.hang_up.recv() => Stop::HangUp,
        }
    }
}

/// A signal to the whole job comes both directly and through the stand-in, and counts once.
struct Twofold {
    direct: unix::Signal,
    passed: Option<unix::Signal>,
    /// How many more have come directly than through the stand-in.
    lead: i64,
}

impl Twofold {
    fn catch(direct: Signal, passed: Signal) -> Result<Self> {
        let passed = if STAND_IN.get().is_some() { Some(listen(passed)?) } else { None };
        Ok(Self { direct: listen(direct)?, passed, lead: 0 })
    }

    async fn next(&mut self) {
        loop {
            let step = tokio::select! {
                _ = self.direct.recv() => 1,
                Some(()) = async { self.passed.as_mut()?.recv().await } => -1,
            };
            let before = self.lead;
            self.lead += step;
            if self.lead.abs() > before.abs() {
                return;
            }
        }
    }
}

fn listen(signal: Signal) -> Result<unix::Signal> {
    unix::signal(SignalKind::from_raw(signal as i32)).context("cannot listen for signals")
}
