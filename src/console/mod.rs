//! The terminal console.
//!
//! [`app::App`] holds all that it knows, with one [`stack::StackScreen`] for each open stack. It
//! turns a message into its next state and a list of effects, and draws itself, without any I/O.
//! [`effects`] carries those out through `automation`, and [`driver`] ties both to the [`terminal`].

mod app;
mod dialogs;
mod driver;
mod effects;
mod estate;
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
use self::estate::{Controller, EstateStart};
use self::settings::Settings;
use self::stack::{StackInfo, Start};
use crate::automation::{
    Attachment, Estate, Request, SavedEstatePlan, SavedPlan, SigningKey, Workspace,
};
use crate::model::{ErrorKind, Result, Summary};
use crate::{blocking, store};

pub(crate) struct Launch {
    pub workspace: Workspace,
    /// What a stack is previewed for.
    pub request: Request,
    pub opening: Opening,
    /// Signs answers to runs that wait for approval.
    pub key: Option<SigningKey>,
    /// Keeps a run's outputs out of the scrollback.
    pub suppress_outputs: bool,
}

impl Launch {
    pub fn new(workspace: Workspace, request: Request, opening: Opening) -> Self {
        Self { workspace, request, opening, key: None, suppress_outputs: false }
    }
}

/// What the console shows first.
pub(crate) enum Opening {
    /// A preview, or in its place a saved plan. Without a name, the selected stack is opened, or
    /// else the picker.
    Stack {
        name: Option<String>,
        saved_plan: Option<PathBuf>,
        /// The version whose code and config are previewed.
        rollback: Option<u64>,
    },
    Run(Box<Attachment>),
    /// A preview of every member, or in its place a saved plan.
    Estate {
        estate: Estate,
        saved: Option<Box<SavedEstatePlan>>,
    },
    /// Those of one run on several stacks.
    Runs(Vec<Attachment>),
}

/// Runs until the operator leaves, and handles signals meanwhile. Returns the summary of the last
/// run that was applied, or an error if the last run on any stack failed.
pub(crate) async fn run(launch: Launch) -> Result<Option<Summary>> {
    let Launch { workspace, request, opening, key, suppress_outputs } = launch;
    let mut runner = Runner::new(workspace.clone(), key);
    let (first, start) = match opening {
        Opening::Stack { name, rollback: Some(version), .. } => {
            let stack = workspace.stack(name.as_deref()).await?;
            (runner.add_stack(stack, name.as_deref()), Start::Rollback(version))
        }
        Opening::Stack { name, saved_plan, .. } => {
            open_stack(&workspace, &mut runner, &request, name, saved_plan).await?
        }
        Opening::Run(attachment) => {
            let id = attachment.info().id.clone();
            let name = store::reference_to(attachment.stack().identity());
            let first = runner.add_stack(attachment.stack().clone(), Some(&name));
            runner.keep(*attachment);
            (first, Start::Run(id))
        }
        Opening::Estate { estate, saved } => {
            let start = saved.map_or(EstateStart::Preview, EstateStart::SavedPlan);
            return run_estate(estate, start, request, runner, suppress_outputs).await;
        }
        Opening::Runs(attachments) => {
            let estate =
                Estate::of_stacks(attachments.iter().map(|it| it.stack().clone()).collect());
            let ids = attachments.into_iter().map(|it| it.info().id.clone()).collect();
            return run_estate(estate, EstateStart::Runs(ids), request, runner, suppress_outputs)
                .await;
        }
    };
    let app = App::new(Settings::load()?, first, request, start);
    driver::drive(app, runner, suppress_outputs).await
}

async fn run_estate(
    estate: Estate,
    start: EstateStart,
    request: Request,
    mut runner: Runner,
    suppress_outputs: bool,
) -> Result<Option<Summary>> {
    let (overview, members) = runner.add_estate(&estate);
    let ids = members.iter().map(|info| Some(info.as_ref()?.id)).collect();
    let controller = Controller::new(estate, ids, request.clone(), start);
    let app = App::new(Settings::load()?, overview, request, Start::default());
    let app = app.with_estate(controller, members.into_iter().flatten());
    driver::drive(app, runner, suppress_outputs).await
}

async fn open_stack(
    workspace: &Workspace,
    runner: &mut Runner,
    request: &Request,
    name: Option<String>,
    saved_plan: Option<PathBuf>,
) -> Result<(StackInfo, Start)> {
    let saved = blocking::run(move || saved_plan.as_deref().map(SavedPlan::read)).await;
    let saved = saved.transpose()?;
    if let Some(saved) = &saved {
        saved.constrain(request)?;
    }
    let name = name.or_else(|| Some(stack_of(saved.as_ref()?, workspace)));
    let name = name.as_deref();
    let first = match workspace.stack_to_recover(name).await {
        Ok(stack) => runner.add_stack(stack, name),
        Err(error) if name.is_none() && error.kind() == ErrorKind::StackMissing => {
            StackInfo::placeholder(workspace)
        }
        Err(error) => return Err(error),
    };
    Ok((first, saved.map_or(Start::Preview, |saved| Start::SavedPlan(saved.into()))))
}

/// Outside a project, a stack's name has to say which project it is of.
fn stack_of(saved: &SavedPlan, workspace: &Workspace) -> String {
    match workspace.project_name() {
        Some(_) => saved.stack.stack.clone(),
        None => store::reference_to(&saved.stack),
    }
}
