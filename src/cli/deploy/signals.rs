//! Turns signals into a staged cancellation.

use tokio::signal::unix::{SignalKind, signal};

use crate::automation::{Cancel, Control};
use crate::cli::output;
use crate::model::{Context, Result};

/// From now on each SIGINT moves the cancellation one stage on. SIGTERM and SIGHUP
/// reach the first stage only, since nobody is there to weigh the later ones.
pub(super) fn cancel_on_signals(control: Control) -> Result<()> {
    let listen = |kind| signal(kind).context("cannot listen for signals");
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    let mut hangup = listen(SignalKind::hangup())?;
    tokio::spawn(async move {
        loop {
            let before = control.cancellation();
            tokio::select! {
                _ = interrupt.recv() => { control.cancel(); }
                _ = terminate.recv() => control.cancel_at(Cancel::Finishing),
                _ = hangup.recv() => control.cancel_at(Cancel::Finishing),
            }
            let stage = control.cancellation();
            if stage != before {
                output::note(announcement(stage));
            }
        }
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
