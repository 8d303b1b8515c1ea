//! Passes a run's records to the console, and the console's commands to the run.

use std::sync::Arc;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;

use super::outbox::StackOutbox;
use crate::automation::{Request, Run, RunHandle};
use crate::blocking;
use crate::console::message::{RunId, ViewMessage};
use crate::console::stack::steps::PlanLayout;
use crate::model::{Cancel, Event, RunCommand, advice};

/// For a run that may have to wait its turn. Commands that are sent meanwhile are kept.
pub fn pair(
    run: RunId,
    request: &Request,
    advice: advice::Scope,
    outbox: StackOutbox,
) -> (Steering, Relay) {
    let (sender, commands) = mpsc::unbounded_channel();
    let steering = Steering { commands: sender, is_preview: request.preview, cancel: Cancel::No };
    (steering, Relay { run, commands, advice, outbox })
}

pub struct Steering {
    commands: UnboundedSender<RunCommand>,
    is_preview: bool,
    /// The furthest stage that was asked for.
    cancel: Cancel,
}

impl Steering {
    pub fn send(&mut self, command: RunCommand) {
        if let RunCommand::Cancel(stage) = command {
            self.cancel = self.cancel.max(stage);
        }
        self.commands.send(command).ok();
    }

    /// A preview has no work to lose.
    pub fn stop(&mut self) {
        let stage = if self.is_preview { Cancel::Abandoning } else { Cancel::Finishing };
        self.send(RunCommand::Cancel(stage));
    }

    pub fn hurry(&mut self) {
        self.send(RunCommand::Cancel(self.cancel.next()));
    }
}

pub struct Relay {
    run: RunId,
    commands: UnboundedReceiver<RunCommand>,
    advice: advice::Scope,
    outbox: StackOutbox,
}

/// The console hears that a run has ended only once this is dropped.
pub struct EndNotice {
    _held: oneshot::Sender<()>,
}

impl Relay {
    /// Returns when the run has ended, however far behind the console is with its log.
    pub async fn follow(mut self, run: Run) -> EndNotice {
        let (handle, outcome) = run.split();
        while let Ok(command) = self.commands.try_recv() {
            handle.send(command);
        }
        let (held, released) = oneshot::channel();
        tokio::spawn(self.pass_on(handle, released));
        outcome.await;
        EndNotice { _held: held }
    }

    async fn pass_on(mut self, mut handle: RunHandle, end_notice: oneshot::Receiver<()>) {
        let mut plan = Arc::default();
        loop {
            let mut record = tokio::select! {
                biased;
                Some(command) = self.commands.recv() => {
                    handle.send(command);
                    continue;
                }
                record = handle.next_record() => match record {
                    Some(record) => record,
                    None => break,
                },
            };
            match &mut record.event {
                Event::Diagnostic(said) => said.message = self.advice.apply(&said.message),
                Event::Proposed(proposed) => plan = proposed.clone(),
                _ => {}
            }
            // A console that is behind still steers.
            let sending = self.outbox.relay(ViewMessage::Record(self.run, record));
            tokio::pin!(sending);
            loop {
                tokio::select! {
                    biased;
                    () = &mut sending => break,
                    Some(command) = self.commands.recv() => handle.send(command),
                }
            }
        }
        let layout = blocking::run(move || PlanLayout::of(plan)).await;
        end_notice.await.ok();
        self.outbox.relay(ViewMessage::RunEnded(self.run, layout.into())).await;
    }
}
