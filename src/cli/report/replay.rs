//! Prints another process's run from its start, as that process printed it, and follows it.

use super::transcript::{HEARTBEAT, Transcript};
use super::{View, failure_of};
use crate::automation::{Attachment, Followed};
use crate::model::{Error, Event, Result, RunResult, RunStatus, Scrubber};

/// Fails as the run did.
pub(in crate::cli) async fn follow(
    mut attachment: Attachment,
    view: &View,
    with_timeline: bool,
) -> Result<()> {
    let info = attachment.info().clone();
    let begin = |is_preview| Transcript::new(&info.stack, is_preview, view, &Scrubber::default());
    let mut transcript = begin(info.has_preview);
    let mut event_log = view.open_event_log()?;
    let mut error = None;
    let status = loop {
        let record = match tokio::time::timeout(HEARTBEAT, attachment.next()).await {
            Ok(Ok(Followed::Record(record))) => record,
            Ok(Ok(Followed::CaughtUp)) => continue,
            Ok(Ok(Followed::Ended(status))) => break status,
            Ok(Err(error)) => return Err(error),
            Err(_) => {
                transcript.heartbeat()?;
                continue;
            }
        };
        let summary = match &record.event {
            Event::Ended(summary) => Some(summary.clone()),
            _ => None,
        };
        transcript.show(record, event_log.as_mut()).await?;
        let Some(summary) = summary else { continue };
        transcript.conclude()?;
        if with_timeline && !summary.preview {
            transcript.print_timeline()?;
        }
        let run = transcript.run();
        if summary.result != RunResult::Succeeded {
            error = Some(failure_of(info.operation, &summary, run.error.as_ref(), run.has_begun()));
        }
        transcript = begin(false);
    };
    if let Some(event_log) = event_log {
        event_log.close().await?;
    }
    match (status, error) {
        (_, Some(error)) => Err(error),
        (RunStatus::Succeeded, None) => Ok(()),
        (RunStatus::Lost, None) => Err(info.lost_error()),
        (status, None) => Err(Error::other(format!("the log is cut short; the run is {status}"))),
    }
}
