//! Settles creates whose outcome nobody saw, as the operator says.

use std::sync::Arc;

use super::run::{Books, Run};
use crate::model::{Error, OperationId, PendingOperation, Resource, Result, Urn};
use crate::provider::ReadRequest;

impl Run {
    /// An adopted object gets its outputs from the refresh that follows.
    pub async fn resolve_pending_creates(&self) -> Result<()> {
        let wishes = &self.options.pending_creates;
        for (urn, id) in &wishes.import {
            let (operation, intended) = pending_create(&self.books(), urn)?;
            let record = Resource { id: id.clone(), ..Resource::clone(&intended) };
            let found = self.confirm(record).await;
            let record = found.map_err(|error| error.during(format_args!("cannot adopt {urn}")))?;
            self.note(|books| {
                adopt(books, record);
                books.ledger.end(operation);
            });
            self.reporter.inform(urn, format!("adopting {id} for its pending create"));
        }
        for urn in &wishes.clear {
            let (operation, _) = pending_create(&self.books(), urn)?;
            self.forget(operation, urn);
        }
        if wishes.clear_all {
            let urn_of = |(id, it): (_, &PendingOperation)| (id, it.resource.urn.clone());
            let rest: Vec<_> = self.books().ledger.graph().pending().map(urn_of).collect();
            rest.iter().for_each(|(operation, urn)| self.forget(*operation, urn));
        }
        Ok(())
    }

    /// It is no step, so without the message a preview would not show it.
    fn forget(&self, operation: OperationId, urn: &Urn) {
        self.note(|books| books.ledger.end(operation));
        self.reporter.inform(urn, "forgetting its pending create");
    }

    /// The pending create is the only trace of the object, so a mistyped ID must not use it up.
    async fn confirm(&self, mut record: Resource) -> Result<Resource> {
        let provider = {
            let ledger = &self.books().ledger;
            // The provider may have been replaced since, by one that still reaches the object.
            let successor = || ledger.live(&record.provider.as_ref()?.urn);
            ledger.provider_of(&record).or_else(successor)
        };
        let slot = self.provider_slot(provider)?;
        record.provider = Some(slot.record.as_provider_ref());
        let read = async {
            let request = ReadRequest {
                urn: &record.urn,
                id: &record.id,
                inputs: Some(&record.inputs),
                outputs: Some(&record.outputs),
                timeout: record.custom_timeouts.read,
                old_views: &[],
            };
            self.read_object(&self.providers.session(&slot).await?, request).await
        };
        match self.scheduler.query(read).await? {
            Some((live, _)) if !live.id.is_empty() => Ok(Resource { id: live.id, ..record }),
            _ => Err(Error::other(format!("resource '{}' does not exist", record.id))
                .with_hint("check the ID; if nothing was created, pass --clear-pending-creates")),
        }
    }
}

fn pending_create(books: &Books, urn: &Urn) -> Result<(OperationId, Arc<Resource>)> {
    let mut pending = books.ledger.graph().pending();
    let found = pending.find(|(_, operation)| operation.resource.urn == *urn);
    let found = found.map(|(id, operation)| (id, operation.resource.clone()));
    found.ok_or_else(|| Error::other(format!("there is no pending create for {urn}")))
}

fn adopt(Books { ledger, roster }: &mut Books, mut record: Resource) {
    let is_known = |known: &Resource| known.id == record.id && !known.pending_replacement;
    if ledger.instances(&record.urn).any(|(_, known)| is_known(known)) {
        return;
    }
    let links = roster.links(ledger, &record);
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
