//! Whoever sits at the console during a simulated run.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio::task::JoinSet;

use super::cloud::Cloud;
use super::random::Random;
use super::remote::Remote;
use super::world::Answers;
use crate::engine::{Cancel, Control, Decision};
use crate::model::{Event, Step, Urn};

/// Watches the events for secrets, answers held steps, pauses now and then, and cancels.
pub struct Operator {
    pub cloud: Cloud,
    pub random: Random,
    pub control: Control,
    pub remote: Arc<Remote>,
    /// After so many events.
    pub cancel: Option<(usize, Cancel)>,
    /// For every held step; by default either.
    pub answer: Option<Decision>,
    pub verbose: bool,
    pub answers: Mutex<Answers>,
    pub seen: AtomicUsize,
    /// What is still to be done. It ends with the run.
    pub tasks: Mutex<JoinSet<()>>,
}

impl Operator {
    pub fn watch(&self, event: Event) {
        if self.verbose {
            narrate(&event);
        }
        let random = &self.random;
        let audit =
            |place, text: &str| self.cloud.lock().auditor.check_text(place, text.as_bytes());
        match event {
            Event::Diagnostic(diagnostic) => audit("a diagnostic", &diagnostic.message),
            Event::Failed { message, .. } => audit("a failure", &message),
            Event::Finding(finding) => audit("a finding", &finding.message),
            Event::Held { step, why, .. } => {
                random.count(format!("held: {}", variant(&why)));
                let either = if random.one_in(2) { Decision::Run } else { Decision::Skip };
                let decision = self.answer.unwrap_or(either);
                self.answers.lock().unwrap().push((step.clone(), decision));
                let remote = self.remote.clone();
                self.later(move |control| async move {
                    control.decide(&step.key, remote.decide(&step.key, decision).await);
                });
            }
            Event::NotApplied { why, .. } => {
                random.count(format!("not applied: {}", variant(&why)))
            }
            Event::Planned(step) => {
                if let Some(reason) = &step.reason {
                    random.count(format!("reason: {}", variant(reason)));
                }
            }
            Event::Finished { op, .. } => random.count(format!("op: {op}")),
            Event::Started { .. } if random.one_in(30) => {
                self.control.pause(true);
                self.later(|control| async move { control.pause(false) });
            }
            _ => {}
        }
        let seen = self.seen.fetch_add(1, Ordering::SeqCst) + 1;
        if let Some((after, stage)) = self.cancel
            && after == seen
        {
            random.count(format!("cancel: {stage:?}"));
            self.control.cancel_at(stage);
        }
    }

    fn later<F: Future<Output = ()> + Send>(
        &self,
        act: impl FnOnce(Control) -> F + Send + 'static,
    ) {
        let random = self.random.clone();
        let control = self.control.clone();
        self.tasks.lock().unwrap().spawn(async move {
            random.yield_randomly().await;
            act(control).await;
        });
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
