//! One stack on Pulumi Cloud: its state, who holds it, and its rescues on this machine.

use std::sync::Arc;

use jiff::Timestamp;

use crate::cloud::{Client, Failure, StackDetails};
use crate::model::{Context, Error, ErrorKind, HoldsSecrets, Result, Snapshot, StackIdentity};
use crate::store::backend::missing;
use crate::store::blob::Blobs;
use crate::store::format::{Export, sha256};
use crate::store::rescue;
use crate::store::{Holder, Stored};

pub struct Remote {
    pub client: Client,
    pub local: Arc<dyn Blobs>,
    pub stack: StackIdentity,
}

/// Of the decoded state, since the service need not give back the bytes that it was sent.
pub fn hash_of(snapshot: &Snapshot) -> Result<String> {
    let mut snapshot = snapshot.clone();
    snapshot.reveal_for_export();
    Ok(sha256(&serde_json::to_vec(&snapshot).context("cannot encode the state")?))
}

pub fn holder_in(details: &StackDetails) -> Option<Holder> {
    details.current_operation.as_ref().map(|operation| Holder {
        user: operation.author.clone(),
        since: Timestamp::from_second(operation.started).ok(),
        operation: Some(operation.kind.clone()),
        ..Holder::default()
    })
}

impl Remote {
    /// Gives the usual statuses their meaning for a call about this stack.
    pub fn explain(&self, failure: Failure) -> Error {
        if failure.is(404) {
            missing(&self.stack.stack)
        } else if failure.is(409) {
            Error::new(ErrorKind::Locked, failure.error)
                .with_hint("wait for the other update to end; if it is dead, run `plumb cancel`")
        } else {
            failure.error
        }
    }

    pub async fn details(&self) -> Result<StackDetails> {
        self.client.stack(&self.stack).await?.ok_or_else(|| missing(&self.stack.stack))
    }

    pub async fn load(&self) -> Result<Stored> {
        let decoded = match self.client.export(&self.stack, None).await {
            Ok(export) => self.decode(&export),
            Err(failure) if failure.is(413) => {
                Err(failure.error.with_kind(ErrorKind::CorruptState))
            }
            Err(failure) => Err(self.explain(failure)),
        };
        let snapshot = decoded.map_err(|error| match error.kind() {
            ErrorKind::CorruptState => error.with_hint(
                "`plumb stack import --file FILE` replaces it with an export, and \
                 `plumb state restore VERSION` with one that `plumb stack history` lists",
            ),
            _ => error,
        })?;
        let unsettled = !self.rescues().await.is_empty();
        let warning = "this state lacks the work of an interrupted run; run `plumb cancel`";
        let warnings = Vec::from_iter(unsettled.then(|| warning.into()));
        Ok(Stored { hash: hash_of(&snapshot)?, snapshot, warnings, running: Vec::new() })
    }

    /// What a lease starts from. A state that cannot be read counts as empty if the lease
    /// `overwrites` it.
    pub async fn load_for_lease(&self, overwrites: bool) -> Result<Stored> {
        match self.load().await {
            Err(error) if overwrites && error.kind() == ErrorKind::CorruptState => Ok(Stored {
                snapshot: Snapshot::default(),
                hash: String::new(),
                warnings: Vec::new(),
                running: Vec::new(),
            }),
            loaded => loaded,
        }
    }

    pub fn decode(&self, export: &[u8]) -> Result<Snapshot> {
        (Export::decode(export).map(Option::unwrap_or_default))
            .with_context(|| format!("cannot read the state of {}", self.stack))
    }

    pub async fn export_of<'a>(&self, snapshot: &'a Snapshot) -> Result<Export<'a>> {
        let export = Export::of(snapshot);
        Ok(if self.client.knows_features().await? { export } else { export.into_version_3() })
    }

    pub async fn import(&self, snapshot: &Snapshot) -> Result<()> {
        let export = self.export_of(snapshot).await?;
        self.client.import(&self.stack, export).await.map_err(|failure| self.explain(failure))
    }

    pub fn rescue_key(&self, run: &str) -> String {
        format!("{}/{run}{}", rescue::local_folder(self.client.url(), &self.stack), rescue::SUFFIX)
    }

    pub async fn rescues(&self) -> Vec<String> {
        let folder = rescue::local_folder(self.client.url(), &self.stack);
        let mut keys = self.local.list_flat(&folder).await.unwrap_or_default();
        keys.retain(|key| key.ends_with(rescue::SUFFIX));
        keys
    }
}
