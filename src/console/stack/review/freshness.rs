//! Whether a plan still fits the files and the state, and what is new in it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::deployment::{Deployment, Phase};
use crate::automation::{FileChange, Request, Staleness};
use crate::console::message::StackEffect;
use crate::console::stack::view::{Context, Shared};
use crate::console::widgets::words;
use crate::diff::News;
use crate::model::{Operation, Plan};

/// How often the state is compared with that of a plan in sight, and with that of another.
const CHECK: Duration = Duration::from_secs(5);
const CHECK_UNSEEN: Duration = Duration::from_secs(30);
/// A larger state takes longer to read, and is read less often.
const CHECK_PER_STEP: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Freshness {
    files: Staleness,
    pub has_state_moved: bool,
    /// Whether one of the regular looks at the state is under way for this plan.
    is_polling: bool,
    /// The plan of the whole update that was last on the screen, until it is applied.
    seen: Option<Arc<Plan>>,
}

impl Freshness {
    pub fn note(&mut self, changes: &[FileChange]) {
        self.files.note(changes);
    }

    pub fn begin_run(&mut self, now: Timestamp, is_preview: bool) {
        self.files.begin_run(now, is_preview);
        self.has_state_moved = false;
        self.is_polling = false;
        if !is_preview {
            self.seen = None;
        }
    }

    pub fn end_run(&mut self, now: Timestamp) {
        self.files.end_run(now);
    }
}

/// Whether the plan is of the operator's own files.
fn is_of_own_files(deployment: &Deployment) -> bool {
    deployment.attached.is_none() && deployment.request.rolls_back_to().is_none()
}

fn is_whole_update(request: &Request, stack: &Shared) -> bool {
    request.operation == Operation::Update && request.options.targets == stack.home.options.targets
}

/// What has changed since the plan was made, if anything has.
pub fn why_stale(deployment: &Deployment) -> Option<String> {
    let Phase::Ready { saved } = &deployment.phase else { return None };
    if deployment.freshness.has_state_moved || saved.as_ref().is_some_and(|it| it.is_outdated) {
        return Some("the state has changed since".into());
    }
    changed_files(deployment).map(|files| format!("{files} changed since"))
}

pub fn changed_files(deployment: &Deployment) -> Option<String> {
    let files = deployment.freshness.files.files();
    if files.is_empty() || !is_of_own_files(deployment) {
        return None;
    }
    Some(words::some_of(files.iter().map(String::as_str)))
}

/// A saved plan, and that of a refresh or a destroy, only say that they are stale.
pub fn calls_for_preview(deployment: &Deployment, stack: &Shared) -> bool {
    let is_at_rest = matches!(
        deployment.phase,
        Phase::Ready { saved: None } | Phase::PreviewFailed(_) | Phase::Ended(_)
    );
    is_at_rest
        && deployment.freshness.files.calls_for_preview()
        && is_of_own_files(deployment)
        && deployment.request_to_retry(stack).operation == Operation::Update
}

/// Looks at the state in a moment, if a plan waits and someone else could change that.
pub fn poll_state(deployment: &mut Deployment, cx: &mut Context) {
    if deployment.freshness.is_polling || !may_become_stale(deployment, cx.stack) {
        return;
    }
    deployment.freshness.is_polling = true;
    let plan = &deployment.table.layout().plan;
    let pause = if cx.stack.is_active { CHECK } else { CHECK_UNSEEN };
    let steps = u32::try_from(plan.steps().len()).unwrap_or(u32::MAX);
    cx.emit(StackEffect::CheckState(plan.clone(), Some(pause + CHECK_PER_STEP * steps)));
}

pub fn check_state(deployment: &Deployment, cx: &mut Context) {
    if may_become_stale(deployment, cx.stack) {
        cx.emit(StackEffect::CheckState(deployment.table.layout().plan.clone(), None));
    }
}

fn may_become_stale(deployment: &Deployment, stack: &Shared) -> bool {
    matches!(deployment.phase, Phase::Ready { .. })
        && deployment.attached.is_none()
        && !deployment.freshness.has_state_moved
        && !stack.holds_lock
}

pub fn state_checked(
    deployment: &mut Deployment,
    plan: &Arc<Plan>,
    has_moved: bool,
    is_polled: bool,
) {
    if matches!(deployment.phase, Phase::Ready { .. })
        && Arc::ptr_eq(plan, &deployment.table.layout().plan)
    {
        deployment.freshness.has_state_moved |= has_moved;
        deployment.freshness.is_polling &= !is_polled;
    }
}

pub fn note_seen(deployment: &mut Deployment, stack: &Shared) {
    let is_ready = matches!(deployment.phase, Phase::Ready { .. });
    if is_ready && is_of_own_files(deployment) && is_whole_update(&deployment.request, stack) {
        deployment.freshness.seen = Some(deployment.table.layout().plan.clone());
    }
}

/// Marks the changes that the operator has not seen yet, and names those that are gone.
pub fn mark_news(deployment: &mut Deployment, plan: &Plan, cx: &mut Context) {
    let is_comparable =
        is_of_own_files(deployment) && is_whole_update(&deployment.request, cx.stack);
    let Some(seen) = deployment.freshness.seen.as_ref().filter(|_| is_comparable) else { return };
    let News { new, gone } = News::between(seen, plan);
    for key in &new {
        deployment.table.note_new(key);
    }
    if !gone.is_empty() {
        let names = words::some_of(gone.iter().map(|key| key.urn.name()));
        cx.tell(format!("No longer changing: {names}"));
    }
}
