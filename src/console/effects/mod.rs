//! Carries out effects through `automation`, off the drawing thread, and answers with messages.

mod code;
mod following;
mod loading;
mod outbox;
mod relay;
mod watching;
mod writing;

use std::collections::HashMap;

use indexmap::IndexMap;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::{JoinHandle, JoinSet};

use self::following::Follower;
use self::loading::Loader;
use self::outbox::{Arrival, Inbox, Outbox, StackOutbox};
use self::relay::{Relay, Steering};
use self::watching::Listener;
use self::writing::{Job, Writer};
use super::intent::Intent;
use super::message::{
    Effect, EstateEffect, EstateMessage, Message, Order, RunId, StackEffect, StackId, StackMessage,
    ViewMessage,
};
use super::stack::StackInfo;
use crate::automation::{
    Attachment, Control, Estate, NewStack, Request, Schedule, SigningKey, Spares, Stack, Workspace,
};
use crate::model::{Cancel, Error, Result, advice};
use crate::{blocking, diff, store};

pub struct Runner {
    workspace: Workspace,
    outbox: Outbox,
    inbox: Inbox,
    stacks: IndexMap<StackId, OpenStack>,
    runs: HashMap<RunId, Steering>,
    /// Other processes' runs. Dropping a sender stops following one.
    followed: HashMap<RunId, UnboundedSender<Order>>,
    /// The one that the console was opened for, until it is asked for.
    attachment: Option<Attachment>,
    key: Option<SigningKey>,
    /// The runs that take no lock. They too have to end before the process may.
    unlocked_runs: JoinSet<()>,
    spares: Spares,
}

struct OpenStack {
    info: StackInfo,
    loader: Loader,
    /// Absent once the console has closed.
    jobs: Option<UnboundedSender<Job>>,
    /// Ends with the lock released. Absent once it has been waited for.
    writer: Option<JoinHandle<Result<()>>>,
    failure: Option<Error>,
    /// Of the latest preview that explains drift.
    explaining: Control,
}

impl Runner {
    pub fn new(workspace: Workspace, key: Option<SigningKey>) -> Self {
        let (outbox, inbox) = outbox::channel();
        Self {
            workspace,
            outbox,
            inbox,
            stacks: IndexMap::new(),
            runs: HashMap::new(),
            followed: HashMap::new(),
            attachment: None,
            key,
            unlocked_runs: JoinSet::new(),
            spares: Spares::new(),
        }
    }

    /// For the first effect that attaches.
    pub fn keep(&mut self, attachment: Attachment) {
        self.attachment = Some(attachment);
    }

    /// `name` is what advice is to call the stack, unless it is the selected one.
    pub fn add_stack(&mut self, stack: Stack, name: Option<&str>) -> StackInfo {
        let identity = Some(stack.identity().clone());
        if let Some(open) = self.stacks.values().find(|open| open.info.identity == identity) {
            return open.info.clone();
        }
        let config_file = stack.workspace().config_file();
        let info = StackInfo {
            id: StackId(self.stacks.len() + 1),
            identity,
            config_file: config_file.map(Into::into),
            advice: advice::for_stack(name, config_file),
            ..StackInfo::placeholder(&self.workspace)
        };
        if let Some(listener) = Listener::new(&stack, self.outbox.for_stack(info.id)) {
            let stack = stack.clone();
            tokio::spawn(async move { watching::watch(stack.watch().await, vec![listener]).await });
        }
        self.open(stack, info)
    }

    /// Returns what stands for the estate itself, and each member that could be opened.
    pub fn add_estate(&mut self, estate: &Estate) -> (StackInfo, Vec<Option<StackInfo>>) {
        let name = Some(estate.name().to_owned());
        let overview =
            StackInfo { estate: name.clone(), ..StackInfo::placeholder(&self.workspace) };
        let mut members = Vec::new();
        for member in estate.members() {
            members.push(member.stack.clone().ok().map(|stack| {
                let reference = match stack.workspace().project_name() {
                    Some(_) => estate.name().to_owned(),
                    None => store::reference_to(stack.identity()),
                };
                let info = StackInfo {
                    id: StackId(self.stacks.len() + 1),
                    identity: Some(stack.identity().clone()),
                    estate: name.clone(),
                    advice: advice::for_member(&reference, &member.path),
                    ..StackInfo::placeholder(stack.workspace())
                };
                self.open(stack, info)
            }));
        }
        self.watch_members(estate.clone());
        if members.iter().flatten().any(|member| member.backend != overview.backend) {
            return (StackInfo { backend: "several backends".into(), ..overview }, members);
        }
        (overview, members)
    }

    fn watch_members(&self, estate: Estate) {
        let listener =
            |it: &OpenStack| Listener::new(&it.loader.stack, self.outbox.for_stack(it.info.id));
        let listeners: Vec<_> = self.stacks.values().filter_map(listener).collect();
        if listeners.len() == self.stacks.len() {
            tokio::spawn(async move { watching::watch(estate.watch().await, listeners).await });
        }
    }

    fn open(&mut self, stack: Stack, info: StackInfo) -> StackInfo {
        let outbox = self.outbox.for_stack(info.id);
        let (jobs, queue) = mpsc::unbounded_channel();
        let open = OpenStack {
            info: info.clone(),
            loader: Loader::new(stack.clone(), info.scrubber.clone()),
            jobs: Some(jobs),
            writer: Some(tokio::spawn(Writer::new(stack, outbox).work_through(queue))),
            failure: None,
            explaining: Control::default(),
        };
        self.stacks.insert(info.id, open);
        info
    }

    /// Safe to use in `select!`.
    pub async fn next_message(&mut self) -> Message {
        let arrival = self.inbox.next().await;
        self.take(arrival)
    }

    pub fn waiting_message(&mut self) -> Option<Message> {
        let arrival = self.inbox.waiting()?;
        Some(self.take(arrival))
    }

    /// Returns at once. What is the terminal's business, such as copying, is passed over.
    pub fn perform(&mut self, effect: Effect) {
        let workspace = self.workspace.clone();
        match effect {
            Effect::Stack(id, effect) => self.perform_on_stack(id, effect),
            Effect::Estate(effect) => self.outbox.spawn(for_estate(effect)),
            Effect::Passphrase(passphrase) => workspace.supply_passphrase(passphrase),
            Effect::ListStacks => self.outbox.spawn(async move {
                Arrival::Message(Message::StacksListed(workspace.stacks(false).await))
            }),
            Effect::OpenStack(name) => self
                .outbox
                .spawn(async move { opened(workspace.stack(Some(&name)).await, name, None) }),
            Effect::CreateStack(name) => self.outbox.spawn(async move {
                let retry = Intent::CreateStack(name.clone());
                opened(workspace.create_stack(&name, NewStack::default()).await, name, Some(retry))
            }),
            Effect::Copy(_) | Effect::Ring | Effect::Quit | Effect::Detach => {}
            Effect::Suspend | Effect::Editor(_) => {}
        }
    }

    /// Gives up previews, and lets each run that changes things finish the steps it has started.
    pub fn stop(&mut self) {
        self.inbox.close();
        self.followed.clear();
        for steering in self.runs.values_mut() {
            steering.stop();
        }
        for open in self.stacks.values_mut() {
            open.jobs = None;
            open.explaining.cancel_at(Cancel::Abandoning);
        }
    }

    /// Moves every cancellation one stage on.
    pub fn hurry(&mut self) {
        for steering in self.runs.values_mut() {
            steering.hurry();
        }
    }

    /// After [`Self::stop`], waits until every run has ended and every lock is released, even if
    /// that fails for one of them. Safe to use in `select!`.
    pub async fn stopped(&mut self) -> Result<()> {
        while self.unlocked_runs.join_next().await.is_some() {}
        for open in self.stacks.values_mut() {
            if let Some(writer) = &mut open.writer {
                open.failure = writer.await.unwrap_or_else(|crash| Err(Error::other(crash))).err();
                open.writer = None;
            }
        }
        let failed = self.stacks.values().find_map(|open| Some((open, open.failure.as_ref()?)));
        failed.map_or(Ok(()), |(open, error)| Err(open.info.advice.apply_to_error(error)))
    }

    /// Says what unlocks each stack that has not been seen to give up its lock.
    pub fn with_unlock_hint(&self, error: Error) -> Error {
        let doubtful = self.stacks.values().filter(|open| open.may_be_locked());
        let commands: Vec<_> = doubtful.map(|it| it.info.advice.apply("`plumb cancel`")).collect();
        let hint = match commands.as_slice() {
            [command] if error.hint().is_none() => {
                format!("if the stack stays locked, {command} unlocks it")
            }
            [] | [_] => return error,
            _ => format!("if the stacks stay locked, {} unlock them", commands.join(" and ")),
        };
        error.with_hint(hint)
    }

    fn take(&mut self, arrival: Arrival) -> Message {
        let message = match arrival {
            Arrival::Message(message) => message,
            Arrival::Opened(stack, name) => {
                Message::StackOpened(self.add_stack(stack, Some(&name)).into())
            }
        };
        if let Message::Stack(_, StackMessage::Views(ViewMessage::RunEnded(run, _))) = &message {
            self.runs.remove(run);
        }
        message
    }

    fn attach(&mut self, follower: Follower, stack: Stack, id: Option<String>) {
        let (orders, received) = mpsc::unbounded_channel();
        self.followed.insert(follower.run, orders);
        let kept = self.attachment.take();
        tokio::spawn(async move {
            let attachment = match (kept, id) {
                (Some(kept), _) => Ok(kept),
                (None, Some(id)) => stack.runs().attach(Some(&id)).await,
                (None, None) => stack.runs().attach_to_present().await,
            };
            follower.follow(attachment, received).await;
        });
    }

    fn order(&self, run: RunId, order: Order) {
        if let Some(orders) = self.followed.get(&run) {
            orders.send(order).ok();
        }
    }

    fn perform_on_stack(&mut self, id: StackId, effect: StackEffect) {
        let outbox = self.outbox.for_stack(id);
        let effect = match effect {
            StackEffect::Diff(job) => {
                return compute(&outbox, move || StackMessage::Diff(job.run()));
            }
            StackEffect::Graph(job) => {
                return compute(&outbox, move || StackMessage::Graph(job.run()));
            }
            StackEffect::Trace(secret, records) => {
                return compute(&outbox, move || {
                    StackMessage::Traced(diff::trace(&secret, records.iter().map(AsRef::as_ref)))
                });
            }
            effect => effect,
        };
        // A screen without a stack has only things to work out.
        let Some(open) = self.stacks.get_mut(&id) else { return };
        let loader = open.loader.clone();
        match effect {
            StackEffect::StartRun { run, request, locked } => {
                let (steering, relay) =
                    relay::pair(run, &request, open.info.advice.clone(), outbox);
                self.runs.insert(run, steering);
                let mut request = request.scrubbed_with(open.info.scrubber.clone());
                request.spares = Some(self.spares.clone());
                if locked {
                    open.queue(Job::Run(request.into(), relay.into()));
                } else {
                    self.unlocked_runs.spawn(run_unlocked(loader.stack, request, relay));
                }
            }
            StackEffect::Steer(run, command) => {
                if let Some(steering) = self.runs.get_mut(&run) {
                    steering.send(command);
                } else {
                    self.order(run, Order::Steer(command));
                }
            }
            StackEffect::Attach { run, id } => {
                self.attach(Follower { run, outbox, key: self.key.clone() }, loader.stack, id);
            }
            StackEffect::Order(run, order) => self.order(run, order),
            StackEffect::StopFollowing(run) => {
                self.followed.remove(&run);
            }
            StackEffect::ListRuns => {
                outbox.load(async move { StackMessage::Runs(loader.stack.runs().list().await) });
            }
            StackEffect::ReleaseLock => open.queue(Job::Release),
            StackEffect::ApplyEdit(edit) => open.queue(Job::Edit(edit)),
            StackEffect::Unlock(holders) => open.queue(Job::Unlock(holders)),
            StackEffect::MarkProduction(is_production) => {
                open.queue(Job::MarkProduction(is_production));
            }
            StackEffect::ExplainDrift(run, plan) => {
                std::mem::take(&mut open.explaining).cancel_at(Cancel::Abandoning);
                let explaining = loader.explain_drift(run, plan, open.explaining.clone());
                self.unlocked_runs.spawn(async move { outbox.send(explaining.await) });
            }

            StackEffect::LoadState => outbox.load(loader.state()),
            StackEffect::DecryptState => {
                outbox.try_load(loader.decrypted_state(), Intent::DecryptState);
            }
            StackEffect::OpenEnvironments => outbox.load(loader.state_with_environments()),
            StackEffect::OpenPlan(saved) => {
                outbox.try_load(loader.plan(*saved, outbox.clone()), Intent::OpenPlan);
            }
            StackEffect::Inquire(inquiry) => outbox.load(loader.inquire(inquiry)),
            StackEffect::WatchLock => outbox.load(loader.watch_lock()),
            StackEffect::LoadHistory { skip } => outbox.load(loader.history(skip)),
            StackEffect::Compare(versions) => outbox.load(loader.compare(versions)),
            StackEffect::Timeline(urn) => outbox.load(loader.timeline(urn)),
            StackEffect::PreviewEdit(edit) => {
                outbox.try_load(loader.preview_edit(edit.clone()), Intent::PreviewEdit(edit));
            }
            StackEffect::Blame(query) => outbox.load_or_fail(loader.blame(query)),
            StackEffect::CheckState(plan, delay) => outbox.load(loader.check_state(plan, delay)),

            StackEffect::LoadSource(step, request) => {
                outbox.load_or_fail(loader.source(step, request));
            }
            StackEffect::FindEditor(position) => outbox.load_or_fail(loader.editor(position)),
            StackEffect::ChangeConfig(change) => {
                outbox.try_load(loader.change_config(change.clone()), Intent::ChangeConfig(change));
            }
            StackEffect::PrepareRollback(version, request) => {
                outbox.load(loader.rollback(version, *request));
            }
            StackEffect::MakePatch(report, only) => outbox.load_or_fail(loader.patch(report, only)),
            StackEffect::ApplyPatch(patch) => outbox.load_or_fail(code::apply_patch(patch)),
            StackEffect::Diff(_) | StackEffect::Graph(_) | StackEffect::Trace(..) => {}
        }
    }
}

impl OpenStack {
    fn may_be_locked(&self) -> bool {
        self.failure.is_some() || self.writer.as_ref().is_some_and(|writer| !writer.is_finished())
    }

    fn queue(&self, job: Job) {
        if let Some(jobs) = &self.jobs {
            jobs.send(job).ok();
        }
    }
}

async fn for_estate(effect: EstateEffect) -> Arrival {
    Arrival::Message(Message::Estate(match effect {
        EstateEffect::Overview(estate, delay) => {
            tokio::time::sleep(delay.unwrap_or_default()).await;
            EstateMessage::Overview {
                statuses: estate.overview().await,
                is_polled: delay.is_some(),
            }
        }
        EstateEffect::Schedule(id, estate, request) => {
            EstateMessage::Scheduled(id, Schedule::new(&estate, &request).await)
        }
    }))
}

fn opened(stack: Result<Stack>, name: String, retry: Option<Intent>) -> Arrival {
    match stack {
        Ok(stack) => Arrival::Opened(stack, name),
        Err(error) => {
            let error = advice::for_stack(Some(&name), None).apply_to_error(&error);
            Arrival::Message(Message::NotOpened { error, retry })
        }
    }
}

async fn run_unlocked(stack: Stack, request: Request, relay: Relay) {
    relay.follow(stack.start(request)).await;
}

fn compute(outbox: &StackOutbox, work: impl FnOnce() -> StackMessage + Send + 'static) {
    outbox.load(blocking::run(work));
}
