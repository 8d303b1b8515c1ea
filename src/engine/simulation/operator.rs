//! Whoever sits at the console during a simulated run.

use std::sync::{Arc, Mutex};

use super::world::{Answers, Play, World};
use crate::engine::{Control, Decision};
use crate::model::{Event, Step, Urn};

impl World {
    /// Watches the events for secrets, answers held steps, pauses now and then, and cancels.
    pub fn operator(
        &self,
        play: &Play,
        control: &Control,
        held: Arc<Mutex<Answers>>,
    ) -> impl Fn(Event) + Send + Sync + use<> {
        let (cloud, dice, control) = (self.cloud.clone(), self.dice.clone(), control.clone());
        let (cancel, answer, seen) = (play.cancel, play.answer, Mutex::new(0));
        let verbose = self.verbose;
        move |event| {
            if verbose {
                narrate(&event);
            }
            let later = |act: Box<dyn FnOnce(Control) + Send>| {
                let (dice, control) = (dice.clone(), control.clone());
                tokio::spawn(async move {
                    dice.dawdle().await;
                    act(control);
                });
            };
            match event {
                Event::Diagnostic(diagnostic) => {
                    cloud.lock().auditor.check_text("a diagnostic", diagnostic.message.as_bytes())
                }
                Event::Failed { message, .. } => {
                    cloud.lock().auditor.check_text("a failure", message.as_bytes())
                }
                Event::Finding(finding) => {
                    cloud.lock().auditor.check_text("a finding", finding.message.as_bytes())
                }
                Event::Held { step, why, .. } => {
                    dice.hit(format!("held: {}", variant(&why)));
                    let decision = answer.unwrap_or(if dice.one_in(2) {
                        Decision::Run
                    } else {
                        Decision::Skip
                    });
                    held.lock().unwrap().push((step.clone(), decision));
                    later(Box::new(move |control| control.decide(&step.key, decision)));
                }
                Event::NotApplied { why, .. } => {
                    dice.hit(format!("not applied: {}", variant(&why)))
                }
                Event::Planned(step) => {
                    step.reason.iter().for_each(|why| dice.hit(format!("reason: {}", variant(why))))
                }
                Event::Finished { op, .. } => dice.hit(format!("op: {op}")),
                Event::Started { .. } if dice.one_in(30) => {
                    control.pause(true);
                    later(Box::new(|control| control.pause(false)));
                }
                _ => {}
            }
            let seen = &mut *seen.lock().unwrap();
            *seen += 1;
            if let Some((_, stage)) = cancel.filter(|(after, _)| after == seen) {
                dice.hit(format!("cancel: {stage:?}"));
                control.cancel_at(stage);
            }
        }
    }
}

fn narrate(event: &Event) {
    let about = |step: &Step| {
        let old = step.old.as_ref().map_or("", |old| &old.id);
        format!("{}::{} {old}", step.urn().qualified_type(), step.urn().name())
    };
    match event {
        Event::Finished { step, op, state } => {
            let id = state.as_ref().map_or("", |state| &state.id);
            println!("  {op} {} -> {id} {:?}", about(step), step.reason);
        }
        Event::Held { step, why, .. } => {
            println!("  held {:?} {}: {why:?}", step.action, about(step))
        }
        Event::NotApplied { step, why } => {
            println!("  not {:?} {}: {why}", step.action, about(step))
        }
        Event::Diagnostic(said) => {
            println!("  {:?}: {}", said.urn.as_ref().map(Urn::name), said.message)
        }
        _ => {}
    }
}

pub fn variant(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").split('(').next().unwrap().to_owned()
}
