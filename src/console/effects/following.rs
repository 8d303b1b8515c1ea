//! Passes another process's run to the console, and the console's commands and answers to that run.

use std::path::Path;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;

use super::outbox::StackOutbox;
use crate::automation::{Attachment, Followed, SigningKey, remarks_on};
use crate::blocking;
use crate::console::message::{Following, Order, RunId, ViewMessage};
use crate::console::stack::steps::PlanLayout;
use crate::model::{Answer, ApprovalRequest, Error, Event, LogRecord, Plan, Result};

pub struct Follower {
    pub run: RunId,
    pub outbox: StackOutbox,
    /// The one that the command line gave.
    pub key: Option<SigningKey>,
}

impl Follower {
    /// Ends with the log, or once `orders` is closed.
    pub async fn follow(
        self,
        attachment: Result<Attachment>,
        mut orders: UnboundedReceiver<Order>,
    ) {
        let mut attachment = match attachment {
            Ok(attachment) => attachment,
            Err(error) => return self.tell(Following::Ended(Err(error))).await,
        };
        let can_steer = attachment.can_steer() && attachment.attend().is_ok();
        self.tell(Following::Began { info: attachment.info().clone().into(), can_steer }).await;
        let mut has_plan = false;
        let end = loop {
            let followed = tokio::select! {
                biased;
                order = orders.recv() => {
                    let Some(order) = order else { return };
                    self.obey(order, &attachment).await;
                    continue;
                }
                followed = attachment.next() => followed,
            };
            match followed {
                Ok(Followed::Record(record)) => self.pass_on(record, &mut has_plan).await,
                Ok(Followed::CaughtUp) => self.tell(Following::CaughtUp).await,
                Ok(Followed::Ended(status)) => break Ok(status),
                Err(error) => break Err(error),
            }
        };
        self.tell(Following::Ended(end)).await;
    }

    /// A log that begins with its approval is given the preview that it lacks.
    async fn pass_on(&self, record: LogRecord, has_plan: &mut bool) {
        match &record.event {
            Event::Proposed(plan) => self.propose(plan.clone(), &record).await,
            Event::Approved(approval) if !*has_plan => {
                for event in remarks_on(approval.plan()) {
                    self.tell(Following::Record(LogRecord::new(record.number, record.at, event)))
                        .await;
                }
                self.propose(approval.plan().clone(), &record).await;
                return self.tell(Following::Record(record)).await;
            }
            _ => return self.tell(Following::Record(record)).await,
        }
        *has_plan = true;
    }

    async fn propose(&self, plan: Arc<Plan>, beside: &LogRecord) {
        let record = LogRecord::new(beside.number, beside.at, Event::Proposed(plan.clone()));
        let layout = blocking::run(move || PlanLayout::of(plan)).await;
        self.tell(Following::Plan(record, layout.into())).await;
    }

    async fn obey(&self, order: Order, attachment: &Attachment) {
        match order {
            Order::Steer(command) => {
                // It fails only once the run has ended, which the log tells.
                attachment.send(command).ok();
            }
            Order::Answer { request, answer, signers } => {
                let left = self.answer(attachment, &request, answer, signers).await;
                self.tell(Following::Answered(left)).await;
            }
        }
    }

    async fn answer(
        &self,
        attachment: &Attachment,
        request: &ApprovalRequest,
        answer: Answer,
        signers: Option<Vec<String>>,
    ) -> Result<String> {
        let mut key = self.key.clone();
        if let (None, Some(signers)) = (&key, signers) {
            let encrypted = |_: &Path| {
                Err(Error::other("it has a passphrase")
                    .with_hint("add it with ssh-add, or name it with --key when you attach"))
            };
            key = Some(blocking::run(move || SigningKey::find(&signers, encrypted)).await?);
        }
        attachment.answer(request, answer, key).await
    }

    async fn tell(&self, news: Following) {
        self.outbox.relay(ViewMessage::Following(self.run, news)).await;
    }
}
