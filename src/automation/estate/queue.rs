//! Decides which members run when. It does no I/O.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::Standing;
use crate::model::Error;

#[derive(Clone, Default)]
pub struct Entry {
    pub standing: Standing,
    /// These must have succeeded before it starts.
    pub after: BTreeSet<usize>,
    /// It has had references to these, and may still. Starting after them saves it from waiting.
    pub likely: BTreeSet<usize>,
    /// Its program has read these.
    pub read: BTreeSet<usize>,
    /// It has no run, and only passes on the order of those around it.
    pub is_unchanged: bool,
    /// Its reviewers have not answered. Nothing starts until all have.
    pub is_undecided: bool,
}

pub struct Queue {
    pub entries: Vec<Entry>,
    pub refusal: Option<Error>,
    limit: usize,
    /// A run that changes things does not start on the chance that a reference is gone.
    is_preview: bool,
}

impl Queue {
    pub fn new(entries: Vec<Entry>, limit: usize, is_preview: bool) -> Self {
        Self { entries, refusal: None, limit: limit.max(1), is_preview }
    }

    /// Ends the members that cannot or need not run, and gives out the free workers.
    pub fn advance(&mut self) {
        self.settle();
        if self.refusal.is_some() || self.entries.iter().any(|entry| entry.is_undecided) {
            return;
        }
        while self.count(&Standing::Running) < self.limit
            && let Some(next) = self.next()
        {
            self.entries[next].standing = Standing::Running;
        }
    }

    pub fn settle(&mut self) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for member in 0..self.entries.len() {
                if let Some(standing) = self.early_end(&self.entries[member]) {
                    self.end(member, standing);
                    has_moved = true;
                }
            }
        }
    }

    pub fn end(&mut self, member: usize, standing: Standing) {
        let entry = &mut self.entries[member];
        entry.is_undecided = false;
        if !entry.standing.has_ended() {
            entry.standing = standing;
        }
    }

    /// Has `member` give up its worker until `other` has ended. Fails with the cycle that this closes.
    pub fn read(&mut self, member: usize, other: usize) -> Result<(), Vec<usize>> {
        if let Some(cycle) = self.cycle_through(member, other) {
            return Err(cycle);
        }
        self.entries[member].read.insert(other);
        if !self.has_ended(&other) && self.entries[member].standing == Standing::Running {
            self.entries[member].standing = Standing::Waiting;
        }
        Ok(())
    }

    /// `member`, `other`, and so on back to `member`, if `other` cannot end before `member` has.
    pub fn cycle_through(&self, member: usize, other: usize) -> Option<Vec<usize>> {
        let mut reached_from = HashMap::from([(other, member)]);
        let mut ahead = VecDeque::from([other]);
        while let Some(at) = ahead.pop_front() {
            if at == member {
                let mut cycle = vec![member, reached_from[&member]];
                while let Some(&last) = cycle.last().filter(|last| **last != member) {
                    cycle.push(reached_from[&last]);
                }
                cycle.reverse();
                return Some(cycle);
            }
            let entry = &self.entries[at];
            for &next in entry.after.union(&entry.read).filter(|_| !entry.standing.has_ended()) {
                reached_from.entry(next).or_insert_with(|| {
                    ahead.push_back(next);
                    at
                });
            }
        }
        None
    }

    /// The first of `members` that keeps others from running.
    pub fn blocker<'m>(&self, members: impl IntoIterator<Item = &'m usize>) -> Option<usize> {
        members.into_iter().copied().find(|member| self.entries[*member].standing.blocks())
    }

    fn early_end(&self, entry: &Entry) -> Option<Standing> {
        if entry.standing != Standing::Queued {
            return None;
        }
        let mut blocker = self.blocker(&entry.after);
        if !self.is_preview {
            blocker = blocker.or_else(|| self.blocker(&entry.likely));
        }
        match blocker {
            Some(other) => Some(Standing::Blocked(other)),
            None if entry.is_unchanged && self.have_ended(&entry.after) => {
                Some(Standing::Unchanged)
            }
            None => None,
        }
    }

    fn next(&self) -> Option<usize> {
        let members = || self.entries.iter().enumerate();
        let waiting = || members().filter(|(_, entry)| entry.standing == Standing::Waiting);
        let can_start = |member: &usize| {
            let entry = &self.entries[*member];
            entry.standing == Standing::Queued
                && !entry.is_unchanged
                && self.have_ended(&entry.after)
        };
        let ready = || (0..self.entries.len()).filter(can_start);
        let unhindered = || ready().find(|member| self.have_ended(&self.entries[*member].likely));

        if let Some((resumed, _)) = waiting().find(|(_, entry)| self.have_ended(&entry.read)) {
            return Some(resumed);
        }
        if let Some(awaited) =
            waiting().flat_map(|(_, entry)| entry.read.iter().copied()).find(can_start)
        {
            return Some(awaited);
        }
        // A member that waits keeps its program alive, so their number has a limit too.
        let running = self.count(&Standing::Running);
        if running == 0 {
            return unhindered().or_else(|| ready().next());
        }
        if running + waiting().count() < 2 * self.limit { unhindered() } else { None }
    }

    fn count(&self, standing: &Standing) -> usize {
        self.entries.iter().filter(|entry| entry.standing == *standing).count()
    }

    fn has_ended(&self, member: &usize) -> bool {
        self.entries[*member].standing.has_ended()
    }

    fn have_ended(&self, members: &BTreeSet<usize>) -> bool {
        members.iter().all(|member| self.has_ended(member))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn after(members: &[usize]) -> Entry {
        Entry { after: members.iter().copied().collect(), ..Entry::default() }
    }

    fn standings(queue: &Queue) -> Vec<Standing> {
        queue.entries.iter().map(|entry| entry.standing.clone()).collect()
    }

    #[test]
    fn a_failure_stops_what_is_after_it_even_past_an_unchanged_member() {
        let unchanged = Entry { is_unchanged: true, ..after(&[0]) };
        let mut queue = Queue::new(vec![after(&[]), unchanged, after(&[1]), after(&[])], 1, false);
        queue.advance();
        queue.end(0, Standing::Skipped);
        queue.advance();
        let expected =
            [Standing::Skipped, Standing::Blocked(0), Standing::Blocked(1), Standing::Running];
        assert_eq!(standings(&queue), expected);
    }

    #[test]
    fn a_cycle_is_named_from_the_member_that_closes_it() {
        let mut queue = Queue::new(vec![Entry::default(); 3], 1, true);
        for (member, other) in [(0, 1), (1, 2)] {
            queue.advance();
            queue.read(member, other).unwrap();
        }
        assert_eq!(queue.read(2, 0), Err(vec![2, 0, 1, 2]));
    }

    #[test]
    fn readers_of_one_slow_member_do_not_all_start() {
        let mut queue = Queue::new(vec![Entry::default(); 50], 4, true);
        queue.advance();
        while let Some(reader) = (1..50).find(|it| queue.entries[*it].standing == Standing::Running)
        {
            queue.read(reader, 0).unwrap();
            queue.advance();
        }
        assert_eq!(queue.count(&Standing::Waiting), 7);
    }

    proptest! {
        /// Programs read any others, recorded references may be wrong, and any running member may move next.
        #[test]
        fn every_member_ends_within_the_limit(
            programs in prop::collection::vec((prop::collection::vec(0..8usize, 0..3), prop::collection::btree_set(0..8usize, 0..3)), 8),
            limit in 1..4usize,
            choices in prop::collection::vec(0..8usize, 32),
        ) {
            let entries = programs.iter().map(|(_, likely)| Entry { likely: likely.clone(), ..Entry::default() });
            let mut queue = Queue::new(entries.collect(), limit, true);
            let mut reads: Vec<_> = programs.into_iter().map(|(reads, _)| reads).collect();
            for choice in choices {
                queue.advance();
                let running: Vec<_> = (0..8).filter(|it| queue.entries[*it].standing == Standing::Running).collect();
                prop_assert!(running.len() <= limit);
                let Some(&member) = running.get(choice % running.len().max(1)) else { break };
                prop_assert!(queue.have_ended(&queue.entries[member].read));
                match reads[member].pop().filter(|other| *other != member) {
                    Some(other) if queue.read(member, other).is_ok() => {}
                    _ => queue.end(member, Standing::Succeeded),
                }
            }
            prop_assert!(queue.entries.iter().all(|entry| entry.standing.has_ended()));
        }
    }
}
