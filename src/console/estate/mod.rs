//! An estate in the console. Each member has a screen of its own, with its plan, its marks and its
//! run. The [`Controller`] starts those together, and makes the table of the estate's own screen.

mod approval;
mod line;
mod members;
mod table;

use std::sync::Arc;
use std::time::Duration;

use self::members::Members;
pub use self::members::Screens;
pub use self::table::{EstateTable, MOST_STEPS, StackLine, StepLine, TableMaker};
use super::dialogs::Dialog;
use super::intent::Intent;
use super::message::{EstateEffect, EstateMessage, RunId, StackId};
use super::stack::review::Member;
use super::stack::{Env, Notice, Start, drift};
use crate::automation::{Estate, EstateReport, MemberStatus, Request, SavedEstatePlan, Schedule};
use crate::model::{Answer, Operation, Plan, Result, StepKey};

/// How often locks and waiting runs are looked for, and how often while the operator reviews those.
const POLL: Duration = Duration::from_secs(15);
const POLL_FOR_JOBS: Duration = Duration::from_secs(3);

/// What an estate shows when it is opened.
pub enum EstateStart {
    Preview,
    SavedPlan(Box<SavedEstatePlan>),
    /// For each member, the ID of another process's run.
    Runs(Vec<String>),
}

#[derive(Clone)]
pub enum EstateIntent {
    /// Goes to the estate's own screen.
    Show,
    /// Goes to a member's, and there does what follows.
    Enter(usize, Vec<Intent>),
    /// Without an operation, the one that was previewed last.
    Preview(Option<Operation>),
    CheckDrift,
    /// Of a member, these steps or else all.
    Skip(usize, Option<Vec<StepKey>>),
    ClearMarks,
    Explain(usize, StepKey),
    Propose,
    /// Names the plans that the dialog showed, so that no later ones can be approved by it.
    Apply(Vec<Option<Arc<Plan>>>),
    Cancel,
    ReviewJobs,
    RejectJobs,
    /// For each member, the digest of its request and the answer to that.
    Answer(Vec<(usize, String, Answer)>),
}

/// What the controller asks of the app.
pub enum Task {
    Tell(StackId, Intent),
    Begin(StackId, Start),
    Cancel(StackId),
    SwitchTo(StackId),
    Effect(EstateEffect),
    Open(Dialog),
    Notify(Notice),
    Ring,
}

pub struct Controller {
    estate: Estate,
    /// Absent for a member that could not be opened.
    ids: Vec<Option<StackId>>,
    request: Request,
    statuses: Vec<MemberStatus>,
    stage: Stage,
    drift_check: Option<RunId>,
    start: Option<EstateStart>,
}

enum Stage {
    Scheduling(RunId),
    Previewed(Schedule),
    Saved(EstateReport),
    Applying(Schedule),
    Applied(EstateReport),
    /// The members' screens are attached to the runs that wait for approval.
    Jobs,
}

impl Controller {
    pub fn new(
        estate: Estate,
        ids: Vec<Option<StackId>>,
        request: Request,
        start: EstateStart,
    ) -> Self {
        let statuses = Vec::new();
        Self {
            estate,
            ids,
            request,
            statuses,
            stage: Stage::Jobs,
            drift_check: None,
            start: Some(start),
        }
    }

    pub fn begin(&mut self) -> Vec<Task> {
        let mut tasks = vec![self.look(Some(Duration::ZERO))];
        let starts: Vec<_> = match self.start.take() {
            Some(EstateStart::SavedPlan(saved)) => {
                self.stage = Stage::Saved(saved.preview);
                saved.plans.into_iter().map(|plan| Start::SavedPlan(plan.into())).collect()
            }
            Some(EstateStart::Runs(ids)) => ids.into_iter().map(Start::Run).collect(),
            Some(EstateStart::Preview) | None => {
                tasks.extend(self.preview());
                Vec::new()
            }
        };
        tasks.extend(
            self.ids.iter().zip(starts).filter_map(|(id, start)| Some(Task::Begin((*id)?, start))),
        );
        tasks
    }

    pub fn receive(&mut self, message: EstateMessage, screens: &Screens, env: Env) -> Vec<Task> {
        match message {
            EstateMessage::Overview { statuses, is_polled } => {
                self.statuses = statuses;
                let has_jobs = matches!(self.stage, Stage::Jobs);
                let mut tasks =
                    if has_jobs { self.attach_to_jobs(screens, env) } else { Vec::new() };
                if is_polled {
                    tasks.push(self.look(Some(if has_jobs { POLL_FOR_JOBS } else { POLL })));
                }
                tasks
            }
            EstateMessage::Scheduled(id, schedule) if self.drift_check == Some(id) => {
                self.drift_check = None;
                let request = drift::as_check(self.request.clone());
                self.hand_out(&schedule, &request, Intent::CheckDriftInEstate, screens)
            }
            EstateMessage::Scheduled(id, schedule) => {
                if !matches!(self.stage, Stage::Scheduling(awaited) if awaited == id) {
                    return Vec::new();
                }
                let tasks = self.hand_out(
                    &schedule,
                    &self.request.previewed(),
                    Intent::PreviewInEstate,
                    screens,
                );
                self.stage = Stage::Previewed(schedule);
                tasks
            }
        }
    }

    pub fn carry_out(&mut self, intent: EstateIntent, screens: &Screens, env: Env) -> Vec<Task> {
        let members = self.members(screens, env);
        match intent {
            EstateIntent::Show => vec![Task::SwitchTo(StackId::default())],
            EstateIntent::Enter(member, intents) => {
                let Some(id) = self.ids[member] else {
                    return refuse("That project cannot be opened");
                };
                [Task::SwitchTo(id)]
                    .into_iter()
                    .chain(intents.into_iter().map(|it| Task::Tell(id, it)))
                    .collect()
            }
            EstateIntent::Preview(_)
            | EstateIntent::CheckDrift
            | EstateIntent::ReviewJobs
            | EstateIntent::Apply(_)
                if members.is_applying() =>
            {
                refuse("Wait for the run to end")
            }
            EstateIntent::Preview(operation) => {
                if let Some(operation) = operation.filter(|it| *it != self.request.operation) {
                    self.request.operation = operation;
                    self.request.options = Default::default();
                } else if matches!(self.stage, Stage::Scheduling(_)) {
                    return Vec::new();
                }
                self.preview()
            }
            EstateIntent::CheckDrift if self.drift_check.is_some() => Vec::new(),
            EstateIntent::CheckDrift => {
                let id = *self.drift_check.insert(RunId::unique());
                vec![self.schedule(id, drift::as_check(self.request.clone()))]
            }
            EstateIntent::Skip(member, keys) => self.ids[member]
                .map(|id| Task::Tell(id, Intent::ToggleSkips(keys)))
                .into_iter()
                .collect(),
            EstateIntent::ClearMarks => self.tell_all(&Intent::ClearMarks),
            EstateIntent::Explain(member, key) => {
                let reader = members.get(member).and_then(|member| member.explain(&key));
                reader.map(|reader| Task::Open(reader.into())).into_iter().collect()
            }
            EstateIntent::Propose if matches!(self.stage, Stage::Jobs) => {
                approval::propose_answers(&members)
            }
            EstateIntent::Propose => match self.previewed(&members) {
                Ok(report) => approval::propose(&members, &self.request, &report),
                Err(why) => refuse(why),
            },
            EstateIntent::Apply(shown) => self.apply(&shown, screens, env),
            EstateIntent::Cancel => self.ids.iter().flatten().copied().map(Task::Cancel).collect(),
            EstateIntent::ReviewJobs if self.statuses.iter().all(|it| it.waiting.is_empty()) => {
                [self.look(None)]
                    .into_iter()
                    .chain(refuse("No job is waiting for approval"))
                    .collect()
            }
            EstateIntent::ReviewJobs => {
                let mut tasks = Vec::new();
                if !matches!(self.stage, Stage::Jobs) {
                    tasks = self.tell_all(&Intent::DropPlan);
                }
                self.stage = Stage::Jobs;
                tasks.extend(self.attach_to_jobs(screens, env));
                tasks
            }
            EstateIntent::RejectJobs => approval::propose_rejection(&members),
            EstateIntent::Answer(answers) => {
                let told = |(member, digest, answer): (usize, _, _)| {
                    Some(Task::Tell(self.ids[member]?, Intent::Answer(digest, answer)))
                };
                answers.into_iter().filter_map(told).collect()
            }
        }
    }

    /// Notices the end of the estate's run.
    pub fn settle(&mut self, screens: &Screens, env: Env) -> Vec<Task> {
        let Stage::Applying(schedule) = &self.stage else { return Vec::new() };
        if self.members(screens, env).is_applying() {
            return Vec::new();
        }
        self.stage = Stage::Applied(schedule.report());
        vec![Task::Ring, self.look(None)]
    }

    /// An error unless every member of the run that was applied last has succeeded.
    pub fn outcome(&self) -> Result<()> {
        match &self.stage {
            Stage::Applying(schedule) => schedule.report().check(),
            Stage::Applied(report) => report.check(),
            _ => Ok(()),
        }
    }

    fn members<'m>(&'m self, screens: &'m Screens, env: Env<'m>) -> Members<'m> {
        Members { estate: &self.estate, ids: &self.ids, screens, env }
    }

    fn report(&self) -> Option<EstateReport> {
        match &self.stage {
            Stage::Previewed(schedule) | Stage::Applying(schedule) => Some(schedule.report()),
            Stage::Saved(report) | Stage::Applied(report) => Some(report.clone()),
            Stage::Scheduling(_) | Stage::Jobs => None,
        }
    }

    /// The report, and in it the members that the skips so far would keep from running.
    fn outlook(&self, members: &Members) -> Option<EstateReport> {
        let mut report = self.report()?;
        let is_skipped = |(_, member): &(usize, Member)| member.is_skipped();
        let skipped: Vec<_> = members.all().filter(is_skipped).map(|(place, _)| place).collect();
        if matches!(self.stage, Stage::Previewed(_) | Stage::Saved(_)) {
            report.skip(&skipped);
        }
        Some(report)
    }

    /// With each member's plan, or else why there is nothing to approve yet.
    fn previewed(&self, members: &Members) -> Result<EstateReport, &'static str> {
        let mut report = match (&self.stage, self.report()) {
            (Stage::Applying(_) | Stage::Applied(_), _) => {
                return Err("That plan has been applied; preview again");
            }
            (_, Some(report)) if !members.all().any(|(_, member)| member.is_planning()) => report,
            _ => return Err("The preview has not finished"),
        };
        if members.all().any(|(_, member)| member.is_outdated()) {
            return Err("A stack's state has changed since the plan was made; preview again");
        }
        for (place, member) in report.members.iter_mut().enumerate() {
            member.plan = members.get(place).and_then(|it| it.plan()).cloned();
        }
        Ok(report)
    }

    fn preview(&mut self) -> Vec<Task> {
        let id = RunId::unique();
        self.stage = Stage::Scheduling(id);
        let mut tasks = self.tell_all(&Intent::DropPlan);
        tasks.push(self.schedule(id, self.request.previewed()));
        tasks
    }

    fn apply(&mut self, shown: &[Option<Arc<Plan>>], screens: &Screens, env: Env) -> Vec<Task> {
        let members = self.members(screens, env);
        let is_as_shown = |report: &EstateReport| {
            let plans = report.members.iter().map(|member| member.plan.as_ref().map(Arc::as_ptr));
            plans.eq(shown.iter().map(|plan| plan.as_ref().map(Arc::as_ptr)))
        };
        let Some(report) = self.previewed(&members).ok().filter(is_as_shown) else {
            return refuse("The plan changed while the dialog was open; review it again");
        };
        let (schedule, requests) = match approval::schedule(&members, &self.request, &report) {
            Ok(scheduled) => scheduled,
            Err(error) => return refuse(error.message()),
        };
        let mut tasks = vec![Task::SwitchTo(StackId::default())];
        for (id, request) in self.ids.iter().zip(requests) {
            let (Some(id), Some(mut request)) = (id, request) else { continue };
            // The dialog has warned of these, and has had the name typed.
            request.options.force |= request.check_readers().is_err();
            request.options.expect_gone |=
                request.review.approval().is_some_and(|it| it.plan().vanished.is_some());
            tasks.push(Task::Tell(*id, Intent::ApplyInEstate(request.into())));
        }
        self.stage = Stage::Applying(schedule);
        tasks
    }

    /// A member that has begun a run of its own meanwhile takes no part.
    fn hand_out(
        &self,
        schedule: &Schedule,
        request: &Request,
        intent: fn(Box<Request>) -> Intent,
        screens: &Screens,
    ) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (member, (id, request)) in self.ids.iter().zip(schedule.requests(request)).enumerate() {
            match id.zip(request) {
                Some((id, _)) if screens[&id].review().is_applying() => schedule.withdraw(member),
                Some((id, request)) => tasks.push(Task::Tell(id, intent(request.into()))),
                None => {}
            }
        }
        tasks
    }

    /// A screen stays with its run until that is over.
    fn attach_to_jobs(&self, screens: &Screens, env: Env) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (place, member) in self.members(screens, env).all() {
            let Some(run) = self.statuses.get(place).and_then(|status| status.waiting.first())
            else {
                continue;
            };
            if member
                .attached()
                .is_none_or(|shown| shown.id != run.id && !shown.status.is_under_way())
            {
                tasks.extend(
                    self.ids[place].map(|id| Task::Tell(id, Intent::Attach(Some(run.id.clone())))),
                );
            }
        }
        tasks
    }

    fn tell_all(&self, intent: &Intent) -> Vec<Task> {
        self.ids.iter().flatten().map(|id| Task::Tell(*id, intent.clone())).collect()
    }

    fn look(&self, delay: Option<Duration>) -> Task {
        Task::Effect(EstateEffect::Overview(self.estate.clone(), delay))
    }

    fn schedule(&self, id: RunId, request: Request) -> Task {
        Task::Effect(EstateEffect::Schedule(id, self.estate.clone(), request.into()))
    }
}

fn refuse(text: &str) -> Vec<Task> {
    vec![Task::Notify(Notice { text: text.to_owned(), role: "warning" })]
}
