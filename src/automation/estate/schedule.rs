//! One preview or run of a whole estate. Each member's request has a [`Place`] in it, and so its
//! run waits for its turn, and for the members that it reads.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::place::{Place, Terms};
use super::planned::{PlannedOutputs, changing_outputs};
use super::queue::{Entry, Queue};
use super::{Estate, EstateReport, Member, MemberReport, Standing, overview};
use crate::automation::attach::run_logs;
use crate::automation::{Request, Review};
use crate::model::{
    Action, Approval, Error, Operation, Plan, Result, RunInfo, Scrubber, StackIdentity,
    same_properties,
};

#[derive(Clone)]
pub struct Schedule(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub members: Arc<[Member]>,
    pub operation: Operation,
    pub queue: watch::Sender<Queue>,
    /// What is known before any program runs.
    needs: Vec<BTreeSet<usize>>,
    pub planned: Mutex<HashMap<usize, Arc<PlannedOutputs>>>,
}

impl Schedule {
    /// For a preview, or for a run that has none.
    pub async fn new(estate: &Estate, request: &Request) -> Self {
        let recorded: Vec<_> =
            overview::recorded(estate).await.into_iter().map(|it| it.needs).collect();
        let mut entries = entries_of(estate);
        if request.operation == Operation::Update {
            for (entry, likely) in entries.iter_mut().zip(&recorded) {
                entry.likely.clone_from(likely);
            }
        }
        let mut queue = Queue::new(entries, estate.parallel, request.preview);
        if request.operation == Operation::Destroy {
            order(&mut queue, estate, &recorded, request);
        }
        let needs = match request.operation {
            Operation::Update => vec![BTreeSet::new(); recorded.len()],
            _ => recorded,
        };
        Self::of(estate, request.operation, queue, needs)
    }

    /// For each member that is to run, `request` with its place.
    pub fn requests(&self, request: &Request) -> Vec<Option<Request>> {
        let members = 0..self.0.members.len();
        members.map(|member| self.request_for(member, request, Terms::default())).collect()
    }

    /// For the run that applies a preview, with the request of each member that has something to do.
    pub fn for_plans(
        estate: &Estate,
        request: &Request,
        preview: &EstateReport,
        mut review: impl FnMut(usize, &Arc<Plan>) -> Review,
    ) -> Result<(Self, Vec<Option<Request>>)> {
        let mut entries = entries_of(estate);
        let mut reviews = HashMap::new();
        for (member, (entry, previewed)) in entries.iter_mut().zip(&preview.members).enumerate() {
            let Some(plan) = previewed.plan.as_ref().filter(|_| !entry.standing.has_ended()) else {
                entry.standing = if previewed.standing.blocks() {
                    previewed.standing.clone()
                } else {
                    Standing::Skipped
                };
                continue;
            };
            let review = review(member, plan);
            if review.approval().is_some_and(Approval::skips_everything) {
                entry.standing = Standing::Skipped;
            }
            entry.is_unchanged = !has_work(plan);
            reviews.insert(member, (plan, review));
        }
        let needs: Vec<_> = preview.members.iter().map(|it| it.needs.clone()).collect();
        let mut queue = Queue::new(entries, estate.parallel, false);
        order(&mut queue, estate, &needs, request);
        queue.settle();
        reviews.retain(|member, _| !queue.entries[*member].standing.blocks());

        let identity = |member: usize| estate.members[member].identity.clone();
        let has_let_go = |member: &usize| !reviews[member].0.reads_removed_output;
        let mut released = Vec::new();
        if request.operation == Operation::Update {
            released.extend(reviews.keys().copied().filter(has_let_go).filter_map(identity));
        }
        let mut asking = Vec::new();
        if let Some(rules) = &request.approval {
            rules.check()?;
            for member in preview.order() {
                let is_asked =
                    |plan: &Plan| plan.has_changes() || request.operation == Operation::Refresh;
                if let Ok(stack) = &estate.members[member].stack
                    && reviews.get(&member).is_some_and(|(plan, _)| is_asked(plan))
                {
                    run_logs(stack, "waiting for approval")?;
                    queue.entries[member].is_undecided = true;
                    asking.push(member);
                }
            }
        }
        let stacks: Vec<_> = asking.iter().copied().filter_map(identity).collect();
        let joint_run = joint_run(stacks, request.operation);

        let schedule = Self::of(estate, request.operation, queue, needs);
        let released: Arc<[StackIdentity]> = released.into();
        let mut requests = vec![None; estate.members.len()];
        for (member, (plan, review)) in reviews {
            let terms = Terms {
                released: released.clone(),
                changing_outputs: changing_outputs(plan),
                is_unreviewed: matches!(review, Review::None) && request.approval.is_none(),
                joint_run: joint_run.clone().filter(|_| asking.contains(&member)),
            };
            let whole = || Approval::new(plan.clone(), &BTreeSet::new());
            let mut reviewed = request.reviewed(match review {
                _ if request.approval.is_some() && terms.joint_run.is_none() => {
                    Review::Strict(whole())
                }
                Review::None => Review::Lenient(whole()),
                review => review,
            });
            reviewed.approval.take_if(|_| terms.joint_run.is_none());
            let scrubber = preview.members[member].scrubber.clone();
            requests[member] =
                schedule.request_for(member, &reviewed, terms).map(|it| it.scrubbed_with(scrubber));
        }
        Ok((schedule, requests))
    }

    /// Without summaries and plans.
    pub fn report(&self) -> EstateReport {
        let queue = self.0.queue.borrow();
        let member =
            |((member, entry), needs): ((&Member, &Entry), &BTreeSet<usize>)| MemberReport {
                name: member.name(),
                standing: entry.standing.clone(),
                needs: needs.union(&entry.read).copied().collect(),
                ..MemberReport::default()
            };
        let members =
            self.0.members.iter().zip(&queue.entries).zip(&self.0.needs).map(member).collect();
        EstateReport { operation: self.0.operation, members, refusal: queue.refusal.clone() }
    }

    pub fn standing(&self, member: usize) -> Standing {
        self.0.queue.borrow().entries[member].standing.clone()
    }

    /// For a member whose request is not started after all.
    pub fn withdraw(&self, member: usize) {
        self.change(|queue| queue.end(member, Standing::Cancelled));
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        let mut result = None;
        self.0.queue.send_modify(|queue| {
            result = Some(change(queue));
            queue.advance();
        });
        result.expect("the change has been made")
    }

    fn of(
        estate: &Estate,
        operation: Operation,
        mut queue: Queue,
        needs: Vec<BTreeSet<usize>>,
    ) -> Self {
        queue.advance();
        let members = estate.members.clone();
        Self(Arc::new(Shared {
            members,
            operation,
            queue: watch::Sender::new(queue),
            needs,
            planned: Mutex::default(),
        }))
    }

    fn request_for(&self, member: usize, request: &Request, terms: Terms) -> Option<Request> {
        let queue = self.0.queue.borrow();
        let entry = &queue.entries[member];
        if entry.standing.has_ended() || entry.is_unchanged {
            return None;
        }
        let mut request = request.clone().scrubbed_with(Scrubber::default());
        request.control = None;
        request.place = Some(Place { schedule: self.clone(), member, terms: terms.into() });
        Some(request)
    }
}

fn entries_of(estate: &Estate) -> Vec<Entry> {
    let entry = |member: &Member| match &member.stack {
        Ok(_) => Entry::default(),
        Err(error) => Entry { standing: Standing::Failed(error.clone()), ..Entry::default() },
    };
    estate.members.iter().map(entry).collect()
}

/// An update goes from the stacks that are read to their readers, and a destroy the other way. A
/// refresh changes no output, and so has no order.
fn order(queue: &mut Queue, estate: &Estate, needs: &[BTreeSet<usize>], request: &Request) {
    for (reader, needs) in needs.iter().enumerate() {
        for &read in needs {
            let (later, earlier) = match request.operation {
                Operation::Destroy => (read, reader),
                Operation::Update => (reader, read),
                _ => return,
            };
            match queue.cycle_through(later, earlier) {
                None => {
                    queue.entries[later].after.insert(earlier);
                }
                Some(_) if request.options.force => {}
                Some(mut cycle) => {
                    if request.operation == Operation::Destroy {
                        cycle.reverse();
                    }
                    let error = cycle_error(&estate.members, &cycle);
                    let hint =
                        "remove one of the references and update that stack, or pass --force";
                    queue.end(later, Standing::Failed(error.with_hint(hint)));
                }
            }
        }
    }
}

pub(super) fn cycle_error(members: &[Member], cycle: &[usize]) -> Error {
    let names: Vec<_> = cycle.iter().map(|member| members[*member].name()).collect();
    Error::other(format!("stack references form a cycle: {}", names.join(" → ")))
}

/// What a read or a refresh finds is saved too, although it is no change.
fn has_work(plan: &Plan) -> bool {
    let refreshes = plan
        .basis
        .as_ref()
        .is_some_and(|it| it.operation == Operation::Refresh || it.options.refresh);
    let mut reads = plan.steps().filter(|step| step.action == Action::Read);
    let finds_news = reads.any(|step| match (&step.old, &step.new) {
        (Some(old), Some(new)) => old.id != new.id || !same_properties(&old.outputs, &new.outputs),
        _ => true,
    });
    plan.has_changes() || refreshes || finds_news
}

fn joint_run(
    stacks: Vec<StackIdentity>,
    operation: Operation,
) -> Option<(String, Vec<StackIdentity>)> {
    let id = RunInfo::new(stacks.first()?.clone(), operation, Timestamp::now()).id;
    Some((id, stacks))
}
