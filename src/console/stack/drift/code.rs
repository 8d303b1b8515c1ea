//! What the code says of the drift, and the patch that makes it keep the live values.

use std::collections::HashMap;
use std::sync::Arc;

use crate::automation::{
    DriftReport, DriftedProperty, DriftedResource, FileChange, Patch, Staleness,
};
use crate::console::dialogs::{Question, Reader};
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::{RunId, StackEffect};
use crate::console::stack::source::unified_diff;
use crate::console::stack::view::{Context, Shared};
use crate::console::widgets::{Prose, words};
use crate::model::{Error, Plan, Result, Urn};

const LONGEST_REPEATED: usize = 60;

/// It takes a preview of the program, so it is found out only for a view that is in sight.
#[derive(Default)]
pub struct Code {
    /// The plan of the check, once that has found drift.
    refresh: Option<Arc<Plan>>,
    stage: Stage,
    files: Staleness,
    /// The resources that the latest patch was asked for.
    chosen: Vec<Urn>,
    /// Whether the next answer tells what that patch has done.
    is_proof: bool,
}

#[derive(Default)]
enum Stage {
    #[default]
    NotAsked,
    Asked(RunId),
    /// With each resource's place in the report.
    Known(Arc<DriftReport>, HashMap<Urn, usize>),
    Failed(Error),
}

impl Code {
    pub fn of(refresh: &Arc<Plan>) -> Self {
        Self { refresh: Some(refresh.clone()).filter(|it| it.has_changes()), ..Self::default() }
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.stage, Stage::Asked(_))
    }

    pub fn of_resource(&self, urn: &Urn) -> Option<&DriftedResource> {
        let Stage::Known(report, places) = &self.stage else { return None };
        report.resources.get(*places.get(urn)?)
    }

    pub fn note(&mut self, changes: &[FileChange]) {
        self.files.note(changes);
    }

    /// Previews the program, unless it is known what that says today.
    pub fn bring_up_to_date(&mut self, cx: &mut Context) {
        let is_due = matches!(self.stage, Stage::NotAsked) || self.files.calls_for_preview();
        if let Some(refresh) = self.refresh.clone().filter(|_| is_due && !cx.stack.is_applying) {
            let run = RunId::unique();
            self.stage = Stage::Asked(run);
            self.files.begin_run(cx.env.now, true);
            cx.emit(StackEffect::ExplainDrift(run, refresh));
        }
    }

    pub fn explained(&mut self, run: RunId, report: &Result<Arc<DriftReport>>, cx: &mut Context) {
        if !matches!(self.stage, Stage::Asked(asked) if asked == run) {
            return;
        }
        self.files.end_run(cx.env.now);
        self.stage = match report {
            Ok(report) => {
                let urns = report.resources.iter().map(|resource| resource.urn.clone());
                Stage::Known(report.clone(), urns.zip(0..).collect())
            }
            Err(error) => Stage::Failed(error.clone()),
        };
        if std::mem::take(&mut self.is_proof) {
            self.tell_proof(cx);
        }
    }

    pub fn ask_for_patch(&mut self, chosen: Vec<Urn>, cx: &mut Context) {
        match &self.stage {
            Stage::Known(report, _) => {
                cx.emit(StackEffect::MakePatch(report.clone(), chosen.clone()));
                self.chosen = chosen;
            }
            Stage::Failed(error) => cx.report(error, None),
            Stage::NotAsked | Stage::Asked(_) => {
                cx.refuse("It is not known yet what the code says")
            }
        }
    }

    pub fn patch_applied(&mut self, cx: &mut Context) {
        cx.log("accent", "patched the code to keep what is live");
        cx.request(Intent::LoadState);
        self.stage = Stage::NotAsked;
        self.is_proof = true;
    }

    /// Each drifted value three ways, and what the next update does to it.
    pub fn about(&self, urn: &Urn, stack: &Shared) -> Prose {
        let mut prose = Prose::default();
        if let Stage::Failed(error) = &self.stage {
            prose.item(("⚠ ", "warning"), error.message(), "warning");
        }
        let Some(resource) = self.of_resource(urn) else { return prose };
        let (glyph, role) =
            if resource.is_undone { ("⚠ ", "warning") } else { ("✓ ", "success") };
        prose.item((glyph, role), resource.outlook(), role);
        for property in &resource.properties {
            prose.say(stack.masked(&property.path.to_string()), "title");
            for (side, text) in sides(property) {
                prose.item((format!("  {side:<6} "), "muted"), stack.masked(&text), "text");
            }
        }
        prose
    }

    fn tell_proof(&self, cx: &mut Context) {
        if let Stage::Failed(error) = &self.stage {
            return cx.report(error, None);
        }
        let chosen = self.chosen.iter().filter_map(|urn| self.of_resource(urn));
        let undone: Vec<_> = chosen.filter(|it| it.is_undone).map(|it| it.urn.name()).collect();
        if undone.is_empty() {
            let adopt = cx.key(Command::Adopt);
            cx.tell(format!(
                "✓ The code now keeps the live values; {adopt} puts them in the state"
            ));
        } else {
            let names = words::some_of(undone.into_iter());
            cx.refuse(format!("The next update would still undo the drift of {names}"));
        }
    }
}

/// The diff below has a long value as the state and the cloud have it.
fn sides(property: &DriftedProperty) -> Vec<(&'static str, String)> {
    let [code, state, cloud] = property.texts();
    if [&code, &state, &cloud].iter().all(|text| text.len() <= LONGEST_REPEATED) {
        vec![("code", code), ("state", state), ("cloud", cloud)]
    } else if property.code.same_as(&property.state) {
        vec![("code", "as in the state".to_owned())]
    } else if property.code.same_as(&property.cloud) {
        vec![("code", "as in the cloud".to_owned())]
    } else {
        vec![("code", code)]
    }
}

pub fn propose(patch: &Arc<Patch>, cx: &mut Context) {
    let mut by_hand = Prose::default();
    for advice in &patch.by_hand {
        by_hand.gap().item(("⚠ ", "warning"), cx.stack.masked(advice), "text");
    }
    if patch.is_empty() && by_hand.is_empty() {
        return cx.tell("The code needs no change: the next update leaves this as it is");
    }
    if patch.is_empty() {
        let edit = Intent::Command(Command::EditSource);
        let reader = Reader::new("This has to be changed by hand", by_hand);
        return cx.open(reader.offering(Command::EditSource, "edit", edit));
    }
    let mut body = Prose::default();
    for (file, hunks) in patch.files() {
        body.gap().say(file, "title").append(unified_diff(hunks.lines()));
    }
    body.append_apart(by_hand);
    let apply = Intent::ApplyPatch(patch.clone());
    let question = Question::new("Keep the live values in the code?", body, "write it", apply);
    cx.ask(question.with_room_for_code());
}
