//! The demo's update as a CI job would run it, with the operator as its reviewer.

use std::collections::BTreeSet;

use crate::automation::{ApprovalRules, Cancel, Control, Request, Review, Stack};
use crate::cli::deploy;
use crate::console::{Launch, Opening};
use crate::model::{Approval, Event, Operation, Result, Summary};

/// The job runs in this process, so it is cancelled once the console closes.
pub async fn review(stack: Stack) -> Result<Option<Summary>> {
    let control = Control::default();
    let mut request = Request::new(Operation::Update);
    request.message = Some("Release 2.4.0".to_owned());
    request.approval =
        Some(ApprovalRules { requested_by: Some("ci".to_owned()), ..Default::default() });
    request.control = Some(control.clone());
    let job = stack.job(request).await?;

    let mut preview = job.preview();
    while !matches!(preview.next_event().await, None | Some(Event::Published(_))) {}
    let id = job.id();
    let running = async move {
        if let Ok(preview) = preview.finish().await.into_result() {
            job.apply(Review::Hold(Approval::new(preview.plan, &BTreeSet::new()))).finish().await;
        }
        job.finish(None, drop).await
    };
    let reviewing = async {
        let shown = attach(&stack, &id).await;
        control.cancel_at(Cancel::Finishing);
        shown
    };
    let (finished, shown) = tokio::join!(running, reviewing);
    finished.and(shown)
}

async fn attach(stack: &Stack, id: &str) -> Result<Option<Summary>> {
    let opening = Opening::Run(stack.runs().attach(Some(id)).await?.into());
    let workspace = stack.workspace().clone();
    deploy::show_console(Launch::new(workspace, Request::new(Operation::Update), opening)).await
}
