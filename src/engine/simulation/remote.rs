//! The run as others see it: its log in a store that fails now and then, and reviewers who decide
//! held steps through that store, among answers that are torn, forged, late and doubled.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;

use super::invariants::CANARY;
use super::random::Random;
use crate::automation::answers::{Reviewers, Statement};
use crate::automation::log::stored::{Decoded, Decoder, Parsed};
use crate::automation::publish::{Destinations, Publisher};
use crate::automation::{ApprovalRules, Approvers, SigningKey};
use crate::engine::{Control, Decision};
use crate::model::{
    Answer, ApprovalRequest, Event, LogRecord, Operation, RunInfo, Scrubber, StackIdentity, StepKey,
};
use crate::store::{Memory, RunLogs, Verdict};

const APPROVERS: [u8; 2] = [1, 2];
const REQUESTER: u8 = 3;
const STRANGER: u8 = 4;

pub struct Remote {
    random: Random,
    stack: StackIdentity,
    publisher: Publisher,
    logs: RunLogs,
    count: Mutex<u64>,
    is_store_down: bool,
    /// Set if they decide. They are asked one thing at a time, and remember the last request.
    reviewers: Option<(Reviewers, tokio::sync::Mutex<Option<ApprovalRequest>>)>,
}

impl Remote {
    pub async fn start(
        random: &Random,
        stack: &StackIdentity,
        scrubber: &Scrubber,
        control: &Control,
    ) -> Self {
        let store = Memory::default();
        let logs = store.backend(&Memory::default()).await.run_logs(stack).unwrap();
        let is_store_down = random.one_in(8);
        let has_reviewers = !is_store_down && random.one_in(4);
        // Apart, since these writes come in no fixed order with the run's.
        let faults = Random::new(random.below(1 << 30) as u64);
        store.on_write(move |_, _| match faults.below(12) {
            _ if is_store_down => Verdict::Fail,
            0 => Verdict::Fail,
            1 => Verdict::LoseAnswer,
            _ => Verdict::Succeed,
        });
        if is_store_down {
            random.count("log: cannot be written");
        }

        let info = RunInfo::new(stack.clone(), Operation::Update, Timestamp::now());
        let destinations = Destinations { logs: Some(logs.clone()), local: None, hook: None };
        let publisher =
            Publisher::new(info, destinations, scrubber.clone(), control.clone(), has_reviewers);
        publisher.open("", Default::default());
        let mut reviewers = None;
        if has_reviewers {
            let asking = Reviewers::new(rules(), publisher.clone(), logs.clone(), Arc::new(drop));
            reviewers = Some((asking, Default::default()));
        }
        let (random, stack) = (random.clone(), stack.clone());
        Self { random, stack, publisher, logs, count: Mutex::new(0), is_store_down, reviewers }
    }

    pub fn log(&self, event: Event) {
        let mut count = self.count.lock().unwrap();
        self.publisher.push(&LogRecord::new(*count, Timestamp::now(), event));
        *count += 1;
    }

    /// What the run makes of an operator who wants `wanted`.
    pub async fn decide(&self, step: &StepKey, wanted: Decision) -> Decision {
        let Some((reviewers, latest)) = &self.reviewers else { return wanted };
        let mut latest = latest.lock().await;
        let earlier = latest.clone();
        let answering = async {
            let request = self.request_after(earlier.as_ref()).await;
            *latest = Some(request.clone());
            self.leave_bad_answers(&request, earlier.as_ref(), answer_for(step, opposite(wanted)))
                .await;
            for approver in APPROVERS {
                self.leave(self.signed(&request, answer_for(step, wanted), Some(approver))).await;
            }
        };
        let (skipped, ()) =
            tokio::join!(reviewers.ask(vec![step.clone()], [step.clone()].into()), answering);
        if skipped.unwrap().contains(step) { Decision::Skip } else { Decision::Run }
    }

    /// One approver really gives the `unwanted` answer. Any other that counted would decide.
    async fn leave_bad_answers(
        &self,
        request: &ApprovalRequest,
        earlier: Option<&ApprovalRequest>,
        unwanted: Answer,
    ) {
        let [first, second] = APPROVERS.map(Some);
        let real = self.signed(request, unwanted.clone(), first);
        self.leave(real.clone()).await;
        let (kind, bad) = match (self.random.below(6), earlier) {
            (0, Some(earlier)) => {
                let late = ApprovalRequest { digest: earlier.digest.clone(), ..request.clone() };
                ("late", self.signed(&late, unwanted, second))
            }
            (1, _) => ("doubled", real),
            (2, _) => ("a stranger's", self.signed(request, unwanted, Some(STRANGER))),
            (3, _) => ("the requester's", self.signed(request, unwanted, Some(REQUESTER))),
            (4, _) => ("unsigned", self.signed(request, unwanted, None)),
            _ => {
                let mut torn = self.signed(request, unwanted, second);
                torn.truncate(self.random.below(torn.len()));
                ("torn", torn)
            }
        };
        self.random.count(format!("answer: {kind}"));
        self.leave(bad).await;
    }

    fn signed(&self, request: &ApprovalRequest, answer: Answer, key: Option<u8>) -> Vec<u8> {
        let key = key.map(|seed| SigningKey::from_seed(seed).0);
        let stored = Statement::new(&self.stack, request, answer).signed_with(key.as_ref());
        stored.unwrap().to_bytes().unwrap()
    }

    async fn leave(&self, answer: Vec<u8>) {
        while self.logs.put_answer(&self.publisher.info().id, answer.clone().into()).await.is_err()
        {
        }
    }

    /// As a watcher who starts afresh each time, and is slow about it.
    async fn request_after(&self, earlier: Option<&ApprovalRequest>) -> ApprovalRequest {
        loop {
            tokio::time::sleep(Duration::from_secs(3)).await;
            let latest =
                self.read().await.into_iter().rev().find_map(|record| match record.event {
                    Event::Asked(request) => Some(request),
                    _ => None,
                });
            if let Some(request) = latest.filter(|latest| Some(latest) != earlier) {
                return request;
            }
        }
    }

    /// The whole log, unless it could not be stored.
    pub async fn finish(&self) -> Option<Vec<LogRecord>> {
        let warnings = self.publisher.close(None).await;
        assert!(!self.is_store_down || !warnings.is_empty(), "nobody hears that the log is lost");
        let records = self.read().await;
        if warnings.is_empty() { Some(records) } else { None }
    }

    async fn read(&self) -> Vec<LogRecord> {
        let id = self.publisher.info().id;
        let mut decoder = Decoder::default();
        let mut records = Vec::new();
        for number in 0..self.logs.segment_count(&id).await.unwrap() {
            let segment = self.logs.segment(&id, number).await.unwrap().unwrap();
            let text = String::from_utf8(zstd::decode_all(&segment[..]).unwrap()).unwrap();
            assert!(!text.contains(CANARY), "a secret is in the stored log: {text}");
            for decoded in decoder.take(Parsed::of(&segment).unwrap()).unwrap() {
                if let Decoded::Record(record) = decoded {
                    records.push(record);
                }
            }
        }
        records
    }
}

fn rules() -> ApprovalRules {
    let line = |seed: &u8| format!("person-{seed} {}\n", SigningKey::from_seed(*seed).1);
    let list: String = APPROVERS.iter().chain([&REQUESTER]).map(line).collect();
    ApprovalRules {
        approvers: Some(Approvers::parse(&list).unwrap()),
        needed: APPROVERS.len(),
        requested_by: Some(format!("person-{REQUESTER}")),
        ..ApprovalRules::default()
    }
}

fn answer_for(step: &StepKey, decision: Decision) -> Answer {
    match decision {
        Decision::Run => Answer::Approve { skipped: BTreeSet::new() },
        Decision::Skip => Answer::Approve { skipped: [step.clone()].into() },
    }
}

fn opposite(decision: Decision) -> Decision {
    if decision == Decision::Run { Decision::Skip } else { Decision::Run }
}
