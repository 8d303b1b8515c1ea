//! Events in Pulumi's JSON form, for event logs, `--json` and Pulumi Cloud.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Map, Value as Json, json};

use crate::diff::conceal;
use crate::model::{
    Archive, Asset, ChangeKind, Diagnostic, Enforcement, Event, FailureKind, HoldsSecrets,
    LogRecord, MASK, Op, PropertyChange, PropertyMap, Resource, RunResult, RunState, Scrubber,
    Severity, Step, Summary, Urn, Value, Violation,
};

pub(crate) struct EventEncoder {
    scrubber: Scrubber,
    show_secrets: bool,
    sequence: u64,
    /// Pulumi reports a component as done when it registers its outputs.
    components: HashMap<Urn, (Arc<Step>, Op)>,
}

impl EventEncoder {
    pub fn new(scrubber: Scrubber, show_secrets: bool) -> Self {
        Self { scrubber, show_secrets, sequence: 0, components: HashMap::new() }
    }

    /// Pulumi's events for one of ours: mostly one, and none for what Pulumi has no word for.
    /// `run` has taken `record` in already.
    pub fn encode(&mut self, record: &LogRecord, run: &RunState) -> Vec<Json> {
        let mut events = Vec::new();
        if let Some((kind, body)) = self.body(&record.event, run) {
            events.push(self.numbered(record, kind, body));
        }
        // Readers of a file stop at `cancelEvent`, so it ends every run.
        if matches!(record.event, Event::Ended(_)) {
            events.push(self.numbered(record, "cancelEvent", json!({})));
        }
        events
    }

    fn numbered(&mut self, record: &LogRecord, kind: &str, body: Json) -> Json {
        let mut event = json!({ "sequence": self.sequence, "timestamp": record.at.as_second() });
        event[kind] = body;
        self.sequence += 1;
        event
    }

    fn body(&mut self, event: &Event, run: &RunState) -> Option<(&'static str, Json)> {
        Some(match event {
            Event::Began { config, .. } => ("preludeEvent", json!({ "config": config })),
            Event::Started { step, .. } | Event::Finished { step, .. }
                if step.urn().is_default_provider() =>
            {
                return None;
            }
            Event::Started { step, op } => {
                ("resourcePreEvent", self.progress(run, step, *op, None))
            }
            Event::Finished { step, op, state } => {
                let is_component = step.new.as_ref().is_some_and(|new| !new.custom);
                if is_component && matches!(op, Op::Same | Op::Create | Op::Update) {
                    self.components.insert(step.urn().clone(), (step.clone(), *op));
                    return None;
                }
                // A refresh ends under the name of what it found.
                let op = if *op == Op::Refresh { step.action.op() } else { *op };
                ("resOutputsEvent", self.progress(run, step, op, state.as_deref()))
            }
            Event::Outputs { urn, new, .. } => {
                let (step, op) = self.components.remove(urn)?;
                let state =
                    Resource { outputs: new.clone(), ..Resource::clone(step.new.as_ref()?) };
                ("resOutputsEvent", self.progress(run, &step, op, Some(&state)))
            }
            Event::Failed { step, op, kind, .. } => {
                let status = match kind {
                    FailureKind::Clean => 0,
                    FailureKind::Partial => 1,
                    FailureKind::OutcomeUnknown => 2,
                };
                let metadata = self.metadata(step, *op, None);
                ("resOpFailedEvent", json!({ "metadata": metadata, "status": status, "steps": 1 }))
            }
            Event::Debugging(target) => ("startDebuggingEvent", json!({"config": target.config})),
            Event::Diagnostic(diagnostic) => message(diagnostic),
            Event::Finding(finding) => {
                let text = finding.describe();
                message(&Diagnostic::new(Severity::Warning, Some(finding.urn.clone()), text))
            }
            Event::Violation(violation) => policy(violation),
            Event::Ended(summary) => ("summaryEvent", summarise(summary, run)),
            _ => return None,
        })
    }

    fn progress(&self, run: &RunState, step: &Step, op: Op, state: Option<&Resource>) -> Json {
        let mut body = json!({ "metadata": self.metadata(step, op, state) });
        if run.is_preview {
            body["planning"] = true.into();
        }
        body
    }

    fn metadata(&self, step: &Step, op: Op, state: Option<&Resource>) -> Json {
        let removes = matches!(op, Op::Delete | Op::DeleteReplaced | Op::DiscardReplaced);
        let new = if removes { None } else { state.or(step.new.as_deref()) };
        let acted_on = new.or(step.old.as_deref());
        let provider = acted_on.and_then(|record| record.provider.as_ref());
        let mut metadata = json!({
            "op": op,
            "urn": acted_on.map_or(step.urn(), |record| &record.urn),
            "type": step.urn().type_token(),
            "old": step.old.as_deref().map(|old| self.state(old)),
            "new": new.map(|new| self.state(new)),
            "detailedDiff": detailed_diff(step, "diffKind"),
            "provider": provider.map(ToString::to_string).unwrap_or_default(),
        });
        for (field, keys) in [("keys", replacing_keys(step)), ("diffs", changed_keys(step))] {
            if !keys.is_empty() {
                metadata[field] = json!(keys);
            }
        }
        let is_part_of_a_replace = matches!(
            op,
            Op::CreateReplacement
                | Op::DeleteReplaced
                | Op::DiscardReplaced
                | Op::ReadReplacement
                | Op::ImportReplacement
                | Op::RemovePendingReplace
        );
        if !is_part_of_a_replace {
            metadata["logical"] = true.into();
        }
        metadata
    }

    fn state(&self, record: &Resource) -> Json {
        let properties = |map: &PropertyMap| {
            let mut map = self.concealed(map);
            if self.show_secrets {
                map.reveal_for_export()
            } else {
                map.mask_secrets()
            }
            serde_json::to_value(map).unwrap_or_else(|_| json!({}))
        };
        let mut state = json!({
            "type": record.type_token,
            "urn": record.urn,
            "id": self.text(&record.id),
            "parent": record.parent.as_ref().map_or("", Urn::as_str),
            "inputs": properties(&record.inputs),
            "outputs": properties(&record.outputs),
            "provider": record.provider.as_ref().map(ToString::to_string).unwrap_or_default(),
        });
        let flags = [
            ("custom", record.custom),
            ("delete", record.delete),
            ("protect", record.protect),
            ("taint", record.taint),
            ("external", record.external),
            ("retainOnDelete", record.retain_on_delete),
        ];
        for (name, is_set) in flags {
            if is_set {
                state[name] = true.into();
            }
        }
        for (name, list) in [("initErrors", &record.init_errors), ("hideDiffs", &record.hide_diff)]
        {
            if !list.is_empty() {
                state[name] = list.iter().map(|text| self.text(text)).collect();
            }
        }
        state
    }

    /// A record as the state has it, with `[secret]` or the plain value for each secret.
    pub fn record(&self, record: &Resource) -> Json {
        fn masked(value: &Value) -> Value {
            if value.is_secret() { MASK.into() } else { value.map_children(&mut masked) }
        }
        let plain = |value: &Value| {
            masked(&if self.show_secrets { value.reveal_deeply() } else { self.conceal(value) })
        };
        let each = |map: &PropertyMap| map.iter().map(|(k, v)| (k.clone(), plain(v))).collect();
        let shown = Resource {
            id: self.text(&record.id),
            inputs: each(&record.inputs),
            outputs: each(&record.outputs),
            replacement_trigger: plain(&record.replacement_trigger),
            ..record.clone()
        };
        serde_json::to_value(shown).unwrap_or_default()
    }

    fn concealed(&self, map: &PropertyMap) -> PropertyMap {
        map.iter().map(|(key, value)| (key.clone(), self.conceal(value))).collect()
    }

    /// Masks known secrets where they have lost their mark, and leaves out the text of assets.
    fn conceal(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Asset(asset) => Asset { hash: asset.hash.clone(), source: None }.into(),
            Value::Archive(archive) => Archive { hash: archive.hash.clone(), source: None }.into(),
            Value::Secret(_) => value.clone(),
            _ => value.map_children(&mut |child| self.conceal(child)),
        }
    }

    fn text(&self, text: &str) -> String {
        if self.show_secrets { text.to_owned() } else { conceal(text, &self.scrubber).into_owned() }
    }
}

fn summarise(summary: &Summary, run: &RunState) -> Json {
    let mut packs = Map::new();
    for record in run.messages.findings() {
        if let Event::Violation(violation) = &record.event {
            packs.insert(violation.pack.clone(), violation.pack_version.clone().into());
        }
    }
    json!({
        "maybeCorrupt": summary.pending > 0,
        "durationSeconds": summary.duration.as_millis().div_ceil(1000) as u64,
        "resourceChanges": summary.changes,
        "PolicyPacks": packs,
        "isPreview": summary.preview,
        "result": result_name(summary.result),
    })
}

pub fn result_name(result: RunResult) -> &'static str {
    match result {
        RunResult::Succeeded => "succeeded",
        RunResult::Failed => "failed",
        RunResult::Cancelled => "canceled",
    }
}

fn message(diagnostic: &Diagnostic) -> (&'static str, Json) {
    let severity = match diagnostic.severity {
        Severity::Debug => "debug",
        Severity::Info => "info",
        Severity::Warning => "warning",
        Severity::Error => "error",
    };
    let message = format!("{}\n", diagnostic.message.trim_end());
    let mut body = json!({ "message": message, "color": "never", "severity": severity });
    if let Some(urn) = &diagnostic.urn {
        body["urn"] = urn.as_str().into();
    }
    if diagnostic.severity != Severity::Info {
        body["prefix"] = format!("{severity}: ").into();
    }
    if diagnostic.ephemeral {
        body["ephemeral"] = true.into();
    }
    ("diagnosticEvent", body)
}

fn policy(violation: &Violation) -> (&'static str, Json) {
    let mut body = json!({
        "resourceUrn": violation.urn.as_ref().map_or("", Urn::as_str),
        "message": violation.message,
        "color": "never",
        "policyName": violation.policy,
        "policyPackName": violation.pack,
        "policyPackVersion": violation.pack_version,
        "policyPackVersionTag": violation.pack_version,
    });
    if violation.enforcement == Enforcement::Remediated {
        return ("policyRemediationEvent", body);
    }
    body["enforcementLevel"] = violation.enforcement.as_str().into();
    ("policyEvent", body)
}

/// The top-level properties that change.
pub(crate) fn changed_keys(step: &Step) -> BTreeSet<&str> {
    step.changes.iter().filter_map(|change| change.path.root_key()).collect()
}

/// Those of them that force a replace.
pub(crate) fn replacing_keys(step: &Step) -> BTreeSet<&str> {
    let forcing = step.changes.iter().filter(|change| change.forces_replace);
    forcing.filter_map(|change| change.path.root_key()).collect()
}

/// Each change by its path, or null if there are none. Pulumi's events and its previews have
/// different names for the `kind_field`.
pub(crate) fn detailed_diff(step: &Step, kind_field: &str) -> Json {
    let mut diff = Json::Null;
    for change in &step.changes {
        diff[change.path.to_string()] =
            json!({ kind_field: change_kind(change), "inputDiff": change.input_diff });
    }
    diff
}

fn change_kind(change: &PropertyChange) -> String {
    let kind = match change.kind {
        ChangeKind::Add => "add",
        ChangeKind::Update => "update",
        ChangeKind::Delete => "delete",
    };
    format!("{kind}{}", if change.forces_replace { "-replace" } else { "" })
}
