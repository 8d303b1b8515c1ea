//! Keeps an object from being deleted for one record while another record still has it.

mod address;
mod at_sweep;
mod evidence;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub use self::address::Addresses;
use self::address::local_path;
use self::evidence::{Likeness, Reading};
use super::delete::has_object_to_delete;
use super::gate::OnDeviation;
use super::handler::Handler;
use super::providers::settings;
use super::roster::Old;
use super::run::{Books, Run};
use crate::model::{
    Error, HoldReason, InstanceId, NotApplied, PropertyChange, PropertyMap, Resource, Result, Step,
    Urn, Value,
};
use crate::provider::ReadRequest;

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

/// Compares records for one batch of deletes, and reads each object once. The caller holds a worker.
pub struct Inquiry<'r> {
    run: &'r Run,
    readings: Mutex<HashMap<InstanceId, Arc<OnceCell<SharedReading>>>>,
    /// What has forced a replace, by type, so that many records with one ID need few diffs.
    forcing: Mutex<HashMap<String, Vec<PropertyChange>>>,
}

/// `None` if a preview does not know the record or its provider well enough to read it.
type SharedReading = Option<Arc<Reading>>;

impl<'r> Inquiry<'r> {
    pub fn new(run: &'r Run) -> Self {
        Self { run, readings: Mutex::default(), forcing: Mutex::default() }
    }

    pub async fn ownership(&self, old: &Old, rivals: &[Old]) -> Ownership {
        let mut ownership = Ownership::Sole;
        for rival in rivals {
            match self.likeness(old, rival).await {
                Likeness::Same => return Ownership::Shared(rival.record.urn.clone()),
                Likeness::Unknown => ownership = Ownership::Doubtful(rival.record.urn.clone()),
                Likeness::Distinct => {}
            }
        }
        ownership
    }

    /// For a record that is about to go, among rivals that may be going at the same time: the last
    /// to let go of an object deletes it.
    pub async fn let_go(&self, old: &Old, rivals: &[Old]) -> Ownership {
        let mut found = Vec::new();
        for rival in rivals {
            found.push((rival, self.likeness(old, rival).await));
        }
        let Books { ledger, roster } = &mut *self.run.books();
        found.retain(|(rival, _)| {
            let has_it =
                |now: &Arc<Resource>| now.id == rival.record.id && !now.pending_replacement;
            !roster.let_go.contains(&rival.id) && ledger.record(rival.id).is_some_and(has_it)
        });
        roster.let_go.insert(old.id);
        let first = |wanted| {
            let rival = found.iter().find(|(_, likeness)| *likeness == wanted);
            rival.map(|(rival, _)| rival.record.urn.clone())
        };
        let shared = first(Likeness::Same).map(Ownership::Shared);
        shared.or_else(|| first(Likeness::Unknown).map(Ownership::Doubtful)).unwrap_or_default()
    }

    async fn likeness(&self, old: &Old, rival: &Old) -> Likeness {
        let selection = &self.run.selection;
        if selection.assumes_distinct(&old.record.urn) {
            return Likeness::Distinct;
        }
        if selection.assumes_same(&old.record.urn) || local_path(&old.record).is_some() {
            return Likeness::Same;
        }
        let (Some(ours), Some(theirs)) = (self.reading(old).await, self.reading(rival).await)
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
            let handler = Handler::Managed(self.run.recorded_session(old.id).await?);
            handler.diff(&old.record.urn, &old.record, &rival.record.inputs, &[]).await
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
        let run = self.run;
        let record = self.without_unknowns(record)?;
        let Ok(provider) = run.recorded_provider(*id) else {
            return Some(Reading::failed(&record, &PropertyMap::new()));
        };
        let settings = settings::of_place(&provider.record);
        if settings.values().any(Value::contains_unknown) {
            return None;
        }
        let request = ReadRequest {
            urn: &record.urn,
            id: &record.id,
            inputs: Some(&record.inputs),
            outputs: Some(&record.outputs),
            timeout: record.custom_timeouts.read,
            old_views: &run.views_of(*id),
        };
        let read =
            async { run.read_object(&run.providers.session(&provider).await?, request).await };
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
        (before.id == record.id).then_some(before)
    }
}

impl Run {
    /// The other records that may have the object which `old` would delete.
    pub fn rivals(&self, old: &Old, counts: impl Fn(&Old) -> bool) -> Vec<Old> {
        if !has_object_to_delete(&old.record) {
            return Vec::new();
        }
        let ledger = &self.books().ledger;
        let others = ledger.addresses().alike(&old.record).filter(|id| *id != old.id);
        let others = others.filter_map(|id| Some(Old { id, record: ledger.record(id)?.clone() }));
        others.filter(counts).collect()
    }

    /// Asks the providers on a worker of its own, if there is anything to ask.
    pub async fn ownership(
        &self,
        inquiry: &Inquiry<'_>,
        old: &Old,
        rivals: Vec<Old>,
    ) -> Result<Ownership> {
        if rivals.is_empty() {
            return Ok(Ownership::Sole);
        }
        self.scheduler.query(async { Ok(inquiry.ownership(old, &rivals).await) }).await
    }

    /// Reports why the old object of `step` cannot simply be deleted. A preview only warns, since
    /// the update may have an operator to ask.
    pub fn objection(&self, step: &Step, ownership: &Ownership) -> Option<Objection> {
        let old = step.old.as_ref()?;
        let promised = self.gate.reviewed(&step.key).and_then(|it| it.shared_with.as_ref());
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
        if self.info.preview {
            self.reporter.warn(Some(step.urn()), error.message_and_hint());
            return None;
        }
        if self.gate.on_deviation == OnDeviation::Hold {
            self.reporter.warn(Some(step.urn()), error.message_and_hint());
            return Some(Objection::Hold(hold));
        }
        self.reporter.error(Some(step.urn()), &error);
        Some(Objection::Refuse(NotApplied::MayBeShared(other.clone())))
    }
}

pub fn cannot_tell(old: &Resource, other: &Urn) -> Error {
    let (id, urn) = (&old.id, &old.urn);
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
