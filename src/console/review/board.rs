//! A run as its events tell it: one row a step, and what was said about each resource.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

use crate::console::theme::text;
use crate::console::widgets::words;
use crate::model::{
    Action, Diagnostic, Enforcement, Event, FailureKind, HoldReason, NotApplied, Op, Plan,
    PropertyMap, Reason, Resource, Severity, Step, StepKey, Urn, same_properties,
};

#[derive(Clone, Default)]
pub struct Board {
    /// Only grows during a run, so an index names a row until the board adopts a plan.
    rows: IndexMap<StepKey, Row>,
    /// Under `None` is what concerns the run as a whole.
    notes: HashMap<Option<Urn>, Notes>,
    /// A download or install that is under way.
    pub activity: Option<String>,
    /// Whether steps really run. A preview sends the same events.
    live: bool,
}

#[derive(Clone)]
pub struct Row {
    pub step: Arc<Step>,
    pub status: Status,
    /// Why it is left out, by a mark or by the engine.
    pub left_out: Option<NotApplied>,
    /// Whether it was a change at any time, so that it stays listed if it turns out not to be.
    pub notable: bool,
    /// A component's or the stack's outputs before and after, if they differ.
    pub outputs: Option<(Arc<PropertyMap>, Arc<PropertyMap>)>,
    /// When its first operation started and its last one ended.
    pub span: Option<(Timestamp, Timestamp)>,
    /// Worked out once from the URN, since lists go over every row.
    pub words: Arc<str>,
    pub name_width: usize,
    is_default_provider: bool,
    /// The two halves of a replace.
    created: bool,
    deleted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Waiting,
    Held {
        approved: Option<Arc<Step>>,
        why: HoldReason,
    },
    Running(Op),
    /// One half of a replace is done.
    Halfway,
    Done,
    Failed(FailureKind, String),
    /// Another row took its place.
    Withdrawn,
}

#[derive(Clone, Default)]
pub struct Notes {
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
    pub total: usize,
}

impl Tally {
    pub fn changing(&self) -> usize {
        self.changes.values().map(|(_, count)| count).sum()
    }
}

impl Row {
    fn new(step: Arc<Step>) -> Self {
        Self {
            status: Status::Waiting,
            left_out: None,
            notable: false,
            outputs: None,
            span: None,
            words: words::searchable(step.urn()).into(),
            name_width: text::width(step.urn().name()),
            is_default_provider: step.urn().is_default_provider(),
            created: false,
            deleted: false,
            step,
        }
    }

    /// Default providers come and go with their resources, and Pulumi does not count them.
    pub fn is_change(&self) -> bool {
        self.step.action.is_change()
            && self.status != Status::Withdrawn
            && !self.is_default_provider
    }

    pub fn will_run(&self) -> bool {
        self.is_change() && self.left_out.is_none()
    }

    pub fn is_held(&self) -> bool {
        matches!(self.status, Status::Held { .. })
    }

    pub fn needs_attention(&self) -> bool {
        matches!(self.status, Status::Held { .. } | Status::Failed(..))
    }

    /// Whether steps that need its result still have to wait.
    pub fn is_unfinished(&self) -> bool {
        self.will_run() && self.status != Status::Done && !self.created
    }

    pub fn has_new_copy(&self) -> bool {
        self.created
    }

    fn finish(&mut self, op: Op) {
        self.created |= matches!(op, Op::CreateReplacement | Op::ImportReplacement | Op::Create);
        self.deleted |= matches!(op, Op::DeleteReplaced | Op::DiscardReplaced)
            || self.step.reason == Some(Reason::AlreadyDeleted);
        let whole = !matches!(self.step.action, Action::Replace(_)) || self.created && self.deleted;
        self.status = match whole {
            true => Status::Done,
            false if self.created || self.deleted => Status::Halfway,
            false => return,
        };
    }
}

impl Board {
    /// The board of the run that applies this one's plan.
    pub fn going_live(&self) -> Self {
        let kept = |notes: &Notes| Notes { findings: notes.findings.clone(), ..Notes::default() };
        let notes = self.notes.iter().map(|(urn, notes)| (urn.clone(), kept(notes))).collect();
        Self { rows: self.rows.clone(), notes, activity: None, live: true }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    /// Takes a finished plan's steps, which also have the outputs that providers expect. They were
    /// decided concurrently, so they are put in an order that the next preview will repeat.
    pub fn adopt(&mut self, plan: &Plan) {
        let mut depths: HashMap<&Urn, usize> = HashMap::new();
        for step in plan.steps() {
            self.plan(step.clone());
            let needs = step.record().into_iter().flat_map(|record| record.needs());
            let depth = needs.filter_map(|urn| depths.get(urn)).max().map_or(0, |depth| depth + 1);
            depths.entry(step.urn()).or_insert(depth);
        }
        self.rows.sort_by_cached_key(|key, row| {
            let depth = depths.get(&key.urn).copied();
            (row.step.action == Action::Delete, depth, row.words.clone(), key.clone())
        });
    }

    fn row_for(&mut self, step: Arc<Step>) -> &mut Row {
        let row = self.rows.entry(step.key.clone()).or_insert_with(|| Row::new(step.clone()));
        row.step = step;
        row.notable |= row.is_change();
        row
    }

    fn plan(&mut self, step: Arc<Step>) {
        let row = self.row_for(step);
        row.status = if row.deleted { Status::Halfway } else { Status::Waiting };
        row.left_out = row.step.not_applied.clone();
        row.notable |= row.is_change();
    }

    /// Whether this is the refresh that comes before a step, which must not take that step's row.
    fn only_precedes(&self, step: &Step) -> bool {
        let refreshes = |step: &Step| matches!(step.action, Action::Refresh(_));
        refreshes(step) && self.rows.get(&step.key).is_some_and(|row| !refreshes(&row.step))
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
            Event::NotApplied { step, why } => {
                let row = self.row_for(step);
                row.left_out = Some(why);
                if row.is_held() {
                    row.status = Status::Waiting;
                }
            }
            Event::Outputs { urn, old, new } => {
                if let Some(row) = self.rows.get_mut(&StepKey::from(urn)) {
                    row.outputs = (!same_properties(&old, &new)).then(|| (old.into(), new.into()));
                    row.notable |= row.outputs.is_some() && row.step.urn().is_root_stack();
                }
            }
            Event::Diagnostic(diagnostic) => self.hear(diagnostic),
            Event::Finding(finding) => {
                let message = format!("{}: {}", finding.path, finding.message);
                self.find(Some(finding.urn), Severity::Warning, message);
            }
            Event::Violation(violation) => {
                let severity = match violation.enforcement {
                    Enforcement::Mandatory => Severity::Error,
                    _ => Severity::Warning,
                };
                let message = format!("policy {}: {}", violation.policy, violation.message);
                self.find(violation.urn, severity, message);
            }
            Event::Progress(progress) => {
                let share =
                    progress.total.and_then(|total| (progress.received * 100).checked_div(total));
                let share = share.map_or(String::new(), |share| format!(" {share}%"));
                self.activity = (!progress.done).then(|| format!("{}{share}", progress.label));
            }
            _ => {}
        }
    }

    fn hear(&mut self, diagnostic: Diagnostic) {
        if diagnostic.severity == Severity::Debug {
            return;
        }
        let urn = diagnostic.urn.clone().filter(|urn| !urn.is_root_stack());
        let notes = self.notes.entry(urn).or_default();
        notes.status = Some(text::prefix(diagnostic.message.trim(), 200).to_owned());
        if !diagnostic.ephemeral {
            notes.messages.push(diagnostic);
        }
    }

    fn find(&mut self, urn: Option<Urn>, severity: Severity, message: String) {
        let urn = urn.filter(|urn| !urn.is_root_stack());
        let (findings, finding) =
            (&mut self.notes.entry(urn).or_default().findings, (severity, message));
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }

    /// Nothing is running or held once the run is over, whatever the last event said.
    pub fn close(&mut self, succeeded: bool) {
        self.activity = None;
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
    pub fn notes(&self, urn: &Urn) -> Option<&Notes> {
        self.notes.get(&Some(urn.clone()).filter(|urn| !urn.is_root_stack()))
    }

    pub fn all_notes(&self) -> impl Iterator<Item = (Option<&Urn>, &Notes)> {
        self.notes.iter().map(|(urn, notes)| (urn.as_ref(), notes))
    }

    pub fn tally(&self) -> Tally {
        let findings = self.notes.values().map(|notes| notes.findings.len()).sum();
        let mut tally = Tally { findings, total: self.rows.len(), ..Tally::default() };
        for row in self.rows().filter(|row| row.notable) {
            let action = row.step.action;
            if row.will_run() {
                let op = action.op();
                tally.changes.entry((op == Op::Delete, op)).or_insert((action, 0)).1 += 1;
                tally.done += usize::from(row.status == Status::Done);
                tally.halfway += usize::from(row.status == Status::Halfway);
            } else if row.is_change() {
                tally.left_out += 1;
            }
            match row.status {
                Status::Held { .. } => tally.held += 1,
                Status::Failed(..) => tally.failed += 1,
                Status::Running(_) => tally.running += 1,
                _ => {}
            }
        }
        tally
    }
}
