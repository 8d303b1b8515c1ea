//! Turns signals into a staged cancellation.

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::AbortHandle;

use crate::automation::{Cancel, Control};
use crate::cli::output;
use crate::model::{Context, Result};

/// From now on each SIGINT moves the cancellation one stage on. SIGTERM and SIGHUP
/// reach the first stage only, since nobody is there to weigh the later ones.
pub(super) fn cancel_on_signals(control: Control) -> Result<AbortHandle> {
    let mut signals = Signals::catch()?;
    let listener = tokio::spawn(async move {
        loop {
            let before = control.cancellation();
            if signals.next().await == SignalKind::interrupt() {
                control.cancel();
            } else {
                control.cancel_at(Cancel::Finishing);
            }
            let stage = control.cancellation();
            if stage != before {
                output::note(announcement(stage));
            }
        }
    });
    Ok(listener.abort_handle())
}

/// For what a command does after its run. A signal that was once caught has lost its default
/// effect for good, so this stands in for that.
pub(super) fn exit_on_signals() -> Result<()> {
    let mut signals = Signals::catch()?;
    tokio::spawn(async move {
        let signal = signals.next().await;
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
