//! How many steps there are of each kind, and how far a run has got with them.

use std::collections::BTreeMap;

use super::summary::{Progress, RowSummary};
use crate::model::{Action, Op, Severity};

#[derive(Default)]
pub struct Tally {
    /// Changes that are not left out, deletes last, with one action of each kind to draw it by.
    changes: BTreeMap<(bool, Op), (Action, usize)>,
    pub left_out: usize,
    pub done: usize,
    pub halfway: usize,
    pub held: usize,
    pub failed: usize,
    pub running: usize,
    pub risks: usize,
    pub new: usize,
    pub findings: usize,
    pub violations: usize,
    /// Steps that did not fail, because they were refused before they could run.
    pub blocked: usize,
    pub total: usize,
}

impl Tally {
    pub fn of(
        rows: impl Iterator<Item = RowSummary>,
        findings: impl Iterator<Item = Severity>,
    ) -> Self {
        let mut tally = Self::default();
        for severity in findings {
            match severity {
                Severity::Warning => tally.findings += 1,
                Severity::Error => tally.violations += 1,
                Severity::Info | Severity::Debug => {}
            }
        }
        for row in rows {
            tally.count(row);
        }
        tally
    }

    pub fn changes(&self) -> impl Iterator<Item = (Action, usize)> {
        self.changes.values().copied()
    }

    pub fn changing(&self) -> usize {
        self.changes().map(|(_, count)| count).sum()
    }

    fn count(&mut self, row: RowSummary) {
        self.total += usize::from(row.is_counted);
        self.risks += usize::from(row.has_risk);
        self.new += usize::from(row.is_new);
        if row.will_run {
            let op = row.action.op();
            self.changes.entry((op == Op::Delete, op)).or_insert((row.action, 0)).1 += 1;
        } else if row.is_change {
            self.left_out += 1;
        }
        match row.progress {
            Some(Progress::Held) => self.held += 1,
            Some(Progress::Blocked) => self.blocked += 1,
            Some(Progress::Running) => self.running += 1,
            Some(Progress::Halfway) => self.halfway += 1,
            Some(Progress::Done) => self.done += 1,
            Some(Progress::Failed) => self.failed += 1,
            None => {}
        }
    }
}
