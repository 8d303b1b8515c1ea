//! Checks afterwards that a run in the history had the approvals that it needed.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{APPROVALS_KEY, ApprovalRules, Count, Statement, StoredAnswer, Verdict};
use crate::automation::attach::is_same_stack;
use crate::automation::{Attachment, Followed, Update};
use crate::model::{
    Answer, Approval, ApprovalRequest, Context, Decision, Error, Event, Result, StackIdentity,
    StepKey,
};
use crate::signing::Approvers;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions {
    pub approvers: Approvers,
    /// The least number of people, whatever the run itself asked for.
    pub needed: usize,
    /// The full name that the stack had when the run took place, if it has been renamed since.
    pub former_name: Option<String>,
}

impl VerifyOptions {
    pub fn new(approvers: Approvers) -> Self {
        Self { approvers, needed: 1, former_name: None }
    }
}

/// One request of a run, and who signed for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verified {
    pub run: String,
    /// Of the history.
    pub version: u64,
    pub digest: String,
    pub is_for_plan: bool,
    pub by: Vec<String>,
    pub requested_by: Option<String>,
    pub skipped: BTreeSet<StepKey>,
    /// Whether the run's log is still there as it was written, and shows what was signed.
    pub matches_log: bool,
}

pub async fn verify(
    stack: &StackIdentity,
    run: &str,
    update: &Update,
    log: Option<Attachment>,
    options: &VerifyOptions,
) -> Result<Vec<Verified>> {
    let stored = update.environment.get(APPROVALS_KEY).map_or("[]", String::as_str);
    let stored: Vec<StoredAnswer> =
        serde_json::from_str(stored).context("its approvals cannot be read")?;
    let mut by_request: IndexMap<_, Vec<_>> = IndexMap::new();
    for answer in stored {
        by_request.entry(answer.statement()?.digest).or_default().push(answer);
    }
    let mut verified = Vec::new();
    for answers in by_request.into_values() {
        verified.push(verify_request(stack, run, update, answers, options)?);
    }
    if !verified.iter().any(|it| it.is_for_plan) {
        return Err(Error::other("the history has no approval of its plan"));
    }
    if let Some(log) = log {
        compare_with_log(&verified, log).await?;
        for request in &mut verified {
            request.matches_log = true;
        }
    }
    Ok(verified)
}

/// Counts again as the run did, but by the verifier's list.
fn verify_request(
    stack: &StackIdentity,
    run: &str,
    update: &Update,
    answers: Vec<StoredAnswer>,
    options: &VerifyOptions,
) -> Result<Verified> {
    let first: Statement = answers[0].statement()?;
    let was_so_called = options.former_name == Some(first.stack.to_string());
    if !is_same_stack(&first.stack, stack) && !was_so_called {
        return Err(Error::other(format!("its approvals are for {}", first.stack))
            .with_hint("if the stack has been renamed since, pass that as --former-name"));
    }
    let rules = ApprovalRules {
        approvers: Some(options.approvers.clone()),
        needed: first.needed.max(options.needed),
        requested_by: first.requested_by.clone(),
        ..ApprovalRules::default()
    };
    // Only the log knows which steps were held, so any one stands for them.
    let held = if first.is_for_plan { Vec::new() } else { vec![stack.root_urn().into()] };
    let request = ApprovalRequest {
        digest: first.digest.clone(),
        needed: first.needed,
        ..rules.request(run, held, update.started)
    };
    let mut count = Count::new(&rules, &first.stack, &request, None);
    let mut reasons = String::new();
    for answer in answers {
        if let Err(why) = count.take("", answer, update.started) {
            reasons += &format!("\n  one does not count: {why}");
        }
    }
    let Some(Verdict { answer: Answer::Approve { skipped }, by, .. }) = count.verdict() else {
        let needed = rules.needed;
        return Err(Error::other(format!("it lacks {needed} valid approval(s){reasons}")));
    };
    Ok(Verified {
        run: run.to_owned(),
        version: update.version,
        digest: first.digest,
        is_for_plan: first.is_for_plan,
        by,
        requested_by: first.requested_by,
        skipped,
        matches_log: false,
    })
}

/// The plan and each held step that ran must have been signed as the log shows them.
async fn compare_with_log(verified: &[Verified], mut log: Attachment) -> Result<()> {
    let mut signed = None;
    let mut has_plan = false;
    loop {
        let event = match log.next().await? {
            Followed::Record(record) => record.event,
            Followed::CaughtUp => continue,
            Followed::Ended(_) if has_plan => return Ok(()),
            Followed::Ended(_) => return Err(Error::other("its log has no approved plan")),
        };
        let is_covered = match event {
            Event::Asked(request) => {
                signed =
                    verified.iter().find(|it| it.digest == request.digest).map(|it| (it, request));
                true
            }
            Event::Approved(approval) => {
                has_plan = true;
                signed
                    .as_ref()
                    .is_some_and(|(it, _)| it.is_for_plan && skips(&approval, &it.skipped))
            }
            Event::Decided { step, decision: Decision::Run } => {
                signed.as_ref().is_some_and(|(it, request)| {
                    request.held.contains(&step) && !it.skipped.contains(&step)
                })
            }
            _ => true,
        };
        if !is_covered {
            let message = "its signatures are good, but its log is not the one that was signed";
            return Err(Error::other(message));
        }
    }
}

fn skips(approval: &Approval, signed: &BTreeSet<StepKey>) -> bool {
    signed.iter().all(|key| approval.left_out(key).is_some())
}
