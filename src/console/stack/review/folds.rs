//! Steps that make the very same change, as one row.

use std::collections::{HashMap, HashSet};

use crate::console::stack::steps::StepTable;
use crate::diff::FEWEST_FOLDED;

#[derive(Default)]
pub struct Folds {
    /// The rows that each listed one stands for, itself first.
    members: HashMap<usize, Vec<usize>>,
    /// The changes that are listed in full, by their numbers in the plan's layout.
    opened: HashSet<usize>,
}

impl Folds {
    /// Returns `listed` without the rows that another stands for.
    pub fn fold(
        &mut self,
        table: &StepTable,
        listed: Vec<usize>,
        selected: Option<usize>,
    ) -> Vec<usize> {
        // A key that was meant for one row must not come to act on many.
        if let Some(selected) = selected.filter(|it| !self.members.contains_key(it)) {
            self.open(table, selected);
        }
        let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
        for &index in &listed {
            let row = table.summary(index);
            if let Some(change) = row.alike.filter(|it| !self.opened.contains(it)) {
                groups.entry((change, row.will_run, row.is_new)).or_default().push(index);
            }
        }
        let folded = groups.into_values().filter(|rows| rows.len() >= FEWEST_FOLDED);
        self.members = folded.map(|rows| (rows[0], rows)).collect();
        let hidden: HashSet<_> = self.members.values().flat_map(|rows| &rows[1..]).collect();
        listed.into_iter().filter(|index| !hidden.contains(index)).collect()
    }

    /// For a list that has every row.
    pub fn suspend(&mut self) {
        self.members.clear();
    }

    /// Empty unless the row stands for others.
    pub fn members(&self, index: usize) -> &[usize] {
        self.members.get(&index).map_or(&[], Vec::as_slice)
    }

    /// What follows the name of a row that stands for others.
    pub fn suffix(&self, index: usize) -> String {
        match self.members(index).len() {
            0 => String::new(),
            count => format!(" +{}", count - 1),
        }
    }

    /// The rows that stand for others.
    pub fn folded(&self) -> impl Iterator<Item = usize> {
        self.members.keys().copied()
    }

    /// The row that is listed for this one.
    pub fn shown_as(&self, index: usize) -> usize {
        self.members
            .iter()
            .find(|(_, rows)| rows.contains(&index))
            .map_or(index, |(first, _)| *first)
    }

    pub fn with_members(&self, listed: Vec<usize>) -> Vec<usize> {
        let rows_of = |index| self.members.get(&index).cloned().unwrap_or(vec![index]);
        listed.into_iter().flat_map(rows_of).collect()
    }

    /// Returns whether the row's change was folded.
    pub fn open(&mut self, table: &StepTable, index: usize) -> bool {
        table.summary(index).alike.is_some_and(|change| self.opened.insert(change))
    }

    /// Returns whether it was open.
    pub fn close(&mut self, table: &StepTable, index: usize) -> bool {
        table.summary(index).alike.is_some_and(|change| self.opened.remove(&change))
    }
}
