//! `stack` and its subcommands.

mod against;
mod compare;
mod graph;
mod history;
mod lifecycle;
mod list;
mod outputs;
mod overview;
mod tag;
mod transfer;

use clap::{Args, Subcommand};

pub(super) use self::compare::differences;
use super::context::Context;
use super::output;
use crate::automation::Stack;
use crate::model::{Result, Snapshot};

#[derive(Args)]
pub(super) struct StackArgs {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    overview: overview::OverviewArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Show the stack's resources and outputs, as `stack` alone does
    Get(overview::OverviewArgs),
    /// Create an empty stack, and select it
    #[command(aliases = ["new", "create", "setup"])]
    Init(lifecycle::InitArgs),
    /// Choose the stack that commands use
    Select(lifecycle::SelectArgs),
    /// Forget which stack is selected
    Unselect,
    /// List stacks
    #[command(alias = "list")]
    Ls(list::ListArgs),
    /// Remove a stack, its history and its config file
    #[command(aliases = ["remove", "delete"])]
    Rm(lifecycle::RemoveArgs),
    /// Give a stack another name
    Rename(lifecycle::RenameArgs),
    /// Print the stack's outputs, or one of them
    Output(outputs::OutputArgs),
    /// List the stack's updates
    #[command(alias = "hist")]
    History(history::HistoryArgs),
    /// Compare two versions of the state
    Diff(compare::DiffArgs),
    /// Write the state as JSON
    Export(transfer::ExportArgs),
    /// Replace the state with an exported one
    Import(transfer::ImportArgs),
    /// Write the dependency graph in Graphviz's DOT language
    Graph(graph::GraphArgs),
    /// Read and set the stack's tags
    #[command(subcommand)]
    Tag(tag::TagCommand),
    /// Encrypt the state and the config under another key
    ChangeSecretsProvider(lifecycle::ChangeKeyArgs),
}

impl StackArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self.command {
            None => self.overview.run(context).await,
            Some(Command::Get(args)) => args.run(context).await,
            Some(Command::Init(args)) => args.run(context).await,
            Some(Command::Select(args)) => args.run(context).await,
            Some(Command::Unselect) => context.workspace().await?.unselect(),
            Some(Command::Ls(args)) => args.run(context).await,
            Some(Command::Rm(args)) => args.run(context).await,
            Some(Command::Rename(args)) => args.run(context).await,
            Some(Command::Output(args)) => args.run(context).await,
            Some(Command::History(args)) => args.run(context).await,
            Some(Command::Diff(args)) => args.run(context).await,
            Some(Command::Export(args)) => args.run(context).await,
            Some(Command::Import(args)) => args.run(context).await,
            Some(Command::Graph(args)) => args.run(context).await,
            Some(Command::Tag(command)) => command.run(context).await,
            Some(Command::ChangeSecretsProvider(args)) => args.run(context).await,
        }
    }
}

/// Today's state, having passed on the backend's warnings about it.
pub(super) async fn state_of(stack: &Stack) -> Result<Snapshot> {
    let stored = stack.load().await?;
    for warning in &stored.warnings {
        output::warn(warning);
    }
    Ok(stored.snapshot)
}
