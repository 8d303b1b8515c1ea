//! `cancel`: unlocks a stack, and saves what its last run did.

use std::collections::HashSet;

use clap::Args;

use super::confirmation::Confirmation;
use super::context::Context;
use super::{advice, output};
use crate::automation::{Liveness, Recovered};
use crate::model::{Error, PendingKind, PendingOperation, Result};

#[derive(Args)]
pub(super) struct CancelArgs {
    /// The stack [default: the selected one]
    name: Option<String>,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
}

impl CancelArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let name = context.stack_name(self.name.as_deref())?;
        let stack = context.workspace().await?.stack_to_recover(name).await?;
        let holders = stack.lock_holders().await?;
        for holder in &holders {
            output::note(format_args!("Locked by {holder}"));
        }
        if holders.iter().all(|holder| holder.liveness == Liveness::Gone) {
            // Nobody can be hurt, so a terminal is not asked, though a script still has to say so.
            let question = Confirmation::about([&stack], "Unlock the stack?");
            context.confirm(self.yes || context.is_interactive(), question).await?;
        } else {
            let warning = "If that run is still going, unlocking lets two runs change the stack.";
            context
                .confirm(self.yes, Confirmation::about([&stack], warning).by_name(stack.name()))
                .await?;
        }
        let found = stack.recover().await?;
        let mut recorded = Vec::new();
        // What was found has to be printed even if the state cannot be read.
        if !found.pending.is_empty()
            && let Ok(state) = stack.state().await
        {
            recorded = state.pending_operations;
        }
        report(&found, &recorded)
    }
}

/// `recorded` are the state's pending operations.
fn report(found: &Recovered, recorded: &[PendingOperation]) -> Result<()> {
    if found.restored {
        output::line("Brought the stack back, with all that the interrupted run knew.")?;
    } else if found.folded {
        output::line("Saved the interrupted run's work into the state, and unlocked the stack.")?;
    } else if !found.holders.is_empty() {
        output::line("Unlocked the stack.")?;
    } else if found.settled.is_none() {
        output::line("The stack was not locked.")?;
    }
    if let Some(settled) = &found.settled {
        output::advise(settled)?;
    }
    report_pending(&found.pending, recorded)?;
    if !found.adoptions.is_empty() {
        output::line(
            "\nA run made objects that the state lacks. These commands adopt them, in order:",
        )?;
    }
    for adoption in &found.adoptions {
        output::line(format_args!("  {}", adoption.command_with(advice::command)))?;
    }
    for warning in found.remarks.iter().chain(&found.notes) {
        output::warn(warning);
    }
    if found.notes.is_empty() {
        return Ok(());
    }
    Err(Error::other("not everything that the run did could be saved"))
}

fn report_pending(pending: &[PendingOperation], recorded: &[PendingOperation]) -> Result<()> {
    if pending.is_empty() {
        return Ok(());
    }
    output::line("\nThese were in flight, and nobody saw how they ended:")?;
    for operation in pending {
        output::line(format_args!("  {} {}", operation.kind.as_str(), operation.resource.urn))?;
    }
    output::advise("`plumb refresh` reads what became of those that existed.")?;
    let recorded: HashSet<_> = recorded.iter().map(|operation| &operation.resource.urn).collect();
    let creates = pending.iter().filter(|operation| operation.kind == PendingKind::Creating);
    let (in_state, elsewhere): (Vec<_>, Vec<_>) =
        creates.partition(|operation| recorded.contains(&operation.resource.urn));
    if !in_state.is_empty() {
        output::line("Look in the cloud for those being created, and then adopt or forget them:")?;
        for command in [
            "plumb refresh --import-pending-creates URN --import-pending-creates ID",
            "plumb refresh --clear-pending-creates",
        ] {
            output::line(format_args!("  {}", advice::command(command)))?;
        }
    }
    if !elsewhere.is_empty() {
        output::advise(
            "The state has no trace of some that were being created. Look for them in the cloud: \
             `plumb import TYPE NAME ID` adopts one that exists.",
        )?;
    }
    Ok(())
}
