//! Takes one record of the sweep out of the state, once nothing uses it.

use std::sync::Arc;

use super::Doomed;
use crate::engine::admission::Admission;
use crate::engine::delete::has_object_to_delete;
use crate::engine::gate::OnDeviation;
use crate::engine::ledger::Ledger;
use crate::engine::roster::Old;
use crate::engine::run::Run;
use crate::engine::sharing::{Inquiry, Objection};
use crate::model::{
    Error, FailureKind, HoldReason, NotApplied, Op, Operation, Result, StackFrame, Step, Urn,
};

impl Run {
    /// Whether the record is out of the way.
    pub(super) async fn sweep_one(
        &self,
        doomed: &Doomed,
        pinned_by: Option<Urn>,
        inquiry: &Inquiry<'_>,
    ) -> Result<bool> {
        let Doomed { old, step, is_approved, carrier, .. } = doomed;
        let record = &old.record;
        let admission = match pinned_by {
            Some(user) => Admission::LeftOut(
                self.gate
                    .left_out(&step.key, Some(record))
                    .filter(|_| !is_approved)
                    .unwrap_or(NotApplied::InUse(user)),
            ),
            None if !is_approved && self.is_protected(old, step) => return Ok(false),
            None => self.admit_delete(doomed).await?,
        };
        let _worker = match admission {
            Admission::Run(worker) => worker,
            Admission::LeftOut(why) if *is_approved => {
                self.reporter.old_copy_stays(step, why);
                return Ok(false);
            }
            Admission::LeftOut(why) => {
                self.reporter.not_applied(step, why);
                return Ok(false);
            }
        };
        let outcome = |ledger: &mut Ledger| match carrier {
            Some(carrier) if *carrier != old.id => ledger.remove_with(old.id, *carrier),
            _ if has_object_to_delete(record) => ledger.remove(old.id),
            _ => ledger.release(old.id),
        };
        if record.pending_replacement {
            self.note(|books| outcome(&mut books.ledger));
            // A replaced provider's old copy was reported when its cascade got to it.
            if !(record.delete && *is_approved) {
                self.reporter.passed(step, Op::RemovePendingReplace, None);
            }
            return Ok(true);
        }
        let op = match (record.external, record.delete) {
            (true, true) => Op::DiscardReplaced,
            (true, false) => Op::Discard,
            (false, true) => Op::DeleteReplaced,
            (false, false) => Op::Delete,
        };
        let mut keeper = doomed.ownership.shared_with();
        if keeper.is_none() {
            let rivals = self.rivals(old, |rival| !rival.record.external);
            keeper =
                self.scheduler.unless_halted(inquiry.let_go(old, &rivals)).await?.shared_with();
        }
        match keeper {
            Some(other) => {
                self.leave_object_to(&other, step, op, old, |ledger| ledger.remove(old.id))
            }
            None => self.delete(step, op, old, carrier.is_some(), outcome).await?,
        }
        Ok(true)
    }

    async fn admit_delete(&self, doomed: &Doomed) -> Result<Admission<'_>> {
        let Doomed { old, step, is_approved, ownership, .. } = doomed;
        if !is_approved && let Some(why) = self.gate.left_out(&step.key, Some(&old.record)) {
            return Ok(Admission::LeftOut(why));
        }
        let doubt = if *is_approved { None } else { self.doubt(doomed) };
        let is_left_out = doubt.is_some() && self.gate.on_deviation != OnDeviation::Hold;
        if is_left_out {
            return self.admit(step, doubt).await;
        }
        // A cascade has already dealt with the object of a placeholder.
        let objection =
            if old.record.pending_replacement { None } else { self.objection(step, ownership) };
        match objection {
            Some(Objection::Refuse(why)) => Ok(Admission::LeftOut(why)),
            Some(Objection::Hold(why)) => self.admit(step, Some(why)).await,
            None if *is_approved => Ok(Admission::Run(Some(self.unpaused_worker().await?))),
            None => self.admit(step, doubt).await,
        }
    }

    /// Fails the run but not the sweep, which carries on with what the resource does not need.
    fn is_protected(&self, Old { record, .. }: &Old, step: &Arc<Step>) -> bool {
        let is_protected = record.protect && !record.delete && !record.pending_replacement;
        let is_skipped = || self.gate.left_out(&step.key, Some(record)).is_some();
        if !is_protected || self.options.ignore_protect || is_skipped() {
            return false;
        }
        let error = Error::other("it cannot be deleted, because it is protected").with_hint(
            "remove `protect` in the program and update, or run `plumb state unprotect URN`",
        );
        self.reporter.started(step, Op::Delete);
        self.reporter.failed(step, Op::Delete, FailureKind::Clean, &error);
        true
    }

    /// A resource may be missing from the program only because an `apply` never ran.
    fn doubt(&self, Doomed { old, step, needs_failed, .. }: &Doomed) -> Option<HoldReason> {
        let record = &old.record;
        if self.operation != Operation::Update || record.delete || record.urn.is_default_provider()
        {
            return None;
        }
        let books = self.books();
        let follows_failure = || {
            let reviewed = self.gate.reviewed(&step.key).map(|reviewed| reviewed.action);
            record.stack_trace.iter().any(|frame| StackFrame::is_apply(&frame.source_position))
                || self.gate.has_approval() && reviewed != Some(step.action)
                || *needs_failed
        };
        (books.roster.skipped_a_create || books.roster.has_failures && follows_failure())
            .then_some(HoldReason::MayBeUnregistered)
    }
}
