//! When each operation of a run ran, and the chain of them that set its duration.

use std::collections::HashMap;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::RunState;
use crate::model::{Op, Urn};

/// One operation of one step. A replace has a create and a delete.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// For [`RunState::step_at`].
    pub step: usize,
    pub op: Op,
    pub started: Timestamp,
    /// `None` while it runs.
    pub ended: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timeline {
    /// The operations that called a provider, in the order they started, each with whether it is
    /// on the critical path.
    pub intervals: Vec<(Interval, bool)>,
    /// From the first start to the last end.
    pub span: Option<(Timestamp, Timestamp)>,
}

impl Interval {
    /// So far, if it is still running.
    pub fn duration(&self, now: Timestamp) -> SignedDuration {
        self.ended.unwrap_or(now).duration_since(self.started)
    }

    pub fn deletes(&self) -> bool {
        matches!(self.op, Op::Delete | Op::DeleteReplaced | Op::Discard | Op::DiscardReplaced)
    }
}

impl Timeline {
    /// The critical path leads back from the operation that ended last, each time to the one that
    /// ended last of those it had to wait for. What is still running counts as ending `now`.
    pub fn of(run: &RunState, now: Timestamp) -> Self {
        let graph = Graph::of(run);
        let end_of = |index: &usize| run.intervals[*index].ended.unwrap_or(now);
        let shown: Vec<_> = (0..run.intervals.len()).filter(|it| graph.is_work(*it)).collect();
        let last = shown.iter().copied().max_by_key(end_of);

        let mut is_critical = vec![false; run.intervals.len()];
        let mut next = last;
        while let Some(index) = next {
            is_critical[index] = true;
            next = graph.awaited_by(index);
        }
        let first_start = shown.first().map(|index| run.intervals[*index].started);
        Self {
            span: first_start.zip(last.as_ref().map(end_of)),
            intervals: shown.into_iter().map(|it| (run.intervals[it], is_critical[it])).collect(),
        }
    }

    /// The part of `width` cells that an interval's bar takes, which is at least one.
    pub(crate) fn cells(&self, interval: &Interval, width: usize) -> Range<usize> {
        let Some((start, end)) = self.span else { return 0..0 };
        let whole = end.duration_since(start).as_secs_f64().max(f64::MIN_POSITIVE);
        let cell = |at: Timestamp| {
            (at.duration_since(start).as_secs_f64() / whole * width as f64).round() as usize
        };
        let first = cell(interval.started).min(width.saturating_sub(1));
        first..cell(interval.ended.unwrap_or(end)).max(first + 1).min(width)
    }
}

/// Which operations wait for which. An operation is known by its place among the run's.
struct Graph<'r> {
    run: &'r RunState,
    by_resource: HashMap<&'r Urn, Vec<usize>>,
    /// The deletes of the records that needed each resource.
    deletes_of_users: HashMap<&'r Urn, Vec<usize>>,
}

impl<'r> Graph<'r> {
    fn of(run: &'r RunState) -> Self {
        let mut graph = Self { run, by_resource: HashMap::new(), deletes_of_users: HashMap::new() };
        for (index, interval) in run.intervals.iter().enumerate() {
            let step = &run.steps[interval.step].step;
            graph.by_resource.entry(step.urn()).or_default().push(index);
            if let Some(old) = step.old.as_ref().filter(|_| interval.deletes()) {
                for needed in old.needs() {
                    graph.deletes_of_users.entry(needed).or_default().push(index);
                }
            }
        }
        graph
    }

    fn is_work(&self, index: usize) -> bool {
        let interval = &self.run.intervals[index];
        let record = self.run.steps[interval.step].step.record();
        interval.op != Op::Same && record.is_some_and(|record| record.is_cloud_object())
    }

    fn awaited_by(&self, index: usize) -> Option<usize> {
        let interval = &self.run.intervals[index];
        let step = &self.run.steps[interval.step].step;
        let listed =
            |lists: &HashMap<_, Vec<usize>>, urn| lists.get(urn).cloned().unwrap_or_default();
        if interval.deletes() {
            // The first deletes wait for the program, and so for everything before them.
            let users = listed(&self.deletes_of_users, step.urn());
            let others =
                (0..index).filter(|it| self.is_work(*it) && !self.run.intervals[*it].deletes());
            return self.last_before(index, users).or_else(|| self.last_before(index, others));
        }
        let needs = step.new.iter().flat_map(|record| record.needs());
        let awaited = needs.chain([step.urn()]).flat_map(|urn| listed(&self.by_resource, urn));
        self.last_before(index, awaited)
    }

    fn last_before(&self, index: usize, among: impl IntoIterator<Item = usize>) -> Option<usize> {
        let intervals = &self.run.intervals;
        let has_ended = |other: &usize| {
            *other < index
                && intervals[*other].ended.is_some_and(|at| at <= intervals[index].started)
        };
        among.into_iter().filter(has_ended).max_by_key(|other| intervals[*other].ended)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{Action, Event, LogRecord, Resource, Step};

    /// A name, an operation, what the resource needs, and the seconds when it started and ended.
    type Ran<'a> = (&'a str, Op, &'a [&'a str], i64, i64);

    fn critical_path(operations: &[Ran]) -> Vec<String> {
        let urn = |name: &str| Urn::new("dev", "shop", "x:y:Z", name);
        let mut events = Vec::new();
        for &(name, op, needs, started, ended) in operations {
            let dependencies = needs.iter().map(|name| urn(name)).collect();
            let record = Resource { custom: true, dependencies, ..Resource::new(urn(name)) };
            let record = Some(Arc::new(record));
            let step =
                Step { old: record.clone(), new: record, ..Step::new(urn(name), Action::Update) };
            let step = Arc::new(step);
            events.push((started, Event::Started { step: step.clone(), op }));
            events.push((ended, Event::Finished { step, op, state: None }));
        }
        events.sort_by_key(|(second, _)| *second);
        let mut run = RunState::default();
        for (number, (second, event)) in (0..).zip(events) {
            run.apply(&LogRecord::new(number, Timestamp::from_second(second).unwrap(), event));
        }
        let intervals = Timeline::of(&run, Timestamp::MAX).intervals;
        let critical = intervals.iter().filter(|(_, is_critical)| *is_critical);
        critical.map(|(it, _)| run.steps[it.step].step.urn().name().to_owned()).collect()
    }

    #[test]
    fn the_path_follows_the_dependency_that_ended_last_and_passes_through_unchanged_ones() {
        let path = critical_path(&[
            ("fast", Op::Create, &[], 0, 1),
            ("slow", Op::Create, &[], 0, 5),
            ("unrelated", Op::Create, &[], 0, 7),
            ("same", Op::Same, &["slow"], 6, 6),
            ("app", Op::Create, &["fast", "same"], 8, 9),
        ]);
        assert_eq!(path, ["slow", "app"]);
    }

    #[test]
    fn a_delete_waits_for_its_users_and_the_first_one_for_the_program() {
        let path = critical_path(&[
            ("new", Op::Create, &[], 0, 2),
            ("user", Op::Delete, &["used"], 3, 4),
            ("other", Op::Delete, &[], 3, 5),
            ("used", Op::Delete, &[], 6, 7),
        ]);
        assert_eq!(path, ["new", "user", "used"]);
    }
}
