//! `plumb demo`

mod estate;
mod folder;
mod job;
mod setup;

use std::path::PathBuf;

use clap::Args;

use self::folder::{DemoFolder, PASSPHRASE};
use super::{Context, deploy, output};
use crate::automation::Request;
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
    /// Try three stacks that read one another, instead of one
    #[arg(long, conflicts_with = "job")]
    estate: bool,
}

impl DemoArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        if self.estate {
            return self.run_estate(context).await;
        }
        let demo = DemoFolder::at(self.dir, "demo")?;
        let directory = demo.path.display().to_string();
        if self.reset || !demo.is_ready() {
            context.check_writable()?;
            output::note(format_args!("Deploying a small shop as files in {directory}"));
            setup::set_up(&demo).await?;
        }
        let mut outcome = Ok(None);
        if context.has_screen() {
            let workspace = setup::open(&demo, context.args.read_only).await?;
            outcome = if self.job {
                job::review(workspace.stack(Some(setup::STACK)).await?).await
            } else {
                let opening = Opening::Stack {
                    name: Some(setup::STACK.to_owned()),
                    saved_plan: None,
                    rollback: None,
                };
                let request = Request::new(Operation::Update);
                deploy::show_console(Launch::new(workspace, request, opening)).await
            };
        }
        let folder = output::shell_word(&directory);
        output::note(format_args!(
            "The demo stays in {directory}\n  \
             open it:     plumb demo {folder}\n  \
             as a CI job: plumb demo {folder} --reset --job\n  \
             start over:  plumb demo {folder} --reset\n  \
             as text:     PULUMI_CONFIG_PASSPHRASE={PASSPHRASE} plumb -C {folder} -s {} preview --diff\n\
             For three stacks and one plan, run `plumb demo --estate`.",
            setup::STACK,
        ));
        outcome.map(drop)
    }

    async fn run_estate(self, context: &Context) -> Result<()> {
        let demo = DemoFolder::at(self.dir, "estate-demo")?;
        let directory = demo.path.display().to_string();
        if self.reset || !demo.is_ready() {
            context.check_writable()?;
            output::note(format_args!(
                "Deploying a network, a platform and apps as files in {directory}"
            ));
            estate::set_up(&demo).await?;
        }
        let mut outcome = Ok(None);
        if context.has_screen() {
            let estate = estate::open(&demo, context.args.read_only).await?;
            outcome =
                deploy::open_estate_console(estate, Request::new(Operation::Update), None).await;
        }
        let folder = output::shell_word(&directory);
        output::note(format_args!(
            "The demo stays in {directory}\n  \
             open it:     plumb demo {folder} --estate\n  \
             start over:  plumb demo {folder} --estate --reset\n  \
             as text:     PULUMI_CONFIG_PASSPHRASE={PASSPHRASE} plumb -C {folder} -s {} preview --all --diff",
            estate::STACK,
        ));
        outcome.map(drop)
    }
}
