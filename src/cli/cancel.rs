//! `cancel`: unlocks a stack, and saves what its last run did.

use clap::Args;

use super::context::Context;
use super::output;
use crate::automation::{Liveness, Recovered};
use crate::model::{Error, PendingKind, PendingOperation, Resource, Result};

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
        let stack = context.workspace().await?.stack(name).await?;
        let holders = stack.lock_holders().await?;
        holders.iter().for_each(|holder| output::note(format_args!("Locked by {holder}")));
        if holders.iter().all(|holder| holder.liveness == Liveness::Gone) {
            // Nobody can be hurt, so a terminal is not asked, though a script still has to say so.
            context.confirm(self.yes || context.is_interactive(), "Unlock the stack?")?;
        } else {
            let warning = "If that run is still going, unlocking lets two runs change the stack.";
            context.confirm_by_name(self.yes, warning, stack.name())?;
        }
        let found = stack.recover().await?;
        let mut pending = Vec::new();
        // What was found has to be printed even if the state cannot be read.
        if !found.unrecorded.is_empty()
            && let Ok(state) = stack.state().await
        {
            pending = state.pending_operations;
        }
        report(&found, &pending)
    }
}

/// An import is refused while a create is pending, so that create is given the ID instead.
fn adoption(record: &Resource, pending: &[PendingOperation]) -> String {
    let is_pending =
        |it: &PendingOperation| it.kind == PendingKind::Creating && it.resource.urn == record.urn;
    if pending.iter().any(is_pending) {
        let flags = [record.urn.as_str(), &record.id]
            .map(|value| format!("--import-pending-creates={}", output::shell_word(value)));
        return format!("plumb refresh {}", flags.join(" "));
    }
    let words = ["plumb", "import", "--", &record.type_token, record.urn.name(), &record.id];
    words.map(output::shell_word).join(" ")
}

fn report(found: &Recovered, pending: &[PendingOperation]) -> Result<()> {
    output::line(match (found.folded, found.holders.is_empty()) {
        (true, _) => "Saved the interrupted run's work into the state, and unlocked the stack.",
        (false, false) => "Unlocked the stack.",
        (false, true) => "The stack was not locked.",
    })?;
    if !found.pending.is_empty() {
        output::line("\nThese were in flight, and nobody saw how they ended:")?;
        for operation in &found.pending {
            output::line(format_args!("  {} {}", operation.kind.as_str(), operation.resource.urn))?;
        }
        output::line("`plumb refresh` reads what became of those that existed.")?;
    }
    if found.pending.iter().any(|operation| operation.kind == PendingKind::Creating) {
        output::line(
            "Look in the cloud for those being created, and then adopt or forget them:\n  \
             plumb refresh --import-pending-creates URN --import-pending-creates ID\n  \
             plumb refresh --clear-pending-creates",
        )?;
    }
    if !found.unrecorded.is_empty() {
        output::line("\nThese were created, and the state does not have them:")?;
    }
    for record in &found.unrecorded {
        output::line(format_args!("  {}", adoption(record, pending)))?;
    }
    found.notes.iter().for_each(output::warn);
    match found.notes.is_empty() {
        true => Ok(()),
        false => Err(Error::other("not everything that the run did could be saved")),
    }
}
