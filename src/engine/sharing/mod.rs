//! Keeps an object from being deleted for one record while another record still has it.

mod address;
mod evidence;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub use self::address::Addresses;
use self::address::local_path;
use self::evidence::{Likeness, Reading};
use super::apply::has_object_to_delete;
use super::context::RunContext;
use super::gate::{Gate, OnDeviation};
use super::providers::{Handler, Providers, settings};
use super::state::{Old, SharedState};
use super::stop::Stop;
use crate::model::{
    Error, HoldReason, InstanceId, NotApplied, PropertyChange, PropertyMap, Resource, Result, Step,
    Urn, Value,
};

/// Whose object a record stands for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ownership {
    #[default]
    Sole,
    /// This resource has it too, so only the record goes.
    Shared(Urn),
    Doubtful(Urn),
}

impl Ownership {
    pub fn shared_with(&self) -> Option<Urn> {
        if let Self::Shared(other) = self { Some(other.clone()) } else { None }
    }
}

/// What stands between a delete and its provider.
pub enum Objection {
    Hold(HoldReason),
    Refuse(NotApplied),
}

/// Compares records for one batch of deletes, and reads each object once.
pub struct OwnershipCheck<'r> {
    run: &'r RunContext,
    state: &'r SharedState,
    providers: &'r Providers,
    readings: Mutex<HashMap<InstanceId, Arc<OnceCell<SharedReading>>>>,
    /// What has forced a replace, by type, so that many records with one ID need few diffs.
    forcing: Mutex<HashMap<String, Vec<PropertyChange>>>,
}

/// `None` if a preview does not know the record or its provider well enough to read it.
type SharedReading = Option<Arc<Reading>>;

impl<'r> OwnershipCheck<'r> {
    pub fn new(run: &'r RunContext, state: &'r SharedState, providers: &'r Providers) -> Self {
        Self { run, state, providers, readings: Mutex::default(), forcing: Mutex::default() }
    }

    /// The other records that may have the object which `old` would delete.
    pub fn candidates(&self, old: &Old, counts: impl Fn(&Old) -> bool) -> Vec<Old> {
        if !has_object_to_delete(&old.record) {
            return Vec::new();
        }
        let ledger = &self.state.read().ledger;
        let others = ledger.addresses().others(old.id, &old.record, ledger.graph());
        let others = others.into_iter().filter_map(|id| Old::of(ledger, id));
        others.filter(counts).collect()
    }

    /// For a cascade. A replace makes the object again, so neither a read of it nor an old copy
    /// stands in its way.
    pub fn candidates_outside(&self, old: &Old, members: &HashSet<InstanceId>) -> Vec<Old> {
        self.candidates(old, |Old { id, record }| {
            !members.contains(id) && !record.external && !record.delete
        })
    }

    /// Asks the providers on a worker of its own, if there is anything to ask.
    pub async fn ownership(&self, old: &Old, candidates: Vec<Old>) -> Result<Ownership, Stop> {
        if candidates.is_empty() {
            return Ok(Ownership::Sole);
        }
        let compare = async {
            let mut ownership = Ownership::Sole;
            for other in &candidates {
                match self.likeness(old, other).await {
                    Likeness::Same => return Ok(Ownership::Shared(other.record.urn.clone())),
                    Likeness::Unknown => ownership = Ownership::Doubtful(other.record.urn.clone()),
                    Likeness::Distinct => {}
                }
            }
            Ok(ownership)
        };
        self.run.scheduler.query(compare).await
    }

    /// For a record that is about to go, among others that may be going at the same time: the last
    /// to give up an object deletes it. The caller holds a worker.
    pub async fn give_up(&self, old: &Old, candidates: &[Old]) -> Ownership {
        let mut found = Vec::new();
        for other in candidates {
            found.push((other, self.likeness(old, other).await));
        }
        let keepers = self.state.give_up_object(old.id, candidates);
        found.retain(|(other, _)| keepers.contains(&other.id));
        let first = |wanted| {
            let other = found.iter().find(|(_, likeness)| *likeness == wanted);
            other.map(|(other, _)| other.record.urn.clone())
        };
        let shared = first(Likeness::Same).map(Ownership::Shared);
        shared.or_else(|| first(Likeness::Unknown).map(Ownership::Doubtful)).unwrap_or_default()
    }

    async fn likeness(&self, old: &Old, other: &Old) -> Likeness {
        let selection = &self.run.selection;
        if selection.assumes_distinct(&old.record.urn) {
            return Likeness::Distinct;
        }
        if selection.assumes_same(&old.record.urn) || local_path(&old.record).is_some() {
            return Likeness::Same;
        }
        let (Some(ours), Some(theirs)) = (self.reading(old).await, self.reading(other).await)
        else {
            // The preview shows the delete, and the update looks again.
            return Likeness::Distinct;
        };
        if let Some(likeness) = ours.compare(&theirs) {
            return likeness;
        }
        let type_token = &old.record.type_token;
        let known = self.forcing.lock().get(type_token).map(|it| ours.compare_by_diff(&theirs, it));
        if known == Some(Likeness::Distinct) {
            return Likeness::Distinct;
        }
        let diff = async {
            let handler = Handler::Managed(self.providers.configured_for(old.id).await?);
            handler.diff(&old.record.urn, &old.record, &other.record.inputs, &[]).await
        };
        let Ok(diff) = diff.await else { return Likeness::Unknown };
        let mut forcing = self.forcing.lock();
        let known = forcing.entry(type_token.clone()).or_default();
        for change in diff.changes.iter().filter(|change| change.forces_replace) {
            if !known.contains(change) {
                known.push(change.clone());
            }
        }
        ours.compare_by_diff(&theirs, &diff.changes)
    }

    async fn reading(&self, old: &Old) -> SharedReading {
        let cell = self.readings.lock().entry(old.id).or_default().clone();
        cell.get_or_init(|| async { self.read(old).await.map(Arc::new) }).await.clone()
    }

    async fn read(&self, Old { id, record }: &Old) -> Option<Reading> {
        let record = self.without_unknowns(record)?;
        let Ok(provider) = self.providers.slot_for(*id) else {
            return Some(Reading::failed(&record, &PropertyMap::new()));
        };
        let settings = settings::of_location(&provider.record);
        if settings.values().any(Value::contains_unknown) {
            return None;
        }
        let views = self.state.views_of(*id);
        let read = async {
            let configured = self.providers.configured(&provider).await?;
            configured.read_record(&record, &views, &self.run.reporter).await
        };
        Some(match read.await {
            Ok(found) => Reading::new(&record, &settings, found.as_ref().map(|(live, _)| live)),
            Err(_) => Reading::failed(&record, &settings),
        })
    }

    /// In the place of what a preview expects of an update, the record from before it.
    fn without_unknowns(&self, record: &Arc<Resource>) -> Option<Arc<Resource>> {
        if !record.values().any(Value::contains_unknown) {
            return Some(record.clone());
        }
        let tally = self.run.reporter.tally();
        let before = tally.plan.get(&record.urn.clone().into())?.old.clone()?;
        if before.id == record.id { Some(before) } else { None }
    }
}

/// Reports why the old object of `step` cannot simply be deleted. A preview only warns, since
/// the update may have an operator to ask.
pub fn objection(
    run: &RunContext,
    gate: &Gate,
    step: &Step,
    ownership: &Ownership,
) -> Option<Objection> {
    let old = step.old.as_ref()?;
    let promised = gate.reviewed(&step.key).and_then(|it| it.shared_with.as_ref());
    let (other, hold, error) = match (ownership, promised) {
        (Ownership::Doubtful(other), _) => {
            (other, HoldReason::MayBeShared(other.clone()), cannot_tell(old, other))
        }
        (Ownership::Sole, Some(other)) => {
            let error = no_longer_shared(other);
            (other, HoldReason::Differs(error.message().to_owned()), error)
        }
        _ => return None,
    };
    if run.info.preview {
        run.reporter.warn(Some(step.urn()), error.message_and_hint());
        return None;
    }
    if gate.on_deviation == OnDeviation::Hold {
        run.reporter.warn(Some(step.urn()), error.message_and_hint());
        return Some(Objection::Hold(hold));
    }
    run.reporter.error(Some(step.urn()), &error);
    Some(Objection::Refuse(NotApplied::MayBeShared(other.clone())))
}

pub fn cannot_tell(old: &Resource, other: &Urn) -> Error {
    let Resource { id, urn, .. } = old;
    let other = if other == urn { "its replacement" } else { other.as_str() };
    Error::other(format!(
        "its object is not deleted unasked: {other} has the ID {id} too, and the provider does \
         not show whether that is the same object"
    ))
    .with_hint(format!(
        "if it is, pass --assume-same to drop only the old record; if not, pass --assume-distinct \
         to delete the old object. Either takes the URN {urn}"
    ))
}

pub fn no_longer_shared(other: &Urn) -> Error {
    Error::other(format!(
        "its object would now be deleted, although the review kept it for {}",
        other.name()
    ))
    .with_hint("preview again")
}
