//! Which of the sweep's records leave their objects to a record that stays.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::try_join_all;

use super::{Inquiry, Ownership};
use crate::engine::roster::Old;
use crate::engine::run::Run;
use crate::model::{InstanceId, Instances, Result, Step, StepKey};

impl Run {
    /// A record that the result lacks has its object to itself. `order` has the sweep's edges.
    pub async fn ownerships(
        &self,
        inquiry: &Inquiry<'_>,
        unwanted: &[Old],
        order: &Instances,
    ) -> Result<HashMap<InstanceId, Ownership>> {
        let has_rivals = |old: &&Old| !self.rivals(old, |_| true).is_empty();
        let contested: Vec<_> = unwanted.iter().filter(has_rivals).collect();
        if contested.is_empty() {
            return Ok(HashMap::new());
        }
        let staying = self.staying(unwanted, order);
        let keeps_object = |rival: &Old| {
            staying.contains(&rival.id) || rival.record.retain_on_delete && !rival.record.external
        };
        let mut inquiries = Vec::new();
        for old in contested.into_iter().filter(|old| !staying.contains(&old.id)) {
            let rivals = self.rivals(old, keeps_object);
            inquiries.push(async move {
                self.ownership(inquiry, old, rivals).await.map(|found| (old.id, found))
            });
        }
        Ok(try_join_all(inquiries).await?.into_iter().collect())
    }

    /// What is wanted, protected or skipped, and all that those use.
    fn staying(&self, unwanted: &[Old], order: &Instances) -> HashSet<InstanceId> {
        let may_go = |Old { record, .. }: &&Old| {
            let is_protected = record.protect && !record.delete && !self.options.ignore_protect;
            !is_protected && self.gate.left_out(&StepKey::of(record), Some(record)).is_none()
        };
        let going: HashSet<_> = unwanted.iter().filter(may_go).map(|old| old.id).collect();
        let kept =
            order.iter().filter(|(id, it)| !going.contains(id) && it.record.view_of.is_none());
        order.needed_by(kept.map(|(id, _)| id))
    }

    /// A replace was announced before its new object could be compared with the old one.
    pub fn mark_replace_as_shared(&self, key: &StepKey, ownership: &Ownership) {
        let Ownership::Shared(other) = ownership else { return };
        let plan = &mut self.reporter.tally().plan;
        if let Some(planned) = plan.get(key) {
            let marked = Step { shared_with: Some(other.clone()), ..Step::clone(planned) };
            plan.insert(Arc::new(marked));
        }
    }
}
