//! The terminal console.
//!
//! [`app::App`] holds all that it knows, with one [`stack::StackScreen`] for each open stack. It
//! turns a message into its next state and a list of effects, and draws itself, without any I/O.
//! [`effects`] carries those out through `automation`, and [`driver`] ties both to the [`terminal`].

mod app;
mod dialogs;
mod driver;
mod effects;
mod input;
mod intent;
mod message;
mod panes;
mod settings;
mod stack;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod widgets;

use std::path::PathBuf;

use self::app::App;
use self::effects::Runner;
use self::settings::Settings;
use self::stack::StackInfo;
use crate::automation::{Request, SavedPlan, Workspace};
use crate::model::{ErrorKind, Result, Summary};
use crate::{blocking, store};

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
/// run that was applied, or an error if the last run on any stack failed.
pub(crate) async fn run(launch: Launch) -> Result<Option<Summary>> {
    let Launch { workspace, stack, request, saved_plan } = launch;
    let saved = blocking::run(move || saved_plan.as_deref().map(SavedPlan::read)).await;
    let saved = saved.transpose()?;
    if let Some(saved) = &saved {
        saved.constrain(&request)?;
    }

    let mut runner = Runner::new(workspace.clone());
    let name = stack.or_else(|| Some(stack_of(saved.as_ref()?, &workspace)));
    let name = name.as_deref();
    let first = match workspace.stack_to_recover(name).await {
        Ok(stack) => runner.add_stack(stack, name),
        Err(error) if name.is_none() && error.kind() == ErrorKind::StackMissing => {
            StackInfo::placeholder(&workspace)
        }
        Err(error) => return Err(error),
    };
    let app = App::new(Settings::load()?, first, request, saved);
    driver::drive(app, runner).await
}

/// Outside a project, a stack's name has to say which project it is of.
fn stack_of(saved: &SavedPlan, workspace: &Workspace) -> String {
    match workspace.project_name() {
        Some(_) => saved.stack.stack.clone(),
        None => store::reference_to(&saved.stack),
    }
}
