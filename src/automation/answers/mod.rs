//! Approvals that come through the backend: what a reviewer leaves there, and what a run makes of it.

mod count;
mod statement;
#[cfg(test)]
mod tests;
mod verify;
mod wait;

use std::time::Duration;

use jiff::Timestamp;

use self::count::{Count, Verdict};
pub(crate) use self::statement::Statement;
use self::statement::StoredAnswer;
pub(super) use self::verify::verify;
pub use self::verify::{Verified, VerifyOptions};
pub(crate) use self::wait::Reviewers;
use crate::model::{ApprovalRequest, Error, ErrorKind, Result, Signer, StepKey};
use crate::signing::{Approvers, Person};

/// Among the details of a history entry.
pub(super) const RUN_KEY: &str = "plumb.run";
pub(super) const APPROVED_BY_KEY: &str = "plumb.approvedBy";
pub(super) const REQUESTED_BY_KEY: &str = "plumb.requestedBy";
pub(super) const APPROVALS_KEY: &str = "plumb.approvals";

/// Whose word a run waits for, on its plan and on each step that is held later.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ApprovalRules {
    /// Without them, anyone who can write to the backend can answer.
    pub approvers: Option<Approvers>,
    /// How many people must give the same approval. One rejection is enough.
    pub needed: usize,
    /// This person's approval does not count.
    pub requested_by: Option<String>,
    /// For each request.
    pub timeout: Duration,
}

impl Default for ApprovalRules {
    fn default() -> Self {
        Self { approvers: None, needed: 1, requested_by: None, timeout: Duration::from_secs(3600) }
    }
}

impl ApprovalRules {
    /// Refuses rules that nobody could meet.
    pub fn check(&self) -> Result<()> {
        let refuse = |message: String| Err(Error::new(ErrorKind::Usage, message));
        let Some(signers) = self.signers(Timestamp::now()) else {
            return match self.needed {
                1 => Ok(()),
                _ => refuse("approvals can be counted only with a list of approvers".into()),
            };
        };
        let mut people: Vec<_> = signers.into_iter().map(|signer| signer.name).collect();
        people.sort_unstable();
        people.dedup();
        people.retain(|name| !self.is_requester(name));
        if !(1..=people.len()).contains(&self.needed) {
            let besides = if self.requested_by.is_some() { " besides the requester" } else { "" };
            let (needed, listed) = (self.needed, people.len());
            return refuse(format!(
                "the run is to have {needed} approval(s), and the list has {listed} approver(s){besides}"
            ));
        }
        Ok(())
    }

    /// Whether the requester is named, but by none of the approvers' names.
    pub fn has_unlisted_requester(&self) -> bool {
        let Some(signers) = self.signers(Timestamp::now()) else { return false };
        self.requested_by.is_some() && !signers.iter().any(|it| self.is_requester(&it.name))
    }

    fn is_requester(&self, name: &str) -> bool {
        match (&self.requested_by, &self.approvers) {
            (Some(requester), Some(list)) => list.is_called(&Person(name.to_owned()), requester),
            _ => false,
        }
    }

    fn signers(&self, at: Timestamp) -> Option<Vec<Signer>> {
        Some(self.approvers.as_ref()?.signers(at))
    }

    /// Its digest is known once it is in the log.
    pub(crate) fn request(&self, run: &str, held: Vec<StepKey>, now: Timestamp) -> ApprovalRequest {
        let mut signers = self.signers(now);
        // A reviewer who has several of the keys signs with the first that is of use.
        if let Some(signers) = &mut signers {
            signers.sort_by_cached_key(|signer| self.is_requester(&signer.name));
        }
        ApprovalRequest {
            run: run.to_owned(),
            digest: String::new(),
            held,
            needed: self.needed,
            until: now.checked_add(self.timeout).unwrap_or(Timestamp::MAX),
            requested_by: self.requested_by.clone(),
            signers,
        }
    }
}
