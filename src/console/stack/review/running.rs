//! Starting a preview, following a run, and steering it.

use super::{Phase, Row, Status};
use crate::automation::{Cancel, Confirm, Decision, Request};
use crate::console::dialogs::Question;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::{Effect, Ending, Steer};
use crate::console::state::{Console, Tab};
use crate::console::update::needs_passphrase;
use crate::console::widgets::{Prose, words};
use crate::model::{Error, ErrorKind, Event, HoldReason, RunResult, Step, StepKey};

impl Console {
    /// Previews `request`, in the place of any plan or preview so far.
    pub fn preview(&mut self, request: Request) {
        if self.must_wait() {
            return;
        }
        if self.place.stack.is_none() {
            return self.ask(Effect::ListStacks);
        }
        if self.tab != Tab::Review {
            self.show(Tab::Review);
        }
        self.start_preview(request);
    }

    fn start_preview(&mut self, request: Request) {
        self.drop_plan();
        let run = self.next_run();
        let review = &mut self.review;
        let previewed = Box::new(request.previewed());
        (review.request, review.phase) = (request, Phase::Previewing);
        (review.run, review.span) = (Some(run), (self.now, self.now));
        let locked = !self.place.read_only;
        self.ask(Effect::Start { run, request: previewed, locked, confirm: Confirm::None });
    }

    /// Gives up the plan, or the preview that is working it out.
    pub fn drop_plan(&mut self) {
        if matches!(self.review.phase, Phase::Previewing) {
            self.steer(Steer::Cancel(Cancel::Abandoning));
        }
        self.review.clear();
        (self.review.phase, self.review.run) = (Phase::Unplanned(None), None);
    }

    /// After a change to the state, from whichever view.
    pub fn preview_afresh(&mut self) {
        self.start_preview(self.review.home.clone());
    }

    /// After a success, what is left to do is what the console was opened for.
    pub fn retry(&mut self) {
        let review = &self.review;
        let done = matches!(review.phase, Phase::Ended(_, None)) || review.saved.is_some();
        self.preview(if done { review.home.clone() } else { review.request.clone() });
    }

    pub(super) fn graph_step(&mut self, step: &Step) {
        if let (Some(record), None) = (step.record(), &step.key.leftover) {
            let was_change = || self.review.board.of(step.urn()).is_some_and(|row| row.notable);
            let changes = step.action.is_change() || was_change();
            self.review.graph.insert(record, changes);
        }
    }

    pub fn follow(&mut self, event: Event) {
        self.log.follow(self.now, &event, self.review.is_applying());
        let mut held = None;
        match &event {
            Event::Planned(step) => self.graph_step(step),
            Event::Withdrawn(key) => self.review.graph.remove(&key.urn),
            Event::Held { step, .. } => held = Some(step.key.clone()),
            Event::Started { .. } => self.review.reviewed = None,
            _ => {}
        }
        let review = &mut self.review;
        review.board.follow(event, self.now);
        review.list.invalidate();
        // The cursor never leaves a held step or a range by itself, so an answer goes to what is
        // in sight.
        let is_free = !review.list.has_range() && !review.selected().is_some_and(Row::is_held);
        if let Some(key) = held.filter(|_| is_free) {
            review.select(&key);
        }
    }

    pub fn conclude(&mut self, Ending { summary, proposal, error }: Ending) {
        let error = error.or_else(|| match summary.as_ref()?.result {
            RunResult::Succeeded => None,
            RunResult::Failed => Some(Error::other(format!("the {} failed", self.review.noun()))),
            RunResult::Cancelled => Some(Error::new(ErrorKind::Cancelled, "the run was cancelled")),
        });
        let review = &mut self.review;
        (review.run, review.span.1) = (None, self.now);
        review.board.close(error.is_none());
        review.list.invalidate();
        match (review.is_applying(), error) {
            (false, None) => {
                let altered = review.take_plan(proposal, Phase::Ready);
                if !review.proposal.plan.has_changes() {
                    self.ask(Effect::Release);
                }
                self.account_for_skips(&altered);
            }
            (false, Some(error)) => {
                review.take_plan(proposal, Phase::Unplanned(Some(error.clone())));
                self.preview_failed(&error);
            }
            (true, Some(error))
                if needs_passphrase(&error) && review.reviewed.is_some() && !self.leaving =>
            {
                review.list.reset();
                (review.board, review.guest) = (review.reviewed.take().unwrap_or_default(), None);
                review.phase = Phase::Ready;
                let retry = Intent::Apply(review.proposal.plan.clone());
                self.report(&error, Some(retry));
            }
            (true, error) => {
                review.applied.clone_from(&summary);
                (review.phase, review.reviewed) = (Phase::Ended(summary, error), None);
                review.marks.is_fresh = false;
                if matches!(review.phase, Phase::Ended(_, None)) {
                    review.spent_targets = !std::mem::take(&mut review.marks.targets).is_empty();
                }
                self.stack_changed();
                if self.leaving { self.ask(Effect::Quit) } else { self.announce_end() }
            }
        }
    }

    fn preview_failed(&mut self, error: &Error) {
        self.ask(Effect::Release);
        match error.kind() {
            _ if needs_passphrase(error) => self.report(error, Some(Intent::Preview)),
            ErrorKind::Locked | ErrorKind::InvalidState => {
                self.load_stored();
                if self.tab == Tab::Review {
                    self.show(Tab::Recovery);
                }
            }
            ErrorKind::Cancelled => {}
            _ => self.announce_end(),
        }
    }

    fn announce_end(&mut self) {
        self.review.refresh();
        let failed = self.review.board.rows().find(|row| row.has_failed());
        if let Some(key) = failed.map(|row| row.step.key.clone()) {
            self.review.select(&key);
        }
        if self.tab == Tab::Review {
            self.show_summary();
        } else {
            self.tell(self.review.verdict().0);
        }
    }

    fn steer(&mut self, steer: Steer) {
        if let Some(run) = self.review.run {
            self.ask(Effect::Steer(run, steer));
        }
    }

    pub fn toggle_pause(&mut self) {
        self.review.paused = !self.review.paused;
        self.steer(Steer::Pause(self.review.paused));
    }

    pub fn toggle_confirm(&mut self, confirm: Confirm) {
        self.review.confirm = if self.review.confirm == confirm { Confirm::None } else { confirm };
        if self.review.is_applying() {
            self.steer(Steer::Confirm(self.review.confirm));
        }
        if self.review.confirm == Confirm::None && self.review.tally.held > 0 {
            let [all, run] =
                [Command::MarkAll, Command::RunHeld].map(|it| self.settings.keymap.label(it));
            self.tell(format!("What is held stays held; {all} and then {run} runs it all"));
        }
    }

    pub fn cancel(&mut self) {
        self.cancel_at(match self.review.cancel {
            // A preview has no work to lose.
            _ if !self.review.is_applying() => Cancel::Abandoning,
            Cancel::No => Cancel::Finishing,
            Cancel::Finishing => Cancel::Interrupting,
            Cancel::Interrupting | Cancel::Abandoning => Cancel::Abandoning,
        });
    }

    pub fn stop_starting_steps(&mut self) {
        self.cancel_at(self.review.cancel.max(Cancel::Finishing));
    }

    fn cancel_at(&mut self, stage: Cancel) {
        self.review.cancel = stage;
        self.steer(Steer::Cancel(stage));
    }

    pub fn answer_held(&mut self, run: bool) {
        let Some(chosen) = self.take_seen_choice() else { return };
        let review = &self.review;
        let held: Vec<_> =
            chosen.iter().map(|it| review.board.row(*it)).filter(|row| row.is_held()).collect();
        if !held.is_empty() && !review.were_in_sight(&held, self.pressed) {
            return self.refuse_early_key();
        }
        let keys: Vec<_> = held.iter().map(|row| row.step.key.clone()).collect();
        let mut doubts = Prose::default();
        let mut doubted = false;
        for row in held {
            let asked_for = matches!(row.status, Status::Held { why: HoldReason::Requested, .. });
            doubted |= !asked_for || row.step.action.is_destructive();
            let (action, name) = (row.action(), words::name(&row.step));
            let label = format!("{} {:<8} ", crate::diff::symbol(action), words::verb(action));
            let why = self.hold_reason(row).map(|why| format!(": {why}")).unwrap_or_default();
            doubts.item((label, action), format!("{name}{why}"), "text");
        }
        if keys.is_empty() {
            self.select_held();
            self.refuse("That step is not held; this one is");
        } else if run && doubted {
            let title = format!("Run {}?", words::count(keys.len(), "held step"));
            self.open(Question::new(title, doubts, "run", Intent::RunHeld(keys)));
        } else {
            self.decide(keys, if run { Decision::Run } else { Decision::Skip });
        }
    }

    pub fn decide(&mut self, keys: Vec<StepKey>, decision: Decision) {
        for key in keys {
            let Some(index) = self.review.board.index_of(&key) else { continue };
            let row = self.review.board.row_mut(index);
            if row.is_held() {
                row.status = Status::Waiting;
                if decision == Decision::Skip {
                    self.review.marks.skipped.insert(key.clone(), row.step.clone());
                }
                self.steer(Steer::Decide(key, decision));
            }
        }
        self.review.list.invalidate();
        self.select_held();
    }

    fn select_held(&mut self) {
        let held = self.review.board.rows().find(|row| row.is_held());
        if let Some(key) = held.map(|row| row.step.key.clone()) {
            self.review.select(&key);
        }
    }
}
