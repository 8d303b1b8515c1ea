//! A preview as the one JSON document that Pulumi prints for it.

use serde_json::{Value as Json, json};

use super::Listing;
use super::message::Message;
use crate::automation::log::pulumi_json::{
    EventEncoder, changed_keys, detailed_diff, replacing_keys,
};
use crate::diff;
use crate::model::{Action, Amendment, Event, Op, RunState, Severity, Step, Summary};

pub(super) fn of(
    run: &RunState,
    summary: &Summary,
    listing: &Listing,
    encoder: &EventEncoder,
) -> Json {
    let steps = run.plan.steps().filter(|step| {
        step.not_applied.is_none() && (listing.shows(step) || step.urn().is_root_stack())
    });
    let messages = run.messages.all().into_iter();
    without_empty(json!({
        "config": run.config,
        "steps": steps.map(|step| entry(step, listing, encoder)).collect::<Vec<_>>(),
        "diagnostics": messages.filter_map(|it| diagnostic(&it.event)).collect::<Vec<_>>(),
        "duration": u64::try_from(summary.duration.as_nanos()).ok(),
        "changeSummary": summary.changes,
        "amended": Some(summary.amended).filter(|count| *count > 0),
    }))
}

fn entry(step: &Step, listing: &Listing, encoder: &EventEncoder) -> Json {
    let in_words = |amendment: &Amendment| {
        diff::conceal(&amendment.to_string(), &listing.masking.scrubber).into_owned()
    };
    let op = if let Action::Refresh(_) = step.action { Op::Refresh } else { step.action.op() };
    let mut entry = without_empty(json!({
        "op": op,
        "urn": step.urn(),
        "provider": step.record().and_then(|record| record.provider.as_ref()),
        "oldState": step.old.as_ref().map(|old| encoder.record(old)),
        "newState": step.new.as_ref().map(|new| encoder.record(new)),
        "diffReasons": changed_keys(step),
        "replaceReasons": replacing_keys(step),
        "possible": step.is_possible.then_some(true),
        "risk": step.risk,
        "amendments": step.amendments().iter().map(in_words).collect::<Vec<_>>(),
    }));
    entry["detailedDiff"] = detailed_diff(step, "kind");
    entry
}

fn diagnostic(event: &Event) -> Option<Json> {
    let Message { severity, label, urn, text, .. } = Message::of(event)?;
    let severity = match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        // Pulumi has no word here for a remediation.
        Severity::Info if matches!(event, Event::Violation(_)) => "warning",
        Severity::Info => "info",
        Severity::Debug => "debug",
    };
    let prefix = if label.is_empty() { String::new() } else { format!("{label}: ") };
    let message = format!("{prefix}{}\n", text.trim_end());
    Some(without_empty(json!({ "urn": urn, "message": message, "severity": severity })))
}

/// Go's `omitempty`, for the top level of an object.
pub(super) fn without_empty(mut object: Json) -> Json {
    if let Json::Object(fields) = &mut object {
        fields.retain(|_, value| match value {
            Json::Array(items) => !items.is_empty(),
            Json::Object(map) => !map.is_empty(),
            other => !other.is_null(),
        });
    }
    object
}
