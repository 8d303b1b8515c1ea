//! `state`: edits that change the state and never the cloud.

mod edit;
mod moving;

use clap::{Args, Subcommand};

use self::edit::EditCommand;
use self::moving::MoveArgs;
use super::context::{Context, OutputKind};
use super::output;
use super::stack::state_of;
use crate::automation::Stack;
use crate::model::{Error, ErrorKind, HoldsSecrets, Result, Urn};

#[derive(Args)]
pub(super) struct StateArgs {
    #[command(subcommand)]
    command: Command,
    /// Do not ask for confirmation
    #[arg(short, long, global = true)]
    yes: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print a resource's record as JSON
    Get {
        /// A URN, or a name that only one resource has
        resource: String,
        /// Show secrets in plain text
        #[arg(long)]
        show_secrets: bool,
        /// It is JSON either way.
        #[arg(long, hide = true)]
        output: Option<OutputKind>,
    },
    /// Change the state in $EDITOR, and review the difference before it is written
    #[command(name = "edit", aliases = ["update", "modify"])]
    ByHand,
    #[command(flatten)]
    Edit(EditCommand),
    /// Move resources and their children to another stack
    #[command(alias = "mv")]
    Move(MoveArgs),
    /// Move the backend's stacks out of the layout that has no projects
    Upgrade,
}

impl StateArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self.command {
            Command::Get { resource, show_secrets, .. } => {
                get(context, resource, show_secrets).await
            }
            Command::ByHand => edit::by_hand(context, self.yes).await,
            Command::Edit(command) => command.run(context, self.yes).await,
            Command::Move(args) => args.run(context, self.yes).await,
            Command::Upgrade => upgrade(context, self.yes).await,
        }
    }
}

/// One URN for each word.
async fn resolve(stack: &Stack, words: Vec<String>) -> Result<Vec<Urn>> {
    let is_urn = |word: &String| word.starts_with("urn:");
    let state = if words.iter().all(is_urn) { Default::default() } else { stack.state().await? };
    let find = |word: &String| {
        if is_urn(word) {
            return word.parse();
        }
        let urns = state.resources.iter().map(|record| &record.urn);
        let mut named: Vec<_> = urns.filter(|urn| urn.name() == word).collect();
        named.sort();
        named.dedup();
        match named[..] {
            [urn] => Ok(urn.clone()),
            [] => Err(Error::other(format!("the state has no resource named {word}"))
                .with_hint("`plumb stack` lists the resources")),
            _ => {
                let list: String = named.iter().map(|urn| format!("\n  {urn}")).collect();
                Err(Error::other(format!("several resources are named {word}:{list}"))
                    .with_hint("give the URN"))
            }
        }
    };
    words.iter().map(find).collect()
}

async fn get(context: &Context, word: String, show_secrets: bool) -> Result<()> {
    let stack = &context.stack().await?;
    let urn = resolve(stack, vec![word]).await?.swap_remove(0);
    let mut state = state_of(stack).await?;
    state.resources.retain(|record| record.urn == urn);
    state.resources.sort_by_key(|record| record.delete);
    if show_secrets {
        state = stack.decrypt(state).await?;
        state.reveal_for_export();
    } else {
        state.mask_secrets();
    }
    let missing = || Error::other(format!("the state has no resource {urn}"));
    output::json(state.resources.first().ok_or_else(missing)?)
}

async fn upgrade(context: &Context, yes: bool) -> Result<()> {
    let workspace = context.workspace().await?;
    let backend = workspace.backend_url();
    let question =
        format!("Old Pulumi releases cannot read the new layout of {backend}. Go ahead?");
    context.confirm(yes, question).await?;
    let upgraded = workspace.upgrade_backend().await?;
    for stack in &upgraded.moved {
        output::line(format_args!("Moved {stack}"))?;
    }
    for warning in &upgraded.warnings {
        output::warn(warning.message_and_hint());
    }
    for (stack, why) in &upgraded.skipped {
        output::warn(format_args!("{stack} has not moved: {}", why.message_and_hint()));
    }
    if upgraded.skipped.is_empty() {
        return output::line("The backend has the current layout.");
    }
    Err(Error::new(ErrorKind::Unfinished, "not every stack could be moved")
        .with_hint("once the causes are put right, `plumb state upgrade` moves the rest"))
}
