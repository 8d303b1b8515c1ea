//! Writes a move: the destination first, so that no failure leaves a resource in neither stack.
//! The write of the source decides it.

use std::collections::HashSet;
use std::sync::Arc;

use super::{EditPreview, EditWriter, MovePreview, losses};
use crate::automation::stack::store::StackStore;
use crate::automation::stack::unfinished::{self, PendingChange, Settlement};
use crate::model::{ErrorKind, Result, Snapshot, Urn};
use crate::store::{Lease, StackChange, Unfinished};

impl MovePreview {
    /// Locks both stacks, and writes both or neither.
    pub async fn apply(self) -> Result<()> {
        let (source, destination) = (&self.source.0, &self.destination.0);
        source.workspace().check_writable()?;
        destination.workspace().check_writable()?;
        let is_this_move = |note: &Unfinished| {
            note.is_between(source.identity(), destination.identity())
                && matches!(&note.change, StackChange::Move { departures, .. } if *departures == self.moved)
        };
        if unfinished::resume(source, is_this_move).await?.is_none() {
            return self.write().await;
        }
        // Undoing the first try has changed the destination.
        source.preview_move(&self.moved, false, destination).await?.write().await
    }

    async fn write(self) -> Result<()> {
        let (source, staying) = self.source;
        let (destination, arrived) = self.destination;
        let known = urns_of(&arrived.before);
        let mut arrivals: Vec<_> =
            urns_of(&arrived.after).difference(&known).copied().cloned().collect();
        arrivals.sort();
        let change = StackChange::Move { departures: self.moved, arrivals };
        let change = PendingChange::begin(&source, &destination, change).await?;

        let (source, destination) = (source.edit_writer(), destination.edit_writer());
        let source_lease = match source.lease_for(&staying).await {
            Ok(lease) => lease,
            Err(error) => return Err(change.abandon(error).await),
        };
        let destination_lease = match destination.lease_for(&arrived).await {
            Ok(lease) => lease,
            Err(error) => {
                release_unused(source_lease).await;
                return Err(change.abandon(error).await);
            }
        };
        let arrival = destination.commit(destination_lease, arrived.after).await;
        if arrival.as_ref().is_err_and(|error| error.kind() != ErrorKind::Applied) {
            release_unused(source_lease).await;
            return change.end(arrival).await;
        }
        let departure = source.commit(source_lease, staying.after).await;
        change.end(departure.and(arrival)).await
    }
}

/// A lock that stays is noticed when the change ends.
async fn release_unused(lease: Arc<dyn Lease>) {
    lease.release(None).await.ok();
}

fn urns_of(state: &Snapshot) -> HashSet<&Urn> {
    state.resources.iter().map(|record| &record.urn).collect()
}

/// Takes the arrivals out of `destination` again, unless they have left `source`.
pub async fn settle_move(
    source: StackStore<'_>,
    destination: EditWriter<'_>,
    departures: &[Urn],
    arrivals: &[Urn],
) -> Result<Settlement> {
    if !source.exists().await? || !destination.store.exists().await? {
        return Ok(Settlement::Conflict);
    }
    let description = format!("Undo the move from {}", source.name());
    let (source, stored) = tokio::try_join!(source.state(), destination.store.load())?;
    let in_source = urns_of(&source);
    if !departures.iter().any(|urn| in_source.contains(urn)) {
        return Ok(Settlement::Finished);
    }
    let arrivals: HashSet<_> = arrivals.iter().collect();
    let mut without = stored.snapshot.clone();
    without.resources.retain(|record| !arrivals.contains(&record.urn));
    if without == stored.snapshot {
        return Ok(Settlement::Undone);
    }

    let kept: HashSet<_> = source.resources.iter().map(|it| (&it.type_token, &it.id)).collect();
    let dropped = losses::unmanaged(&stored.snapshot, &without);
    let loses_nothing = dropped.iter().all(|it| kept.contains(&(&it.type_token, &it.id)));
    if !loses_nothing || !without.faults().is_empty() {
        return Ok(Settlement::Conflict);
    }

    let edit = EditPreview::checked(description, stored, without)?;
    // The history may be what fails, and it has the state from before the move.
    let lease = destination.lease_unchanged(&edit).await?;
    match destination.commit(lease, edit.after).await {
        Err(error) if error.kind() != ErrorKind::Applied => Err(error),
        _ => Ok(Settlement::Undone),
    }
}
