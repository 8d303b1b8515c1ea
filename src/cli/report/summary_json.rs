//! A run as the one line that Pulumi prints for `--output json`.

use serde_json::{Value as Json, json};

use super::Listing;
use super::preview_json::without_empty;
use crate::automation::log::pulumi_json::result_name;
use crate::model::{RunState, Status, Step, Summary};

pub(super) fn of(run: &RunState, summary: &Summary, listing: &Listing) -> Json {
    let has_run = |step: &Step| {
        let status = run.step(&step.key).map(|progress| &progress.status);
        summary.preview || !matches!(status, Some(Status::Waiting | Status::Held(_)))
    };
    let steps =
        run.plan.steps().filter(|it| it.not_applied.is_none() && listing.shows(it) && has_run(it));
    let entry = |step: &std::sync::Arc<Step>| {
        let urn = step.urn();
        without_empty(json!({
            "urn": urn,
            "type": urn.type_token(),
            "name": urn.name(),
            "op": step.action.op(),
            "parent": step.record().and_then(|record| record.parent.as_ref()),
        }))
    };
    without_empty(json!({
        "result": result_name(summary.result),
        "duration": u64::try_from(summary.duration.as_nanos()).ok(),
        "summary": summary.changes,
        "resources": Json::from_iter(steps.map(entry)),
    }))
}
