//! Runs that are another process's, and the console's own once it is left alone.

use std::collections::BTreeSet;

use super::*;
use crate::console::message::{Following, Order};
use crate::model::{
    Answer, Approval, ApprovalRequest, Counted, Op, RunInfo, RunStatus, Signer, StepKey,
};

const RUN: &str = "20260301-120000-4f9c2a";

impl Rig {
    /// Attached to a run whose preview has come to the shop's plan.
    fn attached(status: RunStatus, can_steer: bool) -> Self {
        let mut rig = Self::reviewing();
        let mut info = RunInfo::new(identity("prod"), Operation::Update, rig.now);
        info.id = RUN.into();
        info.status = status;
        info.requested_by = Some("release@example.com".into());
        info.message = "Move the database".into();
        rig.keys("W").tell(StackMessage::Runs(Ok(vec![info.clone()]))).keys("enter");
        rig.hear(Following::Began { info: info.into(), can_steer });
        let plan = Arc::new(Plan::from(shop::plan()));
        let proposed = LogRecord::new(0, rig.now, Event::Proposed(plan.clone()));
        rig.hear(Following::Plan(proposed, PlanLayout::of(plan).into()));
        if status.is_under_way() {
            rig.hear(Following::CaughtUp);
        }
        rig.effects.retain(|it| !matches!(it, Effect::Stack(_, StackEffect::Steer(..))));
        rig
    }

    fn hear(&mut self, news: Following) -> &mut Self {
        let run = self.asked().rev().find_map(|effect| match effect {
            StackEffect::Attach { run, .. } => Some(*run),
            _ => None,
        });
        self.tell(ViewMessage::Following(run.unwrap(), news))
    }

    fn logs(&mut self, event: Event) -> &mut Self {
        self.records += 1;
        self.hear(Following::Record(LogRecord::new(self.records, self.now, event)))
    }

    fn asks(&mut self, digest: &str, held: &[&str]) -> &mut Self {
        let signers =
            ["lead", "second"].map(|name| Signer { name: name.into(), fingerprint: name.into() });
        self.logs(Event::Asked(ApprovalRequest {
            run: RUN.into(),
            digest: digest.into(),
            held: held.iter().map(|name| key_of(name)).collect(),
            needed: 2,
            until: self.now + SignedDuration::from_hours(1),
            requested_by: None,
            signers: Some(signers.into()),
        }))
    }

    fn is_approved(&mut self) -> &mut Self {
        let approval = Approval::new(Plan::from(shop::plan()).into(), &BTreeSet::new());
        self.logs(Event::Approved(approval.into()))
    }

    /// Each with its digest, and the first key to try.
    fn answers(&self) -> Vec<(&str, &Answer, &str)> {
        let answers = self.asked().filter_map(|effect| match effect {
            StackEffect::Order(_, Order::Answer { request, answer, signers }) => {
                Some((request.digest.as_str(), answer, signers.as_ref()?[0].as_str()))
            }
            _ => None,
        });
        answers.collect()
    }

    fn commands_sent(&self) -> usize {
        self.count(|effect| matches!(effect, StackEffect::Steer(..)))
    }
}

fn key_of(name: &str) -> StepKey {
    shop::step(name).key.clone()
}

fn without(name: &str) -> Answer {
    Answer::Approve { skipped: [key_of(name)].into() }
}

#[test]
fn a_second_reviewer_starts_from_the_skips_of_the_first_and_runs_nothing_here() {
    let mut rig = Rig::attached(RunStatus::Waiting, false).sized(120, 30);
    let runs = rig.count(|effect| matches!(effect, StackEffect::StartRun { .. }));
    let first = Counted {
        id: "1".into(),
        digest: "d1".into(),
        by: "lead".into(),
        answer: without("cache"),
        count: 1,
    };
    rig.asks("d1", &[]).logs(Event::Answered(first)).wait(60);
    insta::assert_snapshot!("waiting", rig.screen());
    assert!(rig.keys("a").screen().contains("Yours is signature 2 of 2"));
    rig.keys("p r o d enter");
    assert_eq!(rig.answers(), [("d1", &without("cache"), "second")]);
    assert_eq!(rig.count(|effect| matches!(effect, StackEffect::StartRun { .. })), runs);
    assert!(rig.effects.iter().any(|effect| matches!(effect, Effect::Ring)));
    assert_eq!(rig.app.title(), "plumb shop/prod: waiting for approval");
}

#[test]
fn a_dialog_answers_only_the_request_that_it_showed() {
    let mut rig = Rig::attached(RunStatus::Waiting, false);
    rig.asks("d1", &[]).keys("a p r o d").is_approved();
    rig.logs(Event::Held { step: shop::step("api"), approved: None, why: HoldReason::NotReviewed });
    assert!(
        rig.asks("d2", &["api"]).keys("enter").screen().contains("asking about something else")
    );
    assert_eq!(rig.answers(), []);

    rig.keys("space a y");
    assert_eq!(rig.answers(), [("d2", &without("api"), "lead")]);
}

#[test]
fn a_held_step_of_a_run_with_reviewers_is_not_decided_over_the_socket() {
    let mut rig = Rig::attached(RunStatus::Waiting, true);
    rig.asks("d1", &[]).is_approved();
    rig.logs(Event::Held { step: shop::step("api"), approved: None, why: HoldReason::Requested });
    assert_eq!(rig.keys("a y space").commands_sent(), 0);
}

#[test]
fn a_watcher_from_elsewhere_cannot_steer_and_nobody_cancels_by_leaving() {
    let held =
        || Event::Held { step: shop::step("api"), approved: None, why: HoldReason::Requested };
    let mut far = Rig::attached(RunStatus::Running, false);
    assert_eq!(far.is_approved().logs(held()).keys("a space p s ctrl-c").commands_sent(), 0);
    assert!(far.effects.iter().any(|effect| matches!(effect, Effect::Quit)));

    let mut near = Rig::attached(RunStatus::Running, true);
    assert_eq!(near.is_approved().logs(held()).keys("a p").commands_sent(), 2);
    assert!(near.keys("ctrl-c").screen().contains("Cancel this update?"));
    assert_eq!(near.keys("esc q").commands_sent(), 2);
    assert!(near.effects.iter().any(|effect| matches!(effect, Effect::Quit)));
}

#[test]
fn a_replay_opens_on_its_timeline_and_is_not_the_consoles_own_failure() {
    let mut rig = Rig::attached(RunStatus::Failed, false).sized(120, 30);
    rig.is_approved();
    for (name, op, seconds) in [("cache", Op::Create, 3), ("api", Op::Update, 9)] {
        let step = shop::step(name);
        rig.logs(Event::Started { step: step.clone(), op }).wait(seconds);
        rig.logs(Event::Finished { step, op, state: None });
    }
    rig.logs(Event::Error(Error::other("the program failed")));
    rig.logs(Event::Ended(Summary::without_steps(RunResult::Failed, false)));
    rig.hear(Following::Ended(Ok(RunStatus::Failed)));
    insta::assert_snapshot!("replay", rig.screen());
    assert_eq!(rig.app.outcome(None), Ok(None));
    assert!(!rig.effects.iter().any(|effect| matches!(effect, Effect::Ring)));
}

#[test]
fn an_idle_review_gives_the_lock_back_and_can_still_be_approved() {
    let mut rig = Rig::reviewing();
    let releases = |rig: &mut Rig| rig.count(|effect| matches!(effect, StackEffect::ReleaseLock));
    rig.tell(StackMessage::Lock(true)).wait(299).keys("j");
    assert_eq!(rig.app.next_change(), Some(SignedDuration::from_mins(5)));
    assert_eq!(releases(rig.wait(299)), 0);
    assert_eq!(releases(rig.wait(1)), 1);
    assert!(rig.screen().contains("approving takes it again"));
    let (_, request, is_locked) = rig.keys("a p r o d enter").run();
    assert!(is_locked && !request.preview);
}
