//! Counts the answers to one request. No I/O.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{ApprovalRules, Statement, StoredAnswer};
use crate::model::{Answer, ApprovalRequest, Counted, Error, Result, StackIdentity, StepKey};

/// Of a name or a message that comes from an answer.
const LONGEST_TEXT: usize = 2000;

pub struct Count<'c> {
    rules: &'c ApprovalRules,
    stack: &'c StackIdentity,
    request: &'c ApprovalRequest,
    /// The steps that an answer may skip. `None` if they are no longer known.
    offered: Option<HashSet<StepKey>>,
    counted: Vec<(Counted, StoredAnswer)>,
}

/// What enough people have agreed on.
#[derive(Debug)]
pub struct Verdict {
    pub answer: Answer,
    pub by: Vec<String>,
    pub proofs: Vec<StoredAnswer>,
}

impl<'c> Count<'c> {
    pub fn new(
        rules: &'c ApprovalRules,
        stack: &'c StackIdentity,
        request: &'c ApprovalRequest,
        offered: Option<HashSet<StepKey>>,
    ) -> Self {
        Self { rules, stack, request, offered, counted: Vec::new() }
    }

    /// Fails with the reason why the answer is ignored.
    pub fn take(&mut self, id: &str, stored: StoredAnswer, at: Timestamp) -> Result<Counted> {
        let statement = stored.statement()?;
        let by = self.author(&stored, &statement, at)?;
        self.check_subject(&statement)?;
        let mut answer = statement.answer;
        match &mut answer {
            Answer::Reject { message } => shorten(message),
            Answer::Approve { .. } if self.rules.is_requester(&by) => {
                return Err(Error::other(format!(
                    "{by} requested this run, and cannot approve it"
                )));
            }
            Answer::Approve { skipped } => {
                if self
                    .offered
                    .as_ref()
                    .is_some_and(|all| skipped.iter().any(|it| !all.contains(it)))
                {
                    return Err(Error::other("it skips a step that was not up for approval"));
                }
            }
        }
        if self.with_answer(&answer).any(|(earlier, _)| earlier.by == by) {
            return Err(Error::other(format!("{by} has given this answer already")));
        }
        let count = self.with_answer(&answer).count() + 1;
        let counted = Counted { id: id.to_owned(), digest: statement.digest, by, answer, count };
        self.counted.push((counted.clone(), stored));
        Ok(counted)
    }

    /// Approvals add up only if they skip the same steps. Among answers that came together, a
    /// rejection goes first.
    pub fn verdict(&self) -> Option<Verdict> {
        let mut answers = self.counted.iter().map(|(counted, _)| counted);
        let rejection = answers.clone().find(|it| matches!(it.answer, Answer::Reject { .. }));
        let answer =
            &rejection.or_else(|| answers.find(|it| it.count >= self.rules.needed))?.answer;
        let given = self.with_answer(answer);
        let (by, proofs) = given.map(|(it, proof)| (it.by.clone(), proof.clone())).unzip();
        Some(Verdict { answer: answer.clone(), by, proofs })
    }

    fn with_answer<'s>(
        &'s self,
        answer: &'s Answer,
    ) -> impl Iterator<Item = &'s (Counted, StoredAnswer)> {
        self.counted.iter().filter(move |(counted, _)| counted.answer == *answer)
    }

    fn author(
        &self,
        stored: &StoredAnswer,
        statement: &Statement,
        at: Timestamp,
    ) -> Result<String> {
        match (&self.rules.approvers, &stored.signature) {
            (Some(approvers), Some(signature)) => {
                Ok(approvers.check(stored.statement.as_bytes(), signature, at)?.0)
            }
            (Some(_), None) => Err(Error::other("it is not signed")),
            (None, _) => {
                let mut user = statement.user.clone();
                shorten(&mut user);
                Ok(format!("{user} (unverified)"))
            }
        }
    }

    fn check_subject(&self, statement: &Statement) -> Result<()> {
        let request = self.request;
        if statement.stack != *self.stack || statement.run != request.run {
            return Err(Error::other("it is for another run"));
        }
        let is_same_request = statement.digest == request.digest
            && statement.is_for_plan == request.is_for_plan()
            && statement.needed == request.needed
            && statement.requested_by == request.requested_by;
        if !is_same_request {
            return Err(Error::other("it is not for what the run is asking now"));
        }
        Ok(())
    }
}

fn shorten(text: &mut String) {
    text.truncate(text.floor_char_boundary(LONGEST_TEXT));
}
