//! A preview and the run that applies it, as one run to whoever is watching.

use std::sync::Arc;

use jiff::Timestamp;

use super::remarks::findings_and_remarks;
use super::{Request, Run, Session};
use crate::automation::attach::run_logs;
use crate::automation::publish::{Destinations, Publisher};
use crate::automation::{Control, Review, Spares, Stack};
use crate::model::{Error, Event, LogRecord, Plan, Result, RunInfo, Summary};

/// Holds the lock, and publishes both under one ID. Only a job can wait for
/// [approval](Request::approval), and it gives the lock back while it does.
pub struct Job {
    session: Session,
    request: Request,
    publisher: Publisher,
}

impl Job {
    pub(super) async fn begin(stack: &Stack, mut request: Request) -> Result<Self> {
        if let Some(rules) = &request.approval {
            run_logs(stack, "waiting for approval")?;
            rules.check()?;
        }
        let control = request.control.get_or_insert_default().clone();
        let publisher = publisher_for(stack, &request, control, true);
        let session = stack.lock(&request).await?;
        request.job = Some(publisher.clone());
        request.spares.get_or_insert_with(Spares::for_one_job);
        Ok(Self { session, request, publisher })
    }

    pub fn id(&self) -> String {
        self.publisher.info().id
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Call it once, and first.
    pub fn preview(&self) -> Run {
        self.session.start(self.request.previewed())
    }

    /// `review` has the plan of the preview. If the job waits for approval, the run starts by asking
    /// for it, and leaves out what the approvers skip too.
    pub fn apply(&self, review: Review) -> Run {
        self.session.start(self.request.reviewed(review))
    }

    /// Releases the lock, ends the log and runs the hook. `error` says why no run followed the
    /// preview, if none did. `warn` hears of a log or a hook that failed.
    pub async fn finish(self, error: Option<&Error>, mut warn: impl FnMut(String)) -> Result<()> {
        let released = self.session.release().await;
        for warning in self.publisher.close(error).await {
            warn(warning);
        }
        released
    }
}

/// A member of an estate was previewed without a lock or a log. Its reviewers get the plan all the same.
pub(super) fn publisher_with_plan(
    stack: &Stack,
    request: &Request,
    control: Control,
    plan: &Arc<Plan>,
) -> Publisher {
    let publisher = publisher_for(stack, request, control, true);
    let began =
        Event::Began { operation: request.operation, preview: true, config: Default::default() };
    let ending = [Event::Proposed(plan.clone()), Event::Ended(Summary::of_plan(plan))];
    let events =
        [began].into_iter().chain(findings_and_remarks(plan, &request.scrubber)).chain(ending);
    for (number, event) in (0..).zip(events) {
        publisher.push(&LogRecord::new(number, Timestamp::now(), event));
    }
    publisher
}

pub(super) fn publisher_for(
    stack: &Stack,
    request: &Request,
    control: Control,
    has_preview: bool,
) -> Publisher {
    let mut info = RunInfo::new(stack.identity().clone(), request.operation, Timestamp::now());
    info.user = whoami::username().unwrap_or_default();
    info.host = whoami::hostname().unwrap_or_default();
    info.requested_by = request.approval.as_ref().and_then(|rules| rules.requested_by.clone());
    info.has_preview = has_preview;
    if let Some((id, stacks)) = request.place.as_ref().and_then(|place| place.joint_run()) {
        info.id = id;
        info.estate = stacks;
    }
    let workspace = stack.workspace();
    let destinations = Destinations {
        logs: stack.store().backend.run_logs(stack.identity()),
        local: Some((workspace.home().dir().to_owned(), stack.store().location())),
        hook: request.hook.clone().filter(|command| !command.trim().is_empty()),
    };
    Publisher::new(
        info,
        destinations,
        request.scrubber.clone(),
        control,
        request.approval.is_some(),
    )
}
