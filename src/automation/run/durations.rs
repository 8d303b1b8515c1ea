//! Carries a stack's durations from one run to the next. A run does as well without them.

use std::time::Duration;

use tokio::time::timeout;

use super::Request;
use crate::automation::Stack;
use crate::model::Durations;

const PATIENCE: Duration = Duration::from_secs(2);

pub(super) async fn recall(stack: &Stack, request: &Request) -> Durations {
    let logs = stack.store().backend.run_logs(stack.identity());
    let Some(logs) = logs.filter(|_| !request.preview) else { return Durations::default() };
    timeout(PATIENCE, logs.durations()).await.ok().and_then(Result::ok).unwrap_or_default()
}

pub(super) async fn keep(stack: &Stack, durations: &Durations) {
    if let Some(logs) = stack.store().backend.run_logs(stack.identity())
        && !matches!(timeout(PATIENCE, logs.put_durations(durations)).await, Ok(Ok(())))
    {
        tracing::warn!("cannot store the run's durations");
    }
}
