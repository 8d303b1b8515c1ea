//! Keeps a mark or an answer from going to a step that the operator does not see as selected.
//!
//! The selection also moves by itself, as plans, holds and layouts arrive. So it counts as known
//! only once it has been drawn, or where the operator's own keys have led from there in the list.
//! Where a click or a key in the graph leads depends on a picture that may have just changed.

use crate::console::stack::steps::Row;
use crate::model::StepKey;

#[derive(Default)]
pub struct VisibleSelection {
    /// The step that the operator knows to be selected.
    known: Option<StepKey>,
    /// The step that was last drawn as selected, and the first frame that had it so.
    drawn: Option<(StepKey, u64)>,
}

impl VisibleSelection {
    pub fn is_known(&self, selected: Option<Row>) -> bool {
        self.known.as_ref() == selected.map(key)
    }

    pub fn know(&mut self, selected: Option<Row>) {
        self.known = selected.map(key).cloned();
    }

    pub fn drawn(&mut self, selected: Option<Row>, frame: u64) {
        if self.selected_since(selected).is_none() {
            self.drawn = selected.map(|row| (key(row).clone(), frame));
        }
    }

    /// The frame since which the row has been drawn as selected.
    pub fn selected_since(&self, selected: Option<Row>) -> Option<u64> {
        match &self.drawn {
            Some((drawn, frame)) if Some(drawn) == selected.map(key) => Some(*frame),
            _ => None,
        }
    }
}

fn key<'t>(row: Row<'t>) -> &'t StepKey {
    &row.step().key
}
