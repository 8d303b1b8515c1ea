//! What a run asks its reviewers, and what they answer.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Event, StepKey};

/// A run has one of these open at a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApprovalRequest {
    pub run: String,
    /// The SHA-256 of the run's stored log up to and with this request. Each reader works it out
    /// from what it has read, so an answer is to what the reviewer was shown.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
    /// The steps that are held. Without any, the request is for the plan.
    pub held: Vec<StepKey>,
    /// How many people must give the same approval.
    pub needed: usize,
    pub until: Timestamp,
    pub requested_by: Option<String>,
    /// `None` if answers need no signature. It only helps a reviewer to choose a key: the run
    /// goes by its own list.
    pub signers: Option<Vec<Signer>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signer {
    pub name: String,
    /// As `ssh-keygen -l` prints it.
    pub fingerprint: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Answer {
    /// All that was asked for, less these steps and what needs them.
    Approve {
        skipped: BTreeSet<StepKey>,
    },
    Reject {
        message: String,
    },
}

/// An answer that the run has counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counted {
    /// What the answer is stored under.
    pub id: String,
    /// Of the request that it answers.
    pub digest: String,
    /// A name from the list of approvers or, without one, what the answer itself says.
    pub by: String,
    pub answer: Answer,
    /// How many people have given this same answer, with this one.
    pub count: usize,
}

impl ApprovalRequest {
    pub fn is_for_plan(&self) -> bool {
        self.held.is_empty()
    }

    /// The digest covers only what came before the request. So whatever would change the steps that
    /// a reviewer is shown ends it, be that the run's own doing or a forgery.
    pub(super) fn is_over_with(&self, event: &Event) -> bool {
        match event {
            Event::Answered(_) | Event::AnswerIgnored { .. } => false,
            Event::Diagnostic(_) | Event::PaceChanged(_) => false,
            _ if self.is_for_plan() => true,
            Event::Proposed(_) | Event::Approved(_) | Event::Began { .. } | Event::Ended(_) => true,
            _ => event.step().is_some_and(|key| self.held.contains(key)),
        }
    }
}
