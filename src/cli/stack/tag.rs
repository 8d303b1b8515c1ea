//! `stack tag`.

use clap::Subcommand;

use crate::cli::context::{Context, JsonFlag};
use crate::cli::output;
use crate::model::{Error, Result};

#[derive(Subcommand)]
pub(super) enum TagCommand {
    /// List the tags
    #[command(alias = "list")]
    Ls(JsonFlag),
    /// Print one tag's value
    Get { name: String },
    /// Set a tag
    Set { name: String, value: String },
    /// Remove a tag
    #[command(aliases = ["remove", "delete"])]
    Rm { name: String },
}

impl TagCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        match self {
            Self::Ls(json) if json.is_set() => output::json(&stack.tags().await?),
            Self::Ls(_) => {
                let rows: Vec<_> = stack.tags().await?.into_iter().map(Into::into).collect();
                output::table(["NAME", "VALUE"], &rows)
            }
            Self::Get { name } => match stack.tags().await?.get(&name) {
                Some(value) => output::value(value),
                None => Err(Error::other(format!("the stack has no tag '{name}'"))
                    .with_hint("`plumb stack tag ls` lists the tags")),
            },
            Self::Set { name, value } => stack.set_tag(&name, Some(&value)).await,
            Self::Rm { name } => stack.set_tag(&name, None).await,
        }
    }
}
