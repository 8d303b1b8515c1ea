//! Creates whose outcome nobody saw. None is made again until the operator has settled it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::aliases;
use super::run::{Books, Run};
use crate::model::{
    Action, Error, NotApplied, OperationId, PendingOperation, Resource, Result, Step, Urn,
};
use crate::provider::ReadRequest;

impl Run {
    /// The create that an earlier run left pending for this resource, under the URN it had then.
    pub fn pending_create_of(&self, urn: &Urn) -> Option<Urn> {
        let books = self.books();
        books.roster.pending_creates.get(urn).cloned()
    }

    /// Keeps a declared resource from getting a second object beside one that may exist.
    pub fn pending_obstacle(&self, step: &Step) -> Option<NotApplied> {
        let new = step.new.as_ref()?;
        let adds_object =
            matches!(step.action, Action::Create | Action::Replace(_) | Action::Import);
        let books = self.books();
        let pending = &books.roster.pending_creates;
        if !adds_object || new.external || pending.is_empty() {
            return None;
        }
        let names = names_of(&books, step.urn(), new.parent.as_ref());
        names.intersection(pending).next().cloned().map(NotApplied::PendingCreate)
    }

    /// Fails the run without halting it. A preview only warns, or the other steps would never run.
    pub fn report_pending_create(&self, urn: &Urn, pending: &Urn) {
        let whose = if pending == urn { "it" } else { pending.as_str() };
        let error = Error::other(format!(
            "left out, because a create of {whose} is pending and its object may exist"
        ))
        .with_hint(format!(
            "look in the cloud. If it exists, adopt it with `plumb refresh \
             --import-pending-creates URN --import-pending-creates ID`, where URN is {pending}; \
             if not, run `plumb refresh --clear-pending-creates`"
        ));
        if self.info.preview {
            self.reporter.warn(Some(urn), error.message_and_hint());
        } else {
            self.reporter.error(Some(urn), &error);
        }
    }

    /// An adopted object gets its outputs from the refresh that follows.
    pub async fn adopt_pending_creates(&self) -> Result<()> {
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
        Ok(())
    }

    /// Comes last, so that a refresh which stops has forgotten nothing.
    pub fn clear_pending_creates(&self) -> Result<()> {
        let wishes = &self.options.pending_creates;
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

/// Every URN that a declared resource may have had. A pending create keeps its name when its
/// parent is renamed, so the aliases of all its ancestors count, whether or not this run used them.
fn names_of(books: &Books, urn: &Urn, parent: Option<&Urn>) -> BTreeSet<Urn> {
    let mut line = vec![urn];
    let mut next = parent;
    // A record that was left out keeps its old parent, which may by now be its child.
    while let Some(ancestor) = next
        && !line.contains(&ancestor)
    {
        line.push(ancestor);
        let instance = books.roster.get(ancestor).and_then(|declared| declared.instance);
        next = instance.and_then(|id| books.ledger.record(id)?.parent.as_ref());
    }
    let mut names = BTreeSet::<Urn>::new();
    let mut above: Option<&Urn> = None;
    for urn in line.into_iter().rev() {
        let aliases = books.roster.get(urn).into_iter().flat_map(|declared| &declared.aliases);
        let own: Vec<&Urn> = aliases.chain([urn]).collect();
        let parent_names = std::mem::take(&mut names);
        names.extend(own.iter().copied().cloned());
        if let Some(parent) = above {
            for former in parent_names.iter().filter(|former| *former != parent) {
                names.extend(own.iter().map(|name| aliases::inherited(name, parent, former)));
            }
        }
        above = Some(urn);
    }
    names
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
