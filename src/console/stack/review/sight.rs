//! Keeps a mark or an answer from going to a step that the operator does not see as selected.
//!
//! The selection also moves by itself, as plans, holds and layouts arrive. So it counts as seen
//! only once it has been drawn, or where the operator's own keys have led from there in the list.
//! Where a click or a key in the graph leads depends on a picture that may have just changed.

use super::{Review, Row};
use crate::console::input::command::Command;
use crate::console::message::Moment;
use crate::console::state::{Console, Pane};
use crate::model::StepKey;

impl Review {
    fn selected_key(&self) -> Option<&StepKey> {
        self.selected().map(|row| &row.step.key)
    }

    pub fn is_selection_seen(&self) -> bool {
        self.seen.borrow().as_ref() == self.selected_key()
    }

    pub fn note_selection_seen(&self) {
        self.seen.replace(self.selected_key().cloned());
    }

    pub fn drawn(&mut self, frame: u64) {
        if self.selected_since.as_ref().map(|(key, _)| key) != self.selected_key() {
            self.selected_since = self.selected_key().map(|key| (key.clone(), frame));
        }
        if self.tally.held > 0 {
            for row in self.board.rows_mut().filter(|row| row.is_held()) {
                row.held_since.get_or_insert(frame);
            }
        }
    }

    /// Whether a key can be meant for these held steps: they were on screen, and selected, by then.
    pub(super) fn were_in_sight(&self, held: &[&Row], pressed: Moment) -> bool {
        let selected =
            self.selected_since.as_ref().filter(|(key, _)| Some(key) == self.selected_key());
        pressed.is_after(selected.map(|(_, frame)| *frame))
            && held.iter().all(|row| pressed.responds_to(row.held_since))
    }
}

impl Console {
    /// Whether the pane with the focus has its cursor elsewhere, as on a folded component.
    fn is_selection_hidden(&self) -> bool {
        let is_drawn = |key: &StepKey| key.leftover.is_none() && self.review.graph.shows(&key.urn);
        self.in_graph() && !self.review.selected_key().is_some_and(is_drawn)
    }

    pub(super) fn note_selection_drawn(&self) {
        match self.is_selection_hidden() {
            true => drop(self.review.seen.take()),
            false => self.review.note_selection_seen(),
        }
    }

    /// The rows that a command acts on. Says why not, unless the operator can see which they are.
    pub(super) fn take_seen_choice(&mut self) -> Option<Vec<usize>> {
        let is_list_hidden = self.zoomed && self.focus != Pane::List;
        if self.is_selection_hidden() || is_list_hidden && self.review.list.has_range() {
            let key = self.settings.keymap.label(Command::NextPane);
            self.refuse(format!(
                "This pane does not show what is selected; {key} leads to the list"
            ));
            return None;
        }
        if !self.review.is_selection_seen() {
            self.refuse("The selection has just moved; look at it, and press the key again");
            return None;
        }
        Some(self.review.list.take_chosen())
    }
}
