//! `state`: edits that change the state and never the cloud.

use clap::{Args, Subcommand};

use super::context::Context;
use super::output;
use super::report::Listing;
use super::stack::{differences, state_of};
use crate::automation::{Edit, Stack};
use crate::model::{Error, ErrorKind, HoldsSecrets, Resource, Result, Urn};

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
    },
    #[command(flatten)]
    Edit(EditCommand),
    /// Move resources and their children to another stack
    #[command(alias = "mv")]
    Move(MoveArgs),
    /// Move the backend's stacks out of the layout that has no projects
    Upgrade,
}

#[derive(Subcommand)]
enum EditCommand {
    /// Forget resources, and leave them in the cloud
    #[command(aliases = ["remove", "rm"])]
    Delete {
        #[command(flatten)]
        chosen: Chosen,
        /// Also forget what depends on them
        #[arg(long)]
        target_dependents: bool,
        /// Forget them although they are protected
        #[arg(long)]
        force: bool,
        /// Which copy, where a replace has left several under one URN
        #[arg(long, conflicts_with_all = ["all", "target_dependents"])]
        id: Option<String>,
    },
    /// Give a resource another name
    Rename {
        /// A URN, or a name that only one resource has
        resource: String,
        new_name: String,
    },
    /// Refuse to delete or replace resources
    Protect(Chosen),
    /// Allow resources to be deleted and replaced
    Unprotect(Chosen),
    /// Have the next update replace resources
    Taint(Chosen),
    /// Take back a taint
    Untaint(Chosen),
    /// Mend a state that fails its checks
    Repair,
    /// Go back to the state that an update left; this undoes any edit
    Restore {
        /// A number from `stack history`
        version: u64,
    },
}

#[derive(Args)]
struct Chosen {
    /// URNs, or names that only one resource has
    #[arg(required_unless_present = "all")]
    resources: Vec<String>,
    /// Every resource
    #[arg(long, conflicts_with = "resources")]
    all: bool,
}

impl StateArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let command = match self.command {
            Command::Get { resource, show_secrets } => {
                return get(context, resource, show_secrets).await;
            }
            Command::Move(args) => return args.run(context, self.yes).await,
            Command::Upgrade => return upgrade(context, self.yes).await,
            Command::Edit(command) => command,
        };
        let stack = context.stack().await?;
        let edit = command.edit(&stack).await?;
        show_and_apply(context, &stack, edit, self.yes).await
    }
}

impl EditCommand {
    async fn edit(self, stack: &Stack) -> Result<Edit> {
        let is_in_cloud = |record: &Resource| record.custom && !record.is_provider();
        Ok(match self {
            Self::Delete { chosen, id: Some(id), force, .. } => {
                match <[Urn; 1]>::try_from(chosen.urns(stack, |_| true).await?) {
                    Ok([urn]) => Edit::DeleteCopy { urn, id, force },
                    Err(_) => return Err(Error::new(ErrorKind::Usage, "--id takes one resource")),
                }
            }
            Self::Delete { chosen, target_dependents: dependents, force, .. } => {
                Edit::Delete { urns: chosen.urns(stack, |_| true).await?, dependents, force }
            }
            Self::Rename { resource, new_name } => {
                let urn = resolve(stack, vec![resource]).await?.swap_remove(0);
                Edit::Rename { urn, name: new_name }
            }
            Self::Protect(chosen) => {
                Edit::Protect { urns: chosen.urns(stack, |_| true).await?, protect: true }
            }
            Self::Unprotect(chosen) => {
                Edit::Protect { urns: chosen.urns(stack, |it| it.protect).await?, protect: false }
            }
            Self::Taint(chosen) => {
                Edit::Taint { urns: chosen.urns(stack, is_in_cloud).await?, taint: true }
            }
            Self::Untaint(chosen) => {
                Edit::Taint { urns: chosen.urns(stack, |it| it.taint).await?, taint: false }
            }
            Self::Repair => Edit::Repair,
            Self::Restore { version } => Edit::Restore { version },
        })
    }
}

async fn show_and_apply(context: &Context, stack: &Stack, edit: Edit, yes: bool) -> Result<()> {
    let preview = stack.preview_edit(edit).await?;
    if preview.changes_nothing() {
        return output::line("There is nothing to change.");
    }
    output::line(format_args!(
        "{}. This changes the state only, not the cloud.\n",
        preview.description
    ))?;
    for fault in preview.before.faults() {
        output::line(format_args!("  mends: {fault}"))?;
    }
    let listing = Listing::new(context.paint());
    output::raw(differences(&preview.before, &preview.after, &listing).as_bytes())?;
    output::line("")?;
    context.confirm(yes, "Write this state?")?;
    stack.apply(preview).await?;
    match stack.history(1, 1).await.unwrap_or_default().pop() {
        Some(before) => {
            output::line(format_args!("Done. `plumb state restore {}` undoes it.", before.version))
        }
        None => output::line("Done."),
    }
}

impl Chosen {
    /// `--all` takes those that the edit makes sense for.
    async fn urns(self, stack: &Stack, fits: impl Fn(&Resource) -> bool) -> Result<Vec<Urn>> {
        if !self.all {
            return resolve(stack, self.resources).await;
        }
        let records = stack.state().await?.resources;
        Ok(records.iter().filter(|record| fits(record)).map(|record| record.urn.clone()).collect())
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

#[derive(Args)]
struct MoveArgs {
    /// URNs, or names that only one resource has
    #[arg(required = true)]
    resources: Vec<String>,
    /// The stack to move them from [default: the selected one]
    #[arg(long, value_name = "STACK", required_unless_present = "dest")]
    source: Option<String>,
    /// The stack to move them to [default: the selected one]
    #[arg(long, value_name = "STACK")]
    dest: Option<String>,
    /// Move their parents too
    #[arg(long)]
    include_parents: bool,
}

impl MoveArgs {
    async fn run(self, context: &Context, yes: bool) -> Result<()> {
        let workspace = context.workspace().await?;
        let selected = context.args.stack.as_deref();
        let source = workspace.stack(self.source.as_deref().or(selected)).await?;
        let destination = workspace.stack(self.dest.as_deref().or(selected)).await?;
        let urns = resolve(&source, self.resources).await?;
        let preview = source.preview_move(&urns, self.include_parents, &destination).await?;

        output::line(format_args!(
            "Move from {} to {}:",
            source.identity(),
            destination.identity()
        ))?;
        preview.moved.iter().try_for_each(|urn| output::line(format_args!("  {urn}")))?;
        for (user, used) in &preview.severed {
            output::warn(format_args!("{} will no longer depend on {}", user.name(), used.name()));
        }
        context.confirm(yes, "Write both states?")?;
        preview.apply().await?;
        output::line("Done. Move their code too, before the next update of either stack.")
    }
}

async fn upgrade(context: &Context, yes: bool) -> Result<()> {
    let workspace = context.workspace().await?;
    context.confirm(yes, "Old Pulumi releases cannot read the new layout. Go ahead?")?;
    let (moved, skipped) = workspace.upgrade_backend().await?;
    moved.iter().try_for_each(|stack| output::line(format_args!("Moved {stack}")))?;
    skipped.iter().for_each(|(stack, why)| output::warn(format_args!("{stack} stays: {why}")));
    match skipped.is_empty() {
        true => output::line("The backend has the current layout."),
        false => Err(Error::other("not every stack could be moved")),
    }
}
