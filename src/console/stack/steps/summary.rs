//! What counting, listing and folding need of a row.

use super::{PlanLayout, Row};
use crate::model::{Action, Status};

/// It is small, so that going over all of a large plan for one key stays in the processor's cache.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowSummary {
    pub action: Action,
    pub is_counted: bool,
    pub is_change: bool,
    pub will_run: bool,
    pub has_risk: bool,
    pub is_new: bool,
    pub is_withdrawn: bool,
    /// Whether it is listed even while unchanged rows are not.
    pub is_of_interest: bool,
    pub progress: Option<Progress>,
    /// A number that it shares with many that make the very same change. `None` for a row that has
    /// to be read by itself.
    pub alike: Option<usize>,
    pub widths: Widths,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Held,
    Blocked,
    Running,
    Halfway,
    Done,
    Failed,
}

/// In cells, up to more than any column has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Widths {
    pub name: u8,
    /// Of the whole token, of its module and name, and of its name.
    pub types: [u8; 3],
}

impl RowSummary {
    pub(super) fn of(row: Row, layout: &PlanLayout) -> Self {
        let stands_alone = row.has_alert() || row.softened_by().is_some();
        let place = row.place().filter(|_| !stands_alone);
        Self {
            action: row.action(),
            is_counted: row.is_counted(),
            is_change: row.is_change(),
            will_run: row.will_run(),
            has_risk: row.risk().is_some(),
            is_new: row.is_new(),
            is_withdrawn: row.is_withdrawn(),
            is_of_interest: row.is_notable() || row.has_alert(),
            progress: Progress::of(row),
            alike: place.and_then(|place| *layout.alike.get(place)?),
            widths: row.widths(),
        }
    }
}

impl Progress {
    fn of(row: Row) -> Option<Self> {
        match row.status() {
            Status::Done if row.will_run() => Some(Self::Done),
            Status::Halfway if row.will_run() => Some(Self::Halfway),
            Status::Held(_) => Some(Self::Held),
            Status::Failed(..) => Some(Self::Failed),
            Status::Running(_) if row.is_notable() => Some(Self::Running),
            _ if row.is_blocked() => Some(Self::Blocked),
            _ => None,
        }
    }
}

impl Widths {
    /// Wide enough for both.
    pub fn max(self, other: Self) -> Self {
        let types = [0, 1, 2].map(|form| self.types[form].max(other.types[form]));
        Self { name: self.name.max(other.name), types }
    }
}
