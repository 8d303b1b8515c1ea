//! The runs of an estate's members, from their start to one report.

use std::collections::HashMap;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio::task::JoinSet;

use super::{Estate, EstateReport, MemberReport, Schedule, Standing};
use crate::automation::{Cancel, Control, Outcome, Request, RunHandle};
use crate::model::RunResult;

/// The runs go on whether or not their logs are read. Dropping this before the end cancels them at
/// the first stage.
pub struct EstateRun {
    schedule: Schedule,
    control: Control,
    controls: Vec<Control>,
    logs: HashMap<usize, RunHandle>,
    running: FuturesUnordered<BoxFuture<'static, (usize, Outcome)>>,
    ended: HashMap<usize, MemberReport>,
    _cancelling: JoinSet<()>,
}

impl EstateRun {
    pub(super) fn start(
        estate: &Estate,
        whole: &Request,
        requests: Vec<Option<Request>>,
        schedule: Schedule,
    ) -> Self {
        let control = whole.control.clone().unwrap_or_default();
        let running: FuturesUnordered<BoxFuture<_>> = FuturesUnordered::new();
        let mut logs = HashMap::new();
        let mut controls = Vec::new();
        for (member, request) in requests.into_iter().enumerate() {
            let (Some(mut request), Ok(stack)) = (request, &estate.members[member].stack) else {
                continue;
            };
            // A control of its own, since a held step that nobody answers cancels only its own run.
            let own = Control::default();
            own.confirm(control.confirming());
            own.cancel_at(control.cancellation());
            if let Some(timeout) = control.hold_timeout() {
                own.detach(timeout);
            }
            controls.push(own.clone());
            request.control = Some(own);
            let (log, outcome) = stack.start(request).split();
            logs.insert(member, log);
            running.push(Box::pin(async move { (member, outcome.await) }));
        }
        let mut cancelling = JoinSet::new();
        cancelling.spawn(pass_on_cancellation(control.clone(), controls.clone()));
        Self {
            schedule,
            control,
            controls,
            logs,
            running,
            ended: HashMap::new(),
            _cancelling: cancelling,
        }
    }

    /// Cancels every member's run. To steer one, send commands to its log.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// `None` if the member has no run, or if its log has been taken.
    pub fn take_log(&mut self, member: usize) -> Option<RunHandle> {
        self.logs.remove(&member)
    }

    pub fn standing(&self, member: usize) -> Standing {
        self.schedule.standing(member)
    }

    /// The next member whose run ends, with its summary and its plan. Safe to use in `select!`.
    pub async fn next_ended(&mut self) -> Option<(usize, &mut MemberReport)> {
        let (member, outcome) = self.running.next().await?;
        let has_plan = outcome.summary.preview && outcome.summary.result == RunResult::Succeeded;
        let report = MemberReport {
            standing: self.standing(member),
            summary: if outcome.has_begun { Some(outcome.summary) } else { None },
            plan: if has_plan { Some(outcome.plan) } else { None },
            key: outcome.state.secrets_providers,
            scrubber: outcome.scrubber,
            ..MemberReport::default()
        };
        Some((member, self.ended.entry(member).or_insert(report)))
    }

    /// Waits for the end, dropping the logs that were not taken.
    pub async fn finish(mut self) -> EstateReport {
        self.logs.clear();
        while self.next_ended().await.is_some() {}
        let mut report = self.schedule.report();
        for (member, ended) in self.ended.drain() {
            let MemberReport { name, needs, .. } = std::mem::take(&mut report.members[member]);
            report.members[member] = MemberReport { name, needs, ..ended };
        }
        report
    }
}

impl Drop for EstateRun {
    fn drop(&mut self) {
        if !self.running.is_empty() {
            cancel_all(&self.controls, Cancel::Finishing);
        }
    }
}

async fn pass_on_cancellation(whole: Control, members: Vec<Control>) {
    for stage in [Cancel::Finishing, Cancel::Interrupting, Cancel::Abandoning] {
        whole.reaches(stage).await;
        cancel_all(&members, stage);
    }
}

fn cancel_all(controls: &[Control], stage: Cancel) {
    for control in controls {
        control.cancel_at(stage);
    }
}
