//! `plumb config env`

use clap::{Args, Subcommand};

use super::ListArgs;
use crate::automation::Stack;
use crate::blocking;
use crate::cli::confirmation::Confirmation;
use crate::cli::context::{Context, JsonFlag};
use crate::cli::output;
use crate::model::Result;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Import environments; a later one wins over an earlier one
    Add {
        #[arg(required = true, value_name = "ENVIRONMENT")]
        names: Vec<String>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Stop importing an environment
    #[command(aliases = ["remove", "delete"])]
    Rm {
        #[arg(value_name = "ENVIRONMENT")]
        name: String,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// List the imported environments
    #[command(alias = "list")]
    Ls {
        #[command(flatten)]
        json: JsonFlag,
    },
    /// Move the stack's config into a new environment, and import that
    Init {
        /// The environment's name [default: <project>/<stack>]
        #[arg(long = "env", value_name = "ENVIRONMENT")]
        name: Option<String>,
        /// Leave the config in the stack file too
        #[arg(long)]
        keep_config: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
}

#[derive(Args)]
pub(super) struct ChangeArgs {
    /// Show secrets in the config that results
    #[arg(long)]
    show_secrets: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

impl Command {
    pub(super) async fn run(self, context: &Context, stack: &Stack) -> Result<()> {
        let stack_name = stack.name();
        let change = match self {
            Self::Ls { json } if json.is_set() => return output::json(&stack.environments()?),
            Self::Ls { .. } => {
                let rows: Vec<_> = stack.environments()?.into_iter().map(|name| [name]).collect();
                return output::table(["ENVIRONMENTS"], &rows);
            }
            Self::Add { names, change } => {
                let question = format!("Import {} into {stack_name}?", names.join(", "));
                context.confirm(change.yes, Confirmation::about([stack], &question)).await?;
                stack.add_environments(&names).await?;
                change
            }
            Self::Rm { name, change } => {
                let question = format!("Stop importing {name} into {stack_name}?");
                context.confirm(change.yes, Confirmation::about([stack], &question)).await?;
                let stack = stack.clone();
                blocking::run(move || stack.remove_environment(&name)).await?;
                change
            }
            Self::Init { name, keep_config, change } => {
                let project = stack.workspace().project_name().unwrap_or("default");
                let name = name.unwrap_or(stack_name.to_owned());
                let name = if name.contains('/') { name } else { format!("{project}/{name}") };
                let question = format!("Create {name} from the config of {stack_name}?");
                context.confirm(change.yes, Confirmation::about([stack], &question)).await?;
                stack.move_config_to_environment(&name, keep_config).await?;
                change
            }
        };
        let list = ListArgs {
            show_secrets: change.show_secrets,
            open: Some(false),
            show_origin: true,
            json: JsonFlag::default(),
        };
        list.run(stack).await
    }
}
