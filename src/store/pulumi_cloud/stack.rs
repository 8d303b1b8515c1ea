//! One stack on Pulumi Cloud: its state, who holds it, and its rescues on this machine.

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;

use super::journal::without_aliases;
use crate::cloud::{EnvironmentClient, Failure, GzippedJson, StackClient, StackDetails};
use crate::model::{Context, Error, ErrorKind, HoldsSecrets, Result, Snapshot, StackIdentity};
use crate::store::backend::{already_exists, missing, no_version};
use crate::store::blob::Blobs;
use crate::store::format::{Export, sha256};
use crate::store::lease::locked;
use crate::store::rescue::{self, Rescue};
use crate::store::{Holder, LeaseRequest, Stored, offload};

/// How the name of a rescue ends once it has been found not to fit the state.
const KEPT: &str = ".kept.json";

pub struct CloudStack {
    pub api: StackClient,
    pub environments: EnvironmentClient,
    pub rescues: LocalRescues,
}

/// Of the decoded state, since the service need not give back the bytes that it was sent.
pub async fn hash_of(snapshot: &Snapshot) -> Result<String> {
    let mut snapshot = snapshot.clone();
    offload(move || {
        snapshot.reveal_for_export();
        Ok(sha256(&serde_json::to_vec(&snapshot).context("cannot encode the state")?))
    })
    .await
}

/// The same for any order of its records and any manifest, both of which the service chooses when
/// it folds a journal.
pub async fn hash_of_records(snapshot: &Snapshot) -> Result<String> {
    let mut snapshot = snapshot.clone();
    offload(move || {
        snapshot.reveal_for_export();
        let records = snapshot.resources.iter().map(|it| serde_json::to_vec(&without_aliases(it)));
        let pending = snapshot
            .pending_operations
            .iter()
            .map(|it| serde_json::to_vec(&(it.kind.as_str(), without_aliases(&it.resource))));
        let hashes = records.chain(pending).map(|json| json.map(|json| sha256(&json)));
        let mut hashes =
            hashes.collect::<Result<Vec<_>, _>>().context("cannot encode the state")?;
        hashes.sort();
        Ok(sha256(hashes.concat().as_bytes()))
    })
    .await
}

/// A preview holds nothing. The service also calls one `Pupdate`, `Pdestroy` and so on.
pub fn holder_in(details: &StackDetails) -> Option<Holder> {
    let operation = details.current_operation.as_ref();
    operation.filter(|it| it.kind != "preview" && !it.kind.starts_with('P')).map(|operation| {
        Holder {
            user: operation.author.clone(),
            since: Timestamp::from_second(operation.started).ok(),
            operation: Some(operation.kind.clone()),
            ..Holder::default()
        }
    })
}

impl CloudStack {
    pub fn name(&self) -> &StackIdentity {
        &self.api.stack
    }

    /// Gives the usual statuses their meaning for a call about this stack.
    pub fn explain(&self, failure: Failure) -> Error {
        if failure.is(404) {
            missing(&self.name().stack)
        } else if failure.is(409) {
            Error::new(ErrorKind::Locked, failure.error)
                .with_hint("wait for the other update to end; if it is dead, run `plumb cancel`")
        } else {
            failure.error
        }
    }

    pub async fn find(&self) -> Result<Option<StackDetails>> {
        let details = self.api.details().await?;
        let environment = details.as_ref().and_then(StackDetails::config_environment);
        self.environments.note_config_environment(self.name(), environment);
        Ok(details)
    }

    pub async fn details(&self) -> Result<StackDetails> {
        self.find().await?.ok_or_else(|| missing(&self.name().stack))
    }

    pub async fn create(&self, initial: Option<&Snapshot>) -> Result<()> {
        let mut state = initial.map(Export::of);
        if state.is_some() && !self.api.client.knows_features().await? {
            state = state.map(Export::into_version_3);
        }
        match self.api.create(state).await {
            Ok(()) => Ok(()),
            Err(failure) if failure.is(409) => Err(already_exists(self.name())),
            Err(failure) => Err(failure.error.during(format!("cannot create {}", self.name()))),
        }
    }

    pub async fn load(&self) -> Result<Stored> {
        let decoded = match self.api.export(None).await {
            Ok(export) => self.decode(export).await,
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
        let mut warnings = Vec::new();
        if self.rescues.exist().await {
            warnings
                .push("this state lacks the work of an interrupted run; run `plumb cancel`".into());
        }
        Ok(Stored { hash: hash_of(&snapshot).await?, snapshot, warnings, running: Vec::new() })
    }

    /// A state that does not parse counts as empty.
    pub async fn load_even_if_corrupt(&self) -> Result<Stored> {
        match self.load().await {
            Err(error) if error.kind() == ErrorKind::CorruptState => Ok(Stored::default()),
            loaded => loaded,
        }
    }

    pub async fn load_for(&self, request: &LeaseRequest) -> Result<Stored> {
        if request.overwrites { self.load_even_if_corrupt().await } else { self.load().await }
    }

    pub async fn snapshot_at(&self, version: u64) -> Result<Snapshot> {
        match self.api.export(Some(version)).await {
            Ok(export) => self.decode(export).await,
            Err(failure) if failure.is(404) => {
                // It may be the stack that is not there.
                self.details().await?;
                Err(no_version(version))
            }
            Err(failure) => Err(failure.error),
        }
    }

    async fn decode(&self, export: Bytes) -> Result<Snapshot> {
        let decoded = offload(move || Export::decode(&export)).await;
        let state = decoded.with_context(|| format!("cannot read the state of {}", self.name()))?;
        Ok(state.unwrap_or_default())
    }

    pub async fn encode(&self, snapshot: &Snapshot) -> Result<GzippedJson> {
        let knows_features = self.api.client.knows_features().await?;
        let snapshot = snapshot.clone();
        offload(move || {
            let mut export = Export::of(&snapshot);
            if !knows_features {
                export = export.into_version_3();
            }
            GzippedJson::new(&crate::json::encode(&export).context("cannot encode the state")?)
        })
        .await
    }

    pub async fn import(&self, snapshot: &Snapshot) -> Result<()> {
        let export = self.encode(snapshot).await?;
        let Err(failure) = self.api.import(export).await else { return Ok(()) };
        // Perhaps only the answer got lost.
        if failure.is_transient()
            && self.await_free().await.is_ok()
            && let Ok(stored) = self.load().await
            && hash_of_records(&stored.snapshot).await? == hash_of_records(snapshot).await?
        {
            return Ok(());
        }
        Err(self.explain(failure))
    }

    /// Waits for the service to end an update that was cancelled, or that it is carrying out itself.
    pub async fn await_free(&self) -> Result<()> {
        let look = || async {
            match holder_in(&self.details().await?) {
                Some(holder) => Err(locked(&[holder])),
                None => Ok(()),
            }
        };
        self.api.client.retry().run(look, |error| error.kind() == ErrorKind::Locked).await
    }
}

/// The service has no place for a stack's rescues, so they stay on this machine.
pub struct LocalRescues {
    pub blobs: Arc<dyn Blobs>,
    folder: String,
}

impl LocalRescues {
    pub fn new(blobs: Arc<dyn Blobs>, service: &str, stack: &StackIdentity) -> Self {
        Self { blobs, folder: rescue::local_folder(service, stack) }
    }

    pub async fn keys(&self) -> Vec<String> {
        self.keys_ending_in(rescue::SUFFIX).await
    }

    pub async fn exist(&self) -> bool {
        !self.keys().await.is_empty()
    }

    /// Returns where it went.
    pub async fn write(&self, run: &str, rescue: Rescue) -> Result<String> {
        let key = self.key(run);
        self.blobs.put(&key, rescue.encode().await?).await?;
        Ok(self.blobs.locate(&key))
    }

    pub async fn remove(&self, run: &str) -> Result<()> {
        self.blobs.delete_one(&self.key(run)).await
    }

    /// Copies a rescue to where nothing removes it, and returns that place.
    pub async fn keep(&self, key: &str) -> Result<String> {
        let kept = key.replace(rescue::SUFFIX, KEPT);
        self.blobs.copy(key, &kept).await?;
        Ok(self.blobs.locate(&kept))
    }

    /// Newest first.
    pub async fn kept_states(&self) -> Vec<Snapshot> {
        rescue::readable_states(&*self.blobs, &self.keys_ending_in(KEPT).await).await
    }

    async fn keys_ending_in(&self, suffix: &str) -> Vec<String> {
        let mut keys = self.blobs.list_flat(&self.folder).await.unwrap_or_default();
        keys.retain(|key| key.ends_with(suffix));
        keys
    }

    fn key(&self, run: &str) -> String {
        format!("{}/{run}{}", self.folder, rescue::SUFFIX)
    }
}
