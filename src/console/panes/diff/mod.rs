//! The pane that shows a diff, or plain values, under a cursor.
//!
//! Small subjects are compared at once. Large ones, and syntax colours, come from a [`DiffJob`].

mod draw;
mod job;
mod subject;
mod syntax;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use ratatui::layout::{Position, Rect};

pub use draw::sign_role;
use job::{Build, Sheet, Task};
pub use job::{DiffJob, Done};
pub use subject::Subject;

use crate::console::input::command::Motion;
use crate::diff::{Fold, Folding, Masking, Reveal, Row};
use crate::model::{PropertyPath, Scrubber, Value};

pub struct DiffPane {
    subject: Subject,
    masking: Masking,
    folding: Folding,
    side_by_side: bool,
    /// Absent until the subject has been compared.
    sheet: Option<Arc<Sheet>>,
    /// Syntax colours by row.
    colours: HashMap<usize, syntax::Colours>,
    /// A line of the sheet: a row, or side by side a pair of them.
    cursor: usize,
    /// Where the cursor goes once the next sheet is there.
    anchor: Option<Anchor>,
    /// Counts requests for a sheet, so that the answer to an older one is recognised.
    generation: u64,
    wanted: Option<Build>,
    job_is_running: bool,
    /// Large sheets take long to free, so the next job does it.
    to_free: Vec<Arc<Sheet>>,
    top: Cell<usize>,
    area: Cell<Rect>,
    /// The line on each screen row, as last drawn.
    drawn: RefCell<Vec<usize>>,
}

enum Anchor {
    /// In a short pane, the way to it could fill all the room.
    FirstChange,
    Fold(Fold),
    Path(PropertyPath),
}

impl Anchor {
    fn is_at(&self, row: &Row) -> bool {
        match self {
            Self::FirstChange => row.is_change,
            Self::Fold(fold) => row.fold == Some(*fold),
            Self::Path(path) => row.path == *path,
        }
    }
}

impl DiffPane {
    pub fn new(scrubber: Scrubber) -> Self {
        Self {
            subject: Subject::Nothing,
            masking: Masking { scrubber, reveal: Reveal::Nothing },
            folding: Folding::default(),
            side_by_side: false,
            sheet: None,
            colours: HashMap::new(),
            cursor: 0,
            anchor: None,
            generation: 0,
            wanted: None,
            job_is_running: false,
            to_free: Vec::new(),
            top: Cell::default(),
            area: Cell::default(),
            drawn: RefCell::default(),
        }
    }

    /// Does nothing if the subject is the one already shown.
    pub fn show(&mut self, subject: Subject) {
        if self.subject.is(&subject) {
            return;
        }
        self.anchor = None;
        if !self.subject.is_version_of(&subject) {
            self.folding = Folding::default();
            self.cursor = 0;
            self.anchor = Some(Anchor::FirstChange);
            self.top.set(0);
        }
        self.subject = subject;
        self.masking.reveal = Reveal::Nothing;
        self.compare_again();
    }

    /// How many lines there are to scroll through.
    pub fn height(&self) -> usize {
        self.sheet.as_ref().map_or(0, |sheet| sheet.len(self.side_by_side))
    }

    pub fn go(&mut self, motion: Motion) {
        let last = self.height().saturating_sub(1);
        self.move_to(motion.from(self.cursor, last, self.area.get().height.into()));
    }

    /// Takes the view along with the cursor.
    pub fn scroll(&mut self, motion: Motion) {
        self.top.set(motion.from(self.top.get(), self.height(), self.area.get().height.into()));
        self.go(motion);
    }

    /// Moves to the start of the next or the previous run of changed lines.
    pub fn next_change(&mut self, forward: bool) {
        let change = |line| self.row_at(line).filter(|row| row.is_change);
        let starts = |line: &usize| {
            let before = line.checked_sub(1).and_then(change);
            change(*line).is_some_and(|row| {
                before.is_none_or(|before| {
                    row.depth == 0 && before.path.0.first() != row.path.0.first()
                })
            })
        };
        let found = if forward {
            (self.cursor + 1..self.height()).find(starts)
        } else {
            (0..self.cursor).rfind(starts)
        };
        self.move_to(found.unwrap_or(self.cursor));
    }

    pub fn click(&mut self, at: Position) {
        let area = self.area.get();
        if !area.contains(at) {
            return;
        }
        let line = self.drawn.borrow().get(usize::from(at.y - area.y)).copied();
        match line {
            Some(line) if line == self.cursor => self.toggle_fold(),
            Some(line) => self.move_to(line),
            None => {}
        }
    }

    pub fn toggle_fold(&mut self) {
        if let Some(fold) = self.selected().and_then(|row| row.fold) {
            self.folding.toggle(fold);
            self.anchor = Some(Anchor::Fold(fold));
            self.request_sheet();
        }
    }

    pub fn toggle_all(&mut self) {
        self.folding.toggle_all();
        self.anchor = self.selected_path().map(Anchor::Path);
        self.request_sheet();
    }

    pub fn toggle_side_by_side(&mut self) {
        let row = self.row_index(self.cursor);
        self.side_by_side = !self.side_by_side;
        if let (Some(sheet), Some(row)) = (&self.sheet, row) {
            self.cursor = sheet.line_of(row, self.side_by_side);
        }
    }

    /// Shows the secret under the cursor, until the cursor leaves it.
    pub fn toggle_reveal(&mut self) {
        if self.is_revealing() {
            return self.conceal();
        }
        if let Some(row) = self.selected()
            && row.is_masked
        {
            let path = row.path.clone();
            self.anchor = Some(Anchor::Path(path.clone()));
            self.masking.reveal = Reveal::Path(path);
            self.compare_again();
        }
    }

    pub fn is_revealing(&self) -> bool {
        self.masking.reveal != Reveal::Nothing
    }

    /// Whether the cursor is on something masked: one value, or with `or_many` a map or list too.
    pub fn is_on_secret(&self, or_many: bool) -> bool {
        self.is_one_secret(self.cursor)
            || or_many && self.selected().is_some_and(|row| row.is_masked)
    }

    /// Moves to the next masked value, going round the end. Returns whether there is one.
    pub fn seek_secret(&mut self) -> bool {
        let mut lines = (self.cursor..self.height()).chain(0..self.cursor);
        let Some(line) = lines.find(|line| self.is_one_secret(*line)) else { return false };
        self.move_to(line);
        true
    }

    fn is_one_secret(&self, line: usize) -> bool {
        let holds_next = |row: &Row| {
            self.row_at(line + 1)
                .is_some_and(|next| next.path.0.len() > row.path.0.len() && next.depth > row.depth)
        };
        self.row_at(line).is_some_and(|row| row.is_masked && !holds_next(row))
    }

    pub fn conceal(&mut self) {
        if let Reveal::Path(revealed) = std::mem::take(&mut self.masking.reveal) {
            let outside = self.selected_path().filter(|path| !path.0.starts_with(&revealed.0));
            self.anchor = Some(Anchor::Path(outside.unwrap_or(revealed)));
            self.compare_again();
        }
    }

    pub fn selected_path(&self) -> Option<PropertyPath> {
        self.selected().map(|row| row.path.clone())
    }

    pub fn selected_value(&self) -> Option<Value> {
        self.selected()?.value()
    }

    /// Masked, unless the value is revealed.
    pub fn copy_text(&self) -> Option<String> {
        self.selected()?.copy(&self.masking)
    }

    /// Work that the pane needs done away from the drawing thread. Ask after each update and draw.
    pub fn take_job(&mut self) -> Option<DiffJob> {
        if self.job_is_running {
            return None;
        }
        let task = self.wanted.take().map(Task::Build).or_else(|| self.colouring());
        if task.is_none() && self.to_free.is_empty() {
            return None;
        }
        self.job_is_running = true;
        let to_free = std::mem::take(&mut self.to_free);
        Some(DiffJob { generation: self.generation, task, to_free })
    }

    pub fn finish(&mut self, done: Done) {
        self.job_is_running = false;
        if done.generation != self.generation {
            return self.to_free.extend(done.sheet);
        }
        self.colours.extend(done.colours);
        if let Some(sheet) = done.sheet {
            self.set_sheet(sheet);
        }
    }

    fn colouring(&self) -> Option<Task> {
        let sheet = self.sheet.as_ref()?;
        let drawn = self.drawn.borrow();
        let lines = drawn.iter().filter_map(|line| sheet.line(*line, self.side_by_side));
        let mut rows: Vec<usize> = lines.flatten().flatten().collect();
        rows.retain(|row| sheet.rows[*row].language.is_some() && !self.colours.contains_key(row));
        rows.dedup();
        if rows.is_empty() { None } else { Some(Task::Colour(sheet.clone(), rows)) }
    }

    /// What is on screen goes at once, since it may hold a secret that is to be hidden again.
    fn compare_again(&mut self) {
        self.drop_sheet();
        self.request_sheet();
    }

    fn request_sheet(&mut self) {
        self.generation += 1;
        let build = Build {
            subject: self.subject.clone(),
            masking: self.masking.clone(),
            folding: self.folding.clone(),
            diff: self.sheet.as_ref().map(|sheet| sheet.diff.clone()),
            is_small: self.subject.is_small(),
        };
        self.wanted = None;
        if build.is_small {
            self.set_sheet(build.run());
        } else {
            self.wanted = Some(build);
        }
    }

    fn drop_sheet(&mut self) {
        self.colours.clear();
        self.to_free.extend(self.sheet.take().filter(|sheet| !sheet.is_small));
    }

    fn set_sheet(&mut self, sheet: Arc<Sheet>) {
        self.drop_sheet();
        self.sheet = Some(sheet.clone());
        if let Some(anchor) = self.anchor.take()
            && !self.selected().is_some_and(|row| anchor.is_at(row))
            && let Some(row) = sheet.rows.iter().position(|row| anchor.is_at(row))
        {
            self.cursor = sheet.line_of(row, self.side_by_side);
        }
        self.cursor = self.cursor.min(self.height().saturating_sub(1));
    }

    fn move_to(&mut self, line: usize) {
        self.cursor = line.min(self.height().saturating_sub(1));
        if let Reveal::Path(revealed) = &self.masking.reveal
            && self.selected().is_none_or(|row| !row.path.0.starts_with(&revealed.0))
        {
            self.conceal();
        }
    }

    fn row_index(&self, line: usize) -> Option<usize> {
        let [old, new] = self.sheet.as_ref()?.line(line, self.side_by_side)?;
        new.or(old)
    }

    fn row_at(&self, line: usize) -> Option<&Row> {
        self.sheet.as_ref()?.rows.get(self.row_index(line)?)
    }

    fn selected(&self) -> Option<&Row> {
        self.row_at(self.cursor)
    }
}

#[cfg(test)]
mod tests;
