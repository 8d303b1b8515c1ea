//! What the estate's own screen shows: a line for each stack, and under it one for each change.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::line::Line;
use super::members::Members;
use super::{Controller, Screens, Stage};
use crate::automation::{EstateReport, Standing, upstream_first};
use crate::console::input::command::Command;
use crate::console::message::StackId;
use crate::console::stack::drift::DriftStanding;
use crate::console::stack::review::Activity;
use crate::console::stack::{Env, StackScreen};
use crate::console::widgets::{Ink, Prose, words};
use crate::model::{Operation, Scrubber, Step};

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
    pub language: String,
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
pub(super) struct Details {
    pub steps: Arc<[StepLine]>,
    pub remarks: Prose,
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
        let report = controller.outlook(&members);
        let needs: Vec<_> = (0..members.ids.len())
            .map(|place| needs_of(place, controller, report.as_ref()))
            .collect();
        let mut stacks = Vec::new();
        for place in 0..members.ids.len() {
            let details =
                members.screen(place).map(|screen| self.details_of(screen, scrubber, env));
            let line = Line {
                controller,
                members: &members,
                report: report.as_ref(),
                needs: &needs,
                place,
            };
            stacks.push(line.make(details.unwrap_or(&Details::default())));
        }
        let mut order = upstream_first(&needs);
        if controller.request.operation == Operation::Destroy {
            order.reverse();
        }
        let is_checking = |screen: &StackScreen| matches!(screen.drift(), DriftStanding::Checking);
        EstateTable {
            heading: heading(controller, &members, report.as_ref()),
            order,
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

/// Until a member's program has run, its state tells best what it reads.
fn needs_of(
    place: usize,
    controller: &Controller,
    report: Option<&EstateReport>,
) -> BTreeSet<usize> {
    let recorded =
        controller.statuses.get(place).map(|status| status.needs.clone()).unwrap_or_default();
    match report.map(|report| &report.members[place]) {
        Some(member) if member.standing == Standing::Succeeded => member.needs.clone(),
        Some(member) => &member.needs | &recorded,
        None => recorded,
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
