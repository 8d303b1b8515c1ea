//! `plumb env`

mod change;
mod run;
mod show;
mod versions;

use clap::Subcommand;

use super::context::{Context, JsonFlag};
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
    #[command(aliases = ["update", "modify"])]
    Edit(change::EditArgs),
    /// Show an environment without asking other services
    Get(show::GetArgs),
    /// Print an environment's values, with secrets and what other services hold
    Open(show::OpenArgs),
    /// Run a command with an environment's variables and files
    Run(run::RunArgs),
    /// Copy an environment, with its secrets under the same key
    Clone {
        source: String,
        /// <project>/<name>, or a name in the source's project
        destination: String,
    },
    /// Show how the values of two environments, or of two versions, differ
    Diff(versions::DiffArgs),
    /// Show, tag, roll back to or retract an environment's versions
    Version(versions::VersionArgs),
    /// List the environments
    #[command(alias = "list")]
    Ls {
        /// Only those of this project
        #[arg(short, long)]
        project: Option<String>,
        #[command(flatten)]
        json: JsonFlag,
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
            Self::Clone { source, mut destination } => {
                if let (Some((project, _)), false) =
                    (source.rsplit_once('/'), destination.contains('/'))
                {
                    destination = format!("{project}/{destination}");
                }
                let yaml = workspace.environment(&source).definition().await?;
                workspace.environment(&destination).create(&yaml, None).await?;
                output::note(format_args!("Created the environment {destination}"));
                Ok(())
            }
            Self::Diff(args) => args.run(context, &workspace).await,
            Self::Version(args) => args.run(&workspace).await,
            Self::Ls { project, json } => {
                let prefix = project.map(|project| project + "/").unwrap_or_default();
                let mut names = workspace.environments().await?;
                names.retain(|name| name.starts_with(&prefix));
                if !json.is_set() {
                    return names.iter().try_for_each(output::line);
                }
                let parts = names.iter().filter_map(|name| name.split_once('/'));
                let entry = |(project, name)| serde_json::json!({"project": project, "name": name});
                output::json(&Vec::from_iter(parts.map(entry)))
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
