//! Sees to the held steps that the run's owner does not: asks reviewers, or gives up on them once
//! nobody has been attached for long enough.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::SignedDuration;
use tokio::time::{Instant, sleep};

use super::events::Events;
use crate::automation::answers::Reviewers;
use crate::automation::attach_command;
use crate::automation::log::Log;
use crate::automation::publish::Publisher;
use crate::engine::Control;
use crate::model::{Cancel, Decision, Error, ErrorKind, Severity};

/// Steps that are held within this time of each other are asked about together.
const TICK: Duration = Duration::from_millis(200);

pub(super) struct HoldKeeper {
    pub log: Log,
    pub control: Control,
    pub events: Arc<Events>,
    pub publisher: Publisher,
    pub reviewers: Option<Reviewers>,
    /// Why the run did less than was asked of it, although no step failed.
    pub shortfall: OnceLock<Error>,
}

impl HoldKeeper {
    pub async fn keep(&self) -> Infallible {
        match &self.reviewers {
            Some(reviewers) => tokio::select! {
                never = self.ask_reviewers(reviewers) => never,
                never = self.time_out() => never,
            },
            None => self.time_out().await,
        }
    }

    async fn ask_reviewers(&self, reviewers: &Reviewers) -> Infallible {
        let mut first_unasked = 0;
        loop {
            sleep(TICK).await;
            let holds = self.log.holds_from(first_unasked);
            let Some((last, _)) = holds.last() else { continue };
            first_unasked = last + 1;
            let held: Vec<_> = holds.into_iter().map(|(_, key)| key).collect();
            match reviewers.ask(held.clone(), held.iter().cloned().collect()).await {
                Ok(skipped) => {
                    for key in &held {
                        let decision =
                            if skipped.contains(key) { Decision::Skip } else { Decision::Run };
                        self.control.decide(key, decision);
                    }
                }
                Err(error) => {
                    self.shortfall.get_or_init(|| error);
                    self.control.cancel_at(Cancel::Finishing);
                }
            }
        }
    }

    /// The time starts anew whenever someone has attached. Once it is up, further holds do not wait.
    async fn time_out(&self) -> Infallible {
        let mut waiting_since = None;
        loop {
            sleep(TICK).await;
            let Some(timeout) =
                self.control.hold_timeout().filter(|_| !self.publisher.is_attended())
            else {
                waiting_since = None;
                continue;
            };
            let holds = if self.reviewers.is_some() { Vec::new() } else { self.log.holds_from(0) };
            let is_paused = self.control.is_paused() && self.control.cancellation() == Cancel::No;
            if holds.is_empty() && !is_paused {
                waiting_since.take_if(|since: &mut Instant| since.elapsed() < timeout);
                continue;
            }
            let time = SignedDuration::try_from(timeout).unwrap_or(SignedDuration::MAX);
            let since = waiting_since.get_or_insert_with(|| {
                self.announce(time);
                Instant::now()
            });
            if since.elapsed() < timeout {
                continue;
            }
            let fate = if is_paused {
                "the paused run was cancelled"
            } else {
                "what was held is not applied"
            };
            let message = format!("timed out: nobody attached within {time:#}, so {fate}");
            self.shortfall.get_or_init(|| Error::new(ErrorKind::NotApproved, message));
            for (_, key) in holds {
                self.control.decide(&key, Decision::Skip);
            }
            if is_paused {
                self.control.cancel_at(Cancel::Finishing);
            }
        }
    }

    fn announce(&self, time: SignedDuration) {
        let run = self.publisher.info();
        let command = attach_command(&run.id, &run.stack);
        let message =
            format!("the run waits {time:#} for someone on {} to attach: {command}", run.host);
        self.events.say(Severity::Warning, message);
        self.publisher.announce_wait(None, self.events.sink());
    }
}
