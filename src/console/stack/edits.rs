//! Changes to the state alone. Each is shown as a diff before it is made.

use std::sync::Arc;

use crate::automation::{Edit, EditPreview};
use crate::console::dialogs::{Ask, Question};
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::Effect;
use crate::console::panes::diff::sign_role;
use crate::console::state::Console;
use crate::console::widgets::{Prose, words};
use crate::diff::{self, Diff, Folding, Masking, Sign};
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
        let dropped = changes.iter().filter(|step| step.action == Action::Delete).count();
        // The other edits are about resources that the operator has picked.
        let warnings = match edit {
            Edit::Restore { .. } | Edit::Repair => preview.warnings(),
            _ => Vec::new(),
        };
        let forgets = dropped > 0 || !warnings.is_empty();
        if dropped > 0 {
            let count = words::count(dropped, "resource");
            let with = match edit {
                Edit::Delete { urns, .. } if urns.len() < dropped => ", counting dependents",
                _ => "",
            };
            let warning =
                format!("The stack forgets {count}{with}. What still exists is left unmanaged.");
            body.item(("⚠ ", "warning"), warning, "warning");
        }
        for warning in &warnings {
            body.item(("⚠ ", "warning"), scrubber.scrub(warning), "warning");
        }
        let mut changes: Vec<&Step> = changes.iter().collect();
        changes.sort_by_key(|step| step.action != Action::Delete);
        match edit {
            Edit::Restore { .. } => {
                let advice = "Look for drift afterwards, to see where the cloud differs from it.";
                body.say(advice, "text").gap();
            }
            Edit::Repair => {
                body.gap();
                for fault in preview.before.faults() {
                    body.item(("mends ", "success"), super::recovery::brief(&fault), "text");
                }
                body.gap();
            }
            _ => _ = body.gap(),
        }
        let kept = &preview.after.pending_operations;
        for pending in preview.before.pending_operations.iter().filter(|it| !kept.contains(it)) {
            let line =
                format!("pending: {} {}", pending.kind.as_str(), pending.resource.urn.name());
            body.item(("- ", Action::Delete), line, "text");
        }
        let masking = Masking { scrubber, ..Masking::default() };
        for (index, step) in changes.iter().enumerate() {
            let name = format!("{}  ({})", words::name_or_rename(step), step.urn().type_token());
            body.item((format!("{} ", diff::symbol(step.action)), step.action), name, "text");
            if let (Some(old), Some(new), ..DETAILED) = (&step.old, &step.new, index) {
                let rows =
                    Diff::of_records(Some(old), Some(new), &masking).rows(&Folding::default());
                for row in rows.iter().filter(|row| row.sign != Sign::Same) {
                    let (label, role) = (format!("  {} ", row.sign.symbol()), sign_role(row.sign));
                    body.item(
                        (label, role),
                        row.text(),
                        if row.is_change { role } else { "muted" },
                    );
                }
            }
        }
        Self { preview: Arc::new(preview), body, forgets }
    }
}

impl Console {
    pub fn edit_resources(&mut self, command: Command) {
        let chosen = self.resources.list.take_chosen();
        let records: Vec<_> =
            chosen.iter().filter_map(|it| self.stored.resources().get(*it)).collect();
        let urns: Vec<_> = records.iter().map(|record| record.urn.clone()).collect();
        if records.iter().any(|record| record.delete) {
            return self.refuse("An old copy that awaits deletion goes with the next update");
        }
        let edit = match (command, urns.as_slice()) {
            (_, []) => return,
            (Command::Rename, [urn]) => return self.open(Ask::new_name(urn.clone())),
            (Command::Rename, _) => return self.refuse("Rename one resource at a time"),
            (Command::Protect, _) => {
                Edit::Protect { urns, protect: !records.iter().all(|it| it.protect) }
            }
            (Command::Taint, _) => Edit::Taint { urns, taint: !records.iter().all(|it| it.taint) },
            _ => Edit::Delete { urns, dependents: true, force: false },
        };
        self.ask(Effect::PreviewEdit(edit));
    }

    pub fn propose_edit(&mut self, ProposedEdit { preview, body, forgets }: ProposedEdit) {
        let mut title = preview.description.clone() + "?";
        if let Some(first) = title.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        let question = Question::new(title, body, "write it", Intent::ApplyEdit(preview));
        self.open(question.proved_by(forgets.then(|| self.stack_name())));
    }

    /// Changes the state, which no plan made before outlives.
    pub fn write(&mut self, effect: Effect) {
        if self.must_wait() {
            return;
        }
        self.drop_plan();
        self.ask(effect);
    }

    pub fn edited(&mut self, description: &str) {
        self.log.add(self.now, "accent", "", description);
        self.tell(format!("✓ Written: {description}"));
        self.stack_changed();
        self.preview_afresh();
    }
}
