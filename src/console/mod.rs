//! The terminal console.
//!
//! [`state::Console`] holds everything it knows. [`update`] turns a message into the next state
//! and a list of effects, [`view`] draws the state, and neither does any I/O: [`effects`] carries
//! the effects out through `automation`, and [`driver`] ties the three to the [`terminal`].

mod bars;
mod dialogs;
mod driver;
mod effects;
mod input;
mod intent;
mod message;
mod navigate;
mod panes;
mod settings;
mod stack;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod values;
mod view;
mod visits;
mod widgets;

use std::path::PathBuf;

use crate::automation::{Request, SavedPlan, Workspace};
use crate::model::{ErrorKind, Result, Summary};

pub(crate) struct Launch {
    pub workspace: Workspace,
    /// Without one, the selected stack is opened, or else the picker.
    pub stack: Option<String>,
    /// What is previewed first.
    pub request: Request,
    /// A plan to review in the place of that preview.
    pub saved_plan: Option<PathBuf>,
}

/// Runs until the operator leaves, and handles signals meanwhile. Returns the summary of the last
/// run that was applied, or the error of the last run if that failed.
pub(crate) async fn run(launch: Launch) -> Result<Option<Summary>> {
    let Launch { workspace, stack, request, saved_plan } = launch;
    let saved = saved_plan.as_deref().map(SavedPlan::read).transpose()?;
    if let Some(saved) = &saved {
        saved.constrain(&request)?;
    }
    let name = stack.as_deref().or(saved.as_ref().map(|saved| saved.stack.stack.as_str()));
    let opened = match workspace.stack_to_recover(name).await {
        Err(error) if name.is_none() && error.kind() == ErrorKind::StackMissing => None,
        opened => Some(opened?),
    };
    driver::drive(workspace, opened, request, saved).await
}
