//! Answering a run that waits for approval, of its plan or of held steps.

use std::collections::BTreeSet;

use super::deployment::Deployment;
use super::{approval, holds};
use crate::console::dialogs::{Prompt, Question};
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::{Order, StackEffect};
use crate::console::stack::steps::Row;
use crate::console::stack::view::Context;
use crate::console::widgets::{Prose, words};
use crate::model::{Answer, ApprovalRequest, Counted, Error, Event, StepKey, shell_word};

/// Takes in an event that the table has had already.
pub fn follow(deployment: &mut Deployment, event: &Event, cx: &mut Context) {
    let Some(attached) = &mut deployment.attached else { return };
    match event {
        Event::Asked(_) => {
            attached.has_reviewers = true;
            if attached.is_live {
                cx.ring();
            }
        }
        Event::Answered(counted) => {
            attached.answers.push(counted.clone());
            if attached.is_live {
                cx.tell(in_words(counted));
            }
            attached.own_answer.take_if(|own| *own == counted.id);
            adopt_skips(deployment, counted);
        }
        Event::AnswerIgnored { id, why } if attached.own_answer.as_ref() == Some(id) => {
            attached.own_answer = None;
            cx.report(&Error::other(format!("the run ignores your answer: {why}")), None);
        }
        _ => {}
    }
}

pub fn in_words(counted: &Counted) -> String {
    let by = &counted.by;
    match &counted.answer {
        Answer::Approve { skipped } if skipped.is_empty() => format!("{by} approved"),
        Answer::Approve { skipped } => {
            let names = words::some_of(skipped.iter().map(|key| key.urn.name()));
            format!("{by} approved, without {names}")
        }
        Answer::Reject { message } if message.is_empty() => format!("{by} rejected it"),
        Answer::Reject { message } => format!("{by} rejected it: {message}"),
    }
}

/// Approvals add up only with the same skips, so the next reviewer starts from the last one's.
fn adopt_skips(deployment: &mut Deployment, counted: &Counted) {
    let (Some(request), Answer::Approve { skipped }) = (deployment.open_request(), &counted.answer)
    else {
        return;
    };
    if !chosen_skips(deployment, request).is_empty() {
        return;
    }
    if request.is_for_plan() {
        let plan = &deployment.table.layout().plan;
        let steps = skipped.iter().filter_map(|key| Some((key.clone(), plan.get(key)?.clone())));
        deployment.marks.skipped.extend(steps);
        deployment.show_marks();
    } else {
        let rows: Vec<_> =
            skipped.iter().filter_map(|key| deployment.table.index_of(key)).collect();
        deployment.table.mark_skipped(&rows, true);
    }
}

fn chosen_skips(deployment: &Deployment, request: &ApprovalRequest) -> BTreeSet<StepKey> {
    if request.is_for_plan() {
        return deployment.marks.withheld(deployment.table.layout());
    }
    let skipped = held_rows(deployment, request).filter(|row| row.left_out().is_some());
    skipped.map(|row| row.step().key.clone()).collect()
}

fn held_rows<'d>(
    deployment: &'d Deployment,
    request: &'d ApprovalRequest,
) -> impl Iterator<Item = Row<'d>> {
    let table = &deployment.table;
    request.held.iter().filter_map(|key| Some(table.row(table.index_of(key)?)))
}

/// Marks the held steps among `chosen` to be skipped by the answer, or brings them back.
pub fn toggle_held(deployment: &mut Deployment, chosen: &[usize], cx: &mut Context) {
    let Some(request) = deployment.open_request() else { return };
    let chosen: BTreeSet<_> = chosen.iter().collect();
    let rows: Vec<_> =
        held_rows(deployment, request).filter(|row| chosen.contains(&row.index)).collect();
    if rows.is_empty() {
        return cx.refuse("The run is not asking about that step");
    }
    let is_skipped = rows.iter().any(|row| row.left_out().is_none());
    let rows: Vec<_> = rows.iter().map(|row| row.index).collect();
    deployment.table.mark_skipped(&rows, is_skipped);
    cx.tell(format!("{} sends the answer", cx.key(Command::RunHeld)));
}

pub fn propose(deployment: &Deployment, cx: &mut Context) {
    let Some(request) = deployment.open_request() else {
        return cx.refuse("This run is not waiting for approval");
    };
    let answer = marked_answer(deployment, request);
    let standing = standing(deployment, request, &answer);
    let intent = Intent::Answer(request.digest.clone(), answer);
    if request.is_for_plan() {
        return cx.ask(approval::question(deployment, standing, intent, cx));
    }
    let (mut body, is_grave) = account_of_held(deployment, request, cx);
    body.gap().append(standing);
    let title = format!("Answer for {}?", words::count(request.held.len(), "held step"));
    let question = Question::new(title, body, "approve", intent);
    if is_grave {
        cx.ask(question.confirmed_by_typing(cx.stack.info.name()));
    } else {
        cx.ask(question);
    }
}

pub fn marked_answer(deployment: &Deployment, request: &ApprovalRequest) -> Answer {
    Answer::Approve { skipped: chosen_skips(deployment, request) }
}

/// As [`approval::account`].
pub fn account_of_held(
    deployment: &Deployment,
    request: &ApprovalRequest,
    cx: &Context,
) -> (Prose, bool) {
    let (skipped, running): (Vec<_>, Vec<_>) =
        held_rows(deployment, request).partition(|row| row.left_out().is_some());
    let mut body = Prose::default();
    for (heading, rows) in [("Runs", &running), ("Leaves out", &skipped)] {
        if !rows.is_empty() {
            body.gap().say(heading, "title").append(holds::reasons(rows, cx.stack));
        }
    }
    let is_grave = |row: &Row| {
        row.action().is_destructive() || (cx.stack.is_production && row.risk().is_some())
    };
    (body, running.iter().any(is_grave))
}

/// Who else has answered, and what this answer would add.
pub fn standing(deployment: &Deployment, request: &ApprovalRequest, answer: &Answer) -> Prose {
    let mut prose = Prose::default();
    let mut count = 1;
    for earlier in deployment.table.state().present_answers() {
        if earlier.answer == *answer {
            count += 1;
            prose.item(("✓ ", "success"), in_words(earlier), "text");
        } else {
            let warning = format!("{}. That does not add up with other skips.", in_words(earlier));
            prose.item(("⚠ ", "warning"), warning, "warning");
        }
    }
    let what = if request.signers.is_some() { "signature" } else { "approval" };
    let digest = &request.digest[..request.digest.floor_char_boundary(12)];
    prose.say(
        format!("Yours is {what} {count} of {}, on the digest {digest}…", request.needed),
        "muted",
    );
    prose
}

pub fn reject(deployment: &Deployment, cx: &mut Context) {
    let Some(request) = deployment.open_request() else { return };
    let digest = request.digest.clone();
    let body = "No further step will run. Say why, for whoever started it.";
    let answer = move |message| Intent::Answer(digest.clone(), Answer::Reject { message });
    cx.prompt(Prompt::new(format!("Reject this {}", deployment.noun()), body, answer));
}

/// `digest` names the request that the dialog showed, so that no later one can be answered by it.
pub fn send(deployment: &Deployment, digest: &str, answer: Answer, cx: &mut Context) {
    let (Some(attached), Some(request)) = (&deployment.attached, deployment.open_request()) else {
        return cx.refuse("The run has stopped waiting");
    };
    if request.digest != digest {
        return cx.refuse("The run is asking about something else by now");
    }
    if request.signers.is_some() {
        cx.tell("Signing; a security key may want a touch");
    }
    let signers = deployment.table.state().signers_to_try();
    let order = Order::Answer { request: request.clone().into(), answer, signers };
    cx.emit(StackEffect::Order(attached.run, order));
}

/// The command that gives the answer which is marked, in parts that each stand on a line.
pub fn command(deployment: &Deployment) -> Option<Vec<String>> {
    let request = deployment.open_request()?;
    let stack = shell_word(&deployment.attached.as_ref()?.info.stack);
    let mut parts = vec![format!("plumb approve {} --stack {stack}", shell_word(&request.run))];
    for key in chosen_skips(deployment, request) {
        parts.push(format!("--skip {}", shell_word(&key.urn)));
    }
    parts.push(format!("--digest {}", request.digest));
    Some(parts)
}
