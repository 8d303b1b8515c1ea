//! One stack's line in the estate's table.

use std::collections::BTreeSet;

use super::members::Members;
use super::table::{Details, StackLine};
use super::{Controller, Stage};
use crate::automation::{EstateReport, MemberStatus, Standing};
use crate::console::stack::StackScreen;
use crate::console::stack::drift::DriftStanding;
use crate::console::stack::review::{Activity, Member};
use crate::console::widgets::{Ink, Prose, words};
use crate::model::RunStatus;

pub struct Line<'l> {
    pub controller: &'l Controller,
    pub members: &'l Members<'l>,
    pub report: Option<&'l EstateReport>,
    pub needs: &'l [BTreeSet<usize>],
    pub place: usize,
}

type Status = ((&'static str, Ink), Vec<(String, Ink)>);

fn status(glyph: &'static str, text: impl Into<String>, role: &'static str) -> Status {
    ((glyph, role.into()), vec![(text.into(), role.into())])
}

impl Line<'_> {
    pub fn make(&self, details: &Details) -> StackLine {
        let own = &self.members.estate.members()[self.place];
        let stored = self.controller.statuses.get(self.place);
        let previewed = self.report.map(|report| &report.members[self.place]);
        let needs = self.needs[self.place].clone();
        let (badge, status) = match (self.members.screen(self.place), self.members.get(self.place))
        {
            (Some(screen), Some(member)) => self.status(screen, &member),
            _ => status("✗", "cannot be opened", "error"),
        };

        let mut about = Prose::default();
        about.field("folder", own.path.display().to_string());
        if let Some(screen) = self.members.screen(self.place) {
            about.field("backend", &screen.info().backend);
        }
        if let Some(stored) = stored.filter(|status| status.error.is_none()) {
            about.field("state", words::count(stored.resource_count, "resource"));
        }
        let readers =
            (0..self.needs.len()).filter(|other| self.needs[*other].contains(&self.place));
        for (label, others) in [("reads", needs.clone()), ("read by", readers.collect())] {
            let names: Vec<_> = others.iter().map(|other| self.members.name(*other)).collect();
            if !names.is_empty() {
                about.field(label, names.join(", "));
            }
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
            language: own.language().unwrap_or("unknown").to_owned(),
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
            _ if member.is_outdated() => status("✗", "the state has changed since", "error"),
            _ if member.plan().is_some() && screen.review().table().tally().changing() == 0 => {
                status(" ", "no changes", "muted")
            }
            _ if member.plan().is_some() => (("~", "op.update".into()), member.counts()),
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
            && !matches!(self.controller.stage, Stage::Jobs | Stage::Applying(_))
        {
            flags.push("job waits");
        }
        [(updated, "muted"), drift, (flags.join(", "), "status.held")]
    }
}
