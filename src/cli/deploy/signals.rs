//! Turns signals into a staged cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::task::AbortHandle;

use crate::automation::{Cancel, Control};
use crate::cli::report::PATIENCE;
use crate::cli::{exit_code, output};
use crate::model::{Context, Error, Result};
use crate::signals::{Signals, Stop};

/// Listens for signals while a command has runs, or a lock.
pub(super) struct Listener {
    control: Control,
    outlives_terminal: Arc<AtomicBool>,
    task: AbortHandle,
}

impl Listener {
    /// From now on each SIGINT moves the cancellation one stage on. SIGTERM and SIGHUP
    /// reach the first stage only, since nobody is there to weigh the later ones.
    pub fn start(control: Control) -> Result<Self> {
        let outlives_terminal = Arc::<AtomicBool>::default();
        let listening =
            cancel_on_signals(Signals::catch()?, control.clone(), outlives_terminal.clone());
        Ok(Self { control, outlives_terminal, task: tokio::spawn(listening).abort_handle() })
    }

    /// For a command that has nothing more to ask. SIGHUP then does nothing.
    pub fn outlive_terminal(&self) {
        self.outlives_terminal.store(true, Ordering::SeqCst);
    }

    /// For a command that goes on, and listens for signals itself.
    pub fn leave(self) {
        self.task.abort();
    }

    /// Call it once nothing is left to save. `error` is what the command is about to report.
    pub fn stop(self, error: Option<&Error>) -> Result<()> {
        if let Some(error) = error
            && self.control.cancellation() > Cancel::No
        {
            // Nobody may be reading stderr either, and the signal has been spent.
            let code = exit_code(error.kind());
            std::thread::spawn(move || {
                std::thread::sleep(PATIENCE);
                std::process::exit(code.into())
            });
        }
        let exiting = exit_on_signals();
        self.task.abort();
        exiting
    }
}

async fn cancel_on_signals(
    mut signals: Signals,
    control: Control,
    outlives_terminal: Arc<AtomicBool>,
) {
    loop {
        let signal = signals.next().await;
        let before = control.cancellation();
        match signal {
            Stop::HangUp if outlives_terminal.load(Ordering::SeqCst) => {}
            Stop::HangUp | Stop::Terminate => control.cancel_at(Cancel::Finishing),
            Stop::Interrupt => control.cancel_at(before.next()),
        }
        let stage = control.cancellation();
        if stage != before {
            // The next signal must be heard although stderr is stuck.
            tokio::task::spawn_blocking(move || output::note(announcement(stage)));
        }
    }
}

/// For what a command does after its run. A signal that was once caught has lost its default
/// effect for good, so this stands in for that, on a thread that outlives the command's runtime.
pub(super) fn exit_on_signals() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
    let runtime = runtime.context("cannot listen for signals")?;
    let entered = runtime.enter();
    let signals = Signals::catch();
    drop(entered);
    std::thread::spawn(move || {
        // A runtime may be dropped only here, outside the other.
        let Ok(mut signals) = signals else { return };
        let signal = runtime.block_on(signals.next());
        crossterm::terminal::disable_raw_mode().ok();
        std::process::exit(signal.exit_code())
    });
    Ok(())
}

fn announcement(stage: Cancel) -> &'static str {
    match stage {
        Cancel::No | Cancel::Finishing => {
            "Cancelling: running steps will finish. Ctrl-C again asks the providers to stop."
        }
        Cancel::Interrupting => {
            "Asking the providers to stop. Ctrl-C again gives up on their answers."
        }
        Cancel::Abandoning => "Giving up. Running steps stay in the state as pending operations.",
    }
}
