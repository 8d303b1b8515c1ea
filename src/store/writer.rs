//! The part of a lease through which a run saves its work. Everything that passes is sealed.

use async_trait::async_trait;

use crate::model::{Change, Instances, Result, Snapshot};

/// The changes of one intent or one outcome. After a crash they are all there, or none is.
pub type Transaction = Vec<Change>;

#[async_trait]
pub trait StateWriter: Send + Sync {
    /// Makes `transactions` durable. `state` is the whole state with them applied.
    ///
    /// `state` may differ from the stored checkpoint by more than the first call's transactions,
    /// so the first call after taking the lease or committing must save `state` itself. Later ones
    /// need only append. After an error the run starts no more steps, but still calls this with
    /// the outcomes of those that were running, and then `commit`.
    async fn record(&self, transactions: &[Transaction], state: &Instances) -> Result<()>;

    /// Replaces the checkpoint and ends the journal.
    async fn commit(&self, snapshot: &Snapshot) -> Result<()>;
}
