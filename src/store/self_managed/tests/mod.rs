//! The backend on a store in memory, where any write can be made the last one.

mod crashes;
mod damage;
mod fencing;
mod silence;
mod stacks;
mod vanished;

use std::sync::Arc;

use super::layout::identity;
use crate::model::{
    Change, Instance, InstanceId, Instances, OperationId, PendingKind, PendingOperation, Resource,
    Result, RunResult, Snapshot, StackIdentity,
};
use crate::store::blob::Blobs;
use crate::store::{Backend, Lease, LeaseRequest, Memory, Outcome, Transaction};

const CHECKPOINT: &str = ".pulumi/stacks/shop/dev.json";

fn dev() -> StackIdentity {
    identity("shop", "dev")
}

fn thing(name: &str, id: &str) -> Arc<Resource> {
    let urn = dev().urn(None, "yard:index:Crate", name);
    Arc::new(Resource { custom: true, id: id.into(), ..Resource::new(urn) })
}

fn holding(names: &[&str]) -> Snapshot {
    Snapshot { resources: names.iter().map(|n| thing(n, n)).collect(), ..Snapshot::default() }
}

fn names<'a>(resources: impl IntoIterator<Item = &'a Arc<Resource>>) -> Vec<&'a str> {
    resources.into_iter().map(|resource| resource.urn.name()).collect()
}

fn pending(operations: &[PendingOperation]) -> Vec<&str> {
    names(operations.iter().map(|operation| &operation.resource))
}

/// A backend with the stack `dev`, and the machine that plumb runs on.
struct World {
    store: Memory,
    machine: Memory,
    backend: Arc<dyn Backend>,
}

impl World {
    async fn on(store: Memory) -> Self {
        let machine = Memory::default();
        Self { backend: store.backend(&machine).await, store, machine }
    }

    /// The stack has enough in it that a few steps do not cause a rewrite of the checkpoint.
    async fn new(store: Memory) -> Self {
        let world = Self::on(store).await;
        let mut initial = Snapshot::default();
        initial.other.insert("padding".into(), " ".repeat(4000).into());
        world.backend.create(&dev(), Some(&initial)).await.unwrap();
        world
    }

    async fn run(&self) -> Result<Run> {
        let (lease, stored) = self.backend.lease(&dev(), LeaseRequest::default()).await?;
        let next = stored.snapshot.resources.len();
        Ok(Run { lease, state: Instances::from_snapshot(stored.snapshot), next })
    }

    async fn state(&self) -> Snapshot {
        self.backend.load(&dev()).await.unwrap().snapshot
    }

    fn keys(&self, folder: &str) -> Vec<String> {
        self.store.contents().into_keys().filter(|key| key.contains(folder)).collect()
    }

    fn text(&self, key: &str) -> String {
        String::from_utf8(self.store.contents()[key].to_vec()).unwrap()
    }

    async fn put(&self, key: &str, text: &str) {
        self.store.put(key, text.to_owned().into()).await.unwrap();
    }

    /// What `pulumi cancel` does.
    async fn delete_locks(&self) {
        self.store.delete(&self.keys("/locks/")).await.unwrap();
    }
}

/// Plays the engine's part.
struct Run {
    lease: Arc<dyn Lease>,
    state: Instances,
    next: usize,
}

impl Run {
    async fn record(&mut self, transaction: Transaction) -> Result<()> {
        transaction.iter().for_each(|change| self.state.apply(change.clone()));
        self.lease.record(&[transaction], &self.state).await
    }

    async fn intend(&mut self, name: &str) -> Result<()> {
        let intent = PendingOperation { resource: thing(name, ""), kind: PendingKind::Creating };
        self.record(vec![Change::Begin(OperationId(self.next), intent)]).await
    }

    async fn complete(&mut self, name: &str) -> Result<()> {
        let (id, instance) = (self.next, Instance { record: thing(name, name), uses: Vec::new() });
        self.next += 1;
        self.record(vec![Change::End(OperationId(id)), Change::Put(InstanceId(id), instance)]).await
    }

    async fn create(&mut self, name: &str) {
        self.intend(name).await.unwrap();
        self.complete(name).await.unwrap();
    }

    async fn finish(self) -> Result<()> {
        let committed = self.lease.commit(&self.state.to_snapshot()).await;
        let outcome =
            Outcome { result: RunResult::Succeeded, changes: Default::default(), amended: 0 };
        committed.and(self.lease.release(Some(outcome)).await)
    }
}
