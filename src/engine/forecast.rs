//! How much must follow each step, which decides who gets a worker and tells the time left.
//!
//! It goes by the approved plan or else by the state, and only ever changes the order of steps that
//! are ready.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::model::{Action, Approval, Call, Durations, Op, Resource, Snapshot, Step, StepKey, Urn};

/// For a change of a kind that was never timed.
const UNTIMED: Duration = Duration::from_millis(100);
/// For a resource that is only checked and compared, so that a deeper chain still goes first.
const UNCHANGED: Duration = Duration::from_millis(1);
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Forecast {
    /// Creates and updates wait for what they need, and deletes for what needs them.
    declared: HashMap<Urn, Chain>,
    deleted: HashMap<Urn, Chain>,
    durations: Durations,
    /// Whether the steps are known, and some of them were timed.
    can_estimate: bool,
    /// False where no call changes anything, and so none says how long a change takes.
    times_calls: bool,
    progress: Mutex<Progress>,
}

/// The longest that starts with one step.
#[derive(Clone, Copy)]
struct Chain {
    first: Duration,
    whole: Duration,
}

#[derive(Default)]
struct Progress {
    /// When each started, or `None` once it is over. The flag is whether it deletes.
    steps: HashMap<(Urn, bool), Option<Instant>>,
    timed: Vec<(Call, Urn, Duration)>,
    has_moved: bool,
}

impl Forecast {
    /// Only has the deepest chains go first.
    pub fn for_preview(state: &Snapshot) -> Self {
        let mut forecast = Self::default();
        forecast.add_declared(state.resources.iter().map(|record| (&**record, None)));
        forecast
    }

    pub fn new(state: &Snapshot, approval: Option<&Approval>, durations: Durations) -> Self {
        let mut forecast = Self { durations, times_calls: true, ..Self::default() };
        let records = state.resources.iter().map(AsRef::as_ref);
        let Some(approval) = approval else {
            forecast.add_declared(records.clone().map(|record| (record, Some(Call::Update))));
            forecast.add_deleted(records);
            forecast.can_estimate = false;
            return forecast;
        };
        let runs = |step: &Step| step.is_change() && approval.left_out(&step.key).is_none();
        let declared = approval.plan().steps().filter_map(|step| {
            let call = match step.action {
                Action::Create | Action::Replace(_) => Some(Call::Create),
                Action::Update => Some(Call::Update),
                _ => None,
            };
            Some((step.new.as_deref()?, call.filter(|_| runs(step))))
        });
        forecast.add_declared(Vec::from_iter(declared).into_iter());
        forecast.add_deleted(records.filter(|record| {
            let step = approval.plan().get(&StepKey::of(record));
            step.is_some_and(|step| step.action.is_destructive() && runs(step))
        }));
        forecast
    }

    /// Each comes after what it needs.
    fn add_declared<'r>(
        &mut self,
        records: impl DoubleEndedIterator<Item = (&'r Resource, Option<Call>)>,
    ) {
        let mut following: HashMap<&Urn, Duration> = HashMap::new();
        for (record, call) in records.rev() {
            let first = self.length(record, call);
            let whole = first.saturating_add(following.remove(&record.urn).unwrap_or_default());
            self.declared.insert(record.urn.clone(), Chain { first, whole });
            for needed in record.needs() {
                let longest = following.entry(needed).or_default();
                *longest = whole.max(*longest);
            }
        }
    }

    /// Each comes after what it needs.
    fn add_deleted<'r>(&mut self, records: impl Iterator<Item = &'r Resource>) {
        for record in records {
            let first = self.length(record, Some(Call::Delete));
            let following =
                record.needs().filter_map(|needed| Some(self.deleted.get(needed)?.whole));
            let whole = first.saturating_add(following.max().unwrap_or_default());
            self.deleted.insert(record.urn.clone(), Chain { first, whole });
        }
    }

    fn length(&mut self, record: &Resource, call: Option<Call>) -> Duration {
        let Some(call) = call.filter(|_| record.is_cloud_object()) else { return UNCHANGED };
        let expected = self.durations.expected(call, &record.urn);
        self.can_estimate |= expected.is_some();
        expected.unwrap_or(UNTIMED).max(UNCHANGED)
    }

    /// How long the run must go on from when this step starts.
    pub fn after(&self, step: &Step) -> Duration {
        match step.new {
            Some(_) => self.after_declaring(step.urn()),
            None => self.after_deleting(step.urn()),
        }
    }

    /// How long the run must go on from when this resource is created, updated or compared.
    pub fn after_declaring(&self, urn: &Urn) -> Duration {
        self.declared.get(urn).map_or(Duration::ZERO, |chain| chain.whole)
    }

    pub fn after_deleting(&self, urn: &Urn) -> Duration {
        self.deleted.get(urn).map_or(Duration::ZERO, |chain| chain.whole)
    }

    pub fn note_start(&self, step: &Step, op: Op) {
        if let Some(call) = Call::of(op).filter(|_| self.times_calls) {
            let mut progress = self.progress.lock();
            progress.steps.insert((step.urn().clone(), call == Call::Delete), Some(Instant::now()));
            progress.has_moved = true;
        }
    }

    /// Only what succeeded is timed.
    pub fn note_end(&self, step: &Step, op: Op, has_succeeded: bool) {
        let Some(call) = Call::of(op).filter(|_| self.times_calls) else { return };
        let mut progress = self.progress.lock();
        let began = progress.steps.insert((step.urn().clone(), call == Call::Delete), None);
        progress.has_moved = true;
        if let Some(Some(began)) = began
            && has_succeeded
            && step.record().is_some_and(|record| record.is_cloud_object())
        {
            progress.timed.push((call, step.urn().clone(), began.elapsed()));
        }
    }

    /// What the next run should go by, if this one has learnt anything.
    pub fn learnt(&self) -> Option<Durations> {
        self.durations.after(&self.progress.lock().timed)
    }

    /// Tells the time left at the start, and whenever the steps since have moved the end.
    pub async fn report(&self, workers: usize, tell: impl Fn(Duration)) -> Infallible {
        if !self.can_estimate {
            return std::future::pending().await;
        }
        let mut told: Option<(Instant, Duration)> = None;
        loop {
            if std::mem::take(&mut self.progress.lock().has_moved) || told.is_none() {
                let left = self.time_left(workers);
                let expected = told.map(|(at, then)| then.saturating_sub(at.elapsed()));
                if expected.is_none_or(|it| it.abs_diff(left) > INTERVAL.max(left / 20)) {
                    tell(left);
                    told = Some((Instant::now(), left));
                }
            }
            sleep(INTERVAL).await;
        }
    }

    /// In each phase, the longest chain that remains or all the work shared out, whichever is longer.
    fn time_left(&self, workers: usize) -> Duration {
        let progress = self.progress.lock();
        let phase = |chains: &HashMap<Urn, Chain>, deletes: bool| {
            let (mut longest, mut work) = (Duration::ZERO, Duration::ZERO);
            for (urn, chain) in chains.iter().filter(|(_, chain)| chain.first > UNCHANGED) {
                let done = match progress.steps.get(&(urn.clone(), deletes)) {
                    Some(None) => continue,
                    Some(Some(began)) => began.elapsed().min(chain.first),
                    None => Duration::ZERO,
                };
                longest = longest.max(chain.whole - done);
                work = work.saturating_add(chain.first - done);
            }
            longest.max(work / workers.try_into().unwrap_or(u32::MAX).max(1))
        };
        phase(&self.declared, false).saturating_add(phase(&self.deleted, true))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use super::*;
    use crate::model::{Plan, ProviderRef};

    fn urn(name: &str) -> Urn {
        Urn::new("dev", "shop", "x:y:Z", name)
    }

    #[tokio::test(start_paused = true)]
    async fn the_time_left_follows_the_longest_chain_or_the_workers() {
        let graph = [("net", "", 2), ("db", "net", 60), ("app", "db", 5), ("logs", "net", 30)];
        let steps = graph.map(|(name, needs, _)| {
            let mut record = Resource { custom: true, ..Resource::new(urn(name)) };
            record.provider = Some(ProviderRef { urn: urn("provider"), id: "1".into() });
            record.dependencies = vec![urn(needs)];
            Arc::new(Step { new: Some(record.into()), ..Step::new(urn(name), Action::Create) })
        });
        let timed =
            graph.map(|(name, _, took)| (Call::Create, urn(name), Duration::from_secs(took)));
        let approval = Approval::new(Plan::from(steps.to_vec()).into(), &BTreeSet::new());
        let durations = Durations::default().after(&timed).unwrap();
        let forecast = Forecast::new(&Snapshot::default(), Some(&approval), durations);
        assert_eq!(
            graph.map(|(name, ..)| forecast.after_declaring(&urn(name)).as_secs()),
            [67, 65, 5, 30]
        );
        assert_eq!([1, 8].map(|workers| forecast.time_left(workers).as_secs()), [97, 67]);

        forecast.note_start(&steps[0], Op::Create);
        sleep(Duration::from_secs(4)).await;
        assert_eq!(forecast.time_left(8).as_secs(), 65);
        forecast.note_end(&steps[0], Op::Create, true);
        forecast.note_start(&steps[1], Op::Create);
        sleep(Duration::from_secs(20)).await;
        assert_eq!(forecast.time_left(8).as_secs(), 45);
        let learnt = forecast.learnt().unwrap();
        assert_eq!(learnt.expected(Call::Create, &urn("net")), Some(Duration::from_secs(4)));
    }
}
