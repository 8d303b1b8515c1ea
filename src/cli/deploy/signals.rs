//! Turns signals into a staged cancellation.

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::AbortHandle;

use crate::automation::{Cancel, Control};
use crate::cli::report::PATIENCE;
use crate::cli::{exit_code, output};
use crate::model::{Context, Error, Result};

/// Listens for signals while a command has runs, or a lock.
pub(super) struct Listener {
    control: Control,
    task: AbortHandle,
}

impl Listener {
    /// From now on each SIGINT moves the cancellation one stage on. SIGTERM and SIGHUP
    /// reach the first stage only, since nobody is there to weigh the later ones.
    pub fn start(control: Control) -> Result<Self> {
        let task = tokio::spawn(cancel_on_signals(Signals::catch()?, control.clone()));
        Ok(Self { control, task: task.abort_handle() })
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

async fn cancel_on_signals(mut signals: Signals, control: Control) {
    loop {
        let signal = signals.next().await;
        let before = control.cancellation();
        if signal == SignalKind::interrupt() {
            control.cancel();
        } else {
            control.cancel_at(Cancel::Finishing);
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
        std::process::exit(128 + signal.as_raw_value())
    });
    Ok(())
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
}

impl Signals {
    fn catch() -> Result<Self> {
        let listen = |kind| signal(kind).context("cannot listen for signals");
        Ok(Self {
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
            hangup: listen(SignalKind::hangup())?,
        })
    }

    async fn next(&mut self) -> SignalKind {
        tokio::select! {
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
            _ = self.hangup.recv() => SignalKind::hangup(),
        }
    }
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
