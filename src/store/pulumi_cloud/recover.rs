//! `plumb cancel` on Pulumi Cloud: ends the update, and pushes the rescues on this machine.

use super::CloudBackend;
use super::cipher::CloudCipher;
use super::stack::{CloudStack, hash_of_records, holder_in};
use crate::cloud::{StackDetails, UpdateClient};
use crate::model::{Context, ErrorKind, Result, Snapshot};
use crate::secrets;
use crate::store::Recovery;
use crate::store::backend::missing;
use crate::store::blob::file_name;
use crate::store::rescue::{self, Rescue};
use crate::store::vanished::{StackStatus, status_of};

pub async fn recover(backend: &CloudBackend, stack: &CloudStack) -> Result<Recovery> {
    let details = stack.find().await?;
    let rescues = stack.rescues.keys().await;
    if details.is_none() && rescues.is_empty() {
        return Err(missing(&stack.name().stack));
    }
    let mut recoverer = Recoverer { backend, stack, report: Recovery::default() };
    match recoverer.run(details, &rescues).await {
        Ok(()) => Ok(recoverer.report),
        Err(error) => Err(recoverer.report.unfinished(error)),
    }
}

struct Recoverer<'a> {
    /// To look for a vanished stack's resources in the others.
    backend: &'a CloudBackend,
    stack: &'a CloudStack,
    report: Recovery,
}

impl Recoverer<'_> {
    async fn run(&mut self, details: Option<StackDetails>, rescues: &[String]) -> Result<()> {
        let stack = self.stack;
        if let Some(details) = details
            && let Some(holder) = holder_in(&details)
        {
            self.report.holders.push(holder);
            // It may have ended by itself, or by a first attempt whose answer was lost.
            if let Err(failure) =
                UpdateClient::new(&stack.api, &details.active_update).cancel().await
                && holder_in(&stack.details().await?).is_some()
            {
                return Err(failure.error.during("cannot cancel the update"));
            }
            stack.await_free().await.context("the update is cancelled, but has not ended yet")?;
            self.report.in_flight = stack.load_even_if_corrupt().await?.snapshot.pending_operations;
        }
        for key in rescues {
            self.push(key).await?;
        }
        // These go last, so that a recovery which stops before its report makes it the next time.
        stack.rescues.blobs.delete(rescues).await
    }

    async fn push(&mut self, key: &str) -> Result<()> {
        let stack = self.stack;
        let Some(rescue) = Rescue::read(&*stack.rescues.blobs, key).await? else { return Ok(()) };
        let mut current = None;
        if stack.find().await?.is_some() {
            let stored = match stack.load().await {
                // One that does not parse is left for `stack import`.
                Err(error) if error.kind() == ErrorKind::CorruptState => {
                    return self.set_aside(key, rescue, &StackStatus::Changed, None).await;
                }
                loaded => loaded?,
            };
            let records = hash_of_records(&stored.snapshot).await?;
            if [&stored.hash, &records].iter().any(|hash| rescue.header.extends.contains(*hash)) {
                return self.save(rescue.snapshot).await;
            }
            if records == hash_of_records(&rescue.snapshot).await? {
                return Ok(());
            }
            current = Some(stored.snapshot);
        }

        let status =
            status_of(self.backend, stack.name(), &rescue.snapshot, current.as_ref()).await?;
        if let StackStatus::Renamed(new_name) = &status {
            let run = file_name(key).trim_end_matches(rescue::SUFFIX);
            let renamed = rescue.renamed(stack.name(), new_name);
            self.backend.stack(new_name).rescues.write(run, renamed).await?;
            self.report.warnings.push(status.explain(""));
            return Ok(());
        }
        if status == StackStatus::Vanished {
            if current.is_none() {
                stack.create(None).await?;
            }
            if self.can_decrypt(&rescue.snapshot).await {
                self.report.restored = true;
                return self.save(rescue.snapshot).await;
            }
        }
        self.set_aside(key, rescue, &status, current).await
    }

    async fn save(&mut self, state: Snapshot) -> Result<()> {
        self.stack.import(&state).await?;
        self.report.folded = true;
        self.report.in_flight = state.pending_operations;
        Ok(())
    }

    async fn set_aside(
        &mut self,
        key: &str,
        mut rescue: Rescue,
        status: &StackStatus,
        current: Option<Snapshot>,
    ) -> Result<()> {
        if *status != StackStatus::Changed {
            rescue.count_all_as_created();
        }
        let place = self.stack.rescues.keep(key).await?;
        self.report.warnings.push(status.explain(&place));
        self.report.add_unrecorded(&rescue, &current.unwrap_or_default());
        Ok(())
    }

    /// The service has a key for each stack, which one made anew under its name need not share.
    async fn can_decrypt(&self, state: &Snapshot) -> bool {
        if state.secrets_providers.as_ref().is_none_or(|key| key.kind != "service") {
            return true;
        }
        let cipher = CloudCipher(self.backend.encryption(self.stack.name()));
        secrets::open(&mut state.clone(), &cipher).await.is_ok()
    }
}
