//! What the answer to a dialog leads to, and what one view asks of another.

use std::sync::Arc;

use super::estate::EstateIntent;
use super::input::command::Command;
use super::message::StackId;
use super::stack::Tab;
use super::stack::across::Inquiry;
use super::stack::config::{ConfigChange, ConfigField};
use crate::automation::{Edit, EditPreview, LockHolder, Patch, Position, Request};
use crate::model::{Answer, Plan, PolicyPack, StepKey, Urn};

#[derive(Clone)]
pub enum Intent {
    // For the app. Only a dialog has these as its answer.
    Command(Command),
    OpenStack(String),
    SwitchTo(StackId),
    NameStack,
    CreateStack(String),
    /// Supplies it, and tries again what needed it.
    Passphrase(String, Vec<Intent>),
    Theme(usize),
    Quit,

    /// For the estate, from any of its screens.
    Estate(EstateIntent),

    // For the stack's screen.
    Show(Tab),
    Copy(String),
    /// For every later preview of the stack.
    AddPolicyPacks(Vec<PolicyPack>),
    LoadState,
    DecryptState,
    PreviewEdit(Edit),
    ApplyEdit(Arc<EditPreview>),
    Unlock(Vec<LockHolder>),
    OpenEditor(Position),
    AskForValue(ConfigField),
    /// As it was typed, and still to be checked.
    SetValue(ConfigField, String),
    ChangeConfig(ConfigChange),
    MarkProduction(bool),

    // For its views.
    Preview(Box<Request>),
    /// The request that was previewed last.
    PreviewAgain,
    /// What the stack was opened for, without leaving the open view.
    PreviewAfresh,
    /// Without the lock, and without leaving the open view.
    PreviewChangedFiles,
    RollBack(u64),
    /// For the create of this resource.
    AskForId(Urn),
    /// Previews what is left to do after a run.
    Retry,
    DropPlan,
    OpenPlan,
    /// Names the plan that the dialog showed, so that no later one can be approved by it.
    Apply(Arc<Plan>),
    /// Each step with the number of its hold, for the same reason.
    RunHeld(Vec<(StepKey, u64)>),
    /// Without an ID, to the run that is under way.
    Attach(Option<String>),
    /// To the request with this digest.
    Answer(String, Answer),
    /// A run that another process started.
    CancelAttached,
    Inquire(Inquiry),
    CheckDrift,
    ApplyPatch(Arc<Patch>),
    ShowStep(Urn),
    ShowResource(Urn),
    ShowTimeline(Urn),

    // From the estate, for the views of a member. Each request has its place in the estate's run.
    PreviewInEstate(Box<Request>),
    ApplyInEstate(Box<Request>),
    CheckDriftInEstate(Box<Request>),
    /// Without keys, on every change.
    ToggleSkips(Option<Vec<StepKey>>),
    ClearMarks,
}
