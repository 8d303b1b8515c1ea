//! Takes one unwanted record out of the state, once nothing uses it.

use std::sync::Arc;

use super::{DeletePhase, PlannedDelete};
use crate::engine::apply::has_object_to_delete;
use crate::engine::gate::{Admission, OnDeviation};
use crate::engine::sharing::{Objection, objection};
use crate::engine::state::{Ledger, Old};
use crate::engine::stop::Stop;
use crate::model::{
    Error, FailureKind, HoldReason, NotApplied, Op, Operation, Result, StackFrame, Step, Urn,
};

impl DeletePhase<'_> {
    /// Whether the record is out of the way.
    pub(super) async fn remove(
        &self,
        delete: &PlannedDelete,
        pinned_by: Option<Urn>,
    ) -> Result<bool, Stop> {
        let PlannedDelete { old, step, is_approved, container, .. } = delete;
        let record = &old.record;
        let admission = match pinned_by {
            Some(user) if *is_approved => Admission::LeftOut(NotApplied::InUse(user)),
            Some(user) => {
                let skipped = self.gate.left_out(&step.key, Some(record));
                Admission::LeftOut(skipped.unwrap_or(NotApplied::InUse(user)))
            }
            None if !is_approved && self.is_protected(old, step) => return Ok(false),
            None => self.admit_delete(delete).await?,
        };
        let _worker = match admission {
            Admission::Run(worker) => worker,
            Admission::LeftOut(why) if *is_approved => {
                self.run.reporter.old_copy_stays(step, why);
                return Ok(false);
            }
            Admission::LeftOut(why) => {
                self.run.reporter.not_applied(step, why);
                return Ok(false);
            }
        };
        let outcome = |ledger: &mut Ledger| match container {
            Some(container) if *container != old.id => ledger.remove_with(old.id, *container),
            _ if has_object_to_delete(record) => ledger.remove(old.id),
            _ => ledger.release(old.id),
        };
        if record.pending_replacement {
            self.state.update(|tables| outcome(&mut tables.ledger));
            // A replaced provider's old copy was reported when its cascade got to it.
            if !(record.delete && *is_approved) {
                self.run.reporter.passed(step, Op::RemovePendingReplace, None);
            }
            return Ok(true);
        }
        let op = match (record.external, record.delete) {
            (true, true) => Op::DiscardReplaced,
            (true, false) => Op::Discard,
            (false, true) => Op::DeleteReplaced,
            (false, false) => Op::Delete,
        };
        let mut keeper = delete.ownership.shared_with();
        if keeper.is_none() {
            let candidates = self.sharing.candidates(old, |other| !other.record.external);
            let ownership = Box::pin(self.sharing.give_up(old, &candidates));
            keeper = self.run.scheduler.unless_halted(ownership).await?.shared_with();
        }
        match keeper {
            Some(other) => {
                self.executor.leave_object_to(&other, step, op, old, |ledger| ledger.remove(old.id))
            }
            // Boxed, since all that are ready wait above.
            None => {
                Box::pin(self.executor.delete(step, op, old, container.is_some(), outcome)).await?
            }
        }
        Ok(true)
    }

    async fn admit_delete(&self, delete: &PlannedDelete) -> Result<Admission, Stop> {
        let PlannedDelete { old, step, is_approved, ownership, .. } = delete;
        if !is_approved && let Some(why) = self.gate.left_out(&step.key, Some(&old.record)) {
            return Ok(Admission::LeftOut(why));
        }
        let doubt = if *is_approved { None } else { self.doubt(delete) };
        let is_left_out = doubt.is_some() && self.gate.on_deviation != OnDeviation::Hold;
        if is_left_out {
            return self.gatekeeper.admit(step, doubt).await;
        }
        // A cascade has already dealt with the object of a placeholder.
        let objected = if old.record.pending_replacement {
            None
        } else {
            objection(self.run, self.gate, step, ownership)
        };
        match objected {
            Some(Objection::Refuse(why)) => Ok(Admission::LeftOut(why)),
            Some(Objection::Hold(why)) => self.gatekeeper.admit(step, Some(why)).await,
            None if *is_approved => {
                // The step may be a replace, of which only the delete is left.
                let chain = self.run.reporter.forecast.after_deleting(step.urn());
                Ok(Admission::Run(Some(self.gatekeeper.unpaused_worker(chain).await?)))
            }
            None => self.gatekeeper.admit(step, doubt).await,
        }
    }

    /// Fails the run but not the phase, which carries on with what the resource does not need.
    fn is_protected(&self, Old { record, .. }: &Old, step: &Arc<Step>) -> bool {
        let is_protected = record.protect && !record.delete && !record.pending_replacement;
        let is_skipped = || self.gate.left_out(&step.key, Some(record)).is_some();
        if !is_protected || self.run.options.ignore_protect || is_skipped() {
            return false;
        }
        let error = Error::other("it cannot be deleted, because it is protected").with_hint(
            "remove `protect` in the program and update, or run `plumb state unprotect URN`",
        );
        self.run.reporter.started(step, Op::Delete);
        self.run.reporter.failed(step, Op::Delete, FailureKind::Clean, &error);
        true
    }

    /// A resource may be missing from the program only because an `apply` never ran.
    fn doubt(&self, delete: &PlannedDelete) -> Option<HoldReason> {
        let PlannedDelete { old, step, needs_failed, .. } = delete;
        let record = &old.record;
        if self.run.operation != Operation::Update
            || record.delete
            || record.urn.is_default_provider()
        {
            return None;
        }
        let declarations = &self.state.read().declarations;
        let follows_failure = || {
            let reviewed = self.gate.reviewed(&step.key).map(|reviewed| reviewed.action);
            record.stack_trace.iter().any(|frame| StackFrame::is_apply(&frame.source_position))
                || self.gate.has_approval() && reviewed != Some(step.action)
                || *needs_failed
        };
        let is_doubtful =
            declarations.skipped_a_create() || declarations.has_failures() && follows_failure();
        if is_doubtful { Some(HoldReason::MayBeUnregistered) } else { None }
    }
}
