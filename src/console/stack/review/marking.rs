//! Skipping, targeting and forcing a replace.

use std::collections::HashSet;
use std::sync::Arc;

use super::Phase;
use crate::console::input::command::Command;
use crate::console::state::Console;
use crate::console::widgets::words;
use crate::model::{NotApplied, Operation, Step, StepKey};

impl Console {
    /// Says why not, unless there is a plan to act on.
    pub(super) fn has_plan(&mut self) -> bool {
        let ready = matches!(self.review.phase, Phase::Ready);
        if !ready {
            self.refuse("The preview has not finished");
        }
        ready
    }

    pub fn mark(&mut self, command: Command) {
        if !self.has_plan() {
            return;
        }
        let Some(chosen) = self.take_seen_choice() else { return };
        if command == Command::ForceReplace {
            return self.force_replace(&chosen);
        }
        let review = &mut self.review;
        let places = chosen.iter().filter_map(|index| review.board.row(*index).place);
        let steps = places.map(|place| review.proposal.plan.at(place));
        let steps: Vec<_> = steps.filter(|step| step.is_change()).cloned().collect();
        if steps.is_empty() {
            return self.refuse("There is no change here to mark");
        }
        let adding = match command {
            Command::Skip => review.marks.toggle_skips(&steps),
            _ => review.marks.toggle_targets(&steps),
        };
        let before: Vec<bool> = review.board.rows().map(|row| row.will_run()).collect();
        review.show_marks();

        let marks = &review.marks;
        let rows = review.board.rows().zip(before);
        let knocked_on = rows.filter(|(row, ran)| match command {
            Command::Skip => *ran && !row.will_run() && row.left_out != Some(NotApplied::Skipped),
            _ => row.will_run() && !marks.targets.contains(&row.step.key),
        });
        let knocked_on: Vec<_> = knocked_on.map(|(row, _)| row).collect();
        if adding && !knocked_on.is_empty() {
            let effect = if command == Command::Skip { "leaves out" } else { "needs" };
            let names = knocked_on.iter().map(|row| row.step.urn().name());
            let notice = format!("That also {effect} {}", words::some_of(names));
            self.tell(notice);
        }
    }

    /// Only the engine can tell what else a replace takes along, so this previews again.
    fn force_replace(&mut self, chosen: &[usize]) {
        let review = &self.review;
        if review.saved.is_some() || review.request.operation != Operation::Update {
            return self.refuse("A replace can only be forced in the preview of an update");
        }
        let steps = chosen.iter().map(|index| &review.board.row(*index).step);
        let urns: Vec<_> = steps
            .filter(|step| {
                step.old.is_some() && step.new.as_ref().is_some_and(|it| it.custom && !it.external)
            })
            .map(|step| step.urn().to_pattern())
            .collect();
        if urns.is_empty() {
            return self.refuse(
                "Only a resource that exists, and that a provider manages, can be replaced",
            );
        }
        let mut request = review.request.clone();
        let mut forced: HashSet<_> = request.options.replace.drain(..).collect();
        if urns.iter().all(|urn| forced.contains(urn)) {
            urns.iter().for_each(|urn| _ = forced.remove(urn));
        } else {
            forced.extend(urns);
        }
        request.options.replace = forced.into_iter().collect();
        request.options.replace.sort_unstable();
        self.preview(request);
    }

    pub fn clear_marks(&mut self) {
        if !self.has_plan() {
            return;
        }
        let review = &mut self.review;
        review.marks.targets.clear();
        if review.is_aside() {
            // The other skips are for the plan that the operator will go back to.
            let plan = &review.proposal.plan;
            review.marks.skipped.retain(|key, _| !plan.get(key).is_some_and(|it| it.is_change()));
        } else {
            review.marks.skipped.clear();
        }
        review.show_marks();
        if review.saved.is_none() && review.request.options.replace != review.home.options.replace {
            let mut request = review.request.clone();
            request.options.replace = review.request_for(request.operation).options.replace;
            self.preview(request);
        }
    }

    /// Says what has become of the skips in a new plan.
    pub(super) fn account_for_skips(&mut self, altered: &[Arc<Step>]) {
        let review = &self.review;
        let mut idle: Vec<_> = review.marks.idle_skips(&review.proposal.plan).collect();
        idle.sort_unstable();
        let mut remarks = Vec::new();
        if !altered.is_empty() {
            let now = |step: &Arc<Step>| {
                format!("{} (now: {})", step.urn().name(), words::verb(step.action))
            };
            let mut steps: Vec<_> = altered.iter().map(now).collect();
            steps.sort_unstable();
            let steps = words::some_of(steps.iter().map(String::as_str));
            remarks.push(format!("Still skipped: {steps}"));
        }
        if !idle.is_empty() {
            let names = words::some_of(idle.iter().map(|key| key.urn.name()));
            remarks.push(format!("Not in this plan, and skipped if back: {names}"));
        }
        if review.marks.has_other_skips() {
            let noun = review.noun();
            remarks.push(format!("Your earlier skips are kept, but are not for this {noun}"));
        }
        if !remarks.is_empty() {
            let notice = remarks.join(". ");
            self.log.add(self.now, "accent", "", &notice);
            self.tell(notice);
        }
    }

    pub(super) fn is_targeted(&self, key: &StepKey) -> bool {
        self.review.marks.targets.contains(key)
    }
}
