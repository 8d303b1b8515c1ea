//! `plumb cancel` on Pulumi Cloud: ends the update, and pushes the rescues on this machine.

use super::Service;
use super::cipher::ServiceCipher;
use super::remote::{Remote, holder_in};
use crate::cloud::{StackDetails, UpdateRef};
use crate::model::{Context, ErrorKind, Result, Snapshot, StackIdentity};
use crate::secrets;
use crate::store::backend::missing;
use crate::store::blob::file_name;
use crate::store::rescue::{self, Rescue};
use crate::store::vanished::{Fate, fate};
use crate::store::{Backend, Recovery};

/// How the name of a rescue ends once it has been found not to fit the state.
const KEPT: &str = ".kept.json";

impl Service {
    pub(super) async fn recover_stack(&self, stack: &StackIdentity) -> Result<Recovery> {
        let remote = self.remote(stack);
        let (details, rescues) = (self.client.stack(stack).await?, remote.rescues().await);
        if details.is_none() && rescues.is_empty() {
            return Err(missing(&stack.stack));
        }
        let mut recovery = Recovery::default();
        match self.settle(&remote, details, &rescues, &mut recovery).await {
            Ok(()) => Ok(recovery),
            Err(error) => Err(recovery.unfinished(error)),
        }
    }

    async fn settle(
        &self,
        remote: &Remote,
        details: Option<StackDetails>,
        rescues: &[String],
        recovery: &mut Recovery,
    ) -> Result<()> {
        if let Some(details) = details
            && let Some(holder) = holder_in(&details)
        {
            recovery.holders.push(holder);
            let update = UpdateRef::new(&remote.stack, &details.active_update);
            // It may have ended by itself, or by a first attempt whose answer was lost.
            if let Err(failure) = self.client.cancel(&update).await
                && remote.details().await?.current_operation.is_some()
            {
                return Err(failure.error.during("cannot cancel the update"));
            }
            recovery.in_flight = remote.load_for_lease(true).await?.snapshot.pending_operations;
        }
        for key in rescues {
            self.push(remote, key, recovery).await?;
        }
        // These go last, so that a recovery which stops before its report makes it the next time.
        self.local.delete(rescues).await
    }

    async fn push(&self, remote: &Remote, key: &str, recovery: &mut Recovery) -> Result<()> {
        let Some(blob) = self.local.get(key).await? else { return Ok(()) };
        let rescue = Rescue::decode(&blob.bytes)
            .with_context(|| format!("cannot read {}", self.local.locate(key)))?;
        let stack = &remote.stack;
        let mut current = None;
        if self.exists(stack).await? {
            let stored = match remote.load().await {
                // One that does not parse is left for `stack import`.
                Err(error) if error.kind() == ErrorKind::CorruptState => {
                    let nothing = Snapshot::default();
                    return self.set_aside(key, rescue, &Fate::Changed, &nothing, recovery).await;
                }
                loaded => loaded?,
            };
            if rescue.note.extends.contains(&stored.hash) {
                return save(remote, rescue.snapshot, recovery).await;
            }
            if stored.snapshot == rescue.snapshot {
                return Ok(());
            }
            current = Some(stored.snapshot);
        }

        let fate = fate(self, stack, &rescue.snapshot, current.as_ref()).await?;
        if let Fate::Renamed(other) = &fate {
            let run = file_name(key).trim_end_matches(rescue::SUFFIX);
            let renamed = rescue.renamed(stack, other).encode()?;
            self.local.put(&self.remote(other).rescue_key(run), renamed).await?;
            recovery.warnings.push(fate.explain(""));
            return Ok(());
        }
        if fate == Fate::Vanished {
            if current.is_none() {
                self.create(stack, None).await?;
            }
            if self.opens(stack, &rescue.snapshot).await {
                recovery.restored = true;
                return save(remote, rescue.snapshot, recovery).await;
            }
        }
        self.set_aside(key, rescue, &fate, &current.unwrap_or_default(), recovery).await
    }

    async fn set_aside(
        &self,
        key: &str,
        mut rescue: Rescue,
        fate: &Fate,
        current: &Snapshot,
        recovery: &mut Recovery,
    ) -> Result<()> {
        if *fate != Fate::Changed {
            rescue.count_all_as_created();
        }
        let kept = key.replace(rescue::SUFFIX, KEPT);
        self.local.copy(key, &kept).await?;
        recovery.warnings.push(fate.explain(&self.local.locate(&kept)));
        recovery.add_unrecorded(&rescue, current);
        Ok(())
    }

    /// The service has a key for each stack, which one made anew under its name need not share.
    async fn opens(&self, stack: &StackIdentity, state: &Snapshot) -> bool {
        if state.secrets_providers.as_ref().is_none_or(|key| key.kind != "service") {
            return true;
        }
        let cipher = ServiceCipher { client: self.client.clone(), stack: stack.clone() };
        secrets::open(&mut state.clone(), &cipher).await.is_ok()
    }

    /// Newest first. A file that cannot be read is passed over.
    pub(super) async fn kept_on_this_machine(&self, stack: &StackIdentity) -> Vec<Snapshot> {
        let folder = rescue::local_folder(self.client.url(), stack);
        let keys = self.local.list_flat(&folder).await.unwrap_or_default();
        let mut states = Vec::new();
        for key in keys.iter().rev().filter(|key| key.ends_with(KEPT)) {
            if let Ok(Some(blob)) = self.local.get(key).await
                && let Ok(kept) = Rescue::decode(&blob.bytes)
            {
                states.push(kept.snapshot);
            }
        }
        states
    }
}

async fn save(remote: &Remote, state: Snapshot, recovery: &mut Recovery) -> Result<()> {
    remote.import(&state).await?;
    recovery.folded = true;
    recovery.in_flight = state.pending_operations;
    Ok(())
}
