//! Settles creates whose outcome nobody saw, as the operator says.

use std::sync::Arc;

use super::run::{Books, Run};
use crate::model::{Error, OperationId, Resource, Result, Urn};

impl Run {
    /// An adopted object gets its outputs from the refresh that follows.
    pub fn resolve_pending_creates(&self) -> Result<()> {
        let wishes = &self.options.pending_creates;
        self.note(|books| {
            for (urn, id) in &wishes.import {
                let (operation, intended) = pending_create(books, urn)?;
                adopt(books, Resource { id: id.clone(), ..Resource::clone(&intended) })?;
                books.ledger.end(operation);
            }
            for urn in &wishes.clear {
                let (operation, _) = pending_create(books, urn)?;
                books.ledger.end(operation);
            }
            let rest = books.ledger.graph().pending().map(|(operation, _)| operation);
            for operation in rest.filter(|_| wishes.clear_all).collect::<Vec<_>>() {
                books.ledger.end(operation);
            }
            Ok(())
        })
    }
}

fn pending_create(books: &Books, urn: &Urn) -> Result<(OperationId, Arc<Resource>)> {
    let mut pending = books.ledger.graph().pending();
    let found = pending.find(|(_, operation)| operation.resource.urn == *urn);
    let found = found.map(|(id, operation)| (id, operation.resource.clone()));
    found.ok_or_else(|| Error::other(format!("there is no pending create for {urn}")))
}

fn adopt(Books { ledger, roster }: &mut Books, mut record: Resource) -> Result<()> {
    if ledger
        .instances(&record.urn)
        .any(|(_, known)| known.id == record.id && !known.pending_replacement)
    {
        return Ok(());
    }
    if let Some(provider) = record.provider.as_mut() {
        // The provider may have been replaced since, by one that reaches the same objects or not.
        let mut candidates = ledger.instances(&provider.urn).map(|(_, known)| known);
        let exact = ledger.instances(&provider.urn).any(|(_, known)| known.id == provider.id);
        let successor = candidates.find(|known| !known.delete).map(|known| known.id.clone());
        if !exact {
            let gone = || {
                Error::other(format!("the provider of {} is no longer in the state", record.urn))
            };
            provider.id = successor
                .ok_or_else(|| gone().with_hint("adopt the object with `plumb import`"))?;
        }
    }
    let links = roster.links(ledger, &record);
    let live = ledger.live(&record.urn);
    let placeholder =
        live.filter(|id| ledger.record(*id).is_some_and(|known| known.pending_replacement));
    let id = match placeholder {
        Some(id) if ledger.admit(id, &links) => id,
        _ => {
            // Where another object serves the resource, this one is a spare for the next update to delete.
            record.delete = live.is_some();
            ledger.new_id()
        }
    };
    ledger.set(id, Arc::new(record), &links, &|_, _| true);
    Ok(())
}
