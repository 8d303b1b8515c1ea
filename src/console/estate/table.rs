//! What the estate's own screen shows: a line for each stack, and under it one for each change.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::members::Members;
use super::{Controller, Screens, Stage};
use crate::automation::{EstateReport, MemberStatus, Standing, upstream_first};
use crate::console::input::command::Command;
use crate::console::message::StackId;
use crate::console::stack::drift::DriftStanding;
use crate::console::stack::review::{Activity, Member};
use crate::console::stack::{Env, StackScreen};
use crate::console::widgets::{Ink, Prose, words};
use crate::model::{RunStatus, Scrubber, Step};

/// Of one stack. Its own screen has them all.
pub const MOST_STEPS: usize = 200;

#[derive(Default)]
pub struct EstateTable {
    pub heading: Vec<(String, &'static str)>,
    /// By their places in the estate.
    pub stacks: Vec<StackLine>,
    pub order: Vec<usize>,
    /// Whether a preview or a run of this console's is under way.
    pub is_busy: bool,
}

pub struct StackLine {
    pub name: String,
    pub needs: BTreeSet<usize>,
    pub badge: (&'static str, Ink),
    pub status: Vec<(String, Ink)>,
    /// Its last update, drift, lock and waiting runs.
    pub facts: [(String, &'static str); 3],
    pub about: Prose,
    pub steps: Arc<[StepLine]>,
}

pub struct StepLine {
    pub step: Arc<Step>,
    pub name: String,
    pub marker: (&'static str, Ink),
    pub progress: Option<(&'static str, &'static str)>,
    pub verb: String,
    pub remark: (String, &'static str),
    pub about: Prose,
}

/// Keeps what takes a pass over a member's steps, until its screen changes.
#[derive(Default)]
pub struct TableMaker {
    details: HashMap<StackId, Details>,
}

#[derive(Default)]
struct Details {
    steps: Arc<[StepLine]>,
    remarks: Prose,
}

impl TableMaker {
    pub fn invalidate(&mut self, id: StackId) {
        self.details.remove(&id);
    }

    /// `scrubber` learns the secrets of the steps that are listed.
    pub fn make(
        &mut self,
        controller: &Controller,
        screens: &Screens,
        scrubber: &Scrubber,
        env: Env,
    ) -> EstateTable {
        let members = controller.members(screens, env);
        let report = controller.report();
        let mut stacks = Vec::new();
        for place in 0..members.ids.len() {
            let details =
                members.screen(place).map(|screen| self.details_of(screen, scrubber, env));
            let line = Line { controller, members: &members, report: report.as_ref(), place };
            stacks.push(line.make(details.unwrap_or(&Details::default())));
        }
        let needs: Vec<_> = stacks.iter().map(|stack| stack.needs.clone()).collect();
        let is_checking = |screen: &StackScreen| matches!(screen.drift(), DriftStanding::Checking);
        EstateTable {
            heading: heading(controller, &members, report.as_ref()),
            order: report
                .as_ref()
                .filter(|_| !is_previewing(&members))
                .map_or_else(|| upstream_first(&needs), EstateReport::order),
            is_busy: screens
                .values()
                .any(|screen| screen.review().has_own_run() || is_checking(screen)),
            stacks,
        }
    }

    fn details_of(&mut self, screen: &StackScreen, scrubber: &Scrubber, env: Env) -> &Details {
        // Running steps show how long they have taken.
        if screen.review().table().tally().running > 0 {
            self.invalidate(screen.info().id);
        }
        self.details.entry(screen.info().id).or_insert_with(|| {
            let member = screen.as_member(env);
            let (steps, more) = member.steps(MOST_STEPS);
            if !steps.is_empty() {
                scrubber.learn_from(&screen.info().scrubber);
            }
            let mut remarks = member.remarks();
            if more > 0 {
                let key = env.keymap.label(Command::OpenStack);
                remarks.gap().say(
                    format!("{more} more changes are not listed here. {key} shows them all."),
                    "warning",
                );
            }
            Details { steps: steps.into(), remarks }
        })
    }
}

fn is_previewing(members: &Members) -> bool {
    members.all().any(|(_, member)| member.is_planning())
}

fn heading(
    controller: &Controller,
    members: &Members,
    report: Option<&EstateReport>,
) -> Vec<(String, &'static str)> {
    let noun = controller.request.operation.noun();
    let stacks = words::count(members.ids.len(), "stack");
    let key = |command| members.env.keymap.label(command);
    let ended = report
        .map_or(0, |report| report.members.iter().filter(|it| it.standing.has_ended()).count());
    let spinner = words::spinner(members.env.now);
    let screens = || members.screens.values();
    let (title, role, detail) = match &controller.stage {
        Stage::Jobs => {
            let asking = screens().filter(|it| {
                matches!(it.review().activity(), Activity::Asking | Activity::Held(_))
            });
            let title = format!("{} waiting for approval", words::count(asking.count(), "job"));
            (title, "status.held", format!("{} previews the {noun} here", key(Command::Reload)))
        }
        Stage::Applying(_) => {
            (format!("{spinner} Running the {noun}"), "title", format!("{ended} of {stacks}"))
        }
        Stage::Applied(report) => match report.check() {
            Ok(()) => (format!("✓ The {noun} of {stacks} succeeded"), "success", String::new()),
            Err(error) => (
                format!("✗ The {noun} is not complete"),
                "error",
                format!("{error}. {} previews the rest", key(Command::Reload)),
            ),
        },
        _ if report.is_none() || is_previewing(members) => {
            (format!("{spinner} Previewing the {noun}"), "title", format!("{ended} of {stacks}"))
        }
        stage => {
            let changing = members
                .all()
                .filter(|(_, member)| member.plan().is_some_and(|plan| plan.has_changes()));
            let source = if matches!(stage, Stage::Saved(_)) { "saved " } else { "" };
            (
                format!("Review the {source}{noun}"),
                "title",
                format!("changes in {} of {stacks}", changing.count()),
            )
        }
    };
    let mut heading = vec![(title, role), (format!("  {detail}"), "muted")];
    let waiting: usize = controller.statuses.iter().map(|status| status.waiting.len()).sum();
    if waiting > 0
        && matches!(
            controller.stage,
            Stage::Scheduling(_) | Stage::Previewed(_) | Stage::Applied(_)
        )
    {
        let jobs = words::count(waiting, "job");
        heading.push((format!("  ‖ {jobs} waiting: {}", key(Command::ReviewJobs)), "status.held"));
    }
    heading
}

/// Makes the line of one member.
struct Line<'l> {
    controller: &'l Controller,
    members: &'l Members<'l>,
    report: Option<&'l EstateReport>,
    place: usize,
}

type Status = ((&'static str, Ink), Vec<(String, Ink)>);

fn status(glyph: &'static str, text: impl Into<String>, role: &'static str) -> Status {
    ((glyph, role.into()), vec![(text.into(), role.into())])
}

impl Line<'_> {
    fn make(&self, details: &Details) -> StackLine {
        let own = &self.members.estate.members()[self.place];
        let stored = self.controller.statuses.get(self.place);
        let previewed = self.report.map(|report| &report.members[self.place]);
        // Until its program has run, the state tells best what it reads.
        let needs = match previewed.filter(|it| it.standing.has_ended() || !it.needs.is_empty()) {
            Some(previewed) => previewed.needs.clone(),
            None => stored.map(|status| status.needs.clone()).unwrap_or_default(),
        };
        let (badge, status) = match (self.members.screen(self.place), self.members.get(self.place))
        {
            (Some(screen), Some(member)) => self.status(screen, &member),
            _ => status("✗", "cannot be opened", "error"),
        };

        let mut about = Prose::default();
        about.field("folder", own.path.display().to_string());
        if !needs.is_empty() {
            about.field(
                "reads",
                needs.iter().map(|need| self.members.name(*need)).collect::<Vec<_>>().join(", "),
            );
        }
        for run in stored.iter().flat_map(|status| &status.waiting) {
            about.field(
                "waiting",
                format!("the {} for {}, {}", run.operation.noun(), run.who(), run.id),
            );
        }
        if let Some(error) =
            own.stack.as_ref().err().or(stored.and_then(|status| status.error.as_ref()))
        {
            about.gap().append(Prose::of_error(error));
        }
        match previewed.map(|it| &it.standing) {
            Some(Standing::Blocked(_)) => about.gap().say(self.why_not(), "warning"),
            _ => about.gap().append(details.remarks.clone()),
        };
        StackLine {
            name: own.name(),
            needs,
            badge,
            status,
            facts: self.facts(stored),
            about,
            steps: details.steps.clone(),
        }
    }

    fn status(&self, screen: &StackScreen, member: &Member) -> Status {
        let spinner = words::spinner(self.members.env.now);
        let standing = self
            .report
            .filter(|_| member.attached().is_none())
            .map(|it| &it.members[self.place].standing);
        let counted = |(badge, mut text): Status| {
            text.splice(..0, member.counts());
            (badge, text)
        };
        match (screen.review().activity(), standing) {
            (Activity::Held(count), _) => status("‖", format!("{count} held"), "status.held"),
            (Activity::Asking, _) => counted(status("‖", "waits for approval", "status.held")),
            (Activity::Paused, _) => status("‖", "paused", "status.held"),
            _ if member.is_aside() => status("•", "has a plan of its own", "info"),
            (_, Some(Standing::Queued)) => status("·", "queued", "status.waiting"),
            (_, Some(Standing::Waiting)) => status("·", "waits for an output", "status.waiting"),
            (_, Some(Standing::Blocked(other))) => {
                status("⊘", format!("stopped by {}", self.members.name(*other)), "warning")
            }
            (_, Some(Standing::Skipped)) => status("⊘", "skipped", "op.skipped"),
            (Activity::Previewing, _) => status(spinner, "previewing", "status.running"),
            (Activity::Applying { done, total }, _) => {
                status(spinner, format!("{done} of {total} done"), "status.running")
            }
            (Activity::Failed, _) | (_, Some(Standing::Failed(_))) => {
                status("✗", "failed", "error")
            }
            (_, Some(Standing::Cancelled)) => status("⊘", "cancelled", "warning"),
            _ if let Some(plan) = member.plan() => match screen.review().table().tally().changing()
            {
                _ if member.is_outdated() => status("✗", "the state has changed since", "error"),
                _ if !plan.has_changes() => status(" ", "no changes", "muted"),
                0 => status("⊘", "skipped", "op.skipped"),
                _ => (("~", "op.update".into()), member.counts()),
            },
            (_, Some(Standing::Succeeded | Standing::Partial))
                if screen.review().table().is_live() =>
            {
                counted(status("✓", "done", "status.done"))
            }
            _ if let Some(run) = member.attached() => {
                let glyph = if run.status == RunStatus::Succeeded { "✓" } else { "·" };
                counted(status(glyph, run.status.as_str(), member.verdict().1))
            }
            _ => status(" ", "", "muted"),
        }
    }

    fn why_not(&self) -> String {
        self.report.and_then(|report| report.why_not(self.place)).unwrap_or_default()
    }

    fn facts(&self, stored: Option<&MemberStatus>) -> [(String, &'static str); 3] {
        let updated = match stored.filter(|status| status.error.is_none()) {
            Some(status) => status
                .last_update
                .map_or("never run".into(), |time| words::ago(time, self.members.env.now)),
            None => String::new(),
        };
        let drift = match self
            .members
            .screen(self.place)
            .map_or(DriftStanding::Unchecked, StackScreen::drift)
        {
            DriftStanding::Unchecked => (String::new(), "muted"),
            DriftStanding::Checking => ("checking".into(), "status.running"),
            DriftStanding::Found(0) => ("no drift".into(), "muted"),
            DriftStanding::Found(count) => (format!("{count} drifted"), "warning"),
            DriftStanding::Failed => ("drift unknown".into(), "error"),
        };
        let mut flags = Vec::new();
        if stored.is_some_and(|status| status.is_locked) {
            flags.push("locked");
        }
        if stored.is_some_and(|status| !status.waiting.is_empty())
            && !matches!(self.controller.stage, Stage::Jobs)
        {
            flags.push("job waits");
        }
        [(updated, "muted"), drift, (flags.join(", "), "status.held")]
    }
}
