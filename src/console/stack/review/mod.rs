//! The Review view: a preview, the operator's marks on it, and the run that applies it.

mod approval;
mod board;
mod describe;
mod flags;
mod losses;
mod marking;
mod marks;
mod proposal;
mod row;
mod running;
mod saved;
mod screen;
mod sight;
mod summary;
mod warnings;

use std::cell::RefCell;
use std::sync::Arc;

use jiff::Timestamp;

pub use board::{Board, describe_violation};
pub use marks::Marks;
pub use proposal::Proposal;
pub use row::{Row, Status};
pub use saved::ReadPlan;
pub use screen::{draw, from_elsewhere};
pub use warnings::draw_warnings;

use self::board::Tally;
use self::saved::Saved;
use crate::automation::{Cancel, Confirm, Request};
use crate::console::input::command::{Motion, Scope};
use crate::console::message::RunId;
use crate::console::panes::diff::Subject;
use crate::console::panes::graph::{Direction, GraphPane};
use crate::console::widgets::List;
use crate::model::{Action, Error, HoldReason, Operation, Result, Step, StepKey, Summary};

pub enum Phase {
    /// There is no plan: the first preview has not begun, or the last one ended so.
    Unplanned(Option<Error>),
    Previewing,
    Ready,
    Applying,
    Ended(Option<Summary>, Option<Error>),
}

pub struct Review {
    /// What the console was opened for. Drift and recovery lead to other requests for a while.
    home: Request,
    pub request: Request,
    /// Set while the plan is one from a file.
    saved: Option<Saved>,
    pub phase: Phase,
    pub run: Option<RunId>,
    proposal: Arc<Proposal>,
    pub board: Board,
    /// The preview's board, kept until the run has changed something.
    reviewed: Option<Board>,
    pub marks: Marks,
    /// Whether the run that has just succeeded had targets, which the next plan does not.
    spent_targets: bool,
    tally: Tally,
    paused: bool,
    confirm: Confirm,
    cancel: Cancel,
    /// When the latest run started and ended.
    span: (Timestamp, Timestamp),
    /// The last run that was applied, on this stack or on one that was open before it.
    pub applied: Option<Summary>,

    pub list: List,
    pub graph: GraphPane,
    show_unchanged: bool,
    /// A row that is listed only because the operator went to it in the graph or by a link.
    guest: Option<usize>,
    /// The step to select again once the next plan is there.
    awaited: Option<StepKey>,
    /// The step that the operator knows to be selected. See [`sight`].
    seen: RefCell<Option<StepKey>>,
    /// The step that was last drawn as selected, and the first frame that had it so.
    selected_since: Option<(StepKey, u64)>,
}

impl Review {
    pub fn new(request: Request) -> Self {
        Self {
            home: request.clone(),
            request,
            saved: None,
            phase: Phase::Unplanned(None),
            run: None,
            proposal: Arc::default(),
            board: Board::default(),
            reviewed: None,
            marks: Marks::default(),
            spent_targets: false,
            tally: Tally::default(),
            paused: false,
            confirm: Confirm::None,
            cancel: Cancel::No,
            span: Default::default(),
            applied: None,
            list: List::default(),
            graph: GraphPane::default(),
            show_unchanged: false,
            guest: None,
            awaited: None,
            seen: RefCell::default(),
            selected_since: None,
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Previewing | Phase::Applying)
    }

    pub fn is_applying(&self) -> bool {
        matches!(self.phase, Phase::Applying)
    }

    /// Whether the run is at a standstill until the operator acts.
    pub fn is_waiting(&self) -> bool {
        self.is_applying() && self.tally.running == 0 && (self.paused || self.tally.held > 0)
    }

    pub fn has_saved_plan_to_apply(&self) -> bool {
        self.saved.is_some() && !matches!(self.phase, Phase::Ended(..))
    }

    /// What the process reports once the console has closed.
    pub fn outcome(&self) -> Result<Option<Summary>> {
        match &self.phase {
            Phase::Unplanned(Some(error)) | Phase::Ended(_, Some(error)) => Err(error.clone()),
            _ => Ok(self.applied.clone()),
        }
    }

    /// Another operation on the same stack. Targets on the command line were meant for one only.
    pub fn request_for(&self, operation: Operation) -> Request {
        if self.home.operation == operation {
            self.home.clone()
        } else {
            self.bare_request(operation)
        }
    }

    /// Without the command line's targets and other options.
    pub fn bare_request(&self, operation: Operation) -> Request {
        let mut request = self.home.clone();
        (request.operation, request.options) = (operation, Default::default());
        request
    }

    /// Whether the plan is for something other than what the console was opened for.
    pub fn is_aside(&self) -> bool {
        let (request, home) = (&self.request, &self.home);
        self.saved.is_none()
            && matches!(self.phase, Phase::Previewing | Phase::Ready | Phase::Unplanned(_))
            && (request.operation, &request.options.targets)
                != (home.operation, &home.options.targets)
    }

    pub fn scopes(&self) -> Vec<Scope> {
        match self.phase {
            Phase::Previewing | Phase::Ready => vec![Scope::Plan],
            Phase::Applying if self.tally.held > 0 => vec![Scope::Held, Scope::Running],
            Phase::Applying => vec![Scope::Running],
            Phase::Unplanned(_) | Phase::Ended(..) => vec![Scope::Ended],
        }
    }

    pub fn selected(&self) -> Option<&Row> {
        self.list.selected().map(|index| self.board.row(index))
    }

    pub fn select(&mut self, key: &StepKey) {
        let Some(index) = self.board.index_of(key) else { return };
        if !self.list.select(index) {
            self.guest = Some(index);
            self.relist();
            self.list.select(index);
        }
    }

    /// Moves in the graph, and takes the list along.
    pub fn walk(&mut self, direction: Direction) {
        if let Some(urn) = self.graph.step(direction) {
            self.select(&urn.into());
        }
    }

    /// To a held or failed step if there is one, else to one with findings, else to a change.
    pub fn seek(&mut self, forward: bool) {
        let wanted: [fn(&Row) -> bool; 3] =
            [|row| row.is_held() || row.has_failed(), |row| row.alert.is_some(), Row::will_run];
        let (list, board) = (&mut self.list, &self.board);
        wanted.iter().any(|wanted| list.seek(forward, |index| wanted(board.row(index))));
    }

    pub fn toggle_unchanged(&mut self) {
        self.show_unchanged = !self.show_unchanged;
        self.list.invalidate();
    }

    pub fn refresh(&mut self) {
        if self.guest.take_if(|guest| Some(*guest) != self.list.selected()).is_some() {
            self.list.invalidate();
        }
        if self.list.is_stale() {
            // While rows arrive, a cursor that nobody has moved stays at the top.
            let stays = matches!(self.phase, Phase::Previewing) && self.list.is_at_start();
            self.relist();
            if stays {
                self.list.go(Motion::Top);
            }
        }
        let selected = self.selected().map(|row| row.step.urn().clone());
        self.graph.select(selected.as_ref());
    }

    fn relist(&mut self) {
        let filter = self.list.filter();
        let listed = self.board.rows().enumerate().filter(|(index, row)| {
            let matches = || {
                let alert = if row.alert.is_some() { "finding" } else { "" };
                let words = [&*row.words, describe::verb(row), describe::state_word(row), alert];
                filter.matches(&words, row.step.record().map(AsRef::as_ref))
            };
            self.guest == Some(*index)
                || !row.is_withdrawn()
                    && (row.notable || row.alert.is_some() || self.show_unchanged)
                    && (filter.is_empty() || matches())
        });
        // Until the plan has put it last, the stack's own row is the first.
        let mut listed: Vec<usize> = listed.map(|(index, _)| index).collect();
        if listed.first().is_some_and(|first| self.board.row(*first).is_stack()) {
            listed.rotate_left(1);
        }
        self.list.refill(listed);
        // The list's staleness stands for the tally's too.
        self.tally = self.board.tally();
    }

    pub fn subject(&self) -> Subject {
        let Some(row) = self.selected() else { return Subject::Nothing };
        match (&row.status, &row.outputs) {
            (Status::Held { approved: Some(approved), why }, _)
                if *why != HoldReason::Requested =>
            {
                Subject::Held { approved: approved.clone(), now: row.step.clone() }
            }
            (_, Some((old, new))) if row.action() == Action::Same => {
                Subject::Maps { old: old.clone(), new: new.clone() }
            }
            _ if row.is_adopted => Subject::Records { old: None, new: row.step.new.clone() },
            _ => Subject::Step(row.step.clone()),
        }
    }

    /// Forgets the steps, and keeps the marks and the place for the plan that follows.
    fn clear(&mut self) {
        self.awaited = self.selected().map(|row| row.step.key.clone()).or(self.awaited.take());
        (self.board, self.proposal) = Default::default();
        (self.saved, self.reviewed, self.guest) = (None, None, None);
        (self.paused, self.cancel) = (false, Cancel::No);
        self.list.reset();
        self.graph.clear();
    }

    /// Lists a preview's steps, which can be read even if it failed. Returns the skipped steps that
    /// are not what they were.
    fn take_plan(&mut self, proposal: Arc<Proposal>, phase: Phase) -> Vec<Arc<Step>> {
        let moved = !self.list.is_at_start();
        let selected = self.selected().filter(|_| moved).map(|row| row.step.key.clone());
        let selected = selected.or(self.awaited.take());
        self.board.adopt(&proposal);
        for (urn, _) in &self.request.options.pending_creates.import {
            self.board.note_adopted(urn);
        }
        self.list.reset();
        self.seen.take();
        self.guest = None;
        self.spent_targets = false;
        self.marks.turn_to(&self.request);
        let altered = match phase {
            Phase::Ready => self.marks.follow(&proposal.plan),
            _ => Vec::new(),
        };
        (self.proposal, self.phase) = (proposal, phase);
        self.show_marks();
        self.refresh();
        if let Some(index) = selected.and_then(|key| self.board.index_of(&key)) {
            self.list.select(index);
        }
        altered
    }

    /// Writes the knock-on effect of the marks into the rows.
    fn show_marks(&mut self) {
        let mut left_out = self.marks.left_out(&self.proposal);
        let plan = &self.proposal.plan;
        let mut softened = plan.softened(|place| left_out[place].is_some());
        for row in self.board.rows_mut() {
            if let Some(place) = row.place {
                row.soften(plan.at(place), softened.remove(&place));
            }
            let marked = row.place.and_then(|place| left_out[place].take());
            row.left_out = marked.or_else(|| row.step.not_applied.clone());
        }
        self.list.invalidate();
    }

    fn noun(&self) -> &'static str {
        match self.request.operation {
            Operation::Refresh => "refresh",
            Operation::Destroy => "destroy",
            Operation::Import => "import",
            _ => "update",
        }
    }
}
