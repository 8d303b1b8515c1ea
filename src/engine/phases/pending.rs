//! Settles the creates whose outcome nobody saw, as the operator asks.

use std::sync::Arc;

use crate::engine::context::RunContext;
use crate::engine::providers::Providers;
use crate::engine::state::{SharedState, Tables};
use crate::engine::stop::Stop;
use crate::model::{Error, OperationId, PendingOperation, Resource, Result, Urn};

/// An adopted object gets its outputs from the refresh that follows.
pub async fn adopt_creates(
    run: &RunContext,
    state: &SharedState,
    providers: &Providers,
) -> Result<(), Stop> {
    let requested = &run.options.pending_creates;
    for (urn, id) in &requested.import {
        let (operation, intended) = pending_create(state, urn)?;
        let record = Resource { id: id.clone(), ..Resource::clone(&intended) };
        let found = confirm(run, state, providers, record).await;
        let record = found.map_err(|stop| stop.during(format_args!("cannot adopt {urn}")))?;
        state.update(|tables| {
            adopt(tables, record);
            tables.ledger.end(operation);
        });
        run.reporter.inform(urn, format!("adopting {id} for its pending create"));
    }
    Ok(())
}

/// Comes last, so that a refresh which stops has forgotten nothing.
pub fn clear_creates(run: &RunContext, state: &SharedState) -> Result<()> {
    let requested = &run.options.pending_creates;
    for urn in &requested.clear {
        let (operation, _) = pending_create(state, urn)?;
        forget(run, state, operation, urn);
    }
    if requested.clear_all {
        let urn_of = |(id, it): (_, &PendingOperation)| (id, it.resource.urn.clone());
        let rest: Vec<_> = state.read().ledger.graph().pending().map(urn_of).collect();
        for (operation, urn) in rest {
            forget(run, state, operation, &urn);
        }
    }
    Ok(())
}

/// It is no step, so without the message a preview would not show it.
fn forget(run: &RunContext, state: &SharedState, operation: OperationId, urn: &Urn) {
    state.update(|tables| tables.ledger.end(operation));
    run.reporter.inform(urn, "forgetting its pending create");
}

/// The pending create is the only trace of the object, so a mistyped ID must not use it up.
async fn confirm(
    run: &RunContext,
    state: &SharedState,
    providers: &Providers,
    mut record: Resource,
) -> Result<Resource, Stop> {
    let provider = {
        let ledger = &state.read().ledger;
        // The provider may have been replaced since, by one that still reaches the object.
        let successor = || ledger.live(&record.provider.as_ref()?.urn);
        ledger.provider_of(&record).or_else(successor)
    };
    let slot = providers.slot(provider)?;
    record.provider = Some(slot.record.as_provider_ref());
    let read = async {
        let configured = providers.configured(&slot).await?;
        configured.read_record(&record, &[], &run.reporter).await
    };
    match run.scheduler.query(read).await? {
        Some((live, _)) if !live.id.is_empty() => Ok(Resource { id: live.id, ..record }),
        _ => Err(Error::other(format!("resource '{}' does not exist", record.id))
            .with_hint("check the ID; if nothing was created, pass --clear-pending-creates")
            .into()),
    }
}

fn pending_create(state: &SharedState, urn: &Urn) -> Result<(OperationId, Arc<Resource>)> {
    let found = state.read().ledger.pending_operation(urn);
    found.ok_or_else(|| Error::other(format!("there is no pending create for {urn}")))
}

fn adopt(tables: &mut Tables, mut record: Resource) {
    let is_known = |known: &Resource| known.id == record.id && !known.pending_replacement;
    if tables.ledger.instances(&record.urn).any(|(_, known)| is_known(known)) {
        return;
    }
    let links = tables.links(&record);
    let ledger = &mut tables.ledger;
    let live = ledger.live(&record.urn);
    let is_placeholder = |id: &_| ledger.record(*id).is_some_and(|known| known.pending_replacement);
    let id = match live.filter(is_placeholder) {
        Some(id) if ledger.admit(id, &links) => id,
        _ => {
            // If another object serves the resource, this one is a spare for an update to delete.
            record.delete = live.is_some();
            ledger.new_id()
        }
    };
    ledger.set(id, Arc::new(record), &links, &|_, _| true);
}
