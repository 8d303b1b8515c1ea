//! What a run asks of its reviewers and what they answer, as text.

use super::message::Message;
use super::{Listing, counted};
use crate::automation::attach_command;
use crate::cli::output;
use crate::model::{
    Answer, ApprovalRequest, Counted, Event, Result, RunState, StackIdentity, shell_word, subject,
};

/// `run` has taken the event in already.
pub(super) fn describe(event: &Event, run: &RunState, stack: &StackIdentity) -> Option<String> {
    match event {
        Event::Asked(request) => Some(invitation(request, stack)),
        Event::Answered(counted) => Some(answer(counted, run.request.as_ref()?)),
        Event::AnswerIgnored { why, .. } => Some(format!("An answer is ignored: {why}")),
        Event::Approved(_) if !run.answers.is_empty() => Some(String::new()),
        _ => None,
    }
}

fn invitation(request: &ApprovalRequest, stack: &StackIdentity) -> String {
    let ApprovalRequest { run, digest, until, .. } = request;
    let what = match request.held.len() {
        0 => "the plan".to_owned(),
        count => counted(count, "held step"),
    };
    let who = match &request.signers {
        Some(_) => format!("It takes {}.", counted(request.needed, "signature")),
        None => "Anyone who can write to the backend can answer.".to_owned(),
    };
    let attach = attach_command(run, stack);
    format!(
        "Waiting for approval of {what}, until {until:.0}. {who}\n  \
         review:   {attach}\n  \
         approve:  {}\n  \
         reject:   {}\n  \
         digest:   {digest}",
        attach.replacen("attach", "approve", 1),
        attach.replacen("attach", "reject", 1),
    )
}

pub(in crate::cli) fn answer(given: &Counted, request: &ApprovalRequest) -> String {
    let by = &given.by;
    let Answer::Approve { skipped } = &given.answer else { return format!("Rejected by {by}") };
    let mut text = format!("Approved by {by}: {} of {}", given.count, request.needed);
    if !skipped.is_empty() {
        let flags = skipped.iter().map(|key| format!(" --skip {}", shell_word(&key.urn)));
        text += &format!(", with{}", flags.collect::<String>());
    }
    text
}

/// What a reviewer should read beside the steps: why they are held, or what the preview warned of.
pub(in crate::cli) fn print_cautions(
    run: &RunState,
    request: &ApprovalRequest,
    listing: &Listing,
) -> Result<()> {
    for key in &request.held {
        if let Some(hold) = run.step(key).and_then(|step| step.hold()) {
            output::line(format_args!("held: {}: {}", listing.name(&key.urn), hold.why))?;
        }
    }
    if !request.is_for_plan() {
        return Ok(());
    }
    for message in run.messages.all().into_iter().filter_map(|record| Message::of(&record.event)) {
        if !message.label.is_empty() {
            let about = subject(message.urn.as_ref()).map(|urn| listing.name(urn) + ": ");
            let text = message.text.trim_end().replace('\n', "\n    ");
            output::line(format_args!("{}: {}{text}", message.label, about.unwrap_or_default()))?;
        }
    }
    Ok(())
}
