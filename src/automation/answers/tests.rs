use std::collections::BTreeSet;

use super::*;
use crate::model::{Answer, StackIdentity, Urn};
use crate::signing::SigningKey;

const GOLDEN: &str = include_str!("../../../tests/fixtures/store/answer-v1.json");
const RUN: &str = "20260301-120000-4f9c2a";

fn stack(name: &str) -> StackIdentity {
    StackIdentity {
        organization: "organization".into(),
        project: "shop".into(),
        stack: name.into(),
    }
}

fn key(name: &str) -> StepKey {
    Urn::new("dev", "shop", "x:y:Z", name).into()
}

/// The keys 1 and 2 are the lead's, 3 is the second's, and 4 is the requester's.
fn rules(needed: usize) -> ApprovalRules {
    let names = ["lead", "lead", "second", "requester"];
    let lines =
        (1..).zip(names).map(|(seed, name)| format!("{name} {}\n", SigningKey::from_seed(seed).1));
    let approvers = Some(Approvers::parse(&lines.collect::<String>()).unwrap());
    ApprovalRules {
        approvers,
        needed,
        requested_by: Some("requester".into()),
        ..Default::default()
    }
}

fn request(rules: &ApprovalRules) -> ApprovalRequest {
    ApprovalRequest { digest: "abc".into(), ..rules.request(RUN, Vec::new(), Timestamp::now()) }
}

fn approval(skipped: &[&str]) -> Answer {
    Answer::Approve { skipped: skipped.iter().map(|name| key(name)).collect::<BTreeSet<_>>() }
}

fn signed(statement: Statement, seed: u8) -> StoredAnswer {
    statement.signed_with(Some(&SigningKey::from_seed(seed).0)).unwrap()
}

/// What becomes of each answer, and then the verdict.
fn count(
    needed: usize,
    answers: impl FnOnce(&dyn Fn(Answer) -> Statement) -> Vec<StoredAnswer>,
) -> (Vec<String>, Option<Verdict>) {
    let rules = rules(needed);
    let (stack, request) = (stack("dev"), request(&rules));
    let mut count = Count::new(&rules, &stack, &request, Some([key("a"), key("b")].into()));
    let mut fates = Vec::new();
    for answer in answers(&|answer| Statement::new(&stack, &request, answer)) {
        fates.push(match count.take("", answer, Timestamp::now()) {
            Ok(counted) => format!("{} {}", counted.by, counted.count),
            Err(why) => why.to_string(),
        });
    }
    (fates, count.verdict())
}

#[test]
fn each_person_counts_once_and_the_requester_never() {
    let (fates, verdict) =
        count(2, |say| [1, 1, 2, 4].map(|seed| signed(say(approval(&[])), seed)).into());
    let doubled = "lead has given this answer already";
    assert_eq!(
        fates,
        ["lead 1", doubled, doubled, "requester requested this run, and cannot approve it"]
    );
    assert!(verdict.is_none());
}

#[test]
fn approvals_add_up_only_with_the_same_skips() {
    let differing = |say: &dyn Fn(Answer) -> Statement| {
        vec![signed(say(approval(&["a"])), 1), signed(say(approval(&[])), 3)]
    };
    assert!(count(2, differing).1.is_none());

    let (fates, verdict) =
        count(2, |say| [differing(say), vec![signed(say(approval(&["a"])), 3)]].concat());
    assert_eq!(fates, ["lead 1", "second 1", "second 2"]);
    let verdict = verdict.unwrap();
    assert_eq!(
        (verdict.answer, verdict.by),
        (approval(&["a"]), vec!["lead".into(), "second".into()])
    );
}

#[test]
fn a_signature_cannot_be_moved_or_stretched() {
    let (fates, verdict) = count(1, |say| {
        let changed = |change: &dyn Fn(&mut Statement)| {
            let mut statement = say(approval(&[]));
            change(&mut statement);
            signed(statement, 1)
        };
        let mut without_its_skip = signed(say(approval(&["a"])), 1);
        without_its_skip.statement = signed(say(approval(&[])), 1).statement;
        vec![
            changed(&|it| it.stack = stack("prod")),
            changed(&|it| it.run = "20260301-120000-000000".into()),
            changed(&|it| it.digest = "abd".into()),
            changed(&|it| it.answer = approval(&["c"])),
            without_its_skip,
            say(approval(&[])).signed_with(None).unwrap(),
            say(Answer::Reject { message: "no".into() }).signed_with(None).unwrap(),
        ]
    });
    let expected = [
        "it is for another run",
        "it is for another run",
        "it is not for what the run is asking now",
        "it skips a step that was not up for approval",
        "its signature is not for what it says",
        "it is not signed",
        "it is not signed",
    ];
    assert_eq!(fates, expected);
    assert!(verdict.is_none());
}

#[test]
fn one_rejection_outweighs_approvals_that_came_with_it_and_the_requester_may_give_it() {
    let rejection = Answer::Reject { message: "wrong branch".into() };
    let (_, verdict) =
        count(1, |say| vec![signed(say(approval(&[])), 1), signed(say(rejection.clone()), 4)]);
    assert_eq!(verdict.unwrap().answer, rejection);
}

#[test]
fn rules_that_nobody_could_meet_are_refused() {
    assert_eq!(rules(2).check(), Ok(()));
    let too_many =
        "the run is to have 3 approval(s), and the list has 2 approver(s) besides the requester";
    assert_eq!(rules(3).check().unwrap_err().message(), too_many);
    assert!(ApprovalRules { needed: 2, ..Default::default() }.check().is_err());
    assert!(
        ApprovalRules { requested_by: Some("other".into()), ..rules(1) }.has_unlisted_requester()
    );
}

#[test]
fn an_answer_of_version_1_still_counts() {
    let (fates, verdict) = count(1, |_| vec![StoredAnswer::parse(GOLDEN.as_bytes()).unwrap()]);
    assert_eq!((fates, verdict.unwrap().answer), (vec!["lead 1".into()], approval(&["a"])));
}
