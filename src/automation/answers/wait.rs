//! A run's side: asks, looks for answers in the backend, and keeps those that decided.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::{APPROVALS_KEY, APPROVED_BY_KEY, ApprovalRules, Count, REQUESTED_BY_KEY};
use super::{StoredAnswer, Verdict};
use crate::automation::publish::Publisher;
use crate::model::{Answer, Error, ErrorKind, Event, EventSink, Result, StepKey};
use crate::store::{Lease, RunLogs};

/// With the heartbeats of the log and of a lock, this keeps a waiting run under a request a second.
const POLL: Duration = Duration::from_millis(1500);
/// Past this many, answers are ignored without a word in the log.
const MOST_NOTICES: usize = 100;

pub struct Reviewers {
    rules: ApprovalRules,
    publisher: Publisher,
    logs: RunLogs,
    events: EventSink,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// The names of the answers that have been read.
    seen: HashSet<String>,
    notices: usize,
    approvers: Vec<String>,
    proofs: Vec<StoredAnswer>,
}

impl Reviewers {
    pub fn new(
        rules: ApprovalRules,
        publisher: Publisher,
        logs: RunLogs,
        events: EventSink,
    ) -> Self {
        Self { rules, publisher, logs, events, memory: Mutex::default() }
    }

    /// Returns which of the `offered` steps are skipped. A rejection or a timeout is an error of the
    /// kind [`ErrorKind::NotApproved`].
    pub async fn ask(
        &self,
        held: Vec<StepKey>,
        offered: HashSet<StepKey>,
    ) -> Result<BTreeSet<StepKey>> {
        let info = self.publisher.info();
        let subject = if held.is_empty() { "the plan" } else { "what was held" };
        let request = self.rules.request(&info.id, held, Timestamp::now());
        let asking = async {
            let request = self.publisher.ask(request).await?;
            (self.events)(Event::Asked(request.clone()));
            self.publisher.announce_wait(Some(&request), self.events.clone());
            let mut count = Count::new(&self.rules, &info.stack, &request, Some(offered));
            Ok(self.poll(&info.id, &mut count).await)
        };
        let Ok(verdict) = timeout(self.rules.timeout, asking).await else {
            let time = SignedDuration::try_from(self.rules.timeout).unwrap_or_default();
            let message = format!("timed out: {subject} was not approved within {time:#}");
            return Err(Error::new(ErrorKind::NotApproved, message));
        };
        let verdict: Result<Verdict> = verdict;
        let Verdict { answer, by, proofs } = verdict?;
        match answer {
            Answer::Approve { skipped } => {
                self.keep(by, proofs);
                Ok(skipped)
            }
            Answer::Reject { message } => {
                let reason = if message.is_empty() { message } else { format!(": {message}") };
                let message = format!("{} rejected {subject}{reason}", by.join(", "));
                Err(Error::new(ErrorKind::NotApproved, message))
            }
        }
    }

    /// Has the history say who approved what.
    pub async fn add_to_history(&self, lease: &dyn Lease) {
        let (approvers, proofs) = {
            let memory = self.memory.lock();
            (memory.approvers.join(", "), serde_json::to_string(&memory.proofs))
        };
        lease.add_detail(APPROVED_BY_KEY, approvers).await;
        lease.add_detail(APPROVALS_KEY, proofs.unwrap_or_default()).await;
        if let Some(requester) = &self.rules.requested_by {
            lease.add_detail(REQUESTED_BY_KEY, requester.clone()).await;
        }
    }

    fn keep(&self, by: Vec<String>, proofs: Vec<StoredAnswer>) {
        let mut memory = self.memory.lock();
        memory.proofs.extend(proofs);
        for name in by {
            if !memory.approvers.contains(&name) {
                memory.approvers.push(name);
            }
        }
        self.publisher.note_approvers(memory.approvers.clone());
    }

    /// A backend that is away is waited for as long as a reviewer is.
    async fn poll(&self, run: &str, count: &mut Count<'_>) -> Verdict {
        loop {
            sleep(POLL).await;
            // An answer that could not be fetched may be a rejection.
            match self.read_new_answers(run, count).await {
                Err(error) => tracing::warn!("cannot look for answers: {error}"),
                Ok(()) => {
                    if let Some(verdict) = count.verdict() {
                        return verdict;
                    }
                }
            }
        }
    }

    async fn read_new_answers(&self, run: &str, count: &mut Count<'_>) -> Result<()> {
        for id in self.logs.answer_names(run).await? {
            if self.memory.lock().seen.contains(&id) {
                continue;
            }
            let bytes = self.logs.answer(run, &id).await?;
            let taken =
                StoredAnswer::parse(&bytes).and_then(|it| count.take(&id, it, Timestamp::now()));
            let mut memory = self.memory.lock();
            memory.seen.insert(id.clone());
            match taken {
                Ok(counted) => (self.events)(Event::Answered(counted)),
                Err(_) if memory.notices == MOST_NOTICES => {}
                Err(why) => {
                    memory.notices += 1;
                    (self.events)(Event::AnswerIgnored { id, why: why.to_string() });
                }
            }
        }
        Ok(())
    }
}
