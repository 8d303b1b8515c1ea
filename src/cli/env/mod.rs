//! `plumb env`

mod change;
mod run;
mod show;

use clap::Subcommand;

use super::context::Context;
use super::output;
use crate::model::{PropertyPath, Result};

#[derive(Subcommand)]
pub(super) enum EnvCommand {
    /// Create an environment
    #[command(alias = "new")]
    Init(change::InitArgs),
    /// Set a value in an environment
    Set(change::SetArgs),
    /// Change an environment's definition in an editor, or replace it with a file
    Edit(change::EditArgs),
    /// Show an environment without asking other services
    Get(show::GetArgs),
    /// Print an environment's values, with secrets and what other services hold
    Open(show::OpenArgs),
    /// Run a command with an environment's variables and files
    Run(run::RunArgs),
    /// List the environments
    #[command(alias = "list")]
    Ls {
        /// Only those of this project
        #[arg(short, long)]
        project: Option<String>,
    },
    /// Remove an environment, or one value from it
    #[command(aliases = ["remove", "delete"])]
    Rm {
        environment: String,
        path: Option<PropertyPath>,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

impl EnvCommand {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let workspace = context.workspace().await?;
        match self {
            Self::Init(args) => args.run(&workspace).await,
            Self::Set(args) => args.run(context, &workspace).await,
            Self::Edit(args) => args.run(context, &workspace).await,
            Self::Get(args) => args.run(&workspace).await,
            Self::Open(args) => args.run(&workspace).await,
            Self::Run(args) => args.run(&workspace).await,
            Self::Ls { project } => {
                let prefix = project.map(|project| project + "/").unwrap_or_default();
                let names = workspace.environments().await?;
                names.iter().filter(|name| name.starts_with(&prefix)).try_for_each(output::line)
            }
            Self::Rm { environment, path: Some(path), .. } => {
                workspace.environment(&environment).unset(&path).await
            }
            Self::Rm { environment, path: None, yes } => {
                context
                    .confirm(yes, format!("Remove {environment} and its secrets for good?"))
                    .await?;
                workspace.environment(&environment).remove().await?;
                output::note(format_args!("Removed the environment {environment}"));
                Ok(())
            }
        }
    }
}
