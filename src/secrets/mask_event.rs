//! Takes the secrets out of an event, so that it can be stored or sent without a key.

use std::sync::Arc;

use super::known::mask_known;
use crate::diff::{conceal, holds_secret};
use crate::model::{Event, HoldReason, Plan, Resource, Scrubber, Step};

/// Text was scrubbed when the event was sent, and is again: more secrets may be known by now.
pub fn mask_event(event: &mut Event, scrubber: &Scrubber) {
    match event {
        Event::Approved(approval) => mask_plan(Arc::make_mut(approval).plan_mut(), scrubber),
        Event::Proposed(plan) => mask_plan(Arc::make_mut(plan), scrubber),
        Event::Planned(step)
        | Event::Revised(step)
        | Event::Started { step, .. }
        | Event::NotApplied { step, .. }
        | Event::OldCopyKept { step, .. } => mask_step(step, scrubber),
        Event::Held { step, approved, why } => {
            mask_step(step, scrubber);
            if let Some(approved) = approved {
                mask_step(approved, scrubber);
            }
            if let HoldReason::Differs(how) = why {
                scrub(how, scrubber);
            }
        }
        Event::Finished { step, state, .. } => {
            mask_step(step, scrubber);
            if let Some(record) = state {
                mask_known(record, scrubber);
                mask_record_text(record, scrubber);
            }
        }
        Event::Failed { step, message, .. } => {
            mask_step(step, scrubber);
            scrub(message, scrubber);
        }
        Event::Outputs { old, new, .. } => {
            mask_known(old, scrubber);
            mask_known(new, scrubber);
        }
        Event::Began { config, .. } => {
            for value in config.values_mut() {
                *value = conceal(value, scrubber).into_owned();
            }
        }
        Event::Diagnostic(diagnostic) => scrub(&mut diagnostic.message, scrubber),
        Event::Finding(finding) => {
            scrub(&mut finding.message, scrubber);
            finding.path.cut_before(&|key| holds_secret(key, scrubber));
        }
        Event::Violation(violation) => scrub(&mut violation.message, scrubber),
        Event::Progress(progress) => scrub(&mut progress.label, scrubber),
        Event::Wait(wait) => scrub(&mut wait.label, scrubber),
        Event::Error(error) => *error = scrubber.scrub_error(error),
        Event::Locked
        | Event::Withdrawn(_)
        | Event::Decided { .. }
        | Event::PaceChanged(_)
        | Event::Ended(_) => {}
    }
}

fn mask_plan(plan: &mut Plan, scrubber: &Scrubber) {
    mask_known(plan, scrubber);
    for step in plan.steps_mut() {
        let Step { old, new, .. } = Arc::make_mut(step);
        for record in old.iter_mut().chain(new) {
            mask_record_text(record, scrubber);
        }
    }
}

fn mask_step(step: &mut Arc<Step>, scrubber: &Scrubber) {
    let mut alone = Plan::from(vec![step.clone()]);
    mask_plan(&mut alone, scrubber);
    *step = alone.at(0).clone();
}

/// What a provider wrote beside the properties.
fn mask_record_text(record: &mut Arc<Resource>, scrubber: &Scrubber) {
    let Resource { id, import_id, init_errors, .. } = Arc::make_mut(record);
    for text in init_errors.iter_mut().chain(import_id).chain([id]) {
        *text = conceal(text, scrubber).into_owned();
    }
}

fn scrub(text: &mut String, scrubber: &Scrubber) {
    *text = scrubber.scrub(text).into_owned();
}
