//! Skipping, targeting and forcing a replace.

use std::collections::HashSet;
use std::hash::Hash;

use super::Phase;
use crate::console::command::Command;
use crate::console::state::Console;
use crate::console::widgets::words;
use crate::model::{NotApplied, Operation, StepKey};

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
        let steps = chosen.iter().map(|index| &review.board.row(*index).step);
        let keys: Vec<_> = steps.filter(|it| it.is_change()).map(|it| it.key.clone()).collect();
        if keys.is_empty() {
            return self.refuse("There is no change here to mark");
        }
        let (marked, other) = match command {
            Command::Skip => (&mut review.marks.skipped, &mut review.marks.targets),
            _ => (&mut review.marks.targets, &mut review.marks.skipped),
        };
        let adding = toggle(marked, &keys);
        keys.iter().for_each(|key| _ = other.remove(key));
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
            .map(|step| step.urn().to_string())
            .collect();
        if urns.is_empty() {
            return self.refuse(
                "Only a resource that exists, and that a provider manages, can be replaced",
            );
        }
        let mut request = review.request.clone();
        let mut forced: HashSet<_> = request.options.replace.drain(..).collect();
        toggle(&mut forced, &urns);
        request.options.replace = forced.into_iter().collect();
        request.options.replace.sort_unstable();
        self.preview(request);
    }

    pub fn clear_marks(&mut self) {
        if !self.has_plan() {
            return;
        }
        let review = &mut self.review;
        review.marks = Default::default();
        review.show_marks();
        if review.saved.is_none() && review.request.options.replace != review.home.options.replace {
            let mut request = review.request.clone();
            request.options.replace = review.request_for(request.operation).options.replace;
            self.preview(request);
        }
    }

    pub(super) fn is_targeted(&self, key: &StepKey) -> bool {
        self.review.marks.targets.contains(key)
    }
}

/// Adds them all, or removes them all if all are there. Returns whether it added.
fn toggle<T: Eq + Hash + Clone>(set: &mut HashSet<T>, items: &[T]) -> bool {
    let adding = !items.iter().all(|item| set.contains(item));
    for item in items {
        if adding {
            set.insert(item.clone());
        } else {
            set.remove(item);
        }
    }
    adding
}
