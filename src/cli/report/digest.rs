//! A preview as the one JSON document that Pulumi prints for it.

use serde_json::{Map, Value as Json, json};

use super::Listing;
use super::message::Message;
use crate::automation::{EventEncoder, Outcome, change_kind, changed_keys};
use crate::diff;
use crate::model::{Action, Amendment, Event, Op, Severity, Step};

/// Whether a report at the end of a run needs this event.
pub(super) fn is_notable(event: &Event) -> bool {
    match event {
        Event::Diagnostic(diagnostic) => !diagnostic.ephemeral,
        other => matches!(other, Event::Began { .. } | Event::Finding(_) | Event::Violation(_)),
    }
}

pub(super) fn of(
    outcome: &Outcome,
    events: &[Event],
    listing: &Listing,
    encoder: &EventEncoder,
) -> Json {
    let config = events.iter().find_map(|event| match event {
        Event::Began { config, .. } => Some(config),
        _ => None,
    });
    let steps = outcome.plan.steps().filter(|step| {
        step.not_applied.is_none() && (listing.shows(step) || step.urn().is_root_stack())
    });
    without_empty(json!({
        "config": config,
        "steps": steps.map(|step| entry(step, listing, encoder)).collect::<Vec<_>>(),
        "diagnostics": events.iter().filter_map(diagnostic).collect::<Vec<_>>(),
        "duration": u64::try_from(outcome.summary.duration.as_nanos()).ok(),
        "changeSummary": outcome.summary.changes,
        "amended": Some(outcome.summary.amended).filter(|count| *count > 0),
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
        "diffReasons": changed_keys(step, false),
        "replaceReasons": changed_keys(step, true),
        "amendments": step.amendments().iter().map(in_words).collect::<Vec<_>>(),
    }));
    let changes = step.changes.iter().map(|change| {
        let kind = json!({ "kind": change_kind(change), "inputDiff": change.input_diff });
        (change.path.to_string(), kind)
    });
    entry["detailedDiff"] =
        Some(changes.collect::<Map<_, _>>()).filter(|map| !map.is_empty()).into();
    entry
}

fn diagnostic(event: &Event) -> Option<Json> {
    let Message { label, urn, text, .. } = Message::of(event)?;
    let severity = match event {
        Event::Diagnostic(diagnostic) if diagnostic.severity == Severity::Info => "info",
        Event::Violation(_) if label == "mandatory" => "error",
        Event::Violation(_) => "warning",
        _ => label,
    };
    let prefix = if label.is_empty() { String::new() } else { format!("{label}: ") };
    let message = format!("{prefix}{}\n", text.trim_end());
    Some(without_empty(json!({ "urn": urn, "message": message, "severity": severity })))
}

/// Go's `omitempty`, for the top level of an object.
fn without_empty(mut object: Json) -> Json {
    if let Json::Object(fields) = &mut object {
        fields.retain(|_, value| match value {
            Json::Array(items) => !items.is_empty(),
            Json::Object(map) => !map.is_empty(),
            other => !other.is_null(),
        });
    }
    object
}
