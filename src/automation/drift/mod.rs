//! Drift three ways: what the code says, what the state has, and what the cloud has.

mod patch;
mod patched_file;
mod remedies;

use std::sync::Arc;

pub use self::patch::Patch;
use super::{Control, Request, Stack};
use crate::blocking;
use crate::diff::{self, has_secret};
use crate::model::{
    Action, Drift, MASK, Operation, Plan, PropertyPath, Result, Scrubber, Snapshot, Step, StepKey,
    Urn, Value,
};

/// From [`Stack::explain_drift`].
#[derive(Clone)]
#[non_exhaustive]
pub struct DriftReport {
    pub resources: Vec<DriftedResource>,
    refresh: Arc<Plan>,
    /// What an update would do once the drift is adopted.
    update: Arc<Plan>,
    scrubber: Scrubber,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DriftedResource {
    pub urn: Urn,
    pub is_gone: bool,
    /// Whether the next update would undo what a refresh adopts.
    pub is_undone: bool,
    pub properties: Vec<DriftedProperty>,
}

/// A value is null where there is none. Each is a secret if one is, or holds one that is known.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DriftedProperty {
    pub path: PropertyPath,
    pub code: Value,
    pub state: Value,
    pub cloud: Value,
    pub is_undone: bool,
}

impl DriftReport {
    /// What makes the code keep the live values: of these resources, or else of all. It writes nothing.
    pub async fn patch(&self, stack: &Stack, only: Option<&[Urn]>) -> Result<Patch> {
        patch::patch(self, stack, only).await
    }
}

impl DriftedResource {
    /// What a refresh would come to, in a sentence.
    pub fn outlook(&self) -> &'static str {
        match (self.is_gone, self.is_undone) {
            (true, true) => "The code still declares it, so the next update creates it again.",
            (true, false) => "The code no longer declares it.",
            (false, true) => {
                "Adopting does not last: the next update puts back what the code says."
            }
            (false, false) => "Adopting lasts: the next update leaves it as it is.",
        }
    }
}

impl DriftedProperty {
    /// The code's, the state's and the cloud's, each on one line and with secrets masked.
    pub fn texts(&self) -> [String; 3] {
        [&self.code, &self.state, &self.cloud].map(|value| match value {
            Value::Null => "(not set)".to_owned(),
            Value::Unknown => "(known after apply)".to_owned(),
            Value::Secret(_) => MASK.to_owned(),
            value => value.to_masked_json().to_string(),
        })
    }
}

/// `refresh` is the plan of a preview, and `scrubber` knows its secrets.
pub(super) async fn explain(
    stack: &Stack,
    refresh: Arc<Plan>,
    scrubber: Scrubber,
    control: Option<Control>,
) -> Result<DriftReport> {
    let mut update = Arc::default();
    if refresh.has_changes() {
        let mut request =
            Request::new(Operation::Update).previewed().scrubbed_with(scrubber.clone());
        request.assumed = Some(refresh.clone());
        request.control = control;
        request.never_refresh = true;
        request.options.ignore_protect = true;
        let previewed = stack.run(request).await;
        update = previewed.map_err(|error| error.during("cannot tell what the code says"))?.plan;
    }
    let report = move || {
        let drifted = refresh
            .steps()
            .filter(|step| step.is_change() && matches!(step.action, Action::Refresh(_)));
        let resource =
            |step: &Arc<Step>| resource(step, update.get(&step.key).map(AsRef::as_ref), &scrubber);
        let mut resources: Vec<_> = drifted.map(resource).collect();
        resources.sort_by(|a, b| (!a.is_gone, &a.urn).cmp(&(!b.is_gone, &b.urn)));
        DriftReport { resources, refresh, update, scrubber }
    };
    Ok(blocking::run(report).await)
}

fn resource(refresh: &Step, update: Option<&Step>, scrubber: &Scrubber) -> DriftedResource {
    let urn = refresh.urn().clone();
    let code = update.and_then(Step::given_inputs);
    let is_gone = refresh.action == Action::Refresh(Drift::Gone);
    let Some([state, cloud]) = diff::recorded_and_live(refresh) else {
        return DriftedResource { urn, is_gone, is_undone: code.is_some(), properties: Vec::new() };
    };
    let undone = update.map(diff::changed_paths).unwrap_or_default();
    let is_deleted = update.is_some_and(|step| step.action == Action::Delete);
    let leaves = diff::leaves(&state, &cloud);
    let is_in_code = |path: &PropertyPath| {
        path.root_key().is_some_and(|key| code.is_some_and(|it| it.contains_key(key)))
    };
    let mut properties = Vec::new();
    for leaf in &leaves {
        // AWS repeats `tags` in `tagsAll`.
        let is_repeated = || {
            let mut tags = leaves.iter().filter(|other| other.path.root_key() == Some("tags"));
            tags.any(|other| other.path.0[1..] == leaf.path.0[1..])
        };
        if leaf.path.root_key() == Some("tagsAll") && !is_in_code(&leaf.path) && is_repeated() {
            continue;
        }
        let mut path = leaf.path.clone();
        path.cut_before(&|key| diff::holds_secret(key, scrubber));
        let sides = [code.and_then(|code| leaf.path.get(code)), leaf.old, leaf.new];
        let is_secret =
            path != leaf.path || sides.iter().flatten().any(|it| has_secret(it, scrubber));
        let [code, state, cloud] = sides.map(|side| match side {
            Some(value) if is_secret => Value::secret(value.clone()),
            side => side.cloned().unwrap_or_default(),
        });
        let is_undone =
            is_deleted || (undone.iter().any(|it| it.overlaps(&path)) && !code.same_as(&cloud));
        properties.push(DriftedProperty { path, code, state, cloud, is_undone });
    }
    DriftedResource {
        urn,
        is_gone,
        is_undone: properties.iter().any(|it| it.is_undone),
        properties,
    }
}

/// What is gone keeps its record, since others may refer to that.
pub(super) fn assume_adopted(state: &mut Snapshot, refresh: &Plan) {
    for record in &mut state.resources {
        let step = refresh.get(&StepKey::of(record)).filter(|step| step.is_change());
        if let Some(live) = step.and_then(|step| step.new.as_ref()) {
            let record = Arc::make_mut(record);
            record.inputs.clone_from(&live.inputs);
            record.outputs.clone_from(&live.outputs);
        }
    }
}
