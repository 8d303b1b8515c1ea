//! `plumb demo`

mod job;
mod setup;

use std::path::PathBuf;

use clap::Args;

use self::setup::Demo;
use super::{Context, deploy, output};
use crate::automation::{Request, WorkspaceOptions};
use crate::console::{Launch, Opening};
use crate::model::{Operation, Result};

#[derive(Args)]
pub(super) struct DemoArgs {
    /// A new or empty folder, or that of an earlier demo [default: one in plumb's data folder]
    dir: Option<PathBuf>,
    /// Start an earlier demo over
    #[arg(long)]
    reset: bool,
    /// Run the update as a CI job that waits for your approval
    #[arg(long)]
    job: bool,
}

impl DemoArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let demo = Demo::at(self.dir)?;
        let directory = demo.directory().display().to_string();
        if self.reset || !demo.is_set_up() {
            context.check_writable()?;
            output::note(format_args!("Deploying a small shop as files in {directory}"));
            demo.set_up().await?;
        }
        let mut outcome = Ok(None);
        if context.has_screen() {
            let options =
                WorkspaceOptions { read_only: context.args.read_only, ..Default::default() };
            let workspace = demo.open(options).await?;
            outcome = if self.job {
                job::review(workspace.stack(Some(Demo::STACK)).await?).await
            } else {
                let opening =
                    Opening::Stack { name: Some(Demo::STACK.to_owned()), saved_plan: None };
                let request = Request::new(Operation::Update);
                deploy::show_console(Launch { workspace, request, opening, key: None }).await
            };
        }
        let folder = output::shell_word(&directory);
        output::note(format_args!(
            "The demo stays in {directory}\n  \
             open it:     plumb demo {folder}\n  \
             as a CI job: plumb demo {folder} --reset --job\n  \
             start over:  plumb demo {folder} --reset\n  \
             as text:     PULUMI_CONFIG_PASSPHRASE={} plumb -C {folder} -s {} preview --diff",
            Demo::PASSPHRASE,
            Demo::STACK,
        ));
        outcome.map(drop)
    }
}
