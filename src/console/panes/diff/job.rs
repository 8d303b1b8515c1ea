//! The pane's slow work, as values that any thread can run.

use std::sync::Arc;

use super::Subject;
use super::syntax::{self, Colours};
use crate::diff::{Diff, Folding, Masking, Row, Sign};

pub struct DiffJob {
    pub(super) generation: u64,
    pub(super) task: Option<Task>,
    pub(super) to_free: Vec<Arc<Sheet>>,
}

pub(super) enum Task {
    Build(Build),
    Colour(Arc<Sheet>, Vec<usize>),
}

pub(super) struct Build {
    pub subject: Subject,
    pub masking: Masking,
    pub folding: Folding,
    /// Set where only the folding changed.
    pub diff: Option<Arc<Diff>>,
    pub is_small: bool,
}

pub struct Done {
    pub(super) generation: u64,
    pub(super) sheet: Option<Arc<Sheet>>,
    pub(super) colours: Vec<(usize, Colours)>,
}

/// A diff's rows, and the lines that they make side by side.
pub(super) struct Sheet {
    pub diff: Arc<Diff>,
    pub rows: Vec<Row>,
    pairs: Vec<[Option<usize>; 2]>,
    pub is_small: bool,
}

impl DiffJob {
    pub fn run(self) -> Done {
        drop(self.to_free);
        let mut done = Done { generation: self.generation, sheet: None, colours: Vec::new() };
        match self.task {
            Some(Task::Build(build)) => done.sheet = Some(build.run()),
            Some(Task::Colour(sheet, rows)) => {
                for at in rows {
                    done.colours.push((at, syntax::colours(&sheet.rows[at])));
                }
            }
            None => {}
        }
        done
    }
}

impl Build {
    pub fn run(self) -> Arc<Sheet> {
        let diff = self.diff.unwrap_or_else(|| Arc::new(self.subject.diff(&self.masking)));
        let rows = diff.rows(&self.folding);
        Arc::new(Sheet { pairs: pairs(&rows), diff, rows, is_small: self.is_small })
    }
}

/// Each run of removed rows goes beside the added rows that follow it.
fn pairs(rows: &[Row]) -> Vec<[Option<usize>; 2]> {
    let mut pairs = Vec::new();
    let mut unpaired = 0;
    for (at, row) in rows.iter().enumerate() {
        if row.sign == Sign::Remove {
            if at > 0 && rows[at - 1].sign != Sign::Remove {
                unpaired = pairs.len();
            }
            pairs.push([Some(at), None]);
            continue;
        }
        let is_add = row.sign == Sign::Add;
        // Two properties that only happen to be neighbours keep a line each, and so a cursor stop.
        let is_partner = |[old, _]: &&mut [Option<usize>; 2]| {
            is_add && old.is_some_and(|old| rows[old].path == row.path)
        };
        if let Some(pair) = pairs.get_mut(unpaired).filter(is_partner) {
            pair[1] = Some(at);
            unpaired += 1;
        } else if let Some(pair) =
            pairs.last_mut().filter(is_partner).filter(|pair| pair[1].is_none())
        {
            pair[1] = Some(at);
            unpaired = pairs.len();
        } else {
            pairs.push([if is_add { None } else { Some(at) }, Some(at)]);
            unpaired = pairs.len();
        }
    }
    pairs
}

impl Sheet {
    pub fn len(&self, side_by_side: bool) -> usize {
        if side_by_side { self.pairs.len() } else { self.rows.len() }
    }

    /// The rows on a line's old and new side.
    pub fn line(&self, line: usize, side_by_side: bool) -> Option<[Option<usize>; 2]> {
        if side_by_side {
            return self.pairs.get(line).copied();
        }
        if line < self.rows.len() { Some([None, Some(line)]) } else { None }
    }

    pub fn line_of(&self, row: usize, side_by_side: bool) -> usize {
        if !side_by_side {
            return row;
        }
        self.pairs.iter().position(|pair| pair.contains(&Some(row))).unwrap_or(0)
    }
}
