//! A run as its events tell it: one row a step, and what was said about each resource.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::{Proposal, Row, Status};
use crate::console::theme::text;
use crate::model::{
    Action, Diagnostic, Enforcement, Event, FailureKind, Op, Resource, Severity, Step, StepKey,
    Urn, Violation, same_properties,
};

#[derive(Clone, Default)]
pub struct Board {
    /// Only grows during a run, so an index names a row until the board adopts a plan.
    rows: IndexMap<StepKey, Row>,
    /// Under `None` is what concerns the run as a whole.
    notes: HashMap<Option<Urn>, Notes>,
    /// A download or install that is under way.
    download: Option<String>,
    /// What silent plugins are awaited for, the oldest first.
    waits: Vec<String>,
    /// Whether steps really run. A preview sends the same events.
    live: bool,
}

#[derive(Clone, Default)]
pub struct Notes {
    /// The built-in ones, and what policies say. A mandatory violation is an error.
    pub findings: Vec<(Severity, String)>,
    pub messages: Vec<Diagnostic>,
    /// The provider's latest status line.
    pub status: Option<String>,
}

#[derive(Clone, Default)]
pub struct Tally {
    /// Changes that are not left out, deletes last, with one action of each kind to draw it by.
    pub changes: BTreeMap<(bool, Op), (Action, usize)>,
    pub left_out: usize,
    pub done: usize,
    pub halfway: usize,
    pub held: usize,
    pub failed: usize,
    pub running: usize,
    pub findings: usize,
    pub violations: usize,
    /// Steps that did not fail, because they were refused before they could run.
    pub blocked: usize,
    pub total: usize,
}

impl Notes {
    fn alert(&self) -> Option<Severity> {
        let errors = self.messages.iter().map(|it| it.severity).filter(|it| *it == Severity::Error);
        let findings = self.findings.iter().map(|(severity, _)| *severity);
        findings.chain(errors).max().filter(|worst| *worst >= Severity::Warning)
    }
}

impl Tally {
    pub fn changing(&self) -> usize {
        self.changes.values().map(|(_, count)| count).sum()
    }
}

impl Board {
    /// The board of the run that applies this one's plan.
    pub fn going_live(&self) -> Self {
        let kept = |notes: &Notes| Notes { findings: notes.findings.clone(), ..Notes::default() };
        let notes = self.notes.iter().map(|(urn, notes)| (urn.clone(), kept(notes))).collect();
        Self { rows: self.rows.clone(), notes, download: None, waits: Vec::new(), live: true }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    /// Takes a finished plan's steps, which also have the outputs that providers expect.
    pub fn adopt(&mut self, Proposal { plan, ranks, .. }: &Proposal) {
        for (place, step) in plan.steps().enumerate() {
            let row = self.row_for(step.clone());
            (row.place, row.left_out) = (Some(place), step.not_applied.clone());
        }
        self.rows.sort_by_cached_key(|_, row| row.place.map(|place| ranks[place]));
    }

    /// To the engine, an object that is just as it was meant to be created is no change.
    pub fn note_adopted(&mut self, urn: &Urn) {
        if let Some(row) = self.rows.get_mut(&StepKey::from(urn.clone())) {
            (row.is_adopted, row.notable) = (true, true);
        }
    }

    fn row_for(&mut self, step: Arc<Step>) -> &mut Row {
        let row = self.rows.entry(step.key.clone()).or_insert_with(|| {
            // A policy speaks before the step is planned.
            let (urn, notes) = (step.urn(), &self.notes);
            let notes = notes.get(&Some(urn.clone())).filter(|_| step.key.leftover.is_none());
            Row::new(step.clone(), notes.and_then(Notes::alert))
        });
        row.take(step);
        row
    }

    fn plan(&mut self, step: Arc<Step>) {
        let row = self.row_for(step);
        row.status = if row.has_lost_old_copy() { Status::Halfway } else { Status::Waiting };
        row.left_out = row.step.not_applied.clone();
        row.notable |= row.is_change();
    }

    /// Whether this only comes before a step, and must not take that step's row: a refresh, or the
    /// declaration of the stack whose outputs change.
    fn only_precedes(&self, step: &Step) -> bool {
        let Some(row) = self.rows.get(&step.key) else { return false };
        match step.action {
            Action::Refresh(_) => !matches!(row.action(), Action::Refresh(_)),
            Action::Same => row.is_stack() && row.action() == Action::Amend,
            _ => false,
        }
    }

    pub fn follow(&mut self, event: Event, now: Timestamp) {
        match event {
            Event::Planned(step)
            | Event::Started { step, .. }
            | Event::Finished { step, .. }
            | Event::NotApplied { step, .. }
                if self.only_precedes(&step) => {}
            Event::Planned(step) => self.plan(step),
            Event::Withdrawn(key) => {
                self.rows.entry(key).and_modify(|row| row.status = Status::Withdrawn);
            }
            Event::Held { step, approved, why } => {
                let row = self.row_for(step);
                (row.status, row.notable) = (Status::Held { approved, why }, true);
                row.held_since = None;
            }
            Event::Started { step, op } if self.live => {
                let row = self.row_for(step);
                row.status = Status::Running(op);
                row.span.get_or_insert((now, now));
            }
            Event::Finished { step, op, .. } if self.live => {
                let row = self.row_for(step);
                row.finish(op);
                row.span = row.span.map(|(started, _)| (started, now));
            }
            Event::Failed { step, kind, message, .. } => {
                let row = self.row_for(step);
                (row.status, row.notable) = (Status::Failed(kind, message), true);
            }
            Event::NotApplied { step, why } | Event::OldCopyKept { step, why } => {
                let row = self.row_for(step);
                if row.has_new_copy() {
                    (row.old_copy_stays, row.status) = (Some(why), Status::Done);
                } else {
                    row.left_out = Some(why);
                }
                if row.is_held() {
                    row.status = Status::Waiting;
                }
            }
            Event::Outputs { urn, old, new } => {
                let Some(row) = self.rows.get_mut(&StepKey::from(urn)) else { return };
                let differ = !same_properties(&old, &new);
                if !row.is_stack() {
                    row.outputs = differ.then(|| (old.into(), new.into()));
                } else if self.live && row.will_run() {
                    row.finish_outputs(differ);
                }
            }
            Event::Diagnostic(diagnostic) => self.hear(diagnostic),
            Event::Finding(finding) => {
                let message = format!("{}: {}", finding.path, finding.message);
                self.find(Some(finding.urn), Severity::Warning, message);
            }
            Event::Violation(violation) => {
                let (severity, message) = describe_violation(&violation);
                self.find(violation.urn, severity, message);
            }
            Event::Progress(progress) => {
                let share =
                    progress.total.and_then(|total| (progress.received * 100).checked_div(total));
                let share = share.map_or(String::new(), |share| format!(" {share}%"));
                self.download = (!progress.done).then(|| format!("{}{share}", progress.label));
            }
            Event::Wait(wait) if wait.done => self.waits.retain(|label| *label != wait.label),
            Event::Wait(wait) => self.waits.push(wait.label),
            _ => {}
        }
    }

    /// What the run is busy with, other than steps. The latest wait is often why others go on.
    pub fn activity(&self) -> Option<String> {
        self.waits.last().or(self.download.as_ref()).cloned()
    }

    fn hear(&mut self, diagnostic: Diagnostic) {
        if diagnostic.severity == Severity::Debug {
            return;
        }
        let urn = diagnostic.urn.clone().filter(|urn| !urn.is_root_stack());
        if let (Some(urn), Severity::Error) = (&urn, diagnostic.severity) {
            self.alert(Some(urn), Severity::Error);
        }
        let notes = self.notes.entry(urn).or_default();
        notes.status = Some(text::prefix(diagnostic.message.trim(), 200).to_owned());
        if !diagnostic.ephemeral {
            notes.messages.push(diagnostic);
        }
    }

    fn find(&mut self, urn: Option<Urn>, severity: Severity, message: String) {
        let urn = urn.filter(|urn| !urn.is_root_stack());
        if severity >= Severity::Warning {
            self.alert(urn.as_ref(), severity);
        }
        let (findings, finding) =
            (&mut self.notes.entry(urn).or_default().findings, (severity, message));
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }

    fn alert(&mut self, urn: Option<&Urn>, severity: Severity) {
        let row = match urn {
            Some(urn) => self.rows.get_mut(&StepKey::from(urn.clone())),
            None => self.rows.values_mut().find(|row| row.is_stack()),
        };
        row.into_iter().for_each(|row| row.alert = row.alert.max(Some(severity)));
    }

    /// Nothing is running or held once the run is over, whatever the last event said.
    pub fn close(&mut self, succeeded: bool) {
        self.download = None;
        self.waits.clear();
        for row in self.rows.values_mut() {
            row.status = match std::mem::replace(&mut row.status, Status::Waiting) {
                Status::Halfway | Status::Running(_) if succeeded && row.left_out.is_none() => {
                    Status::Done
                }
                Status::Running(_) => {
                    Status::Failed(FailureKind::OutcomeUnknown, "abandoned".into())
                }
                Status::Held { .. } => Status::Waiting,
                status => status,
            };
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.values()
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.rows.values_mut()
    }

    pub fn row(&self, index: usize) -> &Row {
        &self.rows[index]
    }

    pub fn row_mut(&mut self, index: usize) -> &mut Row {
        &mut self.rows[index]
    }

    pub fn index_of(&self, key: &StepKey) -> Option<usize> {
        self.rows.get_index_of(key)
    }

    pub fn of(&self, urn: &Urn) -> Option<&Row> {
        self.rows.get(&StepKey::from(urn.clone()))
    }

    pub fn records(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.rows()
            .filter(|row| row.status != Status::Withdrawn)
            .filter_map(|row| row.step.record())
    }

    /// The stack's own row stands for the run as a whole.
    pub fn notes(&self, urn: Option<&Urn>) -> Option<&Notes> {
        self.notes.get(&urn.filter(|urn| !urn.is_root_stack()).cloned())
    }

    pub fn all_notes(&self) -> impl Iterator<Item = (Option<&Urn>, &Notes)> {
        self.notes.iter().map(|(urn, notes)| (urn.as_ref(), notes))
    }

    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for (severity, _) in self.notes.values().flat_map(|notes| &notes.findings) {
            tally.findings += usize::from(*severity == Severity::Warning);
            tally.violations += usize::from(*severity == Severity::Error);
        }
        for row in self.rows() {
            tally.total += usize::from(row.is_counted());
            tally.blocked += usize::from(row.is_blocked());
            if row.will_run() {
                let op = row.action().op();
                tally.changes.entry((op == Op::Delete, op)).or_insert((row.action(), 0)).1 += 1;
                tally.done += usize::from(matches!(row.status, Status::Done));
                tally.halfway += usize::from(matches!(row.status, Status::Halfway));
            } else if row.is_change() {
                tally.left_out += 1;
            }
            match row.status {
                Status::Held { .. } => tally.held += 1,
                Status::Failed(..) => tally.failed += 1,
                Status::Running(_) if row.notable => tally.running += 1,
                _ => {}
            }
        }
        tally
    }
}

pub fn describe_violation(violation: &Violation) -> (Severity, String) {
    let (severity, level) = match violation.enforcement {
        Enforcement::Mandatory => (Severity::Error, "mandatory"),
        Enforcement::Advisory => (Severity::Warning, "advisory"),
        Enforcement::Remediated => (Severity::Info, "remediated"),
    };
    let Violation { pack, policy, message, .. } = violation;
    (severity, format!("policy {pack}/{policy}, {level}: {}", message.trim()))
}
