//! What happens once a dialog is answered.

use std::sync::Arc;

use super::dialogs::Ask;
use super::input::command::Command;
use super::message::Effect;
use super::state::Console;
use crate::automation::{Decision, Edit, EditPreview, LockHolder};
use crate::model::{Plan, StepKey, Urn};

#[derive(Clone)]
pub enum Intent {
    Command(Command),
    Preview,
    /// Names the plan that the dialog showed, so that no later one can be approved by it.
    Apply(Arc<Plan>),
    RunHeld(Vec<StepKey>),
    CheckDrift,
    OpenPlan,
    Decrypt,
    OpenStack(String),
    NameStack,
    CreateStack(String),
    ShowStep(Urn),
    ShowResource(Urn),
    PreviewEdit(Edit),
    ApplyEdit(Arc<EditPreview>),
    Unlock(Vec<LockHolder>),
    Theme(usize),
    Copy(String),
    Quit,
}

impl Console {
    pub fn carry_out(&mut self, intent: Intent) {
        match intent {
            Intent::Command(command) => self.command(command),
            Intent::Preview => self.preview(self.review.request.clone()),
            Intent::Apply(plan) => self.apply(&plan),
            Intent::RunHeld(steps) => self.decide(steps, Decision::Run),
            Intent::CheckDrift => self.check_drift(),
            Intent::OpenPlan => self.open_plan(),
            Intent::Decrypt => self.ask(Effect::LoadStored { insist: true }),
            Intent::OpenStack(name) => self.open_stack(name, false),
            Intent::NameStack => self.open(Ask::stack_name()),
            Intent::CreateStack(name) => self.open_stack(name, true),
            Intent::ShowStep(urn) => self.review.select(&urn.into()),
            Intent::ShowResource(urn) => self.show_resource(&urn),
            Intent::PreviewEdit(edit) => self.ask(Effect::PreviewEdit(edit)),
            Intent::ApplyEdit(edit) => self.write(Effect::ApplyEdit(edit)),
            Intent::Unlock(holders) => self.write(Effect::Unlock(holders)),
            Intent::Theme(index) => self.use_theme(index),
            Intent::Copy(text) => self.copy(text, "Copied"),
            Intent::Quit => self.leave(),
        }
    }
}
