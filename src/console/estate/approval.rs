//! The dialogs that approve all of an estate's plans, or answer all of its waiting jobs.

use std::sync::Arc;

use super::members::Members;
use super::{EstateIntent, Task, refuse};
use crate::automation::{EstateReport, Request, Review, Schedule};
use crate::console::dialogs::{Prompt, Question};
use crate::console::intent::Intent;
use crate::console::widgets::{Prose, words};
use crate::model::{Answer, Plan, Result};

/// Starts nothing: a member runs once its screen is given its request.
pub fn schedule(
    members: &Members,
    request: &Request,
    preview: &EstateReport,
) -> Result<(Schedule, Vec<Option<Request>>)> {
    let review = |member, _: &Arc<Plan>| {
        Review::Hold(members.get(member).map(|it| it.approval()).unwrap_or_default())
    };
    Schedule::for_plans(members.estate, request, preview, review)
}

pub fn propose(members: &Members, request: &Request, preview: &EstateReport) -> Vec<Task> {
    let (schedule, requests) = match schedule(members, request, preview) {
        Ok(scheduled) => scheduled,
        Err(error) => return refuse(error.message()),
    };
    let outlook = schedule.report();
    let mut body = Prose::default();
    let mut left_out = Prose::default();
    let mut is_grave = false;
    for place in outlook.order() {
        if let (Some(request), Some(member)) = (&requests[place], members.get(place)) {
            let (account, is_own_grave) =
                member.account(request.check_readers().err().map(|it| it.message().to_owned()));
            body.gap().append(member.nameplate()).append(account);
            is_grave |= is_own_grave;
        } else if outlook.members[place].standing.blocks() {
            let why = outlook.why_not(place).unwrap_or_default();
            left_out.item(
                ("⊘ ", "op.skipped"),
                format!("{}: {why}", members.name(place)),
                "warning",
            );
        }
    }
    let running = requests.iter().flatten().count();
    if running == 0 {
        return refuse("No stack has anything to do");
    }
    body.gap().append(left_out);
    body.gap().say(
        "A step that differs from this plan is held. A stack that fails stops those that need it, \
         and so does a skipped step that would have changed an output.",
        "muted",
    );
    let title =
        format!("Approve this {} of {}?", request.operation.noun(), words::count(running, "stack"));
    let plans = preview.members.iter().map(|member| member.plan.clone()).collect();
    ask(
        members,
        Question::new(title, body, "approve", Intent::Estate(EstateIntent::Apply(plans))),
        is_grave,
    )
}

pub fn propose_answers(members: &Members) -> Vec<Task> {
    let mut body = Prose::default();
    let mut answers = Vec::new();
    let mut is_grave = false;
    for (place, member) in members.all() {
        let (Some(asking), Some(run)) = (member.asking(), member.attached()) else { continue };
        let job = format!("The {} for {}", run.operation.noun(), run.who());
        body.gap().append(member.nameplate()).say(job, "muted").append(asking.account);
        is_grave |= asking.is_grave;
        answers.push((place, asking.digest, asking.answer));
    }
    if answers.is_empty() {
        return refuse("No job is waiting for approval");
    }
    let title = format!("Approve {}?", words::count(answers.len(), "job"));
    ask(
        members,
        Question::new(title, body, "approve", Intent::Estate(EstateIntent::Answer(answers))),
        is_grave,
    )
}

pub fn propose_rejection(members: &Members) -> Vec<Task> {
    let asking: Vec<_> = members
        .all()
        .filter_map(|(place, member)| Some((place, member.asking()?.digest)))
        .collect();
    if asking.is_empty() {
        return refuse("No job is waiting for approval");
    }
    let title = format!("Reject {}", words::count(asking.len(), "job"));
    let answers = move |message: String| {
        let rejection = |(place, digest): &(usize, String)| {
            (*place, digest.clone(), Answer::Reject { message: message.clone() })
        };
        Intent::Estate(EstateIntent::Answer(asking.iter().map(rejection).collect()))
    };
    vec![Task::Open(
        Prompt::new(title, "No further step will run. Say why, for whoever started them.", answers)
            .into(),
    )]
}

fn ask(members: &Members, question: Question, is_grave: bool) -> Vec<Task> {
    let question =
        if is_grave { question.confirmed_by_typing(members.estate.name()) } else { question };
    vec![Task::Open(question.into())]
}
