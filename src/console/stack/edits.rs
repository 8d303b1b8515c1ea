//! Changes to the state alone. Each is shown as a diff before it is made.

use std::sync::Arc;

use super::describe::changed_rows;
use super::recovery;
use super::view::Context;
use crate::automation::{Edit, EditPreview};
use crate::console::dialogs::Question;
use crate::console::intent::Intent;
use crate::console::message::ViewMessage;
use crate::console::widgets::{Prose, words};
use crate::diff::{self, Diff, Masking};
use crate::model::{Action, Scrubber, Step};

/// Beyond this many resources, a preview names them without their diffs.
const DETAILED: usize = 200;

pub struct ProposedEdit {
    preview: Arc<EditPreview>,
    body: Prose,
    /// Whether the stack loses track of a resource.
    forgets: bool,
}

impl ProposedEdit {
    /// `changes` lead from the state before to the state after. Runs off the drawing thread.
    pub fn new(edit: &Edit, preview: EditPreview, changes: &[Step], scrubber: Scrubber) -> Self {
        let mut body =
            Prose::of("This changes the state only. Nothing in the cloud changes.", "title");
        let warnings = warnings(edit, &preview, changes);
        for warning in &warnings {
            body.item(("⚠ ", "warning"), scrubber.scrub(warning), "warning");
        }
        match edit {
            Edit::Restore { .. } => {
                let advice = "Look for drift afterwards, to see where the cloud differs from it.";
                body.say(advice, "text");
            }
            Edit::Repair => {
                body.gap();
                for fault in preview.before.faults() {
                    body.item(("mends ", "success"), recovery::brief(&fault), "text");
                }
            }
            _ => {}
        }
        body.gap();
        let kept = &preview.after.pending_operations;
        for pending in preview.before.pending_operations.iter().filter(|it| !kept.contains(it)) {
            let line =
                format!("pending: {} {}", pending.kind.as_str(), pending.resource.urn.name());
            body.item(("- ", Action::Delete), line, "text");
        }
        if matches!(edit, Edit::Rename { .. } | Edit::Relocate { .. }) {
            list_renames(&mut body, changes);
        } else {
            list_changes(&mut body, changes, &Masking { scrubber, ..Masking::default() });
        }
        Self { preview: Arc::new(preview), body, forgets: !warnings.is_empty() }
    }

    pub fn propose(self, cx: &mut Context) {
        let mut title = self.preview.description.clone() + "?";
        if let Some(first) = title.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        let question = Question::new(title, self.body, "write it", Intent::ApplyEdit(self.preview));
        if self.forgets {
            cx.ask(question.confirmed_by_typing(cx.stack.info.name()));
        } else {
            cx.ask(question);
        }
    }
}

pub fn written(description: &str, cx: &mut Context) {
    cx.log("accent", description);
    cx.tell(format!("✓ Written: {description}"));
    cx.post(ViewMessage::StateChanged);
    cx.request(Intent::PreviewAfresh);
}

/// What the stack loses track of.
fn warnings(edit: &Edit, preview: &EditPreview, changes: &[Step]) -> Vec<String> {
    let mut warnings = Vec::new();
    let dropped = changes.iter().filter(|step| step.action == Action::Delete).count();
    if dropped > 0 {
        let count = words::count(dropped, "resource");
        let with = match edit {
            Edit::Delete { urns, .. } if urns.len() < dropped => ", counting dependents",
            _ => "",
        };
        warnings
            .push(format!("The stack forgets {count}{with}. What still exists is left unmanaged."));
    }
    // The other edits are about resources that the operator has picked.
    if matches!(edit, Edit::Restore { .. } | Edit::Repair) {
        warnings.extend(preview.warnings());
    }
    warnings
}

/// The other records change only in how they refer to those.
fn list_renames(body: &mut Prose, changes: &[Step]) {
    let is_renamed = |step: &&Step| step.old.as_ref().is_none_or(|old| old.urn != *step.urn());
    let (renamed, others): (Vec<_>, Vec<_>) = changes.iter().partition(is_renamed);
    for step in renamed {
        list_name(body, step);
    }
    if !others.is_empty() {
        let names = words::some_of(others.iter().map(|step| step.urn().name()));
        body.gap().say(format!("The references in {names} follow."), "muted");
    }
}

fn list_name(body: &mut Prose, step: &Step) {
    let name = format!("{}  ({})", words::name_or_rename(step), step.urn().type_token());
    body.item((format!("{} ", diff::symbol(step.action)), step.action), name, "text");
}

fn list_changes(body: &mut Prose, changes: &[Step], masking: &Masking) {
    let mut changes: Vec<&Step> = changes.iter().collect();
    changes.sort_by_key(|step| step.action != Action::Delete);
    for (index, step) in changes.into_iter().enumerate() {
        list_name(body, step);
        if let (Some(old), Some(new)) = (&step.old, &step.new)
            && index < DETAILED
        {
            body.append(changed_rows(&Diff::of_records(Some(old), Some(new), masking)));
        }
    }
}
