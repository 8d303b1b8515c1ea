//! Carries out effects through `automation`, off the drawing thread, and answers with messages.

mod loading;
mod writing;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;

use self::loading::{Loader, UNOPENED};
use self::writing::Turn;
use super::intent::Intent;
use super::message::{Effect, Ending, Message, RunId, Steer};
use super::stack::review::Proposal;
use crate::automation::{Access, Cancel, Control, NewStack, Run, Stack, Workspace};
use crate::model::{Error, Event, Result, Scrubber, advice};

/// Nobody listens once the console has closed, and nothing needs to know.
#[derive(Clone)]
pub struct Outbox(pub UnboundedSender<Message>);

impl Outbox {
    fn send(&self, message: Message) {
        self.0.send(message).ok();
    }

    fn answer(&self, outcome: Result<Message>, retry: Option<Intent>) {
        self.send(outcome.unwrap_or_else(|error| Message::Failed { error, retry }));
    }

    /// Passes on a run's events, and returns how it ended.
    async fn relay(&self, id: RunId, mut run: Run) -> Ending {
        while let Some(mut event) = run.next_event().await {
            if let Event::Diagnostic(said) = &mut event {
                said.message = advice::scoped(&said.message);
            }
            self.send(Message::Event(id, event));
        }
        let outcome = run.finish().await;
        let plan = if outcome.summary.preview { outcome.plan } else { Arc::default() };
        let proposal = Proposal::of(plan).into();
        Ending { summary: Some(outcome.summary), proposal, error: outcome.error }
    }
}

pub struct Runner {
    workspace: Workspace,
    outbox: Outbox,
    /// Absent while no stack is open.
    open: Option<(Loader, UnboundedSender<Turn>)>,
    /// With whether the run changes anything.
    controls: HashMap<RunId, (Control, bool)>,
    /// What has to end before the process may: runs, and the holder of the lock.
    duties: JoinSet<Result<()>>,
    /// The stack to open once this console has closed.
    next: Arc<OnceLock<Stack>>,
}

impl Runner {
    pub fn new(
        workspace: Workspace,
        stack: Option<Stack>,
        scrubber: Scrubber,
        outbox: Outbox,
    ) -> Self {
        let mut duties = JoinSet::new();
        let open = stack.map(|stack| {
            let (turns, queue) = mpsc::unbounded_channel();
            duties.spawn(writing::take_turns(stack.clone(), queue, outbox.clone()));
            (Loader::new(stack, scrubber), turns)
        });
        Self { workspace, outbox, open, controls: HashMap::new(), duties, next: Arc::default() }
    }

    /// Returns at once. Copying and quitting are the terminal's business, and are not seen here.
    pub fn perform(&mut self, effect: Effect) {
        let (workspace, outbox) = (self.workspace.clone(), self.outbox.clone());
        match effect {
            Effect::Diff(job) => self.compute(move || Message::Diff(job.run())),
            Effect::Graph(job) => self.compute(move || Message::Graph(job.run())),
            Effect::Trace(secret, records) => self.compute(move || {
                Message::Traced(crate::diff::trace(&secret, records.iter().map(AsRef::as_ref)))
            }),
            Effect::Passphrase(passphrase) => workspace.supply_passphrase(passphrase),
            Effect::ListStacks => {
                self.fetch(
                    None,
                    async move { Ok(Message::Stacks(workspace.stacks(false).await?)) },
                );
            }
            Effect::OpenStack { name, create } => {
                let next = self.next.clone();
                self.fetch(create.then(|| Intent::CreateStack(name.clone())), async move {
                    let stack = match create {
                        true => workspace.create_stack(&name, NewStack::default()).await?,
                        false => workspace.stack(Some(&name)).await?,
                    };
                    advice::name_stack(&name);
                    advice::name_config_file(stack.workspace().config_file());
                    next.set(stack).ok();
                    Ok(Message::StackOpened)
                });
            }
            Effect::Steer(run, steer) => {
                let Some((control, _)) = self.controls.get(&run) else { return };
                match steer {
                    Steer::Decide(step, decision) => control.decide(&step, decision),
                    Steer::Pause(paused) => control.pause(paused),
                    Steer::Confirm(confirm) => control.confirm(confirm),
                    Steer::Cancel(stage) => control.cancel_at(stage),
                }
            }
            effect => match self.open.clone() {
                Some((loader, turns)) => self.perform_on_stack(effect, loader, &turns),
                None => outbox.answer(Err(Error::other("no stack is open")), None),
            },
        }
    }

    fn perform_on_stack(&mut self, effect: Effect, loader: Loader, turns: &UnboundedSender<Turn>) {
        let queue = |turn| drop(turns.send(turn));
        match effect {
            Effect::Start { run, mut request, locked, confirm } => {
                let control = Control::default();
                control.confirm(confirm);
                request.control = Some(control.clone());
                *request = request.scrubbed_with(loader.scrubber.clone());
                self.controls.insert(run, (control, !request.preview));
                if locked {
                    return queue(Turn::Run(run, request));
                }
                let outbox = self.outbox.clone();
                self.duties.spawn(async move {
                    let ending = outbox.relay(run, loader.stack.start(*request)).await;
                    outbox.send(Message::Ended(run, ending));
                    Ok(())
                });
            }
            Effect::Release => queue(Turn::Release),
            Effect::ApplyEdit(edit) => queue(Turn::Edit(edit)),
            Effect::Unlock(holders) => queue(Turn::Unlock(holders)),
            Effect::WatchLock => self.fetch(None, loader.watch_lock()),
            Effect::OpenPlan(saved) => {
                self.fetch(Some(Intent::OpenPlan), loader.plan(*saved, self.outbox.clone()));
            }
            Effect::LoadStored { insist } => {
                self.fetch(Some(Intent::Decrypt), loader.stored(insist, UNOPENED))
            }
            Effect::OpenEnvironments => self.fetch(None, loader.stored(false, Access::EVERYTHING)),
            Effect::LoadHistory { skip } => self.fetch(None, loader.history(skip)),
            Effect::Compare(versions) => self.fetch(None, loader.compare(versions)),
            Effect::Timeline(urn) => self.fetch(None, loader.timeline(urn)),
            Effect::PreviewEdit(edit) => {
                self.fetch(Some(Intent::PreviewEdit(edit.clone())), loader.preview_edit(edit));
            }
            _ => {}
        }
    }

    fn compute(&self, work: impl FnOnce() -> Message + Send + 'static) {
        let outbox = self.outbox.clone();
        tokio::task::spawn_blocking(move || outbox.send(work()));
    }

    fn fetch(
        &self,
        retry: Option<Intent>,
        work: impl Future<Output = Result<Message>> + Send + 'static,
    ) {
        let outbox = self.outbox.clone();
        tokio::spawn(async move { outbox.answer(work.await, retry) });
    }

    /// For a run that has ended.
    pub fn forget(&mut self, run: RunId) {
        self.controls.remove(&run);
    }

    /// Gives up previews, and lets a run that changes things finish the steps it has started.
    pub fn stop(&mut self) {
        self.open = None;
        for (control, changes) in self.controls.values() {
            control.cancel_at(if *changes { Cancel::Finishing } else { Cancel::Abandoning });
        }
    }

    /// Moves every cancellation one stage on.
    pub fn hurry(&self) {
        self.controls.values().for_each(|(control, _)| _ = control.cancel());
    }

    /// After [`Self::stop`], waits until every run has ended and the lock is released.
    pub async fn stopped(&mut self) -> Result<()> {
        while let Some(duty) = self.duties.join_next().await {
            duty.map_err(Error::other)??;
        }
        Ok(())
    }

    pub fn next_stack(&self) -> Option<Stack> {
        self.next.get().cloned()
    }
}
